"""The section on predictive checks of the diffusion fits."""

from collections.abc import Iterator

import pandas as pd

from emgdecomp.report.blocks import Block, Folded, Heading, Plots, plot
from emgdecomp.report.figures.checks import (
    distributions,
    participant_quantiles,
    quantile_probability,
)
from emgdecomp.report.figures.tiles import MOST_TILES
from emgdecomp.report.stored import Analysis, StoredResults, between, of_decisions
from emgdecomp.report.wording import condition, outcome_name

MOST_PANELS = 6


def predictive(results: StoredResults) -> Iterator[Block]:
    featured = results.featured(of_decisions)
    for analysis in featured:
        if len(featured) > 1:
            yield Heading(analysis.name)
        checks = _Checks(analysis)
        yield from map(checks.misfit, analysis.fits)
        yield (
            "With many trials the intervals are narrow, and even a small miss falls outside them. "
            "Judge the fit by the size and the pattern of the misses."
        )
        if "windows_by" in analysis.first.info:
            yield (
                "Observations and predictions both cover only the range of times that was fitted, "
                "so a deadline or a cut applies to both."
            )
        yield checks.quantile_plot()
        yield from (checks.by_condition(outcome, "posterior") for outcome in analysis.fits)
        if analysis.first.info["n_participants"] > 1:
            own = [p for o in analysis.fits for p in checks.by_participant(o, results.participants)]
            yield Folded("Each participant's predictive checks", own)
        priors: list[Block] = [
            "What the model predicted before it saw the trials. These predictions should cover "
            "the observations loosely; they are not meant to match them."
        ]
        for outcome in analysis.fits:
            priors += [checks.coverage(outcome, "prior"), checks.by_condition(outcome, "prior")]
        yield Folded("Prior predictive checks", priors)


