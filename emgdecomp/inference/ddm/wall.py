"""Without contaminants, no non-decision time may start after a trial has ended.

A sampler that runs into that wall diverges. So the coefficients that set the level of `t` are
moved, by a one-to-one map, such that the slack before the wall is always positive. The map leaves
a large slack as it is, and turns the density's barrier, -1/slack, into a straight line.
"""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from emgdecomp.inference.ddm.layout import Index, Layout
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
    anchors: Index
    """Unknowns that each add to `t` in a set of cells of their own."""
    anchor_of_cell: Index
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
            by_slack = (gradient[self.anchors] + 2 / radius) * (1 - derivative)
            by_parameter = np.zeros((len(self.fastest), len(PARAMETERS)))
            by_parameter[nearest, T], by_parameter[nearest, ST] = -by_slack, by_slack / 2
            gradient = gradient + self.likelihood.regression.pull_back(by_parameter, slopes)
            return logp + float(np.log(derivative).sum()), gradient

        return unbounded

    def _move(self, free: Array) -> tuple[Array, Array, Index, Array]:
        parameters, slopes = self.likelihood.regression.parameters(free)
        slack, nearest = _least_slack(
            parameters, self.fastest, self.anchor_of_cell, len(self.anchors)
        )
        moved = free.copy()
        moved[self.anchors] += slack - _soften(slack)
        return moved, slack, nearest, slopes


def find_wall(likelihood: Likelihood, layout: Layout, trials: pd.DataFrame) -> Wall | None:
    design = layout.designs.get("t")
    if likelihood.has_contaminants or design is None:
        return None
    options = [(design.population, layout.positions["t"][None], np.zeros(len(trials), np.intp))]
    options += [(g.matrix, layout.positions[g.name], g.index(trials)) for g in design.groups]
    anchors_by_trial = [
        positions[level, (matrix.values * matrix.is_level).argmax(1)]
        for matrix, positions, level in options
        if matrix.is_level.any()
    ]
    if not anchors_by_trial:
        return None
    finest = max(anchors_by_trial, key=lambda anchors: len(np.unique(anchors)))
    by_cell = pd.DataFrame({"anchor": finest, "time": likelihood.times})
    by_cell = by_cell.groupby(likelihood.regression.cell).min()
    anchors, anchor_of_cell = np.unique(by_cell.anchor, return_inverse=True)
    return Wall(likelihood, anchors, anchor_of_cell, by_cell.time.to_numpy(copy=True))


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
