"""The probability that a trial falls within its window, by which its density is divided.

Contaminants count as if none could be lost. Their absence beyond a window is the main evidence
against them, and without it they take the errors that a model fits badly.
"""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from emgdecomp.inference.ddm.layout import Index, Layout
from emgdecomp.inference.ddm.regression import Array, Regression
from emgdecomp.inference.ddm.settings import OUTLIERS, PARAMETERS
from emgdecomp.trials.windows import LIMITS
from emgdecomp.wfpt.elementary import compiled
from emgdecomp.wfpt.window import window_probability

BINS = (8, 4, 3, 2)
"""Of each covariate that varies from trial to trial, by how many such there are."""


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

    def by_cell(self, parameters: Array) -> Array:
        """For one trial of each cell: the log probability's derivatives, then its value."""
        return _by_cell(parameters, self.bin, self.count, self.limits)


def build_truncation(
    layout: Layout,
    regression: Regression,
    trials: pd.DataFrame,
    count: Array,
) -> Truncation:
    first = np.unique(regression.cell, return_index=True)[1]
    cells = trials.iloc[first].reset_index(drop=True)
    predictors = {n: p for design in layout.designs.values() for n, p in design.predictors.items()}
    factors = [name for name, predictor in predictors.items() if predictor.mean is None]
    keys = [regression.sign, *(cells[name] for name in ["participant", *LIMITS, *factors])]
    covariates = [pd.to_numeric(cells[name]) for name in predictors if name not in factors]
    covariates = [x for x in covariates if x.groupby(keys).nunique().max() > 1]
    for values in covariates:
        rank = values.groupby(keys).rank(method="dense", pct=True)
        keys.append(np.ceil(rank * BINS[min(len(covariates), len(BINS)) - 1]))
    bins = cells.groupby(keys).ngroup().to_numpy(np.intp, copy=True)

    one = np.unique(bins, return_index=True)[1]
    limits = cells[LIMITS].to_numpy(float)[one].reshape(-1, 2, 2)
    correct_is_upper = regression.sign[one, None, None] > 0
    limits = np.ascontiguousarray(np.where(correct_is_upper, limits[:, ::-1], limits))
    return Truncation(bins, count, limits)


@compiled
def _by_cell(parameters: Array, bin_of: Index, count: Array, limits: Array) -> Array:
    means, totals = np.zeros((len(limits), len(PARAMETERS))), np.zeros(len(limits))
    for cell, at in enumerate(bin_of):
        weight = count[cell] + 1e-9
        totals[at] += weight
        for k in range(len(PARAMETERS)):
            means[at, k] += weight * parameters[cell, k]
    for at in range(len(limits)):
        means[at] /= totals[at]
    decisions, by_bin = window_probability(means, limits), np.empty((len(limits), 9))
    for at in range(len(limits)):
        share = means[at, OUTLIERS]
        probability = max((1 - share) * decisions[at, 0] + share, 1e-100)
        for k in range(OUTLIERS):
            by_bin[at, k] = (1 - share) * decisions[at, 1 + k] / probability
        by_bin[at, OUTLIERS] = (1 - decisions[at, 0]) / probability
        by_bin[at, -1] = math.log(probability)
    return by_bin[bin_of]
