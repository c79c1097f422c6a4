"""From a participant's onsets and corrections to their rows of each table."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from emgdecomp.onsets.corrections import Corrections, Reviewed
from emgdecomp.pipeline.steps.onsets import Onsets, find_onsets
from emgdecomp.pipeline.steps.rise import rise_of_study
from emgdecomp.pipeline.study.settings import (
    LEADING_COLUMNS,
    RESERVED,
    TRAILING_COLUMNS,
    Study,
    StudySource,
    load_study,
)
from emgdecomp.pipeline.study.sources import participant_rows, with_companions
from emgdecomp.progress import notice
from emgdecomp.recordings.patterns import Part
from emgdecomp.trials.decompose import burst_outcomes, burst_roles, split_times
from emgdecomp.trials.exclusions import count_reasons, exclude
from emgdecomp.trials.guesses import Guesses
from emgdecomp.trials.measures import conditional_accuracy, emg_measures, split_quality

_MOST_LEVELS = 12


def decompose(
    recordings: Any | Sequence[Any],
    study: StudySource,
    participant: str = "1",
) -> pd.DataFrame:
    """Split one participant's reaction times into premotor and motor time, and store nothing.

    Parameters
    ----------
    recordings
        An MNE Raw or a file, or a list of them in the order of the participant's runs.
    study
        A study file, a shipped study's name, a dictionary of a file's keys, or a `Study`.
    participant
        The name by which logs, marker files and exclusions know the participant.

    Returns
    -------
    pandas.DataFrame
        The columns of ``trials.csv``, with times in seconds. Corrections are not applied.
    """
    study = load_study(study)
    runs = recordings if isinstance(recordings, list | tuple) else [recordings]
    files = {
        Part("", str(number)): Path(run) if isinstance(run, str) else run
        for number, run in enumerate(runs)
    }
    sources = with_companions(study, {participant: files})[participant]
    onsets = find_onsets(study, participant, sources, rise_of_study(study))
    return trial_table(study, participant, onsets)


def trial_table(
    study: Study, participant: str, onsets: Onsets, log: Corrections | None = None
) -> pd.DataFrame:
    """The participant's rows of `trials.csv`."""
    return _trials(study, participant, onsets, corrected(study, participant, onsets, log))[0]


def participant_tables(
    study: Study, participant: str, onsets: Onsets, log: Corrections | None = None
) -> dict[str, pd.DataFrame]:
    """The participant's rows of each table, by the name of its file."""
    reviewed = corrected(study, participant, onsets, log)
    trials, guesses = _trials(study, participant, onsets, reviewed)
    for _, cell in guesses.cells.iterrows():
        if "too few" in cell["verdict"] or "chance" in cell["verdict"]:
            where = ", ".join(map(str, [participant, *cell.iloc[: cell.index.get_loc("on")]]))
            trials_of = f"{cell['n']} trials of {where} ({cell['accuracy']:.0%} correct)"
            notice(f"Fast-guess filter: the {trials_of} are {cell['verdict']}.")
    factors = _conditions(study, trials)
    tables = {
        "onsets": burst_roles(trials, reviewed.bursts),
        "exclusions": count_reasons(trials["excluded"]),
        "fast_guesses": guesses.cells,
        "ewma": guesses.curves,
        "emg_measures": emg_measures(trials, factors),
        "conditional_accuracy": conditional_accuracy(trials, factors),
        "quality": split_quality(trials, onsets.quality),
    }
    for table in tables.values():
        table.insert(0, "participant", pd.Series(participant, table.index, dtype="str"))
    between = participant_rows(study, [participant])[participant]
    for name in "emg_measures", "conditional_accuracy":  # Last, since no row pools over them.
        tables[name] = tables[name].assign(
            **{k: between[k] for k in between if k not in tables[name]}
        )
    return {"trials": trials, **tables}


def corrected(study: Study, participant: str, onsets: Onsets, log: Corrections | None) -> Reviewed:
    """The participant's bursts, once the corrections have been applied to them."""
    if log:
        return log.apply(participant, onsets.events, onsets.bursts, study.channels_of(participant))
    untouched = {"reviewed": False, "changed": False, "reviewer": "", "rejected": ""}
    return Reviewed(onsets.bursts, onsets.events[["trial"]].assign(**untouched))


def _trials(
    study: Study, participant: str, onsets: Onsets, reviewed: Reviewed
) -> tuple[pd.DataFrame, Guesses]:
    trials = onsets.events.merge(reviewed.trials, on="trial").assign(participant=participant)
    between = participant_rows(study, [participant])[participant]
    trials = trials.assign(**between)
    # Where the triggers or the signal are at fault, no onset means anything.
    sound = trials["trial"][trials["problem"] == ""]
    times = split_times(trials, reviewed.bursts[reviewed.bursts["trial"].isin(sound)])
    automatic = times
    if trials["reviewed"].any():
        automatic = split_times(trials, onsets.bursts[onsets.bursts["trial"].isin(sound)])
    correct = (trials["response"] == trials["stimulus"]).astype("boolean")
    rejected = ("rejected in review: " + trials["rejected"]).where(trials["rejected"] != "", "")
    trials = trials.join(times).assign(
        automatic_pmt=automatic["pmt"],
        correct=correct.mask((trials["response"] == "") | (trials["stimulus"] == "")),
        onset_problem=trials["onset_problem"].mask(trials["reviewed"], rejected),
    )
    trials = trials.join(burst_outcomes(trials, reviewed.bursts))
    trials["excluded"], guesses = exclude(trials, participant, study.exclusions)
    factors = [name for name in trials if name not in {*RESERVED, "stimulus"}]
    return trials[[*LEADING_COLUMNS, *factors, *TRAILING_COLUMNS]], guesses


def _conditions(study: Study, trials: pd.DataFrame) -> list[str]:
    """The factors of the codes, those of the logs that the study file names, and the session."""
    guesses = study.exclusions.fast_guesses
    named = [*(study.recordings.log_columns or ()), *(guesses.by if guesses else ())]
    named = [name for name in named if name not in TRAILING_COLUMNS]
    named += ["session"] * ("session" in trials and trials["session"].nunique() > 1)
    few = [name for name in named if trials[name].nunique() <= _MOST_LEVELS]
    return list(dict.fromkeys([*study.stimuli.factors, *few]))
