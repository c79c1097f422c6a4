"""Effective sample size and R-hat (Vehtari, Gelman, Simpson, Carpenter and Bürkner, 2021).

ArviZ takes one quantity at a time in Python, which costs a large study more than a tenth of its
fit; this takes them together, and is tested against it. Draws are shaped (chain, draw, quantity).
"""

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.special import ndtri

type Array = NDArray[np.float64]

AT_A_TIME = 200_000
"""Numbers, which then stay in the processor's cache."""


def mixing(draws: Array) -> tuple[Array, Array]:
    """Bulk effective sample size and rank-normalised R-hat; NaN where a draw is."""
    ess, r_hat = np.full((2, draws.shape[2]), np.nan)
    known = np.flatnonzero(~np.isnan(draws).any((0, 1)) & (draws.shape[1] >= 4))
    step = max(AT_A_TIME // (draws.shape[0] * draws.shape[1]), 1)
    with np.errstate(invalid="ignore", divide="ignore"):
        for first in range(0, len(known), step):
            some = known[first : first + step]
            halves = _halves(draws[..., some])
            normal = _normal_scores(halves)
            folded = _normal_scores(abs(halves - np.median(halves, (1, 2), keepdims=True)))
            ess[some], r_hat[some] = _ess(normal), np.fmax(_r_hat(normal), _r_hat(folded))
    return ess, r_hat


def split_r_hat(draws: Array) -> Array:
    """Without ranks, which is quicker for the many values of participants."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return _r_hat(_halves(draws))


def _halves(draws: Array) -> Array:
    """Shaped (quantity, half of a chain, draw)."""
    half = draws.shape[1] // 2
    return np.concatenate([draws[:, :half], draws[:, -half:]]).transpose(2, 0, 1).copy()


def _normal_scores(halves: Array) -> Array:
    """Equal draws, as after a refused move, share their mean rank."""
    pooled = halves.reshape(len(halves), -1)
    n, order = pooled.shape[1], pooled.argsort(1)
    starts_run = np.diff(np.take_along_axis(pooled, order, 1), prepend=-np.inf) != 0
    first = np.flatnonzero(starts_run)
    lengths = np.diff(first, append=pooled.size)
    scores = ndtri((np.arange(2 * n - 1) / 2 + 1 - 3 / 8) / (n + 1 / 4))
    found = np.empty(pooled.shape)
    ordered = scores[2 * (first % n) + lengths - 1].repeat(lengths)
    np.put_along_axis(found, order, ordered.reshape(pooled.shape), 1)
    return found.reshape(halves.shape)


def _r_hat(halves: Array) -> Array:
    n = halves.shape[2]
    return np.sqrt((n - 1) / n + halves.mean(2).var(1, ddof=1) / halves.var(2, ddof=1).mean(1))


def _ess(halves: Array) -> Array:
    """By Geyer's initial monotone sequence of paired autocorrelations."""
    count, chains, n = halves.shape
    means, length = halves.mean(2), fft.next_fast_len(2 * n, real=True)
    spectrum = fft.rfft(halves - means[..., None], length)
    covariance = fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(1), length)[:, :n] / n
    total = covariance[:, :1] + means.var(1, ddof=1)[:, None]
    correlation = 1 - (covariance[:, :1] * n / (n - 1) - covariance) / total
    correlation[:, 0] = 1.0
    last = max((n - 3) // 2, 0)
    even = correlation[:, : 2 * last + 1 : 2]
    pairs = even + correlation[:, 1 : 2 * last + 2 : 2]
    end = np.append(pairs[:, :-1] > 0, np.zeros((count, 1), bool), 1).argmin(1)
    summed = (np.minimum.accumulate(pairs, 1) * (np.arange(last + 1) < end[:, None])).sum(1)
    further, pair = even[range(count), end], pairs[range(count), end]
    time = 2 * summed - 1 + np.where((further > 0) | (pair >= 0), further, 0)
    ess = chains * n / np.maximum(time, 1 / np.log10(chains * n))
    return np.where(total[:, 0] > 0, ess, chains * n)
