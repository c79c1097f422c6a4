"""The sections on measured times and partial errors, which need no fit."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from emgdecomp.report.blocks import Block, Cell, Estimate, Number, Table, plot, written
from emgdecomp.report.figures.curves import binned_figure, rates_figure
from emgdecomp.report.figures.trials import times_figure
from emgdecomp.report.splits import Splits, labels
from emgdecomp.report.stored import StoredResults, levels_of
from emgdecomp.trials.curves import Accuracy, as_incorrect_activation
from emgdecomp.trials.intervals import mean_interval, rate_interval
from emgdecomp.trials.measures import emg_measures
from emgdecomp.trials.outcomes import FIRST_ONSET, starts_correctly

type Columns = Mapping[str, tuple[str, int, int]]
"""Each measure's header, scale and digits."""

MOST_BARS = 24
ENDS = ("", "_low", "_high")
TIMES: Columns = {
    "mean_rt": ("RT (ms)", 1000, 0),
    "mean_pmt": ("PMT (ms)", 1000, 0),
    "mean_mt": ("MT (ms)", 1000, 0),
    "pmt_mt_spearman": ("Spearman, PMT with MT", 1, 2),
}
RATES: Columns = {
    "error_rate": ("Errors (%)", 100, 1),
    "partial_error_rate": ("Partial errors (%)", 100, 1),
    "partial_correct_rate": ("Partial correct (%)", 100, 1),
    "correction_rate": ("Correction ratio (%)", 100, 1),
    "correction_time": ("Correction time (ms)", 1000, 0),
}
DRAWN = ("error_rate", "partial_error_rate", "correction_rate", "correction_time")


def times(results: StoredResults) -> Iterator[Block]:
    splits = Splits(results)
    means = _means(splits, TIMES)
    if means.empty or means.mean_rt.isna().all():
        return
    for subject, row in _headlines(splits, means.dropna(subset="mean_rt")):
        rt, pmt, mt = (written(1000 * row[f"mean_{name}"], 0) for name in ("rt", "pmt", "mt"))
        yield (
            f"{subject} correct response with a single burst took {rt} ms on average: {pmt} ms "
            f"before the muscle started (PMT), and {mt} ms after (MT)."
        )
    bars = means[means.part != ""] if splits.by else means
    names = (bars.part + ": " + bars.condition).str.strip(": ").replace("", "All trials")
    how = "kept, correct trials with one burst."
    yield plot(
        "times",
        f"Reaction time, split at the EMG onset, in the {how}"
        + f" The first {MOST_BARS} conditions are drawn." * (len(bars) > MOST_BARS),
        times_figure,
        bars.head(MOST_BARS),
        list(names[:MOST_BARS]),
    )
    note = (
        f"{_means_of(results)} {how} A correlation is over one person's trials, across any "
        "conditions that its row pools."
    )
    yield _table("times", "Reaction, premotor and motor times", note, means, TIMES, "n_single")


def partial_errors(results: StoredResults) -> Iterator[Block]:
    splits = Splits(results)
    means = _means(splits, RATES)
    if means.empty:
        return
    averaged = ", averaged over participants" * (not results.is_one_person)
    yield (
        "A partial error is a burst on the wrong hand before a correct response. The rates are "
        f"shares of the trials with usable onsets{averaged}."
    )
    for subject, row in _headlines(splits, means):
        text = (
            f"{subject} partial error occurred in {row.partial_error_rate:.1%} of the trials, and "
            f"an overt error in {row.error_rate:.1%}."
        )
        if row.partial_error_rate:
            text += (
                f" Partial errors made up {row.correction_rate:.0%} of both, and were corrected "
                f"after {1000 * row.correction_time:.0f} ms on average."
            )
        yield text
    note = (
        f"{_means_of(results)} every trial with usable onsets, including any with several bursts "
        "and any fast guesses. Correction ratio: partial errors as a share of partial and overt "
        "errors."
    )
    hue = splits.conditions[:1]
    drawn = means[(means[hue] != "").all(axis=1) & ((means.part != "") == bool(splits.by))]
    if len(drawn) > 1:
        drawn = drawn[[*splits.by, *hue, "n", *(name + end for name in DRAWN for end in ENDS)]]
        columns = {name: RATES[name][:2] for name in DRAWN}
        caption = f"Errors, partial errors and their correction. {note}"
        arguments = drawn, columns, splits.by, next(iter(hue), None)
        yield plot("partial-errors", caption, rates_figure, *arguments, data=drawn)
    note += " Partial correct: an earlier burst on the correct hand."
    yield _table("partial-errors", "Errors and partial errors", note, means, RATES, "n")
    yield from _by_time(splits, averaged)


