"""The section that sets `t` beside the latency of V1."""

from collections.abc import Iterator

import pandas as pd

from emgdecomp.errors import InputError
from emgdecomp.posterior.v1_latency import UNIT, encoding_time
from emgdecomp.report import wording
from emgdecomp.report.blocks import Block, Caution, Cell, Number, Table, plot
from emgdecomp.report.figures import effects as effect_figures
from emgdecomp.report.stored import Analysis, StoredResults, of_decisions
from emgdecomp.report.wording import outcome_name

MOST_CONDITIONS = 6


def encoding_analyses(results: StoredResults) -> Iterator[tuple[str, Analysis]]:
    """For each factor declared as mean contrast, a fit with a free `t` at each level if any."""
    for factor, declared in results.settings["factors"].items():
        found = [
            a for a in results.featured(of_decisions) if a.shift and factor in a.factors(a.shift)
        ]
        if declared["unit"].strip().lower() == UNIT and found:
            yield factor, max(found, key=lambda analysis: _is_free(analysis, factor))


def _is_free(analysis: Analysis, factor: str) -> bool:
    return factor in analysis.first.whole.designs[analysis.shift].population.categorical


def _score(value: float) -> Cell:
    return Number(value, 2) if value >= -10 else wording.r_squared(value)


def encoding(results: StoredResults) -> Iterator[Block]:
    for factor, analysis in encoding_analyses(results):
        others = [name for name in analysis.factors(analysis.shift) if name != factor]
        try:
            parts = [
                encoding_time(
                    fit.cells[fit.cells.parameter == analysis.shift], factor, others
                ).assign(series=outcome)
                for outcome, fit in analysis.fits.items()
            ]
        except InputError as error:
            yield Caution("Encoding time was not compared with V1", [str(error)])
            continue
        table = pd.concat(parts, ignore_index=True)
        if table.empty:
            yield f"'{factor}' has fewer than three levels, too few to compare with a curve."
            continue
        table["condition"] = [wording.condition(row.items()) for _, row in table[others].iterrows()]
        yield (
            "Visual cortex answers sooner at higher contrast. If t holds the time taken to encode "
            "the stimulus, it should fall with contrast as the latency of monkey V1 does. R² is 1 "
            "where it does so exactly, and below 0 where a flat line does better. "
            f"The estimates are those of {analysis.name}"
            + (
                ", which has a separate t for each contrast."
                if _is_free(analysis, factor)
                else f", which holds t to a line or curve. Write C({factor}) for a sharper test."
            )
        )
        name = f"{analysis.name}-encoding"
        first = table.condition.unique()[:MOST_CONDITIONS]
        caption = (
            "Non-decision time across contrasts, with 95% intervals, against the Naka-Rushton "
            "curve of V1 latency. The curve is not fitted: it is only moved to the mean of t "
            "(dashed)."
        )
        yield plot(
            name,
            caption,
            effect_figures.encoding_figure,
            table[table.condition.isin(first)],
            unreliable=analysis.unreliable,
            data=table.drop(columns=["ess_bulk", "r_hat"], errors="ignore"),
        )
        scores = table.groupby(["condition", "series"], sort=False).r_squared.first().unstack()
        yield Table(
            name,
            "Agreement of non-decision time with V1 latency",
            ["Condition", *(f"R², t on {outcome_name(o)}" for o in analysis.fits)],
            [
                [label or "All trials", *(_score(scores[o][label]) for o in analysis.fits)]
                for label in table.condition.unique()
            ],
            "R² is taken on posterior means, so it is itself uncertain where the intervals of t "
            "are wide against the few milliseconds that the curve spans.",
            unreliable=analysis.unreliable,
        )
