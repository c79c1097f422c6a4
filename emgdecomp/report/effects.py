"""Choosing, naming and tabulating the effects of an analysis, and putting them into words."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from emgdecomp.posterior.contrasts import KEYS, MEAN
from emgdecomp.report import wording
from emgdecomp.report.blocks import Cards, Cell, Estimate, Statement, Table
from emgdecomp.report.results import Analysis, Results, between
from emgdecomp.report.wording import MAIN_PARAMETERS, PARAMETERS, Quantity, outcome_name, quantity

SUMMARY = ["mean", "hdi_low", "hdi_high"]
DIFFERENCE = "difference"
INTERACTION = ") x ("
FEW_COMPARISONS, MOST_COMPARISONS = 3, 12


def gather(results: Results, analysis: Analysis) -> pd.DataFrame:
    """The effects of all outcomes, as `series`, with the difference of a pair as one more."""
    parts = [fit.effects.assign(series=outcome) for outcome, fit in analysis.fits.items()]
    compared = results.table(f"fits/{analysis.name}-comparison")
    if len(parts) == 2 and analysis.kind in ("ddm", "dstarm") and not compared.empty:
        first, second = analysis.fits
        for prefix, sign in (f"{second}_minus_{first}_", 1), (f"{first}_minus_{second}_", -1):
            if f"{prefix}mean" in compared:
                mean, *ends = (sign * pd.to_numeric(compared[prefix + name]) for name in SUMMARY)
                low, high = ends[::sign]
                keys = compared[KEYS]
                parts.append(keys.assign(mean=mean, hdi_low=low, hdi_high=high, series=DIFFERENCE))
    table = pd.concat(parts, ignore_index=True)
    order = [*PARAMETERS, "mean"]
    table = table.sort_values("parameter", key=lambda names: names.map(order.index), kind="stable")
    return table[[*KEYS, "series", *SUMMARY]]


def key_rows(effects: pd.DataFrame, analysis: Analysis) -> pd.DataFrame:
    """As in the paper's Table 1: overall and within the moderator's levels, in the study's order.

    Of a factor with many levels, only the last against the first is followed further.
    """
    effects = effects.reset_index(drop=True)
    is_mean, overall = effects.effect == MEAN, effects.within == ""
    moderated = effects.within.str.startswith(f"{analysis.moderator}=")
    comparisons = effects.groupby(["parameter", "effect"]).comparison
    count = comparisons.transform("nunique")
    is_main = effects.effect.isin(analysis.factors())
    followed = (count <= FEW_COMPARISONS) | (effects.comparison == comparisons.transform("last"))
    chosen = effects[
        (overall & (followed | (is_main & (count <= MOST_COMPARISONS))))
        | (moderated & followed & ~is_mean)
    ]
    order = [MEAN, *analysis.factors()]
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
    unconverged: Sequence[str],
) -> Table:
    """A column for each series in `headers`."""
    rows: list[list[Cell]] = []
    grouped = bool((effects.parameter != "mean").any()) and "measured" not in headers
    nested = bool((effects.within != "").any())
    keyed = _by_keys(labelled(effects), ["parameter", "effect", "label", "within"])
    for (parameter, effect, label, within), found in keyed.items():
        row: list[Cell] = [PARAMETERS[parameter].label] if grouped else []
        row += [label, within.replace("=", " = ", 1)][: 1 + nested]
        for series in headers:
            shown = quantity(parameter, series)
            row.append(_estimate(shown, found[series], effect != MEAN) if series in found else "")
        rows.append(row)
    if effects.comparison.str.contains(INTERACTION, regex=False).any():
        note += " An interaction (×) is the difference between its factors' differences."
    columns = ["Parameter"] * grouped + ["Effect"] + ["Within"] * nested + [*headers.values()]
    return Table(name, title, columns, rows, note, grouped, unconverged)


def series_headers(analysis: Analysis, effects: pd.DataFrame) -> dict[str, str]:
    headers = {outcome: f"Fitted to {outcome_name(outcome)}" for outcome in analysis.fits}
    if (effects.series == DIFFERENCE).any():
        headers[DIFFERENCE] = " − ".join(map(outcome_name, reversed(analysis.fits)))
    return headers


def cells_table(analysis: Analysis) -> Table:
    cells = pd.concat([fit.cells.assign(series=o) for o, fit in analysis.fits.items()]).fillna(
        dict.fromkeys(between(analysis.first.cells, "parameter", "mean"), "")
    )
    factors = analysis.factors()
    rows = [
        [quantity(parameter, analysis.first.info["outcome"]).label] * (parameter != "mean")
        + [*levels]
        + [_estimate(quantity(parameter, o), found[o]) if o in found else "" for o in analysis.fits]
        for (parameter, *levels), found in _by_keys(cells, ["parameter", *factors]).items()
    ]
    grouped = analysis.kind in ("ddm", "dstarm")
    columns = [
        f"Fitted to {outcome_name(o)}" if grouped else quantity("mean", o).label
        for o in analysis.fits
    ]
    return Table(
        f"{analysis.name}-cells",
        f"Population values in each condition ({analysis.name})",
        ["Parameter"] * grouped + [*factors, *columns],
        rows,
        f"Intervals: {analysis.first.info['interval']}.",
        grouped,
        analysis.unconverged,
    )


def coefficients_table(analysis: Analysis, slopes_only: bool = False) -> Table:
    parts = [fit.table("coefficients", "mean").assign(series=o) for o, fit in analysis.fits.items()]
    rows: list[list[Cell]] = []
    for (parameter, link, term), found in _by_keys(
        pd.concat(parts), ["parameter", "link", "term"]
    ).items():
        if slopes_only and not _is_slope(analysis, parameter, term):
            continue
        shown = Quantity(parameter, digits=3)
        if link == "identity":
            shown = PARAMETERS.get(parameter, shown)
        if slopes_only and shown.unit == "ms":  # so that a slope on a time is a plain ratio
            shown = Quantity(shown.name, "s", digits=3)
        heading = shown.label if link == "identity" else f"{parameter} ({link} scale)"
        estimates = [_estimate(shown, found[o]) if o in found else "" for o in analysis.fits]
        rows.append([heading, term, *estimates])
    return Table(
        f"{analysis.name}-coefficients",
        f"Coefficients and spreads between participants ({analysis.name})",
        ["Parameter", "Term", *map(outcome_name, analysis.fits)],
        rows,
        f"Intervals: {analysis.first.info['interval']}.",
        True,
        analysis.unconverged,
    )


def _is_slope(analysis: Analysis, parameter: str, term: str) -> bool:
    design = analysis.first.whole.designs.get(parameter)
    if design is None or term not in design.population.terms:
        return False
    covariates = set(design.population.predictors) - set(design.factors)
    return any(re.search(rf"\b{re.escape(name)}\b", term) for name in covariates)


def in_words(effects: pd.DataFrame, analysis: Analysis) -> Cards:
    """For each main effect, what it does to each parameter or outcome, and what changes that."""
    cards: dict[str, list[tuple[str, list[Statement]]]] = {}
    rows = _by_keys(effects, KEYS)
    last = effects.groupby(["parameter", "effect"]).comparison.last()
    count = effects.groupby(["parameter", "effect"]).comparison.nunique()
    for factor in analysis.factors():
        for (parameter, effect, comparison, within), found in rows.items():
            if effect != factor or within or parameter not in (*MAIN_PARAMETERS, "mean"):
                continue
            if count[parameter, effect] > FEW_COMPARISONS and comparison != last[parameter, effect]:
                continue
            card = cards.setdefault(f"{factor}: {comparison.replace(' - ', ' against ', 1)}", [])
            if parameter == "mean":
                for outcome, row in found.items():
                    depends = _dependence(rows, analysis, parameter, factor, [outcome])
                    said = [_change(quantity(parameter, outcome), row), (depends, False)]
                    card.append((outcome_name(outcome), said))
                continue
            shown, outcomes = PARAMETERS[parameter], [o for o in analysis.fits if o in found]
            said = [_change(shown, found[o], f"On {outcome_name(o)}: ") for o in outcomes]
            remark = _dependence(rows, analysis, parameter, factor, outcomes)
            if DIFFERENCE in found and _estimate(shown, found[DIFFERENCE]).excludes_zero:
                remark = f"The two fits differ. {remark}"
            card.append((shown.name, said + [(remark, False)] * bool(remark)))
            if "measured" in found:
                card.append(("Measured motor time", [_change(shown, found["measured"])]))
    return Cards(cards)


def _dependence(
    rows: dict[Any, dict[str, Any]],
    analysis: Analysis,
    parameter: str,
    factor: str,
    outcomes: list[str],
) -> str:
    """An average over another factor misleads where the two interact, so say where they do."""
    said = []
    for other in analysis.factors():
        pair = f"{factor}:{other}", f"{other}:{factor}"
        clear = dict.fromkeys(
            outcome_name(outcome)
            for (name, effect, _, within), found in rows.items()
            if name == parameter and effect in pair and not within
            for outcome in outcomes
            if outcome in found and found[outcome].hdi_low * found[outcome].hdi_high > 0
        )
        if clear:
            said.append(other + f" (on {wording.listed(clear)})" * (len(clear) < len(outcomes)))
    return f"Depends on {wording.listed(said)}." if said else ""


def _change(shown: Quantity, row: Any, lead: str = "") -> Statement:
    estimate = _estimate(shown, row, True)
    unit = {"": "", "%": " points"}.get(shown.unit, f" {shown.unit}")
    if not estimate.point:
        return f"{lead}not available", False
    sign = "+" if estimate.mean > 0 else ""
    verdict = shown.more if estimate.mean > 0 else shown.less
    if not estimate.excludes_zero:
        verdict = "no clear change" if estimate.interval else "no interval"
    text = f"{lead}{verdict}, {sign}{estimate.point}{unit} {estimate.interval}".strip()
    return text[0].upper() + text[1:], estimate.excludes_zero


def _comparison(text: str) -> str:
    return text.replace(" - ", " − ").replace(INTERACTION, ") × (")


def _estimate(shown: Quantity, row: Any, difference: bool = False) -> Estimate:
    difference |= row.series == DIFFERENCE
    return shown.estimate(row.mean, row.hdi_low, row.hdi_high, difference)


def _by_keys(table: pd.DataFrame, keys: list[str]) -> dict[Any, dict[str, Any]]:
    """Each series' row under each combination of the keys, in the table's order."""
    found: dict[Any, dict[str, Any]] = {}
    rows = table[["series", *SUMMARY]].itertuples()
    for key, row in zip(table[keys].itertuples(index=False, name=None), rows, strict=True):
        found.setdefault(key, {})[row.series] = row
    return found
