"""Trials from known diffusion parameters."""

from typing import Any

import numpy as np
import pandas as pd

from emgdecomp import wfpt
from emgdecomp.errors import InputError
from emgdecomp.inference.families.ddm import Ddm


def simulate_trials(
    design: pd.DataFrame,
    seed: int | np.random.Generator = 0,
    responses: tuple[str, str] = ("left", "right"),
) -> pd.DataFrame:
    """Add `response`, `correct` and `rt` to a table with one row per trial.

    It needs `stimulus`, `v`, `a` and `t`, and may have `z`, `sv`, `sz` and `st`. As in a fit, `v`
    is drift towards the correct response, and the second response in sorted order is the upper.
    """
    lower_name, upper_name = sorted(responses)
    if not design.stimulus.isin(responses).all():
        raise InputError(f"Each stimulus must be '{lower_name}' or '{upper_name}'.")
    v: Any
    others: Any
    v, *others = (
        design[p.name].to_numpy(float) if p.name in design or p.left_out is None else p.left_out
        for p in Ddm.parameters
    )
    sign = np.where(design.stimulus == upper_name, 1.0, -1.0)
    try:
        rt, upper = wfpt.simulate(v * sign, *others, seed=seed)
    except ValueError as error:
        raise InputError(f"These parameters cannot be simulated: {error}.") from None
    response = np.where(upper, upper_name, lower_name)
    return design.assign(response=response, correct=upper == (sign > 0), rt=rt)
