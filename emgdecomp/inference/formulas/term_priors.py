"""A prior for each term of a formula: the user's, or a default scaled to its predictor."""

import numpy as np
from numpy.typing import NDArray

from emgdecomp.errors import InputError, suggest
from emgdecomp.inference.formulas.design import Design, Matrix
from emgdecomp.inference.formulas.priors import ParameterPriors, Prior


def column_ranges(matrix: Matrix) -> NDArray[np.float64]:
    """What a slope is multiplied by to give its whole effect; 1 for an intercept or a cell mean."""
    values = matrix.values
    ranges = np.ptp(values, axis=0)
    if any(predictor.mean is not None for predictor in matrix.predictors.values()):
        # A covariate's extremes say little about its usual range.
        is_continuous = np.array([len(np.unique(column)) > 2 for column in values.T])
        ranges = np.where(is_continuous, np.minimum(ranges, 4 * values.std(0)), ranges)
    return np.where(matrix.is_level | (ranges == 0), 1.0, ranges)


def population_priors(
    design: Design, given: ParameterPriors, level: Prior, effect: float
) -> list[Prior]:
    """`level` is for an intercept or cell mean; `effect` is the sd of a slope's whole effect."""
    _refuse_unused(design, given)
    matrix = design.population
    widths = _widths(matrix, level.moments[1], effect)
    if _gaps(matrix).any():
        level = Prior("Normal", (level.moments[0], widths[matrix.is_level.argmax()]))
    priors = []
    for term, is_level, width in zip(matrix.terms, matrix.is_level, widths, strict=True):
        text = given.terms.get(term) or (given.intercept if is_level else given.slopes)
        default = level if is_level else Prior("Normal", (0.0, width))
        priors.append(Prior.parse(text) if text else default)
    return priors


def spread_priors(
    matrix: Matrix, given: ParameterPriors, level: float, effect: float
) -> list[Prior]:
    """Half-normal by default, with `level` and `effect` as the scales."""
    if given.spread:
        return [Prior.parse(given.spread)] * len(matrix.terms)
    return [Prior("HalfNormal", (width,)) for width in _widths(matrix, level, effect)]


def _widths(matrix: Matrix, level: float, effect: float) -> list[float]:
    """With a predictor that never comes near 0, the intercept is an extrapolation, and wider."""
    slopes = effect / column_ranges(matrix)
    level = np.hypot(level, np.linalg.norm(_gaps(matrix) * slopes))
    return [float(f"{width:.3g}") for width in np.where(matrix.is_level, level, slopes)]


def _gaps(matrix: Matrix) -> NDArray[np.float64]:
    return np.maximum(matrix.values.min(0), -matrix.values.max(0)).clip(0) * ~matrix.is_level


def _refuse_unused(design: Design, given: ParameterPriors) -> None:
    place, matrix = f"[priors.{design.parameter}]", design.population
    for term in given.terms:
        if term not in matrix.terms:
            raise InputError(f"{place} names no term '{term}'. {suggest(term, matrix.terms)}")
    applies = {
        "intercept": matrix.is_level.any(),
        "slopes": not matrix.is_level.all(),
        "spread": bool(design.formula.groups),
    }
    for key, has_terms in applies.items():
        if getattr(given, key) and not has_terms:
            raise InputError(f"{place} sets '{key}', but the formula has none. Remove that prior.")
