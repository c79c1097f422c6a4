"""The trial table: one row per stimulus, in the one form that models are given."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from emgdecomp.errors import InputError, suggest
from emgdecomp.mapping import Reading, TableMapping
from emgdecomp.progress import notice
from emgdecomp.tables import (
    find_column,
    is_missing,
    numbers,
    read_rows,
    refuse_rows,
    unreadable_numbers,
)
from emgdecomp.trials.choices import NO_RESPONSE, read_choices
from emgdecomp.trials.columns import (
    ALIASES,
    MEASURED,
    SIZES,
    recognise,
    spellings,
    with_participant,
)
from emgdecomp.trials.columns import PARTICIPANT as PARTICIPANT
from emgdecomp.trials.levels import as_text, one_spelling, refuse_unclear_levels
from emgdecomp.trials.order import row_before
from emgdecomp.trials.times import TIMES, ask_for_times, read_times, seconds
from emgdecomp.trials.truth import FALSE, truth_words

_FRAME = "The trial table"
# A table that has been read carries its mapping, since a second use would swap levels back.
READ_WITH = "emgdecomp_mapping"


def load_trials(
    source: Path | str | pd.DataFrame,
    *,
    columns: Mapping[str, str] | None = None,
    levels: Mapping[str, Mapping[Any, Any]] | None = None,
    missing: Mapping[str, Any] | Sequence[Any] | None = None,
) -> pd.DataFrame:
    """Read a trial table into its canonical form. Reading that again changes nothing.

    Parameters
    ----------
    source
        A CSV, TSV or xlsx file, or a data frame.
    columns
        Each new name with the table's own, such as ``{"participant": "id", "error": "Err"}``.
    levels
        For a column, what each value stands for, such as ``{"response": {"f": "left"}}``.
    missing
        For a column, the values that mark a missing one, such as ``{"rt": [-1]}``. A list
        applies to every column.

    Returns
    -------
    pandas.DataFrame
        Participants and factor levels are text ("" where missing), times are seconds, `correct`
        is boolean, and `excluded` holds the reason to leave a trial out ("" if it is kept).
    """
    mapping = TableMapping().updated(columns=columns, levels=levels, missing=missing)
    return read_trials(source, mapping)


def read_trials(
    source: Path | str | pd.DataFrame,
    mapping: TableMapping,
    is_predictor: Callable[[str], bool] | None = None,
) -> pd.DataFrame:
    """As `load_trials`. Given `is_predictor`, it asks only about the levels of those columns."""
    table, reading = _mapped(source, mapping)
    name = reading.source
    factors = [str(column) for column in table if column not in (*ALIASES, *MEASURED, "error")]
    predictors = set(filter(is_predictor, factors)) if is_predictor else set()
    table = with_participant(table, reading, predictors)
    if reading.mapping.columns.get("trial") == "":
        table["trial"] = as_text(table.groupby("participant").cumcount() + 1)

    given = table["excluded"] if "excluded" in table else pd.Series("", table.index, dtype="str")
    table["excluded"] = given.mask(truth_words(given).isin(["", *FALSE]), "")
    kept_before = table["excluded"] == ""
    table = _without_footer(table, name)
    who = table["participant"]
    refuse_rows(who == "", who, name, "names no participant. Fill it in, or delete the row.")
    for column in map(str, table.columns):
        cells = table[column]
        if column in TIMES:
            table[column] = read_times(cells, reading)
        elif column in MEASURED:
            table[column] = numbers(cells, name)
        elif column == "trial":
            if cells.str.fullmatch(r"\d{1,9}(\.0+)?").all():
                table[column] = cells.astype(float).astype(int)
        elif column != "excluded" and not reading.is_second:
            if column in (predictors if is_predictor else factors):
                refuse_unclear_levels(cells[kept_before[cells.index]], who, reading)
            if column not in ("stimulus", "response"):
                table[column] = one_spelling(cells, reading)

    table = read_choices(table, reading)
    table["excluded"] = _exclude(table, table["correct"].isna(), NO_RESPONSE)
    for column in TIMES:
        if column in table:
            table[column] = seconds(table[column], table, reading)
    if "rt" in table:
        table["excluded"] = _exclude(table, ~(table["rt"] > 0), "rt is missing or not positive")
    _report(table["excluded"][kept_before[table.index]], name)
    table = table.reset_index(drop=True)
    table.attrs = {READ_WITH: _mapping_of(source).updated(**dict(mapping)).model_dump_json()}
    return table


def kept_trials(trials: pd.DataFrame, outcome: str | None = None) -> pd.DataFrame:
    """The rows that a model is given: not excluded, and with a positive `outcome`."""
    kept = trials[trials["excluded"] == ""]
    if outcome is None:
        return kept
    reading = Reading(_FRAME, _mapping_of(trials))
    column = find_column(kept, [outcome])
    if column is None and outcome in TIMES:
        raise ask_for_times(trials, outcome, reading)
    if column is None:
        raise InputError(f"{_FRAME} has no column '{outcome}'. {suggest(outcome, kept.columns)}")
    times = kept[column]
    if column not in (*TIMES, *SIZES) or not pd.api.types.is_float_dtype(times):
        times = seconds(read_times(as_text(times), reading), kept, reading)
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
            before = row_before(trials, Reading(_FRAME, _mapping_of(trials)))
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


def _mapped(
    source: Path | str | pd.DataFrame, mapping: TableMapping
) -> tuple[pd.DataFrame, Reading]:
    """Every cell as text, under our names for the columns."""
    if isinstance(source, pd.DataFrame):
        table = pd.DataFrame(
            {str(key).strip(): as_text(cells).array for key, cells in _with_index(source).items()},
            index=pd.RangeIndex(1, len(source) + 1),
        )
        if source.columns.duplicated().any():
            twice = source.columns[source.columns.duplicated()][0]
            raise InputError(f"{_FRAME} has two columns named {twice!r}. Rename one.")
        reading = Reading(_FRAME, mapping.without(_mapping_of(source)))
        reading = replace(reading, is_second=READ_WITH in source.attrs)
    else:
        # No cell below the header is likely to hold one of these.
        expect = [*PARTICIPANT, *spellings("rt"), *filter(None, mapping.columns.values())]
        table, reading = read_rows(Path(source), expect), Reading(str(source), mapping)
    if table.empty:
        raise InputError(f"{reading.source} has no trials. Check that it was saved whole.")
    return reading.applied(table, recognise(table, reading))


def _with_index(frame: pd.DataFrame) -> pd.DataFrame:
    """A named index is data, often the participant."""
    named = [name for name in frame.index.names if name is not None and name not in frame]
    return frame.reset_index(named) if named else frame


def _mapping_of(source: Path | str | pd.DataFrame) -> TableMapping:
    return TableMapping.model_validate_json(getattr(source, "attrs", {}).get(READ_WITH, "{}"))


def _without_footer(table: pd.DataFrame, source: str) -> pd.DataFrame:
    """Totals and remarks under the table have no participant's name, and no choice or verdict."""
    tail = table.tail(5)
    counts = table["participant"].value_counts()
    nobody = (tail["participant"].map(counts) == 1) | (tail["participant"] == "")
    told = [name for name in ("stimulus", "response", "correct", "error") if name in tail]
    empty = tail[told or list(tail.columns.intersection(TIMES))].apply(is_missing)
    for name in {"correct", "error"} & set(told):  # A sum or a mean is no verdict either.
        unique = tail[name].map(table[name].value_counts()) == 1
        is_number = ~unreadable_numbers(tail[name])
        empty[name] |= unique & is_number & ~truth_words(tail[name]).isin(["-1", "0", "1"])
    footer = (nobody & empty.all(axis=1))[::-1].cummin()[::-1]
    if not footer.any() or footer.sum() == len(table):
        return table
    notice(f"{source}: row {footer.idxmax()} and any below it are no trials, and are passed over.")
    return table.drop(tail.index[footer])


def _exclude(table: pd.DataFrame, rows: pd.Series, reason: str) -> pd.Series:
    return table["excluded"].mask(rows & (table["excluded"] == ""), reason)


def _report(reasons: pd.Series, source: str) -> None:
    for reason, count in reasons[reasons != ""].value_counts().items():
        notice(f"{source}: {count:,} of the trials are left out: {reason}.")
