"""The commands that are little more than a call of one other part."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from emgdecomp.errors import InputError
from emgdecomp.tables import write_table
from emgdecomp.trials import table as trial_table


def init(recordings: Iterable[Path | str], out: Path | str = "study.toml") -> Path:
    """Write a commented study file from the channels and trigger codes in some recordings."""
    from emgdecomp.pipeline.init import init_study

    return init_study([Path(path) for path in recordings], Path(out))


def describe(
    table: Path | str | pd.DataFrame, out: Path | str | None = None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """What each column of a trial table was read as, and a summary of each participant.

    With `out`, the summary is also written there.
    """
    trials = trial_table.load_trials(table)
    summary = trial_table.describe(trials)
    if out is not None:
        if isinstance(table, Path | str) and Path(out).exists() and Path(out).samefile(table):
            raise InputError(f"--out would replace the table itself, {table}. Give another file.")
        write_table(summary, Path(out))
    return trial_table.describe_columns(trials), summary
