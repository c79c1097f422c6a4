"""The probability that a trial falls within its window, by which its density is divided.

Contaminants count as if none could be lost. Their absence beyond a window is the main evidence
against them, and without it they take the errors that a model fits badly.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from emgdecomp.inference.families.family import Array, Family, Index, Trials
from emgdecomp.inference.regression.cells import Cells
from emgdecomp.inference.regression.layout import Layout
from emgdecomp.trials.windows import LIMITS
from emgdecomp.wfpt.elementary import compiled

BINS = (8, 4, 3, 2)
"""Of each covariate that varies from trial to trial, by how many such there are."""
LEAST_PROBABILITY = 1e-30
"""Far above the least density that a mixture gives a trial, or impossible trials in an empty
window would have the highest likelihood of all."""


@dataclass(frozen=True)
class Truncation:
    """Cells that differ only a little in a covariate form a bin, and share its probability.

    It varies slowly with the parameters, and costs as much as thirty trials do.
    """

    bin: Index
    count: Array
    """These two are for each cell."""
    limits: Array
    """Shaped (bin, boundary, first or last)."""

    def restricted(self, cells: Index) -> "Truncation":
        used, bins = np.unique(self.bin[cells], return_inverse=True)
        return Truncation(bins, self.count[cells], self.limits[used])

    @cached_property
    def is_by_cell(self) -> bool:
        """Whether each cell is a bin, so that its trials and its window can share their work."""
        return np.array_equal(self.bin, np.arange(len(self.bin)))

    def divide(self, by_cell: Array, inside: Array, share: Array, count: Array) -> Array:
        """Divide the likelihood of `count` trials a row by their windows' probability.

        `inside` is the family's part of that. Returns the derivative by it.
        """
        return _divide(by_cell, np.ascontiguousarray(inside), np.ascontiguousarray(share), count)

    def by_bin(self, model: Family, parameters: Array) -> Array:
        """What the division adds for one trial of each bin, in the form of `by_cell`."""
        means = _means(parameters, self.bin, self.count, len(self.limits))
        starts, none = np.zeros(len(means) + 1, np.intp), np.empty(0)
        no_trials = Trials(none, none > 0, np.empty((0, 0)), starts[:0], starts)
        found = model.evaluate(no_trials, np.ascontiguousarray(means[:, :-1]), self.limits)
        by_bin = np.zeros((len(means), means.shape[1] + 1))
        assert found.inside is not None
        by_inside = self.divide(by_bin, found.inside, means[:, -1], np.ones(len(means)))
        by_bin[:, :-2] = found.pull_back(none, by_inside)
        return by_bin


def build_truncation(
    layout: Layout, cells: Cells, trials: pd.DataFrame, sign: Array, count: Array
) -> Truncation:
    """`sign` is 1 for the trials whose upper boundary is the correct one."""
    first = np.unique(cells.cell, return_index=True)[1]
    rows, sign = trials.iloc[first].reset_index(drop=True), sign[first]
    predictors = {n: p for design in layout.designs.values() for n, p in design.predictors.items()}
    factors = [name for name, predictor in predictors.items() if predictor.mean is None]
    keys = [sign, *cells.multiplier.T, *(rows[name] for name in ["participant", *LIMITS, *factors])]
    covariates = [pd.to_numeric(rows[name]) for name in predictors if name not in factors]
    covariates = [x for x in covariates if x.groupby(keys).nunique().max() > 1]
    for values in covariates:
        rank = values.groupby(keys).rank(method="dense", pct=True)
        keys.append(np.ceil(rank * BINS[min(len(covariates), len(BINS)) - 1]))
    bins = rows.groupby(keys, sort=False).ngroup().to_numpy(np.intp, copy=True)

    one = np.unique(bins, return_index=True)[1]
    limits = rows[LIMITS].to_numpy(float)[one].reshape(-1, 2, 2)
    correct_is_upper = sign[one, None, None] > 0
    limits = np.ascontiguousarray(np.where(correct_is_upper, limits[:, ::-1], limits))
    return Truncation(bins, count, limits)


@compiled
def _means(parameters: Array, bin_of: Index, count: Array, bins: int) -> Array:
    means, totals = np.zeros((bins, parameters.shape[1])), np.zeros(bins)
    for cell in range(len(bin_of)):
        totals[bin_of[cell]] += count[cell] + 1e-9
    for cell in range(len(bin_of)):
        weight = (count[cell] + 1e-9) / totals[bin_of[cell]]
        for k in range(parameters.shape[1]):
            means[bin_of[cell], k] += weight * parameters[cell, k]
    return means


@compiled
def _divide(by_cell: Array, inside: Array, share: Array, count: Array) -> Array:
    by_inside = np.empty(len(inside))
    for cell in range(len(inside)):
        probability = max((1 - share[cell]) * inside[cell] + share[cell], LEAST_PROBABILITY)
        by_inside[cell] = -count[cell] * (1 - share[cell]) / probability
        by_cell[cell, -2] -= count[cell] * (1 - inside[cell]) / probability
        by_cell[cell, -1] -= count[cell] * math.log(probability)
    return by_inside