def _by_time(splits: Splits, averaged: str) -> Iterator[Block]:
    trials = splits.trials
    how = f"in five about equally full bins of time{averaged}, with 95% confidence bands."
    for hue in splits.conditions[:1], []:  # Pooled, if each level has too few trials for bins.
        curve = Accuracy(trials, [*splits.by, *hue])
        responses = curve.observed(trials.rt.to_numpy(), trials.correct.to_numpy())
        if len(responses := splits.in_order(responses, *hue)):
            break
    else:
        return
    first = curve.observed(trials[FIRST_ONSET].to_numpy(), starts_correctly(trials).to_numpy(bool))
    first = as_incorrect_activation(splits.in_order(first, *hue))
    figures = {
        "conditional-accuracy": (f"Conditional accuracy {how}", responses, "accuracy", "rt"),
        "incorrect-activation": (
            f"Incorrect activation {how} A partial error counts as an error, at its own onset.",
            first,
            "wrong",
            FIRST_ONSET,
        ),
    }
    for name, (caption, table, value, on) in figures.items():
        table.insert(0, "on", on)
        arguments = table, value, splits.by, next(iter(hue), None)
        yield plot(name, caption, binned_figure, *arguments, data=table)


def _means_of(results: StoredResults) -> str:
    if results.is_one_person:
        return "Values, with 95% confidence intervals for any rates, are of"
    return "Means of the participants' values, with 95% confidence intervals, in"


def _headlines(splits: Splits, means: pd.DataFrame) -> Iterator[tuple[str, pd.Series]]:
    """The start of a sentence, and its row, for each part."""
    rows = means[(means.condition == "") & ((means.part != "") == bool(splits.by))]
    for _, row in rows.iterrows():
        yield f"Where {row.part.replace(', ', ' and ')}, a" if row.part else "A", row


def _means(splits: Splits, columns: Columns) -> pd.DataFrame:
    """Of everyone and then of each `part`: over all trials, and in each `condition`.

    A condition is a level of one factor.
    """
    by, factors = splits.by, [*splits.by, *splits.conditions]
    wanted: list[tuple[list[str], list[str]]]
    wanted = [([], []), *(([], [name]) for name in factors[len(by) == 1 :])]
    wanted += [(by, own) for own in [[], *([name] for name in splits.conditions)] if by]
    rows: list[dict[str, Any]] = []
    for part, condition in wanted:
        split = ["participant", *part, *condition]
        each = emg_measures(splits.trials, split, [split])
        for levels, own in each.groupby([np.zeros(len(each)), *part, *condition], sort=False):
            named = dict(zip([*part, *condition], levels[1:], strict=True))
            rows.append(named | _over_participants(own, columns) | {"is_part": bool(part)})
    if not rows:
        return pd.DataFrame()
    table = pd.DataFrame(rows)
    table = table.assign(**{name: table.get(name, "") for name in factors})
    table = table.fillna(dict.fromkeys(factors, ""))
    # Each part's rows stay together, in the order of the factors and then of their levels.
    places = {name: table[name].map(["", *levels_of(table[name])].index) for name in factors}
    keys = [*places.values(), *(places[name] * table.is_part for name in reversed(by))]
    table = table.iloc[np.lexsort([table.index, *keys])].reset_index(drop=True)
    return table.assign(
        part=labels(table, by).where(table.is_part, ""),
        condition=labels(table, splits.conditions).where(table.is_part, labels(table, factors)),
    )


def _over_participants(each: pd.DataFrame, columns: Columns) -> dict[str, float]:
    found = {name: float(each[name].sum()) for name in ("n", "n_single")}
    for name in columns:
        values, trials = each[name].to_numpy(float), each.n.to_numpy(float)
        if name == "correction_rate":
            trials = trials * (each.error_rate + each.partial_error_rate).to_numpy()
        if name.endswith("_rate"):
            ends = rate_interval(values, trials)
        else:
            ends = mean_interval(values).clip(*(-1, 1) if name.startswith("pmt_mt") else (0, None))
        found |= {name + end: value for end, value in zip(ENDS, ends, strict=True)}
    return found


def _table(
    name: str, title: str, note: str, means: pd.DataFrame, columns: Columns, count: str
) -> Table:
    is_split = bool((means.part != "").any())
    rows: list[list[Cell]] = []
    for _, row in means.iterrows():
        cells: list[Cell] = [row.part or "Everyone"] * is_split
        cells += [row.condition or "All trials", Number(row[count])]
        for column, (_, scale, digits) in columns.items():
            mean, low, high = (scale * row[column + end] for end in ENDS)
            cells.append(Estimate(mean, low, high, digits))
        rows.append(cells)
    headers = ["Part"] * is_split + ["Condition", "Trials", *(c[0] for c in columns.values())]
    return Table(name, title, headers, rows, note, is_split)
