"""The `trials.csv` of a run, read back as it was written."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

from emgdecomp.mapping import EVERY_COLUMN, Reading, TableMapping
from emgdecomp.tables import name_key, read_written
from emgdecomp.trials.columns import ALIASES, MEASURED
from emgdecomp.trials.levels import one_spelling, refuse_unclear_levels
from emgdecomp.trials.table import READ_WITH, read_trials
from emgdecomp.trials.times import TIMES

_OURS = {*ALIASES, *MEASURED, "error"}


def read_own_trials(
    path: Path, mapping: TableMapping, is_predictor: Callable[[str], bool]
) -> pd.DataFrame:
    """The form that `load_trials` gives, with no guess at a column, a unit or a missing value.

    Only the factors' levels are still asked about, since they are the words of a user's logs.
    """
    named = [*mapping.columns, *mapping.columns.values(), *mapping.levels, *mapping.missing]
    if any(name == EVERY_COLUMN or name_key(name) in _OURS for name in named):
        return read_trials(path, mapping, is_predictor)  # The user asks for another reading.
    table = read_written(path)
    table, reading = Reading(str(path), mapping).applied(table.set_axis(table.index + 2))
    kept = table["excluded"] == ""
    for name in map(str, table.columns):
        column = table[name]
        if name in (*TIMES, *MEASURED):
            table[name] = column.mask(column == "").astype(float)
        elif name not in ALIASES:
            if is_predictor(name):
                refuse_unclear_levels(column[kept], table["participant"], reading)
            table[name] = one_spelling(column, reading)
    table["trial"] = table["trial"].astype(int)
    table["correct"] = table["correct"].map({"True": True, "False": False}).astype("boolean")
    table = table.reset_index(drop=True)
    table.attrs = {READ_WITH: mapping.model_dump_json()}
    return table
