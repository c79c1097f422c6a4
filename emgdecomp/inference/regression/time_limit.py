"""Without contaminants, no non-decision time may start after a trial has ended.

A sampler that runs into that wall diverges. So the coefficients that set the level of `t` are
moved, by a one-to-one map, such that the slack before the wall is always positive. The map leaves
a large slack as it is, and turns the density's barrier, -1/slack, into a straight line.
"""

import math
from dataclasses import dataclass

import numpy as np

from emgdecomp.inference.families.family import Array, Index
from emgdecomp.inference.regression.likelihood import Likelihood
from emgdecomp.inference.regression.time_intercepts import TimeIntercepts, earliest_time
from emgdecomp.inference.sampling.chains import LogDensity
from emgdecomp.wfpt.elementary import compiled

SOFTNESS = 0.015
"""Seconds of slack below which the map bends."""


@dataclass(frozen=True)
class TimeLimit:
    likelihood: Likelihood
    intercepts: TimeIntercepts
    fastest: Array
    """Of each cell."""
    earliest: Array
    """How the shortest non-decision time moves with each parameter."""

    def move(self, free: Array) -> Array:
        return self._move(free)[0]

    def hide(self, log_density: LogDensity) -> LogDensity:
        """The same posterior, as a function of the values before `move`."""

        def unbounded(free: Array) -> tuple[float, Array]:
            moved, slack, nearest, slopes = self._move(free)
            logp, gradient = log_density(moved)
            radius = np.hypot(slack, 2 * SOFTNESS)
            derivative = _soften(slack) / radius
            by_slack = (gradient[self.intercepts.positions] + 2 / radius) * (1 - derivative)
            by_parameter = np.zeros((len(self.fastest), len(self.earliest)))
            by_parameter[nearest] = -by_slack[:, None] * self.earliest
            gradient = gradient + self.likelihood.cells.pull_back(by_parameter, slopes)
            return logp + float(np.log(derivative).sum()), gradient

        return unbounded

    def _move(self, free: Array) -> tuple[Array, Array, Index, Array]:
        parameters, slopes = self.likelihood.cells.parameters(free)
        slack, nearest = _least_slack(
            self.fastest - parameters @ self.earliest,
            self.intercepts.of_cell,
            len(self.intercepts.positions),
        )
        moved = free.copy()
        moved[self.intercepts.positions] += slack - _soften(slack)
        return moved, slack, nearest, slopes


def find_time_limit(likelihood: Likelihood, intercepts: TimeIntercepts) -> TimeLimit:
    # A level of `t` that no counted trial bounds gets a wall far out of its way.
    fastest, counted = (
        np.full(len(likelihood.count), likelihood.values.max() + 10),
        likelihood.counted,
    )
    np.minimum.at(fastest, likelihood.cells.cell[counted], likelihood.values[counted])
    return TimeLimit(likelihood, intercepts, fastest, earliest_time(likelihood.model))


def _soften(slack: Array) -> Array:
    return SOFTNESS * np.exp(np.arcsinh(slack / (2 * SOFTNESS)))


@compiled
def _least_slack(slacks: Array, intercept: Index, n: int) -> tuple[Array, Index]:
    least, nearest = np.full(n, math.inf), np.zeros(n, np.intp)
    for cell in range(len(slacks)):
        slack = slacks[cell]
        if slack < least[intercept[cell]]:
            least[intercept[cell]], nearest[intercept[cell]] = slack, cell
    return least, nearest
