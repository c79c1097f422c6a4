"""The prior of each coefficient and spread: the user's, or a weak one scaled to its predictor."""

from dataclasses import dataclass

from emgdecomp.inference.design import Design
from emgdecomp.inference.mixed.settings import MEAN, MixedModel
from emgdecomp.inference.priors import ParameterPriors, Prior
from emgdecomp.inference.term_priors import population_priors, spread_priors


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
    level = Prior("Normal", (scales.centre, scales.intercept))
    coefficients = population_priors(design, given, level, scales.slope)
    spreads: dict[str, Prior] = {}
    for group in design.groups:
        priors = spread_priors(group.matrix, given, scales.spread, scales.spread)
        spreads |= zip(group.spread_terms, priors, strict=True)
    return Priors(dict(zip(design.population.terms, coefficients, strict=True)), spreads)
