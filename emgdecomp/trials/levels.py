"""Participants and factor levels, as text."""

import pandas as pd

from emgdecomp.mapping import Reading
from emgdecomp.progress import notice
from emgdecomp.tables import (
    NOT_AVAILABLE,
    is_missing,
    numbers,
    plain_numbers,
    unreadable_numbers,
)

_OFTEN = 5


def as_text(column: pd.Series) -> pd.Series:
    """A column of any type as a file would hold it: 1.0 is "1", and a missing value is ""."""
    text = column.astype("str").fillna("").str.strip()
    return text.str.removesuffix(".0") if pd.api.types.is_float_dtype(column) else text


def one_spelling(column: pd.Series, reading: Reading) -> pd.Series:
    """Take `Speed` and `SPEED` for the commoner `speed`, and 0,30 for 0.3 where both occur.

    `a` and `A`, or `aa` and `Aa`, stay apart, since letters can be the stimuli. So do the
    participants `01` and `1`, and the levels that the user has named.
    """
    apart = list(reading.mapping.levels.get(str(column.name), {}).values())
    counts = (
        column.value_counts(sort=False).sort_index().sort_values(ascending=False, kind="stable")
    )
    levels = counts.index.to_series()
    spelled, keys = levels, _any_case(levels)
    if column.name != "participant":
        spelled = plain_numbers(levels)
        values = pd.to_numeric(spelled, errors="coerce")
        if (values.notna() | is_missing(levels)).all() and values.notna().any():
            spelled = spelled.mask(levels.str.lower().isin([*NOT_AVAILABLE, "."]), "")
            keys = values.astype("str").where(spelled.str.contains(r"\d\.|\.\d"), spelled)
            keys = keys.str.removesuffix(".0")
    spelled = spelled.mask(levels.isin(apart), levels)
    usual = spelled.groupby(keys.to_numpy()).transform("first").mask(levels.isin(apart), levels)
    merged = levels[usual != spelled]
    if len(merged):
        notice(
            f"{reading.source}, column '{column.name}': {merged.iloc[0]!r} is read as "
            f"{usual[merged.iloc[0]]!r}."
        )
    return column if usual.equals(levels) else column.map(usual).astype("str")


def refuse_unclear_levels(column: pd.Series, participant: pd.Series, reading: Reading) -> None:
    """Ask about the values of a factor or covariate that could be read in two ways."""
    name, levels = str(column.name), column.drop_duplicates()
    lower = levels.str.lower()
    if not is_missing(levels).all() and not unreadable_numbers(levels).any():
        numbers(reading.shown(levels), reading.source)  # It refuses 1,250 beside 980.
        unclear = is_missing(levels) & ~lower.isin([*NOT_AVAILABLE, "."])
    else:
        unclear = lower.isin(NOT_AVAILABLE) & (levels != "") & (len(levels) > 1)
    if (unclear := unclear & ~reading.is_vouched_for(levels)).any():
        word = levels[unclear].iloc[0]
        raise reading.ask(
            f"{reading.at(unclear, levels)} could be a level or a missing value.",
            ("it marks a missing value", {"missing": {name: [word]}}),
            ("it is a level", {"levels": {name: {word: word}}}),
        )
    # A slip of the hand is rare, and a change of habit comes between participants.
    alike = levels[_any_case(levels).duplicated(keep=False) & ~reading.is_vouched_for(levels)]
    if len(alike):
        counts = column[column.isin(alike)].groupby(participant).value_counts()
        often = counts[counts >= _OFTEN].index.to_frame(index=False, name=["who", "level"])
        often["key"] = _any_case(often["level"])
        both = often[often.duplicated(["who", "key"], keep=False)]
        if len(both):
            one, other = both["level"][both["key"] == both["key"].iloc[0]].unique()[:2]
            same = alike[_any_case(alike).isin(both["key"])]
            usual = same.groupby(_any_case(same)).transform("first")
            merged, apart = (dict(zip(same, each, strict=True)) for each in (usual, same))
            raise reading.ask(
                f"{reading.source}, column '{reading.shown(column).name}': '{one}' and '{other}' "
                "both occur often, and differ only in letter case.",
                ("they are one level", {"levels": {name: merged}}),
                ("they are two levels", {"levels": {name: apart}}),
            )


def _any_case(levels: pd.Series) -> pd.Series:
    lower = levels.str.lower()
    return lower.where(lower.str.contains(r"\d|\w{3}"), levels)
