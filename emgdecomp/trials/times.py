"""Columns of times: in seconds whatever unit they were saved in, without signs and codes."""

import re

import pandas as pd

from emgdecomp.errors import InputError
from emgdecomp.mapping import EVERY_COLUMN, Answer, Reading
from emgdecomp.progress import notice
from emgdecomp.tables import is_missing, name_key, numbers, unreadable_numbers

TIMES = ("rt", "pmt", "mt")
UNITS = {"ms": "ms", "msec": "ms", "s": "s", "sec": "s"}
_HSSM_MISSING = -999
_LONGEST_MEDIAN_S = 10
_SHORTEST_MEDIAN_MS = 100
_SHORTEST_MOTOR_MEDIAN_MS = 20


def read_times(column: pd.Series, reading: Reading) -> pd.Series:
    """Text as numbers, still in the table's unit and with its signs."""
    if (unreadable := unreadable_numbers(column)).any():
        raise reading.ask(
            f"{reading.at(unreadable, column)} is not a number. If it is mistyped, correct it.",
            _is_missing(column.name, column[unreadable].iloc[0]),
        )
    times = numbers(reading.shown(column), reading.source).rename(column.name)
    without_code = times.mask(times == _HSSM_MISSING)
    # Among signed milliseconds it is a time like any other.
    is_time = is_signed(without_code) and without_code.max() > _SHORTEST_MEDIAN_MS
    return times if is_time else without_code


def is_signed(times: pd.Series) -> bool:
    """Whether the negative values look like times, rather than like codes or false starts."""
    negative, positive = -times[times < 0], times[times > 0]
    if negative.empty or positive.empty:
        return False
    kinds = negative.nunique()
    are_codes = kinds <= 3 and (3 * kinds <= len(negative) or negative.isin([1, 9, 99]).all())
    return not are_codes and bool(negative.median() > positive.median() / 4)


def seconds(times: pd.Series, table: pd.DataFrame, reading: Reading) -> pd.Series:
    """What `read_times` gave, once the table's choices and exclusions are known."""
    kept = table["excluded"] == ""
    if times.name == "rt" or "rt" not in table:
        _refuse_codes(times[kept], table["correct"][kept], reading)
    times = _unsigned(times, table, reading)
    typical = times[times > 0].median()
    if pd.isna(typical):
        return times
    own = reading.shown(times).name
    unit = UNITS.get(name_key(own).partition("_")[2].rpartition("_")[2])
    is_brief = times.name in ("mt", "correction_time")
    shortest = _SHORTEST_MOTOR_MEDIAN_MS if is_brief else _SHORTEST_MEDIAN_MS
    if unit != "ms" and typical < _LONGEST_MEDIAN_S:
        if (huge := (times >= shortest) & (times > 200 * typical) & kept).any():
            raise reading.ask(
                f"{reading.at(huge, times)} looks like milliseconds or a code, among times in "
                "seconds. If it is milliseconds, convert it.",
                _is_missing(times.name, _written(times[huge].iloc[0])),
            )
        return times
    shortest = _LONGEST_MEDIAN_S if unit == "ms" else shortest
    if unit == "s" or not shortest <= typical < 1000 * _LONGEST_MEDIAN_S:
        raise InputError(
            f"{reading.source}, column '{own}': a median of {typical:g} is no plausible time in "
            f"{unit or 'seconds or milliseconds'}. Convert the column to seconds."
        )
    # A stray anticipation of 2 ms is real. Many of them are rows in seconds.
    tiny = (times > 0) & (times < typical / 100)
    if (mixed := (tiny.groupby(table["participant"]).transform("mean") > 0.05) & tiny).any():
        raise InputError(
            f"{reading.at(mixed, times)} looks like seconds, among milliseconds. Use one unit."
        )
    notice(f"{reading.source}: '{own}' is read as milliseconds (median {typical:g}).")
    return times / 1000


