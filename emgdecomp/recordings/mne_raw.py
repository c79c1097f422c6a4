"""Recordings that MNE reads, and MNE objects."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import mne
import numpy as np
import pandas as pd

from emgdecomp.errors import InputError
from emgdecomp.recordings.recording import (
    ANNOTATION_COLUMNS,
    TRIGGER_NAMES,
    Recording,
    Steps,
    changes,
)


class MneRecording(Recording):
    def __init__(self, source: Path | mne.io.BaseRaw) -> None:
        self.notes = []
        if isinstance(source, Path):
            self.name, self._raw = str(source), self._open(source)
        elif isinstance(source, mne.io.BaseRaw):
            self.name, self._raw = "The MNE recording", source
        else:
            raise InputError(f"A recording is a path or an MNE Raw, not {type(source).__name__}.")
        self.channels = list(self._raw.ch_names)

    def _open(self, path: Path) -> mne.io.BaseRaw:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                with mne.utils.catch_logging("warning"):
                    raw = mne.io.read_raw(path)
            except Exception as error:  # MNE's readers raise every kind for a damaged file.
                cause = str(error).strip().split("\n")[0].rstrip(".") or type(error).__name__
                raise InputError(
                    f"MNE cannot read {path}: {cause}. Check the file and those that go with it."
                ) from None
        self.notes += [
            f"has lost markers, says MNE: {str(warning.message).rstrip('.')}"
            for warning in caught
            if "Omitted" in str(warning.message)
        ]
        return raw

    def rate(self, channel: str) -> float:
        return float(self._raw.info["sfreq"])

    def length(self, channel: str) -> int:
        return int(self._raw.n_times)

    def read(self, channels: Sequence[str], start: int, stop: int) -> np.ndarray:
        # MNE scales BrainVision channels to volts even where it types them `misc`.
        units = [self._raw._orig_units.get(channel) or "V" for channel in channels]
        scales = [[1e6 if unit.upper().endswith("V") or unit == "n/a" else 1] for unit in units]
        return (self._data(channels, start, stop) * scales).astype(np.float32, order="C")

    def steps(self, channel: str) -> Steps:
        starts, values = changes(self._data([channel], *span)[0] for span in self.spans(channel))
        values = np.nan_to_num(values)
        # Exports save codes as microvolts, or hundredths of one, which MNE then scales to volts.
        levels = np.unique(values)
        apart = (s for s in (1, 1e6, 1e8) if len(np.unique(np.rint(levels * s))) == len(levels))
        codes = np.rint(values * next(apart, 1)).astype(np.int64) & 0xFFFFFF
        return Steps(starts, codes, self.length(channel), self.rate(channel))

    def trigger_channels(self) -> list[str]:
        kinds = dict(zip(self.channels, self._raw.get_channel_types(), strict=True))
        named = [name for name in self.channels if name.lower() in TRIGGER_NAMES]
        return named or [name for name in self.channels if kinds[name] == "stim"]

    def annotations(self) -> pd.DataFrame:
        found = annotation_table(self._raw.annotations)
        return found.assign(time=found["time"] - self._raw.first_time)

    def _data(self, channels: Sequence[str], start: int, stop: int) -> np.ndarray:
        picks = [self.channels.index(channel) for channel in channels]
        try:
            return self._raw.get_data(picks, start, stop, verbose="error")
        except (OSError, ValueError, RuntimeError, AssertionError) as error:
            raise InputError(f"MNE cannot read {self.name}: {error}. Copy it again.") from None


def annotation_table(annotations: Any) -> pd.DataFrame:
    channels = [names[0] if names else "" for names in annotations.ch_names]
    columns = annotations.onset, annotations.duration, map(str, annotations.description), channels
    rows = list(zip(*columns, strict=True))
    return pd.DataFrame(rows, columns=ANNOTATION_COLUMNS).astype({"time": float, "label": "str"})
