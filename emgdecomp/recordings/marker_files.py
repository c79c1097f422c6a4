"""Marker files of BrainVision, myonset and MNE, read and written."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from emgdecomp.errors import InputError
from emgdecomp.files import read_text, replacing
from emgdecomp.recordings.recording import annotation_table, read_with_mne
from emgdecomp.tables import find_column, numbers, read_rows, refuse_rows, require_column

type MarkerFormat = Literal["brainvision", "myonset", "mne"]
SUFFIXES = {"brainvision": ".Markers", "myonset": ".csv", "mne": "-annot.txt"}


@dataclass(frozen=True)
class Markers:
    events: pd.DataFrame
    """time (seconds), label, channel and duration."""
    rate: float | None
    zeros: np.ndarray = field(default_factory=lambda: np.empty(0))
    """In a segmented export, the time of each segment's own stimulus."""
    breaks: np.ndarray = field(default_factory=lambda: np.empty(0))
    """Where segments begin."""
    from_start: bool = True
    """Whether times count from the recording's first sample."""
    annotations: Any = None
    """MNE's own object, whose times may count from before the first sample."""


def read_markers(path: Path, rate: float | None) -> Markers:
    """`rate` is that of the recording, for files that do not state their own."""
    if path.name.lower().endswith((".fif", ".fif.gz")):
        return _mne(path)
    text = read_text(path)
    if re.match(r"\s*Brain ?Vision", text):
        return _vmrk(path, text, rate)
    if re.match(r"\W*Sampling rate", text, re.IGNORECASE):
        return _analyzer(path, text)
    if text.startswith("# MNE-Annotations") or text.startswith("onset,duration,description"):
        return _mne(path)
    table = read_rows(path, expect=["code"])
    if find_column(table, ["code"]) and find_column(table, ["chan"]):
        return _myonset(path, table, rate)
    raise InputError(
        f"{path} is no marker file that we know. Export text markers from BrainVision Analyzer "
        "(not XML), or give a .vmrk file, a CSV file of myonset or annotations saved by MNE."
    )


def write_markers(events: pd.DataFrame, rate: float, path: Path, kind: MarkerFormat) -> None:
    """`events` has sample, type, label, channel ("" for all), index (of the channel), duration."""
    events = events.sort_values("sample", kind="stable")
    times = events["sample"] / rate
    with replacing(path) as partial:
        if kind == "brainvision":
            lines = [f"Sampling rate: {rate:.12g}Hz, SamplingInterval: {1000 / rate:.12g}ms"]
            lines.append("Type, Description, Position, Length, Channel")
            lines += [
                f"{e.type}, {e.label}, {e.sample + 1}, 1, {e.channel or 'All'}"
                for e in events.itertuples()
            ]
            partial.write_text("\n".join(lines) + "\n", encoding="utf-8", newline="\r\n")
        elif kind == "myonset":
            codes = events["label"].replace({"EMG_Onset": "onset", "EMG_Offset": "offset"})
            columns = {"sample": events["sample"], "time": times, "code": codes}
            table = pd.DataFrame(columns | {"chan": events["index"]})
            table.to_csv(partial, index=False, encoding="utf-8", lineterminator="\n")
        else:
            import mne

            kept = events[events["label"] != "EMG_Offset"]
            labels = (kept["label"] + "/" + kept["channel"]).str.removesuffix("/")
            annotations = mne.Annotations(times[kept.index], kept["duration"], labels.tolist())
            annotations.save(partial, overwrite=True, verbose="error")


def _analyzer(path: Path, text: str) -> Markers:
    stated = re.search(r"(\d+(?:[.,]\d+)?) *Hz", text[:200], re.IGNORECASE)
    rate = float(stated[1].replace(",", ".")) if stated else 0
    table = read_rows(path, expect=["Position"])
    names = ["Type", "Description", "Position", "Channel"]
    table = table[[require_column(table, [name], path) for name in names]].set_axis(names, axis=1)
    return _brainvision(path, table, rate)


