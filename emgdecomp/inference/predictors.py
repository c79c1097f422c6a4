"""How a trial table's columns enter formulas: as ordered levels, as numbers, or as both."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from emgdecomp.errors import InputError
from emgdecomp.inference.formula import AS_LEVELS

MAX_NUMERIC_LEVELS = 12
"""An uncoded column of numbers with more distinct values is a covariate, not a factor."""
MEASURED_TIMES = ("rt", "pmt", "mt")


def is_chosen_by_participant(factor: str) -> bool:
    """As against set by the experimenter."""
    return factor.removeprefix("previous_") in ("correct", "response")


def as_text(column: pd.Series) -> pd.Series:
    """Levels as the result tables print them."""
    if pd.api.types.is_bool_dtype(column):
        return column.map({True: "true", False: "false"})
    if pd.api.types.is_float_dtype(column):
        return column.map({value: f"{value:.12g}" for value in column.unique()})
    return column.astype(str)


@dataclass(frozen=True)
class Predictor:
    name: str
    levels: list[str]
    """In the order of their codes, else of their numbers, else of their text."""
    numbers: dict[str, float] | None
    """What the bare name stands for; None where it is categorical."""
    mean: float | None
    """For a covariate, the value at which tables hold it. None for a factor."""

    def inputs(self, column: pd.Series) -> dict[str, object]:
        """The columns that formulae reads for this predictor."""
        if self.mean is not None:
            return {self.name: pd.to_numeric(column).to_numpy(float)}
        text = as_text(column)
        levels = pd.Categorical(text, categories=self.levels, ordered=True)
        bare = text.map(self.numbers).to_numpy(float) if self.numbers else levels
        return {self.name: bare, self.name + AS_LEVELS: levels}


def read_predictor(
    name: str, column: pd.Series, coding: Mapping[str, float] | None, categorical: bool
) -> Predictor:
    """`categorical` says that some formula takes the column's levels, by C() or after a `|`."""
    is_measured = name.removeprefix("previous_") in MEASURED_TIMES
    if is_measured and not (categorical or coding):
        return Predictor(name, [], None, float(pd.to_numeric(column).mean()))
    levels = sorted(as_text(column.drop_duplicates()).unique())
    values = pd.to_numeric(pd.Series(levels), errors="coerce").to_numpy(float)
    numbers = None
    if coding is not None:
        numbers = {level: _code(name, level, coding) for level in levels}
    elif name != "participant" and np.isfinite(values).all():
        if len(levels) > MAX_NUMERIC_LEVELS and not categorical:
            return Predictor(name, [], None, float(pd.to_numeric(column).mean()))
        numbers = dict(zip(levels, values.tolist(), strict=True))
    elif name != "participant" and not categorical and np.isfinite(values).mean() > 0.5:
        odd = levels[int(np.argmin(np.isfinite(values)))]
        raise InputError(
            f"Column '{name}' holds numbers but also '{odd}'. Correct that value, or write "
            f"C({name}) in the formula to take every value as a level."
        )
    if numbers:
        levels.sort(key=numbers.__getitem__)
    return Predictor(name, levels, numbers, None)


def _code(name: str, level: str, coding: Mapping[str, float]) -> float:
    if level in coding:
        return coding[level]
    alike = {code for key, code in coding.items() if _plain(key) == _plain(level)}
    if len(alike) != 1:
        raise InputError(
            f"[coding] gives no number for level '{level}' of '{name}', only for "
            f"{', '.join(coding)}. Add it."
        )
    return alike.pop()


def _plain(level: str) -> str | float:
    try:
        return float(level)
    except ValueError:
        return level.casefold()
