"""One participant's trials and signals, as the page may see them.

Nothing here but `condition` gives the stimulus, its code, a factor or correctness, or an
exclusion that rests on them.
"""

import base64
import math
import threading
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from emgdecomp.errors import InputError
from emgdecomp.onsets.corrections.in_force import rows
from emgdecomp.onsets.corrections.log import Burst
from emgdecomp.onsets.corrections.sample import lots
from emgdecomp.onsets.detect import Trace, trace
from emgdecomp.onsets.filter import condition
from emgdecomp.pipeline.cache.digests import digest
from emgdecomp.pipeline.signal_window import Window, read_window
from emgdecomp.pipeline.steps.onsets import Onsets
from emgdecomp.pipeline.study.settings import RESERVED, Study
from emgdecomp.pipeline.study.sources import Sources
from emgdecomp.trials.lost import lost_anyway

BLIND_COLUMNS = ("trial", "rt", "response", "doubt", "problem")
MARGIN = 1.0
"""Seconds read before the stimulus and after the response."""
LEAD_IN = 0.2
"""Seconds of that in which the filters settle, and which are not shown."""
AFTERMATH = 0.4
"""Seconds after the response that still belong to the press."""
UNANSWERED = 1.5
LONGEST_SHOWN = 30.0
OVERVIEW_START = -0.4
OVERVIEW_STEP = 0.002
OVERVIEW_CHUNK = 120.0
"""Seconds of a recording read at a time, so that an overview holds up no trial for long."""

# Open recordings are shared between requests.
_reading = threading.Lock()


@dataclass(frozen=True)
class Signals:
    start: float
    rate: float
    traces: dict[str, Trace]
    forces: dict[str, np.ndarray]

    def index(self, time: float) -> int:
        return max(round((time - self.start) * self.rate), 0)

    def size(self, burst: Burst) -> float | None:
        if burst.offset is None:
            return None
        signal = self.traces[burst.hand].signal
        inside = signal[self.index(burst.onset) : self.index(burst.offset) + 1]
        return round(float(np.sqrt(np.mean(inside**2))), 2) if inside.size else None


