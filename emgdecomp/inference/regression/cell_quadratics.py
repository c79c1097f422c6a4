"""The quadratic that stands in for each cell's log-likelihood, over the cell's posterior.

The slopes of the log-likelihood are regressed on points that cover that posterior, weighted by
how far the likelihood exceeds the last quadratic. By Stein's identity, the result has the mean and
the covariance of the exact cell within the approximate rest, as in expectation propagation. An
expansion at the peak would miss the skew of a shift, which the fastest trials press against.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit, ndtri

from emgdecomp.inference.families.family import Array, Flags, Index
from emgdecomp.inference.regression.layout import Layout
from emgdecomp.inference.regression.likelihood import Likelihood
from emgdecomp.inference.sampling.gaussian import GaussianHierarchy, Gaussians, Quadratic

PAIRS_PER_PARAMETER = 4
LARGEST_LOG_WEIGHT = 1.5
MOST_SHRINKINGS = 6


@dataclass(frozen=True)
class Scales:
    """For each column, the link that frees it from its limits."""

    is_log: Flags
    is_logit: Flags

    @classmethod
    def of(cls, links: Any) -> "Scales":
        return cls(np.asarray(links) == "log", np.asarray(links) == "logit")

    def natural(self, free: Array) -> tuple[Array, Array]:
        """The values, and their derivatives."""
        values, slopes = free.copy(), np.ones(free.shape)
        values[..., self.is_log] = slopes[..., self.is_log] = np.exp(free[..., self.is_log])
        values[..., self.is_logit] = shares = expit(free[..., self.is_logit])
        slopes[..., self.is_logit] = shares * (1 - shares)
        return values, slopes

    def free(self, values: Array) -> Array:
        free, shares = values.copy(), values[..., self.is_logit]
        free[..., self.is_log] = np.log(values[..., self.is_log])
        free[..., self.is_logit] = np.log(shares / (1 - shares))
        return free


@dataclass(frozen=True)
class Sites:
    """For each cell, the log density `pull @ x - x @ precision @ x / 2` of its free parameters."""

    precision: Array
    pull: Array

    def towards(self, other: "Sites", share: float) -> "Sites":
        return Sites(
            self.precision + share * (other.precision - self.precision),
            self.pull + share * (other.pull - self.pull),
        )


class CellQuadratics:
    """`links` names each estimated parameter, with the scale on which its quadratics are."""

    def __init__(
        self,
        layout: Layout,
        likelihood: Likelihood,
        links: dict[str, str],
        hierarchy: GaussianHierarchy,
        owner: Index,
        rng: np.random.Generator,
    ) -> None:
        self._likelihood, self._owner, cells = likelihood, owner, likelihood.cells
        self._free = [list(layout.parameters).index(name) for name in links]
        self._scales = Scales.of(list(links.values()))
        self._varies = np.flatnonzero(
            [n in layout.designs and bool(layout.designs[n].groups) for n in links]
        )
        self._fixed = cells.parameters(np.zeros(layout.size))[0]
        self._multiplier = cells.multiplier[:, self._free]
        rows = cells.matrix[cells.rows[:, self._free].ravel()]
        shape = len(owner), len(links)
        self.matrix = rows
        """From the unknowns to each cell's free parameters, one after the other."""
        self._shared = rows[:, hierarchy.shared].toarray().reshape(*shape, -1)
        own = np.repeat(hierarchy.own[owner], len(links), axis=0)
        entries = np.zeros(own.shape)
        if own.size:
            entries[own >= 0] = rows[np.nonzero(own >= 0)[0], own[own >= 0]]
        self._own = entries.reshape(*shape, own.shape[1])
        members = np.ones(len(owner)), (owner, np.arange(len(owner)))
        self._members = sparse.csr_array(members, (len(hierarchy.own), len(owner)))
        self._points = _standard_points(len(links), rng)

    def total(self, sites: Sites) -> Quadratic:
        def by_participant(values: Array) -> Array:
            summed = self._members @ values.reshape(len(values), -1)
            return summed.reshape(len(summed), *values.shape[1:])

        shared, own = self._shared, self._own
        return Quadratic(
            np.tensordot(shared, sites.precision @ shared, ((0, 1), (0, 1))),
            by_participant(own.mT @ sites.precision @ shared),
            by_participant(own.mT @ sites.precision @ own),
            np.tensordot(sites.pull, shared, 2),
            by_participant(np.vecmat(sites.pull, own)),
        )

    def marginals(self, posterior: Gaussians) -> tuple[Array, Array]:
        """Each cell's mean and covariance under the first of those posteriors."""
        p, own, owner = posterior, self._own, self._owner
        mean = self._shared @ p.shared_mean[0] + np.matvec(own, p.own_mean[0, owner])
        by_shared = self._shared + own @ p.response[0, owner]
        covariance = by_shared @ np.linalg.inv(p.shared_precision[0]) @ by_shared.mT
        return mean, covariance + own @ p.own_covariance[0, owner] @ own.mT

    def fit(self, centre: Array, covariance: Array, last: Sites | None) -> Sites:
        """Raises `LinAlgError` if some cell is impossible all around its centre."""
        # A parameter that is 0 in a cell, whatever the unknowns, has no variance there.
        factor = np.linalg.cholesky(covariance + 1e-14 * np.eye(centre.shape[1]))
        for _ in range(MOST_SHRINKINGS):
            points = centre[:, None] + self._points @ factor.mT
            logp, slopes = self._evaluate(points)
            if not (is_cut := np.isfinite(logp).mean(1) < 0.7).any():
                break
            factor[is_cut] /= 2
        else:
            raise np.linalg.LinAlgError("A cell is impossible around its centre.")
        if last:
            logp -= np.vecdot(points, last.pull[:, None] - points @ last.precision / 2)
            excess = np.minimum(logp - np.median(logp, 1, keepdims=True), LARGEST_LOG_WEIGHT)
        else:
            excess = np.where(np.isfinite(logp), 0.0, -np.inf)
        at_centre, precision = _regress(self._points, slopes @ factor, np.exp(excess))
        inverse = np.linalg.inv(factor)
        precision = self._concave(inverse.mT @ precision @ inverse, covariance)
        return Sites(precision, np.vecmat(at_centre, inverse) + np.matvec(precision, centre))

    def _evaluate(self, points: Array) -> tuple[Array, Array]:
        """Shaped (cell, point), and the slopes with one more axis."""
        values, link_slopes = self._scales.natural(points)
        parameters, found = self._fixed.copy(), []
        for each in values.swapaxes(0, 1):
            parameters[:, self._free] = each * self._multiplier
            found.append(self._likelihood.by_cell(parameters))
        by_cell = np.stack(found, axis=1)
        slopes = by_cell[..., self._free] * link_slopes * self._multiplier[:, None]
        is_possible = np.isfinite(by_cell[..., -1] + slopes.sum(-1))
        logp = np.where(is_possible, by_cell[..., -1], -np.inf)
        return logp, np.where(is_possible[..., None], slopes, 0.0)

    def _concave(self, precision: Array, covariance: Array) -> Array:
        """In the parameters that have group effects, or a large spread would leave no posterior.

        The others are left as they are: there the cells' errors cancel, and raised ones would not.
        """
        block = np.ix_(range(len(precision)), self._varies, self._varies)
        sd = np.sqrt(covariance[block].diagonal(0, 1, 2) + 1e-14)
        scale = sd[..., None] * sd[..., None, :]
        values, vectors = np.linalg.eigh(precision[block] * scale)
        precision[block] = (vectors * values.clip(0)[..., None, :]) @ vectors.mT / scale
        return precision


