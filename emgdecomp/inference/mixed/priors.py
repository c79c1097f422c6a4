"""The prior of each coefficient and spread: the user's, or a weak one scaled to its predictor."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from emgdecomp.errors import InputError, suggest
from emgdecomp.inference.design import Design, Matrix
from emgdecomp.inference.mixed.settings import MEAN, MixedModel
from emgdecomp.inference.priors import ParameterPriors, Prior


@dataclass(frozen=True)
class Scales:
    centre: float
    intercept: float
    slope: float
    """Of the change over a predictor's whole range."""
    spread: float


# Times from 50 ms to 3 s and effects up to a factor of e; accuracies from 5% to 99.9%.
DEFAULTS = {"lmm": Scales(-1.0, 1.0, 1.0, 0.3), "glmm": Scales(1.5, 2.5, 2.5, 1.0)}


@dataclass(frozen=True)
class Priors:
    coefficients: dict[str, Prior]
    spreads: dict[str, Prior]
    """Through all groups, by the `term` that coefficients.csv gives them."""


def resolve_priors(model: MixedModel, design: Design) -> Priors:
    given, scales = model.priors.get(MEAN, ParameterPriors()), DEFAULTS[model.kind]
    population = design.population
    for term in given.terms:
        if term not in population.terms:
            raise InputError(
                f"[priors] names the term '{term}', which the formula does not have. "
                + suggest(term, population.terms)
            )
    coefficients = {}
    widths = _widths(population, scales.intercept, scales.slope)
    for term, is_level, width in zip(population.terms, population.is_level, widths, strict=True):
        text = given.terms.get(term) or (given.intercept if is_level else given.slopes)
        coefficients[term] = Prior.parse(
            text or f"Normal({scales.centre if is_level else 0}, {width:.3g})"
        )
    spreads = {
        f"sd({term} | {':'.join(group.by)})": Prior.parse(
            given.spread or f"HalfNormal({width:.3g})"
        )
        for group in design.groups
        for term, width in zip(
            group.matrix.terms, _widths(group.matrix, scales.spread, scales.spread), strict=True
        )
    }
    return Priors(coefficients, spreads)


def _widths(matrix: Matrix, level: float, slope: float) -> NDArray[np.float64]:
    """So that neither the unit of a predictor nor its distance from 0 makes a prior strong."""
    low, high = matrix.values.min(0), matrix.values.max(0)
    slopes = slope / np.where(high > low, high - low, np.abs(high))
    gap = np.where(matrix.is_level, 0, np.maximum(low, 0) + np.maximum(-high, 0))
    return np.where(matrix.is_level, np.hypot(level, np.linalg.norm(gap * slopes)), slopes)
