"""The parts of the prior of `t` that belong to a cell, and not to a coefficient."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from emgdecomp.inference.ddm.layout import Layout
from emgdecomp.inference.ddm.regression import Array, Regression, distinct
from emgdecomp.inference.ddm.settings import ST, T
from emgdecomp.trials.windows import FIRST
from emgdecomp.wfpt.elementary import compiled

BEND, BEND_SD = 0.06, 0.015
"""Below the first the prior falls as a normal with the second as its sd, in seconds. That turns
the sampler round, which a wall would stop."""
RAMP, RAMP_SLOPE, RAMP_SLOPE_PER_TRIAL = 0.02, 400.0, 10.0
"""Below the first its logarithm also falls along a line, more steeply than trials can pull."""

POWER, POWER_PER_WINDOW = 6.0, 0.3
"""The prior falls as this power of the time that windows hide before their start.

Few tables have lost many fast trials, but the trials cannot rule that out. Under a flat prior the
many ways of having lost them would outweigh the one way of having lost none, and `t` be too short.
"""
LEAST_HIDDEN, SOFTNESS = 0.02, 0.005


@dataclass(frozen=True)
class TimePriors:
    """They keep `t` above 0, and near the start of its window. Each array is by cell."""

    floor_weight: Array
    ramp_slope: Array
    start: Array
    power: Array

    def add_to(self, by_cell: Array, parameters: Array) -> None:
        _add(by_cell, parameters, self.floor_weight, self.ramp_slope, self.start, self.power)


def time_priors(
    layout: Layout, regression: Regression, trials: pd.DataFrame, count: Array
) -> TimePriors:
    floor_weight, ramp_slope, start, power = np.zeros((4, len(count)))
    if "t" in layout.designs:
        # The cells of one participant and one condition of `t` count once together.
        factors = [name for name, p in layout.designs["t"].predictors.items() if p.mean is None]
        condition = distinct(trials, factors)
        floor_weight = np.bincount(regression.cell, 1 / np.bincount(condition)[condition])
        ramp_slope = floor_weight * RAMP_SLOPE + count * RAMP_SLOPE_PER_TRIAL
        if FIRST in trials:
            start[regression.cell] = trials[FIRST]
            windows = len(trials[["participant", FIRST]].drop_duplicates())
            power = min(POWER, POWER_PER_WINDOW * windows) * count / max(count.sum(), 1)
    return TimePriors(floor_weight, ramp_slope, start, power * (start > 0))


@compiled
def _add(
    by_cell: Array, parameters: Array, weight: Array, slope: Array, start: Array, power: Array
) -> None:
    for cell in range(len(by_cell)):
        t = parameters[cell, T]
        if t < BEND:
            by_cell[cell, T] += weight[cell] * (BEND - t) / BEND_SD**2
            by_cell[cell, -1] -= weight[cell] * ((BEND - t) / BEND_SD) ** 2 / 2
        if t < RAMP:
            by_cell[cell, T] += slope[cell]
            by_cell[cell, -1] -= slope[cell] * (RAMP - t)
        if power[cell] > 0:
            gap = start[cell] - t + 0.5 * parameters[cell, ST]
            radius = math.hypot(gap, 2 * SOFTNESS)
            hidden = LEAST_HIDDEN + 0.5 * (gap + radius)
            by_t = power[cell] * 0.5 * (1 + gap / radius) / hidden
            by_cell[cell, T] += by_t
            by_cell[cell, ST] -= 0.5 * by_t
            by_cell[cell, -1] -= power[cell] * math.log(hidden / LEAST_HIDDEN)
