"""A BIDS data set, as MNE-BIDS resolves it: recordings, their devices and their sidecars."""

import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from emgdecomp.errors import InputError, suggest
from emgdecomp.recordings.patterns import Part
from emgdecomp.tables import find_column, numbers, read_rows, require_column

if TYPE_CHECKING:
    from mne_bids import BIDSPath

_DATATYPES = ("emg", "eeg", "ieeg", "meg")
"""In order of preference: EEG recorded beside the EMG shows the same trials again."""
_EXTENSIONS = (".bdf", ".edf", ".vhdr", ".set", ".fif")
_NAME = re.compile(rf"(?:sub-[^_]+)(?:_[a-z]+-[^_-]+)+_(?:{'|'.join(_DATATYPES)})")


def recordings(
    root: Path,
    task: str | None,
    device: str | None = None,
    has_emg: Callable[[Path], bool] | None = None,
) -> dict[str, dict[Part, Path]]:
    """Each subject's recordings of one task, from one device in each session.

    `has_emg` tells whether a file holds the study's channels. Without it, all devices are kept.
    """
    found = _recordings(root)
    choices = sorted({each.task for each in found})
    if not choices:
        raise InputError(
            f"{root} is a folder, but no BIDS root with EMG or EEG recordings. Give "
            "'recordings.files' as a pattern, such as \"data/{participant}.bdf\"."
        )
    if task not in choices and (task or len(choices) > 1):
        raise InputError(
            f"{root}: name a task in 'recordings.task'. {suggest(task or '', choices)}"
        )
    found = [each for each in found if each.task == (task or choices[0])]
    if device and device not in (devices := sorted(set(map(_device, found)))):
        raise InputError(f"{root} has no device '{device}'. {suggest(device, devices)}")
    sessions = defaultdict(list)
    for each in found:
        sessions[each.subject, each.session or ""].append(each)
    by_subject: dict[str, dict[Part, Path]] = defaultdict(dict)
    for (subject, session), files in sessions.items():
        for each in _of_one_device(files, device, has_emg) if has_emg else files:
            by_subject[subject][Part(session, each.fpath.name)] = each.fpath
    return dict(by_subject)


def tasks(root: Path) -> list[str]:
    return sorted({each.task for each in _recordings(root)})


def sidecar(recording: Path, suffix: str) -> Path | None:
    """The `events` or `channels` table that applies to a recording, its own or an inherited one."""
    if not _NAME.fullmatch(recording.stem):
        return None
    own = recording.with_name(f"{recording.stem.rpartition('_')[0]}_{suffix}.tsv")
    if own.is_file():
        return own
    from mne_bids import get_bids_path_from_fname

    try:
        where = get_bids_path_from_fname(recording, check=False, verbose="error")
        found = where.find_matching_sidecar(suffix, ".tsv", on_error="ignore")
    except (KeyError, ValueError):
        return None  # The name only resembles those of BIDS.
    # MNE-BIDS also offers a table with more entities than the recording, which is another's.
    applies = found and set(found.stem.split("_")[:-1]) <= set(recording.stem.split("_"))
    return found if applies else None


def events(recording: Path) -> list[pd.DataFrame]:
    """The recording's events (time, duration, label), once for each column that may hold codes.

    MNE-BIDS drops the events that have a `value` but no `trial_type`, so it does not read them.
    """
    path = sidecar(recording, "events")
    if not path:
        return []
    table = read_rows(path, expect=["onset"])
    times = numbers(table[require_column(table, ["onset"], path)], path)
    lasting, *labels = (find_column(table, [name]) for name in ("duration", "trial_type", "value"))
    durations = numbers(table[lasting], path).fillna(0) if lasting else 0.0
    return [
        pd.DataFrame({"time": times, "duration": durations, "label": table[column]}).dropna()
        for column in filter(None, labels)
    ]


def bad_channels(recording: Path) -> list[str]:
    path = sidecar(recording, "channels")
    table = read_rows(path, expect=["name"]) if path else pd.DataFrame()
    names, status = (find_column(table, [name]) for name in ("name", "status"))
    return table[names][table[status].str.lower() == "bad"].tolist() if names and status else []


def _recordings(root: Path) -> list["BIDSPath"]:
    if not any(root.glob("sub-*/")):
        return []
    from mne_bids import find_matching_paths

    extensions = [*_EXTENSIONS, *map(str.upper, _EXTENSIONS)]
    try:
        found = find_matching_paths(
            root, suffixes=_DATATYPES, extensions=extensions, ignore_nosub=True
        )
    except (KeyError, ValueError) as error:
        raise InputError(
            f"MNE-BIDS cannot read {root}: {error}. Correct that name, or give "
            "'recordings.files' as a pattern."
        ) from None
    # MNE reads the later splits of a file through the first.
    return [each for each in found if each.task and int(each.split or 1) == 1]


def _device(file: "BIDSPath") -> str:
    """What tells apart the files that show the same trials."""
    return "_".join(filter(None, [file.recording, file.processing])) or file.suffix


def _of_one_device(
    files: list["BIDSPath"], chosen: str | None, has_emg: Callable[[Path], bool]
) -> list["BIDSPath"]:
    devices = defaultdict(list)
    for each in files:
        devices[_DATATYPES.index(each.suffix), _device(each)].append(each)
    keys = [key for key in sorted(devices) if key[1] == chosen] or sorted(devices)
    if len(keys) > 1:
        # If none has the channels, reading the first says which it lacks.
        keys = [key for key in keys if has_emg(devices[key][0].fpath)] or keys[:1]
    if len(names := [name for datatype, name in keys if datatype == keys[0][0]]) > 1:
        raise InputError(
            f"{files[0].fpath.parent}: the devices {' and '.join(names)} each have the study's EMG "
            f'channels. Choose one under [recordings], as in: device = "{names[0]}"'
        )
    return devices[keys[0]]
