"""A linear correction of the sampler's coordinates, learned from its own draws and gradients.

The first approximation can misjudge a participant's posterior, or how their effects follow a shared
unknown. Since the two move in turn, they would then hold each other back. For a normal posterior,
draws and gradients together give its shape exactly, however few or correlated they are.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from emgdecomp.inference.sampling.chains import Vector

RIDGE = 2.0
"""The first approximation counts as this many draws."""


@dataclass(frozen=True)
class Metric:
    """With s and o standard normal, the shared coordinates are `mean + root @ s`, and a
    participant's own ones are `own_mean + response @ s + own_root @ o`.
    """

    present: NDArray[np.bool_]
    """Shaped (participant, effect): which own coordinates exist."""
    mean: Vector
    root: Vector
    inverse_root: Vector
    own_mean: Vector
    response: Vector
    own_root: Vector
    own_inverse_root: Vector
    """These two are upper triangular, so that a participant's first coordinates move no other."""

    @classmethod
    def identity(cls, shared: int, owner: NDArray[np.intp]) -> "Metric":
        counts = np.bincount(owner)
        present = np.arange(counts.max()) < counts[:, None]
        each = np.tile(np.eye(counts.max()), (len(counts), 1, 1))
        root, response = np.eye(shared), np.zeros((len(owner), shared))
        return cls(
            present, np.zeros(shared), root, root, np.zeros(len(owner)), response, each, each
        )

    def padded(self, own: Vector) -> Vector:
        """From (..., own coordinate) to (..., participant, effect)."""
        found = np.zeros((*own.shape[:-1], *self.present.shape))
        found[..., self.present] = own
        return found

    def standard_shared(self, position: Vector) -> Vector:
        return self.inverse_root @ (position[: len(self.mean)] - self.mean)

    def standard_own(self, own: Vector, shared: Vector) -> Vector:
        offsets = self.padded(own - self.own_mean - self.response @ shared)
        return np.matvec(self.own_inverse_root, offsets)[self.present]

    def shared_move(self, change: Vector) -> Vector:
        """Of all coordinates."""
        return np.concatenate([self.root @ change, self.response @ change])

    def own_move(self, change: Vector) -> Vector:
        return np.matvec(self.own_root, self.padded(change))[self.present]

    def by_shared(self, gradient: Vector) -> Vector:
        return gradient[: len(self.mean)] @ self.root + gradient[len(self.mean) :] @ self.response

    def by_own(self, gradient: Vector) -> Vector:
        return np.vecmat(self.padded(gradient), self.own_root)[self.present]

    def learned(self, positions: Vector, gradients: Vector) -> "Metric":
        """From draws shaped (draw, coordinate)."""
        n = len(self.mean)
        shared, by_shared = positions[:, :n], gradients[:, :n]
        own, by_own = self.padded(positions[:, n:]), self.padded(gradients[:, n:])
        centred = shared - shared.mean(0)
        residual = own
        for _ in range(4):
            covariance = _covariance(residual.swapaxes(0, 1), by_own.swapaxes(0, 1))
            # The gradient has a mean of 0, so adding it takes away noise and nothing else.
            expected = own + np.matvec(covariance, by_own)
            response = _shrunk_regression(centred, expected - expected.mean(0))
            residual = own - np.tensordot(centred, response, (1, 2))
        response = response[self.present]
        by_shared = by_shared + gradients[:, n:] @ response
        of_shared = _covariance(shared, by_shared)
        shift = of_shared @ by_shared.mean(0)
        root = np.linalg.cholesky(of_shared)
        own_root = np.linalg.cholesky(covariance[:, ::-1, ::-1])[:, ::-1, ::-1].copy()
        return Metric(
            self.present,
            shared.mean(0) + shift,
            root,
            np.linalg.inv(root),
            expected.mean(0)[self.present] + response @ shift,
            response @ root,
            own_root,
            np.linalg.inv(own_root),
        )


def _covariance(positions: Vector, gradients: Vector) -> Vector:
    """Of the normal whose gradients best match these, which are shaped (..., draw, coordinate).

    It is the geometric mean of the positions' covariance and the inverse of the gradients'.
    """
    spread, steepness = (
        x.mT @ x + RIDGE * np.eye(x.shape[-1])
        for x in (each - each.mean(-2, keepdims=True) for each in (positions, gradients))
    )
    half, inverse_half = _power(steepness, 0.5), _power(steepness, -0.5)
    return inverse_half @ _power(half @ spread @ half, 0.5) @ inverse_half


def _power(matrices: Vector, exponent: float) -> Vector:
    values, vectors = np.linalg.eigh(matrices)
    return (vectors * values[..., None, :].clip(1e-9) ** exponent) @ vectors.mT


def _shrunk_regression(shared: Vector, own: Vector) -> Vector:
    """Shaped (participant, effect, shared). Each participant's slopes on a shared coordinate are
    shrunk by as much as noise could explain.
    """
    draws, n = shared.shape
    inverse = np.linalg.inv(shared.T @ shared + RIDGE * np.eye(n))
    slopes = np.tensordot(own, shared @ inverse, (0, 0))
    if draws < 2 * n:
        return 0 * slopes
    residuals = own - np.tensordot(shared, slopes, (1, 2))
    # Successive draws are alike, so the noise is more than independent ones would give.
    noise = 2 * (residuals**2).sum((0, 2))[:, None] / (draws - n) * inverse.diagonal()
    return slopes * np.maximum(1 - noise / ((slopes**2).sum(1) + 1e-12), 0)[:, None]
