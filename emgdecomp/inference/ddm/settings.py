"""The model file of a diffusion regression."""

import math
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from emgdecomp.inference.settings import BayesianModel

PARAMETERS = ("v", "a", "z", "t", "sv", "sz", "st", "outliers")
A, T, ST, OUTLIERS = map(PARAMETERS.index, ("a", "t", "st", "outliers"))
LEFT_OUT = {"z": 0.5, "sv": 0.0, "sz": 0.0, "st": 0.0}


def check_fixed_value(name: str, value: float) -> None:
    highest = 1 if name in ("z", "sz", "outliers") else math.inf
    if name != "v" and (not 0 <= value < highest or (value == 0 and name in ("a", "z"))):
        raise ValueError(
            f"[formulas] fixes {name} at {value:g}, which it cannot be. Give a number from 0 to "
            f'{highest}, or "1" in quotes to estimate it.'
        )


class DdmModel(BayesianModel):
    """A hierarchical Bayesian regression on the parameters of the full diffusion model."""

    parameters: ClassVar = PARAMETERS
    required: ClassVar = ("v", "a", "t")

    kind: Literal["ddm"] = "ddm"
    outliers: Literal["estimate"] | Annotated[float, Field(ge=0, lt=1)] = "estimate"
    """The share of contaminant trials, or "estimate"."""
    truncation: bool = True
    """Whether to allow for trials that were lost by their time, as to a deadline or to trimming."""
    boundaries: Literal["responses", "correct"] = "responses"
    """"correct" makes them error and correct even where the table names both responses."""

    @model_validator(mode="after")
    def _check_fixed_values(self) -> Self:
        if "outliers" in self.formulas and self.outliers != "estimate":
            raise ValueError("outliers is set both at the top and under [formulas]. Remove one.")
        for name, value in self.fixed_values().items():
            check_fixed_value(name, value)
        if not self.free_formulas():
            raise ValueError('every parameter is fixed. Give one a formula, such as "1".')
        return self

    def completed(self) -> dict[str, str | float]:
        outliers = "1" if self.outliers == "estimate" else self.outliers
        given = {**LEFT_OUT, "outliers": outliers, **self.formulas}
        return {name: given[name] for name in PARAMETERS}
