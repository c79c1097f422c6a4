"""Flat and saturated electrodes, which must never pass for plausible numbers."""

from collections.abc import Mapping

import pandas as pd

from emgdecomp.errors import InputError
from emgdecomp.progress import notice
from emgdecomp.recordings.runs import spoiled
from emgdecomp.recordings.signals import Muscle

REMEDY = "Check 'emg' in the study file, or list the participant in 'exclusions.participants'."


def electrode_quality(
    trials: pd.DataFrame, muscles: Mapping[str, Muscle], source: str
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The trials, with an `_electrode` problem; and each hand's share of flat and clipped trials.

    A burst whose peaks are cut off keeps its onset, so clipping spoils only a baseline.
    """
    clean = trials.assign(problem="")
    electrode = clean["problem"]
    rows = []
    for hand, muscle in muscles.items():
        dead, clipped = spoiled(clean, muscle.dead), spoiled(clean, muscle.clipped)
        electrode = spoiled(clean.assign(problem=electrode), muscle.dead)
        electrode = spoiled(clean.assign(problem=electrode), muscle.clipped, baseline_only=True)
        rows.append((hand, (dead != "").mean(), (clipped != "").mean()))
        for reason, count in clipped[clipped != ""].value_counts().items():
            notice(f"{source}: {reason} in {count} of {len(trials)} trials, so sizes are too low.")
        for note in muscle.notes:
            notice(f"{source} {note}.")
    quality = pd.DataFrame(rows, columns=["hand", "flat", "saturated"])
    return trials.assign(_electrode=electrode), quality


def electrode_problems(events: pd.DataFrame, source: str) -> pd.DataFrame:
    """Exclude the trials that an electrode spoils, or refuse the participant if that is most."""
    if "_electrode" not in events:
        return events
    electrode = events["_electrode"]
    for reason, count in electrode[electrode != ""].value_counts().items():
        said = f"{source}: {reason} in {count} of {len(events)} trials."
        if (electrode != "").mean() > 0.5:
            raise InputError(f"{said} {REMEDY}")
        notice(f"{said} They are excluded.")
    problem = events["problem"].mask(events["problem"] == "", electrode)
    return events.drop(columns="_electrode").assign(problem=problem)
