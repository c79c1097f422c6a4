"""The D*M objective and its bounds (Verdonck and Tuerlinckx, Equations 2 to 7).

Cells p and q that share a non-decision distribution satisfy data_p * model_q = data_q * model_p.
The objective sums the triangular discrimination between the two sides over all such pairs.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit
from scipy.ndimage import convolve1d

from emgdecomp.inference.dstarm.decision import NODES, Distributions, Grid, binning
from emgdecomp.inference.dstarm.person import Floats, Person
from emgdecomp.inference.dstarm.search import ObjectiveValue
from emgdecomp.inference.dstarm.search_space import SearchSpace
from emgdecomp.inference.dstarm.settings import DstarmModel


@dataclass(frozen=True)
class Sample:
    """All that the estimator uses of a participant's trials, or of one resample of them."""

    histograms: Floats
    """Shaped (cell, step): the number of trials at each multiple of the grid's step."""
    sums: Floats
    """Shaped (cell, 3): the sums of 1, time and time squared."""


class Problem:
    """What a participant's fit and all its resamples have in common."""

    def __init__(self, person: Person, model: DstarmModel) -> None:
        self.person, self.model = person, model
        self.space = SearchSpace.of(person, model.fixed_values())
        self.grid = Grid.covering(person.times)
        self.members, self.sizes = person.members, person.sizes
        self.steps = int(person.times.max() / self.grid.step) + 2
        cells = len(person.cells)
        self._binning = binning(
            person.times, self.grid.step, cells * self.steps, person.cell * self.steps
        ).tocsr()
        self.observed = self.sample(np.ones(len(person.times)))
        self.occupied = np.flatnonzero(self.observed.histograms.any(0))

        width = round(model.bandwidth / self.grid.step) or 1
        at = self._comparison_steps(width)
        self.spacing = np.gradient(at.astype(float))
        padded = np.pad(self.grid.masses, ((1, width), (0, 0)))
        smoothed = convolve1d(
            padded, np.full(width, 1 / width), 0, origin=-(width // 2), mode="constant"
        )
        lags = np.clip(at - self.occupied[:, None] + 1, 0, len(smoothed) - 1)
        self.shifted = np.ascontiguousarray(smoothed.T[:, lags])
        """Shaped (node, occupied step, compared step): kernel * spline, delayed by a trial."""

        # The paper has equal conditions. A pair's noise goes with the harmonic mean of their sizes.
        self.pair_weights = [
            2 / np.add.outer(1 / self.sizes[cells], 1 / self.sizes[cells]) for cells in self.members
        ]
        self.scale = len(self.members) / cells

    def sample(self, counts: Floats) -> Sample:
        """From the number of times that each trial is taken."""
        cell, times, cells = self.person.cell, self.person.times, len(self.person.cells)
        sums = [np.bincount(cell, counts * times**power, cells) for power in range(3)]
        return Sample((self._binning @ counts).reshape(cells, -1), np.column_stack(sums))

    def _comparison_steps(self, width: int) -> np.ndarray:
        """Where the two sides are compared: closely where they can turn, sparsely in the tail."""
        low, high, slow = np.quantile(self.person.times, [0.25, 0.75, 0.95]) / self.grid.step
        stride = max(1, min(int((high - low) / 3), width // 4))
        at = [self.occupied[0] - 1]
        while at[-1] < self.steps + len(self.grid.masses) + width:
            at.append(at[-1] + max(stride, int((at[-1] - slow - width) / 3)))
        return np.array(at)


class Objective:
    def __init__(self, problem: Problem, sample: Sample) -> None:
        self.problem, self.sample = problem, sample
        shares = sample.histograms[:, problem.occupied] / problem.sizes[:, None]
        self._data = [
            (shares[cells] @ problem.shifted).reshape(NODES, -1) for cells in problem.members
        ]
        in_group = problem.person.group == np.arange(len(problem.members))[:, None]
        self._pools = in_group * problem.sizes
        self._means, self._variances = _mean_and_variance(in_group @ sample.sums)
        self._bounded = self._pools
        if problem.model.variance_bound == "cells":
            full = sample.sums[:, 0] >= problem.model.sparse_cell
            # A group with no full cell would be left without any bound.
            bare = ~(in_group & full).any(1)
            self._bounded = np.vstack([np.eye(len(full))[full], self._pools[bare]])
            self._variances = np.append(
                _mean_and_variance(sample.sums[full])[1], self._variances[bare]
            )

    def __call__(self, vector: Floats) -> ObjectiveValue:
        problem = self.problem
        parameters = problem.space.unpack(vector)
        distributions = problem.grid.distributions(parameters, problem.person.sign)
        value, by_vectors = 0.0, np.zeros_like(distributions.vectors)
        for cells, data, weights in zip(
            problem.members, self._data, problem.pair_weights, strict=True
        ):
            sides = distributions.vectors[cells] @ data
            value += _discriminate(
                sides.reshape(len(cells), len(cells), -1), weights, problem.spacing
            )
            by_vectors[cells] = sides @ data.T
        slack, slack_slope = self._slack(distributions)
        return ObjectiveValue(
            value * problem.scale,
            distributions.gradient(by_vectors) * problem.scale,
            np.concatenate([slack, parameters.room]),
            np.vstack([slack_slope, parameters.room_slope]),
        )

    def _slack(self, distributions: Distributions) -> tuple[Floats, Floats]:
        """By what share the data's variances, then means, exceed the decision time's."""
        integrals, slopes = distributions.integrals(self.problem.grid.moments)
        pools = np.vstack([self._bounded, self._pools])
        mass, first, second = (pools @ integrals).T[..., None]
        d_mass, d_first, d_second = pools @ slopes.transpose(1, 0, 2)
        mean, square = first / mass, second / mass
        d_mean = (d_first - mean * d_mass) / mass
        d_variance = (d_second - square * d_mass) / mass - 2 * mean * d_mean
        n = len(self._bounded)
        limits = np.concatenate([self._variances, self._means])[:, None]
        moments = np.vstack([(square - mean**2)[:n], mean[n:]])
        return (1 - moments / limits).ravel(), -np.vstack([d_variance[:n], d_mean[n:]]) / limits


def _mean_and_variance(sums: Floats) -> tuple[Floats, Floats]:
    n, total, squares = sums.T
    mean = total / np.maximum(n, 1)
    variance = (squares - total * mean) / np.maximum(n - 1, 1)
    return np.maximum(mean, 1e-3), np.maximum(variance, 1e-6)


@njit(cache=True, fastmath=True, error_model="numpy")
def _discriminate(sides: Floats, weights: Floats, spacing: Floats) -> float:
    """The objective of `sides[p, q]` against `sides[q, p]`; `sides` becomes its gradient."""
    total = 0.0
    for p in range(len(sides)):
        sides[p, p] = 0.0
        for q in range(p):
            one, other = sides[p, q], sides[q, p]
            for t in range(len(spacing)):
                # The spline dips just below 0 where the density vanishes.
                a, b = max(one[t], 0.0), max(other[t], 0.0)
                weight = weights[p, q] * spacing[t]
                ratio = (a - b) / (a + b + 1e-12)
                total += weight * (a - b) * ratio
                one[t] = weight * ratio * (2 - ratio) * (a > 0)
                other[t] = -weight * ratio * (2 + ratio) * (b > 0)
    return total
