"""Coordinates in which a hierarchical posterior is close to a standard normal.

Take a quadratic approximation of the log-likelihood. Given the spreads, the shared unknowns are
then Gaussian, and so are each participant's effects given those. Each is written as its
conditional mean plus its Cholesky factor times a coordinate, anew for every value of the spreads.
That removes the funnels of both the centred and the non-centred form, whether data are rich or
poor. The map is one-to-one and its Jacobian is counted, so a poor approximation costs only speed.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from emgdecomp.inference.sampling.bounds import Bounds
from emgdecomp.inference.sampling.chains import LogDensity
from emgdecomp.inference.sampling.covariance import Array, Covariance, Index
from emgdecomp.wfpt.elementary import compiled

SPREAD_UNIT = 0.15
"""About the posterior sd of a spread, before its bounds."""


@dataclass(frozen=True)
class Hierarchy:
    """The role of each unknown. Coordinates come in the order spreads, shared, own.

    The spreads include any partial correlations.
    """

    covariance: Covariance
    products: Index
    """Three rows: two effects that the prior ties together, and their entry of its precision."""
    shared: Index
    own: Index
    """Shaped (participant, effect), and -1 where a participant has fewer effects than others."""
    jumping: NDArray[np.bool_]
    """Marks own effects that come first in their rows and share no trials with one another, so
    that the coordinate of each moves that effect alone."""
    spread_bounds: Bounds
    shared_bounds: Bounds
    prior_sd: Array
    """Roughly, of each shared unknown before its bounds."""
    absorbed: Array
    """The last shared unknowns change the likelihood exactly as some mix of own effects does, as
    an intercept does with the participants' intercepts. This is that mix: (participant, effect, n).
    """
    skewed: Index
    """The coordinates whose posterior may be far from symmetric."""
    own_skewed: list[Index]
    """Likewise among own effects, in batches of one for each participant."""

    @property
    def spreads(self) -> Index:
        return self.covariance.positions

    @cached_property
    def ties(self) -> tuple[Index, Index]:
        """`products` of shared and of own effects, as four rows: matrix, row, column and entry."""
        one, other, entry = self.products
        owner, place = np.full(self.size, -1), np.empty(self.size, np.intp)
        place[self.shared] = range(len(self.shared))
        owner[self.own[self.present]], place[self.own[self.present]] = np.nonzero(self.present)
        found = np.array([owner[one].clip(0), place[one], place[other], entry], np.intp)
        return found[:, owner[one] < 0].copy(), found[:, owner[one] >= 0].copy()

    @cached_property
    def all_ties(self) -> Index:
        """As if all own effects, and then the shared ones, had one matrix."""
        shared, own = (ties.copy() for ties in self.ties)
        shared[1:3] += self.own.size
        own[1:3] += own[0] * self.own.shape[1]
        own[0] = 0
        return np.hstack([own, shared])

    @cached_property
    def present(self) -> NDArray[np.bool_]:
        return self.own >= 0

    @cached_property
    def size(self) -> int:
        return len(self.spreads) + len(self.shared) + int((self.own >= 0).sum())

    @cached_property
    def order(self) -> Index:
        """The unknown of each coordinate."""
        return np.concatenate([self.spreads, self.shared, self.own[self.own >= 0]])

    @cached_property
    def coordinate(self) -> Index:
        """Of each unknown."""
        return np.argsort(self.order)

    def split(self, coordinates: Array) -> tuple[Array, Array, Array]:
        first, second = len(self.spreads), len(self.spreads) + len(self.shared)
        own = np.zeros(self.own.shape)
        own[self.present] = coordinates[second:]
        return coordinates[:first], coordinates[first:second], own

    def join(self, spreads: Array, shared: Array, own: Array) -> Array:
        """The vector of unknowns."""
        return np.concatenate([spreads, shared, own[self.present]])[self.coordinate]

    def precisions(self, spreads: Array) -> tuple[Array, Array]:
        """Of the priors of the shared and the own unknowns."""
        shared = np.zeros((1, len(self.shared), len(self.shared)))
        own = ~self.present[..., None] * np.eye(self.own.shape[1])
        entries = self.covariance.precision(spreads)[0]
        for matrices, ties in zip((shared, own), self.ties, strict=True):
            matrices[*ties[:3]] = entries[ties[3]]
        return shared[0], own


@dataclass(frozen=True)
class Point:
    """Unknowns before their bounds."""

    spreads: Array
    shared: Array
    own: Array


@dataclass(frozen=True)
class Curvature:
    """Minus the Hessian of the log posterior, without the priors that the spreads set."""

    shared: Array
    cross: Array
    """Shaped (participant, effect, shared)."""
    own: Array


@dataclass(frozen=True)
class Factors:
    """What depends on the spreads alone. A whitener is the inverse of a Cholesky factor."""

    spreads: Array
    slopes: Array
    bends: Array
    own_whitener: Array
    cross: Array
    own_mean: Array
    shared_whitener: Array
    shared_mean: Array
    """The last four are in whitened units."""
    log_jacobian: float


@dataclass(frozen=True)
class Conditional:
    """The map of the own coordinates, with all others held."""

    hierarchy: Hierarchy
    factors: Factors
    free: Array
    values: Array
    slopes: Array
    bends: Array
    """These four are the shared unknowns before their bounds, and the results of those."""
    own_mean: Array

    def effects(self, own: Array) -> Array:
        padded = self.own_mean.copy()
        padded[self.hierarchy.present] += own
        return np.vecmat(padded, self.factors.own_whitener)

    def unknowns(self, own: Array) -> Array:
        return self.hierarchy.join(self.factors.spreads, self.values, self.effects(own))

    def pull_back(self, gradient: Array) -> Array:
        """From the gradient by all unknowns to that by the own coordinates."""
        h = self.hierarchy
        return np.matvec(self.factors.own_whitener, gradient[h.own] * h.present)[h.present]


class Whitening:
    """With all coordinates at 0, it gives `centre`."""

    def __init__(self, hierarchy: Hierarchy, centre: Point, curvature: Curvature) -> None:
        self.hierarchy, self.centre, self.curvature = hierarchy, centre, curvature
        self._present = hierarchy.own >= 0
        shared, own = hierarchy.precisions(hierarchy.spread_bounds.apply(centre.spreads)[0])
        self._padded = curvature.own + ~self._present[..., None] * np.eye(own.shape[1])
        self._own_pull = np.matvec(curvature.own + own, centre.own)
        self._own_pull += curvature.cross @ centre.shared
        self._shared_pull = (curvature.shared + shared) @ centre.shared
        self._shared_pull += np.tensordot(centre.own, curvature.cross, 2)
        # Own effects respond to a "signal": a shared unknown's power, scaled so that it changes
        # as much as the unknown itself across the posterior, which is how curvature is measured.
        sd = self.shared_sd()
        low, middle, high = (
            hierarchy.shared_bounds.apply(centre.shared + side * sd)[0]
            ** hierarchy.shared_bounds.power
            for side in (-1, 0, 1)
        )
        self.per_power = 2 * sd / (high - low)
        self._signal_offset = centre.shared - middle * self.per_power

    def shared_sd(self) -> Array:
        """Of the shared unknowns before their bounds, at the centre's spreads."""
        return np.linalg.norm(self.factorise(np.zeros(self.hierarchy.size)).shared_whitener, axis=0)

    def factorise(self, coordinates: Array) -> Factors:
        h = self.hierarchy
        free = self.centre.spreads + SPREAD_UNIT * coordinates[: len(h.spreads)]
        spreads, slopes, bends = h.spread_bounds.apply(free)
        precision = h.covariance.precision(spreads)[0]
        own_whitener, own_volume = _whiten(self._padded, h.ties[1], precision)
        cross = own_whitener @ self.curvature.cross
        own_mean = np.matvec(own_whitener, self._own_pull)
        stacked = cross.reshape(-1, len(h.shared))
        marginal = self.curvature.shared - stacked.T @ stacked
        (whitener,), volume = _whiten(marginal[None], h.ties[0], precision)
        mean = whitener @ (self._shared_pull - own_mean.ravel() @ stacked)
        log_jacobian = own_volume + volume + float(np.log(slopes).sum())
        return Factors(
            spreads, slopes, bends, own_whitener, cross, own_mean, whitener, mean, log_jacobian
        )

    def conditional(self, coordinates: Array, factors: Factors | None = None) -> Conditional:
        h, f = self.hierarchy, factors or self.factorise(coordinates)
        shared = coordinates[len(h.spreads) : len(h.spreads) + len(h.shared)]
        free = (f.shared_mean + shared) @ f.shared_whitener
        bounded = h.shared_bounds.apply(free)
        signal = self._signal_offset + self.per_power * bounded[0] ** h.shared_bounds.power
        return Conditional(h, f, free, *bounded, f.own_mean - f.cross @ signal)

    def locate(self, coordinates: Array) -> tuple[Point, Array]:
        """The unknowns, before and after their bounds."""
        h, given = self.hierarchy, self.conditional(coordinates)
        own = coordinates[len(h.spreads) + len(h.shared) :]
        spreads = self.centre.spreads + SPREAD_UNIT * coordinates[: len(h.spreads)]
        return Point(spreads, given.free, given.effects(own)), given.unknowns(own)

    def own_scales(self, factors: Factors, positions: Index) -> Array:
        """How far each of those own effects moves with its coordinate."""
        scales = np.diagonal(factors.own_whitener, axis1=1, axis2=2)
        return self.hierarchy.join(factors.spreads, factors.shared_mean, scales)[positions]

    def log_density(
        self,
        posterior: LogDensity,
        coordinates: Array,
        factors: Factors | None = None,
        hold_spreads: bool = False,
    ) -> tuple[float, Array]:
        """`factors` are those of the coordinates, if known. Held spreads get a gradient of 0."""
        given = self.conditional(coordinates, factors)
        return self.log_density_given(posterior, coordinates, given, hold_spreads)

    def log_density_given(
        self,
        posterior: LogDensity,
        coordinates: Array,
        given: Conditional,
        hold_spreads: bool = False,
    ) -> tuple[float, Array]:
        h, f, own_mean = self.hierarchy, given.factors, given.own_mean
        values, slopes, bends = given.values, given.slopes, given.bends
        _, shared, own = h.split(coordinates)
        logp, gradient = posterior(given.unknowns(coordinates[len(h.spreads) + len(shared) :]))
        logp += f.log_jacobian + float(np.log(slopes).sum())

        by_spreads, by_values, by_effects = h.split(gradient[h.order])
        by_own = np.matvec(f.own_whitener, by_effects)
        by_signal = -by_own.ravel() @ f.cross.reshape(-1, len(shared))
        power = h.shared_bounds.power
        by_values = by_values + by_signal * self.per_power * power * values ** (power - 1)
        by_shared = f.shared_whitener @ (by_values * slopes + bends)
        if hold_spreads:
            return logp, np.concatenate([0 * by_spreads, by_shared, by_own[self._present]])

        # A prior precision adds to one participant's matrix, and through it to the shared one.
        by_precision = np.zeros(h.covariance.entries.shape[1])
        _add_by_precision(by_precision, h.ties[1], f.own_whitener, own, by_own, own_mean)
        through = (f.own_whitener.mT @ f.cross).reshape(-1, len(shared))
        directions = np.hstack([f.shared_whitener @ through.T, f.shared_whitener])
        rows = shared[None], by_shared[None], f.shared_mean[None]
        _add_by_precision(by_precision, h.all_ties, directions[None], *rows)
        pulled = by_shared @ directions[:, : len(through)]
        means = np.vecmat(f.own_mean, f.own_whitener).ravel()
        _, one, other, entry = h.all_ties[:, : h.ties[1].shape[1]]
        by_precision += np.bincount(entry, pulled[one] * means[other], len(by_precision))
        by_spreads = by_spreads + h.covariance.pull_back(f.spreads, by_precision)
        by_spreads = (by_spreads * f.slopes + f.bends) * SPREAD_UNIT
        return logp, np.concatenate([by_spreads, by_shared, by_own[self._present]])


