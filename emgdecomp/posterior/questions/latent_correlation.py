"""The correlation between two true values of which each participant has noisy estimates."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.float64]

SPREAD_PRIOR = 3.0
"""The scale of each sd's Rayleigh prior, in rough sds, so that it is nearly flat in the variance.
One that is flat in the sd favours a covariance of 0, and a low reliability is then missed."""
POINTS = (28, 28, 64)
"""Of the grid over the two sds and the correlation."""
NEGLIGIBLE = 1e-5
MOST_ZOOMS = 6
DRAWS = 20_000


@dataclass(frozen=True)
class Population:
    """Independent draws from the posterior."""

    sd: Array
    """Shaped (2, draw)."""
    correlation: Array


def latent_population(estimates: Array, noise: Array, spread: Array) -> Population:
    """The true values are bivariate normal, with flat priors on their means and correlation.

    `estimates` is shaped (participant, 2) and the covariance of their errors (participant, 2, 2).
    With the means integrated out, three unknowns are left, so a grid takes the place of chains.
    """
    estimates = (estimates - np.median(estimates, axis=0)) / spread
    noise = noise / np.outer(spread, spread)
    limits = np.array([[0, 4 * SPREAD_PRIOR], [0, 4 * SPREAD_PRIOR], [-1, 1]])
    for _ in range(MOST_ZOOMS):
        edges = [np.linspace(x[0], x[1], n + 1) for x, n in zip(limits, POINTS, strict=True)]
        first, second, correlation = np.ix_(*((each[1:] + each[:-1]) / 2 for each in edges))
        logp = _log_likelihood(estimates, noise, first**2, second**2, first * second * correlation)
        logp += np.log(first * second) - (first**2 + second**2) / (2 * SPREAD_PRIOR**2)
        mass = np.exp(logp - logp.max())
        mass /= mass.sum()
        narrower = np.array([_occupied(mass, axis, each) for axis, each in enumerate(edges)])
        if (np.ptp(narrower, axis=1) > 0.7 * np.ptp(limits, axis=1)).all():
            break
        limits = narrower
    rng = np.random.default_rng(0)
    chosen = np.searchsorted(mass.cumsum(), (np.arange(DRAWS) + 0.5) / DRAWS)
    draws = [
        each[index] + rng.random(DRAWS) * (each[1] - each[0])
        for each, index in zip(edges, np.unravel_index(chosen, POINTS), strict=True)
    ]
    return Population(np.array(draws[:2]) * spread[:, None], draws[2])


def _occupied(mass: Array, axis: int, edges: Array) -> tuple[float, float]:
    """With a margin, since a coarse grid can miss most of a narrow peak."""
    used = np.flatnonzero(np.moveaxis(mass, axis, 0).sum((1, 2)) > NEGLIGIBLE)
    return edges[max(used[0] - 1, 0)], edges[min(used[-1] + 2, len(edges) - 1)]


def _log_likelihood(
    estimates: Array, noise: Array, first: Array, second: Array, both: Array
) -> Array:
    """For the true values' two variances and their covariance, with the means integrated out."""
    logp, p11, p22, p12, h1, h2 = np.zeros((6, *both.shape))
    for (x, y), own in zip(estimates, noise, strict=True):
        v11, v22, v12 = first + own[0, 0], second + own[1, 1], both + own[0, 1]
        determinant = v11 * v22 - v12**2
        w11, w22, w12 = v22 / determinant, v11 / determinant, -v12 / determinant
        g1, g2 = w11 * x + w12 * y, w12 * x + w22 * y
        logp -= (np.log(determinant) + g1 * x + g2 * y) / 2
        for total, part in (p11, w11), (p22, w22), (p12, w12), (h1, g1), (h2, g2):
            total += part
    determinant = p11 * p22 - p12**2
    explained = (p22 * h1**2 - 2 * p12 * h1 * h2 + p11 * h2**2) / determinant
    return logp + (explained - np.log(determinant)) / 2
