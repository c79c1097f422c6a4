"""One hand's signal, made ready for the adaptive method, and the figures of its quality."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d

from emgdecomp.onsets.activity import Activity, measure_activity
from emgdecomp.onsets.arrays import before_responses, in_rows
from emgdecomp.onsets.cross_talk import subtract_cross_talk
from emgdecomp.onsets.filter import high_pass
from emgdecomp.onsets.mains import Hum, subtract_hum
from emgdecomp.onsets.settings import DetectionSettings

WORKING_RATE = 2048
"""Surface EMG lies below 500 Hz, so faster recordings are averaged down to about this rate."""
FLAT = 0.04
"""Seconds without any change that mean a dead or saturated amplifier."""
FAINT = 0.036
"""Seconds that a small partial burst lasts."""


@dataclass(frozen=True)
class Hand:
    signal: np.ndarray
    rate: float
    pooled: int
    """How many recorded samples make one of `signal`."""
    live: np.ndarray
    hum: Hum
    activity: Activity | None
    burst: float
    """Median RMS before this hand's responses; NaN if it gave none."""
    other_hand: float
    """The same before the other hand's responses."""
    baseline: float
    cross_talk: float
    """The share of the other hand's signal that leaked into this one, and has been removed."""

    @property
    def typical_burst(self) -> float:
        """A hand that never responds is taken to have bursts 40 dB above its baseline."""
        return 100 * self.baseline if np.isnan(self.burst) else self.burst

    @property
    def snr_db(self) -> float:
        return float(20 * np.log10(self.burst / self.baseline)) if self.burst > 0 else np.nan

    def seconds(self, samples: np.ndarray) -> np.ndarray:
        """The times of the nearest recorded samples."""
        return np.rint(samples * self.pooled + (self.pooled - 1) / 2) / (self.rate * self.pooled)

    def is_live(self, spans: np.ndarray) -> np.ndarray:
        """Whether there is a signal all through each span of seconds."""
        dead = np.concatenate([[-1], np.flatnonzero(~self.live), [len(self.live)]])
        start, stop = np.searchsorted(dead, spans.T * self.rate)
        return (start == stop) & (start < len(dead)) & (self.activity is not None)

    def faint_activity(self, spans: np.ndarray, events: np.ndarray) -> np.ndarray:
        """The most power, in baselines, kept up within each span of seconds away from `events`."""
        if self.activity is None:
            return np.zeros(len(spans))
        frame_rate = self.activity.frame_rate
        power = np.minimum(self.activity.power, 8)
        for start, stop in (
            ((events + np.array([-0.5, 1]) * FAINT) * frame_rate).astype(int).clip(0)
        ):
            power[start:stop] = 1
        kept_up = uniform_filter1d(power, round(FAINT * frame_rate), output=power)
        frames = (spans * frame_rate).astype(int).clip(0, len(power) - 1)
        return np.maximum.reduceat(kept_up, frames.ravel())[::2]

    def quality(self) -> dict[str, float]:
        return {
            "baseline": self.baseline,
            "mains": self.hum.size,
            "mains_frequency": self.hum.frequency,
            "burst": self.burst,
            "other_hand": self.other_hand,
            "snr_db": self.snr_db,
            "cross_talk": self.cross_talk,
        }


def prepare_hands(
    emg: Mapping[str, np.ndarray],
    rate: float,
    responses: Mapping[str, np.ndarray],
    settings: DetectionSettings,
) -> dict[str, Hand]:
    """`responses` has the seconds at which each hand responded."""
    pooled = max(round(rate / WORKING_RATE), 1)
    rate /= pooled

    def filtered(raw: np.ndarray) -> tuple[np.ndarray, np.ndarray, Hum]:
        if pooled > 1:
            raw = in_rows(raw, pooled).mean(axis=1, dtype=float)
        rows = in_rows(raw, round(FLAT * rate))
        live = np.ones(len(raw), bool)
        in_rows(live, rows.shape[1])[(rows == rows[:, :1]).all(axis=1)] = False
        signal = high_pass(raw, rate, settings.high_pass)
        return signal, live, subtract_hum(signal, rate)

    def measured(name: str) -> Hand:
        signal, live, hum = clean[name]
        activity = measure_activity(signal, rate, live)
        others = np.concatenate([[], *(times for hand, times in responses.items() if hand != name)])
        own, other = (_size_before(signal, rate, times) for times in (responses[name], others))
        baseline = np.nan if activity is None else float(np.median(activity.baseline[::20]))
        return Hand(signal, rate, pooled, live, hum, activity, own, other, baseline, leaks[name])

    with ThreadPoolExecutor() as threads:
        clean = dict(zip(emg, threads.map(filtered, emg.values()), strict=True))
        leaks = subtract_cross_talk({name: clean[name][0] for name in emg}, rate, responses)
        return dict(zip(emg, threads.map(measured, emg), strict=True))


def _size_before(signal: np.ndarray, rate: float, responses: np.ndarray) -> float:
    sizes = before_responses(signal, rate, responses).std(axis=1)
    return float(np.median(sizes)) if len(sizes) else np.nan
