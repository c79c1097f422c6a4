"""Priors as users write them: `Normal(0, 0.4)`, or as in PyMC, `StudentT(nu=3, mu=0, sigma=1)`."""

import ast
import math
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated

from pydantic import AfterValidator, Field

from emgdecomp.errors import suggest
from emgdecomp.settings import Settings

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

CLOSED_FORMS = {
    "Normal": ("mu", "sigma"),
    "HalfNormal": ("sigma",),
    "Gamma": ("mu", "sigma"),
    "Beta": ("alpha", "beta"),
    "Uniform": ("lower", "upper"),
}
"""These need no PyMC, whose import takes seconds. Arguments without names mean these."""
FROM_PYMC = (
    *("StudentT", "HalfStudentT", "TruncatedNormal", "LogNormal", "LogitNormal", "SkewNormal"),
    *("Exponential", "InverseGamma", "Weibull", "Cauchy", "HalfCauchy", "Laplace", "Logistic"),
    *("Gumbel", "Kumaraswamy", "Triangular"),
)
LONGEST = 200


@dataclass(frozen=True)
class Prior:
    family: str
    values: tuple[float, ...]
    written: str = field(default="", compare=False)
    """Its text, if that names its arguments."""

    @staticmethod
    def parse(text: str) -> "Prior":
        family, unnamed, named = _read_call(text)
        if family not in (known := [*CLOSED_FORMS, *FROM_PYMC]):
            raise ValueError(f"unknown prior '{family}'. {suggest(family, known)}")
        parts = [*map(repr, unnamed), *(f"{name}={value!r}" for name, value in named.items())]
        written = f"{family}({', '.join(part.removesuffix('.0') for part in parts)})"
        names = CLOSED_FORMS.get(family, ())
        if family == "Gamma" and not unnamed and set(named) == {"alpha", "beta"}:
            if min(named.values()) <= 0:
                raise ValueError(f"'{text}' is not a proper prior. Both numbers must be above 0.")
            shape, rate = named["alpha"], named["beta"]
            return Prior(family, (shape / rate, math.sqrt(shape) / rate), written)
        if names and (unnamed or set(named) == set(names)):
            rest = names[len(unnamed) :]
            values = (*unnamed, *(named[name] for name in rest)) if {*rest} == {*named} else ()
            prior = Prior(family, values, written if named else "")
            if not prior._is_proper():
                raise ValueError(
                    f"'{text}' is not a proper prior. Write {family}({', '.join(names)}) with "
                    "numbers only, or name every argument as in PyMC."
                )
            return prior
        from emgdecomp.inference.formulas.pymc_priors import pymc_prior

        return pymc_prior(family, unnamed, tuple(named.items()), written)

    def _is_proper(self) -> bool:
        values = self.values
        if len(values) != len(CLOSED_FORMS[self.family]):
            return False
        if self.family == "Uniform":
            return values[0] < values[1]
        return min(values[1:] if self.family == "Normal" else values) > 0

    def __str__(self) -> str:
        return self.written or f"{self.family}({', '.join(f'{x:g}' for x in self.values)})"

    @property
    def has_closed_form(self) -> bool:
        return True

    @property
    def arguments(self) -> dict[str, float]:
        """Under PyMC's names."""
        return dict(zip(CLOSED_FORMS[self.family], self.values, strict=True))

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


def _read_call(text: str) -> tuple[str, tuple[float, ...], dict[str, float]]:
    """Its name, and its arguments without and with names. The text is parsed, and never run."""
    try:
        call = ast.parse(text.strip(), mode="eval").body if len(text) <= LONGEST else None
    except (SyntaxError, ValueError):
        call = None
    if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
        raise ValueError(f"'{text}' is not a prior. Write one like 'Normal(0, 0.4)'.")

    def number(node: ast.expr) -> float:
        with suppress(ValueError):
            if math.isfinite(value := float(ast.unparse(node))):
                return value
        raise ValueError(f"'{text}' is not a proper prior. Its arguments must be plain numbers.")

    named = {str(keyword.arg): number(keyword.value) for keyword in call.keywords}
    if len(named) < len(call.keywords):
        raise ValueError(f"'{text}' is not a proper prior. Name each argument once.")
    return call.func.id, tuple(map(number, call.args)), named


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
