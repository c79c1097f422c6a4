"""A few weighted times in the place of each cell's trials.

The trials of a cell share their parameters, and their log density is smooth in their time. Its sum
is therefore given by a Gaussian quadrature rule for the distribution of those very times. Rules are
refined until they follow the exact sum across the posterior; trials at its edge stay as they are.
"""

from typing import NamedTuple

import numpy as np

from emgdecomp.inference.families.family import Array, Flags, Index, Trials
from emgdecomp.inference.regression.likelihood import Likelihood
from emgdecomp.inference.regression.time_intercepts import earliest_time

TOLERANCE = 0.05
"""The sd across the posterior of the error in the whole log-likelihood."""
FEWEST_NODES, MOST_NODES = 3, 5
NEAR_EDGE = 0.004
"""Seconds after the latest start of its cell's density, within which a trial is kept."""
WORTHWHILE = 0.8
"""The largest share of the trials that the nodes may be."""


class _Nodes(NamedTuple):
    values: Array
    weights: Array
    like: Index
    """A trial with the same cell and boundary."""

    def only(self, chosen: Index | Flags) -> "_Nodes":
        return _Nodes(self.values[chosen], self.weights[chosen], self.like[chosen])


def condensed(likelihood: Likelihood, draws: Array, tolerance: float = TOLERANCE) -> Likelihood:
    """`draws` are vectors of unknowns, spread at least as widely as the posterior."""
    n = len(likelihood.weights)
    if len(likelihood.trials.others) or np.count_nonzero(likelihood.count) >= WORTHWHILE * n / 2:
        return likelihood
    rules = _Rules(likelihood, draws)
    if not len(rules.probes):
        return likelihood
    each = tolerance / np.sqrt(len(likelihood.count))
    for _ in range(4):
        nodes, error = rules.refined(each)
        if len(nodes.values) > WORTHWHILE * n:
            break
        if error.std() < tolerance:
            trials, order = rules.as_trials(nodes)
            return likelihood.of_trials(trials, nodes.weights[order])
        each /= 3  # The pieces' errors go together.
    return likelihood


def condensing_error(exact: Likelihood, approximate: Likelihood, draws: Array) -> float:
    """The sd, over those draws, of the difference between the two log-likelihoods."""
    if approximate is exact:
        return 0.0
    errors = []
    for unknowns in draws:
        parameters = exact.cells.parameters(unknowns)[0]
        one, other = (
            x.log_densities(x.trials, parameters) @ x.weights for x in (exact, approximate)
        )
        errors.append(one - other)
    return float(np.nan_to_num(np.std(errors), nan=np.inf))


