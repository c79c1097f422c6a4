"""Columns of times, in seconds whatever unit they were saved in."""

import pandas as pd

from emgdecomp.errors import InputError
from emgdecomp.progress import notice
from emgdecomp.tables import numbers, refuse_rows

TIMES = ("rt", "pmt", "mt")
_MISSING_CODE = -999
_LONGEST_MEDIAN_S = 10
_SHORTEST_MEDIAN_MS = 100
_SHORTEST_MOTOR_MEDIAN_MS = 20


def seconds(column: pd.Series, table: pd.DataFrame, unit: str | None, source: object) -> pd.Series:
    """Convert milliseconds where the column's name or its values leave no doubt."""
    times = numbers(column, source)
    times = times.mask(times == _MISSING_CODE)
    typical = times[times > 0].median()
    if pd.isna(typical):
        return times
    shortest = _SHORTEST_MOTOR_MEDIAN_MS if column.name == "mt" else _SHORTEST_MEDIAN_MS
    if unit != "ms" and typical < _LONGEST_MEDIAN_S:
        refuse_rows(
            (times >= shortest) & (times > 200 * typical) & (table["excluded"] == ""),
            column,
            source,
            "looks like milliseconds or a code, among times in seconds. Correct it, or empty "
            "the cell.",
        )
        return times
    shortest = _LONGEST_MEDIAN_S if unit == "ms" else shortest
    if unit == "s" or not shortest <= typical < 1000 * _LONGEST_MEDIAN_S:
        raise InputError(
            f"{source}, column '{column.name}': a median of {typical:g} is no plausible time in "
            f"{unit or 'seconds or milliseconds'}. Convert the column to seconds."
        )
    # A stray anticipation of 2 ms is real. Many of them are rows in seconds.
    tiny = (times > 0) & (times < typical / 100)
    mixed = (tiny.groupby(table["participant"]).transform("mean") > 0.05) & tiny
    refuse_rows(mixed, column, source, "looks like seconds, among milliseconds. Use one unit.")
    notice(f"{source}: '{column.name}' is read as milliseconds (median {typical:g}).")
    return times / 1000
