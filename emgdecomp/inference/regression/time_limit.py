"""Without contaminants, no non-decision time may start after a trial has ended.

A sampler that runs into that limit diverges. So the coefficients that set the level of the shift
are moved, by a one-to-one map, such that the slack before the limit is always positive. The map
leaves a large slack as it is, and turns the density's barrier, -1/slack, into a straight line.
"""

import math
from typing import NamedTuple

import numpy as np

from emgdecomp.inference.families.family import Array, Index
from emgdecomp.inference.regression.likelihood import Likelihood
from emgdecomp.inference.regression.time_intercepts import TimeIntercepts, earliest_time
from emgdecomp.wfpt.elementary import compiled

SOFTNESS = 0.015
"""Seconds of slack below which the map bends."""


class Moved(NamedTuple):
    values: Array
    parameters: Array
    slopes: Array
    """Those two as from `Cells.parameters`."""
    slack: Array
    softened: Array
    nearest: Index
    """The last three are for each intercept: its slack before and after, and the cell with it."""


class TimeLimit:
    def __init__(self, likelihood: Likelihood, intercepts: TimeIntercepts) -> None:
        self.cells, self.intercepts = likelihood.cells, intercepts
        self.first_cells: Index = np.unique(intercepts.of_cell, return_index=True)[1]
        self._earliest = earliest_time(likelihood.model)
        self._shift = likelihood.model.position_of("shift")
        # A level that no counted trial bounds gets a limit far out of its way.
        self._fastest = np.full(len(likelihood.count), likelihood.values.max() + 10)
        counted = likelihood.counted
        np.minimum.at(self._fastest, self.cells.cell[counted], likelihood.values[counted])

    def move(self, free: Array) -> Moved:
        parameters, slopes = self.cells.parameters(free)
        slacks, of_cell = self._fastest - parameters @ self._earliest, self.intercepts.of_cell
        slack, nearest = _least_slack(slacks, of_cell, len(self.first_cells))
        softened = SOFTNESS * np.exp(np.arcsinh(slack / (2 * SOFTNESS)))
        values = free.copy()
        values[self.intercepts.positions] += slack - softened
        parameters[:, self._shift] += (slack - softened)[of_cell]
        return Moved(values, parameters, slopes, slack, softened, nearest)

    def pull_back(self, moved: Moved, by_cell: Array, by_prior: Array) -> tuple[Array, Array]:
        """The gradient by each cell's parameters before the move, and the map's log slopes."""
        radius = np.hypot(moved.slack, 2 * SOFTNESS)
        derivative = moved.softened / radius
        by_intercept = self.intercepts.total(by_cell[:, self._shift])
        by_intercept += by_prior[self.intercepts.positions]
        by_slack = (by_intercept + 2 / radius) * (1 - derivative)
        by_parameter = by_cell.copy()
        by_parameter[moved.nearest, :-1] -= by_slack[:, None] * self._earliest
        return by_parameter, np.log(derivative)


@compiled
def _least_slack(slacks: Array, intercept: Index, n: int) -> tuple[Array, Index]:
    least, nearest = np.full(n, math.inf), np.zeros(n, np.intp)
    for cell in range(len(slacks)):
        if slacks[cell] < least[intercept[cell]]:
            least[intercept[cell]], nearest[intercept[cell]] = slacks[cell], cell
    return least, nearest
