"""Each participant's trials and bursts, found once and kept for `run` and `review`.

A stored file is named after its inputs and appears whole, so the two need no lock between them.
"""

import io
import json
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from functools import partial
from itertools import chain
from pathlib import Path

import loky
import pandas as pd

from emgdecomp.errors import InputError
from emgdecomp.files import replacing
from emgdecomp.onsets.rise import Rise, choose_rise
from emgdecomp.pipeline.cache.digests import Inputs, code_digest, digest, file_digest, what_changed
from emgdecomp.pipeline.cache.messages import without_absolute_paths
from emgdecomp.pipeline.cache.results_folder import CACHE
from emgdecomp.pipeline.execution.settings import ClusterSettings
from emgdecomp.pipeline.execution.workers import Attempt, Workers, attempt
from emgdecomp.pipeline.steps.onsets import Onsets, find_onsets
from emgdecomp.pipeline.steps.rise import deciding
from emgdecomp.pipeline.study.settings import Study
from emgdecomp.pipeline.study.sources import Sources, find_participants
from emgdecomp.progress import notice, progress_bar
from emgdecomp.tables import MAX_ROWS

MAX_PARTICIPANTS = 2_000
SETTINGS = ("recordings", "responses", "stimuli", "detection")
CODE = (
    *("recordings", "onsets", "pipeline/study/settings.py", "pipeline/study/sources.py"),
    *("pipeline/steps/onsets.py", "pipeline/cache/onsets.py", "pipeline/cache/messages.py"),
)
"""All that can change what is stored. Other code reaches it only through the other inputs."""
RISE = "the study's rise of bursts"
# Less than this is read before new processes would have started.
SPREAD_FROM_BYTES = 100_000_000


@dataclass(frozen=True)
class StoredOnsets:
    """Where a participant's onsets are stored, or why there are none."""

    participant: str
    path: Path | None = None
    failure: str = ""
    reason: str = ""
    """Why they had to be made; empty if they were current."""
    notices: tuple[str, ...] = ()
    trials: int = 0

    def load(self) -> Onsets:
        assert self.path
        with zipfile.ZipFile(self.path) as archive:
            frames = {
                name.removesuffix(".parquet"): pd.read_parquet(io.BytesIO(archive.read(name)))
                for name in archive.namelist()
                if name.endswith(".parquet")
            }
        return Onsets(**_about(self.path)["values"], **frames)

    def discard_older(self) -> None:
        if self.path:
            for path in _stored(self.path.parent):
                if path != self.path:
                    path.unlink(missing_ok=True)


def load_onsets(study: Study, out: Path, jobs: int | None = None) -> dict[str, Onsets]:
    """The onsets of every participant who has any; the others are named in a notice."""
    with Workers(study.cluster, jobs) as workers:
        everyone = update_onsets(study, out, workers)
    for entry in everyone:
        if entry.failure:
            notice(f"Participant {entry.participant} failed: {entry.failure}")
    return {entry.participant: entry.load() for entry in everyone if entry.path}


def iter_onsets(study: Study, out: Path) -> Iterator[tuple[str, Onsets | InputError]]:
    """Yield each participant as soon as possible, without waiting for a cluster or a pool."""
    # One core is left to the browser.
    with Workers(ClusterSettings(), max(1, loky.cpu_count() - 1)) as workers:
        for entry in _find(study, find_participants(study), out / CACHE, workers, hurry=True):
            yield entry.participant, entry.load() if entry.path else InputError(entry.failure)


def update_onsets(study: Study, out: Path, workers: Workers) -> list[StoredOnsets]:
    """In the order of the participants. If all of them fail, the fault is in the study."""
    everyone = find_participants(study)
    done: dict[str, StoredOnsets] = {}
    with progress_bar("Finding onsets", len(everyone)) as show:
        for entry in _find(study, everyone, out / CACHE, workers):
            done[entry.participant] = entry
            show(len(done))
            if sum(each.trials for each in done.values()) > MAX_ROWS:
                raise InputError(
                    f"The study has more than the limit of {MAX_ROWS:,} trials. Split it into "
                    "studies of fewer participants."
                )
    ordered = [done[participant] for participant in everyone]
    if all(entry.failure for entry in ordered):
        raise InputError(ordered[0].failure)
    return ordered


