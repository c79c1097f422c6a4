"""The posterior of each participant's level of `t`, in a model with contaminants.

It ends in an edge at the fastest trial, and has another peak beyond each trial that might be a
contaminant. No quadratic describes that and no gradient leads across it, so it is read off a grid.
The intercepts share no trials, so one pass over the trials gives a point of every one's profile.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import softmax

from emgdecomp.inference.families.family import Array, Index
from emgdecomp.inference.regression.layout import Layout
from emgdecomp.inference.regression.likelihood import Likelihood
from emgdecomp.inference.regression.time_intercepts import TimeIntercepts, earliest_time
from emgdecomp.inference.sampling.chains import LogDensity
from emgdecomp.inference.sampling.whitening import Whitening

BIN_EDGES = 1.7 * np.sinh(np.linspace(-2.8, 2.8, 41))
"""In standard deviations, out to 14."""
GRID = (BIN_EDGES[1:] + BIN_EDGES[:-1]) / 2


@dataclass(frozen=True)
class TimeProfiler:
    likelihood: Likelihood
    layout: Layout
    intercepts: TimeIntercepts
    are_soft: bool = False
    """Whether profiles are wide plateaus, whose width says more than the edge that ends them."""

    @property
    def shift_at(self) -> int:
        return self.likelihood.model.position_of("shift") or 0

    def log_densities(self, unknowns: Array, by_cell: Array) -> Array:
        """The part of the log posterior that depends on each intercept."""
        prior = -0.5 * self.prior_precisions(unknowns) * unknowns[self.intercepts.positions] ** 2
        return prior + self.intercepts.total(by_cell[:, -1])

    def prior_precisions(self, unknowns: Array) -> Array:
        spreads = self.layout.spread_of[self.intercepts.positions - len(self.layout.priors)]
        return unknowns[spreads] ** -2.0

    def shift(self, unknowns: Array, offsets: Array) -> tuple[Array, Array]:
        """The unknowns with their intercepts moved, and `Likelihood.by_cell` there."""
        moved = unknowns.copy()
        moved[self.intercepts.positions] += offsets
        return moved, self.likelihood.by_cell(self.likelihood.cells.parameters(moved)[0])

    def scan_at(self, whitening: Whitening, coordinates: Array) -> tuple["Profiles", Array]:
        """The profiles there, and how far each intercept moves with its coordinate."""
        scales = whitening.own_scales(whitening.factorise(coordinates), self.intercepts.positions)
        return self.scan(whitening.locate(coordinates)[1], scales), scales

    def scan(self, unknowns: Array, rough_sd: Array) -> "Profiles":
        # A sharp edge makes the curvature promise less room than there is below it.
        units = np.maximum(rough_sd, np.median(rough_sd))
        logp = np.column_stack([self.log_densities(*self.shift(unknowns, units * x)) for x in GRID])
        return Profiles(self, unknowns, units, logp)


@dataclass(frozen=True)
class Profiles:
    profiler: TimeProfiler
    unknowns: Array
    units: Array
    """Of each intercept's `GRID`, in seconds."""
    logp: Array
    """Shaped (intercept, point)."""

    def stand_ins(self, count: int, rng: np.random.Generator) -> list[LogDensity]:
        """Smooth likelihoods, whose average has the true one's mean slopes and curvature.

        In each, the trials see a draw from every profile, which follows the other parameters just
        so far as keeps the edge still. What an intercept does beyond that costs a quadratic.
        """
        intercepts, cells = self.profiler.intercepts, self.profiler.likelihood.cells
        shift = self.profiler.shift_at
        # Near 0, the density depends on a variability through its square.
        declared = self.profiler.layout.parameters.values()
        powers = np.array([1 + (parameter.role == "variability") for parameter in declared])
        weights = softmax(self.logp + np.log(np.diff(BIN_EDGES)), axis=1)
        mean = self.units * (weights @ GRID)
        precisions = self.profiler.prior_precisions(self.unknowns)
        # On average over a profile, the likelihood's slope balances the prior's.
        slope = precisions * (self.unknowns[intercepts.positions] + mean)
        covariance = self._covariance(weights, precisions)
        information = intercepts.total(covariance[:, shift])
        centre = cells.parameters(self.unknowns)[0]
        centre[:, shift] += mean[intercepts.of_cell]
        by_power = powers * centre ** (powers - 1)
        per_power = covariance / np.where(by_power == 0, np.inf, by_power)
        shares = per_power / information[intercepts.of_cell, None]
        at_centre = centre**powers

        def stand_in(drawn: Array, unknowns: Array) -> tuple[float, Array]:
            parameters, slopes = cells.parameters(unknowns)
            beyond = intercepts.total(np.vecdot(shares, parameters**powers - at_centre))
            parameters[:, shift] += (drawn - mean - beyond)[intercepts.of_cell]
            by_cell = self.profiler.likelihood.by_cell(parameters)
            by_beyond = slope - information * beyond - intercepts.total(by_cell[:, shift])
            through = (
                by_beyond[intercepts.of_cell, None] * shares * powers * parameters ** (powers - 1)
            )
            logp = by_cell[:, -1].sum() + (slope - 0.5 * information * beyond) @ beyond
            return float(logp), cells.pull_back(by_cell[:, :-1] + through, slopes)

        # Each intercept's draws are spread evenly over its profile.
        strata = rng.permuted(np.tile(np.arange(count), (len(mean), 1)), axis=1).T
        quantiles = (strata + rng.random(strata.shape)) / count
        return [partial(stand_in, self.units * GRID[_bins(weights, q)]) for q in quantiles]

    def _covariance(self, weights: Array, precisions: Array) -> Array:
        """Of the slope by each intercept with the slopes by its cells' parameters.

        This takes a second scan, since with a covariate each trial is a cell: too many to keep.
        """
        intercepts = self.profiler.intercepts
        shift, earliest = self.profiler.shift_at, earliest_time(self.profiler.likelihood.model)
        slope = np.zeros(len(weights))
        mean, product = np.zeros((2, len(intercepts.of_cell), len(earliest)))
        variance = weights @ (GRID**2 + np.diff(BIN_EDGES) ** 2 / 12) - (weights @ GRID) ** 2
        for x, weight in zip(GRID, weights.T, strict=True):
            gradients = self.profiler.shift(self.unknowns, self.units * x)[1][:, :-1]
            weighted = weight * intercepts.total(gradients[:, shift])
            if self.profiler.are_soft:  # the slope of a normal with the profile's mean and width
                weighted = weight * (weights @ GRID - x) / (variance * self.units)
            slope += weighted
            mean += weight[intercepts.of_cell, None] * gradients
            product += weighted[intercepts.of_cell, None] * gradients
        covariance = product - slope[intercepts.of_cell, None] * mean

        # An edge can hide between two points, but a profile's width shows the least it must add.
        least = np.maximum(1 / (variance * self.units**2) - precisions, 0.01 * precisions)
        hidden = np.maximum(least - intercepts.total(covariance[:, shift]), 0)
        return covariance + np.outer(
            (hidden / np.bincount(intercepts.of_cell))[intercepts.of_cell], earliest
        )


