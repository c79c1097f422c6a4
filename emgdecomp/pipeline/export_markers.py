"""A study's onsets as marker files for other programs."""

from pathlib import Path

from emgdecomp.errors import InputError
from emgdecomp.onsets.corrections import read_corrections
from emgdecomp.pipeline.cache.onsets import load_onsets
from emgdecomp.pipeline.run import locate
from emgdecomp.pipeline.steps import decompose
from emgdecomp.pipeline.study.settings import Study
from emgdecomp.pipeline.study.sources import find_participants
from emgdecomp.recordings.marker_files import MarkerFormat


def export_markers(
    study: Study | Path | str,
    folder: Path | str,
    format: MarkerFormat = "brainvision",
    out: Path | str | None = None,
) -> list[Path]:
    """Write every participant's triggers and corrected onsets into a new or empty folder."""
    study, out = locate(study, out)
    folder = Path(folder)
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty, and its files could be lost. Name a new folder.")
    log = read_corrections(study.folder / "corrections", find_participants(study))
    return [
        path
        for participant, onsets in load_onsets(study, out).items()
        for path in decompose.export_markers(study, participant, onsets, log, folder, format)
    ]
