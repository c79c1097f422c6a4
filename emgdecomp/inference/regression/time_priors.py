"""The parts of the prior of a shift, such as `t`, that belong to a cell and not a coefficient."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from emgdecomp.inference.families.family import Array, Family
from emgdecomp.inference.regression.cells import Cells, distinct
from emgdecomp.inference.regression.layout import Layout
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

    shift: int
    width: int
    """Positions among the parameters; the second is -1 where the shift has no width."""
    floor_weight: Array
    ramp_slope: Array
    start: Array
    power: Array

    def add_to(self, by_cell: Array, parameters: Array) -> None:
        shape = self.floor_weight, self.ramp_slope, self.start, self.power
        _add(by_cell, parameters, self.shift, self.width, *shape)


def time_priors(
    model: Family, layout: Layout, cells: Cells, trials: pd.DataFrame, count: Array
) -> TimePriors | None:
    shift, width = model.position_of("shift"), model.position_of("shift width")
    if shift is None or not (design := layout.designs.get(model.parameters[shift].name)):
        return None
    # The cells of one participant and one condition of the shift count once together.
    condition = distinct(trials, [name for name, p in design.predictors.items() if p.mean is None])
    floor_weight = np.bincount(cells.cell, 1 / np.bincount(condition)[condition])
    ramp_slope = floor_weight * RAMP_SLOPE + count * RAMP_SLOPE_PER_TRIAL
    start, power = np.zeros((2, len(count)))
    if FIRST in trials:
        start[cells.cell] = trials[FIRST]
        windows = len(trials[["participant", FIRST]].drop_duplicates())
        power = min(POWER, POWER_PER_WINDOW * windows) * count / max(count.sum(), 1)
    width = -1 if width is None else width
    return TimePriors(shift, width, floor_weight, ramp_slope, start, power * (start > 0))


@compiled
def _add(
    by_cell: Array,
    parameters: Array,
    shift: int,
    width: int,
    weight: Array,
    slope: Array,
    start: Array,
    power: Array,
) -> None:
    for cell in range(len(by_cell)):
        t = parameters[cell, shift]
        if t < BEND:
            by_cell[cell, shift] += weight[cell] * (BEND - t) / BEND_SD**2
            by_cell[cell, -1] -= weight[cell] * ((BEND - t) / BEND_SD) ** 2 / 2
        if t < RAMP:
            by_cell[cell, shift] += slope[cell]
            by_cell[cell, -1] -= slope[cell] * (RAMP - t)
        if power[cell] > 0:
            gap = start[cell] - t + (0.5 * parameters[cell, width] if width >= 0 else 0.0)
            radius = math.hypot(gap, 2 * SOFTNESS)
            hidden = LEAST_HIDDEN + 0.5 * (gap + radius)
            by_t = power[cell] * 0.5 * (1 + gap / radius) / hidden
            by_cell[cell, shift] += by_t
            if width >= 0:
                by_cell[cell, width] -= 0.5 * by_t
            by_cell[cell, -1] -= power[cell] * math.log(hidden / LEAST_HIDDEN)