class _Checks:
    def __init__(self, analysis: Analysis) -> None:
        self.analysis, fits = analysis, analysis.fits.items()
        self.quantiles = {outcome: fit.table("quantiles", "quantile") for outcome, fit in fits}
        self.histograms = {outcome: fit.table("distributions", "time") for outcome, fit in fits}
        columns = next(iter(self.quantiles.values())).columns
        self.levels = {f: analysis.first.levels(f) for f in analysis.factors() if f in columns}
        # A quantile-probability plot runs along the factor with the most levels.
        self.along = max(self.levels, key=lambda factor: len(self.levels[factor]), default=None)
        self.rest = [factor for factor in self.levels if factor != self.along]

    def coverage(self, outcome: str, source: str) -> str:
        seen, predicted = self._beside(outcome, source)
        known = seen.time.notna() & predicted.time.notna()
        if not known.any():
            return f"There are too few trials for quantiles of {outcome_name(outcome)}."
        inside = seen.time.between(predicted.time_low, predicted.time_high)[known].mean()
        return (
            f"On {outcome_name(outcome)}, {inside:.0%} of the observed quantiles lie within their "
            f"95% {source} predictive intervals."
        )

    def misfit(self, outcome: str) -> str:
        seen, predicted = self._beside(outcome, "posterior")
        text, gaps = self.coverage(outcome, "posterior"), 1000 * (predicted.time - seen.time)
        if gaps.isna().all():
            return text
        *levels, correct, quantile = worst = gaps.abs().idxmax()
        where = condition(zip(self.levels, levels, strict=True))
        points = 100 * (predicted.proportion - seen.proportion).abs().max()
        return (
            f"{text} The median miss is {gaps.abs().median():.0f} ms, and proportions are off by "
            f"at most {points:.1f} points. The worst miss is the {quantile:g} quantile of "
            f"{seen.n[worst]:,.0f} {'correct responses' if correct == 'True' else 'errors'}"
            f"{f' ({where})' * bool(where)}, predicted {abs(gaps[worst]):.0f} ms too "
            f"{'slow' if gaps[worst] > 0 else 'fast'}."
        )

    def quantile_plot(self) -> Plots:
        """A row of panels for each condition, with the outcomes side by side."""
        parts = []
        for outcome, table in self.quantiles.items():
            part, panels = self._tiled(table, "posterior", self.rest, MOST_PANELS)
            tile = (f"{outcome_name(outcome)}: " + part.tile).str.removesuffix(": ")
            parts.append(part.assign(tile=tile, tile_row=pd.factorize(tile)[0]))
        table = pd.concat(parts, ignore_index=True).sort_values("tile_row", kind="stable")
        return plot(
            f"{self.analysis.name}-quantiles",
            "Quantile-probability plot, pooled over participants: the quantiles .1, .3, .5, .7 and "
            ".9 (bottom to top) of errors and of correct responses, against how often each "
            f"occurred. Crosses on dots are a good fit.{panels}",
            quantile_probability,
            table,
            self.along,
            min(max(len(parts), 2), table.tile.nunique()),
            unreliable=self.analysis.unreliable,
        )

    def by_condition(self, outcome: str, source: str) -> Plots:
        fit, is_prior = self.analysis.fits[outcome], source == "prior"
        factors = [*self.rest, *filter(None, [self.along])]
        table, panels = self._tiled(self.histograms[outcome], source, factors, MOST_TILES)
        columns = len(self.levels[factors[-1]]) if self.rest else 0
        return plot(
            f"{fit.name}{'-prior' * is_prior}-distributions",
            f"Distributions of {outcome_name(outcome)}, pooled over participants: observed, and "
            f"predicted from the {source}.{panels}",
            distributions,
            table,
            outcome,
            columns if 3 <= columns <= 6 else 0,
            unreliable=[] if is_prior else fit.unreliable,
        )

    def by_participant(self, outcome: str, participants: list[str]) -> Iterator[Plots]:
        fit, name, table = (
            self.analysis.fits[outcome],
            outcome_name(outcome),
            self.quantiles[outcome],
        )
        table = table[(table.participant != "") & table["quantile"].isin([0.1, 0.5, 0.9])]
        hue = self.analysis.moderator if self.analysis.moderator in self.levels else None
        keys = [
            "participant",
            "correct",
            "quantile",
            *dict.fromkeys(filter(None, [hue, self.along])),
        ]
        # Both sides are averaged over the same cells: those with enough trials to have quantiles.
        cells = [table[column] for column in between(table, "source", "n")]
        table = table.assign(
            time=table.time.where(table.time.notna().groupby(cells).transform("all"))
        )
        table = table.groupby(["source", *keys], as_index=False)[["proportion", "time"]].mean()
        wide = table.pivot(index=keys, columns="source", values="time")
        misfit = (wide.observed - wide.posterior).abs().groupby("participant").mean().fillna(0)
        worst = set(misfit.nlargest(MOST_TILES).index)
        names = [participant for participant in participants if participant in worst]
        shown = pd.DataFrame({"participant": names, "tile": names})
        which = f" These are the {len(names)} worst of {len(misfit)}." * (len(misfit) > len(names))
        yield plot(
            f"{fit.name}-participant-quantiles",
            f"Each participant's quantile-probability plot of {name}: the quantiles .1, .5 and .9, "
            f"averaged over any factors not shown.{which}",
            participant_quantiles,
            shown.merge(table),
            hue,
            outcome,
            unreliable=fit.unreliable,
        )
        yield plot(
            f"{fit.name}-participant-distributions",
            f"Each participant's distribution of {name}, over all conditions.{which}",
            distributions,
            shown.merge(self.histograms[outcome]),
            outcome,
            unreliable=fit.unreliable,
        )

    def _beside(self, outcome: str, source: str) -> tuple[pd.DataFrame, pd.DataFrame]:
        table = self.quantiles[outcome]
        pooled = table[table.participant == ""].set_index([*self.levels, "correct", "quantile"])
        return pooled[pooled.source == "observed"], pooled[pooled.source == source]

    def _tiled(
        self, table: pd.DataFrame, source: str, factors: list[str], most: int
    ) -> tuple[pd.DataFrame, str]:
        """Pooled rows, with a `tile` for each combination of the factors, and a caption's end."""
        table = table[(table.participant == "") & table.source.isin(["observed", source])]
        if not factors:
            return table.assign(tile=""), ""
        tiles = table[factors].drop_duplicates()
        tiles = tiles.sort_values(factors, key=lambda x: x.map(self.levels[x.name].index))
        said = f" Panels: {', '.join(factors)}{f' (the first {most})' * (len(tiles) > most)}."
        tiles = tiles.head(most)
        return tiles.assign(tile=tiles.agg(", ".join, axis=1)).merge(table), said
