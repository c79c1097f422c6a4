"""A study's onsets as marker files for other programs."""

import re
from pathlib import Path

from emgdecomp.errors import InputError, suggest
from emgdecomp.onsets.corrections import Corrections, read_corrections
from emgdecomp.pipeline.cache.onsets import load_onsets
from emgdecomp.pipeline.steps.decompose import corrected
from emgdecomp.pipeline.steps.onsets import Onsets
from emgdecomp.pipeline.study.settings import Study, StudySource, locate
from emgdecomp.pipeline.study.sources import find_participants
from emgdecomp.recordings.marker_export import marker_table
from emgdecomp.recordings.marker_files import SUFFIXES, MarkerFormat, write_markers


def export_markers(
    study: StudySource,
    folder: Path | str,
    format: MarkerFormat = "brainvision",
    out: Path | str | None = None,
) -> list[Path]:
    """Write every participant's triggers and corrected onsets as marker files.

    Parameters
    ----------
    study
        A study file, a shipped study's name, a dictionary of a file's keys, or a `Study`.
    folder
        Where the files go. It must be new or empty.
    format
        The program that is to read them: ``"brainvision"``, ``"myonset"`` or ``"mne"``.
    out
        The results folder; by default ``results`` beside the study file.

    Returns
    -------
    list of pathlib.Path
        One file for each run of each participant.
    """
    if format not in SUFFIXES:
        raise InputError(f"'{format}' is no marker format. {suggest(format, SUFFIXES)}")
    study, out = locate(study, out)
    folder = Path(folder)
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty, and its files could be lost. Name a new folder.")
    log = read_corrections(study.folder / "corrections", find_participants(study))
    return [
        path
        for participant, onsets in load_onsets(study, out).items()
        for path in export_participant(study, participant, onsets, log, folder, format)
    ]


def export_participant(
    study: Study,
    participant: str,
    onsets: Onsets,
    log: Corrections | None,
    folder: Path,
    format: MarkerFormat,
) -> list[Path]:
    """Write a file for each of the participant's runs."""
    bursts = corrected(study, participant, onsets, log).bursts
    study = study.with_hands_swapped() if participant in study.recordings.swapped else study
    paths = []
    for run, events in onsets.events.groupby("run"):
        name = participant + (f"_{run}" if onsets.events["run"].max() > 1 else "")
        paths.append(folder / (re.sub(r"[\\/]", "_", name) + SUFFIXES[format]))
        table = marker_table(events, bursts, study.responses)
        write_markers(table, events["rate"].iloc[0], paths[-1], format)
    return paths
