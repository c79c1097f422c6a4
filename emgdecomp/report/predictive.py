"""The section on predictive checks of the diffusion fits."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from emgdecomp.report import check_figures
from emgdecomp.report.blocks import Block, Folded, Heading, plot
from emgdecomp.report.results import Analysis, Results, StoredFit, between, levels_of
from emgdecomp.report.tiles import MOST_TILES
from emgdecomp.report.wording import condition, outcome_name

MOST_PANELS = 6
MARKS = "the quantiles .1, .3, .5, .7 and .9 (bottom to top)"


def predictive(results: Results) -> Iterator[Block]:
    featured = results.featured("ddm")
    for analysis in featured:
        if len(featured) > 1:
            yield Heading(analysis.name)
        yield from _checks(analysis, results.participants)


def _checks(analysis: Analysis, participants: list[str]) -> Iterator[Block]:
    name, unconverged = analysis.name, analysis.unconverged
    quantiles = {o: fit.table("quantiles", "quantile") for o, fit in analysis.fits.items()}
    factors = [f for f in analysis.factors() if f in next(iter(quantiles.values()))]
    hue = max(factors, key=lambda factor: len(analysis.first.levels(factor)), default=None)
    rest = [factor for factor in factors if factor != hue]
    yield from (_misfit(outcome, table, factors) for outcome, table in quantiles.items())

    def pooled(source: str) -> tuple[pd.DataFrame, str | None, int]:
        """A row of panels for each condition, with the outcomes side by side."""
        parts = []
        for outcome, table in quantiles.items():
            part = _tiled(_pooled(table, source), rest, MOST_PANELS)
            tile = (f"{outcome_name(outcome)}: " + part.tile).str.removesuffix(": ")
            parts.append(part.assign(tile=tile, row=pd.factorize(tile)[0]))
        table = pd.concat(parts, ignore_index=True).sort_values("row", kind="stable")
        return table, hue, min(max(len(parts), 2), table.tile.nunique())

    caption = (
        f"Quantile-probability plot, pooled over participants: {MARKS} of errors and of correct "
        "responses, against how often each occurred. Crosses on dots are a good fit."
    )
    if rest:
        caption += f" Panels: {', '.join(rest)}."
        if math.prod(len(analysis.first.levels(factor)) for factor in rest) > MOST_PANELS:
            caption += f" Only their first {MOST_PANELS} combinations are shown."
    draw = check_figures.quantile_probability
    yield plot(f"{name}-quantiles", caption, draw, *pooled("posterior"), unconverged=unconverged)
    details: list[Block] = []
    caption = "As the quantile-probability plot above, but predicted from the priors alone."
    priors: list[Block] = [
        "What the model predicted before it saw the trials. These predictions should cover the "
        "observations loosely; they are not meant to match them.",
        plot(f"{name}-prior-quantiles", caption, draw, *pooled("prior")),
    ]
    for outcome, fit in analysis.fits.items():
        own, label = [fit.name] * (fit.name in unconverged), outcome_name(outcome)
        histograms, draw_times = fit.table("distributions", "time"), check_figures.distributions
        columns = len(analysis.first.levels(hue)) if rest and hue else 0
        columns *= 3 <= columns <= 6
        by_condition = {
            source: _tiled(_pooled(histograms, source), [*rest, *filter(None, [hue])], MOST_TILES)
            for source in ("posterior", "prior")
        }
        panels = f" Panels: {', '.join([*rest, hue])}." if hue else ""
        if math.prod(len(analysis.first.levels(factor)) for factor in factors) > MOST_TILES:
            panels += f" Only their first {MOST_TILES} combinations are shown."
        caption = (
            f"Observed and predicted distributions of {label}, pooled over participants.{panels}"
        )
        table = by_condition["posterior"]
        yield plot(
            f"{fit.name}-distributions",
            caption,
            draw_times,
            table,
            outcome,
            columns,
            unconverged=own,
        )
        caption = f"Distributions of {label} predicted from the priors alone.{panels}"
        priors.append(
            plot(
                f"{fit.name}-prior-distributions",
                caption,
                draw_times,
                by_condition["prior"],
                outcome,
                columns,
            )
        )
        if len(participants) > 1:
            details += _by_participant(
                analysis, fit, quantiles[outcome], histograms, hue, participants
            )
    if details:
        yield Folded("Each participant's predictive checks", details)
    yield Folded("Prior predictive checks", priors)


def _by_participant(
    analysis: Analysis,
    fit: StoredFit,
    quantiles: pd.DataFrame,
    histograms: pd.DataFrame,
    x: str | None,
    participants: list[str],
) -> Iterator[Block]:
    outcome, own = fit.info["outcome"], [fit.name] * (fit.name in analysis.unconverged)
    quantiles = quantiles[
        (quantiles.participant != "") & quantiles["quantile"].isin([0.1, 0.5, 0.9])
    ]
    hue = analysis.moderator if analysis.moderator in quantiles else None
    keys = list(dict.fromkeys(["participant", "correct", "quantile", *filter(None, [hue, x])]))
    # Averaged over the same cells on both sides: those that have enough trials to be observed.
    cells = between(quantiles, "source", "n")
    complete = quantiles.time.notna().groupby([quantiles[name] for name in cells]).transform("all")
    table = (
        quantiles.assign(time=quantiles.time.where(complete))
        .groupby(["source", *keys], as_index=False)[["proportion", "time"]]
        .mean()
    )
    wide = table.pivot(index=keys, columns="source", values="time")
    misfit = (wide.observed - wide.posterior).abs().groupby("participant").mean().fillna(0)
    worst = set(misfit.nlargest(MOST_TILES).index)
    shown = [name for name in participants if name in worst]
    which = f" These are the {len(shown)} worst fits of {len(misfit)}." * (len(misfit) > len(shown))

    def chosen(rows: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame({"participant": shown, "tile": shown}).merge(rows)

    caption = (
        f"Each participant's quantile-probability plot of {outcome_name(outcome)}: the quantiles "
        f".1, .5 and .9, averaged over any factors not shown.{which}"
    )
    draw = check_figures.participant_quantiles
    name = f"{fit.name}-participant"
    yield plot(f"{name}-quantiles", caption, draw, chosen(table), hue, outcome, unconverged=own)
    caption = (
        f"Each participant's distribution of {outcome_name(outcome)}, over all conditions.{which}"
    )
    yield plot(
        f"{name}-distributions",
        caption,
        check_figures.distributions,
        chosen(histograms),
        outcome,
        unconverged=own,
    )


def _pooled(table: pd.DataFrame, source: str) -> pd.DataFrame:
    return table[(table.participant == "") & table.source.isin(["observed", source])]


def _tiled(table: pd.DataFrame, factors: list[str], most: int) -> pd.DataFrame:
    """With a `tile` for each of the first combinations of those factors."""
    if not factors:
        return table.assign(tile="")
    order = {factor: levels_of(table[factor]) for factor in factors}
    tiles = table[factors].drop_duplicates()
    tiles = tiles.sort_values(factors, key=lambda levels: levels.map(order[levels.name].index))
    return tiles.head(most).assign(tile=lambda rows: rows.agg(", ".join, axis=1)).merge(table)


def _misfit(outcome: str, table: pd.DataFrame, factors: list[str]) -> str:
    keys = [*factors, "correct", "quantile"]
    seen, predicted = (
        table[(table.participant == "") & (table.source == source)].set_index(keys)
        for source in ("observed", "posterior")
    )
    gaps = (predicted.time - seen.time).dropna()
    if gaps.empty:
        return f"There are too few trials for quantiles of {outcome_name(outcome)}."
    inside = seen.time.between(predicted.time_low, predicted.time_high)[gaps.index]
    *levels, correct, quantile = worst = gaps.abs().idxmax()
    where = condition(zip(factors, levels, strict=True))
    return (
        f"On {outcome_name(outcome)}, {inside.mean():.0%} of the observed quantiles lie within "
        f"their 95% predictive intervals. The median miss is {1000 * gaps.abs().median():.0f} ms, "
        f"and proportions are off by at most "
        f"{100 * np.abs(predicted.proportion - seen.proportion).max():.1f} points. The worst is the "
        f"{quantile:g} quantile of {'correct responses' if correct == 'True' else 'errors'}"
        f"{f' ({where})' * bool(where)}, predicted {1000 * abs(gaps[worst]):.0f} ms too "
        f"{'slow' if gaps[worst] > 0 else 'fast'}."
    )
