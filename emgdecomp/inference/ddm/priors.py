"""Links and default priors: HDDM's where it has one, and weakly informative for slopes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from emgdecomp.errors import InputError, suggest
from emgdecomp.inference.design import Design, Matrix
from emgdecomp.inference.priors import ParameterPriors, Prior


@dataclass(frozen=True)
class Defaults:
    level: str
    """Prior of the intercept, or of each cell mean."""
    spread: float
    """Scale of the half-normal prior of the spread of those between participants."""
    effect: float
    """Prior sd of the change across a predictor's range. Its spread gets half of that."""
    usual_spread: float
    """Where the search for the posterior starts."""


DEFAULTS = {
    ("v", "identity"): Defaults("Normal(2, 3)", 2, 4, 0.5),
    ("a", "identity"): Defaults("Gamma(1.5, 0.75)", 2, 1, 0.15),
    ("z", "logit"): Defaults("Normal(0, 0.5)", 0.5, 0.5, 0.2),
    ("t", "identity"): Defaults("Gamma(0.4, 0.2)", 1, 0.3, 0.04),
    ("sv", "identity"): Defaults("HalfNormal(2)", 0, 0, 0.3),
    ("sz", "identity"): Defaults("Beta(1, 3)", 0, 0, 0.1),
    ("st", "identity"): Defaults("HalfNormal(0.3)", 0, 0, 0.03),
    ("outliers", "identity"): Defaults("Beta(1, 15)", 0, 0, 0.01),
    ("sv", "log"): Defaults("Normal(0, 1)", 0.5, 1, 0.3),
    ("sz", "logit"): Defaults("Normal(-1.2, 1.2)", 0.75, 1.5, 0.3),
    ("st", "log"): Defaults("Normal(-2, 1)", 0.5, 1, 0.3),
    ("outliers", "logit"): Defaults("Normal(-3.5, 1.5)", 1, 1.5, 0.5),
}


def link_of(design: Design) -> str:
    """The variabilities need a link only where slopes or participants could push them past 0."""
    if design.parameter in ("v", "a", "t"):
        return "identity"
    if design.parameter != "z" and design.population.is_level.all() and not design.groups:
        return "identity"
    return "log" if design.parameter in ("sv", "st") else "logit"


def defaults_of(design: Design) -> Defaults:
    return DEFAULTS[design.parameter, link_of(design)]


def column_ranges(matrix: Matrix) -> NDArray[np.float64]:
    """What a slope is multiplied by to give its whole effect; 1 for an intercept or a cell mean."""
    values = matrix.values
    ranges = np.ptp(values, axis=0)
    if any(predictor.mean is not None for predictor in matrix.predictors.values()):
        # A covariate's extremes say little about its usual range.
        is_continuous = np.array([len(np.unique(column)) > 2 for column in values.T])
        ranges = np.where(is_continuous, np.minimum(ranges, 4 * values.std(0)), ranges)
    return np.where(matrix.is_level | (ranges == 0), 1.0, ranges)


def population_priors(design: Design, given: ParameterPriors) -> list[Prior]:
    matrix, defaults = design.population, defaults_of(design)
    _refuse_unused(design, given)
    slope_sd = defaults.effect / column_ranges(matrix)
    level = Prior.parse(defaults.level)
    # With a predictor that never comes near 0, the intercept is an extrapolation.
    gap = np.maximum(matrix.values.min(0), -matrix.values.max(0)).clip(0) * ~matrix.is_level
    if gap.any():
        mean, sd = level.values
        level = Prior("Normal", (mean, _rounded(np.hypot(sd, np.linalg.norm(gap * slope_sd)))))
    priors = []
    for term, is_level, sd in zip(matrix.terms, matrix.is_level, slope_sd, strict=True):
        text = given.terms.get(term) or (given.intercept if is_level else given.slopes)
        default = level if is_level else Prior("Normal", (0.0, _rounded(sd)))
        priors.append(Prior.parse(text) if text else default)
    lowest, highest = min(p.support[0] for p in priors), max(p.support[1] for p in priors)
    is_bounded = link_of(design) == "identity" and design.parameter not in ("v", "a", "t")
    if is_bounded and (lowest < 0 or (design.parameter == "outliers" and highest > 1)):
        raise InputError(
            f"[priors.{design.parameter}] allows values that {design.parameter} cannot take. "
            f"Use a prior like its default, {defaults.level}."
        )
    return priors


def spread_priors(design: Design, matrix: Matrix, given: ParameterPriors) -> list[Prior]:
    if given.spread:
        return [Prior.parse(given.spread)] * len(matrix.terms)
    defaults = defaults_of(design)
    scales = np.where(matrix.is_level, defaults.spread, defaults.effect / 2 / column_ranges(matrix))
    return [Prior("HalfNormal", (_rounded(scale),)) for scale in scales]


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")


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
