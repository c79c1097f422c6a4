"""The copy of one hand's bursts that leaks into the other hand's electrodes."""

from collections.abc import Mapping
from itertools import permutations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import oaconvolve

from emgdecomp.onsets.arrays import before_responses

REACH = 0.004
"""Seconds by which the copy can be shifted or smeared."""
EXPLAINED = 0.3
"""A copy that is less of the resting hand's power than this cannot pass for a burst."""
LARGEST = 0.6
"""A copy is smaller than its source. Anything larger is a swapped or doubled channel."""
FEWEST_RESPONSES = 3
MOST_RESPONSES = 100


def subtract_cross_talk(
    signals: Mapping[str, np.ndarray], rate: float, responses: Mapping[str, np.ndarray]
) -> dict[str, float]:
    """Clean the high-passed signals in place. Return each one's copy, as a share of its source.

    Only what follows the other hand wave for wave is removed, so a burst of the hand's own stays,
    even during the other's response. `responses` has the seconds at which each hand responded.
    """
    shares, copies = dict.fromkeys(signals, 0.0), {}
    for source, target in permutations(signals, 2):
        times = responses[source][:: len(responses[source]) // MOST_RESPONSES + 1]
        if len(times) < FEWEST_RESPONSES:
            continue
        bursts, mirrored = (before_responses(signals[h], rate, times) for h in (source, target))
        if leak := _fit(bursts, mirrored, round(REACH * rate)):
            weights, shares[target] = leak
            copies[target] = oaconvolve(signals[source], weights[::-1].astype(np.float32), "same")
    for target, copy in copies.items():
        length = min(len(copy), len(signals[target]))
        signals[target][:length] -= copy[:length]
    return shares


def _fit(bursts: np.ndarray, mirrored: np.ndarray, reach: int) -> tuple[np.ndarray, float] | None:
    """The filter from the source's windows to the target's, and its gain; None if there is none."""
    live = (bursts.std(axis=1) > 0) & (mirrored.std(axis=1) > 0)
    if live.sum() < FEWEST_RESPONSES:
        return None
    lagged = sliding_window_view(bursts[live], 2 * reach + 1, axis=1)
    target = left = mirrored[live, reach:-reach]
    for _ in range(3):
        # A window in which the target has a burst of its own counts for little.
        scale = 1 / np.maximum(_size(left), 1e-3 * _size(target))[:, None]
        rows = (lagged * scale[..., None]).reshape(-1, lagged.shape[-1])
        weights = np.linalg.lstsq(rows, (target * scale).ravel(), rcond=0.01)[0]
        left = target - lagged @ weights
    explained = 1 - np.median(_size(left) / _size(target)) ** 2
    gain = float(np.median(_size(target - left) / _size(bursts[live])))
    return (weights, gain) if explained > EXPLAINED and gain < LARGEST else None


def _size(windows: np.ndarray) -> np.ndarray:
    return np.sqrt(np.mean(windows**2, axis=1))
