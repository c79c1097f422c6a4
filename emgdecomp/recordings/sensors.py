"""Stimulus times from a photodiode, and responses from force channels."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from emgdecomp.errors import InputError
from emgdecomp.recordings.recording import Recording
from emgdecomp.recordings.settings import ForceSettings, StimulusSettings

_DARK_S, _EARLIEST_S, _LATEST_S = -0.06, -0.02, 0.2
_HELD_S = 0.003


def screen_delays(recording: Recording, channel: str, times: np.ndarray) -> np.ndarray:
    """Seconds from each trigger until the photodiode is halfway through its step; NaN if never."""
    name = recording.find(channel)
    rate, signal = recording.rate(name), recording.whole(name)
    lags = np.arange(round(_DARK_S * rate), round(_LATEST_S * rate))
    samples = np.rint(times * rate).astype(int)[:, None] + lags
    windows = signal[np.clip(samples, 0, len(signal) - 1)]
    before = lags < _EARLIEST_S * rate
    change = np.abs(windows - np.median(windows[:, before], axis=1, keepdims=True))
    noise, step = (np.median(change[:, part].max(axis=1)) for part in (before, ~before))
    if not step > 3 * noise:
        raise InputError(
            f"{recording.name}: the photodiode '{channel}' shows no step within "
            f"{1000 * _LATEST_S:.0f} ms of the stimulus triggers. Check 'stimuli.photodiode', or "
            "give 'stimuli.delay' instead."
        )
    lit = change > step / 2
    first = lit.argmax(axis=1)
    delays = samples[np.arange(len(times)), first] / rate - times
    return np.where(lit.any(axis=1) & ~before[first], delays, np.nan)


def with_force_responses(
    trials: pd.DataFrame,
    recording: Recording,
    forces: Mapping[str, ForceSettings],
    stimuli: StimulusSettings,
) -> pd.DataFrame:
    """The response is the first threshold to be crossed, and held, before the next stimulus."""
    trials = trials.copy()
    times = trials["time"].to_numpy()
    for hand, force in forces.items():
        name = recording.find(force.channel)
        rate, signal = recording.rate(name), recording.whole(name)
        signal -= np.median(signal[:: max(round(rate / 100), 1)])
        thresholds = np.array([_threshold(force, stimuli.codes[code]) for code in trials["code"]])
        crossed = np.full(len(trials), np.inf)
        for threshold in np.unique(thresholds):
            pressed = signal >= threshold if threshold > 0 else signal <= threshold
            starts, stops = (
                np.flatnonzero(np.diff(pressed, prepend=False, append=False)).reshape(-1, 2).T
            )
            own = thresholds == threshold
            held = stops - starts >= _HELD_S * rate
            starts, stops = np.r_[starts[held] / rate, np.inf], np.r_[stops[held] / rate, np.inf]
            following = np.searchsorted(stops, times[own], "right")
            crossed[own] = starts[following]
        early = crossed <= times
        trials.loc[early & (trials["problem"] == ""), "problem"] = "pressed before the stimulus"
        answered = ~early & (crossed < trials["end"])
        if len(trials) >= 10 and not answered.any():
            raise InputError(
                f"{recording.name}: '{force.channel}' never passes its threshold after a stimulus. "
                f"It ranges from {signal.min():.4g} to {signal.max():.4g} about its resting level. "
                f"Correct 'responses.{hand}.force.threshold'."
            )
        first = answered & ~(trials["rt"] <= crossed - times)
        trials.loc[first, "response"] = hand
        trials.loc[first, "rt"] = (crossed - times)[first]
    return trials


def _threshold(force: ForceSettings, levels: Mapping[str, str]) -> float:
    given = force.threshold
    assert given is not None
    return given[levels[force.by or ""]] if isinstance(given, dict) else given