class _Rules:
    """A piece is a run of the distinct values of one cell and boundary, from `first` to `last`."""

    def __init__(self, likelihood: Likelihood, draws: Array) -> None:
        self.likelihood, trials = likelihood, likelihood.trials
        group = 2 * trials.cell + trials.upper
        order = np.lexsort((trials.values, group))
        is_new = np.r_[True, (np.diff(group[order]) != 0) | (np.diff(trials.values[order]) != 0)]
        like = order[is_new]
        self.distinct = _Nodes(
            trials.values[like], np.bincount(is_new.cumsum() - 1).astype(float), like
        )
        self.probes = [likelihood.cells.parameters(unknowns)[0] for unknowns in draws]
        logp = self._log_densities(self.distinct)
        is_possible = np.isfinite(logp).all(1)
        self.probes = [each for each, is_ok in zip(self.probes, is_possible, strict=True) if is_ok]
        self.sums = np.pad(logp[is_possible].cumsum(1), ((0, 0), (1, 0)))

        # The log density is smoothest in the logarithm of the time since it began.
        edge = np.max([each @ earliest_time(likelihood.model) for each in self.probes] or 0.0, 0)
        self.origin = np.broadcast_to(edge, likelihood.count.shape)[trials.cell[like]]
        since = self.distinct.values - self.origin
        self.is_logged = bool(likelihood.is_choice or since.min() > 0)
        is_kept = (since < NEAR_EDGE) & likelihood.is_choice
        self.places = np.log(np.where(is_kept, 1, since)) if self.is_logged else since
        starts = np.r_[True, (np.diff(group[like]) != 0) | is_kept[:-1]] | is_kept
        self.first = np.flatnonzero(starts)

    def refined(self, tolerance: float) -> tuple[_Nodes, Array]:
        """Nodes whose error has that sd in each piece, and the total error at each probe."""
        first, last = self.first, np.r_[self.first[1:], len(self.places)]
        found, total = [], np.zeros(len(self.probes))
        while len(first):
            for size in range(FEWEST_NODES, MOST_NODES + 1):
                is_small = last - first <= size
                members = _members(first[is_small], last[is_small])[0]
                found.append(self.distinct.only(members))
                first, last = first[~is_small], last[~is_small]
                nodes = self._gauss(first, last, size)
                sums = self._log_densities(nodes).reshape(len(total), len(first), size).sum(2)
                errors = sums - (self.sums[:, last] - self.sums[:, first])
                is_good = errors.std(0) < tolerance
                found.append(nodes.only(is_good.repeat(size)))
                total += errors[:, is_good].sum(1)
                first, last = first[~is_good], last[~is_good]
            members, piece = _members(first, last)
            middle = (self.places[first] + self.places[last - 1]) / 2
            cut = first + np.bincount(piece, self.places[members] < middle[piece]).astype(np.intp)
            cut = np.clip(cut, first + 1, last - 1)
            first, last = np.r_[first, cut], np.r_[cut, last]
        return _Nodes(*map(np.concatenate, zip(*found, strict=True))), total

    def as_trials(self, nodes: _Nodes) -> tuple[Trials, Index]:
        trials = self.likelihood.trials
        order = np.argsort(nodes.like, kind="stable")
        like = nodes.like[order]
        cell = trials.cell[like]
        starts = np.searchsorted(cell, np.arange(len(trials.starts)))
        others = np.empty((0, len(cell)))
        return Trials(nodes.values[order], trials.upper[like], others, cell, starts), order

    def _log_densities(self, nodes: _Nodes) -> Array:
        """Weighted, and shaped (probe, node)."""
        found = np.empty((len(self.probes), len(nodes.values)))
        if len(nodes.values):
            trials, order = self.as_trials(nodes)
            for row, parameters in zip(found, self.probes, strict=True):
                row[order] = self.likelihood.log_densities(trials, parameters)
        return found * nodes.weights

    def _gauss(self, first: Index, last: Index, size: int) -> _Nodes:
        """By the recurrence of each piece's orthogonal polynomials (Golub and Welsch, 1969)."""
        members, piece = _members(first, last)
        x, weights = self.places[members], self.distinct.weights[members]
        totals = np.bincount(piece, weights, len(first))
        weights = weights / totals[piece]
        recurrence = np.zeros((len(first), size, size))
        before, polynomial = np.zeros(len(x)), np.ones(len(x))
        for k in range(size):
            recurrence[:, k, k] = np.bincount(piece, weights * x * polynomial**2, len(first))
            if k + 1 < size:
                following = (x - recurrence[piece, k, k]) * polynomial - before
                norm = np.sqrt(np.bincount(piece, weights * following**2, len(first)))
                recurrence[:, k + 1, k] = norm
                before, polynomial = norm[piece] * polynomial, following / norm[piece]
        places, vectors = np.linalg.eigh(np.nan_to_num(recurrence))
        values = self.origin[first, None] + (np.exp(places) if self.is_logged else places)
        shares = vectors[:, 0] ** 2 * totals[:, None]
        return _Nodes(values.ravel(), shares.ravel(), self.distinct.like[first].repeat(size))


def _members(first: Index, last: Index) -> tuple[Index, Index]:
    """The positions in those pieces, and the piece of each."""
    piece = np.arange(len(first)).repeat(last - first)
    return np.arange(len(piece)) + (last - (last - first).cumsum())[piece], piece
