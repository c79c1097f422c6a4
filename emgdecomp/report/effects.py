"""Choosing, naming and tabulating the effects of an analysis, and putting them into words."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from emgdecomp.phrases import listed
from emgdecomp.posterior.comparison import PAIRED
from emgdecomp.posterior.labels import KEYS, MEAN, ONLY, is_overall
from emgdecomp.report import wording
from emgdecomp.report.blocks import Cards, Cell, Estimate, Folded, Statement, Table
from emgdecomp.report.stored import Analysis, StoredResults, between, of_measures
from emgdecomp.report.wording import Quantity, outcome_name

SUMMARY = ["mean", "hdi_low", "hdi_high"]
DIFFERENCE = "difference"
INTERACTION = ") x ("
FEW_COMPARISONS, MOST_COMPARISONS = 3, 12


@dataclass(frozen=True)
class Difference:
    """Between the fits of one model to two outcomes."""

    rows: pd.DataFrame
    outcomes: tuple[str, str]
    """The first is subtracted from the second."""
    assumes: str

    @property
    def header(self) -> str:
        return " − ".join(map(outcome_name, self.outcomes[::-1]))

    @property
    def has_intervals(self) -> bool:
        return bool(self.rows.hdi_low.notna().any())

    @property
    def note(self) -> str:
        if not self.has_intervals:
            return ""
        if self.assumes not in PAIRED.values():
            return f" The interval of {self.header} rests on {self.assumes}."
        first = wording.outcome_title(self.outcomes[1])
        return (
            f" {first} − {outcome_name(self.outcomes[0])} has a 95% confidence interval from "
            f"{self.assumes}, and can differ slightly from the difference of the two means."
        )


def difference(results: StoredResults, analysis: Analysis) -> Difference | None:
    """PMT minus RT if the analysis has both, else the first pair that was compared."""
    for first, second in itertools.combinations(analysis.fits, 2):
        info = analysis.fits[first].info
        name = "-".join(filter(None, [info.get("analysis"), info.get("variant")]))
        compared = results.table(f"fits/{name}-comparison")
        for prefix, sign in (f"{second}_minus_{first}_", 1), (f"{first}_minus_{second}_", -1):
            if f"{prefix}mean" in compared:
                mean, *ends = (sign * pd.to_numeric(compared[prefix + name]) for name in SUMMARY)
                low, high = ends[::sign]
                rows = compared[KEYS].assign(mean=mean, hdi_low=low, hdi_high=high)
                p_sign = pd.to_numeric(compared[f"{prefix}p_sign"])
                rows = rows.assign(series=DIFFERENCE, p_sign=p_sign)
                return Difference(rows, (first, second), compared.difference_assumes.iloc[0])
    return None


def gather(analysis: Analysis, compared: Difference | None) -> pd.DataFrame:
    """The effects of all outcomes, as `series`, with the difference of a pair as one more."""
    parts = [fit.effects.assign(series=outcome) for outcome, fit in analysis.fits.items()]
    parts += [compared.rows] if compared else []
    table = pd.concat(parts, ignore_index=True)
    order = analysis.parameters
    table = table.sort_values("parameter", key=lambda names: names.map(order.index), kind="stable")
    return table[[*KEYS, "series", *SUMMARY]]


def key_rows(effects: pd.DataFrame, analysis: Analysis) -> pd.DataFrame:
    """As in the paper's Table 1: overall and within the moderator's levels, in the study's order.

    Of a factor with many levels, only the last against the first is followed further.
    """
    effects = effects.reset_index(drop=True)
    is_mean, overall = effects.effect == MEAN, is_overall(effects)
    moderated = effects.within.str.startswith(f"{analysis.moderator}=")
    comparisons = effects.groupby(["parameter", "effect"]).comparison
    count = comparisons.transform("nunique")
    is_main = effects.effect.isin(analysis.factors())
    followed = (count <= FEW_COMPARISONS) | (effects.comparison == comparisons.transform("last"))
    chosen = effects[
        (overall & (followed | (is_main & (count <= MOST_COMPARISONS))))
        | (moderated & followed & ~is_mean)
    ]
    order = [MEAN, *analysis.factors(), *analysis.covariates()]
    place = chosen.effect.map(lambda effect: order.index(effect) if effect in order else len(order))
    parameter = chosen.groupby("parameter", sort=False).ngroup()
    ranked = pd.DataFrame({"parameter": parameter, "place": place})
    return chosen.loc[ranked.sort_values(["parameter", "place"], kind="stable").index]


def labelled(effects: pd.DataFrame) -> pd.DataFrame:
    """Adds a short `label` for each effect, which its rows within a level share."""
    alone = effects.groupby(["parameter", "effect"]).comparison.transform("nunique") == 1
    names = effects.effect.str.replace(":", " × ")
    spelled = names + ": " + effects.comparison.map(_comparison)
    label = spelled.mask(alone & effects.comparison.str.contains(INTERACTION, regex=False), names)
    return effects.assign(label=label.mask(effects.effect == MEAN, "Mean"))


def effects_table(
    name: str,
    title: str,
    note: str,
    effects: pd.DataFrame,
    headers: Mapping[str, str],
    analysis: Analysis,
) -> Table:
    """A column for each series in `headers`."""
    rows: list[list[Cell]] = []
    grouped = not of_measures(analysis.model) and "measured" not in headers
    nested = bool((effects.within != "").any())
    keyed = by_keys(labelled(effects), ["parameter", "effect", "label", "within"])
    for (parameter, effect, label, within), found in keyed.items():
        row: list[Cell] = [analysis.quantity(parameter).label] if grouped else []
        row += [label, within.replace("=", " = ", 1)][: 1 + nested]
        for series in headers:
            shown = analysis.quantity(parameter, series)
            row.append(estimate_of(shown, found[series], effect != MEAN) if series in found else "")
        rows.append(row)
    if effects.comparison.str.contains(INTERACTION, regex=False).any():
        note += " An interaction (×) is the difference between its factors' differences."
    if effects["mean"][effects.series != "measured"].isna().any():
        note += (
            " An effect without numbers needs a combination of levels that has no trials. A row "
            "marked 'only' gives it for the levels that have them."
        )
    columns = ["Parameter"] * grouped + ["Effect"] + ["Within"] * nested + [*headers.values()]
    return Table(name, title, columns, rows, note, grouped, analysis.unreliable)


def series_headers(analysis: Analysis, compared: Difference | None) -> dict[str, str]:
    also = "".join(f" and {outcome_name(name)}" for name in analysis.model.joint_columns)
    headers = {outcome: f"Fitted to {outcome_name(outcome)}{also}" for outcome in analysis.fits}
    if of_measures(analysis.model):
        headers = {outcome: shown.label for outcome, shown in analysis.quantities().items()}
        return headers | ({DIFFERENCE: f"{compared.header} (ms)"} if compared else {})
    return headers | ({DIFFERENCE: compared.header} if compared else {})


def intervals_note(analysis: Analysis, compared: Difference | None) -> str:
    note = "Posterior means and 95% highest-density intervals"
    if not analysis.model.is_posterior:
        note = f"Intervals: {analysis.first.info['interval']}"
    note += "."
    if analysis.factors():
        note += " A row is averaged over the factors that it does not name."
    if covariates := analysis.covariates():
        mean = "is at its mean" if len(covariates) == 1 else "are at their means"
        note += f" In every row, {listed(covariates)} {mean}."
    return note + (compared.note if compared else "")


def cells_table(analysis: Analysis) -> Table:
    cells = pd.concat([fit.cells.assign(series=o) for o, fit in analysis.fits.items()]).fillna(
        dict.fromkeys(between(analysis.first.cells, "parameter", "mean"), "")
    )
    factors, grouped = analysis.factors(), not of_measures(analysis.model)
    rows = [
        [analysis.quantity(parameter).label] * grouped
        + [*levels]
        + [
            estimate_of(analysis.quantity(parameter, o), found[o]) if o in found else ""
            for o in analysis.fits
        ]
        for (parameter, *levels), found in by_keys(cells, ["parameter", *factors]).items()
    ]
    columns = [
        f"Fitted to {outcome_name(o)}" if grouped else analysis.quantities()[o].label
        for o in analysis.fits
    ]
    return Table(
        f"{analysis.name}-cells",
        f"{analysis.whose} values in each condition ({analysis.name})",
        ["Parameter"] * grouped + [*factors, *columns],
        rows,
        f"Intervals: {analysis.first.info['interval']}.",
        grouped,
        analysis.unreliable,
    )


def coefficients_table(analysis: Analysis) -> Table:
    parts = [fit.table("coefficients", "mean").assign(series=o) for o, fit in analysis.fits.items()]
    rows: list[list[Cell]] = []
    for (parameter, link, term), found in by_keys(
        pd.concat(parts), ["parameter", "link", "term"]
    ).items():
        shown = Quantity(parameter, digits=3)
        if link == "identity" and parameter in analysis.model.formula_keys():
            shown = analysis.quantity(parameter)
        heading = shown.label if link == "identity" else f"{parameter} ({link} scale)"
        estimates = [estimate_of(shown, found[o]) if o in found else "" for o in analysis.fits]
        rows.append([heading, term, *estimates])
    note = f"Intervals: {analysis.first.info['interval']}."
    if any(str(row[1]).startswith("sd(") for row in rows):
        note += " A term sd(X | Y) is the standard deviation of X between the levels of Y."
    return Table(
        f"{analysis.name}-coefficients",
        f"Coefficients ({analysis.name})",
        ["Parameter", "Term", *map(outcome_name, analysis.fits)],
        rows,
        note,
        True,
        analysis.unreliable,
    )


def in_words(effects: pd.DataFrame, analysis: Analysis) -> Cards:
    """What each factor and covariate does to each parameter or outcome, and what changes that."""
    cards: dict[str, list[tuple[str, list[Statement]]]] = {}
    rows = by_keys(effects, KEYS)
    last = effects.groupby(["parameter", "effect"]).comparison.last()
    count = effects.groupby(["parameter", "effect"]).comparison.nunique()
    for factor in _predictors(analysis):
        for (parameter, effect, comparison, within), found in rows.items():
            if effect != factor or parameter not in analysis.main_parameters:
                continue
            if within and not within.startswith(ONLY):
                continue
            if all(pd.isna(row.mean) for row in found.values()):
                continue
            if count[parameter, effect] > FEW_COMPARISONS and comparison != last[parameter, effect]:
                continue
            title = f"{factor}: {comparison.replace(' - ', ' against ', 1)}"
            card = cards.setdefault(f"{title} ({within})" if within else title, [])
            outcomes = [outcome for outcome in analysis.fits if outcome in found]
            if of_measures(analysis.model):
                for outcome in outcomes:
                    depends = _dependence(rows, analysis, parameter, factor, [outcome])
                    said = [
                        _change(analysis.quantity(parameter, outcome), found[outcome]),
                        (depends, False),
                    ]
                    card.append((wording.outcome_title(outcome), said))
                continue
            shown = analysis.quantity(parameter)
            said = [_change(shown, found[o], f"On {outcome_name(o)}: ") for o in outcomes]
            remark = _dependence(rows, analysis, parameter, factor, outcomes)
            card.append((shown.name, said + [(remark, False)] * bool(remark)))
            if "measured" in found:
                card.append(("Measured motor time", [_change(shown, found["measured"])]))
    return Cards(cards)


def with_unit(shown: Quantity, estimate: Estimate, is_change: bool) -> str:
    unit = {"": "", "%": " points" if is_change else "%"}.get(shown.unit, f" {shown.unit}")
    return "+" * (is_change and estimate.mean > 0) + estimate.point + unit


def all_estimates(
    analysis: Analysis,
    everything: pd.DataFrame,
    key: pd.DataFrame,
    note: str,
    headers: Mapping[str, str],
) -> Folded:
    """The tables that say more than the one of `key`."""
    name, tables = analysis.name, [cells_table(analysis)] * bool(analysis.factors())
    if len(everything) > len(key):
        title = f"Every effect, within every level ({name})"
        tables.append(effects_table(f"{name}-all", title, note, everything, headers, analysis))
    return Folded("All estimates", [*tables, coefficients_table(analysis)])


def _predictors(analysis: Analysis) -> list[str]:
    return list(dict.fromkeys([*analysis.factors(), *analysis.covariates()]))


def _dependence(
    rows: dict[Any, dict[str, Any]],
    analysis: Analysis,
    parameter: str,
    factor: str,
    outcomes: list[str],
) -> str:
    """An average over another factor misleads where the two interact, so say where they do."""
    said = []
    for other in _predictors(analysis):
        pair = f"{factor}:{other}", f"{other}:{factor}"
        clear = dict.fromkeys(
            outcome_name(outcome)
            for (name, effect, _, within), found in rows.items()
            if name == parameter and effect in pair and (not within or within.startswith(ONLY))
            for outcome in outcomes
            if outcome in found and found[outcome].hdi_low * found[outcome].hdi_high > 0
        )
        if clear:
            said.append(other + f" (on {listed(clear)})" * (len(clear) < len(outcomes)))
    return f"Depends on {listed(said)}." if said else ""


def _change(shown: Quantity, row: Any, lead: str = "") -> Statement:
    estimate = estimate_of(shown, row, True)
    if not estimate.point:
        return f"{lead}not available", False
    verdict = shown.more if estimate.mean > 0 else shown.less
    if not estimate.excludes_zero:
        verdict = "no clear change" if estimate.interval else "no interval"
    text = f"{lead}{verdict}, {with_unit(shown, estimate, True)} {estimate.interval}".strip()
    return text[0].upper() + text[1:], estimate.excludes_zero


def _comparison(text: str) -> str:
    return text.replace(" - ", " − ").replace(INTERACTION, ") × (")


def estimate_of(shown: Quantity, row: Any, difference: bool = False) -> Estimate:
    difference |= row.series == DIFFERENCE
    return shown.estimate(row.mean, row.hdi_low, row.hdi_high, difference)


def by_keys(table: pd.DataFrame, keys: list[str]) -> dict[Any, dict[str, Any]]:
    """Each series' row under each combination of the keys, in the table's order."""
    found: dict[Any, dict[str, Any]] = {}
    rows = table[["series", *SUMMARY]].itertuples()
    for key, row in zip(table[keys].itertuples(index=False, name=None), rows, strict=True):
        found.setdefault(key, {})[row.series] = row
    return found
