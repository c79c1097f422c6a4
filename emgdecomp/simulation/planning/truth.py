"""The true value of each of a model's population unknowns, from a design or a pilot's fit."""

from collections.abc import Mapping

import numpy as np

from emgdecomp.errors import InputError, suggest
from emgdecomp.inference.families.family import Array
from emgdecomp.inference.formulas.coefficients import INTERCEPT
from emgdecomp.inference.regression.estimates import Key, population_keys
from emgdecomp.inference.regression.layout import CORRELATION, Layout

type Truth = Mapping[Key, float]


def spread_term(term: str) -> str:
    return f"sd({term} | participant)"


def complete_truth(layout: Layout, stated: Truth, from_pilot: Truth) -> dict[Key, float]:
    """What is stated overrules the pilot. Only correlations and contaminants may be left out."""
    keys = population_keys(layout)
    stated = {_full_key(key, keys): value for key, value in stated.items()}
    for key in stated:
        _refuse_unknown(key, keys, layout)
    truth = {}
    for key in keys:
        value = stated.get(key, from_pilot.get(key, _default(key, layout)))
        if value is None:
            raise InputError(_lacking(key, bool(from_pilot)))
        truth[key] = value
    for at in layout.covariance.positions[: layout.covariance.terms]:
        if truth[keys[at]] < 0:
            raise InputError(f"truth.{'.'.join(keys[at])} is negative. Give a spread of 0 or more.")
    as_unknowns(layout, truth)
    return truth


def as_unknowns(layout: Layout, truth: Truth) -> Array:
    """The vector of unknowns, with every group effect at 0."""
    unknowns = np.zeros(layout.size)
    unknowns[: len(layout.priors)] = [truth[key] for key in population_keys(layout)]
    if (at := layout.positions.get(CORRELATION)) is not None:
        try:
            unknowns[at] = layout.covariance.partials(unknowns[at])
        except np.linalg.LinAlgError:
            raise InputError(
                f"truth.{CORRELATION}: no population can have these correlations together. Move "
                "them towards 0."
            ) from None
    return unknowns


def effect_keys(layout: Layout) -> list[Key]:
    """The coefficients that are differences or slopes, as against intercepts and cell means."""
    return [
        (parameter, term)
        for parameter, design in layout.designs.items()
        for term, is_level in zip(design.population.terms, design.population.is_level, strict=True)
        if not is_level
    ]


def tested_keys(layout: Layout) -> list[Key]:
    """The effects, and those levels that may lie on either side of 0."""
    keys, effects = population_keys(layout), effect_keys(layout)
    return [
        keys[at]
        for parameter in layout.designs
        for at in layout.positions[parameter]
        if keys[at] in effects
        or (layout.priors[at].support[0] < 0 and layout.parameters[parameter].link != "log")
    ]


def _full_key(key: Key, keys: list[Key]) -> Key:
    """A bare number stands for a parameter's intercept."""
    return (key[0], INTERCEPT) if not key[1] and key not in keys else key


def _refuse_unknown(key: Key, keys: list[Key], layout: Layout) -> None:
    parameter, term = key
    terms = [each for name, each in keys if name == parameter]
    if not terms:
        estimated = dict.fromkeys(name for name, _ in keys)
        if parameter in layout.parameters:
            raise InputError(
                f"truth.{parameter}: the model fixes {parameter}, and is simulated with that "
                "value. Remove it here, or give it a formula in the model."
            )
        raise InputError(
            f"truth.{parameter}: the model has no such parameter. {suggest(parameter, estimated)}"
        )
    if term in terms:
        return
    if varying := next((each for each in terms if spread_term(each) == term), None):
        raise InputError(
            f"truth.{parameter}.{varying} has a spread, but the formula of {parameter} does not "
            "let that term vary between participants. Add it before '| participant', or remove "
            "the spread."
        )
    raise InputError(f"truth.{parameter}: the model has no term '{term}'. {suggest(term, terms)}")


def _default(key: Key, layout: Layout) -> float | None:
    if key[0] == CORRELATION:
        return 0.0
    parameter = layout.parameters[key[0]]
    return 0.0 if parameter.role == "contaminant share" and parameter.link == "identity" else None


def _lacking(key: Key, has_pilot: bool) -> str:
    parameter, term = key
    nor_pilot = ", nor has the pilot's fit" * has_pilot
    if not term:
        return f"truth has no value for {parameter}{nor_pilot}. Add it under [truth]."
    inner = term.removeprefix("sd(").removesuffix(" | participant)")
    if spread_term(inner) == term:
        return (
            f"truth.{parameter} has no spread for '{inner}'{nor_pilot}, though the model lets it "
            f'vary between participants. Add one, as in "{inner}" = {{ mean = ..., spread = ... }}.'
        )
    return (
        f"truth.{parameter} has no value for '{term}'{nor_pilot}. Add \"{term}\" = ... under "
        f"[truth.{parameter}], with 0 for no effect."
    )
