"""Signs that a recording has been filtered in a way that moves its onsets.

They are read from the signal. A header describes the EEG as often as the EMG, or nothing at all.
"""

import numpy as np
from scipy.signal import periodogram

from emgdecomp.errors import InputError
from emgdecomp.onsets.arrays import before_responses, windows_at
from emgdecomp.onsets.hand import Hand

# Hz. The upper band is one that a recording at the lowest rate still has.
LOWER_BAND, UPPER_BAND = (30, 130), (185, 225)
# Decibels from the lower band to the upper. Unfiltered EMG falls by less than 20.
STEEPEST_BURST, STEEPEST_REST = 33, 20
AROUND_ONSET = (-0.035, 0.005)
RINGING = 0.35
"""How much more of the power may be at the mains frequency around onsets than at rest."""
FEWEST_RESPONSES = 5
_REMEDY = "Use the recording as it was before filtering, or filter only its EEG channels."


def refuse_smeared(name: str, hand: Hand, spans: np.ndarray, onsets: np.ndarray) -> None:
    """`spans` has the stimulus and response of this hand's trials, and `onsets` their bursts'."""
    if hand.activity is None or len(spans) < FEWEST_RESPONSES:
        return
    signal, rate = hand.signal, hand.rate
    rest, burst = (_fall(before_responses(signal, rate, times), rate) for times in spans.T)
    if burst > STEEPEST_BURST and rest > STEEPEST_REST:
        raise InputError(
            f"The EMG of '{name}' has almost nothing above {UPPER_BAND[0]} Hz, as after a low-pass "
            f"filter for EEG, which moves onsets by tens of milliseconds. {_REMEDY}"
        )
    if len(onsets) < FEWEST_RESPONSES:
        return
    resting, starting = (
        windows_at(signal, rate, at, *AROUND_ONSET) for at in (spans[:, 0], onsets)
    )
    ringing, mains = max(
        (_share_at(mains, starting, rate) - _share_at(mains, resting, rate), mains)
        for mains in (50, 60)
    )
    if ringing > RINGING:
        raise InputError(
            f"The EMG of '{name}' rings near {mains} Hz before its bursts, as after a zero-phase "
            f"notch filter, which makes onsets early. {_REMEDY}"
        )


def _fall(windows: np.ndarray, rate: float) -> float:
    """Decibels from the lower band to the upper, in the median window."""
    frequencies, power = periodogram(windows, rate, "blackman")
    lower, upper = (
        power[:, (frequencies >= low) & (frequencies <= high)].mean(axis=1) + 1e-30
        for low, high in (LOWER_BAND, UPPER_BAND)
    )
    return float(10 * np.log10(np.median(lower / upper)))


def _share_at(frequency: float, windows: np.ndarray, rate: float) -> float:
    """The share of the median window's power that one sinusoid explains."""
    phases = 2 * np.pi * frequency * np.arange(windows.shape[1]) / rate
    basis = np.linalg.qr(np.column_stack([np.sin(phases), np.cos(phases)]))[0]
    total = np.sum(windows**2, axis=1) + 1e-30
    return float(np.median(np.sum((windows @ basis) ** 2, axis=1) / total))
