"""Trials from known parameters."""

from collections.abc import Container
from typing import cast

import numpy as np
import pandas as pd

from emgdecomp.errors import InputError
from emgdecomp.inference.families.choices import ChoiceFamily
from emgdecomp.inference.kinds import SIMULATED, SIMULATED_WITH, model_class


def family_for(columns: Container[str]) -> ChoiceFamily:
    """The one that a table with these columns of parameters is simulated from."""
    kind = next((kind for name, kind in SIMULATED_WITH.items() if name in columns), SIMULATED)
    family = cast(type[ChoiceFamily], model_class(kind))
    return family(formulas=dict.fromkeys(family.formula_keys(), "1"), kind=kind)


def simulate_trials(
    design: pd.DataFrame,
    seed: int | np.random.Generator = 0,
    responses: tuple[str, str] = ("left", "right"),
    family: ChoiceFamily | None = None,
) -> pd.DataFrame:
    """Add `response`, `correct` and `rt` to a table with one row per trial.

    It needs `stimulus`, and a column for each parameter that a model file could not leave out.
    As in a fit, drift is towards the correct response, and the second response in sorted order is
    the upper. By default the columns decide the family.
    """
    family = family or family_for(design)
    lower_name, upper_name = sorted(responses)
    if not design.stimulus.isin(responses).all():
        raise InputError(f"Each stimulus must be '{lower_name}' or '{upper_name}'.")
    sign = np.where(design.stimulus == upper_name, 1.0, -1.0)
    parameters = np.empty((len(design), len(family.parameters)))
    multipliers = family.multipliers(design, sign)
    for column, each in zip(parameters.T, family.parameters, strict=True):
        is_given = each.name in design or each.left_out is None
        column[:] = design[each.name] if is_given else each.left_out
        column *= multipliers.get(each.name, 1)
    try:
        drawn = family.simulate(parameters, np.arange(len(design)), np.random.default_rng(seed))
    except ValueError as error:
        raise InputError(f"These parameters cannot be simulated: {error}.") from None
    if np.isnan(drawn.values).any():
        raise InputError("These parameters cannot be simulated: some lie outside their range.")
    assert drawn.upper is not None
    response = np.where(drawn.upper, upper_name, lower_name)
    correct = drawn.upper == (sign > 0)
    return design.assign(response=response, correct=correct, rt=drawn.values, **drawn.others)
