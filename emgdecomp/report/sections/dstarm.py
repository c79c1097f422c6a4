"""The section on D*M."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from emgdecomp.inference.families.ddm import Ddm
from emgdecomp.report import effects
from emgdecomp.report.blocks import (
    Block,
    Cell,
    Folded,
    Heading,
    Number,
    Plots,
    Table,
    Unreliable,
)
from emgdecomp.report.figures import dstarm as dstarm_figures
from emgdecomp.report.sections import findings
from emgdecomp.report.stored import StoredFit, StoredResults, between
from emgdecomp.report.wording import (
    Quantity,
    condition,
    outcome_name,
    quantity,
)


def dstarm(results: StoredResults) -> Iterator[Block]:
    for analysis in results.featured(lambda model: model.kind == "dstarm"):
        name, unreliable, interval = (
            analysis.name,
            analysis.unreliable,
            analysis.first.info["interval"],
        )
        yield (
            f"D*M ({name}) estimates the decision parameters without assuming a shape for the "
            "non-decision time, and then estimates that shape. Each participant is fitted alone. "
        ) + (
            "Without resamples, there are no intervals."
            if interval == "none"
            else f"Intervals are not credible intervals: they are {interval}."
        )
        compared = effects.difference(results, analysis)
        key = effects.labelled(effects.key_rows(effects.gather(analysis, compared), analysis))
        yield from findings.in_words(results, analysis, compared, key)
        note = effects.intervals_note(analysis, compared)
        headers = effects.series_headers(analysis, compared)
        yield from findings.effect_tables(analysis, "D*M's estimates", note, key, headers)
        for fit in analysis.fits.values():
            yield from (f"{fit.name}: {remark}" for remark in fit.info.get("notes", []))
        paths = [results.folder / f"fits/{name}-motor_time{end}.csv" for end in ("", "_densities")]
        if all(path.is_file() for path in paths):
            yield Plots(name, partial(dstarm_figures.motor_time_figures, *paths), unreliable)
            table = results.table(f"fits/{name}-motor_time", "estimate")
            title = "Non-decision time from RT, against that from PMT with measured MT"
            yield _population(f"{name}-motor-time", title, table, "measure", unreliable)
        for outcome, fit in analysis.fits.items():
            own = fit.unreliable
            yield Heading(f"D*M on {outcome_name(outcome)}")
            yield Plots(fit.name, partial(dstarm_figures.figures, fit.folder), own)
            moments = fit.table("nondecision_moments", "estimate")
            title = f"Shape of the non-decision time in {outcome_name(outcome)}"
            yield _population(f"{fit.name}-moments", title, moments, "moment", own)
            if (fit.folder / "sign_tests.csv").is_file() and not analysis.is_one_person:
                yield Folded("Sign tests over participants", [_sign_tests(fit, own)])
        yield Folded("D*M's values in each condition", [effects.cells_table(analysis)])


def _population(
    name: str, title: str, table: pd.DataFrame, key: str, unreliable: Unreliable
) -> Table:
    pooled = table[table.participant == ""]
    table = table if pooled.empty else pooled
    factors = between(table, "participant", key)
    rows: list[list[Cell]] = []
    for _, row in table.iterrows():
        words = row[key].replace("_pmt_mt", ", from PMT and MT").replace("_rt", ", from RT")
        words = words.replace("_p", ": p").replace("_", " ").replace("sd", "SD")
        is_time = not (row[key].endswith("_p") or "skew" in row[key])
        shown = Quantity(words, "ms", 1000, 1) if is_time else Quantity(words)
        estimate = shown.estimate(row.estimate, row.low, row.high, "difference" in row[key])
        rows.append([condition(row[factors].items()) or "All trials", shown.label, estimate])
    note = f"Intervals: {table.interval.dropna().iloc[0]}." if table.interval.notna().any() else ""
    return Table(name, title, ["Condition", "Measure", "Estimate"], rows, note, True, unreliable)


def _sign_tests(fit: StoredFit, unreliable: Unreliable) -> Table:
    # The fits with a uniform non-decision time have a parameter that D*M lacks.
    shown = {each.name: quantity(each, fit.info["outcome"]) for each in Ddm.parameters}
    rows: list[list[Cell]] = [
        [
            dstarm_figures.METHODS[row.method][0],
            shown[row.parameter].label,
            f"{row.effect}: {row.comparison}",
            row.within,
            Number(row.positive),
            Number(row.negative),
            Number(row.median * shown[row.parameter].scale, 2),
            Number(row.p, 4),
        ]
        for row in fit.table("sign_tests", "n").itertuples()
    ]
    headers = ["Method", "Parameter", "Effect", "Within", "Above 0", "Below 0", "Median", "p"]
    title = f"Sign tests of the participants' effects ({fit.name})"
    return Table(f"{fit.name}-sign-tests", title, headers, rows, "", True, unreliable)
