"""A recording, which MNE opens and reads whatever its format."""

import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from emgdecomp.errors import InputError, suggest

if TYPE_CHECKING:
    from mne import Annotations
    from mne.io import BaseRaw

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

    def with_values(self, values: np.ndarray) -> "Steps":
        """Another value for each step. Neighbours that are then equal become one step."""
        new = np.r_[True, values[1:] != values[:-1]]
        return Steps(self.starts[new], values[new], self.length, self.rate)


class Recording:
    """An MNE Raw. Signals stay on disk until a span of some channels is read."""

    def __init__(self, raw: "BaseRaw", name: str) -> None:
        self.raw = raw
        self.name = name
        self.channels = list(raw.ch_names)
        self.notes: list[str] = []
        """What is amiss with the file, short of being unreadable."""
        self.losses: list[str] = []
        """Those of the notes that mean that part of the recording is missing."""
        self._steps: dict[str, Steps] = {}

    def note_loss(self, note: str) -> None:
        self.notes.append(note)
        self.losses.append(note)

    def rate(self, channel: str) -> float:
        return float(self.raw.info["sfreq"])

    def length(self, channel: str) -> int:
        return int(self.raw.n_times)

    def read(self, channels: Sequence[str], start: int, stop: int) -> np.ndarray:
        """Channels of one rate as float32 rows of microvolts."""
        return self._microvolts(channels, self._data(channels, start, stop))

    def whole(self, channel: str) -> np.ndarray:
        """A sensor's signal: in microvolts if it is a voltage, and otherwise in its own unit."""
        scale = np.float32(1e-6 if self._is_unitless(channel) else 1)
        return np.concatenate([rows[0] * scale for _, rows in self.scan([channel])])

    def scan(
        self, channels: Sequence[str], multiple: int = 1, triggers: Sequence[str] = ()
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """All that `read` would give, in pieces of a `multiple` of samples.

        MNE decodes every channel of a file in each pass over it. The steps of `triggers` are
        therefore noted on the way, if they have the same rate.
        """
        first = [*channels, *triggers][0]
        length, rate = self.length(first), self.rate(first)
        if length > MAX_SAMPLES:
            raise InputError(
                f"{self.name} has {length:,} samples a channel, past the limit of "
                f"{MAX_SAMPLES:,}. Split it into runs."
            )
        found: dict[str, list] = {name: [] for name in triggers if self.rate(name) == rate}
        step = max(_CHUNK_SAMPLES // multiple, 1) * multiple
        for start in range(0, length, step):
            stop = min(start + step, length)
            data = self._data([*channels, *found], start, stop)
            for pieces, row in zip(found.values(), data[len(channels) :], strict=True):
                at = np.r_[0, np.flatnonzero(row[1:] != row[:-1]) + 1]
                pieces.append((at + start, np.nan_to_num(row[at])))
            yield slice(start, stop), self._microvolts(channels, data[: len(channels)])
        for name, pieces in found.items():
            starts, values = map(np.concatenate, zip(*pieces, strict=True))
            self._steps[name] = Steps(starts, values, length, rate).with_values(values)

    def steps(self, channel: str) -> list[Steps]:
        """The ways in which a trigger channel can be read as whole numbers, the likeliest first."""
        if channel not in self._steps:
            list(self.scan([], triggers=[channel]))
        steps = self._steps[channel]
        readings = self._codes(channel, steps.values)
        return [steps.with_values(codes.astype(np.int64)) for codes in readings]

    def trigger_channels(self, named: str | None = None) -> list[str]:
        """The channel that the study names, or else those whose name or type suggests triggers."""
        if named:
            return [self.find(named)]
        kinds = dict(zip(self.channels, self.raw.get_channel_types(), strict=True))
        usual = [name for name in kinds if re.sub(r"-\d+$", "", name).lower() in TRIGGER_NAMES]
        return usual or [name for name in kinds if kinds[name] == "stim"]

    def annotations(self) -> pd.DataFrame:
        """`ANNOTATION_COLUMNS`, in seconds from the first sample."""
        found = annotation_table(self.raw.annotations)
        return found.assign(time=found["time"] - self.raw.first_time)

    def unknown_unit(self, channel: str) -> str | None:
        """The unit that the file states for a channel, if it is no voltage."""
        unit = self._unit(channel)
        return None if not unit or unit.upper().endswith("V") else unit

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

    def _source(self, channel: str) -> tuple["BaseRaw", int]:
        """The Raw that gives a channel at its own rate, and its place in it."""
        return self.raw, self.channels.index(channel)

    def _data(self, channels: Sequence[str], start: int, stop: int) -> np.ndarray:
        raws, picks = zip(*map(self._source, channels), strict=True)
        try:
            return raws[0].get_data(list(picks), start, stop, verbose="error")
        except (OSError, ValueError, RuntimeError, AssertionError) as error:
            raise InputError(f"MNE cannot read {self.name}: {error}. Copy it again.") from None

    def _unit(self, channel: str) -> str:
        return self.raw._orig_units.get(channel, "")

    def _is_unitless(self, channel: str) -> bool:
        """Whether `read` takes the channel for volts only because nothing says what it is."""
        from mne.io.constants import FIFF

        described = self.raw.info["chs"][self.channels.index(channel)]
        unit = self._unit(channel)
        return unit == "n/a" or (not unit and described["unit"] != FIFF.FIFF_UNIT_V)

    def _microvolts(self, channels: Sequence[str], data: np.ndarray) -> np.ndarray:
        # MNE scales BrainVision channels to volts even where it types them `misc`.
        scales = [1e6 if self.unknown_unit(name) in (None, "n/a") else 1 for name in channels]
        return (data * np.reshape(scales, (-1, 1))).astype(np.float32, order="C")

    def _codes(self, channel: str, values: np.ndarray) -> list[np.ndarray]:
        # Exports save codes as microvolts, or hundredths of one, which MNE then scales to volts.
        levels = np.unique(values)
        apart = (s for s in (1, 1e6, 1e8) if len(np.unique(np.rint(levels * s))) == len(levels))
        return [np.rint(values * next(apart, 1)).astype(np.int64) & 0xFFFFFF]


def read_with_mne(read: Callable[..., Any], path: Path, **options: Any) -> tuple[Any, str]:
    """What one of MNE's readers returns, and its warning if it has left out annotations."""
    import mne

    with warnings.catch_warnings(record=True) as caught, mne.utils.catch_logging("warning"):
        warnings.simplefilter("always")
        try:
            found = read(path, **options)
        except Exception as error:  # MNE's readers raise every kind for a damaged file.
            cause = str(error).strip().split("\n")[0].rstrip(".") or type(error).__name__
            raise InputError(
                f"MNE cannot read {path}: {cause}. Copy it again from the original, with the files "
                "that go with it, or export it again in another format."
            ) from None
    said = (str(warning.message).rstrip(".") for warning in caught)
    return found, next((message for message in said if message.startswith("Omitted")), "")


def annotation_table(annotations: "Annotations") -> pd.DataFrame:
    channels = [names[0] if names else "" for names in annotations.ch_names]
    columns = annotations.onset, annotations.duration, map(str, annotations.description), channels
    rows = list(zip(*columns, strict=True))
    return pd.DataFrame(rows, columns=ANNOTATION_COLUMNS).astype({"time": float, "label": "str"})
