"""The part of the prior that keeps every participant's `t` above 0, in each of their conditions."""

import numpy as np
import pandas as pd

from emgdecomp.inference.ddm.layout import Layout
from emgdecomp.inference.ddm.regression import Array, Regression, distinct
from emgdecomp.inference.ddm.settings import T
from emgdecomp.wfpt.elementary import compiled

BEND, BEND_SD = 0.06, 0.015
"""Below the first the prior falls as a normal with the second as its sd, in seconds. That turns
the sampler round, which a wall would stop."""
RAMP, RAMP_SLOPE, RAMP_SLOPE_PER_TRIAL = 0.02, 400.0, 10.0
"""Below the first its logarithm also falls along a line, more steeply than trials can pull."""


def floor_weights(layout: Layout, regression: Regression, trials: pd.DataFrame) -> Array:
    """For each cell. Those of one participant and one condition of `t` count once together."""
    if "t" not in layout.designs:
        return np.zeros(len(regression.rows))
    factors = [name for name, p in layout.designs["t"].predictors.items() if p.mean is None]
    condition = distinct(trials, factors)
    return np.bincount(regression.cell, 1 / np.bincount(condition)[condition])


@compiled
def keep_t_positive(by_cell: Array, parameters: Array, weights: Array, count: Array) -> None:
    for cell in range(len(by_cell)):
        t, weight = parameters[cell, T], weights[cell]
        if t < BEND:
            by_cell[cell, T] += weight * (BEND - t) / BEND_SD**2
            by_cell[cell, -1] -= weight * ((BEND - t) / BEND_SD) ** 2 / 2
        if t < RAMP and weight > 0:
            slope = weight * RAMP_SLOPE + count[cell] * RAMP_SLOPE_PER_TRIAL
            by_cell[cell, T] += slope
            by_cell[cell, -1] -= slope * (RAMP - t)
