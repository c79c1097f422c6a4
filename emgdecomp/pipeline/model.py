"""A model on its trials, and `fit`, which makes one and fits it in a single call."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from emgdecomp.errors import InputError, blaming
from emgdecomp.inference import fitting
from emgdecomp.inference.model_files import as_model
from emgdecomp.inference.settings import ModelFile
from emgdecomp.pipeline.cache.results_folder import open_results
from emgdecomp.pipeline.execution.settings import ClusterSettings
from emgdecomp.pipeline.execution.workers import Workers, one_blas_thread
from emgdecomp.pipeline.fitted import Fit
from emgdecomp.posterior.store import write_fit
from emgdecomp.report.overview import heading
from emgdecomp.trials.table import read_trials

if TYPE_CHECKING:
    import pymc as pm


class Model:
    """A model on the trials that it will be fitted to. It is checked, but nothing is compiled.

    Parameters
    ----------
    model
        A model file, a shipped model's name, or a dictionary of a file's keys.
    table
        The trials: a CSV, TSV or xlsx file, or a data frame.
    outcome
        The column to fit; by default ``"rt"``, or ``"correct"`` for a model of yes or no.
    columns, levels, missing
        How to read the table, as for `load_trials`. They add to the model's ``[table]``.
    """

    def __init__(
        self,
        model: Path | str | Mapping[str, Any] | ModelFile,
        table: Path | str | pd.DataFrame,
        outcome: str | None = None,
        *,
        columns: Mapping[str, str] | None = None,
        levels: Mapping[str, Mapping[Any, Any]] | None = None,
        missing: Mapping[str, Any] | Sequence[Any] | None = None,
    ) -> None:
        paths = [str(given) for given in (model, table) if isinstance(given, Path | str)]
        source = " on ".join(paths) or "The model"
        model = as_model(model)
        if outcome is not None and model.outcome_for(outcome) != outcome:
            instead = ", or name a yes-or-no column" * (model.explains == "shares")
            raise InputError(
                f"{source}: a model of the kind '{model.kind}' fits no single column of times, so "
                f"the outcome '{outcome}' would be ignored. Leave it out{instead}."
            )
        mapping = model.table.updated(columns=columns, levels=levels, missing=missing)
        model = model.model_copy(update={"table": mapping})  # The fit's record then holds it all.
        self._table = read_trials(table, mapping, model.mentions)
        with blaming(source), one_blas_thread():
            self._prepared = fitting.prepare(
                self._table, model, "rt" if outcome is None else outcome
            )

    @property
    def outcome(self) -> str:
        """The column that it explains."""
        return self._prepared.outcome

    @property
    def trials(self) -> pd.DataFrame:
        """The trials that it is fitted to, with times in seconds."""
        return self._prepared.trials.copy(deep=False)

    def fit(self, seed: int = 0, *, out: Path | str | None = None, jobs: int | None = None) -> Fit:
        """Estimate its parameters.

        Parameters
        ----------
        seed
            The same seed gives the same numbers.
        out
            A folder to write the fit's tables and posterior to.
        jobs
            How many cores to use; by default all.

        Returns
        -------
        Fit
            The estimates and their tables, with times in seconds.
        """
        with Workers(ClusterSettings(), jobs) as workers, one_blas_thread():
            if out is None:
                return Fit.of(fitting.fit_prepared(self._prepared, seed, workers.compute))
            with open_results(Path(out)) as results:
                fitted = fitting.fit_prepared(self._prepared, seed, workers.compute)
                write_fit(fitted, staged := results.staging())
                results.publish("the fit", {}, staged, costly=True)
        return Fit.of(fitted)

    def to_pymc(
        self,
        add: Mapping[str, Callable[[pd.DataFrame], Any]] | None = None,
        *,
        columns: Sequence[str] = (),
        centred: bool = False,
    ) -> "pm.Model":
        """Build the same model in PyMC, to sample, simulate or extend it there.

        Parameters
        ----------
        add
            For a parameter, a function whose result is added to its formula, on the scale of its
            link. It is called inside the model, so it can make PyMC variables. It gets a data
            frame, and returns a value for each row.
        columns
            The columns of the trial table that this data frame has, beside `participant`.
        centred
            Sample the participants' effects themselves, rather than in units of their spread.
            That is faster where participants differ clearly, and diverges where they do not.

        Returns
        -------
        pymc.Model
            Its variables and coordinates are named as in a fit's posterior. The observed one has
            the outcome's name. Times are in seconds, and that of a choice is negative for an
            error.
        """
        from emgdecomp.inference.export.pymc_model import pymc_model

        prepared, columns = self._prepared, [columns] if isinstance(columns, str) else columns
        if columns:
            prepared = fitting.prepare(self._table, prepared.model, prepared.outcome, columns)
        return pymc_model(prepared, add or {}, columns, centred)

    def __repr__(self) -> str:
        model = self._prepared.model
        given = {name: model.formulas.get(name, x) for name, x in model.completed().items()}
        lines = [f"  {name} {'~' if isinstance(x, str) else '='} {x}" for name, x in given.items()]
        return "\n".join([heading(model, self.outcome, self.trials), *lines])


def fit(
    table: Path | str | pd.DataFrame,
    model: Path | str | Mapping[str, Any] | ModelFile,
    out: Path | str | None = None,
    *,
    outcome: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    columns: Mapping[str, str] | None = None,
    levels: Mapping[str, Mapping[Any, Any]] | None = None,
    missing: Mapping[str, Any] | Sequence[Any] | None = None,
) -> Fit:
    """Fit one model to one trial table.

    Parameters
    ----------
    table
        A CSV, TSV or xlsx file, or a data frame.
    model
        A model file, a shipped model's name, or a dictionary of a file's keys.
    out
        A folder to write the fit's tables and posterior to.
    outcome
        The column to fit; by default ``"rt"``, or ``"correct"`` for a model of yes or no.
    seed
        The same seed gives the same numbers.
    jobs
        How many cores to use; by default all.
    columns, levels, missing
        How to read the table, as for `load_trials`. They add to the model's ``[table]``.

    Returns
    -------
    Fit
        The posterior and its tables, with times in seconds.
    """
    checked = Model(model, table, outcome, columns=columns, levels=levels, missing=missing)
    return checked.fit(seed, out=out, jobs=jobs)
