"""Pareto-smoothed importance sampling (Vehtari, Simpson, Gelman, Yao and Gabry, 2024).

ArviZ smooths one trial at a time in Python, which takes minutes for a set of models; this takes
a block of trials at once, and is tested against it.
"""

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.float64]


def leave_one_out(logp: Array) -> tuple[Array, Array, Array]:
    """From log-likelihoods shaped (trial, draw): each trial's lppd, its elpd_loo and Pareto k."""
    n_draws = logp.shape[1]
    n_tail = int(min(n_draws / 5, 3 * np.sqrt(n_draws)))
    logp = np.sort(logp, axis=1)
    lowest, highest = logp[:, 0], logp[:, -1]
    ratios = np.exp(lowest[:, None] - logp)
    cutoff, tail = ratios[:, n_tail, None], ratios[:, :n_tail][:, ::-1]
    with np.errstate(all="ignore"):
        k, scale = _fit_pareto(tail - cutoff)
        survival = 1 - (np.arange(n_tail) + 0.5) / n_tail
        smoothed = np.minimum(cutoff + scale * np.expm1(-k * np.log(survival)) / k, 1)
        # A tail with no spread is that of a trial whose likelihood the draws hardly change.
        fitted = np.isfinite(k) & (scale > 0)
        weights = np.where(fitted, smoothed, tail)
        # Outside the tail, each ratio times its likelihood is the same: the lowest likelihood.
        weighted = np.where(tail > 0, weights / tail, 1).sum(1) + n_draws - n_tail
    elpd = lowest + np.log(weighted / (weights.sum(1) + ratios[:, n_tail:].sum(1)))
    lppd = highest + np.log(np.exp(logp - highest[:, None]).mean(1))
    return lppd, elpd, np.where(fitted[:, 0], k[:, 0], np.where(cutoff[:, 0] > 0.5, 0, np.inf))


def _fit_pareto(excess: Array) -> tuple[Array, Array]:
    """Shape and scale of each ascending row, by Zhang and Stephens' (2009) estimator."""
    n = excess.shape[1]
    n_grid = 30 + int(np.sqrt(n))
    steps = 1 - np.sqrt(n_grid / (np.arange(n_grid) + 0.5))
    grid = 1 / excess[:, -1:] + steps / (3 * excess[:, int(n / 4 - 0.5), None])
    shapes = np.column_stack([np.log1p(-b[:, None] * excess).mean(1) for b in grid.T])
    profile = n * (np.log(-grid / shapes) - shapes - 1)
    weights = np.exp(profile - profile.max(1, keepdims=True))
    b = (grid * weights).sum(1, keepdims=True) / weights.sum(1, keepdims=True)
    shape = np.log1p(-b * excess).mean(1, keepdims=True)
    return (n * shape + 5) / (n + 10), -shape / b