def _find(
    study: Study, everyone: dict[str, Sources], cache: Path, workers: Workers, hurry: bool = False
) -> Iterator[StoredOnsets]:
    if len(everyone) > MAX_PARTICIPANTS:
        raise InputError(
            f"The pattern under [recordings] matches {len(everyone):,} participants, and the limit "
            f"is {MAX_PARTICIPANTS:,}. Check the pattern, or split the study."
        )
    find = partial(_find_by_rule, study, cache=cache, workers=workers, hurry=hurry)
    # The evidence is the same under either rule, so the first are detected by the likelier one.
    first = deciding(study, everyone)
    tried = _last_rise(cache, first)
    found = list(find(first, tried))
    stored = [_about(each.path)["values"] for each in found if each.path]
    rise = choose_rise([burst for values in stored for burst in values["rise_evidence"]])
    if rise == tried:
        yield from found
        yield from find({name: everyone[name] for name in everyone if name not in first}, rise)
    else:
        reasons = {each.participant: each.reason for each in found}
        for each in find(everyone, rise):
            yield replace(each, reason=reasons.get(each.participant) or each.reason)


def _last_rise(cache: Path, participants: Iterable[str]) -> Rise:
    stored = [path for name in participants for path in _stored(_folder(cache, name))]
    newest = max(stored, key=lambda path: path.stat().st_mtime_ns, default=None)
    return _about(newest)["inputs"].get(RISE, "sudden") if newest else "sudden"


def _find_by_rule(
    study: Study,
    everyone: dict[str, Sources],
    rise: Rise,
    cache: Path,
    workers: Workers,
    hurry: bool,
) -> Iterator[StoredOnsets]:
    reasons = {}
    for participant, sources in everyone.items():
        reasons[participant] = "not made yet"
        if stored := _stored(_folder(cache, participant)):
            inputs = _inputs(study, sources, rise, cache)
            if (path := _path(cache, participant, inputs)) in stored:
                del reasons[participant]
                yield _entry(participant, path)
            else:
                reasons[participant] = what_changed(_about(stored[-1])["inputs"], inputs)

    todo = [(participant, everyone[participant]) for participant in reasons]
    size = sum(path.stat().st_size for _, each in todo for path in each.paths if path.exists())
    here = int(hurry) if workers.remote or size >= SPREAD_FROM_BYTES else len(todo)
    compute = partial(_compute, study, rise, cache)
    for index, result in chain(
        enumerate(attempt(compute, item) for item in todo[:here]),
        ((here + index, result) for index, result in workers.each(compute, todo[here:])),
    ):
        participant, sources = todo[index]
        shown = partial(without_absolute_paths, folder=study.folder, paths=sources.paths)
        if result.error:
            yield StoredOnsets(
                participant, failure=shown(result.failure), reason=reasons[participant]
            )
        else:
            result = replace(result, notices=tuple(map(shown, result.notices)))
            yield _entry(participant, _store(cache, participant, result), reasons[participant])


def _entry(participant: str, path: Path, reason: str = "") -> StoredOnsets:
    about = _about(path)
    return StoredOnsets(participant, path, "", reason, tuple(about["notices"]), about["trials"])


def _compute(
    study: Study, rise: Rise, cache: Path, item: tuple[str, Sources]
) -> tuple[Inputs, Onsets]:
    # Digests first: a file that is still being copied then counts as changed in the next run.
    return _inputs(study, item[1], rise, cache), find_onsets(study, *item, rise)


def _inputs(study: Study, sources: Sources, rise: Rise, cache: Path) -> Inputs:
    inputs = {f"[{table}]": digest(getattr(study, table)) for table in SETTINGS}
    inputs["emgdecomp"] = code_digest(*CODE)
    inputs[RISE] = rise
    inputs["the sessions"] = digest(sources.sessions)
    for path in sources.paths:
        inputs[path.name] = inputs.get(path.name, "") + file_digest(path, cache)
    return inputs


def _folder(cache: Path, participant: str) -> Path:
    """Not the name itself: some file systems take S1 and s1 for the same."""
    return cache / "marks" / digest(participant)


def _path(cache: Path, participant: str, inputs: Inputs) -> Path:
    return _folder(cache, participant) / f"{digest(inputs)}.zip"


def _stored(folder: Path) -> list[Path]:
    return [path for path in folder.glob("[!.]*.zip") if zipfile.is_zipfile(path)]


def _about(path: Path) -> dict:
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("about.json"))


def _store(cache: Path, participant: str, result: Attempt) -> Path:
    inputs, onsets = result.value
    path = _path(cache, participant, inputs)
    values = {}
    with replacing(path) as partial_path, zipfile.ZipFile(partial_path, "w") as archive:
        for name in (field.name for field in fields(onsets)):
            value = getattr(onsets, name)
            if isinstance(value, pd.DataFrame):
                archive.writestr(f"{name}.parquet", value.to_parquet())
            else:
                values[name] = value
        about = {"inputs": inputs, "values": values, "notices": result.notices}
        archive.writestr("about.json", json.dumps(about | {"trials": len(onsets.events)}))
    return path
