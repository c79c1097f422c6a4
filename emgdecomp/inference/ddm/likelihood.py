"""The likelihood of a diffusion regression: the diffusion density mixed with contaminants."""

import copy
import threading

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from emgdecomp.inference.boundaries import find_boundaries
from emgdecomp.inference.ddm.layout import Index, Layout
from emgdecomp.inference.ddm.regression import Array, build_regression
from emgdecomp.inference.ddm.settings import OUTLIERS, PARAMETERS, A, DdmModel
from emgdecomp.wfpt.elementary import LOG2_E, compiled, exp2, log
from emgdecomp.wfpt.kernel import evaluate

HDDM_CONTAMINANT_DENSITY = 0.1
STEEPEST = 1500.0
"""In log-likelihood a second."""


class Likelihood:
    """Call it with the vector of unknowns, from any thread, for the value and its gradient."""

    def __init__(self, model: DdmModel, layout: Layout, trials: pd.DataFrame, outcome: str) -> None:
        self.boundaries = find_boundaries(trials, model.boundaries)
        self.regression = build_regression(model, layout, trials, self.boundaries.sign)
        self.times = trials[outcome].to_numpy(float, copy=True)
        self.has_contaminants = model.fixed_values().get("outliers") != 0
        if "outliers" in layout.designs:
            self.window = float(self.times.min()), float(self.times.max())
        else:
            self.window = 0.0, 0.5 / HDDM_CONTAMINANT_DENSITY
        """Contaminants are uniform over these times and over both responses."""
        order = np.argsort(self.regression.cell, kind="stable")
        self._sorted = self._trials(order, self.regression.cell[order])
        self._starts = np.searchsorted(self._sorted[2], np.arange(len(self.regression.rows) + 1))
        self._scratch = threading.local()
        self._steepest = np.inf

    def __call__(self, unknowns: Array) -> tuple[float, Array]:
        parameters, slopes = self.regression.parameters(unknowns)
        by_cell = self.by_cell(parameters)
        return by_cell[:, -1].sum(), self.regression.pull_back(by_cell, slopes)

    def by_cell(self, parameters: Array) -> Array:
        """A row for each cell: the derivatives by its `PARAMETERS`, then its log-likelihood."""
        if not hasattr(self._scratch, "out"):
            self._scratch.out = np.empty((len(PARAMETERS) + 2, len(self.times)))
        if not parameters[:, A].min() > 0:  # or the trials would pass for contaminants
            return np.tile([0.0] * len(PARAMETERS) + [-np.inf], (len(parameters), 1))
        self._evaluate(self._sorted, parameters, self._scratch.out)
        return _sum_by_cell(self._scratch.out, self._starts, self._steepest)

    def blunted(self) -> "Likelihood":
        """The same values, but no one trial's gradient is steeper than `STEEPEST` in `t`.

        It has no bound as a trial turns into a contaminant, though the value falls only so far.
        A sampler judges its moves by the values, so stays exact, and is not thrown off its path.
        """
        blunted = copy.copy(self)
        blunted._steepest = STEEPEST
        return blunted

    def pointwise(self, draws: Array, some: slice = slice(None)) -> Array:
        """Log-likelihoods shaped (trial, draw), contaminants included."""
        regression = self.regression.restricted(some)
        trials = self._trials(some, regression.cell)
        out = np.empty((len(PARAMETERS) + 2, len(regression.cell)))
        values = np.empty((len(draws), len(regression.cell)))
        for draw, unknowns in enumerate(draws):
            self._evaluate(trials, regression.parameters(unknowns)[0], out)
            values[draw] = out[0]
        return np.ascontiguousarray(values.T)

    def _trials(self, which: Index | slice, cell: Index) -> tuple[Array, NDArray[np.bool_], Index]:
        return self.times[which], self.boundaries.upper[which].copy(), cell

    def _evaluate(
        self, trials: tuple[Array, NDArray[np.bool_], Index], parameters: Array, out: Array
    ) -> None:
        """Rows of `out`: the log-likelihood, eight derivatives, and the diffusion's share."""
        evaluate(*trials, parameters, out)
        if self.has_contaminants:
            _mix(out, trials[2], parameters, 0.5 / (self.window[1] - self.window[0]))
        else:
            out[-2], out[-1] = 0.0, 1.0


@compiled
def _mix(out: Array, cell: Index, parameters: Array, density: float) -> None:
    logp, by_outliers, responsibility = out[0], out[1 + OUTLIERS], out[2 + OUTLIERS]
    for i in range(len(cell)):
        by_outliers[i] = parameters[np.uint64(cell[i]), OUTLIERS]
    for i in range(len(cell)):
        share, diffusion = by_outliers[i], exp2(LOG2_E * logp[i])
        mixture = (1 - share) * diffusion + share * density
        logp[i] = log(mixture)
        by_outliers[i] = (density - diffusion) / mixture
        responsibility[i] = (1 - share) * diffusion / mixture


@compiled
def _sum_by_cell(out: Array, starts: Index, steepest: float) -> Array:
    by_cell = np.empty((len(starts) - 1, len(PARAMETERS) + 1))
    for cell in range(len(by_cell)):
        v = a = z = t = sv = sz = st = outliers = logp = 0.0
        for i in range(np.uint64(starts[cell]), np.uint64(starts[cell + 1])):
            weight = out[9, i]
            if weight * abs(out[4, i]) > steepest:
                weight = steepest / abs(out[4, i])
            logp += out[0, i]
            v += weight * out[1, i]
            a += weight * out[2, i]
            z += weight * out[3, i]
            t += weight * out[4, i]
            sv += weight * out[5, i]
            sz += weight * out[6, i]
            st += weight * out[7, i]
            outliers += out[8, i]
        for k, total in enumerate((v, a, z, t, sv, sz, st, outliers, logp)):
            by_cell[cell, k] = total
    return by_cell
