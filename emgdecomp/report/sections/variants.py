"""Whether the conclusions hold under the study's variants."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from emgdecomp.phrases import listed
from emgdecomp.posterior.labels import KEYS
from emgdecomp.posterior.record import mark
from emgdecomp.posterior.variants import MINUS
from emgdecomp.report.blocks import (
    Block,
    Caution,
    Cell,
    Folded,
    Heading,
    Listing,
    Number,
    Table,
    Unreliable,
    plot,
)
from emgdecomp.report.figures.variants import CAPTION, Shown, outcome_label, variants_figure
from emgdecomp.report.stored import Analysis, StoredResults
from emgdecomp.report.variants import changes_in_words, chosen_rows, with_labels

MOST_LINES, MOST_ROWS_DRAWN = 12, 8


def variants(results: StoredResults) -> Iterator[Block]:
    if (listing := results.table("variants")).empty:
        return
    yield (
        "The analyses were repeated under other choices. An effect's conclusion is whether its 95% "
        "interval lies above 0, lies below it or includes it. An interval that ends near 0 can "
        "cross it through a very small move, so read how far the estimate moves too."
    )
    yield _listing(listing)
    if len(waiting := listing.variant[listing.missing_fits != "0"]):
        yield Caution("Some fits of these variants are missing", [listed(waiting, 50)])
    if (effects := with_numbers(results, "variant_effects")).empty:
        return
    effects = effects[effects.variant.isin(listing.variant[listing.same_as == ""])]
    effects = effects.assign(changed=effects.changed == "True")
    for analysis in results.featured(lambda _: True):
        own = effects[
            (effects.analysis == analysis.study_name) & (effects.model == analysis.variant)
        ]
        if own.variant.nunique() > 1:
            yield from _of_analysis(results, analysis, with_labels(own))


def with_numbers(results: StoredResults, name: str) -> pd.DataFrame:
    """A table whose numbers start at `mean`. A column of words stays text even when empty."""
    table = results.table(name, "mean")
    words = table.filter(["conclusion", "prior", "note"])
    return table.assign(**words.astype("str").fillna(""))


def marks(table: pd.DataFrame, name: str) -> Unreliable:
    """Of the fits behind a table that has a `variant`, an `outcome` and each row's verdict."""
    failed = table[(table.reliable != "True") & ~table.outcome.str.contains(MINUS, regex=False)]
    return [
        (
            f"{name}-{row.outcome}"
            + f" under {row.variant}" * (row.variant != table.variant.iloc[0]),
            mark([{"reliable": False, "converged": row.converged == "True"}]),
        )
        for row in failed.drop_duplicates(["variant", "outcome"]).itertuples()
    ]


def _listing(listing: pd.DataFrame) -> Table:
    rows: list[list[Cell]] = [
        [
            row.variant,
            row.changes,
            Number(float(row.kept)),
            Number(float(row.changed)) if place and not row.same_as else "",
            row.same_as,
        ]
        for place, row in enumerate(listing.itertuples())
    ]
    headers = ["Variant", "What differs", "Trials kept", "Conclusions changed", "Same fits as"]
    note = "A variant that has the same fits as an earlier one is not shown again below."
    return Table("variants", "The variants", headers, rows, note)


def _of_analysis(
    results: StoredResults, analysis: Analysis, effects: pd.DataFrame
) -> Iterator[Block]:
    shown = {
        (parameter, outcome): analysis.quantity(parameter, outcome.split(MINUS)[0])
        for parameter in effects.parameter.unique()
        for outcome in effects.outcome.unique()
    }
    if own := analysis.model.outcome_parameter():
        shown |= {
            key: replace(x, name=outcome_label(key[1])) for key, x in shown.items() if key[0] == own
        }
    name, unreliable = analysis.name, marks(effects, analysis.name)
    effects = effects.sort_values(
        "parameter", key=lambda names: names.map(analysis.parameters.index), kind="stable"
    )
    yield Heading(name)
    if unreliable:
        lines = [f"{fit}: {words}" for fit, words in unreliable]
        yield Caution("These fits are unreliable, and so is what follows from them", lines)
    changes = list(changes_in_words(effects, shown))
    judged = len(effects[effects.conclusion != ""].drop_duplicates(["outcome", *KEYS]))
    of_all = f"Of {results.count(judged, 'conclusion', f'conclusions of {name}')}"
    count = results.quote(f"conclusions of {name} that change", len(changes))
    verb = "depends" if len(changes) < 2 else "depend"
    yield f"{of_all}, {count if changes else 'none'} {verb} on the variant."
    if changes:
        yield Listing(changes[:MOST_LINES])
    if changes[MOST_LINES:]:
        yield Folded("The other conclusions that change", [Listing(changes[MOST_LINES:])])
    chosen = chosen_rows(effects)
    number = chosen.groupby(KEYS, sort=False).ngroup()
    pages = int(number.max()) // MOST_ROWS_DRAWN + 1
    for page, rows in chosen.groupby(number * pages // (number.max() + 1)):
        yield plot(
            f"{name}-variants" + f"-{int(str(page)) + 1}" * (pages > 1),
            f"Effects under each variant ({name}). {CAPTION}",
            variants_figure,
            rows,
            shown,
            unreliable=unreliable,
        )
    yield _table(name, chosen, shown, unreliable)


def _table(name: str, chosen: pd.DataFrame, shown: Shown, unreliable: Unreliable) -> Table:
    names = list(chosen.variant.unique())
    rows: list[list[Cell]] = []
    for _, effect in chosen.groupby(KEYS, sort=False):
        for outcome, own in effect.groupby("outcome", sort=False):
            first = own.iloc[0]
            quantity = shown[first.parameter, first.outcome]
            found = {
                row.variant: quantity.estimate(
                    row.mean, row.hdi_low, row.hdi_high, bool(row.conclusion)
                )
                for row in own.itertuples()
            }
            labels = [quantity.label, first.label, outcome_label(str(outcome))]
            rows.append([*labels, *(found.get(variant, "") for variant in names)])
    return Table(
        f"{name}-variants",
        f"Effects under each variant ({name})",
        ["Parameter", "Effect", "Outcome", *names],
        sorted(rows, key=lambda row: [each[0] for each in rows].index(row[0])),
        "Means and 95% intervals. variant_effects.csv has every effect.",
        True,
        unreliable,
    )
