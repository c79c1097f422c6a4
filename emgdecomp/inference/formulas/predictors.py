"""How a trial table's columns enter formulas: as ordered levels, as numbers, or as both."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from emgdecomp.errors import InputError, suggest

MAX_NUMERIC_LEVELS = 12
"""An uncoded column of numbers with more distinct values is a covariate, not a factor."""
MEASURED_TIMES = ("rt", "pmt", "mt")


def is_chosen_by_participant(factor: str) -> bool:
    """As against set by the experimenter."""
    return factor.removeprefix("previous_") in ("correct", "response")


def is_measured_time(name: str) -> bool:
    return name.removeprefix("previous_") in MEASURED_TIMES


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
    """In the order of their codes, else of their numbers, else of their text. A covariate with
    many values has none."""
    numbers: dict[str, float] | None
    """What each level stands for as a number; None where the levels are text, or there are none."""
    mean: float | None
    """For a covariate, the value at which tables hold it. None for a factor."""
    is_stepwise: bool = False
    """For a covariate, whether it has few values, which vary within participants."""

    @property
    def is_number(self) -> bool:
        return self.mean is not None or self.numbers is not None

    def positions(self, column: pd.Series) -> NDArray[np.intp]:
        """Among `levels`."""
        positions = pd.Index(self.levels).get_indexer(as_text(column))
        if (positions < 0).any():
            odd = str(column.iloc[positions.argmin()])
            raise InputError(f"'{self.name}' has no level '{odd}'. {suggest(odd, self.levels)}")
        return positions

    def values(self, column: pd.Series) -> NDArray[np.float64]:
        if self.mean is None and self.numbers:
            return np.array([self.numbers[level] for level in self.levels])[self.positions(column)]
        return pd.to_numeric(column).to_numpy(float)


def read_predictor(
    name: str,
    trials: pd.DataFrame,
    coding: Mapping[str, float] | None,
    *,
    categorical: bool,
    transformed: bool,
) -> Predictor:
    """`categorical` says that the formula takes the column's levels, by C() or after a `|`, and
    `transformed` that it puts the column in a function of numbers, such as center()."""
    column = trials[name]
    if is_measured_time(name) and not (categorical or coding):
        return Predictor(name, [], None, float(pd.to_numeric(column).mean()))
    levels = sorted(as_text(column.drop_duplicates()).unique())
    values = pd.to_numeric(pd.Series(levels), errors="coerce").to_numpy(float)
    numbers, mean = None, None
    if coding is not None:
        numbers = {level: _code(name, level, coding) for level in levels}
    elif name != "participant" and np.isfinite(values).all():
        numbers = dict(zip(levels, values.tolist(), strict=True))
        has_many = len(levels) > MAX_NUMERIC_LEVELS
        if transformed or (not categorical and (has_many or _is_trait(column, trials.participant))):
            mean = float(pd.to_numeric(column).mean())
        if has_many and not categorical:
            return Predictor(name, [], None, mean)
    elif name != "participant" and not categorical and np.isfinite(values).mean() > 0.5:
        odd = levels[int(np.argmin(np.isfinite(values)))]
        raise InputError(
            f"Column '{name}' holds numbers but also '{odd}'. Correct that value, or write "
            f"C({name}) in the formula to take every value as a level."
        )
    if numbers:
        levels.sort(key=numbers.__getitem__)
    is_stepwise = mean is not None and varies_within(column, trials.participant)
    return Predictor(name, levels, numbers, mean, is_stepwise)


def find_level(predictor: Predictor, given: str) -> str:
    """The level that a user means, whatever its letter case or its number's zeros."""
    alike = [level for level in predictor.levels if _plain(level) == _plain(given)]
    if given not in predictor.levels and len(alike) != 1:
        hint = suggest(given, predictor.levels)
        raise InputError(f"'{predictor.name}' has no level '{given}'. {hint}")
    return given if given in predictor.levels else alike[0]


def with_reference(predictor: Predictor, given: str) -> Predictor:
    """With that level first, and the others in their order."""
    first = find_level(predictor, given)
    return replace(predictor, levels=sorted(predictor.levels, key=lambda level: level != first))


def varies_within(column: pd.Series, participant: pd.Series) -> bool:
    return bool(column.groupby(participant).nunique().max() > 1)


def _is_trait(column: pd.Series, participant: pd.Series) -> bool:
    """Such as age. Groups that the experimenter formed have more than one participant each."""
    people = participant.groupby(column).nunique()
    return len(people) > 2 and people.min() == 1 and not varies_within(column, participant)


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
