"""The likelihood of a diffusion regression: the diffusion density mixed with contaminants."""

import copy
import threading
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from emgdecomp.inference.boundaries import find_boundaries
from emgdecomp.inference.ddm.contaminants import Contaminants
from emgdecomp.inference.ddm.layout import Index, Layout
from emgdecomp.inference.ddm.regression import Array, build_regression, distinct
from emgdecomp.inference.ddm.settings import OUTLIERS, PARAMETERS, A, DdmModel
from emgdecomp.inference.ddm.time_priors import time_priors
from emgdecomp.inference.ddm.truncation import build_truncation
from emgdecomp.trials.windows import LIMITS, is_inside
from emgdecomp.wfpt.elementary import LOG2_E, compiled, exp2, log
from emgdecomp.wfpt.kernel import evaluate

STEEPEST = 1500.0
"""In log-likelihood a second."""

type Trials = tuple[Array, NDArray[np.bool_], Index, Array]
"""Times, boundaries, cells, and the contaminants' density."""


class Likelihood:
    """Call it with the vector of unknowns, from any thread, for the value and its gradient.

    Where the trials have windows, it counts those inside, each given that it fell there.
    """

    def __init__(
        self,
        model: DdmModel,
        layout: Layout,
        trials: pd.DataFrame,
        outcome: str,
        contaminants: Contaminants | None = None,
        cell_for_each_trial: bool = False,
    ) -> None:
        self.boundaries = find_boundaries(trials, model.boundaries)
        if model.fixed_values().get("z") == 0.5:  # mirror images can then share a cell
            unbiased = find_boundaries(trials, "correct")
            self.boundaries = replace(self.boundaries, upper=unbiased.upper, sign=unbiased.sign)
        apart = distinct(trials, list(trials.filter(["participant", *LIMITS])))
        apart = np.arange(len(trials)) if cell_for_each_trial else apart
        self.regression = build_regression(model, layout, trials, self.boundaries.sign, apart)
        self.times = trials[outcome].to_numpy(float, copy=True)
        self.counted: Index = np.flatnonzero(is_inside(trials))
        self.has_contaminants = model.fixed_values().get("outliers") != 0
        self.contaminants = contaminants or self._default_contaminants(layout)

        order = self.counted[np.argsort(self.regression.cell[self.counted], kind="stable")]
        self._sorted = self._trials(order, self.regression.cell[order])
        self._starts = np.searchsorted(self._sorted[2], np.arange(len(self.regression.rows) + 1))
        self.count = np.diff(self._starts).astype(float)
        """Of each cell's counted trials."""
        self.truncation = None
        if LIMITS[0] in trials:
            self.truncation = build_truncation(layout, self.regression, trials, self.count)
        self.time_priors = time_priors(layout, self.regression, trials, self.count)
        self._scratch = threading.local()
        self._steepest = np.inf

    def __call__(self, unknowns: Array) -> tuple[float, Array]:
        parameters, slopes = self.regression.parameters(unknowns)
        by_cell = self.by_cell(parameters)
        return by_cell[:, -1].sum(), self.regression.pull_back(by_cell, slopes)

    def by_cell(self, parameters: Array) -> Array:
        """A row for each cell: the derivatives by its `PARAMETERS`, then its log-likelihood.

        That includes the part of the prior of `t` that belongs to the cell.
        """
        if not hasattr(self._scratch, "out"):
            self._scratch.out = np.empty((len(PARAMETERS) + 2, len(self.counted)))
        if not parameters[:, A].min() > 0:  # or the trials would pass for contaminants
            return np.tile([0.0] * len(PARAMETERS) + [-np.inf], (len(parameters), 1))
        self._evaluate(self._sorted, parameters, self._scratch.out)
        by_cell = _sum_by_cell(self._scratch.out, self._starts, self._steepest)
        if self.truncation:
            by_cell -= self.count[:, None] * self.truncation.by_cell(parameters)
        self.time_priors.add_to(by_cell, parameters)
        return by_cell

    def blunted(self) -> "Likelihood":
        """The same values, but no one trial's gradient is steeper than `STEEPEST` in `t`.

        It has no bound as a trial turns into a contaminant, though the value falls only so far.
        A sampler judges its moves by the values, so stays exact, and is not thrown off its path.
        """
        blunted = copy.copy(self)
        blunted._steepest = STEEPEST
        return blunted

    def pointwise(self, draws: Array, some: slice = slice(None)) -> Array:
        """Log-likelihoods of some of the counted trials, shaped (trial, draw)."""
        chosen = self.counted[some]
        regression = self.regression.restricted(chosen)
        trials = self._trials(chosen, regression.cell)
        cells = np.unique(self.regression.cell[chosen])
        truncation = self.truncation.restricted(cells) if self.truncation else None
        out = np.empty((len(PARAMETERS) + 2, len(chosen)))
        values = np.empty((len(draws), len(chosen)))
        for draw, unknowns in enumerate(draws):
            parameters = regression.parameters(unknowns)[0]
            self._evaluate(trials, parameters, out)
            values[draw] = out[0]
            if truncation:
                values[draw] -= truncation.by_cell(parameters)[regression.cell, -1]
        return np.ascontiguousarray(values.T)

    def contaminant_probability(self, draws: Array) -> Array:
        """Of each trial, averaged over the draws; 0 for one that is not counted."""
        out, found = np.empty((len(PARAMETERS) + 2, len(self.counted))), np.zeros(len(self.times))
        trials = self._trials(self.counted, self.regression.cell[self.counted])
        for unknowns in draws:
            self._evaluate(trials, self.regression.parameters(unknowns)[0], out)
            found[self.counted] += (1 - out[-1]) / len(draws)
        return found

    def _default_contaminants(self, layout: Layout) -> Contaminants:
        if "outliers" not in layout.designs:
            return Contaminants.as_in_hddm()
        counted = self.times[self.counted]
        return Contaminants.among(counted if len(np.unique(counted)) > 1 else self.times)

    def _trials(self, which: Index, cell: Index) -> Trials:
        times = self.times[which]
        return times, self.boundaries.upper[which], cell, self.contaminants.density(times)

    def _evaluate(self, trials: Trials, parameters: Array, out: Array) -> None:
        """Rows of `out`: the log-likelihood, eight derivatives, and the diffusion's share."""
        times, upper, cell, contaminant_density = trials
        evaluate(times, upper, cell, parameters, out)
        if self.has_contaminants:
            _mix(out, cell, parameters, contaminant_density)
        else:
            out[-2], out[-1] = 0.0, 1.0


@compiled
def _mix(out: Array, cell: Index, parameters: Array, density: Array) -> None:
    logp, by_outliers, responsibility = out[0], out[1 + OUTLIERS], out[2 + OUTLIERS]
    for i in range(len(cell)):
        by_outliers[i] = parameters[np.uint64(cell[i]), OUTLIERS]
    for i in range(len(cell)):
        share, diffusion = by_outliers[i], exp2(LOG2_E * logp[i])
        mixture = (1 - share) * diffusion + share * density[i]
        logp[i] = log(mixture)
        by_outliers[i] = (density[i] - diffusion) / mixture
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
