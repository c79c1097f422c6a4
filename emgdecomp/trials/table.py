"""The trial table: one row per stimulus, in the one form that models are given."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from emgdecomp.errors import InputError
from emgdecomp.progress import notice
from emgdecomp.tables import (
    find_column,
    is_missing,
    name_key,
    numbers,
    read_rows,
    refuse_rows,
    require_column,
)
from emgdecomp.trials.choices import NO_RESPONSE, is_truth, read_choices
from emgdecomp.trials.levels import as_text, one_spelling
from emgdecomp.trials.times import TIMES, seconds

PARTICIPANT = ["participant", "participant_id", "subj_idx", "subject", "subject_id", "subj"]
ALIASES = {
    "participant": PARTICIPANT,
    "trial": ["trial"],
    "stimulus": ["stimulus"],
    "response": ["response", "resp", "choice"],
    "correct": ["correct", "accuracy", "acc"],
    "excluded": ["excluded"],
    "rt": ["rt", "reaction_time", "response_time"],
    "pmt": ["pmt", "premotor_time"],
    "mt": ["mt", "motor_time"],
}
MEASURED = ["doubt", "n_bursts", "automatic_pmt", "first_onset", "correction_time"]
_UNITS = {"ms": "ms", "msec": "ms", "s": "s", "sec": "s"}


def load_trials(source: Path | str | pd.DataFrame) -> pd.DataFrame:
    """Read a trial table into its canonical form. Reading that again changes nothing.

    Participants and factor levels are text ("" where missing), times are seconds, `correct` is
    boolean, and `excluded` holds the reason to leave a trial out ("" if it is kept).
    """
    if isinstance(source, pd.DataFrame):
        name = "The trial table"
        table = pd.DataFrame({str(key).strip(): as_text(cells) for key, cells in source.items()})
        table.index = pd.RangeIndex(1, len(table) + 1)
    else:
        name = str(source)
        table = read_rows(Path(source), expect=PARTICIPANT)
    require_column(table, PARTICIPANT, name)
    table, units = _with_known_names(table, name)
    if table.empty:
        raise InputError(f"{name} has a header but no trials. Check that it was saved whole.")
    who = table["participant"]
    refuse_rows(who == "", who, name, "names no participant. Fill it in, or delete the row.")

    given = table["excluded"] if "excluded" in table else pd.Series("", table.index)
    table["excluded"] = given.mask(is_missing(given) | given.str.lower().isin(["0", "false"]), "")
    kept_before = table["excluded"] == ""
    for column in map(str, table.columns):
        if column in TIMES:
            table[column] = seconds(table[column], table, units.get(column), name)
        elif column in MEASURED:
            table[column] = numbers(table[column], name)
        elif column == "trial":
            whole = table[column].str.fullmatch(r"\d{1,9}").all()
            table[column] = table[column].astype(int) if whole else table[column]
        elif column != "excluded":
            table[column] = one_spelling(table[column], name)

    table = _without_footer(read_choices(table, name), name)
    table["excluded"] = _exclude(table, table["correct"].isna(), NO_RESPONSE)
    if "rt" in table:
        table["excluded"] = _exclude(table, ~(table["rt"] > 0), "rt is missing or not positive")
    _report(table["excluded"][kept_before[table.index]], name)
    return table.reset_index(drop=True)


def kept_trials(trials: pd.DataFrame, outcome: str | None = None) -> pd.DataFrame:
    """The rows that a model is given: not excluded, and with a positive `outcome`."""
    kept = trials[trials["excluded"] == ""]
    if outcome is None:
        return kept
    column = require_column(kept, [outcome], "The trial table")
    times = kept[column]
    if not pd.api.types.is_float_dtype(times):
        times = seconds(as_text(times), kept, None, "The trial table")
    _report(_exclude(kept, ~(times > 0), f"{outcome} is missing or not positive"), "The table")
    return kept.assign(**{outcome: times})[times > 0]


def with_previous(trials: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """Supply the columns in `names`: `previous_X` from the trial before, others by letter case.

    Give it the whole table: an excluded trial is still the one that came before. A trial that
    has no such value, like the first of a run, is excluded. Unknown names are passed over.
    """
    trials = trials.copy()
    for name in names:
        if name in trials:
            continue
        if same := find_column(trials, [name]):
            trials[name] = trials[same]
        elif origin := find_column(trials, [name.removeprefix("previous_")]):
            before = _row_before(trials)
            values = trials[origin].iloc[before].set_axis(trials.index)
            values = values.astype("boolean") if values.dtype == bool else values
            absent = (before < 0) | values.isna() | (as_text(values) == "")
            trials[name] = values.mask(absent, "" if values.dtype == "str" else np.nan)
            trials["excluded"] = _exclude(trials, absent, f"no {name}")
    return trials


def describe(trials: pd.DataFrame) -> pd.DataFrame:
    """Per participant: the trials kept, their accuracy and mean RT, and how many are excluded."""
    kept = trials["excluded"] == ""
    values = pd.DataFrame(
        {
            "n": kept,
            "accuracy": trials["correct"].astype(float).where(kept),
            "mean_rt": trials["rt"].where(kept) if "rt" in trials else np.nan,
            "excluded": ~kept,
        }
    )
    summary = values.groupby(trials["participant"]).agg(
        {"n": "sum", "accuracy": "mean", "mean_rt": "mean", "excluded": "sum"}
    )
    return summary.loc[sorted(summary.index, key=natural_order)].reset_index()


def describe_columns(trials: pd.DataFrame) -> pd.DataFrame:
    """What each column was taken for, with its levels or its range."""
    rows = []
    for name, column in trials.items():
        values = column.dropna()
        if name in TIMES:
            kind, shown = "time", f"{1000 * values.min():.0f} to {1000 * values.max():.0f} ms"
        elif name == "correct":
            kind, shown = "true or false", f"{values.astype(float).mean():.1%} true"
        elif pd.api.types.is_numeric_dtype(column):
            kind, shown = "number", f"{values.min():g} to {values.max():g}"
        else:
            levels = sorted(set(values.unique()) - {""}, key=natural_order)
            with suppress(ValueError):
                levels = sorted(levels, key=float)
            kind = f"{len(levels)} {'reasons' if name == 'excluded' else 'levels'}"
            shown = ", ".join(levels[:8]) + (", ..." if len(levels) > 8 else "")
        rows.append((name, kind, shown if len(values) else ""))
    return pd.DataFrame(rows, columns=["column", "read_as", "values"])


def natural_order(name: str) -> tuple[list[tuple[int, str]], str]:
    """A sort key that puts S2 before S10."""
    parts = re.split(r"([0-9]+)", name.casefold())
    digits = [part.lstrip("0") for part in parts]
    return [(len(digits[i]), digits[i]) if i % 2 else (0, p) for i, p in enumerate(parts)], name


def _with_known_names(table: pd.DataFrame, source: str) -> tuple[pd.DataFrame, dict[str, str]]:
    """Rename the columns that we know, and note any unit in a name such as `RT (ms)`."""
    renamed, units = {}, {}
    for known, aliases in ALIASES.items():
        suffixes = list(_UNITS) if known in TIMES else []
        names = aliases + [f"{alias}_{unit}" for alias in aliases for unit in suffixes]
        if (found := find_column(table, names)) is None:
            continue
        if known == "correct" != name_key(found) and not is_truth(table[found]):
            continue
        twins = [name for name in table if name != found and name_key(name) == name_key(found)]
        if twins and not table[twins[0]].equals(table[found]):
            raise InputError(f"{source} has both '{found}' and '{twins[0]}'. Rename one of them.")
        renamed[found] = known
        if name_key(found) not in aliases:
            units[known] = _UNITS[name_key(found).rpartition("_")[2]]
    return table.rename(columns=renamed), units


def _without_footer(table: pd.DataFrame, source: str) -> pd.DataFrame:
    """Totals and remarks under the table look like participants with one row and no response."""
    tail = table.tail(5)
    lone = tail["participant"].map(table["participant"].value_counts()) == 1
    footer = (lone & tail["correct"].isna())[::-1].cummin()[::-1]
    if not footer.any() or footer.all():
        return table
    notice(f"{source}: row {footer.idxmax()} and any below it are no trials, and are passed over.")
    return table.drop(tail.index[footer])


def _exclude(table: pd.DataFrame, rows: pd.Series, reason: str) -> pd.Series:
    return table["excluded"].mask(rows & (table["excluded"] == ""), reason)


def _report(reasons: pd.Series, source: str) -> None:
    for reason, count in reasons[reasons != ""].value_counts().items():
        notice(f"{source}: {count:,} of the trials are left out: {reason}.")


def _row_before(trials: pd.DataFrame) -> np.ndarray:
    """Position of the trial shown just before each, or -1."""
    keys = trials[[name for name in ("participant", "run") if name in trials]]
    keys = keys.reset_index(drop=True)
    groups = [keys[name] for name in keys]
    before = pd.Series(np.arange(len(keys))).groupby(groups).shift(fill_value=-1).to_numpy()
    if "trial" not in trials or not pd.api.types.is_integer_dtype(trials["trial"]):
        return before
    number = trials["trial"].to_numpy()
    index = pd.MultiIndex.from_arrays([*groups, number])
    if index.is_unique:
        return index.get_indexer(pd.MultiIndex.from_arrays([*groups, number - 1]))
    # The count starts again in each block, so only the order of the rows can tell.
    return np.where(number[before] == number - 1, before, -1)
