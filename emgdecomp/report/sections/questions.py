"""The answers to the study file's hypotheses, and its questions about individual differences."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd

from emgdecomp.posterior.questions.individual import TRUE_VALUES
from emgdecomp.report.blocks import Block, Cell, Folded, Listing, Number, Table, written
from emgdecomp.report.sections.variants import marks, with_numbers
from emgdecomp.report.stored import StoredResults
from emgdecomp.report.wording import Quantity, outcome_name, time

UNITS = {"s": time(""), "share": Quantity("", "%", 100, 1)}
CORRELATION = Quantity("")

type Tabulate = Callable[[pd.DataFrame], tuple[list[str], list[list[Cell]]]]
"""From stored rows to headers and cells."""


def hypotheses(results: StoredResults) -> Iterator[Block]:
    if (table := with_numbers(results, "hypotheses")).empty:
        return
    note = (
        "Means and 95% intervals of the left side less the right. P(sign) is the probability of "
        "the mean's sign. A Bayes factor above 1 favours an effect, or for > and < an effect in "
        "that direction, over none. One with > is a lower bound."
    )
    yield from _tables(results, "hypotheses", "Hypotheses", note, table, _hypothesis_cells)
    main = table[table.variant == table.variant.iloc[0]]
    yield (
        "The Bayes factors are Savage–Dickey density ratios. Each depends on the prior of its "
        "contrast, so report that with it. hypotheses.csv also has those under any variants."
    )
    said = (
        f"{_name(row)}: {row.prior}{'. ' * bool(row.prior)}{row.note}".strip()
        for row in main.itertuples()
    )
    yield Listing(list(dict.fromkeys(said)))


def individual_differences(results: StoredResults) -> Iterator[Block]:
    if (table := with_numbers(results, "individual_differences")).empty:
        return
    yield (
        "Each participant's value is estimated with noise, which weakens any correlation. That of "
        "the true values allows for each participant's noise. That of the estimates is what "
        "values as noisy as these would show; between sessions, it is the reliability."
    )
    note = (
        "Correlations, with 95% intervals. The signal is the share of the variance of the "
        "estimates that is not noise."
    )
    title = "Individual differences"
    yield from _tables(results, "individual-differences", title, note, table, _correlation_cells)
    noted = table[(table.variant == table.variant.iloc[0]) & (table.note != "")]
    if len(noted):
        lines = (f"{_name(r)} ({outcome_name(r.outcome)}): {r.note}" for r in noted.itertuples())
        yield Listing(list(dict.fromkeys(lines)))


def _tables(
    results: StoredResults, name: str, title: str, note: str, table: pd.DataFrame, cells: Tabulate
) -> Iterator[Block]:
    """That of the study itself and, folded, one with every variant that has fits of its own."""

    def tabulated(rows: pd.DataFrame, name: str, title: str) -> Table:
        unreliable = [m for analysis, own in rows.groupby("analysis") for m in marks(own, analysis)]
        headers, found = cells(rows)
        if rows.variant.nunique() == 1:
            at = headers.index("Variant")
            headers, found = headers[:at] + headers[at + 1 :], [r[:at] + r[at + 1 :] for r in found]
        return Table(name, title, headers, found, note, True, unreliable)

    yield tabulated(table[table.variant == table.variant.iloc[0]], name, title)
    if not (listing := results.table("variants")).empty:
        table = table[table.variant.isin(listing.variant[listing.same_as == ""])]
    if table.variant.nunique() > 1:
        under = f"{title} under each variant"
        yield Folded(under, [tabulated(table, f"{name}-variants", under)])


def _hypothesis_cells(table: pd.DataFrame) -> tuple[list[str], list[list[Cell]]]:
    has_region = bool(table.rope_low.notna().any())
    rows: list[list[Cell]] = []
    for row in table.itertuples():
        shown = UNITS.get(row.unit, Quantity("", row.unit))
        heading = f"{_name(row)}: {row.hypothesis}" + f" ({shown.unit})" * bool(shown.unit)
        region: list[Cell] = ["", ""]
        if not math.isnan(row.in_rope):
            ends = (
                f"{shown.scale * end:z.4g}".replace("-", "−")
                for end in (row.rope_low, row.rope_high)
            )
            region = [" to ".join(ends), Number(100 * row.in_rope, 1)]
        estimate = shown.estimate(row.mean, row.hdi_low, row.hdi_high, True)
        rows.append(
            [heading, outcome_name(row.outcome), row.variant, estimate, Number(row.p_sign, 3)]
        )
        rows[-1] += [*region * has_region, _bayes_factor(row)]
    headers = ["Hypothesis", "Outcome", "Variant", "Estimate", "P(sign)"]
    return [*headers, *["Region", "Within it (%)"] * has_region, "Bayes factor"], rows


def _bayes_factor(row: Any) -> Cell:
    """To two significant digits, since Monte Carlo error leaves no more."""
    if not row.bayes_factor > 0:
        return ""
    digits = 1 - math.floor(math.log10(row.bayes_factor))
    if row.bayes_factor_is_lower_bound == "True":
        return (
            f"> {written(math.floor(row.bayes_factor * 10**digits) / 10**digits, max(digits, 0))}"
        )
    return Number(row.bayes_factor, max(digits, 0))


def _correlation_cells(table: pd.DataFrame) -> tuple[list[str], list[list[Cell]]]:
    true, estimates = (table[(table["of"] == TRUE_VALUES) == wanted] for wanted in (True, False))
    rows: list[list[Cell]] = [
        [
            f"{_name(row)}: {row.value}, {'with ' * (row.kind == 'correlation')}{other}",
            outcome_name(row.outcome),
            row.variant,
            *(CORRELATION.estimate(x.mean, x.hdi_low, x.hdi_high, True) for x in (row, noisy)),
            Number(100 * row.signal_share),
            Number(row.n_participants),
        ]
        for row, noisy, other in zip(
            true.itertuples(), estimates.itertuples(), true["with"], strict=True
        )
    ]
    headers = ["Question", "Outcome", "Variant", "True values", "Estimates"]
    return [*headers, "Signal (%)", "Participants"], rows


def _name(row: Any) -> str:
    return f"{row.name} ({' '.join(filter(None, [row.analysis, row.model]))})"