def _vmrk(path: Path, text: str, rate: float | None) -> Markers:
    rows = {
        number: found.groups()
        for number, line in enumerate(text.split("\n"), 1)
        if (found := re.match(r"Mk\d+=([^,]*),([^,]*),([^,]*),[^,]*,([^,]*)", line))
    }
    names = ["Type", "Description", "Position", "Channel"]
    table = pd.DataFrame(list(rows.values()), index=list(rows), columns=names, dtype="str")
    table = table.apply(lambda column: column.str.strip().str.replace(r"\1", ","))
    header = path.with_suffix(".vhdr")
    if header.exists():
        infos = read_text(header)
        if interval := re.search(r"(?m)^SamplingInterval=(\d*[1-9][\d.]*)", infos):
            rate = 1e6 / float(interval[1])
        channels = dict(reversed(re.findall(r"(?m)^Ch(\d+)=([^,\n]*)", infos)))
        table["Channel"] = table["Channel"].replace(channels)
    # myonset counts channels from 0 and BrainVision from 1, so a bare number is not enough.
    table["Channel"] = table["Channel"].str.replace(r"^(\d+)$", r"Ch\1", regex=True)
    return _brainvision(path, table, rate or 0)


def _brainvision(path: Path, table: pd.DataFrame, rate: float) -> Markers:
    if not rate:
        raise InputError(
            f"{path} does not state its sampling rate. Give the recording in 'recordings.files', "
            "or keep a .vmrk file beside its .vhdr."
        )
    times = (_samples(table["Position"], path) - 1) / rate
    kinds = table["Type"].str.lower()
    events = {"time": times, "label": table["Description"], "channel": table["Channel"]}
    zeros, breaks = (times[kinds == kind].to_numpy() for kind in ("time 0", "new segment"))
    return Markers(
        pd.DataFrame(events).assign(duration=np.nan), rate, zeros, breaks, not len(zeros)
    )


def _myonset(path: Path, table: pd.DataFrame, rate: float | None) -> Markers:
    def column(name: str) -> pd.Series:
        return table[require_column(table, [name], path)]

    samples = _samples(column("sample"), path)
    zero = find_column(table, ["trial_raw_t0.sample"])
    if find_column(table, ["time"]):
        seconds = numbers(column("trial_raw_t0.time" if zero else "time"), path)
        counted = _samples(table[zero], path) if zero else samples
        own = round(counted[seconds.idxmax()] / seconds.max(), 3) if seconds.max() > 0 else None
        # A spreadsheet may have rounded the times, so the recording's rate is the more exact.
        rate = own if own and not (rate and abs(own / rate - 1) < 1e-3) else rate
    if not rate:
        raise InputError(f"{path} has no times that give its sampling rate. Save it with them.")
    channels = column("chan").str.removesuffix(".0")
    events = pd.DataFrame({"label": column("code"), "channel": channels, "duration": np.nan})
    if not zero:
        return Markers(events.assign(time=samples / rate), rate)
    # Segments overlap in the recording, so they are laid end to end.
    starts = _samples(column("trial_idx"), path) * (samples.max() + 1)
    lead = _samples(table[zero], path) - _samples(column("trial_raw_tmin.sample"), path)
    zeros, breaks = np.unique(starts + lead) / rate, np.unique(starts) / rate
    return Markers(events.assign(time=(starts + samples) / rate), rate, zeros, breaks, False)


def _mne(path: Path) -> Markers:
    import mne

    annotations, _ = read_with_mne(mne.read_annotations, path)
    # In CSV, MNE writes dates, and reads them back as times from the first annotation.
    from_start = path.suffix.lower() != ".csv"
    return Markers(
        annotation_table(annotations), None, from_start=from_start, annotations=annotations
    )


def _samples(column: pd.Series, path: Path) -> pd.Series:
    values = numbers(column, path)
    refuse_rows(
        values % 1 != 0, column, path, "should be a whole number. Export the markers again."
    )
    return values