@compiled
def _whiten(matrices: Array, ties: Index, precision: Array) -> tuple[Array, float]:
    """The whitener of each matrix plus its prior's, and the sum of their log determinants."""
    matrices = matrices.copy()
    for k in range(ties.shape[1]):
        matrices[ties[0, k], ties[1, k], ties[2, k]] += precision[ties[3, k]]
    n = matrices.shape[1]
    whiteners, factor = np.zeros(matrices.shape), np.empty((n, n))
    log_determinant = 0.0
    for m in range(len(matrices)):
        whitener = whiteners[m]
        for row in range(n):
            # Row by row, so that every inner loop runs along memory. `factor` is transposed.
            column, inverse = factor[row], whitener[row]
            for k in range(row, n):
                column[k] = matrices[m, row, k]
            inverse[row] = 1.0
            for earlier in range(row):
                weight = factor[earlier, row]
                if weight == 0:
                    continue
                for k in range(np.uint64(row), np.uint64(n)):
                    column[k] -= weight * factor[earlier, k]
                for k in range(np.uint64(earlier + 1)):
                    inverse[k] -= weight * whitener[earlier, k]
            scale = 1 / math.sqrt(column[row])
            for k in range(n):
                column[k] *= scale
                inverse[k] *= scale
            log_determinant += math.log(scale)
    return whiteners, log_determinant


@compiled
def _add_by_precision(
    total: Array,
    ties: Index,
    directions: Array,
    coordinates: Array,
    gradient: Array,
    mean: Array,
) -> None:
    """The derivative of the log density as c d' is added to a Gaussian's precision matrix.

    Each column of `directions[m]` is one c or d, whitened. It changes the Cholesky factor, the mean
    and the Jacobian, which are the three terms below.
    """
    for k in range(ties.shape[1]):
        m, one, other = np.uint64(ties[0, k]), np.uint64(ties[1, k]), np.uint64(ties[2, k])
        along_gradient = along_mean = change = 0.0
        for row in range(directions.shape[1]):
            c, d = directions[m, row, one], directions[m, row, other]
            step = d * gradient[m, row]
            change += c * (coordinates[m, row] * (along_gradient + 0.5 * step) + 0.5 * d)
            along_gradient += step
            along_mean += c * mean[m, row]
        total[ties[3, k]] -= change + along_gradient * along_mean
