"""What was chosen and whether it was right, from the layouts that labs and other tools use."""

import pandas as pd

from emgdecomp.errors import InputError
from emgdecomp.progress import notice
from emgdecomp.tables import find_column, is_missing, refuse_rows

NO_RESPONSE = "no response"
_TRUE = ["1", "true", "t", "yes", "y", "correct", "vrai", "wahr"]
_FALSE = ["0", "-1", "false", "f", "no", "n", "error", "incorrect", "wrong", "faux", "falsch"]
_BOUNDARY = {"1": "1", "0": "0", "-1": "0"}


def read_choices(table: pd.DataFrame, source: str) -> pd.DataFrame:
    """Give the table a boolean `correct`, missing where there was no response.

    `stimulus` and `response` both remain only if the stimulus names the correct response.
    """
    table = table.copy()
    if "response" in table:
        table["response"] = _tidy(table["response"])
    stated = _truth(table["correct"], source) if "correct" in table else None
    shown = find_column(table, ["stimulus", "stim"])
    derived = None
    if shown and "response" in table:
        derived = _compare(table, shown, source, required=stated is None)
    elif stated is None and "response" not in table and _is_signed(table):
        notice(f"{source}: negative times are read as errors.")
        stated = (table["rt"] > 0).astype("boolean").mask(table["rt"].isna())

    if derived is not None and stated is not None:
        refuse_rows(
            (derived != stated).fillna(False) & (table["excluded"] == ""),
            table["correct"],
            source,
            "contradicts 'stimulus' and 'response'. Correct the row, or drop one of the columns.",
        )
    correct = derived if derived is not None else stated
    if correct is None and "response" in table and is_truth(table["response"]):
        notice(f"{source}: 'response' is read as accuracy, since no column names the correct one.")
        correct = _truth(table["response"], source)
    if correct is None:
        raise InputError(
            f"{source} does not say which trials were correct. "
            "Add a column 'correct', or the two columns 'stimulus' and 'response'."
        )
    table["correct"] = correct
    if _is_signed(table):
        table["rt"] = _unsigned(table, source)
    return table


def is_truth(column: pd.Series) -> bool:
    return _levels(_tidy(column)) <= {*_TRUE, *_FALSE}


def _levels(column: pd.Series) -> set[str]:
    return {level.lower() for level in column.unique()} - {""}


def _tidy(column: pd.Series) -> pd.Series:
    return column.mask(is_missing(column), "").str.replace(r"^\+?(-?\d+)\.0+$", r"\1", regex=True)


def _truth(column: pd.Series, source: str) -> pd.Series:
    text = _tidy(column).str.lower()
    if {"0", "-1"} <= _levels(text):
        complaint = "could be an error or a missing response, since 0 occurs too. Empty such cells."
        refuse_rows(text == "-1", column, source, complaint)
    unknown = ~text.isin([*_TRUE, *_FALSE, ""])
    refuse_rows(unknown, column, source, "is neither true nor false. Write 1 or 0.")
    return text.isin(_TRUE).astype("boolean").mask(text == "")


def _compare(table: pd.DataFrame, shown: str, source: str, required: bool) -> pd.Series | None:
    """Whether each response equals the stimulus; None if the stimulus is only a condition."""
    stimulus, response = _tidy(table[shown]), table["response"]
    stimuli, responses = _levels(stimulus), _levels(response)
    if stimuli | responses == set(_BOUNDARY) and max(len(stimuli), len(responses)) == 2:
        stimulus = stimulus.replace({"0": "-1"} if "-1" in responses else {"-1": "0"})
        stimuli = _levels(stimulus)
    if not (stimuli <= responses or (responses <= stimuli and len(stimuli) == 2)):
        if required and (shown == "stimulus" or len(stimuli) <= 2 or stimuli & responses):
            raise InputError(
                f"{source}: '{shown}' ({', '.join(sorted(stimuli)[:6])}) does not name the same "
                f"choices as 'response' ({', '.join(sorted(responses)[:6])}). Use the same words "
                "in both, or add a column 'correct'."
            )
        if shown == "stimulus":
            notice(f"{source}: 'stimulus' does not name a response, so it is kept as 'stim'.")
            table["stim"] = table.pop("stimulus")
        return None
    spelling = {level.lower(): level for level in sorted({*response.unique(), *stimulus.unique()})}
    table.columns = pd.Index(["stimulus" if name == shown else name for name in table])
    table["stimulus"] = stimulus = stimulus.str.lower().map(spelling).astype("str")
    table["response"] = response = response.str.lower().map(spelling).astype("str")
    stray = (response != "") & ~response.isin(stimulus.unique()) & (len(stimuli) > 1)
    kept = table["excluded"] == ""
    table.loc[kept & stray, "excluded"] = "the response is none of the choices"
    table.loc[kept & (stimulus == ""), "excluded"] = "no stimulus"
    return (stimulus == response).astype("boolean").mask((response == "") | stray)


def _is_signed(table: pd.DataFrame) -> bool:
    return "rt" in table and bool((table["rt"] < 0).any() and (table["rt"] > 0).any())


def _unsigned(table: pd.DataFrame, source: str) -> pd.Series:
    """HDDM negates every time at the lower boundary. Other negative times stay, to be excluded."""
    timed = table[table["rt"].abs() > 0]
    negative = timed["rt"] < 0
    for side in (timed[name] for name in ("response", "correct") if name in timed):
        lower = side[negative].dropna().unique()
        alike = timed["rt"][negative].nunique() == 1 and negative.sum() > 2
        if len(lower) == 1 and lower[0] != "" and not alike and negative[side.isin(lower)].all():
            notice(f"{source}: negative times are read as marking one of the two boundaries.")
            return table["rt"].abs()
    return table["rt"]
