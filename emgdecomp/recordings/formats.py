"""Opening a recording, and knowing the files that it consists of."""

import re
from pathlib import Path
from typing import Any

from emgdecomp.errors import InputError
from emgdecomp.files import read_text
from emgdecomp.recordings import bids
from emgdecomp.recordings.recording import Recording, read_with_mne


def open_recording(source: Path | Any) -> Recording:
    """`source` is a file, or an MNE Raw."""
    import mne

    from emgdecomp.recordings.edf import EdfRecording

    if isinstance(source, mne.io.BaseRaw):
        return Recording(source, "The MNE recording")
    if not isinstance(source, Path):
        raise InputError(f"A recording is a path or an MNE Raw, not {type(source).__name__}.")
    if source.suffix.lower() in (".bdf", ".edf"):
        return EdfRecording(source)
    raw, omitted = read_with_mne(mne.io.read_raw, source)
    recording = Recording(raw, str(source))
    if omitted:
        recording.note_loss(f"has lost markers, says MNE: {omitted}")
    return recording


def parts(path: Path) -> list[Path]:
    """The file, and every other that reading it depends on."""
    if path.is_dir():
        return sorted(part for part in path.rglob("*") if part.is_file())
    beside = [bids.sidecar(path, "events"), bids.sidecar(path, "channels")]
    match path.suffix.lower():
        case ".vhdr":
            names = re.findall(r"^(?:Data|Marker)File=(.+?)\s*$", read_text(path), re.MULTILINE)
            beside += [path.parent / name for name in names] + [path.with_suffix(".vmrk")]
        case ".vmrk":
            beside.append(path.with_suffix(".vhdr"))
        case ".set":
            beside.append(path.with_suffix(".fdt"))
        case ".fif":
            stem = re.sub(r"_split-\d+.*", "_split", path.stem) + "-"
            beside += sorted(part for part in path.parent.iterdir() if part.name.startswith(stem))
    return list(dict.fromkeys([path, *(part for part in beside if part and part.is_file())]))
