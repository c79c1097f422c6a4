"""Which columns could tell whether a trial was correct, and how to ask the user about them.

Nothing here decides how a column is read. It decides whether to ask, and which lines to offer.
"""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from emgdecomp.errors import InputError
from emgdecomp.mapping import Answer, Reading
from emgdecomp.trials.columns import ALIASES, MEASURED, words
from emgdecomp.trials.truth import FALSE, is_mostly_truth, truth_words, without_decimals

_ACCURACY = re.compile(r"\b(acc|cor|ok\b|hit\b|score|success|feedback|outcome|result)|correct")
_ERROR = re.compile(r"\b(err|incorrect|wrong|miss)")
_STIMULUS = re.compile(r"\b(stim|target|side|direction|expected|expd|cresp|signal)|ans(wer)?\b")
_MOST_OFFERED = 3
_MOST_VERDICTS = 5
_MOST_LEVELS = 20

type Rival = tuple[str, str]
"""A column, and the name that it could have: `correct`, `error` or `stimulus`."""


def rival_columns(table: pd.DataFrame, upper: pd.Series | None) -> list[Rival]:
    """The columns that could be the accuracy or the stimulus, those named like one first.

    `upper` says which responses would be correct if the response were itself the accuracy.
    """
    named: list[Rival] = []
    unnamed: list[Rival] = []
    for name in map(str, table.columns):
        if name in (*ALIASES, *MEASURED) and name != "stimulus":
            continue
        column, label = truth_words(table[name]), words(name)
        shares = column[column != ""].value_counts(normalize=True)
        is_binary = shares.iloc[:2].sum() > 0.9
        # A stimulus is one value about half of the time; accuracy is so most of the time.
        is_lopsided = shares.max() >= 0.6
        varies = (column.groupby(table["participant"]).nunique() > 1).any()
        is_error = is_lopsided and shares.index[0] in FALSE
        as_accuracy = name, "error" if is_error or _ERROR.search(label) else "correct"
        says_stimulus = _STIMULUS.search(label)
        says_accuracy = _ACCURACY.search(label) or _ERROR.search(label)
        if says_accuracy and 0 < len(shares) <= _MOST_VERDICTS:
            is_verdict = is_lopsided or (is_mostly_truth(column) and not says_stimulus)
            named.insert(0, as_accuracy if is_verdict else (name, "stimulus"))
        elif says_stimulus and is_binary:
            named.append((name, "stimulus"))
        elif varies and is_binary and is_lopsided:
            unnamed.append(as_accuracy)
        elif varies and (is_binary if upper is None else _could_be_stimulus(column, upper)):
            unnamed.insert(0 if is_binary else len(unnamed), (name, "stimulus"))
    return named + unnamed


def falls_below_half(correct: pd.Series, levels: pd.Series) -> bool:
    """Whether at some level so few trials are correct that not even guessing would explain it."""
    counts = correct.astype(float).groupby(levels).agg(["sum", "count"])
    return bool((counts["count"] / 2 - counts["sum"] > 1.5 * np.sqrt(counts["count"])).any())


def pairing(stimulus: pd.Series, response: pd.Series) -> dict[str, dict[str, str]]:
    """Levels that give each stimulus the response which it drew more often than others did."""
    both = (stimulus != "") & (response != "")
    keys = response[both].value_counts().index[: max(2, stimulus[both].nunique())]
    both &= response.isin(keys)
    shares = pd.crosstab(stimulus[both], response[both], normalize="index")
    return {"stimulus": (shares - shares.mean()).idxmax(axis=1).head(_MOST_LEVELS).to_dict()}


def ask_for_accuracy(
    table: pd.DataFrame,
    response: pd.Series | None,
    reading: Reading,
    rivals: list[Rival],
    *others: Answer,
) -> InputError:
    answers = [*list(_answers(table, response, reading, rivals))[:_MOST_OFFERED], *others]
    unknown: Answer = "a column, here NAME, marks them", {"columns": {"correct": "NAME"}}
    return reading.ask(
        f"{reading.source} does not say which trials were correct. That takes a column 'correct', "
        "or columns 'stimulus' and 'response' that name the same choices.",
        *answers or [unknown],
    )


def _could_be_stimulus(column: pd.Series, upper: pd.Series) -> bool:
    """Accuracy is above a half in every condition. The share of one of two responses is not."""
    if column[column != ""].nunique() == 2:
        return bool(upper.astype(float).groupby(column.mask(column == "")).mean().min() <= 0.5)
    if upper.mean() < 0.6:
        return True  # Each trial may have a stimulus of its own, such as a word.
    values = pd.to_numeric(column, errors="coerce")
    if values.nunique() > _MOST_LEVELS:
        return falls_below_half(upper, pd.qcut(values, 4, labels=False, duplicates="drop"))
    return falls_below_half(upper, column)


def _answers(
    table: pd.DataFrame, response: pd.Series | None, reading: Reading, rivals: list[Rival]
) -> Iterator[Answer]:
    for name, role in rivals:
        own = str(reading.shown(table[name]).name)
        keys: dict[str, dict] = {"columns": {role: own}}
        if role != "stimulus":
            yield f"'{own}' marks the {'errors' if role == 'error' else 'correct trials'}", keys
            continue
        stimulus = without_decimals(table[name])
        if response is not None and stimulus.nunique() <= _MOST_LEVELS:
            meanings = pairing(stimulus, response)
            # Where the response does not follow it, the response is something else.
            follows = (stimulus.map(meanings["stimulus"]) == response).sum()
            if follows > response.value_counts().max():
                if any(level != meant for level, meant in meanings["stimulus"].items()):
                    keys["levels"] = meanings
                yield f"'{own}' tells the correct response, and 'response' the one given", keys
                continue
        for other in map(str, table.columns):
            given = without_decimals(table[other].astype("str"))
            if other != name and 0.5 < (given == stimulus).mean() < 1:
                keys["columns"]["response"] = other
                yield f"'{own}' is the correct response, and '{other}' the one given", keys
                break
