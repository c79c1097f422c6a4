"""What we ask of a recording, whatever its format."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from emgdecomp.errors import InputError, suggest

TRIGGER_NAMES = ("status", "trigger", "triggers", "trig", "sti 014", "sti101", "stim")
ANNOTATION_COLUMNS = ["time", "duration", "label", "channel"]
PAUSED = "recording paused"
MAX_SAMPLES = 400_000_000
_CHUNK_SAMPLES = 1 << 16


@dataclass(frozen=True)
class Stretch:
    """Seconds of a recording in which no trial can be trusted."""

    start: float
    stop: float
    reason: str


@dataclass(frozen=True)
class Steps:
    """A trigger channel as the samples at which it changes, and its value from each."""

    starts: np.ndarray
    values: np.ndarray
    length: int
    rate: float

    @property
    def durations(self) -> np.ndarray:
        return np.diff(self.starts, append=self.length)


class Recording(ABC):
    """An opened recording. Signals stay on disk until a span of some channels is read."""

    name: str
    channels: list[str]
    notes: list[str]
    """What is amiss with the file, short of being unreadable."""

    @abstractmethod
    def rate(self, channel: str) -> float: ...

    @abstractmethod
    def length(self, channel: str) -> int: ...

    @abstractmethod
    def read(self, channels: Sequence[str], start: int, stop: int) -> np.ndarray:
        """Channels of one rate as float32 rows; voltages in microvolts."""

    @abstractmethod
    def steps(self, channel: str) -> Steps: ...

    @abstractmethod
    def trigger_channels(self) -> list[str]: ...

    @abstractmethod
    def annotations(self) -> pd.DataFrame:
        """`ANNOTATION_COLUMNS`, in seconds from the first sample."""

    def find(self, channel: str) -> str:
        """The recording's own spelling of a channel's name."""
        if channel in self.channels:
            return channel
        alike = [name for name in self.channels if name.casefold() == channel.casefold()]
        if len(alike) == 1:
            return alike[0]
        if f"{channel}-1" in self.channels:
            raise InputError(
                f"{self.name} has several channels labelled '{channel}'. In the study file, call "
                f"the first '{channel}-0', the second '{channel}-1', and so on."
            )
        raise InputError(
            f"{self.name} has no channel '{channel}'. Correct the study file. "
            + suggest(channel, self.channels)
        )

    def spans(self, channel: str, multiple: int = 1) -> Iterator[tuple[int, int]]:
        """The whole of a channel, in pieces that stay in the processor's cache."""
        length, step = self.length(channel), max(_CHUNK_SAMPLES // multiple, 1) * multiple
        if length > MAX_SAMPLES:
            raise InputError(
                f"{self.name} has {length:,} samples a channel, past the limit of "
                f"{MAX_SAMPLES:,}. Split it into runs."
            )
        return ((start, min(start + step, length)) for start in range(0, length, step))

    def whole(self, channel: str) -> np.ndarray:
        return np.concatenate([self.read([channel], *span)[0] for span in self.spans(channel)])


def changes(pieces: Iterator[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Where a signal, given piece by piece, takes a new value; and those values."""
    starts, values, done, last = [], [], 0, None
    for piece in pieces:
        at = np.flatnonzero(piece[1:] != piece[:-1]) + 1
        if last is None or piece[0] != last:
            at = np.r_[0, at]
        starts.append(at + done)
        values.append(piece[at])
        done, last = done + len(piece), piece[-1]
    return np.concatenate(starts), np.concatenate(values)
