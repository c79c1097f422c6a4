"""The method of Weindel et al.: a variance threshold, then the integrated profile.

The paper gives the filter and the window but no other numbers. The threshold, the gap and the
search are the defaults of myonset, from the same laboratory; the two least durations are ours.
"""

import numpy as np
from scipy.ndimage import binary_opening

from emgdecomp.onsets.settings import DetectionSettings

# Seconds.
BASELINE = 0.15
WINDOW = 1.5
MIN_RUN = 0.0015
MIN_TIME_ABOVE = 0.005
MIN_GAP = 0.025
SEARCH = 0.05


def integrated_profile(signal: np.ndarray) -> np.ndarray:
    """Running sum of the rectified signal, less the straight line with the same total."""
    rectified = np.abs(signal)
    return np.cumsum(rectified - rectified.mean())


def variance_threshold(
    signal: np.ndarray, rate: float, stimulus: int, settings: DetectionSettings
) -> float:
    rectified = np.abs(signal[max(stimulus - round(BASELINE * rate), 0) : stimulus + 1])
    return float(rectified.mean() + settings.published_threshold * rectified.std())


def find_bursts(
    signal: np.ndarray, rate: float, stimulus: int, settings: DetectionSettings
) -> list[tuple[int, int]]:
    """The first and last sample of each burst in the window around one stimulus."""
    start = max(stimulus - round(BASELINE * rate), 0)
    window = signal[start : stimulus + round(WINDOW * rate)]
    threshold = variance_threshold(signal, rate, stimulus, settings)
    run = np.ones(max(round(MIN_RUN * rate), 1), bool)
    above = np.flatnonzero(binary_opening(np.abs(window) > threshold, run))
    groups = np.split(above, np.flatnonzero(np.diff(above) > MIN_GAP * rate) + 1)
    active = [(g[0], g[-1]) for g in groups if len(g) >= max(round(MIN_TIME_ABOVE * rate), 1)]
    reach = round(SEARCH * rate)
    bursts = []
    for index, (first, last) in enumerate(active):
        earliest = (active[index - 1][1] + first) // 2 if index else 0
        latest = (last + active[index + 1][0]) // 2 if index + 1 < len(active) else len(window)
        low, high = max(first - reach, earliest), min(last + reach, latest)
        profile = integrated_profile(window[low:high])
        onset = min(low + int(profile.argmin()) + 1, first)
        offset = max(low + int(profile.argmax()), last)
        bursts.append((start + onset, start + offset))
    return bursts
