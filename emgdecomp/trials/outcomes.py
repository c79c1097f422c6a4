"""Outcomes that come from a trial's bursts, and the trials as a model of each one sees them."""

import pandas as pd

from emgdecomp.errors import InputError, suggest
from emgdecomp.mapping import Reading, TableMapping
from emgdecomp.progress import notice
from emgdecomp.tables import find_column, numbers
from emgdecomp.trials.columns import FLAGS, SIZES
from emgdecomp.trials.exclusions import MULTIPLE_BURSTS
from emgdecomp.trials.guesses import FAST_GUESS
from emgdecomp.trials.levels import as_text
from emgdecomp.trials.times import TIMES, seconds
from emgdecomp.trials.truth import FALSE, TRUE, truth_words

FIRST_ONSET = "first_onset"
BURST_TIMES = (FIRST_ONSET, "correction_time")
QUANTITIES = (*TIMES, *BURST_TIMES, *SIZES)
"""Our own outcomes that are no yes or no."""
OF_SEVERAL_BURSTS = (*BURST_TIMES, *FLAGS, "partial_size")
"""Leaving out the trials with several bursts would remove the very thing that these measure."""
_OF_SOME_TRIALS = ("error_caught", "correction_time", "partial_size")
_TABLE = Reading("The trial table", TableMapping())


def for_outcome(trials: pd.DataFrame, outcome: str, *, is_yes_or_no: bool = False) -> pd.DataFrame:
    """The whole table, with the outcome in its unit and the exclusions that hold for it.

    For the first onset, `response` and `correct` become those of the first burst.
    """
    if outcome == "correct" or not (is_yes_or_no or outcome in (*OF_SEVERAL_BURSTS, *SIZES)):
        return trials
    if (column := find_column(trials, [outcome])) is None:
        raise InputError(
            f"{_TABLE.source} has no column '{outcome}'. {suggest(outcome, trials.columns)}"
        )
    if outcome in FLAGS and not is_yes_or_no:
        raise InputError(f"'{outcome}' is yes or no, which only a glmm explains. Fit one of those.")
    values = trials[column]
    if is_yes_or_no:
        values = yes_or_no(values)
    elif not pd.api.types.is_float_dtype(values):
        values = numbers(as_text(values), _TABLE.source)
    trials = trials.assign(**{outcome: values})
    if outcome in OF_SEVERAL_BURSTS:
        trials["excluded"] = trials["excluded"].replace(MULTIPLE_BURSTS, "")
    if outcome in BURST_TIMES:
        trials[outcome] = seconds(trials[outcome], trials, _TABLE)
    is_lacking = values.isna() if is_yes_or_no else ~(values > 0)
    if outcome == FIRST_ONSET:
        trials = _by_first_burst(trials)
        is_lacking |= trials["correct"].isna()
    is_lacking &= trials["excluded"] == ""
    if is_lacking.sum() == (trials["excluded"] == "").sum() > 0:
        raise InputError(f"No kept trial has a value of '{outcome}'. Leave out this outcome.")
    if is_lacking.any() and outcome not in _OF_SOME_TRIALS:
        notice(f"{is_lacking.sum():,} trials are left out of the fit: they have no {outcome}.")
    return trials.assign(excluded=trials["excluded"].mask(is_lacking, f"no {outcome}"))


def yes_or_no(column: pd.Series) -> pd.Series:
    """As booleans, missing where a cell is empty."""
    words = truth_words(as_text(column))
    if (unknown := ~words.isin([*TRUE, *FALSE, ""])).any():
        raise InputError(
            f"The column '{column.name}' holds {as_text(column)[unknown].iloc[0]!r}, which is "
            "neither yes nor no. Name another outcome, or say which value is which, as in "
            f"--level {column.name}:VALUE=yes."
        )
    return words.isin(TRUE).astype("boolean").mask(words == "")


def starts_correctly(trials: pd.DataFrame) -> pd.Series:
    """Whether each trial's first burst was on the correct hand; missing where it has none."""
    if "first_correct" in trials:
        return yes_or_no(trials["first_correct"])
    if "burst_pattern" in trials:
        return trials["burst_pattern"].str[:1].map({"C": True, "I": False}).astype("boolean")
    raise InputError(
        f"{_TABLE.source} gives the time of the first burst, but not its side. Add a column "
        "'first_correct' that says whether it was on the correct hand."
    )


def _by_first_burst(trials: pd.DataFrame) -> pd.DataFrame:
    correct = starts_correctly(trials).mask(trials["correct"].isna())
    chosen = {"correct": correct, "excluded": _with_guesses_cut(trials)}
    if {"stimulus", "response"} <= set(trials):
        sides = sorted({*trials["stimulus"].unique(), *trials["response"].unique()} - {""})
        # Among more than two responses, a wrong burst does not say which one it was.
        if len(sides) != 2:
            return trials.drop(columns="response").assign(**chosen)
        other = trials["stimulus"].map(dict(zip(sides, sides[::-1], strict=True)))
        response = trials["stimulus"].where(correct.fillna(False), other)
        chosen["response"] = response.mask(correct.isna(), "")
    return trials.assign(**chosen)


def _with_guesses_cut(trials: pd.DataFrame) -> pd.Series:
    """A filter on PMT or RT spares an early burst if a later one follows, and such bursts are
    mostly wrong. The same cut is therefore made on the first onset."""
    reasons, onsets = trials["excluded"], trials[FIRST_ONSET]
    last_guess = onsets.where(reasons == FAST_GUESS).groupby(trials["participant"]).transform("max")
    if (as_early := (reasons == "") & (onsets <= last_guess)).any():
        notice(
            f"{as_early.sum():,} trials are left out of the fit: their first burst is as early as "
            "the participant's fast guesses."
        )
    return reasons.mask(as_early, FAST_GUESS)
