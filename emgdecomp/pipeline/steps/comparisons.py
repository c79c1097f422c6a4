"""Fits side by side, from their folders."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, fields
from pathlib import Path

import numpy as np
import pandas as pd

from emgdecomp.files import replacing
from emgdecomp.inference.result import FitData
from emgdecomp.pipeline.cache.digests import digest, file_digest
from emgdecomp.pipeline.cache.results_folder import ResultsFolder
from emgdecomp.pipeline.execution.settings import ClusterSettings
from emgdecomp.pipeline.execution.workers import Workers, one_blas_thread
from emgdecomp.posterior import comparison, criteria
from emgdecomp.posterior.store import read_fit
from emgdecomp.progress import progress_bar
from emgdecomp.tables import write_table

# Fewer trials than this, over all fits, are done with before new processes would have started.
SPREAD_FROM_TRIALS = 30_000


def compare(
    fits: Iterable[Path | str] | Mapping[str, FitData | Path | str], out: Path | str | None = None
) -> comparison.Comparison:
    """Set one model's effects on several outcomes side by side, or rank models of the same trials.

    Parameters
    ----------
    fits
        The fits' folders, or a dictionary of fits or folders under their labels.
    out
        A folder to write the table to, as ``comparison.csv``. Fits of one model to one outcome also
        get ``variant_effects.csv`` and its figure.

    Returns
    -------
    Comparison
        Its `table`, with times in seconds, a `note` on how to read it and, for such fits, their
        effects side by side as `variants`.
    """
    if not isinstance(fits, Mapping):
        folders = list(dict.fromkeys(Path(folder).absolute() for folder in fits))
        names = [folder.name for folder in folders]
        labels = names if len(set(names)) == len(names) else _distinct_parts(folders)
        fits = dict(zip(labels, folders, strict=True))
    loaded = {
        str(label): f if isinstance(f, FitData) else read_fit(Path(f)) for label, f in fits.items()
    }
    large = sum(len(fit.trials) for fit in loaded.values()) >= SPREAD_FROM_TRIALS
    with Workers(ClusterSettings(), None if large else 1) as workers, one_blas_thread():
        compared = comparison.compare(loaded, workers.compute)
        if out is not None:
            _write({"comparison": compared.table} | _tables_across(loaded.values()), Path(out))
            _write_variants(compared.variants, loaded, Path(out))
    return compared


def write_planned(
    name: str, folders: Mapping[str, Path], results: ResultsFolder, workers: Workers, into: Path
) -> str:
    """Write one of `plan_comparisons`' tables, and return the note on how to read it."""
    stem, _, kind = name.rpartition("-")
    if kind == "criteria":
        _write({name: criteria.rank(_criteria(folders, results, workers, name))}, into)
        return criteria.NOTE
    fits = {label: read_fit(folder) for label, folder in folders.items()}
    with one_blas_thread():
        compared = comparison.compare(fits)
        _write({kind: compared.table} | _tables_across(fits.values()), into, f"{stem}-")
    return compared.note


def _write(tables: Mapping[str, pd.DataFrame], folder: Path, prefix: str = "") -> None:
    for name, table in tables.items():
        write_table(table, folder / f"{prefix}{name}.csv")


def _distinct_parts(folders: list[Path]) -> list[str]:
    """Of folders that have the same name: their paths from where they part."""
    steps = zip(*(folder.parts for folder in folders), strict=False)
    shared = next((at for at, names in enumerate(steps) if len(set(names)) > 1), 0)
    return [Path(*folder.parts[shared:]).as_posix() for folder in folders]


def _write_variants(effects: pd.DataFrame | None, fits: Mapping[str, FitData], out: Path) -> None:
    """Without any, what an earlier comparison left goes, or it would pass for this one's."""
    for suffix in ("csv", "png", "svg"):
        (out / f"variant_effects.{suffix}").unlink(missing_ok=True)
    if effects is not None:
        from emgdecomp.report.variants import save_figure

        write_table(effects, out / "variant_effects.csv")
        save_figure(effects, list(fits.values()), out / "variant_effects")


def _tables_across(fits: Collection[FitData]) -> dict[str, pd.DataFrame]:
    tables: dict[str, pd.DataFrame] = {}
    for kind in dict.fromkeys(type(fit.model) for fit in fits):
        tables |= kind.tables_across([fit for fit in fits if type(fit.model) is kind])
    return tables


def _criteria(
    folders: Mapping[str, Path], results: ResultsFolder, workers: Workers, table: str
) -> dict[str, criteria.Criteria]:
    """Each fit's are stored, so that a change to one model of a set costs one model's work."""
    store = results.cache / "criteria" / digest(table)
    layout = digest([field.name for field in fields(criteria.Criteria)])
    paths = {
        label: store / f"{file_digest(folder / 'posterior.nc', results.cache)}-{layout}.npz"
        for label, folder in folders.items()
    }
    for old in set(store.glob("*")) - set(paths.values()):
        old.unlink()
    todo = [label for label, path in paths.items() if not path.exists()]
    with progress_bar("Criteria", len(todo)) as show:
        for done, found in enumerate(workers.map(_criteria_of, [folders[label] for label in todo])):
            with replacing(paths[todo[done]]) as partial:
                np.savez(partial, **asdict(found))
            show(done + 1)
    return {label: _read_criteria(path) for label, path in paths.items()}


def _criteria_of(folder: Path) -> criteria.Criteria:
    with one_blas_thread():
        return criteria.criteria(read_fit(folder))


def _read_criteria(path: Path) -> criteria.Criteria:
    with np.load(path) as stored:
        return criteria.Criteria(**{k: x if x.ndim else x.item() for k, x in stored.items()})
