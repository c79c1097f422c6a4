"""Fitting one model to a trial table, or all that a study plans."""

import shutil
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.parquet

from emgdecomp.compute import Compute
from emgdecomp.errors import InputError
from emgdecomp.inference import fitting
from emgdecomp.inference.model import load_model, parse_model
from emgdecomp.inference.result import Fit
from emgdecomp.inference.settings import Model
from emgdecomp.pipeline.analyses import PlannedFit
from emgdecomp.pipeline.cluster import ClusterSettings
from emgdecomp.pipeline.results import Results, open_results
from emgdecomp.pipeline.workers import Attempt, Workers, attempt, one_blas_thread
from emgdecomp.posterior.store import write_fit
from emgdecomp.progress import collecting_notices, progress_bar
from emgdecomp.trials.table import load_trials


def fit(
    table: Path | str | pd.DataFrame,
    model: Path | str | Mapping[str, Any] | Model,
    out: Path | str | None = None,
    *,
    outcome: str = "rt",
    seed: int = 0,
    jobs: int | None = None,
) -> Fit:
    """Fit a model, given as a file, a shipped model's name or a dictionary of a file's keys.

    With `out`, its tables and posterior are written to that folder.
    """
    paths = [str(given) for given in (model, table) if isinstance(given, Path | str)]
    source = " on ".join(paths) or "The model"
    if not isinstance(model, Model):
        model = parse_model(model) if isinstance(model, Mapping) else load_model(model)
    trials = load_trials(table)
    _check(trials, model, outcome, source)
    with Workers(ClusterSettings(), jobs) as workers, one_blas_thread():
        if out is None:
            return fitting.fit(trials, model, outcome, seed, workers.compute)
        with open_results(Path(out)) as results:
            fitted = fitting.fit(trials, model, outcome, seed, workers.compute)
            write_fit(fitted, staged := results.staging())
            results.publish("the fit", {}, staged, costly=True)
    return fitted


def check_planned(planned: list[PlannedFit], results: Results) -> Path:
    """Refuse before any fit starts. Returns a copy of the trials that workers can read quickly."""
    trials = load_trials(results.folder / "trials.csv")
    for each in planned:
        _check(trials, each.model, each.outcome, each.source)
    snapshot = results.staging() / "trials.parquet"
    trials.to_parquet(snapshot)
    return snapshot


def fit_planned(
    planned: list[PlannedFit],
    snapshot: Path,
    seed: int,
    omitted: list[str],
    results: Results,
    workers: Workers,
) -> Iterator[tuple[PlannedFit, Path, Attempt]]:
    """Yield each fit as it ends, with the staging folder that holds its own folder.

    Samplers scale best with one fit on each worker. D*M spreads its participants and resamples.
    """
    work = partial(_fit_and_write, snapshot, seed, omitted)
    items = [(each, results.staging()) for each in planned]
    spreading = [item for item in items if item[0].model.kind == "dstarm"]
    sampled = [item for item in items if item[0].model.kind != "dstarm"]
    if sampled:
        compute = Compute(threads=workers.threads_each(len(sampled)))
        with progress_bar("Fits", len(sampled)) as show:
            for done, (index, result) in enumerate(workers.each(partial(work, compute), sampled)):
                show(done + 1)
                yield *sampled[index], result
    for item in spreading:
        yield *item, attempt(partial(work, workers.compute), item)


def _check(trials: pd.DataFrame, model: Model, outcome: str, source: str) -> None:
    try:
        with collecting_notices():  # The fit itself gives them.
            fitting.check(trials, model, outcome)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def _fit_and_write(
    snapshot: Path, seed: int, omitted: list[str], compute: Compute, item: tuple[PlannedFit, Path]
) -> None:
    planned, staged = item
    shutil.rmtree(staged / planned.name, ignore_errors=True)  # Left by a worker that died.
    columns = planned.columns(pyarrow.parquet.read_schema(snapshot).names)
    trials = pd.read_parquet(snapshot, columns=columns)
    with one_blas_thread():
        fitted = fitting.fit(trials, planned.model, planned.outcome, seed, compute)
        fitted.info |= {
            "analysis": planned.analysis,
            "variant": planned.variant,
            "omitted_participants": omitted,
        }
        write_fit(fitted, staged / planned.name)
