"""The diffusion model for conflict tasks."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np
import pandas as pd

from emgdecomp.errors import InputError
from emgdecomp.inference.families.ddm.parameters import ST, SZ, A, T, V, Z
from emgdecomp.inference.families.dmc.moving import Moving
from emgdecomp.inference.families.dmc.parameters import AMPLITUDE, COLLAPSE, HALF_TIME, TAU
from emgdecomp.inference.families.family import Array
from emgdecomp.inference.formulas.predictors import read_predictor
from emgdecomp.inference.settings import Record
from emgdecomp.phrases import listed
from emgdecomp.trials.congruency import recognise_congruency

if TYPE_CHECKING:
    from emgdecomp.inference.formulas.design import Design


class Dmc(Moving):
    """A hierarchical Bayesian regression on the diffusion model for conflict tasks."""

    title: ClassVar = "conflict diffusion model"
    source: ClassVar = "DMC; Ulrich et al., 2015; diffusion constant 1"
    parameters: ClassVar = (V, A, Z, T, AMPLITUDE, TAU, COLLAPSE, HALF_TIME, SZ, ST)
    time_courses: ClassVar = Moving.time_courses | {"tau": "amplitude"}

    kind: Literal["dmc"] = "dmc"
    congruency: str = "congruency"
    """The column that says whether the irrelevant feature favoured the correct response. Under
    `[coding]`, its congruent trials are 1, neutral ones 0 and incongruent ones -1; levels with
    those names need no coding."""

    def further_columns(self) -> list[str]:
        return [self.congruency]

    def check(self, designs: Mapping[str, "Design"], trials: pd.DataFrame, outcome: str) -> None:
        codes = self._codes(trials)
        if abs(codes).max() > 1 or not codes.min() < 0 < codes.max():
            found = listed(f"{code:g}" for code in np.unique(codes))
            raise InputError(
                f"A {self.title} needs congruent trials, coded 1, and incongruent ones, coded -1, "
                f"but in the kept trials '{self.congruency}' has {found}. {self._how_to_code()}"
            )
        super().check(designs, trials, outcome)

    def multipliers(self, trials: pd.DataFrame, sign: Array) -> dict[str, Array]:
        return super().multipliers(trials, sign) | {"amplitude": sign * self._codes(trials)}

    def methods_details(self, records: Sequence[Record]) -> list[str]:
        said = (
            "The automatic activation was a gamma pulse of shape 2, whose sign followed "
            f"{self.congruency}."
        )
        return [said, *super().methods_details(records)]

    def conventions(self, record: Record) -> str:
        return (
            f"{super().conventions(record)} A positive amplitude favours the correct response on "
            "congruent trials and the other on incongruent ones, most strongly after tau."
        )

    def _codes(self, trials: pd.DataFrame) -> Array:
        column, coding = trials[self.congruency], self.coding.get(self.congruency)
        if coding is None and (usual := recognise_congruency(trials, [self.congruency])):
            coding = {usual.congruent: 1.0, "neutral": 0.0, usual.incongruent: -1.0}
        found = read_predictor(self.congruency, trials, coding, categorical=True, transformed=False)
        if not found.numbers:
            raise InputError(
                f"It is not known which of {listed(found.levels)} in '{self.congruency}' are "
                f"congruent. {self._how_to_code()}"
            )
        return found.values(column)

    def _how_to_code(self) -> str:
        return (
            f"Under [coding], give a number for each level, as in {self.congruency} = "
            "{ same = 1, neutral = 0, opposite = -1 }."
        )
