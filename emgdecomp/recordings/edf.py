"""What MNE loses of a BDF or EDF file, which it otherwise reads like any other.

It resamples slower channels, takes units that it does not know for volts, does not say how much
of a file is missing, drops annotations past the end, and ignores the gaps of a discontinuous file.
"""

import re
from collections.abc import Sequence
from pathlib import Path

import mne
import numpy as np
import pandas as pd

from emgdecomp.errors import InputError
from emgdecomp.recordings.recording import ANNOTATION_COLUMNS, Recording, read_with_mne

_MICRO = [b"u", b"micro", b"\xb5", b"\x83\xca", "µ".encode(), "μ".encode()]
_MICROVOLTS = {b"v": 1e6, b"volt": 1e6, b"volts": 1e6, b"mv": 1e3, b"nv": 1e-3}
_MICROVOLTS |= {prefix + b"v": 1.0 for prefix in _MICRO}
_ANNOTATION = re.compile(rb"([+-]\d+\.?\d*)(?:\x15(\d+\.?\d*))?\x14([^\x00]*)")


class EdfRecording(Recording):
    def __init__(self, path: Path) -> None:
        self._path = path
        raw, self._omitted = self._open()
        super().__init__(raw, str(path))
        self.channels = [name.strip(" \0") for name in raw.ch_names]
        # MNE's own account of the header. Most of its lists leave out the annotation channels.
        self._header = raw._raw_extras[0]
        self._per_record = self._header["n_samps"][self._header["sel"]].tolist()
        self._records = int(self._header["n_records"])
        self._seconds = float(self._header["record_length"][0])
        self._by_rate = {max(self._per_record): raw}
        with path.open("rb") as file:
            header = file.read(self._header["data_offset"])
        units = header[256 + 96 * self._header["nchan"] :]
        self._units = [units[8 * at : 8 * at + 8].strip(b" \0") for at in self._header["sel"]]
        self._has_gaps = header[193:197] == b"DF+D"
        self._check_size(header)

    def _open(self, channels: list[str] | None = None) -> tuple[mne.io.BaseRaw, str]:
        # Without a `stim_channel`, MNE keeps all 24 bits of Status. Latin-1 can decode any byte.
        options = {"stim_channel": None, "encoding": "latin1", "exclude_after_unique": True}
        read = mne.io.read_raw_bdf if self._path.suffix.lower() == ".bdf" else mne.io.read_raw_edf
        return read_with_mne(read, self._path, include=channels, **options)

    def _check_size(self, header: bytes) -> None:
        kind = "bdf" if header[0] == 0xFF else "edf"
        if kind != self._header["subtype"]:
            raise InputError(f"{self.name} holds {kind.upper()}. Rename it to end in .{kind}.")
        if self._records <= 0 or not 0 < self._seconds < np.inf:
            raise InputError(f"{self.name} has no data. Copy it again from the original.")
        declared, held = int(header[236:244].split(b"\0")[0]), self._records * self._seconds
        rest = (self._path.stat().st_size - len(header)) % self._record_edges()[-1]
        if declared > self._records:
            missing = declared * self._seconds - held
            self.note_loss(
                f"is cut short: {held:g} s were read, and the last {missing:g} s are missing"
            )
        elif declared != self._records or rest:
            note = f"was not closed properly: the {held:g} s of whole records were read"
            if rest:
                self.note_loss(f"{note}, and a last, partial record is missing")
            else:
                self.notes.append(note)

    def rate(self, channel: str) -> float:
        return round(self._per_record[self.channels.index(channel)] / self._seconds, 9)

    def length(self, channel: str) -> int:
        return self._per_record[self.channels.index(channel)] * self._records

    def unknown_unit(self, channel: str) -> str | None:
        unit = self._units[self.channels.index(channel)]
        return None if unit.lower() in _MICROVOLTS else unit.decode("latin-1")

    def annotations(self) -> pd.DataFrame:
        spoiled = self._omitted or self._has_gaps
        found = self._all_annotations() if spoiled else super().annotations()
        labels = found["label"].str.encode("latin-1").str.decode("utf-8", "replace")
        return found.assign(label=labels.astype("str"))

    def _source(self, channel: str) -> tuple[mne.io.BaseRaw, int]:
        at = self.channels.index(channel)
        count, names = self._per_record[at], self.raw.ch_names
        if count not in self._by_rate:
            alike = [name for name, n in zip(names, self._per_record, strict=True) if n == count]
            self._by_rate[count] = self._open(alike)[0]
        return self._by_rate[count], self._by_rate[count].ch_names.index(names[at])

    def _is_unitless(self, channel: str) -> bool:
        return False  # A channel whose unit is unknown is never scaled.

    def _microvolts(self, channels: Sequence[str], data: np.ndarray) -> np.ndarray:
        # Corrections know their recording by a checksum of these very bits: keep the arithmetic.
        values = np.empty(data.shape, np.float32)
        for row, channel, scaled in zip(values, channels, data, strict=True):
            gain, offset = self._calibration(channel)
            row[:] = self._digital(channel, scaled)
            row *= np.float32(gain)
            row += np.float32(offset)
        return values

    def _codes(self, channel: str, values: np.ndarray) -> list[np.ndarray]:
        """Converters scale the codes to fill the range; some amplifiers misstate it instead."""
        digital = self._digital(channel, values)
        gain, offset = self._calibration(channel)
        physical = digital * gain + offset
        whole = np.rint(physical)
        scaled = np.abs(physical - whole).max() <= min(abs(gain), 0.25) and abs(gain) < 0.99
        bits = (1 << 8 * self._header["dtype_byte"]) - 1
        return [codes.astype(np.int64) & bits for codes in [whole] * bool(scaled) + [digital]]

    def _digital(self, channel: str, scaled: np.ndarray) -> np.ndarray:
        """The whole numbers in the file, from MNE's volts."""
        at = self.channels.index(channel)
        gain, offset, volts = (self._header[key][at] for key in ("cal", "offsets", "units"))
        digital = scaled * (1 / (gain * volts))
        digital -= offset / gain
        return np.rint(digital, out=digital)

    def _calibration(self, channel: str) -> tuple[float, float]:
        """The gain and offset from the file's whole numbers to microvolts."""
        at = self.channels.index(channel)
        keys = ("physical_min", "physical_max", "digital_min", "digital_max")
        low, high, digital_low, digital_high = (float(self._header[key][at]) for key in keys)
        scale = _MICROVOLTS.get(self._units[at].lower(), 1.0)
        gain = scale * (high - low) / ((digital_high - digital_low) or 1)
        return gain, scale * low - gain * digital_low

    def _record_edges(self) -> np.ndarray:
        """The byte of a record at which each signal begins, and then the record's size."""
        return np.cumsum([0, *self._header["n_samps"]]) * self._header["dtype_byte"]

    def _all_annotations(self) -> pd.DataFrame:
        edges, signals = self._record_edges(), self._header["tal_idx"]
        rows, clock = [], []
        with self._path.open("rb") as file:
            for record, signal in np.ndindex(self._records, len(signals)):
                start, stop = edges[signals[signal] :][:2]
                file.seek(self._header["data_offset"] + record * edges[-1] + start)
                lists = _ANNOTATION.findall(file.read(stop - start))
                if lists and not signal:
                    clock.append(float(lists[0][0]))
                for time, duration, texts in lists:
                    for text in filter(None, texts.split(b"\x14")):
                        label, _, channel = text.decode("latin-1").partition("@@")
                        rows.append((float(time), float(duration or 0), label, channel))
        found = pd.DataFrame(rows, columns=ANNOTATION_COLUMNS).astype({"label": "str"})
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
