"""One hypothesis about a fit: its estimate, its sign, its practical size and its Bayes factor."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from emgdecomp.errors import InputError
from emgdecomp.inference.formulas.priors import Prior
from emgdecomp.inference.result import LINKS, FitData
from emgdecomp.posterior.contrasts import ROUNDING
from emgdecomp.posterior.questions.cells import Located, common_unit, is_contrast, locate
from emgdecomp.posterior.questions.expression import Cell, Coefficient, Sum
from emgdecomp.posterior.questions.savage_dickey import BayesFactor, bayes_factor
from emgdecomp.posterior.questions.settings import Hypothesis

DIRECTIONS = {"": 0, "=": 0, ">": 1, "<": -1}

type Parts = dict[Cell | Coefficient, Located]


def answer_hypothesis(fit: FitData, asked: Hypothesis) -> pd.DataFrame:
    """One row, with the columns that docs/hypotheses.md lists."""
    expression = asked.expression(fit.model)
    total, direction = expression.sum, DIRECTIONS[expression.relation]
    parts = {part: locate(fit, part) for part in total.weights}
    draws = np.asarray(total.constant + sum(x * parts[p].draws for p, x in total.weights.items()))
    size = sum(abs(x) * np.abs(parts[p].draws).mean() for p, x in total.weights.items())
    if draws.size > 1 and np.ptp(draws) <= ROUNDING * size:
        raise InputError(
            "the formulas fix its value, so the trials cannot test it. Add the term that it needs."
        )
    links = fit.info["links"]
    natural = [
        (p.parameter, isinstance(p, Cell) or links[p.parameter] == "identity") for p in parts
    ]
    low, high = asked.region or (math.nan, math.nan)
    factor = BayesFactor(note="This fit has no prior or posterior, and so no Bayes factor.")
    row: dict[str, Any] = {"hypothesis": asked.test, "unit": common_unit(fit.model, natural)}
    row |= fit.uncertainty.summarise(draws[..., None]).iloc[0].to_dict()
    row |= {"p_sign": fit.uncertainty.sign_probability(draws[..., None])[0], "p_true": math.nan}
    row |= {"rope_low": low, "rope_high": high, "in_rope": math.nan}
    if fit.model.is_posterior:
        factor = _bayes_factor(fit, total, parts, direction)
        if direction:
            row["p_true"] = (direction * draws > 0).mean()
        if asked.region:
            row["in_rope"] = ((low <= draws) & (draws <= high)).mean()
    row |= {
        "bayes_factor": factor.value,
        "bayes_factor_error": factor.error,
        "bayes_factor_is_lower_bound": factor.is_lower_bound,
        "prior": factor.prior,
        "note": factor.note,
    }
    return pd.DataFrame([row]).assign(converged=fit.converged, reliable=fit.reliable)


def _bayes_factor(fit: FitData, total: Sum, parts: Parts, direction: int) -> BayesFactor:
    """On the scales of the links, where the null hypothesis removes a coefficient.

    On the natural scale, the ratio would also change the prior of the intercept under the null.
    """
    linked = {part.parameter: found.link for part, found in parts.items()}
    curved = {p.parameter: found.link for p, found in parts.items() if found.link != "identity"}
    constant = _constant_on_link(total, parts) if curved else total.constant
    if not math.isfinite(constant):
        return BayesFactor(
            note=f"With the {next(iter(curved.values()))} link, a Bayes factor needs a contrast of "
            "one parameter's cells, or one cell against a number that it can take."
        )
    terms, draws = {}, np.asarray(constant)
    for parameter in linked:
        own = [part for part in parts if part.parameter == parameter]
        weights = np.sum([total.weights[p] * parts[p].on_coefficients for p in own], axis=0)
        draws = draws + fit.draws(parameter) @ weights
        for term, weight in zip(fit.designs[parameter].population.terms, weights, strict=True):
            if abs(weight) > ROUNDING * max(abs(total.weights[p]) for p in own):
                name = f"{parameter}: {term}"
                prior = fit.info["priors"].get(name) or fit.info["priors"][term]
                terms[name] = float(weight), Prior.parse(prior)
    if not terms:
        return BayesFactor(note="The formula sets this contrast to 0 on the scale of its link.")
    found = bayes_factor(draws, terms, constant, direction)
    scales = sorted({fit.info["links"][parameter] for parameter in linked} - {"identity"})
    if found.prior and scales:
        return replace(found, prior=f"{found.prior}, on the {' and '.join(scales)} scale")
    return found


def _constant_on_link(total: Sum, parts: Parts) -> float:
    """NaN where the hypothesis has no counterpart on the scale of the link."""
    if len(total.parameters) > 1 or not all(isinstance(part, Cell) for part in parts):
        return math.nan
    if len(parts) > 1:
        return 0.0 if is_contrast(total, total.parameters[0]) and not total.constant else math.nan
    [(part, weight)] = total.weights.items()
    with np.errstate(all="ignore"):
        return float(-weight * LINKS[parts[part].link](-total.constant / weight))
