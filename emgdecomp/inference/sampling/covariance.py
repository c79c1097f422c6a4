"""How the effects of one level of a group vary together, from spreads and partial correlations."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from emgdecomp.wfpt.elementary import compiled

type Array = NDArray[np.float64]
type Index = NDArray[np.intp]


@dataclass(frozen=True)
class Covariance:
    """Of all groups' terms in one matrix, in which terms of different groups are independent.

    Its `values` are a spread for each term, then a partial correlation for each pair, moved to
    between 0 and 1. Any such values give a valid matrix.
    """

    positions: Index
    """Of those values among the unknowns."""
    pairs: Index
    """The later and the earlier term of each, in the order of a lower triangle's rows."""

    @property
    def terms(self) -> int:
        return len(self.positions) - len(self.pairs)

    @cached_property
    def entries(self) -> Index:
        """The rows and columns in which the precision matrix is not 0."""
        diagonal = np.arange(self.terms).repeat(2).reshape(-1, 2)
        return np.vstack([diagonal, self.pairs, self.pairs[:, ::-1]]).T

    def precision(self, values: Array) -> tuple[Array, Array]:
        """Its `entries`, and each term's share of half of its log determinant."""
        if not len(self.pairs):
            return values**-2.0, -np.log(values)
        whitener = self._whitener(values)[0]
        return (whitener.T @ whitener)[*self.entries], np.log(whitener.diagonal())

    def pull_back(self, values: Array, by_entry: Array, by_log: Array | float = 0.0) -> Array:
        """From the gradients by the two results of `precision` to the gradient by `values`."""
        if not len(self.pairs):
            return -(2 * by_entry / values**2 + by_log) / values
        whitener, root = self._whitener(values)
        by_precision = np.zeros(whitener.shape)
        by_precision[*self.entries] = by_entry
        by_factor = -whitener.T @ whitener @ (by_precision + by_precision.T) @ whitener.T
        by_factor -= np.diag(by_log * whitener.diagonal())
        spreads, partials = values[: self.terms], 2 * values[self.terms :] - 1
        by_spreads = np.vecdot(by_factor, root)
        by_partials = _by_partials(partials, self.pairs, root, by_factor * spreads[:, None])
        return np.concatenate([by_spreads, 2 * by_partials])

    def correlations(self, partials: Array) -> Array:
        """Of the `pairs`. Both are shaped (..., pair)."""
        found = np.empty(partials.shape)
        for at in np.ndindex(partials.shape[:-1]):
            root = _root(2 * partials[at] - 1, self.pairs, self.terms)
            found[at] = (root @ root.T)[*self.pairs.T]
        return found

    def partials(self, correlations: Array) -> Array:
        """The inverse of `correlations`."""
        matrices = np.zeros((*correlations.shape[:-1], self.terms, self.terms)) + np.eye(self.terms)
        matrices[..., *self.pairs.T] = correlations
        root = np.linalg.cholesky(matrices)
        left = np.sqrt(np.cumsum(root[..., ::-1] ** 2, axis=-1)[..., ::-1])
        return (1 + root[..., *self.pairs.T] / left[..., *self.pairs.T]) / 2

    def factor(self, values: Array) -> Array:
        """The covariance's Cholesky factor."""
        partials = 2 * values[self.terms :] - 1
        return values[: self.terms, None] * _root(partials, self.pairs, self.terms)

    def _whitener(self, values: Array) -> tuple[Array, Array]:
        root = _root(2 * values[self.terms :] - 1, self.pairs, self.terms)
        return _invert_lower(root) / values[: self.terms], root


@compiled
def _root(partials: Array, pairs: Index, terms: int) -> Array:
    """The Cholesky factor of the correlations."""
    root = np.zeros((terms, terms))
    for i in range(terms):
        root[i, i] = 1.0
    for pair in range(len(pairs)):
        i, j = pairs[pair, 0], pairs[pair, 1]
        root[i, j] = partials[pair] * root[i, i]
        root[i, i] *= np.sqrt(1 - partials[pair] ** 2)
    return root


@compiled
def _invert_lower(lower: Array) -> Array:
    inverse = np.zeros(lower.shape)
    for i in range(len(lower)):
        inverse[i, i] = 1 / lower[i, i]
        for k in range(i):
            for j in range(k + 1):
                inverse[i, j] -= lower[i, k] * inverse[k, j] * inverse[i, i]
    return inverse


@compiled
def _by_partials(partials: Array, pairs: Index, root: Array, by_root: Array) -> Array:
    """Undoes `_root` step by step, and overwrites the diagonals of the two matrices."""
    gradient = np.empty(len(pairs))
    for pair in range(len(pairs) - 1, -1, -1):
        i, j, partial = pairs[pair, 0], pairs[pair, 1], partials[pair]
        rest = np.sqrt(1 - partial**2)
        root[i, i] /= rest
        gradient[pair] = root[i, i] * (by_root[i, j] - by_root[i, i] * partial / rest)
        by_root[i, i] = by_root[i, i] * rest + by_root[i, j] * partial
    return gradient
