"""The likelihood of a regression: the family's density, mixed with contaminants, in its windows."""

import copy
from collections.abc import Container, Sequence
from typing import Self

import numpy as np
import pandas as pd

from emgdecomp.inference.families.choices import ChoiceFamily
from emgdecomp.inference.families.contaminants import Contaminants
from emgdecomp.inference.families.family import Array, Family, Flags, Index, Trials
from emgdecomp.inference.regression.cells import build_cells, distinct
from emgdecomp.inference.regression.layout import Layout
from emgdecomp.inference.regression.time_priors import time_priors
from emgdecomp.inference.regression.truncation import Truncation, build_truncation
from emgdecomp.trials.windows import LIMITS, is_inside
from emgdecomp.wfpt.elementary import LOG2_E, compiled, exp2, log

STEEPEST = 1500.0
"""In log-likelihood a second."""


class Likelihood:
    """Call it with the vector of unknowns, from any thread, for the value and its gradient.

    Where the trials have windows, it counts those inside, each given that it fell there.
    """

    def __init__(
        self,
        model: Family,
        layout: Layout,
        trials: pd.DataFrame,
        outcome: str,
        contaminants: Contaminants | None = None,
        cell_for_each_trial: bool = False,
        apart_by: Sequence[str] = (),
    ) -> None:
        self.model, self.observed = model, model.observe(trials, outcome)
        self.values, boundaries = self.observed.values, self.observed.boundaries
        self.sign = boundaries.sign if boundaries else np.ones(len(trials))
        """Of each trial: 1 where the upper boundary is the correct one, else -1."""
        apart = distinct(trials, [*trials.filter(["participant", *LIMITS]), *apart_by])
        apart = np.arange(len(trials)) if cell_for_each_trial else 2 * apart + (self.sign > 0)
        self.cells = build_cells(model, layout, trials, self.observed.multipliers, apart)
        self.counted: Index = np.flatnonzero(is_inside(trials))
        self.is_choice = isinstance(model, ChoiceFamily)
        self.has_contaminants = self.is_choice and model.fixed_values().get("outliers") != 0
        self.contaminants = contaminants or self._default_contaminants(layout)

        self.order = self.counted[np.argsort(self.cells.cell[self.counted], kind="stable")]
        """Of the counted trials in `trials`, by cell."""
        self.trials = self._trials(self.order, self.cells.cell[self.order], len(self.cells.rows))
        self.weights = np.ones(len(self.order))
        """How many trials each of `trials` stands for."""
        self._stray_density = self.stray_density(self.trials)
        self.count = np.diff(self.trials.starts).astype(float)
        """Of each cell's counted trials."""
        self.truncation = None
        if LIMITS[0] in trials and model.has_windows():
            self.truncation = build_truncation(layout, self.cells, trials, self.sign, self.count)
        self.time_priors = time_priors(model, layout, self.cells, trials, self.count)
        self._own = len(model.parameters)
        self._start = np.array([parameter.start for parameter in layout.parameters.values()])
        self._limits = _limits(layout, self.observed.multipliers)

    def __call__(self, unknowns: Array) -> tuple[float, Array]:
        parameters, slopes = self.cells.parameters(unknowns)
        by_cell = self.by_cell(parameters)
        return by_cell[:, -1].sum(), self.cells.pull_back(by_cell, slopes)

    def by_cell(self, parameters: Array, with_time_priors: bool = True) -> Array:
        """A row for each cell: the derivatives by its parameters, then its log-likelihood.

        That includes the part of the shift's prior that belongs to the cell.
        """
        impossible = self.impossible(parameters)
        if has_impossible := impossible.any():  # or their trials would pass for contaminants
            parameters = np.where(impossible[:, None], self._start, parameters)
        own, windows = np.ascontiguousarray(parameters[:, : self._own]), self.truncation
        limits = windows.limits if windows and windows.is_by_cell else None
        found = self.model.evaluate(self.trials, own, limits)
        by_cell = np.zeros((len(parameters), parameters.shape[1] + 1))
        logp, weights = found.log_density, self.weights
        if self.has_contaminants:
            logp, by_share, from_family = self._mixed(logp, self.trials, parameters)
            _add_by_cell(by_cell, self._own, by_share, weights, self.trials.starts)
            weights = weights * from_family
        _add_by_cell(by_cell, -1, logp, self.weights, self.trials.starts)
        by_inside = None
        if windows and found.inside is not None:
            by_inside = windows.divide(by_cell, found.inside, parameters[:, -1], self.count)
        elif windows:
            by_cell += self.count[:, None] * windows.by_bin(self.model, parameters)[windows.bin]
        by_cell[:, : self._own] += found.pull_back(weights, by_inside)
        if self.time_priors and with_time_priors:
            self.time_priors.add_to(by_cell, parameters)
        if has_impossible:
            by_cell[impossible] = [0.0] * parameters.shape[1] + [-np.inf]
        return by_cell

    def impossible(self, parameters: Array) -> Flags:
        """The cells in which a parameter without a link has left its range."""
        return _outside(parameters, self._limits)

    def blunted(self) -> Self:
        """The same values, but no one trial's gradient is steeper than `STEEPEST` in the shift.

        It has no bound as a trial turns into a contaminant, though the value falls only so far.
        A sampler judges its moves by the values, so stays exact, and is not thrown off its path.
        """
        blunted = copy.copy(self)
        if self.model.name_of("shift"):
            blunted.trials = self.trials._replace(steepest=STEEPEST)
        return blunted

    def of_trials(self, trials: Trials, weights: Array) -> Self:
        """With these weighted trials in the place of the counted ones."""
        other = copy.copy(self)
        other.trials, other.weights = trials._replace(steepest=self.trials.steepest), weights
        other._stray_density = self.stray_density(trials)
        return other

    def log_densities(self, trials: Trials, parameters: Array) -> Array:
        """Of each of those trials, with the contaminants and whatever its window."""
        own = np.ascontiguousarray(parameters[:, : self._own])
        logp = self.model.evaluate(trials, own, None).log_density
        return self._mixed(logp, trials, parameters)[0] if self.has_contaminants else logp

    def pointwise(self, draws: Array, some: slice = slice(None)) -> Array:
        """Log-likelihoods of some of the counted trials, shaped (trial, draw)."""
        chosen = self.counted[some]
        order = np.argsort(self.cells.cell[chosen], kind="stable")
        chosen = chosen[order]
        cells = self.cells.restricted(chosen)
        trials = self._trials(chosen, cells.cell, len(cells.rows))
        windows: Truncation | None = None
        if self.truncation:
            windows = self.truncation.restricted(np.unique(self.cells.cell[chosen]))
        values = np.empty((len(draws), len(chosen)))
        for draw, unknowns in enumerate(draws):
            parameters = cells.parameters(unknowns)[0]
            values[draw] = self.log_densities(trials, parameters)
            if windows:
                values[draw] += windows.by_bin(self.model, parameters)[windows.bin[cells.cell], -1]
        return values.T[np.argsort(order)]

    def contaminant_probability(self, draws: Array) -> Array:
        """Of each trial, averaged over the draws; 0 for one that is not counted."""
        found = np.zeros(len(self.values))
        for unknowns in draws if self.has_contaminants else []:
            parameters = self.cells.parameters(unknowns)[0]
            stray = parameters[self.trials.cell, -1] * self._stray_density
            found[self.order] += stray / np.exp(self.log_densities(self.trials, parameters))
        return found / len(draws)

    def stray_density(self, trials: Trials) -> Array:
        """The contaminants' density at those trials."""
        if not self.has_contaminants:
            return np.empty(0)
        return self.contaminants.density(trials.values) * self.model.stray_others_density(trials)

    def _mixed(self, logp: Array, trials: Trials, parameters: Array) -> tuple[Array, Array, Array]:
        density = self._stray_density
        if trials.values is not self.trials.values:
            density = self.stray_density(trials)
        return _mix(logp, trials.cell, parameters, density)

    def _default_contaminants(self, layout: Layout) -> Contaminants:
        if "outliers" not in layout.designs:
            return Contaminants.as_in_hddm()
        counted = self.values[self.counted]
        return Contaminants.among(counted if len(np.unique(counted)) > 1 else self.values)

    def _trials(self, which: Index, cell: Index, cells: int) -> Trials:
        observed = self.observed
        upper = np.ones(len(which), bool) if observed.upper is None else observed.upper[which]
        others = np.array([column[which] for column in observed.others.values()], float)
        others = others.reshape(len(observed.others), len(which))
        starts = np.searchsorted(cell, np.arange(cells + 1))
        return Trials(self.values[which], upper, others, cell, starts)


