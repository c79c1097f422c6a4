"""Annotations that MNE saved apart from their recording, put on the clock of its samples."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from emgdecomp.errors import InputError
from emgdecomp.recordings.marker_files import Markers
from emgdecomp.recordings.recording import Recording

_AROUND_S = 0.03
_SAME_S = 0.001
_CLEAR = 5
"""A larger step in log power says no more, and may be the end of the recording."""


def from_first_sample(
    markers: Markers,
    onsets: np.ndarray,
    recording: Recording,
    signals: Sequence[np.ndarray],
    rate: float,
    path: Path,
) -> Markers:
    """The markers, moved to count from the first sample. `onsets` are their times as saved.

    Without the recording's date, a file does not say whether its times include `first_samp`:
    those of `raw.annotations` do, and those of a new `Annotations` do not. The EMG tells.
    """
    if markers.annotations is None:
        return markers
    saved, recorded = markers.annotations.orig_time, recording.raw.info["meas_date"]
    shifts = [-recording.raw.first_time]
    if saved is None or saved != recorded:
        shifts.append(0.0)
        if saved and recorded:
            shifts.append(shifts[0] + (saved - recorded).total_seconds())
    shift = shifts[0]
    if np.ptp(shifts) > _SAME_S:
        rises = {each: _rises(signals, rate, onsets + each) for each in shifts}
        shift = max(rises, key=lambda each: rises[each].mean())
        gains = [rises[shift] - rises[each] for each in rises if abs(each - shift) > _SAME_S]
        if any(gain.mean() <= 3 * gain.std() / np.sqrt(len(gain)) for gain in gains):
            raise InputError(
                f"{path} does not say whether its times count from the first sample of "
                f"{recording.name}. Save the stimuli in it too, as annotations of their codes."
            )
    return replace(markers, events=markers.events.assign(time=markers.events["time"] + shift))


def _rises(signals: Sequence[np.ndarray], rate: float, times: np.ndarray) -> np.ndarray:
    """The log of how much livelier the hands are just after each time than just before."""
    reach = round(_AROUND_S * rate)
    samples = np.rint(times * rate).astype(np.int64)[:, None] + np.arange(-reach, reach + 1)
    power = np.sum([np.diff(each.take(samples, mode="clip")) ** 2 for each in signals], axis=0)
    before, after = (np.log(half.mean(axis=1) + 1e-30) for half in np.hsplit(power, 2))
    return np.clip(after - before, -_CLEAR, _CLEAR)