def ask_for_times(table: pd.DataFrame, outcome: str, reading: Reading) -> InputError:
    """Offer the columns of numbers, those that are named like a time or vary most first."""
    likeness = {}
    for name, column in table.select_dtypes("str").items():
        levels = column[~is_missing(column)].drop_duplicates()
        if name != "participant" and len(levels) > 1 and not unreadable_numbers(levels).any():
            is_named = re.search(rf"{re.escape(outcome)}|time|laten", str(name), re.IGNORECASE)
            likeness[str(name)] = bool(is_named), len(levels)
    offered = sorted(likeness, key=likeness.__getitem__, reverse=True)
    offered = [name for name in offered if likeness[name][0]][:2] or offered[:1]
    return reading.ask(
        f"{reading.source} has no column '{outcome}'.",
        *((f"'{name}' holds those times", {"columns": {outcome: name}}) for name in offered),
    )


def _unsigned(times: pd.Series, table: pd.DataFrame, reading: Reading) -> pd.Series:
    """HDDM negates every time at the lower boundary. Codes stay negative, to be excluded."""
    timed = (times.abs() > 0) & (table["excluded"] == "")
    if not is_signed(times[timed]):
        return times
    negative = times[timed] < 0
    for side in (table[name][timed] for name in ("response", "correct") if name in table):
        lower = side[negative].unique()
        if len(lower) == 1 and negative[side.isin(lower)].all():
            own = reading.shown(times).name
            notice(f"{reading.source}: a negative '{own}' is read as marking the lower boundary.")
            return times.abs()
    if negative.sum() > 2 and not reading.is_second:
        # A code would be found where negative times are fewest.
        strays = negative & (side == negative.groupby(side).mean().idxmin())
        strays = strays if strays.any() else negative
        codes = times[timed][strays].unique()
        raise reading.ask(
            f"{reading.at(strays, times[timed])} is one of {negative.sum():,} negative times, "
            "which do not go with one response. If the signs mean nothing, remove them.",
            *([_is_missing(times.name, _written(codes[0]))] if len(codes) == 1 else []),
            ("no negative time is a real one", {"missing": {str(times.name): ["..0"]}}),
        )
    return times


def _refuse_codes(times: pd.Series, correct: pd.Series, reading: Reading) -> None:
    """Many programs write the deadline, or a number such as 9999, where nobody responded."""
    # Codes that are the only negative values are excluded as they stand.
    times = times[times.abs() > 0] if is_signed(times) else times[times > 0]
    each = correct[times.index].astype(float).groupby(times).agg(["size", "sum"])
    each = each[~reading.is_vouched_for(each.index.to_series(name=times.name).map(_written))]
    if len(each) < 10:
        return
    size, all_errors, values = each["size"], each["sum"] == 0, each.index.to_series()
    below, above = (size[::step].shift().rolling(5, 1).max() for step in (1, -1))
    around = pd.concat([below, above], axis=1).max(axis=1)
    is_slowest = values == values.max()
    piles = (size >= 8) & (size > 4 * around) & (all_errors | (values < 0))
    piles |= is_slowest & (size > 2 * around) & (size >= 5 - 2 * all_errors)
    piles |= is_slowest & values.isin([99, 999, 9999, 99999]) & (values > 2 * values.iloc[-2])
    # A program notices its deadline some milliseconds late, and not always by the same.
    late = all_errors[::-1].cummin()[::-1] & (values > 0.98 * values.max())
    earlier = size[values.between(0.96 * values.max(), 0.98 * values.max())].sum()
    if late.sum() > 2 and size[late].sum() >= max(8, 2 * earlier):
        odd, code = late, f"{_written(values[late].min())}.."
    elif piles.any():
        odd = values == size[piles].idxmax()
        code = _written(values[odd].iloc[0])
    else:
        return
    count, name = size[odd].sum(), str(times.name)
    raise reading.ask(
        f"{reading.at(times.isin(values[odd]), times)} looks like a deadline or a code, not like "
        f"a response. {count:,} of the trials have such a time.",
        _is_missing(name, code),
        ("these times are real", {"missing": {name: []}})
        if reading.mapping.missing.keys().isdisjoint([name, EVERY_COLUMN])
        else (
            "these times are real",
            {"levels": {name: {t: t for t in values[odd].map(_written)}}},
        ),
    )


def _is_missing(name: object, code: str) -> Answer:
    what = f"every time from {code[:-2]} on" if re.search(r"\d\.\.$", code) else f"'{code}'"
    return f"{what} marks a missing time", {"missing": {str(name): [code]}}


def _written(time: float) -> str:
    return repr(float(time)).removesuffix(".0")
