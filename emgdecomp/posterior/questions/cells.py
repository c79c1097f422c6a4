"""From the cells and coefficients that an expression names to those of a fit."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from emgdecomp.errors import InputError, suggest
from emgdecomp.inference.formulas.design import Design
from emgdecomp.inference.formulas.predictors import Predictor, find_level
from emgdecomp.inference.result import FitData
from emgdecomp.inference.settings import ModelFile
from emgdecomp.posterior.contrasts import Contrast, Effects
from emgdecomp.posterior.questions.expression import Cell, Coefficient, Sum

type Array = NDArray[np.float64]


@dataclass(frozen=True)
class Located:
    """A cell or a coefficient of the population."""

    draws: Array
    """Or replicates: of a cell on the natural scale, of a coefficient on the link's."""
    on_coefficients: Array
    """Its weights on the parameter's coefficients, on the scale of the link."""
    link: str
    """That between the two; for a coefficient, the identity."""


def locate(fit: FitData, part: Cell | Coefficient) -> Located:
    design = fit.designs[part.parameter]
    if isinstance(part, Coefficient):
        terms = design.population.terms
        if part.term not in terms:
            raise InputError(
                f"{part.parameter} has no coefficient '{part.term}'. {suggest(part.term, terms)}"
            )
        weights = 1.0 * (np.array(terms) == part.term)
        return Located(fit.uncertainty.values(part.parameter) @ weights, weights, "identity")
    levels, values = named_values(design, design.population.predictors, part)
    effects = Effects(fit, design)
    shares, confined = effects.weigh(Contrast({}, levels))
    if shares is None or confined:
        where = ", ".join(f"{name}={level}" for name, level in levels.items()) or "its mean"
        raise InputError(
            f"{part.parameter} at {where} needs a combination of levels that has no trials. Name "
            f"a level of each of {', '.join(design.factors)}, from the rows of cells.csv."
        )
    rows = effects.cells.assign(**values)
    with np.errstate(all="ignore"):
        matrix = design.population.at(rows)
    if not np.isfinite(matrix).all():
        raise InputError(
            f"the formula of {part.parameter} has no value at that {' and '.join(values)}. Give "
            "a number within the range of the trials."
        )
    draws = fit.values_at(part.parameter, rows) @ shares
    return Located(draws, shares @ matrix, fit.info["links"][part.parameter])


def named_values(
    design: Design, predictors: dict[str, Predictor], cell: Cell
) -> tuple[dict[str, str], dict[str, float]]:
    """The levels of the factors that a cell names, and the values of its covariates."""
    levels, values = {}, {}
    for name, given in cell.levels:
        if name not in predictors:
            raise InputError(
                f"{design.parameter} does not depend on '{name}' in this model. "
                + (suggest(name, predictors) if predictors else "Add it to the formula.")
            )
        if predictors[name].mean is None:
            levels[name] = find_level(predictors[name], given)
        elif math.isfinite(number := float(pd.to_numeric(given, errors="coerce"))):
            values[name] = number
        else:
            raise InputError(f"'{name}' is a covariate, so give it a number and not '{given}'.")
    return levels, values


def common_unit(model: ModelFile, parameters: Iterable[tuple[str, bool]]) -> str:
    """Of a sum of parameters, each with whether it is on its natural scale; empty if mixed."""
    declared = model.declared()
    units = {declared[name].unit if is_natural else "" for name, is_natural in parameters}
    return units.pop() if len(units) == 1 else ""


def is_contrast(total: Sum, parameter: str) -> bool:
    """Whether the weights of a parameter's cells add up to 0."""
    own = [x for p, x in total.weights.items() if isinstance(p, Cell) and p.parameter == parameter]
    return abs(sum(own)) <= 1e-9 * sum(map(abs, own))
