"""Fitting all the models that a study plans."""

import shutil
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow.parquet

from emgdecomp.compute import Compute
from emgdecomp.errors import blaming
from emgdecomp.inference import fitting
from emgdecomp.inference.settings import ModelFile
from emgdecomp.pipeline.cache.digests import digest
from emgdecomp.pipeline.cache.results_folder import ResultsFolder
from emgdecomp.pipeline.execution.workers import Attempt, Workers, attempt, one_blas_thread
from emgdecomp.pipeline.study.analyses import PlannedFit
from emgdecomp.posterior.store import write_fit
from emgdecomp.progress import collecting_notices, progress_bar
from emgdecomp.trials.own_table import read_own_trials


def check_planned(planned: list[PlannedFit], results: ResultsFolder) -> Path:
    """Refuse before any fit starts. Returns a folder of trials that workers can read quickly."""
    snapshots = results.staging()
    alike = defaultdict(list)
    for each in planned:
        alike[_snapshot(snapshots, each)].append(each)
    for snapshot, fits in alike.items():
        is_predictor = partial(_is_mentioned, fits)
        trials = read_own_trials(results.folder / fits[0].trials, fits[0].model.table, is_predictor)
        for each in fits:
            _check(trials, each.model, each.outcome, each.source)
        trials.to_parquet(snapshot)
    return snapshots


def fit_planned(
    planned: list[PlannedFit],
    snapshots: Path,
    seed: int,
    omitted: list[str],
    results: ResultsFolder,
    workers: Workers,
) -> Iterator[tuple[PlannedFit, Path, Attempt]]:
    """Yield each fit as it ends, with the staging folder that holds its own folder.

    Samplers scale best with one fit on each worker. D*M spreads its participants and resamples.
    """
    work = partial(_fit_and_write, snapshots, seed, omitted)
    items = [(each, results.staging()) for each in planned]
    spreading = [item for item in items if item[0].model.fits_each_participant_alone]
    sampled = [item for item in items if not item[0].model.fits_each_participant_alone]
    if sampled:
        compute = Compute(threads=workers.threads_each(len(sampled)))
        with progress_bar("Fits", len(sampled)) as show:
            for done, (index, result) in enumerate(workers.each(partial(work, compute), sampled)):
                show(done + 1)
                yield *sampled[index], result
    for item in spreading:
        yield *item, attempt(partial(work, workers.compute), item)


def _snapshot(folder: Path, planned: PlannedFit) -> Path:
    """Models that read the trials alike share a copy."""
    return folder / f"{digest([planned.trials, planned.model.table])}.parquet"


def _is_mentioned(planned: list[PlannedFit], column: str) -> bool:
    return any(each.model.mentions(column) for each in planned)


def _check(trials: pd.DataFrame, model: ModelFile, outcome: str, source: str) -> None:
    with blaming(source), collecting_notices():  # The fit itself gives them.
        fitting.check(trials, model, outcome)


def _fit_and_write(
    snapshots: Path, seed: int, omitted: list[str], compute: Compute, item: tuple[PlannedFit, Path]
) -> None:
    planned, staged = item
    shutil.rmtree(staged / planned.name, ignore_errors=True)  # Left by a worker that died.
    snapshot = _snapshot(snapshots, planned)
    columns = planned.columns(pyarrow.parquet.read_schema(snapshot).names)
    trials = pd.read_parquet(snapshot, columns=columns)
    with one_blas_thread():
        fitted = fitting.fit(trials, planned.model, planned.outcome, seed, compute)
        fitted.info |= {
            "analysis": planned.analysis,
            "variant": planned.variant,
            "omitted_participants": omitted,
        }
        if repeat := planned.repeat:
            fitted.info |= {"study_variant": repeat.name, "omitted_participants": [*repeat.omitted]}
        write_fit(fitted, staged / planned.name)
