"""The conditions and participants that a fit misses, by name."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from emgdecomp.phrases import listed
from emgdecomp.report.blocks import Block, Cell, Folded, Listing, Number, Table, written
from emgdecomp.report.misfit import BEYOND_CHANCE, LEAST, misfits
from emgdecomp.report.stored import Analysis, StoredResults, between
from emgdecomp.report.wording import condition, outcome_name

MOST_NAMED = 5
NOTE = (
    "A miss is the mean distance between what was observed and what the model predicts: of the "
    "quantiles of correct responses and errors, each weighted by its number of trials, and of "
    "accuracy. Chance is the miss to be expected from the width of the predictive intervals. A fit "
    f"is bad where a miss lies {BEYOND_CHANCE:g} of its standard deviations above chance, and "
    f"reaches {1000 * LEAST['time']:g} ms or {100 * LEAST['proportion']:g} points. The worst come "
    "first."
)


def misfit(
    results: StoredResults, analysis: Analysis, quantiles: dict[str, pd.DataFrame]
) -> Iterator[Block]:
    """`quantiles` holds each outcome's quantiles.csv."""
    found: dict[str, dict[str, pd.DataFrame]] = {"condition": {}, "participant": {}}
    for outcome, table in quantiles.items():
        factors, pooled = between(table, "participant", "correct"), table.participant == ""
        own = misfits(table[pooled], factors)
        labels = [condition(row.items()) or "All trials" for _, row in own[factors].iterrows()]
        found["condition"][outcome] = own.assign(label=labels)
        if not analysis.is_one_person:
            own = misfits(table[~pooled], ["participant"])
            found["participant"][outcome] = own.assign(label=own.participant)
        for noun, tables in found.items():
            if tables:
                yield from _in_words(results, analysis, outcome, noun, tables[outcome])
    every = [_table(analysis, noun, tables) for noun, tables in found.items() if tables]
    yield Folded("The size of every miss", every)


def _in_words(
    results: StoredResults, analysis: Analysis, outcome: str, noun: str, table: pd.DataFrame
) -> Iterator[Block]:
    lead, bad = f"On {outcome_name(outcome)},", table[table.is_bad]
    if len(table) == 1:
        verdict = f"fits badly: {_miss(bad.iloc[0])}" if len(bad) else "shows no clear misfit"
        yield f"{lead} the model, over all trials together, {verdict}."
        return
    name = f"{analysis.fits[outcome].name}: {noun}s"
    total = results.count(len(table), noun, name)
    if bad.empty:
        yield f"{lead} none of the {total} fits badly."
        return
    count = results.quote(f"{name} that fit badly", len(bad))
    yield f"{lead} {count} of the {total} {'fits' if len(bad) == 1 else 'fit'} badly:"
    lines = [f"{row.label}: {_miss(row)}." for row in bad.head(MOST_NAMED).itertuples()]
    if others := [f"({x})" if ", " in x else x for x in bad.label[MOST_NAMED:]]:
        lines.append(f"To a lesser degree: {listed(others, 20)}.")
    yield Listing(lines)


def _miss(row: Any) -> str:
    said = []
    if row.time_is_bad:
        miss, chance = (written(1000 * x, 0) for x in (row.time_miss, row.time_chance))
        side = _side(row.time_bias, row.time_miss, "slow", "fast")
        said.append(f"predicted times are {miss} ms off{side}, where chance gives {chance}")
    if row.proportion_is_bad:
        miss, chance = (written(100 * x, 1) for x in (row.proportion_miss, row.proportion_chance))
        side = _side(row.proportion_bias, row.proportion_miss, "high", "low")
        said.append(f"predicted accuracy is {miss} points off{side}, where chance gives {chance}")
    return "; ".join(said)


def _side(bias: float, miss: float, above: str, below: str) -> str:
    if abs(bias) < miss / 2:
        return ""
    return f" ({'mostly ' * (abs(bias) < 0.999 * miss)}too {above if bias > 0 else below})"


def _table(analysis: Analysis, noun: str, tables: dict[str, pd.DataFrame]) -> Table:
    rows: list[list[Cell]] = [
        [
            f"Fitted to {outcome_name(outcome)}",
            row.label,
            Number(row.n),
            *(Number(1000 * x) for x in (row.time_miss, row.time_chance)),
            *(Number(100 * x, 1) for x in (row.proportion_miss, row.proportion_chance)),
            "bad" if row.is_bad else "",
        ]
        for outcome, table in tables.items()
        for row in table.itertuples()
    ]
    headers = ["Outcome", noun.capitalize(), "Trials", "Times: miss (ms)", "Times: chance (ms)"]
    headers += ["Accuracy: miss (points)", "Accuracy: chance (points)", "Fit"]
    title = f"How far the predictions miss each {noun} ({analysis.name})"
    return Table(
        f"{analysis.name}-misfit-{noun}s", title, headers, rows, NOTE, True, analysis.unreliable
    )
