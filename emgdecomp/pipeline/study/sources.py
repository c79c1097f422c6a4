"""Who the participants are, and which files are theirs."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import pandas as pd

from emgdecomp.errors import InputError, suggest
from emgdecomp.mapping import Reading, read_keyed
from emgdecomp.pipeline.study.settings import RESERVED, Study
from emgdecomp.progress import notice
from emgdecomp.recordings import bids
from emgdecomp.recordings.formats import open_recording, parts
from emgdecomp.recordings.patterns import Part, matches
from emgdecomp.tables import is_missing, refuse_rows
from emgdecomp.trials.levels import one_spelling
from emgdecomp.trials.table import PARTICIPANT, natural_order


@dataclass(frozen=True)
class Sources:
    """One participant's input, in the order of the runs."""

    recordings: tuple[Path | Any, ...] = ()
    """Files, or MNE Raw objects."""
    markers: tuple[Path, ...] = ()
    logs: tuple[Path, ...] = ()
    swapped: bool = False
    """Whether each hand's electrodes were plugged into the other's channels."""
    sessions: tuple[str, ...] = ()
    """The session of each run, if the files have any."""

    @property
    def paths(self) -> list[Path]:
        given = (*self.recordings, *self.markers, *self.logs)
        found = (part for path in given if isinstance(path, Path) for part in parts(path))
        return list(dict.fromkeys(found))


def find_participants(study: Study) -> dict[str, Sources]:
    settings = study.recordings
    if not settings.files and not settings.markers:
        raise InputError("The study file has no input. Add 'recordings.files' or 'markers'.")
    files = _recordings(study, settings.files) if settings.files else {}
    names = sorted(files or _in_order(study, settings.markers or "", "markers"), key=natural_order)
    for first, second in pairwise(names):
        if first.casefold() == second.casefold():
            raise InputError(
                f"Some files name the participant '{first}' and others '{second}'. Rename them, "
                "so that one person has one spelling and two people differ in more than case."
            )
    excluded = study.exclusions
    in_rules = [name for rule in excluded.trials for name in rule.participants]
    for name in [*excluded.participants, *in_rules, *settings.swapped]:
        if name not in names:
            raise InputError(
                f"The study file names the participant '{name}', who has no recording. "
                + suggest(name, names)
            )
    if study.participants.table:
        participant_rows(study, [name for name in names if name not in excluded.participants])
    return with_companions(study, {name: files.get(name, {}) for name in names})


def with_companions(study: Study, recordings: dict[str, dict[Part, Any]]) -> dict[str, Sources]:
    """Each participant's recordings, with their marker files and logs."""
    markers, logs = (
        _in_order(study, pattern, key) if pattern else {}
        for key, pattern in (("markers", study.recordings.markers), ("logs", study.recordings.logs))
    )
    names = set(recordings)
    parts_of_all = [part for own in (*recordings.values(), *markers.values()) for part in own]
    has_sessions = any(part.session for part in parts_of_all)
    if has_sessions and "session" in map(str.lower, _named_factors(study)):
        raise InputError(
            "The files' names give the column 'session', and a factor of the study has that name "
            "too. Rename the factor, or leave it out."
        )
    everyone = {}
    for name, own in recordings.items():
        own_markers = _own(markers, name, names)
        everyone[name] = Sources(
            recordings=tuple(own.values()),
            markers=tuple(own_markers.values()),
            logs=tuple(_own(logs, name, names).values()),
            swapped=name in study.recordings.swapped,
            sessions=_sessions(name, own, own_markers) if has_sessions else (),
        )
    return everyone


def _named_factors(study: Study) -> list[str]:
    table = study.participants.table
    between = map(str, _participants(table, study)[0].columns) if table else ()
    return [*study.stimuli.factors, *(study.recordings.log_columns or ()), *between]


