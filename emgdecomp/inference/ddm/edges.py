"""The posterior of each participant's level of `t`, in a model with contaminants.

It ends in an edge at the fastest trial, and has another peak beyond each trial that might be a
contaminant. No quadratic describes that and no gradient leads across it, so it is read off a grid.
Anchors share no trials, so one pass over the trials gives a point of every anchor's profile.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import softmax

from emgdecomp.inference.ddm.anchors import Anchors
from emgdecomp.inference.ddm.layout import Index, Layout
from emgdecomp.inference.ddm.likelihood import Likelihood
from emgdecomp.inference.ddm.regression import Array
from emgdecomp.inference.ddm.settings import PARAMETERS, T
from emgdecomp.inference.pymc_target import LogDensity

BIN_EDGES = 1.7 * np.sinh(np.linspace(-2.8, 2.8, 41))
"""In standard deviations, out to 14."""
GRID = (BIN_EDGES[1:] + BIN_EDGES[:-1]) / 2
POWERS = np.array([2 if name in ("sv", "sz") else 1 for name in PARAMETERS])
"""Near 0, the density depends on those two through their squares."""
EDGE = np.array([{"t": 1, "st": -0.5}.get(name, 0) for name in PARAMETERS])
"""How the shortest non-decision time moves with each parameter."""


@dataclass(frozen=True)
class Edges:
    likelihood: Likelihood
    layout: Layout
    anchors: Anchors
    are_soft: bool = False
    """Whether profiles are wide plateaus, whose width says more than the edge that ends them."""

    def log_densities(self, unknowns: Array, by_cell: Array) -> Array:
        """The part of the log posterior that depends on each anchor."""
        prior = -0.5 * self.prior_precisions(unknowns) * unknowns[self.anchors.positions] ** 2
        return prior + self.anchors.total(by_cell[:, -1])

    def prior_precisions(self, unknowns: Array) -> Array:
        spreads = self.layout.spread_of[self.anchors.positions - len(self.layout.priors)]
        return unknowns[spreads] ** -2.0

    def shift(self, unknowns: Array, offsets: Array) -> tuple[Array, Array]:
        """The unknowns with their anchors moved, and `Likelihood.by_cell` there."""
        moved = unknowns.copy()
        moved[self.anchors.positions] += offsets
        return moved, self.likelihood.by_cell(self.likelihood.regression.parameters(moved)[0])

    def scan(self, unknowns: Array, rough_sd: Array) -> "Profiles":
        # A sharp edge makes the curvature promise less room than there is below it.
        units = np.maximum(rough_sd, np.median(rough_sd))
        logp = np.column_stack([self.log_densities(*self.shift(unknowns, units * x)) for x in GRID])
        return Profiles(self, unknowns, units, logp)


@dataclass(frozen=True)
class Profiles:
    edges: Edges
    unknowns: Array
    units: Array
    """Of each anchor's `GRID`, in seconds."""
    logp: Array
    """Shaped (anchor, point)."""

    def stand_ins(self, count: int, rng: np.random.Generator) -> list[LogDensity]:
        """Smooth likelihoods, whose average has the true one's mean slopes and curvature.

        In each, the trials see a draw from every profile, which follows the other parameters just
        so far as keeps the edge still. What an anchor does beyond that costs a quadratic.
        """
        anchors, regression = self.edges.anchors, self.edges.likelihood.regression
        weights = softmax(self.logp + np.log(np.diff(BIN_EDGES)), axis=1)
        mean = self.units * (weights @ GRID)
        precisions = self.edges.prior_precisions(self.unknowns)
        # On average over a profile, the likelihood's slope balances the prior's.
        slope = precisions * (self.unknowns[anchors.positions] + mean)
        covariance = self._covariance(weights, precisions)
        information = anchors.total(covariance[:, T])
        centre = regression.parameters(self.unknowns)[0]
        centre[:, T] += mean[anchors.of_cell]
        by_power = POWERS * centre ** (POWERS - 1)
        per_power = covariance / np.where(by_power == 0, np.inf, by_power)
        shares = per_power / information[anchors.of_cell, None]
        at_centre = centre**POWERS

        def stand_in(drawn: Array, unknowns: Array) -> tuple[float, Array]:
            parameters, slopes = regression.parameters(unknowns)
            beyond = anchors.total(np.vecdot(shares, parameters**POWERS - at_centre))
            parameters[:, T] += (drawn - mean - beyond)[anchors.of_cell]
            by_cell = self.edges.likelihood.by_cell(parameters)
            by_beyond = slope - information * beyond - anchors.total(by_cell[:, T])
            through = (
                by_beyond[anchors.of_cell, None] * shares * POWERS * parameters ** (POWERS - 1)
            )
            logp = by_cell[:, -1].sum() + (slope - 0.5 * information * beyond) @ beyond
            return float(logp), regression.pull_back(by_cell[:, :-1] + through, slopes)

        # Each anchor's draws are spread evenly over its profile.
        strata = rng.permuted(np.tile(np.arange(count), (len(mean), 1)), axis=1).T
        quantiles = (strata + rng.random(strata.shape)) / count
        return [partial(stand_in, self.units * GRID[_bins(weights, q)]) for q in quantiles]

    def _covariance(self, weights: Array, precisions: Array) -> Array:
        """Of the slope by each anchor with the slopes by its cells' parameters.

        This takes a second scan, since with a covariate each trial is a cell: too many to keep.
        """
        anchors = self.edges.anchors
        slope = np.zeros(len(weights))
        mean, product = np.zeros((2, len(anchors.of_cell), len(PARAMETERS)))
        variance = weights @ (GRID**2 + np.diff(BIN_EDGES) ** 2 / 12) - (weights @ GRID) ** 2
        for x, weight in zip(GRID, weights.T, strict=True):
            gradients = self.edges.shift(self.unknowns, self.units * x)[1][:, :-1]
            weighted = weight * anchors.total(gradients[:, T])
            if self.edges.are_soft:  # the slope of a normal with the profile's mean and width
                weighted = weight * (weights @ GRID - x) / (variance * self.units)
            slope += weighted
            mean += weight[anchors.of_cell, None] * gradients
            product += weighted[anchors.of_cell, None] * gradients
        covariance = product - slope[anchors.of_cell, None] * mean

        # An edge can hide between two points, but a profile's width shows the least it must add.
        least = np.maximum(1 / (variance * self.units**2) - precisions, 0.01 * precisions)
        hidden = np.maximum(least - anchors.total(covariance[:, T]), 0)
        return covariance + np.outer((hidden / np.bincount(anchors.of_cell))[anchors.of_cell], EDGE)


