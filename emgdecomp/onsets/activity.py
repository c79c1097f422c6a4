"""The variance threshold of the adaptive method: where a muscle is more active than at rest."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import percentile_filter, uniform_filter1d
from scipy.signal import butter, sosfilt

from emgdecomp.onsets.arrays import PIECE, in_rows, pieces
from emgdecomp.onsets.whitening import ORDER, lag_covariance, whitener, with_floor

# Seconds.
FRAME = 0.002
BLOCK = 0.04
SMOOTHING = 0.012
NEAR = 0.6
FAR = 4.0

BAND = (50.0, 350.0)
CLEARLY_ACTIVE = 25.0
"""Blocks with this many times the power of the quiet ones within FAR are no part of a baseline."""
EDGE = 0.6
"""A stretch that passes the threshold reaches as far as this share of the threshold's power."""


@dataclass(frozen=True)
class Activity:
    """One hand's power in frames of `step` samples. Ranges of frames leave out their `stop`."""

    step: int
    frame_rate: float
    power: np.ndarray
    """Power of the whitened signal in the EMG band, in units of the running baseline."""
    baseline: np.ndarray
    """The running baseline, in RMS microvolts."""
    raw_power: np.ndarray
    """Mean square of the signal before whitening."""

    @cached_property
    def smoothed(self) -> np.ndarray:
        """With one more frame at the end, so that any `stop` is an index."""
        return np.append(self._smooth(self.power), np.float32(0))

    def stretches(self, threshold: float) -> tuple[np.ndarray, np.ndarray]:
        """The start and stop of each stretch whose amplitude passes the threshold."""
        edge = EDGE * threshold**2
        # Without a ceiling, smoothing would widen a large burst more than a small one.
        inside = self._smooth(np.minimum(self.power, 3 * edge)) > edge
        changes = np.flatnonzero(np.diff(inside, prepend=False, append=False))
        passes = np.maximum.reduceat(self.smoothed, changes)[::2] > threshold**2
        return changes[::2][passes], changes[1::2][passes]

    def evidence(self, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
        """Power above the baseline, in baselines times seconds."""
        return (self._profile[stop] - self._profile[start]) / self.frame_rate

    def reach(self, start: np.ndarray, stop: np.ndarray, share: float | np.ndarray) -> np.ndarray:
        """The frame by which a share of the evidence has passed."""
        target = self._profile[start] + share * (self._profile[stop] - self._profile[start])
        return np.clip(np.searchsorted(self._profile, target), start + 1, stop)

    def size(self, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
        """RMS microvolts."""
        return np.sqrt((self._raw_total[stop] - self._raw_total[start]) / (stop - start).clip(1))

    def energy(self, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
        """Above the baseline, in squared microvolts times seconds."""
        excess = self.size(start, stop) ** 2 - self.baseline[start] ** 2
        return excess * (stop - start) / self.frame_rate

    def lowest(self, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
        """The least smoothed power."""
        return np.minimum.reduceat(self.smoothed, np.column_stack([start, stop]).ravel())[::2]

    def _smooth(self, power: np.ndarray) -> np.ndarray:
        return uniform_filter1d(power, round(SMOOTHING * self.frame_rate))

    @cached_property
    def _profile(self) -> np.ndarray:
        return np.cumulative_sum(np.maximum(self.power - 1, 0), dtype=float, include_initial=True)

    @cached_property
    def _raw_total(self) -> np.ndarray:
        return np.cumulative_sum(self.raw_power, dtype=float, include_initial=True)


def measure_activity(signal: np.ndarray, rate: float, live: np.ndarray) -> Activity | None:
    """None if the amplifier gave no signal to speak of; `live` marks the samples where it did."""
    step = max(round(FRAME * rate), 1)
    per_block = round(BLOCK * rate / step)
    usable = np.flatnonzero(in_rows(live, step * per_block).all(axis=1))
    if len(usable) < NEAR / BLOCK:
        return None
    frames = in_rows(signal, step)
    raw_power = np.concatenate([_mean_square(frames[piece]) for piece in pieces(len(frames))])
    raw_blocks = in_rows(raw_power, per_block).mean(axis=1)[usable]
    resting = usable[raw_blocks <= 2 * np.quantile(raw_blocks, 0.6)]
    sample = in_rows(signal, step * per_block)[resting[:: len(resting) // 1000 + 1]]
    weights = whitener(with_floor(lag_covariance(sample).mean(axis=0)))
    power = _whitened_power(signal, rate, weights, step)

    block_power = in_rows(power, per_block).mean(axis=1)[usable]
    calm = block_power <= CLEARLY_ACTIVE * percentile_filter(block_power, 25, round(FAR / BLOCK))
    near = uniform_filter1d(percentile_filter(block_power[calm], 45, round(NEAR / BLOCK)), 5)
    centres = (usable[calm] + 0.5) * per_block
    by_block = np.interp(np.arange(per_block / 2, len(power) + per_block, per_block), centres, near)
    microvolts = np.median(raw_blocks[calm] / block_power[calm])
    baseline = np.repeat(by_block.astype(np.float32), per_block)[: len(power)]
    return Activity(step, rate / step, power / baseline, np.sqrt(microvolts * baseline), raw_power)


def _whitened_power(signal: np.ndarray, rate: float, weights: np.ndarray, step: int) -> np.ndarray:
    power = np.empty(len(signal) // step, np.float32)
    sections, weights = _band(rate), weights.astype(np.float32)
    state, past = np.zeros((len(sections), 2), np.float32), np.zeros(ORDER, np.float32)
    for frames in pieces(len(power), PIECE // step):
        samples = np.append(past, signal[frames.start * step : frames.stop * step])
        banded, state = sosfilt(sections, np.correlate(samples, weights), zi=state)
        power[frames], past = _mean_square(in_rows(banded, step)), samples[-ORDER:]
    return power


def _band(rate: float) -> np.ndarray:
    """Leaves out the slow swing after a burst, which would join it to the next. It cannot ring."""
    sections = [butter(1, BAND[0], "highpass", fs=rate, output="sos")] * 2
    if rate > 2.5 * BAND[1]:
        sections.append(butter(1, BAND[1], fs=rate, output="sos"))
    return np.vstack(sections).astype(np.float32)


def _mean_square(rows: np.ndarray) -> np.ndarray:
    return np.square(rows) @ np.full(rows.shape[1], 1 / rows.shape[1], rows.dtype)
