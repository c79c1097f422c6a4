"""The trials that a likelihood counts, as the plain array that PyMC and ArviZ expect."""

import numpy as np

from emgdecomp.inference.families.family import Array, Observed, Trials
from emgdecomp.inference.regression.likelihood import Likelihood
from emgdecomp.inference.regression.replicates import replicate_cells

OBSERVATION = "observation"
"""The dimension of the trials. Its coordinate is the row among those that were fitted."""


class Observations:
    """Values are shaped (observation, column), with the outcome first.

    The time of a choice is negative for an error. Parameters are shaped (cell, parameter).
    """

    def __init__(self, likelihood: Likelihood, outcome: str) -> None:
        self._likelihood, self.rows = likelihood, likelihood.counted
        self.columns = [outcome, *likelihood.observed.others]
        self.values = self._as_array(likelihood.observed)
        self._order = np.searchsorted(self.rows, likelihood.order)

    def simulate(self, parameters: Array, rng: np.random.Generator) -> Array:
        """NaN where the parameters are impossible, or hardly ever give a time in the window."""
        return self._as_array(replicate_cells(self._likelihood, parameters, rng))

    def log_likelihood(self, values: Array, parameters: Array) -> Array:
        likelihood, trials = self._likelihood, self._as_trials(values)
        impossible = likelihood.impossible(parameters)
        starts = [parameter.start for parameter in likelihood.model.declared().values()]
        parameters = np.where(impossible[:, None], starts, parameters)
        logp, excluded = likelihood.log_densities(trials, parameters), impossible[trials.cell]
        if windows := likelihood.truncation:
            bins = windows.bin[trials.cell]
            logp = logp + windows.by_bin(likelihood.model, parameters)[bins, -1]
            first, last = windows.limits[bins, trials.upper.astype(int)].T
            excluded |= (trials.values < first) | (trials.values > last)
        found = np.empty(len(logp))
        found[self._order] = np.where(excluded, -np.inf, logp)
        return found

    def gradient(self, values: Array, parameters: Array, weights: Array) -> Array:
        """Of the weighted sum of `log_likelihood`, by the parameters."""
        trials, weights = self._as_trials(values), weights[self._order]
        weighted = self._likelihood.of_trials(trials, weights)
        if windows := weighted.truncation:
            # A bin's parameters are the mean of its trials', whatever their weights.
            bins, n = windows.bin[trials.cell], len(windows.limits)
            mean = np.bincount(bins, weights, n) / np.maximum(np.bincount(bins, minlength=n), 1)
            weighted.count = weighted.count * mean[windows.bin]
        return weighted.by_cell(parameters, with_time_priors=False)[:, :-1]

    def _as_array(self, observed: Observed) -> Array:
        values = observed.values
        if observed.upper is not None:
            values = values * np.where(observed.upper, 1, -1) * self._likelihood.sign
        return np.column_stack([values, *observed.others.values()])[self.rows]

    def _as_trials(self, values: Array) -> Trials:
        likelihood = self._likelihood
        columns = np.ascontiguousarray(values.reshape(self.values.shape)[self._order].T, float)
        trials = likelihood.trials._replace(values=columns[0], others=columns[1:])
        if likelihood.observed.upper is None:
            return trials
        upper = columns[0] * likelihood.sign[likelihood.order] > 0
        return trials._replace(values=np.abs(columns[0]), upper=upper)
