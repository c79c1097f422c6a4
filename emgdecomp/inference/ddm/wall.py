"""Without contaminants, no non-decision time may start after a trial has ended.

A sampler that runs into that wall diverges. So the coefficients that set the level of `t` are
moved, by a one-to-one map, such that the slack before the wall is always positive. The map leaves
a large slack as it is, and turns the density's barrier, -1/slack, into a straight line.
"""

import math
from dataclasses import dataclass

import numpy as np

from emgdecomp.inference.ddm.anchors import Anchors
from emgdecomp.inference.ddm.layout import Index
from emgdecomp.inference.ddm.likelihood import Likelihood
from emgdecomp.inference.ddm.regression import Array
from emgdecomp.inference.ddm.settings import PARAMETERS, ST, T
from emgdecomp.inference.pymc_target import LogDensity
from emgdecomp.wfpt.elementary import compiled

SOFTNESS = 0.015
"""Seconds of slack below which the map bends."""


@dataclass(frozen=True)
class Wall:
    likelihood: Likelihood
    anchors: Anchors
    fastest: Array
    """Of each cell."""

    def move(self, free: Array) -> Array:
        return self._move(free)[0]

    def hide(self, log_density: LogDensity) -> LogDensity:
        """The same posterior, as a function of the values before `move`."""

        def unbounded(free: Array) -> tuple[float, Array]:
            moved, slack, nearest, slopes = self._move(free)
            logp, gradient = log_density(moved)
            radius = np.hypot(slack, 2 * SOFTNESS)
            derivative = _soften(slack) / radius
            by_slack = (gradient[self.anchors.positions] + 2 / radius) * (1 - derivative)
            by_parameter = np.zeros((len(self.fastest), len(PARAMETERS)))
            by_parameter[nearest, T], by_parameter[nearest, ST] = -by_slack, by_slack / 2
            gradient = gradient + self.likelihood.regression.pull_back(by_parameter, slopes)
            return logp + float(np.log(derivative).sum()), gradient

        return unbounded

    def _move(self, free: Array) -> tuple[Array, Array, Index, Array]:
        parameters, slopes = self.likelihood.regression.parameters(free)
        slack, nearest = _least_slack(
            parameters, self.fastest, self.anchors.of_cell, len(self.anchors.positions)
        )
        moved = free.copy()
        moved[self.anchors.positions] += slack - _soften(slack)
        return moved, slack, nearest, slopes


def find_wall(likelihood: Likelihood, anchors: Anchors) -> Wall:
    # A level of `t` that no counted trial bounds gets a wall far out of its way.
    fastest, counted = (
        np.full(len(likelihood.count), likelihood.times.max() + 10),
        likelihood.counted,
    )
    np.minimum.at(fastest, likelihood.regression.cell[counted], likelihood.times[counted])
    return Wall(likelihood, anchors, fastest)


def _soften(slack: Array) -> Array:
    return SOFTNESS * np.exp(np.arcsinh(slack / (2 * SOFTNESS)))


@compiled
def _least_slack(parameters: Array, fastest: Array, anchor: Index, n: int) -> tuple[Array, Index]:
    least, nearest = np.full(n, math.inf), np.zeros(n, np.intp)
    for cell in range(len(fastest)):
        slack = fastest[cell] - parameters[cell, T] + 0.5 * parameters[cell, ST]
        if slack < least[anchor[cell]]:
            least[anchor[cell]], nearest[anchor[cell]] = slack, cell
    return least, nearest
