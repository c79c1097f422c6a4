"""BDF and EDF files, with their + variants.

Read here because MNE resamples channels to one rate, masks BioSemi's flags and drops annotations
that lie past the data, and because edfio loads every channel of a BDF file.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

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

_FIELD_WIDTHS = (16, 80, 8, 8, 8, 8, 8, 80, 8, 32)
_MICROVOLTS = {"v": 1e6, "volt": 1e6, "volts": 1e6, "mv": 1e3, "nv": 1e-3}
_ANNOTATION_LABELS = ("EDF Annotations", "BDF Annotations")
_ANNOTATION = re.compile(rb"([+-]\d+\.?\d*)(?:\x15(\d+\.?\d*))?\x14([^\x00]*)")
_SEEK_WORTH_BYTES = 16_384


@dataclass(frozen=True)
class _Signal:
    position: int
    """Bytes from the start of a record."""
    per_record: int
    gain: float
    offset: float


class EdfRecording(Recording):
    def __init__(self, path: Path) -> None:
        self.path, self.name, self.notes = path, str(path), []
        try:
            self._read_header()
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
        except (ValueError, ZeroDivisionError, OverflowError):
            raise InputError(
                f"{path} does not start with a BDF or EDF header. Copy it again from the original."
            ) from None
        if self._records <= 0:
            raise InputError(f"{path} has a header but no data. Copy it again from the original.")

    def _read_header(self) -> None:
        with self.path.open("rb") as file:
            fixed = file.read(256)
            count = int(_number(fixed[252:256]))
            header = file.read(256 * max(count, 0))
        self._width = 3 if fixed[0] == 0xFF else 2
        self._start, self._seconds = 256 * (count + 1), _number(fixed[244:252])
        if count < 1 or len(header) < 256 * count or not 0 < self._seconds < np.inf:
            raise ValueError
        ends = np.cumsum(_FIELD_WIDTHS) * count
        labels, _, units, *ranges, _, sizes, _ = (
            [header[at : at + width] for at in range(end - width * count, end, width)]
            for width, end in zip(_FIELD_WIDTHS, ends, strict=True)
        )
        self._signals: dict[str, _Signal] = {}
        self._annotation_signals: list[_Signal] = []
        self._record_bytes = 0
        names = [_label(label) for label in labels]
        totals, seen = Counter(names), Counter[str]()
        for name, unit, size, *limits in zip(names, units, sizes, *ranges, strict=True):
            low, high, digital_low, digital_high = map(_number, limits)
            scale = _MICROVOLTS.get(_label(unit).lower(), 1.0)
            gain = scale * (high - low) / ((digital_high - digital_low) or 1)
            signal = _Signal(
                self._record_bytes, int(_number(size)), gain, scale * low - gain * digital_low
            )
            if signal.per_record < 0:
                raise ValueError
            self._record_bytes += signal.per_record * self._width
            if name in _ANNOTATION_LABELS:
                self._annotation_signals.append(signal)
            elif signal.per_record:
                self._signals[name if totals[name] == 1 else f"{name}-{seen[name]}"] = signal
                seen[name] += 1
        self.channels = list(self._signals)
        self._has_gaps = fixed[193:197] == b"DF+D"
        self._count_records(int(_number(fixed[236:244])))

    def _count_records(self, declared: int) -> None:
        self._records, rest = divmod(self.path.stat().st_size - self._start, self._record_bytes)
        held = f"{self._records * self._seconds:g} s"
        if declared > self._records:
            missing = f"{(declared - self._records) * self._seconds:g} s"
            self.notes.append(f"is cut short: {held} were read, and the last {missing} are missing")
        elif declared != self._records or rest:
            self.notes.append(
                f"was not closed properly: the {held} of whole records were read"
                + (", and a last, partial record is missing" if rest else "")
            )

    def rate(self, channel: str) -> float:
        return round(self._signals[channel].per_record / self._seconds, 9)

    def length(self, channel: str) -> int:
        return self._signals[channel].per_record * self._records

    def read(self, channels: Sequence[str], start: int, stop: int) -> np.ndarray:
        signals = [self._signals[channel] for channel in channels]
        values = np.empty((len(signals), stop - start), np.float32)
        for row, signal, digital in zip(
            values, signals, self._digital(signals, start, stop), strict=True
        ):
            row[:] = digital
            row *= np.float32(signal.gain)
            row += np.float32(signal.offset)
        return values

    def steps(self, channel: str) -> Steps:
        signal = self._signals[channel]
        starts, digital = changes(self._digital([signal], *span)[0] for span in self.spans(channel))
        # Converters scale the codes to fill the range; some amplifiers misstate the range instead.
        physical = digital * signal.gain + signal.offset
        whole = np.rint(physical)
        scaled = np.abs(physical - whole).max() <= min(abs(signal.gain), 0.25)
        values = whole if scaled and abs(signal.gain) < 0.99 else digital
        values = values.astype(np.int64) & (0xFFFFFF if self._width == 3 else 0xFFFF)
        return Steps(starts, values, self.length(channel), self.rate(channel))

    def trigger_channels(self) -> list[str]:
        return [
            name for name in self.channels if re.sub(r"-\d+$", "", name).lower() in TRIGGER_NAMES
        ]

    def annotations(self) -> pd.DataFrame:
        rows, clock = [], []
        for signal in self._annotation_signals:
            size = signal.per_record * self._width
            for first in range(0, self._records, 256):
                last = min(first + 256, self._records)
                block, skip, stride = self._bytes(first, last, signal.position, size)
                for at in range(skip, skip + stride * (last - first), stride):
                    lists = _ANNOTATION.findall(block[at : at + size].tobytes())
                    if lists and signal is self._annotation_signals[0]:
                        clock.append(float(lists[0][0]))
                    for time, duration, texts in lists:
                        for text in filter(None, texts.split(b"\x14")):
                            label, _, channel = text.decode(errors="replace").partition("@@")
                            rows.append((float(time), float(duration or 0), label, channel))
        found = pd.DataFrame(rows, columns=ANNOTATION_COLUMNS)
        if self._has_gaps and len(clock) == self._records:
            return self._close_gaps(found, np.array(clock))
        return found.assign(time=found["time"].astype(float) - (clock[0] if clock else 0))

    def _close_gaps(self, found: pd.DataFrame, clock: np.ndarray) -> pd.DataFrame:
        """Annotations of a discontinuous file keep clock time, while its samples do not."""
        times = found["time"].to_numpy(float)
        record = np.maximum(np.searchsorted(clock, times + 1e-9) - 1, 0)
        into = np.minimum(times - clock[record], self._seconds)
        gaps = (np.flatnonzero(np.diff(clock) > self._seconds + 1e-6) + 1) * self._seconds
        pauses = pd.DataFrame({"time": gaps, "duration": 0.0, "label": "boundary", "channel": ""})
        return pd.concat([found.assign(time=record * self._seconds + into), pauses])

    def _digital(self, signals: list[_Signal], start: int, stop: int) -> list[np.ndarray]:
        count = signals[0].per_record
        first, last = start // count, -(-stop // count)
        low = min(signal.position for signal in signals)
        size = max(signal.position for signal in signals) + count * self._width - low
        block, skip, stride = self._bytes(first, last, low, size)
        decoded = []
        for signal in signals:
            # Each sample is the top of a 32-bit word, so one shift also extends its sign.
            at = skip + signal.position - low - (4 - self._width)
            words = np.ndarray((last - first, count), "<i4", block, at, (stride, self._width))
            samples = (words >> 8 * (4 - self._width)).ravel()
            decoded.append(samples[start - first * count : stop - first * count])
        return decoded

    def _bytes(
        self, first: int, last: int, position: int, size: int
    ) -> tuple[np.ndarray, int, int]:
        """The same `size` bytes of several records: a buffer, where they start, their spacing."""
        spare, records = 4, last - first
        offset = self._start + first * self._record_bytes + position
        stride = size
        if self._record_bytes - size < _SEEK_WORTH_BYTES:
            stride, size, records = self._record_bytes, (records - 1) * self._record_bytes + size, 1
        block = np.empty(spare + size * records, np.uint8)
        try:
            with self.path.open("rb") as file:
                for index, piece in enumerate(block[spare:].reshape(records, size)):
                    file.seek(offset + index * self._record_bytes)
                    if file.readinto(piece) != size:
                        raise OSError(0, "it shrank while it was being read")
        except OSError as error:
            raise InputError(f"Cannot read {self.path}: {error.strerror}. Try again.") from None
        return block, spare, stride


def _label(field: bytes) -> str:
    """The format asks for ASCII. Amplifiers on Windows write Latin-1."""
    return field.decode("latin-1").strip(" \0")


def _number(field: bytes) -> float:
    return float(_label(field).replace(",", "."))
