"""The log posterior of a regression's unknowns: priors plus likelihood."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from emgdecomp.inference.families.family import Array, Index
from emgdecomp.inference.regression.likelihood import Likelihood
from emgdecomp.inference.regression.time_limit import TimeLimit
from emgdecomp.inference.sampling.chains import LogDensity


class Evaluated(NamedTuple):
    logp: float
    gradient: Array
    values: Array
    """The unknowns, after any time limit has moved them."""
    by_cell: Array
    by_prior: Array
    """The priors' part of the gradient by `values`."""
    log_slopes: Array | None
    """Of the time limit's map, for each intercept."""


@dataclass(frozen=True)
class PosteriorDensity:
    """With a time limit, it is a function of the values before that has moved them."""

    prior: LogDensity
    likelihood: Likelihood
    limit: TimeLimit | None
    cell_owner: Index
    """The number of each cell's participant, in order of appearance."""

    def __call__(self, free: Array) -> tuple[float, Array]:
        return self.evaluate(free)[:2]

    def with_likelihood(self, likelihood: Likelihood) -> "PosteriorDensity":
        return replace(self, likelihood=likelihood)

    def values(self, free: Array) -> Array:
        return self.limit.move(free).values if self.limit else free

    def evaluate(self, free: Array, by_cell: Array | None = None) -> Evaluated:
        """`by_cell` is that of the likelihood at this point, if it is known."""
        cells, moved = self.likelihood.cells, self.limit.move(free) if self.limit else None
        values = moved.values if moved else free
        parameters, slopes = (moved.parameters, moved.slopes) if moved else cells.parameters(values)
        if by_cell is None:
            by_cell = self.likelihood.by_cell(parameters)
        logp, by_prior = self.prior(values)
        logp += by_cell[:, -1].sum()
        if not (self.limit and moved):
            gradient = by_prior + cells.pull_back(by_cell, slopes)
            return Evaluated(logp, gradient, values, by_cell, by_prior, None)
        by_parameter, log_slopes = self.limit.pull_back(moved, by_cell, by_prior)
        gradient = by_prior + cells.pull_back(by_parameter, slopes)
        return Evaluated(logp + log_slopes.sum(), gradient, values, by_cell, by_prior, log_slopes)

    def by_participant(self, found: Evaluated, own: Index, owner: Index) -> Array:
        """The part of the log density that depends on each one's effects, which are at `own`."""
        parts = np.bincount(self.cell_owner, found.by_cell[:, -1])
        # The effects' prior is a quadratic without a linear term.
        parts += 0.5 * np.bincount(owner, (found.values * found.by_prior)[own], len(parts))
        if self.limit and found.log_slopes is not None:
            whose = self.cell_owner[self.limit.first_cells]
            parts += np.bincount(whose, found.log_slopes, len(parts))
        return parts