class Proposal:
    """For each intercept, a blunted histogram of its profile, and a far-reaching Cauchy."""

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


class Jumps:
    """Moves of the intercepts to anywhere on their profiles, each judged on its own trials."""

    def __init__(self, profiler: TimeProfiler, profiles: Profiles, scales: Array) -> None:
        self.intercepts, self._profiler = profiler.intercepts, profiler
        self._proposal, self._units = Proposal(profiles), profiles.units / scales
        self._masses = softmax(0.7 * profiles.logp + np.log(np.diff(BIN_EDGES)), axis=1)

    def typical(self, rng: np.random.Generator) -> Array:
        """Coordinates from slightly widened profiles."""
        return self._units * GRID[_bins(self._masses, rng.random(len(self._units)))]

    def attempt(
        self,
        likelihood: Likelihood,
        unknowns: Array,
        by_cell: Array,
        old: Array,
        scales: Array,
        rng: np.random.Generator,
    ) -> tuple[Array, Array]:
        """From the intercepts' `old` coordinates to their next ones, and `by_cell` there."""
        profiler, proposal = replace(self._profiler, likelihood=likelihood), self._proposal
        new = self._units * proposal.draw(rng)
        moved, moved_by_cell = profiler.shift(unknowns, scales * (new - old))
        log_ratio = profiler.log_densities(moved, moved_by_cell)
        log_ratio -= profiler.log_densities(unknowns, by_cell)
        log_ratio += proposal.log_density(old / self._units)
        log_ratio -= proposal.log_density(new / self._units)
        accepted = -rng.standard_exponential(len(old)) < log_ratio
        is_new = accepted[self.intercepts.of_cell, None]
        return np.where(accepted, new, old), np.where(is_new, moved_by_cell, by_cell)


def _bins(masses: Array, quantiles: Array) -> Index:
    return (masses[:, :-1].cumsum(1) < quantiles[:, None]).sum(1)
