"""Participants and factor levels, as text."""

import pandas as pd

from emgdecomp.progress import notice
from emgdecomp.tables import is_missing, with_decimal_points


def as_text(column: pd.Series) -> pd.Series:
    """A column of any type as a file would hold it: 1.0 is "1", and a missing value is ""."""
    text = column.astype("str").fillna("").str.strip()
    return text.str.removesuffix(".0") if pd.api.types.is_float_dtype(column) else text


def one_spelling(column: pd.Series, source: object) -> pd.Series:
    """Take `Speed` and `SPEED` for the commoner `speed`, and 0,30 for 0.3 where both occur.

    `a` and `A`, or `aa` and `Aa`, stay apart, since letters can be the stimuli. So do the
    participants `01` and `1`.
    """
    counts = (
        column.value_counts(sort=False).sort_index().sort_values(ascending=False, kind="stable")
    )
    levels = counts.index.to_series()
    spelled, keys = levels, levels.str.lower()
    keys = keys.where(keys.str.contains(r"\d|\w{3}"), levels)
    if column.name != "participant":
        spelled = with_decimal_points(levels)
        values = pd.to_numeric(spelled, errors="coerce")
        if (values.notna() | is_missing(levels)).all() and values.notna().any():
            spelled = spelled.mask(values.isna(), "")
            keys = values.astype("str").where(spelled.str.contains(".", regex=False), spelled)
            keys = keys.str.removesuffix(".0")
    usual = spelled.groupby(keys.to_numpy()).transform("first")
    merged = levels[usual != spelled]
    if len(merged):
        notice(
            f"{source}, column '{column.name}': {merged.iloc[0]!r} is read as "
            f"{usual[merged.iloc[0]]!r}."
        )
    return column if usual.equals(levels) else column.map(usual).astype("str")
