"""The signal as the detector sees it. Nothing here spreads a burst backwards in time."""

import numpy as np
from scipy.signal import butter, sosfilt

from emgdecomp.onsets.settings import DetectionSettings


def condition(signal: np.ndarray, rate: float, settings: DetectionSettings) -> np.ndarray:
    """High-pass a bipolar signal."""
    return high_pass(signal, rate, settings.high_pass)


def high_pass(signal: np.ndarray, rate: float, cutoff: float) -> np.ndarray:
    """Forward third-order Butterworth filter, started in its steady state."""
    sections = butter(3, cutoff, "highpass", fs=rate, output="sos")
    # A high-pass that has always seen the first value is at rest once that value is taken away.
    return sosfilt(sections, signal - signal[0])
