"""A study's onsets as marker files for other programs."""

from pathlib import Path

from emgdecomp.errors import InputError
from emgdecomp.onsets.corrections import read_corrections
from emgdecomp.pipeline import decompose
from emgdecomp.pipeline.marks import load_marks
from emgdecomp.pipeline.participants import find_participants
from emgdecomp.pipeline.run import locate
from emgdecomp.pipeline.study import Study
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
        for participant, marks in load_marks(study, out).items()
        for path in decompose.export_markers(study, participant, marks, log, folder, format)
    ]
