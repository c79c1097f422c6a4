"""Which trial was shown just before which."""

import re

import numpy as np
import pandas as pd

from emgdecomp.mapping import Answer, Reading
from emgdecomp.tables import find_column, is_missing
from emgdecomp.trials.columns import ALIASES, MEASURED, words
from emgdecomp.trials.levels import as_text

_ENDINGS = ("number", "num", "no", "nr")
_COUNTERS = ["trial", *(f"trial{gap}{ending}" for ending in _ENDINGS for gap in ("_", ""))]
_ORDER = re.compile(r"\b(trial|order|index|count|this n|essai)")
_FEWEST_COUNTED = 20
_IN_ORDER: Answer = "the rows are in the order of the experiment", {"columns": {"trial": ""}}


def row_before(trials: pd.DataFrame, reading: Reading) -> np.ndarray:
    """Position of the trial shown just before each, or -1."""
    trials = trials.reset_index(drop=True)
    parts = [find_column(trials, [name]) for name in ("participant", "session", "run")]
    groups = [trials[name] for name in parts if name]
    above = pd.Series(np.arange(len(trials))).groupby(groups).shift(fill_value=-1).to_numpy()
    if name := find_column(trials, _COUNTERS):
        number = _whole_numbers(trials[name])
        before = None if number is None else _by_number(trials, number, groups, above)
        if before is not None:
            return before
        problem = (
            f"'{name}' is not all whole numbers"
            if number is None
            else f"the numbers in '{name}' repeat, and the rows are not in their order"
        )
        answers: list[Answer] = [
            (f"they count within each '{other}'", {"columns": {"run": other}})
            for other in _others(trials)
            if number is not None
            and not trials.duplicated([*filter(None, parts), other, name]).any()
        ]
        answers.sort(key=lambda answer: trials[answer[1]["columns"]["run"]].nunique())
        answers = answers[:1]
    else:
        problem, answers = "there is no column 'trial'", []
        for other in _others(trials):
            number = _whole_numbers(trials[other])
            if number is not None and _could_count(number, groups):
                before = _by_number(trials, number, groups, above)
                if before is None or (before != above).any():
                    answers.append((f"'{other}' counts the trials", {"columns": {"trial": other}}))
        if not answers:
            return above
    raise reading.ask(
        f"{reading.source} does not say which trial came before which: {problem}.",
        *answers[:2],
        _IN_ORDER,
    )


def _others(trials: pd.DataFrame) -> list[str]:
    return [str(name) for name in trials if name not in (*ALIASES, *MEASURED)]


def _whole_numbers(column: pd.Series) -> pd.Series | None:
    text = as_text(column)
    missing = is_missing(text)
    if missing.all() or not (missing | text.str.fullmatch(r"\d{1,9}(\.0+)?")).all():
        return None
    return text.mask(missing).astype(float)


def _could_count(number: pd.Series, groups: list[pd.Series]) -> bool:
    """A counter takes many values, most of them one more than another."""
    values = pd.Series(number.dropna().unique()).sort_values()
    fewest = 3 if _ORDER.search(words(number.name)) else _FEWEST_COUNTED
    return number.groupby(groups).nunique().max() >= fewest and values.diff().median() == 1


def _by_number(
    trials: pd.DataFrame, number: pd.Series, groups: list[pd.Series], above: np.ndarray
) -> np.ndarray | None:
    """None if neither the numbers nor the order of the rows can tell."""
    known = np.flatnonzero(number.notna())
    block = find_column(trials, ["block"])
    for keys in (groups, [*groups, trials[block]]) if block else (groups,):
        index = pd.MultiIndex.from_arrays([*keys, number])[known]
        if index.is_unique:
            found = index.get_indexer(pd.MultiIndex.from_arrays([*keys, number - 1]))
            return np.where(found >= 0, known[found], -1)
    # The count starts again in each block. Rows in their order go back only there.
    earlier = number.groupby(groups).shift()
    restarts = (number <= earlier).groupby(groups).sum()
    blocks = number.groupby(groups).agg(lambda own: own.value_counts().max())
    return np.where(earlier == number - 1, above, -1) if (restarts < blocks).all() else None