def _standard_points(dimensions: int, rng: np.random.Generator) -> Array:
    """With exactly the first three moments of a standard normal."""
    pairs = PAIRS_PER_PARAMETER * (dimensions + 1)
    sizes = np.tile(ndtri(0.5 + (np.arange(pairs) + 0.5) / (2 * pairs)), (dimensions, 1))
    half = (rng.permuted(sizes, axis=1) * rng.choice([-1, 1], sizes.shape)).T
    left, _, right = np.linalg.svd(half, full_matrices=False)
    half = left @ right * np.sqrt(pairs)
    return np.vstack([half, -half])


def _regress(points: Array, slopes: Array, weights: Array) -> tuple[Array, Array]:
    """Each cell's slopes at 0, and the symmetric matrix by which they fall."""
    predictors = np.column_stack([np.ones(len(points)), points])
    weighted = predictors.T * weights[:, None]
    coefficients = np.linalg.solve(weighted @ predictors, weighted @ slopes)
    noise = np.vecmat(weights, (slopes - predictors @ coefficients) ** 2) + 1e-30
    # Each mixed derivative is estimated twice, and the smoother slope gives the better estimate.
    trusted = coefficients[:, 1:] * noise[..., None]
    precision = -(trusted + trusted.mT) / (noise[..., None] + noise[:, None])
    total = weights.sum(1, keepdims=True)
    middle = weights @ points / total
    return np.vecmat(weights, slopes) / total + np.matvec(precision, middle), precision
