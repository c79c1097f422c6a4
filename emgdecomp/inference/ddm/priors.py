"""Links and default priors: HDDM's where it has one, and weakly informative for slopes."""

from dataclasses import dataclass

from emgdecomp.errors import InputError
from emgdecomp.inference import term_priors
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
IN_WINDOWS = {"outliers": "Beta(1, 40)", "st": "HalfNormal(0.15)"}
"""A window hides the tails where these show, so HDDM's large values would go unchallenged."""


def link_of(design: Design) -> str:
    """The variabilities need a link only where slopes or participants could push them past 0."""
    if design.parameter in ("v", "a", "t"):
        return "identity"
    if design.parameter != "z" and design.population.is_level.all() and not design.groups:
        return "identity"
    return "log" if design.parameter in ("sv", "st") else "logit"


def defaults_of(design: Design) -> Defaults:
    return DEFAULTS[design.parameter, link_of(design)]


def population_priors(design: Design, given: ParameterPriors, in_windows: bool) -> list[Prior]:
    defaults = defaults_of(design)
    level = Prior.parse(defaults.level)
    if in_windows and link_of(design) == "identity":
        level = Prior.parse(IN_WINDOWS.get(design.parameter, defaults.level))
    priors = term_priors.population_priors(design, given, level, defaults.effect)
    lowest, highest = min(p.support[0] for p in priors), max(p.support[1] for p in priors)
    is_bounded = link_of(design) == "identity" and design.parameter not in ("v", "a", "t")
    if is_bounded and (lowest < 0 or (design.parameter == "outliers" and highest > 1)):
        raise InputError(
            f"[priors.{design.parameter}] allows values that {design.parameter} cannot take. "
            f"Use a prior like its default, {defaults.level}."
        )
    return priors


def spread_priors(design: Design, matrix: Matrix, given: ParameterPriors) -> list[Prior]:
    defaults = defaults_of(design)
    return term_priors.spread_priors(matrix, given, defaults.spread, defaults.effect / 2)
