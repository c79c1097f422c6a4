"""A stretch of a participant's signals, for a person to look at."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from emgdecomp.pipeline.study.settings import Study
from emgdecomp.pipeline.study.sources import Sources
from emgdecomp.recordings.formats import open_recording
from emgdecomp.recordings.recording import Recording
from emgdecomp.recordings.signals import emg_rate, read_span


@dataclass(frozen=True)
class Window:
    emg: dict[str, np.ndarray]
    """Each hand's unfiltered signal, in microvolts."""
    force: dict[str, np.ndarray]
    """Of the hands that have a force channel, at the same samples."""
    rate: float


def read_window(study: Study, sources: Sources, run: int, start: int, stop: int) -> Window:
    """Samples `start` to `stop` of a run (from 1). Past its ends, the last value is held."""
    study = study.with_hands_swapped() if sources.swapped else study
    source = sources.recordings[run - 1]
    recording = _kept_open(source) if isinstance(source, Path) else open_recording(source)
    rate = emg_rate(recording, study.channels)
    emg = {hand: read_span(recording, pair, start, stop) for hand, pair in study.channels.items()}
    force = {}
    for hand, response in study.responses.items():
        if response.force:
            ratio = recording.rate(recording.find(response.force.channel)) / rate
            at = np.rint(np.arange(start, stop) * ratio).astype(int)
            force[hand] = read_span(recording, [response.force.channel], at[0], at[-1] + 1)[
                at - at[0]
            ]
    return Window(emg, force, rate)


@lru_cache(maxsize=8)
def _kept_open(path: Path) -> Recording:
    return open_recording(path)
