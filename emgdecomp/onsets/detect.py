"""Find the EMG bursts of every trial of a recording."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from emgdecomp.onsets import published
from emgdecomp.onsets.filter import condition
from emgdecomp.onsets.settings import DetectionSettings


@dataclass(frozen=True)
class Detection:
    """Times are seconds from the stimulus; sizes are RMS microvolts."""

    bursts: pd.DataFrame
    trials: pd.DataFrame
    quality: pd.DataFrame


@dataclass(frozen=True)
class Trace:
    """Curves to draw, one value per sample. A burst is where `envelope` passes `threshold`."""

    signal: np.ndarray
    envelope: np.ndarray
    threshold: np.ndarray
    profile: np.ndarray


def detect_bursts(
    emg: Mapping[str, np.ndarray], rate: float, trials: pd.DataFrame, settings: DetectionSettings
) -> Detection:
    rows, quality = [], []
    for hand, raw in emg.items():
        signal = condition(raw, rate, settings)
        for trial, sample, rt in zip(trials["trial"], trials["sample"], trials["rt"], strict=True):
            for first, last in published.find_bursts(signal, rate, sample, settings):
                if last > sample and not (first - sample) / rate >= rt:
                    size = signal[first : last + 1].std()
                    rows.append(
                        (trial, hand, (first - sample) / rate, (last - sample) / rate, size)
                    )
        quality.append({"hand": hand})
    bursts = pd.DataFrame(rows, columns=["trial", "hand", "onset", "offset", "size"])
    return Detection(
        bursts.sort_values(["trial", "onset"], ignore_index=True),
        pd.DataFrame({"trial": trials["trial"].to_numpy(), "doubt": 0.0, "problem": ""}),
        pd.DataFrame(quality),
    )


def trace(raw: np.ndarray, rate: float, stimulus: int, settings: DetectionSettings) -> Trace:
    signal = condition(raw, rate, settings)
    baseline = signal[max(stimulus - round(published.BASELINE * rate), 0) : stimulus + 1]
    threshold = np.full(len(signal), published.variance_threshold(baseline, settings))
    return Trace(signal, np.abs(signal), threshold, published.integrated_profile(signal) / rate)
