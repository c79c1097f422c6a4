"""The signal as the detector sees it. Nothing here spreads a burst backwards in time."""

import numpy as np
from scipy.signal import butter, sosfilt

from emgdecomp.onsets.arrays import pieces
from emgdecomp.onsets.mains import subtract_hum
from emgdecomp.onsets.settings import DetectionSettings


def condition(signal: np.ndarray, rate: float, settings: DetectionSettings) -> np.ndarray:
    """High-pass a bipolar signal and, unless the method is the published one, remove the hum."""
    filtered = high_pass(signal, rate, settings.high_pass)
    if settings.method == "adaptive":
        subtract_hum(filtered, rate)
    return filtered


def high_pass(signal: np.ndarray, rate: float, cutoff: float) -> np.ndarray:
    """Forward third-order Butterworth filter, started in its steady state."""
    sections = butter(3, cutoff, "highpass", fs=rate, output="sos")
    filtered = np.empty(len(signal), np.float32)
    state = np.zeros((len(sections), 2))
    for piece in pieces(len(signal)):
        # A high-pass that has always seen the first value is at rest once that is taken away.
        filtered[piece], state = sosfilt(sections, signal[piece] - signal[0], zi=state)
    return filtered
