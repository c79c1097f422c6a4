"""The link that a formula gets, and the priors that a model file leaves to the family."""

from dataclasses import replace

from emgdecomp.errors import InputError
from emgdecomp.inference.families.family import Family
from emgdecomp.inference.formulas import term_priors
from emgdecomp.inference.formulas.design import Design, Matrix
from emgdecomp.inference.formulas.priors import ParameterPriors, Prior
from emgdecomp.inference.parameters import Parameter


def as_fitted(model: Family, parameter: Parameter, design: Design | None) -> Parameter:
    """Some need a link only where slopes or participants could push them past their limits."""
    if not parameter.has_formula:
        prior = getattr(model, parameter.name, parameter.prior)
        return replace(parameter, prior=prior, link="identity", limits=parameter.range)
    unlinked = parameter.unlinked
    if not (unlinked and design and design.population.is_level.all() and not design.groups):
        return parameter
    return replace(
        parameter,
        link="identity",
        limits=parameter.range,
        prior=(model.has_windows() and unlinked.prior_in_windows) or unlinked.prior,
        usual_spread=unlinked.usual_spread,
    )


def population_priors(parameter: Parameter, design: Design, given: ParameterPriors) -> list[Prior]:
    level = Prior.parse(parameter.prior)
    priors = term_priors.population_priors(design, given, level, parameter.effect)
    if parameter.unlinked and parameter.link == "identity":
        low, high = parameter.range
        # Start points beyond a boundary are left out, so their range may exceed 1.
        high = high if parameter.role != "variability" else float("inf")
        if any(prior.support[0] < low or prior.support[1] > high for prior in priors):
            raise InputError(
                f"[priors.{parameter.name}] allows values that {parameter.name} cannot take. "
                f"Use a prior like its default, {parameter.unlinked.prior}."
            )
    return priors


def spread_priors(parameter: Parameter, matrix: Matrix, given: ParameterPriors) -> list[Prior]:
    of_effects = parameter.effect_spread or parameter.effect / 2
    return term_priors.spread_priors(matrix, given, parameter.spread, of_effects)