class Proposal:
    """For each anchor, a blunted histogram of its profile, and a Cauchy that reaches anywhere."""

    FAR_SHARE, FAR_SCALE = 0.02, 8.0

    def __init__(self, profiles: Profiles) -> None:
        # A peak that is low here can be the highest at other values of the parameters.
        density = 0.9 * softmax(0.9 * profiles.logp, 1) + 0.1 * softmax(0.25 * profiles.logp, 1)
        density[:, 1:-1] = 0.7 * density[:, 1:-1] + 0.15 * (density[:, 2:] + density[:, :-2])
        density /= (density @ np.diff(BIN_EDGES))[:, None]
        self._masses = density * np.diff(BIN_EDGES)
        self._padded = np.pad(density, ((0, 0), (1, 1)))

    def draw(self, rng: np.random.Generator) -> Array:
        """In the units of `GRID`."""
        which, within, far = rng.random((3, len(self._masses)))
        near = np.interp(_bins(self._masses, which) + within, range(len(BIN_EDGES)), BIN_EDGES)
        return np.where(far < self.FAR_SHARE, self.FAR_SCALE * rng.standard_cauchy(len(far)), near)

    def log_density(self, x: Array) -> Array:
        near = self._padded[np.arange(len(x)), np.searchsorted(BIN_EDGES, x)]
        far = self.FAR_SCALE / (np.pi * (self.FAR_SCALE**2 + x**2))
        return np.log((1 - self.FAR_SHARE) * near + self.FAR_SHARE * far)


def _bins(masses: Array, quantiles: Array) -> Index:
    return (masses[:, :-1].cumsum(1) < quantiles[:, None]).sum(1)
