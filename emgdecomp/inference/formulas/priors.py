"""Priors as users write them, such as `Normal(0, 0.4)`."""

import math
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from pydantic import AfterValidator, Field

from emgdecomp.errors import suggest
from emgdecomp.settings import Settings

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

# The arguments of each family, under PyMC's names.
FAMILIES = {
    "Normal": ("mu", "sigma"),
    "HalfNormal": ("sigma",),
    "Gamma": ("mu", "sigma"),
    "Beta": ("alpha", "beta"),
    "Uniform": ("lower", "upper"),
}


@dataclass(frozen=True)
class Prior:
    family: str
    values: tuple[float, ...]

    @classmethod
    def parse(cls, text: str) -> "Prior":
        call = re.fullmatch(r"\s*(\w+)\s*\((.*)\)\s*", text)
        if not call:
            raise ValueError(f"'{text}' is not a prior. Write one like 'Normal(0, 0.4)'.")
        family = call[1]
        if family not in FAMILIES:
            raise ValueError(f"unknown prior '{family}'. {suggest(family, FAMILIES)}")
        try:
            prior = cls(family, tuple(float(value) for value in call[2].split(",")))
        except ValueError:
            prior = cls(family, ())
        if not prior._is_proper():
            form = f"{family}({', '.join(FAMILIES[family])})"
            raise ValueError(f"'{text}' is not a proper prior. Write {form}, with numbers only.")
        return prior

    def _is_proper(self) -> bool:
        values = self.values
        if len(values) != len(FAMILIES[self.family]) or not all(map(math.isfinite, values)):
            return False
        if self.family == "Uniform":
            return values[0] < values[1]
        return min(values[1:] if self.family == "Normal" else values) > 0

    def __str__(self) -> str:
        return f"{self.family}({', '.join(f'{value:g}' for value in self.values)})"

    @property
    def arguments(self) -> dict[str, float]:
        return dict(zip(FAMILIES[self.family], self.values, strict=True))

    @property
    def support(self) -> tuple[float, float]:
        if self.family == "Uniform":
            return self.values[0], self.values[1]
        low = -math.inf if self.family == "Normal" else 0.0
        return low, 1.0 if self.family == "Beta" else math.inf

    @property
    def moments(self) -> tuple[float, float]:
        """Mean and standard deviation."""
        first, last = self.values[0], self.values[-1]
        match self.family:
            case "HalfNormal":
                return first * math.sqrt(2 / math.pi), first * math.sqrt(1 - 2 / math.pi)
            case "Beta":
                mean = first / (first + last)
                return mean, math.sqrt(mean * (1 - mean) / (first + last + 1))
            case "Uniform":
                return (first + last) / 2, (last - first) / math.sqrt(12)
        return first, last

    def draw(self, n: int, rng: "np.random.Generator") -> "NDArray[np.float64]":
        first, last = self.values[0], self.values[-1]
        match self.family:
            case "HalfNormal":
                return abs(rng.normal(0, first, n))
            case "Gamma":
                return rng.gamma((first / last) ** 2, last**2 / first, n)
            case "Beta":
                return rng.beta(first, last, n)
            case "Uniform":
                return rng.uniform(first, last, n)
        return rng.normal(first, last, n)


def _checked(text: str) -> str:
    return str(Prior.parse(text))


def _checked_spread(text: str) -> str:
    if Prior.parse(text).support[0] != 0:
        raise ValueError(f"the prior of a spread must start at 0, unlike '{text}'. Use HalfNormal.")
    return _checked(text)


PriorText = Annotated[str, AfterValidator(_checked)]
SpreadPriorText = Annotated[str, AfterValidator(_checked_spread)]


class ParameterPriors(Settings):
    """Priors of one formula, on its link's scale. What is left out keeps its default."""

    intercept: PriorText | None = None
    """The intercept or, in a formula without one, each cell mean."""
    slopes: PriorText | None = None
    """Every other population coefficient."""
    spread: SpreadPriorText | None = None
    """The standard deviation of each participant effect."""
    terms: dict[str, PriorText] = Field(default_factory=dict)
    """Single population coefficients, by their `term` in coefficients.csv."""
