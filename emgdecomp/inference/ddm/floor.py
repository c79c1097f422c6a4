"""The part of the prior that keeps every participant's `t` above 0, in each of their conditions."""

import numpy as np
import pandas as pd

from emgdecomp.inference.ddm.layout import Layout
from emgdecomp.inference.ddm.regression import Array, Regression, distinct
from emgdecomp.inference.ddm.settings import T
from emgdecomp.wfpt.elementary import compiled

SLOPES = ((0.06, 0.015), (0.015, 0.002))
"""Below each first number the prior falls as a normal with the second as its sd, in seconds.

The gentle slope turns the sampler round, which a wall would stop. The steep one holds against data.
"""


def floor_weights(layout: Layout, regression: Regression, trials: pd.DataFrame) -> Array:
    """For each cell. Those of one participant and one condition of `t` count once together."""
    if "t" not in layout.designs:
        return np.zeros(len(regression.rows))
    factors = [name for name, p in layout.designs["t"].predictors.items() if p.mean is None]
    condition = distinct(trials, factors)
    return np.bincount(regression.cell, 1 / np.bincount(condition)[condition])


@compiled
def keep_t_positive(by_cell: Array, parameters: Array, weights: Array) -> None:
    for cell in range(len(by_cell)):
        for start, sd in SLOPES:
            below = (start - parameters[cell, T]) / sd
            if below > 0:
                by_cell[cell, T] += weights[cell] * below / sd
                by_cell[cell, -1] -= weights[cell] * below**2 / 2