class Participant:
    def __init__(self, study: Study, name: str, sources: Sources, marks: Onsets) -> None:
        self.name = name
        self.marks = marks
        self.channels = study.channels_of(name)
        self._study = study
        self._sources = sources
        self._stamps = self._file_stamps()

    @cached_property
    def events(self) -> dict[int, Any]:
        return {event.trial: event for event in rows(self.marks.events)}

    @cached_property
    def lots(self) -> pd.Series:
        return lots(self.marks.events)

    @cached_property
    def lost(self) -> pd.Series:
        return lost_anyway(self.marks.events, self.name, self._study.exclusions)

    @cached_property
    def _bursts(self) -> dict[int, list[Any]]:
        by_trial: dict[int, list[Any]] = {}
        for burst in rows(self.marks.bursts):
            by_trial.setdefault(burst.trial, []).append(burst)
        return by_trial

    def automatic(self, trial: int) -> tuple[Burst, ...]:
        return tuple(
            Burst(
                hand=each.hand, onset=each.onset, offset=known(each.offset), size=known(each.size)
            )
            for each in self._bursts.get(trial, ())
        )

    def event(self, trial: int) -> Any:
        if trial not in self.events:
            raise InputError(f"{self.name} has no trial {trial}.")
        return self.events[trial]

    def anchor(self, trial: int) -> str:
        """Changes if the trial's number, times or hands come to mean another piece of signal."""
        event = self.event(trial)
        return digest([event.recording, event.sample, self.channels])

    def index(self) -> dict[str, Any]:
        """Column by column, which is several times quicker to send than row by row."""
        events, bursts = self.marks.events, self.marks.bursts
        trials = {name: events[name].tolist() for name in BLIND_COLUMNS}
        return {
            "trials": trials | {"lot": self.lots.tolist(), "lost": self.lost.tolist()},
            "bursts": {name: bursts[name].tolist() for name in ("trial", "hand", "onset")},
        }

    def condition(self, trial: int) -> dict[str, str]:
        events, event = self.marks.events, self.event(trial)
        levels = events[events["trial"] == trial].iloc[0]
        shown = {str(name): str(level) for name, level in levels.items() if name not in RESERVED}
        if event.response and event.stimulus:
            shown["response"] = "correct" if event.response == event.stimulus else "error"
        return shown

    def signals(self, trial: int) -> Signals:
        event = self.event(trial)
        before = round(MARGIN * event.rate)
        after = round((_duration(event) + MARGIN) * event.rate)
        window = self._read(event.run, event.sample - before, event.sample + after)
        traces = {
            hand: trace(raw, event.rate, before, self._study.detection)
            for hand, raw in window.emg.items()
        }
        return Signals(-before / event.rate, event.rate, traces, window.force)

    def display(self, trial: int) -> dict[str, Any]:
        event, signals = self.event(trial), self.signals(trial)
        first = round(LEAD_IN * event.rate)
        traces = signals.traces.items()
        during = slice(signals.index(0), signals.index(_duration(event) + AFTERMATH / 4))
        forces = _shares(signals, _duration(event) + AFTERMATH)
        following = self.events.get(trial + 1)
        return {name: getattr(event, name) for name in BLIND_COLUMNS} | {
            "participant": self.name,
            "onset_problem": event.onset_problem,
            "anchor": self.anchor(trial),
            "lost": self.lost[trial],
            "automatic": self.automatic(trial),
            "hands": list(self.channels),
            "rate": event.rate,
            "start": signals.start + first / event.rate,
            "next_stimulus": (following.sample - event.sample) / event.rate
            if following and following.run == event.run
            else None,
            "noise": {hand: _noise(each.signal[first : during.stop]) for hand, each in traces},
            "peak": max(float(np.abs(each.signal[during]).max()) for _, each in traces),
            "signals": {hand: _floats(each.signal[first:]) for hand, each in traces},
            "envelopes": {hand: _floats(each.envelope[first:]) for hand, each in traces},
            "thresholds": {hand: _floats(each.threshold[first:]) for hand, each in traces},
            "forces": {hand: _floats(each[first:]) for hand, each in forces.items()},
        }

    def overview(self) -> dict[str, Any]:
        """The responding hand's activity in each trial, from 0 at rest to 255, on a log scale."""
        events = self.marks.events
        answered = events[events["rt"].notna()]
        chunks = answered["sample"] // (answered["rate"] * OVERVIEW_CHUNK)
        levels = {}
        for _, chunk in answered.groupby(["run", chunks]):
            trials = rows(chunk)
            run, rate = trials[0].run, trials[0].rate
            start = trials[0].sample - round(2 * MARGIN * rate)
            stop = max(each.sample + round((_duration(each) + MARGIN) * rate) for each in trials)
            for hand, raw in self._read(run, start, stop).emg.items():
                signal = condition(raw, rate, self._study.detection)
                rest = 1.5 * _noise(signal)
                for event in (each for each in trials if each.response == hand):
                    times = np.arange(OVERVIEW_START, _duration(event) + AFTERMATH, OVERVIEW_STEP)
                    edges = event.sample - start + np.rint(times * rate).astype(int)
                    peaks = np.maximum.reduceat(
                        np.abs(signal[edges[0] : edges[-1] + 1]), edges - edges[0]
                    )
                    level = np.log(np.clip(peaks / rest, 1, 40)) * (255 / math.log(40))
                    levels[event.trial] = base64.b64encode(level.astype(np.uint8)).decode()
        axis = {"start": OVERVIEW_START, "step": OVERVIEW_STEP}
        return {"participant": self.name, **axis, "levels": levels}

    def _read(self, run: int, start: int, stop: int) -> Window:
        if self._file_stamps() != self._stamps:
            raise InputError(
                f"A recording of {self.name} has been changed or moved since the review began. "
                "Stop the review and start it again."
            )
        with _reading:
            return read_window(self._study, self._sources, run, start, stop)

    def _file_stamps(self) -> list[tuple[int, float]]:
        found = (path.stat() for path in self._sources.recordings if path.exists())
        return [(status.st_size, status.st_mtime) for status in found]


def known(value: float) -> float | None:
    return None if math.isnan(value) else value


def _duration(event: Any) -> float:
    return UNANSWERED if math.isnan(event.rt) else min(event.rt, LONGEST_SHOWN)


def _noise(signal: np.ndarray) -> float:
    """The standard deviation at rest, from the median, which a burst hardly moves."""
    return max(float(np.median(np.abs(signal))) / 0.6745, 1e-3)


def _shares(signals: Signals, until: float) -> dict[str, np.ndarray]:
    """Force from 0 to 1 within each trial: its size would give away a force condition."""
    own = slice(signals.index(0), signals.index(until))
    pressed = {hand: force - force[own.start] for hand, force in signals.forces.items()}
    low = min((force[own].min() for force in pressed.values()), default=0)
    high = max((force[own].max() for force in pressed.values()), default=0)
    return {
        hand: np.clip((force - low) / (high - low or 1), 0, 1) for hand, force in pressed.items()
    }


def _floats(values: np.ndarray) -> str:
    return base64.b64encode(values.astype("<f4").tobytes()).decode()