def _sessions(name: str, recordings: dict[Part, Any], markers: dict[Part, Path]) -> tuple[str, ...]:
    recorded, marked = (tuple(part.session for part in own) for own in (recordings, markers))
    if any(recorded) and any(marked) and len(recorded) == len(marked) and recorded != marked:
        raise InputError(
            f"{name} has recordings of the sessions {', '.join(recorded)}, but marker files of "
            f"{', '.join(marked)}. Name each marker file after its recording's session."
        )
    return marked if any(marked) and not any(recorded) else recorded or marked


def participant_rows(study: Study, participants: list[str]) -> dict[str, dict[str, str]]:
    """Each one's factors and covariates. Only an excluded participant may lack a row."""
    path = study.participants.table
    if path is None:
        return {name: {} for name in participants}
    table, reading = _participants(path, study)
    names = table.pop("participant")
    twice = (names != "") & names.duplicated() & ~table.assign(participant=names).duplicated()
    refuse_rows(twice, names, path, "already has a row above, with other values. Keep one.")
    for column in map(str, table.columns):
        if column.lower() in {*RESERVED, "stimulus"} or column in study.stimuli.factors:
            raise reading.ask(
                f"{path}: the results already use the name '{column}'.",
                (f"it may be called 'own_{column}'", {"columns": {f"own_{column}": column}}),
            )
        table[column] = one_spelling(table[column].mask(table[column] == "n/a", ""), reading)
    rows = {}
    for name in participants:
        own = table[names == name]
        if own.empty:
            own = table[names.map(_bare) == _bare(name)].drop_duplicates()
        if len(own.drop_duplicates()) != 1 and name not in study.exclusions.participants:
            raise InputError(
                f"{path} has no row for the participant '{name}'. Add one, spelled as in the file "
                f"name, leading zeros included. {suggest(name, names[~is_missing(names)])}"
            )
        rows[name] = own.iloc[0].to_dict() if len(own) else dict.fromkeys(table.columns, "")
    return rows


def _participants(path: Path, study: Study) -> tuple[pd.DataFrame, Reading]:
    return read_keyed(path, study.participants, PARTICIPANT, "participants")


def _recordings(study: Study, files: str) -> dict[str, dict[Part, Path]]:
    root = study.folder / Path(files).expanduser()
    if not root.is_dir():
        found = _in_order(study, files, "files")
        _tell_of_strays({path for own in found.values() for path in own.values()})
        return found
    wanted = {name.casefold() for pair in study.channels.values() for name in pair}

    def has_emg(path: Path) -> bool:
        return wanted <= {name.casefold() for name in open_recording(path).channels}

    settings = study.recordings
    return _sorted(bids.recordings(root, settings.task, settings.device, has_emg))


def _tell_of_strays(used: set[Path]) -> None:
    """A misnamed recording would otherwise drop out of the study unseen."""
    places = {(path.parent, path.suffix) for path in used}
    beside = {path for folder, suffix in places for path in folder.glob(f"[!.]*{suffix}")}
    if strays := sorted(path.name for path in beside - used):
        more = f" and {len(strays) - 5} more" if len(strays) > 5 else ""
        notice(f"'recordings.files' does not match {', '.join(strays[:5])}{more}.")


def _in_order(study: Study, pattern: str, key: str) -> dict[str, dict[Part, Path]]:
    return _sorted(matches(study.folder, pattern, f"recordings.{key}"))


def _sorted(found: dict[str, dict[Part, Path]]) -> dict[str, dict[Part, Path]]:
    return {
        name: {part: own[part] for part in sorted(own, key=lambda p: [*map(natural_order, p)])}
        for name, own in found.items()
    }


def _own(found: dict[str, dict[Part, Path]], name: str, names: set[str]) -> dict[Part, Path]:
    alike = [other for other in found if other not in names and _bare(other) == _bare(name)]
    return found.get(name) or (found[alike[0]] if len(alike) == 1 else {})


def _bare(name: str) -> str:
    return name.casefold().removeprefix("sub-")
