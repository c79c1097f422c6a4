"""Columns of true and false, however they are written."""

import pandas as pd

from emgdecomp.mapping import Answer, Reading
from emgdecomp.tables import is_missing

TRUE = ["1", "true", "t", "yes", "y", "correct", "vrai", "wahr"]
FALSE = ["0", "false", "f", "no", "n", "error", "incorrect", "wrong", "faux", "falsch"]


def without_decimals(column: pd.Series) -> pd.Series:
    """1.0 and +1 as 1."""
    return column.str.replace(r"^\+?(-?\d+)(\.0+)?$", r"\1", regex=True)


def truth_words(column: pd.Series) -> pd.Series:
    """In lower case and without decimals; empty where missing."""
    return without_decimals(column.mask(is_missing(column), "")).str.lower()


def is_mostly_truth(column: pd.Series) -> bool:
    text = truth_words(column)
    return bool(text[text != ""].isin([*TRUE, *FALSE, "-1"]).mean() > 0.5)


def read_truth(column: pd.Series, reading: Reading) -> pd.Series:
    """A column `correct` or `error` as booleans. -1 is false only where nothing else is."""
    name, text = str(column.name), truth_words(column)
    false = FALSE if text.isin(FALSE).any() else ["-1"]
    unknown = ~text.isin([*TRUE, *false, ""])
    if unknown.any():
        odd = list(column[unknown].value_counts().index[:6])
        # Most responses are correct, so the commonest value is offered as that.
        usual = column[text != ""].mode().iloc[0]
        meanings = {value: str(int((value == usual) == (name != "error"))) for value in odd}
        told = " and ".join(f"'{v}' is {'correct' if v == usual else 'an error'}" for v in odd)
        answers: list[Answer] = [(told, {"levels": {name: meanings}})]
        if usual not in odd:
            answers.insert(0, (f"'{odd[0]}' marks no response", {"missing": {name: odd[:1]}}))
        raise reading.ask(f"{reading.at(unknown, column)} is neither true nor false.", *answers)
    return text.isin(TRUE).astype("boolean").mask(text == "")
