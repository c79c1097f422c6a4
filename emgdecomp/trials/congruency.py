"""Which factor of a conflict task says whether the irrelevant feature agreed with the response."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

_AGREES = r"(cong\w*|con|comp|compat\w*|corresp\w*|consist\w*|kongr\w*|kompat\w*)"
_CONGRUENT, _INCONGRUENT = re.compile(_AGREES), re.compile(rf"(in|non)[-_ ]?{_AGREES}|inc")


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