def _limits(layout: Layout, multiplied: Container[str]) -> Array:
    """Shaped (parameter, low or high). A prior keeps the shift in its range, and softly."""
    return np.array(
        [
            parameter.range
            if name in layout.positions
            and parameter.link == "identity"
            and not parameter.role
            and name not in multiplied
            else (-np.inf, np.inf)
            for name, parameter in layout.parameters.items()
        ]
    )


@compiled
def _outside(parameters: Array, limits: Array) -> Flags:
    outside = np.zeros(len(parameters), np.bool_)
    for cell in range(len(parameters)):
        for k in range(len(limits)):
            outside[cell] |= not limits[k, 0] < parameters[cell, k] < limits[k, 1]
    return outside


@compiled
def _mix(logp: Array, cell: Index, parameters: Array, density: Array) -> tuple[Array, Array, Array]:
    """The mixture's log density, its derivative by the share, and the family's part in it."""
    mixed, by_share, from_family = np.empty(len(cell)), np.empty(len(cell)), np.empty(len(cell))
    last = parameters.shape[1] - 1
    for i in range(len(cell)):
        by_share[i] = parameters[np.uint64(cell[i]), last]
    for i in range(len(cell)):
        share, own = by_share[i], exp2(LOG2_E * logp[i])
        mixture = (1 - share) * own + share * density[i]
        mixed[i] = log(mixture)
        by_share[i] = (density[i] - own) / mixture
        from_family[i] = (1 - share) * own / mixture
    return mixed, by_share, from_family


@compiled
def _add_by_cell(by_cell: Array, column: int, values: Array, weights: Array, starts: Index) -> None:
    for cell in range(len(by_cell)):
        total = 0.0
        for i in range(np.uint64(starts[cell]), np.uint64(starts[cell + 1])):
            total += weights[i] * values[i]
        by_cell[cell, column] += total
