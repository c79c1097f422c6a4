"""Working through a plan's studies in batches, each of which is kept as soon as it is done."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from emgdecomp.files import replacing
from emgdecomp.pipeline.cache.digests import code_digest, digest
from emgdecomp.pipeline.execution.workers import Workers, one_blas_thread
from emgdecomp.pipeline.planning.settings import PlanDesign
from emgdecomp.progress import console, progress_bar, say
from emgdecomp.simulation.planning.analysis import Batch, Method, Study, analyse
from emgdecomp.simulation.planning.studies import Experiment

STUDIES_IN_BATCH = {"quick": 10, "full": 1}
CODE = ("simulation", "inference", "trials", "wfpt")
PROGRESS_LINES = 10


def all_studies(
    design: PlanDesign, experiment: Experiment, cache: Path, workers: Workers
) -> list[Study]:
    """Neither the sizes nor the number of studies name the folder, so a plan can be extended."""
    folder = (
        cache / "plan" / digest([repr(experiment), design.fits, design.seed, code_digest(*CODE)])
    )
    batches = list(_batches(design))
    stored = [_read(folder / _name(batch)) for batch in batches]
    todo = [batch for batch, found in zip(batches, stored, strict=True) if not found]
    studies = [study for found in stored for study in found]
    total = sum(len(batch.numbers) for batch in batches)
    if todo:
        kept = f"; {len(studies):,} are kept from before" * bool(studies)
        say(f"Simulating and fitting {total - len(studies):,} studies{kept}.")
    work = partial(_analyse, experiment, design.fits, design.seed)
    with progress_bar("Studies", total) as show:
        show(len(studies))
        for index, attempt in workers.each(work, todo):
            if attempt.error:
                # A fault of the machine or the program is not kept, so the next run tries again.
                found = todo[index].failed(attempt.failure)
            else:
                found = attempt.value
                with replacing(folder / _name(todo[index])) as unfinished:
                    unfinished.write_text(json.dumps(found), encoding="utf-8")
            tenths = len(studies) * PROGRESS_LINES // total
            studies += found
            show(len(studies))
            has_bar = console.is_terminal or console.is_jupyter
            if not has_bar and len(studies) * PROGRESS_LINES // total > tenths:
                say(f"{len(studies):,} of {total:,} studies are done.")
    return studies


def _analyse(experiment: Experiment, method: Method, seed: int, batch: Batch) -> list[Study]:
    with one_blas_thread():
        return analyse(experiment, method, seed, batch)


def _batches(design: PlanDesign) -> Iterator[Batch]:
    """The sizes take turns, so that progress is even."""
    step = STUDIES_IN_BATCH[design.fits]
    for is_null, count in (False, design.studies), (True, design.null_studies):
        for first in range(1, count + 1, step):
            numbers = range(first, min(first + step, count + 1))
            for participants in design.participants:
                for trials in design.trials:
                    yield Batch(participants, trials, is_null, numbers)


def _name(batch: Batch) -> str:
    size = f"{batch.participants}x{batch.trials}{'-null' * batch.is_null}"
    return f"{size}-{batch.numbers[0]}-{batch.numbers[-1]}.json"


def _read(path: Path) -> list[Study]:
    with suppress(FileNotFoundError, ValueError):  # A power cut can leave it empty.
        return json.loads(path.read_bytes())
    return []
