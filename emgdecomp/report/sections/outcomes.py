"""What differs between the fits of one model to two outcomes, by how much and how surely."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from emgdecomp.phrases import listed
from emgdecomp.posterior.comparison import INDEPENDENT, PAIRED, RESAMPLED
from emgdecomp.posterior.labels import KEYS, MEAN, is_overall
from emgdecomp.report.blocks import Block, Heading, Listing
from emgdecomp.report.effects import DIFFERENCE, Difference, by_keys, estimate_of, with_unit
from emgdecomp.report.stored import Analysis, StoredResults, of_measures
from emgdecomp.report.wording import outcome_name

MOST_SENTENCES = 10
SMALLEST_P = 0.001
JACKKNIFE = (
    "Because the fits share their {unit}, the difference has a 95% confidence interval and a "
    "two-sided p from an infinitesimal jackknife over {unit} (Giordano & Broderick, 2023), with "
    "Student's t and the Monte Carlo error included."
)
METHODS = {
    name: JACKKNIFE.format(unit=name.removeprefix("paired ")) for name in PAIRED.values()
} | {
    RESAMPLED: "The difference's 95% interval comes from resampling both fits alike.",
    INDEPENDENT: "The difference's 95% interval takes the two fits as independent.",
}


def what_differs(
    results: StoredResults, analysis: Analysis, compared: Difference, key: pd.DataFrame
) -> Iterator[Block]:
    """`key` holds the labelled rows of the analysis's main table, with every series."""
    sentences = _Sentences(results, analysis, compared, key)
    pair = listed(map(outcome_name, compared.outcomes))
    rows = key[(key.series == DIFFERENCE) & is_overall(key) & key["mean"].notna()]
    if rows.empty:
        return
    is_clear = (rows.hdi_low > 0) | (rows.hdi_high < 0)
    is_effect = rows.effect != MEAN
    yield Heading(f"What differs between {pair}")
    if not compared.has_intervals:
        yield f"Each difference is {compared.header}. None has an interval, so any may be chance."
        yield sentences.of(rows)
        return
    yield (
        f"Each difference is {compared.header}, and is called clear where its 95% interval "
        "excludes 0. No allowance is made for the number of comparisons."
    )
    if is_effect.any():
        total = results.count(is_effect.sum(), "effect", f"{analysis.name}: effects compared")
        clear = results.quote(f"{analysis.name}: effects that differ", (is_effect & is_clear).sum())
        if (is_effect & is_clear).any():
            yield f"Of {total}, {clear} {'differs' if clear == '1' else 'differ'} clearly:"
            yield sentences.of(rows[is_effect & is_clear])
        if (is_effect & ~is_clear).any():
            lead = "For the rest" if clear != "0" else f"Of {total}, none differs clearly. For each"
            yield f"{lead}, the interval shows how large a difference the data still allow:"
            yield sentences.of(rows[is_effect & ~is_clear])
    if (~is_effect & is_clear).any():
        yield "Among the overall values, these differ clearly:"
        yield sentences.of(rows[~is_effect & is_clear])
    if alike := [sentences.name(row) for row in rows[~is_effect & ~is_clear].itertuples()]:
        yield f"Overall, there is no clear difference in {listed(alike, 20)}."


def methods(analyses: dict[str, Difference]) -> str:
    """How the outcomes of these analyses were compared."""
    alike: dict[tuple[tuple[str, str], str], list[str]] = {}
    for name, compared in analyses.items():
        how = (
            METHODS[compared.assumes]
            if compared.has_intervals
            else "The difference has no interval."
        )
        alike.setdefault((compared.outcomes, how), []).append(name)
    said = [
        f"To compare {outcome_name(first)} with {outcome_name(second)} ({listed(names)}), the same "
        f"model was fitted to each, and every mean and effect on {outcome_name(first)} was "
        f"subtracted from that on {outcome_name(second)}. {how}"
        for ((first, second), how), names in alike.items()
    ]
    return " ".join(said)


class _Sentences:
    def __init__(
        self, results: StoredResults, analysis: Analysis, compared: Difference, key: pd.DataFrame
    ) -> None:
        self.results, self.analysis, self.compared = results, analysis, compared
        self.series = by_keys(key, KEYS)

    def of(self, rows: pd.DataFrame) -> Listing:
        lines = [self._sentence(row) for row in rows.head(MOST_SENTENCES).itertuples()]
        return Listing(lines + ["The table below has the others."] * (len(rows) > len(lines)))

    def name(self, row: Any) -> str:
        if of_measures(self.analysis.model):
            return "the typical time"
        shown = self.analysis.quantity(row.parameter, self.compared.outcomes[0])
        is_share = self.analysis.model.declared()[row.parameter].role == "contaminant share"
        return "the share of " * is_share + shown.name[0].lower() + shown.name[1:]

    def _sentence(self, row: Any) -> str:
        keys = (row.parameter, row.effect, row.comparison, row.within)
        found, is_effect = self.series[keys], row.effect != MEAN
        shown = self.analysis.quantity(row.parameter, self.compared.outcomes[0])
        subject = self.name(row)
        if is_effect:
            effect = f"effect of {row.effect} ({row.label.removeprefix(f'{row.effect}: ')})"
            what = f"interaction {row.label}" if ") x (" in row.comparison else effect
            subject = f"the {what}" + f" on {subject}" * (not of_measures(self.analysis.model))
        if row.within:
            subject += f" ({row.within})"
        first, second = (
            f"{with_unit(shown, estimate_of(shown, found[o]), is_effect)} on {outcome_name(o)}"
            for o in self.compared.outcomes
        )
        text = (
            f"{subject[0].upper()}{subject[1:]} is {first} and {second}, a difference of "
            f"{self._difference(keys)}."
        )
        if is_effect and not estimate_of(shown, found[DIFFERENCE]).excludes_zero:
            for other, own in self.series.items():
                is_within = other[:3] == keys[:3] and other != keys and DIFFERENCE in own
                if is_within and estimate_of(shown, own[DIFFERENCE]).excludes_zero:
                    level = other[3].replace("=", " = ", 1)
                    text += f" Within {level} it is clear: {self._difference(other)}."
        if "measured" in found and (measured := estimate_of(shown, found["measured"])).point:
            size = f"{with_unit(shown, measured, is_effect)} {measured.interval}".strip()
            text += f" {'On measured MT it' if is_effect else 'Measured MT'} is {size}."
        return text

    def _difference(self, keys: tuple[str, ...]) -> str:
        shown = self.analysis.quantity(keys[0], self.compared.outcomes[0])
        estimate = estimate_of(shown, self.series[keys][DIFFERENCE])
        text = f"{with_unit(shown, estimate, True)} {estimate.interval}".strip()
        if self.compared.assumes not in PAIRED.values():
            return text
        p = 2 * (1 - self.compared.rows.set_index(KEYS).p_sign.to_dict()[keys])
        name = f"{self.analysis.name}: p of {self.compared.header}, {', '.join(filter(None, keys))}"
        written = self.results.quote(name, p, 3 if p < 0.1 else 2).removeprefix("0")
        return f"{text}, p < .001" if p < SMALLEST_P else f"{text}, p = {written}"
