"""Which factor of a conflict task says whether the irrelevant feature agreed with the response."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_AGREES = r"(cong\w*|con|comp|compat\w*|corresp\w*|consist\w*|kongr\w*|kompat\w*)"
_CONGRUENT, _INCONGRUENT = re.compile(_AGREES), re.compile(rf"(in|non)[-_ ]?{_AGREES}|inc")
FASTEST, MOST_LEVELS = 0.15, 4
EVIDENCE = 3.5
"""In standard errors."""


@dataclass(frozen=True)
class Congruency:
    factor: str
    congruent: str
    incongruent: str


def recognise_congruency(trials: pd.DataFrame, factors: Iterable[str]) -> Congruency | None:
    """The first factor with such levels as congruent and incongruent, or comp and incomp."""
    for factor in factors:
        levels = [str(level) for level in trials[factor].unique()]
        congruent, incongruent = (
            [level for level in levels if pattern.fullmatch(level.casefold())]
            for pattern in (_CONGRUENT, _INCONGRUENT)
        )
        if len(congruent) == len(incongruent) == 1:
            return Congruency(factor, congruent[0], incongruent[0])
    return None


def captured_trials(
    times: NDArray[np.float64],
    correct: NDArray[np.bool_],
    participant: NDArray[np.intp],
    conditions: Mapping[str, NDArray[np.intp]],
) -> NDArray[np.bool_]:
    """The trials of any level that behaves as an incongruent one does, whatever it is called.

    It has more fast errors than the others though fewer fast responses, and its slow responses
    are hardly less accurate. Guesses, a hard condition and a hurried one each lack one of those.
    """
    rank = pd.Series(times).groupby(participant).rank(pct=True).to_numpy()
    is_fast, is_slow = rank <= FASTEST, rank > 0.5
    found = np.zeros(len(times), bool)
    for levels in (levels for levels in conditions.values() if levels.max() < MOST_LEVELS):
        for own in (levels == level for level in range(levels.max() + 1)):
            if not (
                0 < own[is_fast].sum() < own.mean() * is_fast.sum()
                and np.any(own[is_slow])
                and np.any(~own[is_slow])
            ):
                continue
            fast, slow = (
                correct[some & ~own].mean() - correct[some & own].mean()
                for some in (is_fast, is_slow)
            )
            error = 0.5 * np.sqrt(1 / (is_fast & own).sum() + 1 / (is_fast & ~own).sum())
            wrong = is_fast & ~correct
            excess = (wrong & own).sum() - own.mean() * wrong.sum()
            is_more = excess > EVIDENCE * np.sqrt(wrong.sum() * own.var())
            if is_more and fast - 2 * max(slow, 0) > EVIDENCE * error:
                found |= own
    return found
