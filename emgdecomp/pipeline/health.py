"""Flat, saturated and swapped channels, which must never pass for plausible numbers."""

from collections.abc import Mapping, Sequence

import pandas as pd

from emgdecomp.errors import InputError
from emgdecomp.onsets.settings import TOO_LATE
from emgdecomp.progress import notice
from emgdecomp.recordings.runs import spoiled
from emgdecomp.recordings.signals import Muscle

_ENOUGH_RESPONSES = 5
_FEWEST_ONSETS = 0.2
_REMEDY = "Check 'emg' in the study file, or list the participant in 'exclusions.participants'."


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
            raise InputError(f"{said} {_REMEDY}")
        notice(f"{said} They are excluded.")
    problem = events["problem"].mask(events["problem"] == "", electrode)
    return events.drop(columns="_electrode").assign(problem=problem)


def check_hands(
    events: pd.DataFrame,
    bursts: pd.DataFrame,
    quality: pd.DataFrame,
    channels: Mapping[str, Sequence[str]],
    source: str,
) -> None:
    """Refuse a run in which the bursts are not on the hand that responds."""
    usable = events[(events["problem"] == "") & (events.get("_electrode", "") == "")]
    active = {
        hand: usable["trial"].isin(bursts["trial"][bursts["hand"] == hand]) for hand in channels
    }
    shares = {}
    for hand, other in zip(channels, reversed(list(channels)), strict=True):
        responded = usable["response"] == hand
        if responded.sum() >= _ENOUGH_RESPONSES:
            shares[hand] = active[hand][responded].mean(), active[other][responded].mean()
    names = {hand: "-".join(pair) for hand, pair in channels.items()}
    crossed = len(shares) == 2 and all(other > max(own, 0.5) for own, other in shares.values())
    if len(shares) == 2 and "other_hand" in quality:
        crossed |= bool((quality["other_hand"] > 1.5 * quality["burst"]).all())
    if crossed:
        raise InputError(
            f"{source}: {' and '.join(names.values())} look swapped, since the bursts come before "
            "the other hand's responses. Exchange 'emg' or 'code' of the two responses or, if "
            "this is true of some participants only, name them in 'recordings.swapped'."
        )
    for hand, (own, _) in shares.items():
        if (usable["onset_problem"][usable["response"] == hand] == TOO_LATE).mean() > 0.5:
            raise InputError(
                f"{source}: most bursts of {names[hand]} begin too late to have caused the "
                f"'{hand}' responses. Check that the EMG is not delayed against the triggers. If "
                "motor times are really so short, as with a low force threshold, lower "
                "'detection.min_motor_time'."
            )
        if own < _FEWEST_ONSETS:
            raise InputError(
                f"{source}: {names[hand]} has a burst before only {own:.0%} of the '{hand}' "
                f"responses, so it is flat, loose or on another muscle. {_REMEDY}"
            )
