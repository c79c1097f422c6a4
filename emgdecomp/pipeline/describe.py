"""Showing how a trial table was understood."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from emgdecomp.errors import InputError
from emgdecomp.inference.model_files import as_model
from emgdecomp.mapping import TableMapping
from emgdecomp.tables import write_table
from emgdecomp.trials import table as trial_table


def describe(
    table: Path | str | pd.DataFrame,
    out: Path | str | None = None,
    *,
    model: Path | str | Mapping[str, Any] | None = None,
    columns: Mapping[str, str] | None = None,
    levels: Mapping[str, Mapping[Any, Any]] | None = None,
    missing: Mapping[str, Any] | Sequence[Any] | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Tell what each column of a trial table was read as, and summarise each participant.

    Parameters
    ----------
    table
        A CSV, TSV or xlsx file, or a data frame.
    out
        A CSV file to write the summary to.
    model
        With a model, the table is read as a fit of that model would read it.
    columns, levels, missing
        How to read the table, as for `load_trials`. They add to the model's ``[table]``.

    Returns
    -------
    tuple of two pandas.DataFrame
        One row for each column, and one for each participant.
    """
    given = None if model is None else as_model(model)
    mapping = given.table if given else TableMapping()
    mapping = mapping.updated(columns=columns, levels=levels, missing=missing)
    # Without a model nothing rests on the factors' levels, so they are shown as they stand.
    trials = trial_table.read_trials(table, mapping, given.mentions if given else lambda _: False)
    summary = trial_table.describe(trials)
    if out is not None:
        if isinstance(table, Path | str) and Path(out).exists() and Path(out).samefile(table):
            raise InputError(f"--out would replace the table itself, {table}. Give another file.")
        write_table(summary, Path(out))
    return trial_table.describe_columns(trials), summary
