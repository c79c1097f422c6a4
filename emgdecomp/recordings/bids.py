"""Recordings, events and participants in a BIDS data set."""

import re
from collections import defaultdict
from pathlib import Path

import pandas as pd

from emgdecomp.errors import InputError, suggest
from emgdecomp.tables import numbers, read_rows

_RECORDING = re.compile(
    r"sub-([a-zA-Z0-9+]+)_(?:.*_)?task-([a-zA-Z0-9+]+)_(?:.*_)?"
    r"(emg|eeg|ieeg|meg)\.(?i:bdf|edf|vhdr|set|fif)"
)


def recordings(root: Path, task: str | None) -> dict[str, list[Path]]:
    """Each subject's recordings of one task, over sessions and runs."""
    named = _named(root)
    choices = sorted({found[2] for _, found in named})
    if not choices:
        raise InputError(
            f"{root} is a folder, but no BIDS root with EMG or EEG recordings. Give "
            "'recordings.files' as a pattern, such as \"data/{participant}.bdf\"."
        )
    if task not in choices and (task or len(choices) > 1):
        raise InputError(
            f"{root}: name a task in 'recordings.task'. {suggest(task or '', choices)}"
        )
    named = [(path, found) for path, found in named if found[2] == (task or choices[0])]
    # EEG recorded beside the EMG shows the same trials again.
    kinds = {found[3] for _, found in named}
    kind = next(kind for kind in ("emg", "eeg", "ieeg", "meg") if kind in kinds)
    by_subject = defaultdict(list)
    for path, found in named:
        if found[3] == kind and not re.search(r"_split-(?!0*1_)", path.name):
            by_subject[found[1]].append(path)
    return by_subject


def tasks(root: Path) -> list[str]:
    return sorted({found[2] for _, found in _named(root)})


def _named(root: Path) -> list[tuple[Path, re.Match[str]]]:
    paths = [*root.glob("sub-*/*/sub-*"), *root.glob("sub-*/ses-*/*/sub-*")]
    return [(path, found) for path in paths if (found := _RECORDING.fullmatch(path.name))]


def events_file(recording: Path) -> Path | None:
    events = recording.with_name(recording.name.rpartition("_")[0] + "_events.tsv")
    return events if _RECORDING.fullmatch(recording.name) and events.exists() else None


def event_sources(recording: Path) -> list[pd.DataFrame]:
    """The events beside a recording, once for each column that may hold the codes."""
    path = events_file(recording)
    table = read_rows(path, expect=["onset"]) if path else pd.DataFrame()
    if "onset" not in table:
        return []
    times = numbers(table["onset"], path)
    return [
        pd.DataFrame({"time": times, "label": table[column]}).dropna()
        for column in ("trial_type", "value")
        if column in table
    ]
