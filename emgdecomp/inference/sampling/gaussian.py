"""A hierarchy whose likelihood is a quadratic. Given the spreads, all else is then Gaussian."""

from dataclasses import dataclass

import numpy as np

from emgdecomp.inference.sampling.covariance import Array, Covariance, Index


@dataclass(frozen=True)
class Quadratic:
    """The log density `pull @ x - x @ precision @ x / 2`, in blocks of shared and own unknowns."""

    shared: Array
    cross: Array
    """Shaped (participant, effect, shared)."""
    own: Array
    shared_pull: Array
    own_pull: Array


@dataclass(frozen=True)
class Gaussians:
    """The posterior of all other unknowns, for each of several values of the spreads."""

    log_evidence: Array
    shared_mean: Array
    shared_precision: Array
    own_mean: Array
    own_covariance: Array
    """Given the shared unknowns."""
    response: Array
    """How the own effects' mean moves with the shared unknowns."""


class GaussianHierarchy:
    """`own` is shaped (participant, effect), with -1 where one has fewer effects than others.

    `products` says which two effects each entry of the prior's precision ties together.
    """

    def __init__(
        self, covariance: Covariance, products: Index, shared: Index, own: Index, levels: Array
    ) -> None:
        self.covariance, self.shared, self.own, self._levels = covariance, shared, own, levels
        size = max(shared.max(), own.max(initial=0)) + 1
        owner, place = np.full(size, -1), np.zeros(size, np.intp)
        place[shared] = range(len(shared))
        owner[own[own >= 0]], place[own[own >= 0]] = np.nonzero(own >= 0)
        one, other, entry = products
        ties = np.array([owner[one], place[one], place[other], entry], np.intp)
        self._shared_ties, self._own_ties = ties[1:, ties[0] < 0], ties[:, ties[0] >= 0]
        self._padding = (own < 0)[..., None] * np.eye(own.shape[1])

    def given(self, quadratic: Quadratic, spreads: Array, with_evidence: bool = True) -> Gaussians:
        """`spreads` has a row for each value. Raises `LinAlgError` if one leaves no posterior."""
        q, count = quadratic, len(spreads)
        entries, logs = map(np.array, zip(*map(self.covariance.precision, spreads), strict=True))
        own = np.repeat([q.own + self._padding], count, axis=0)
        own[:, *self._own_ties[:3]] += entries[:, self._own_ties[3]]
        shared = np.repeat([q.shared], count, axis=0)
        shared[:, *self._shared_ties[:2]] += entries[:, self._shared_ties[2]]

        own_covariance = np.linalg.inv(own)
        response, alone = -own_covariance @ q.cross, np.matvec(own_covariance, q.own_pull)
        cross = q.cross.reshape(-1, len(self.shared))
        shared += cross.T @ response.reshape(count, *cross.shape)
        pull = q.shared_pull - alone.reshape(count, len(cross)) @ cross
        mean = np.linalg.solve(shared, pull[..., None])[..., 0]
        evidence = np.full(count, np.nan)
        if with_evidence:
            evidence = logs @ self._levels - _half_log_determinant(own).sum(1)
            evidence += ((alone * q.own_pull).sum((1, 2)) + np.vecdot(pull, mean)) / 2
            evidence -= _half_log_determinant(shared)
        own_mean = alone + np.matvec(response, mean[:, None])
        return Gaussians(evidence, mean, shared, own_mean, own_covariance, response)


def _half_log_determinant(matrices: Array) -> Array:
    return np.log(np.linalg.cholesky(matrices).diagonal(0, -2, -1)).sum(-1)
