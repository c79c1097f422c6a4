"""The section on predictive checks of the diffusion fits."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from emgdecomp.report.blocks import Block, Folded, Heading, Plots, plot
from emgdecomp.report.figures.checks import (
    distributions,
    participant_quantiles,
    quantile_probability,
)
from emgdecomp.report.figures.tiles import MOST_TILES
from emgdecomp.report.misfit import misfits
from emgdecomp.report.sections.misfit import misfit
from emgdecomp.report.stored import Analysis, StoredResults, between, levels_of, of_decisions
from emgdecomp.report.wording import outcome_name

MOST_PANELS = 6


def predictive(results: StoredResults) -> Iterator[Block]:
    featured = results.featured(of_decisions)
    for analysis in featured:
        if len(featured) > 1:
            yield Heading(analysis.name)
        blocks = list(_predictive(results, analysis))
        if analysis.has_too_few_trials:
            yield "There are too few trials for these checks to show whether the model fits."
            blocks = [Folded("The checks", blocks)]
        yield from blocks


def quantiles_of_part(results: StoredResults, analysis: Analysis, part: str) -> Plots:
    """Of a model that explains the parts of its outcome too, such as PMT and MT."""
    checks = _Checks(results, analysis)
    checks.quantiles = {part: analysis.first.table(f"{part}_quantiles", "quantile")}
    return replace(checks.quantile_plot(), name=f"{analysis.name}-{part}-quantiles")


def _predictive(results: StoredResults, analysis: Analysis) -> Iterator[Block]:
    checks = _Checks(results, analysis)
    yield (
        "The fitted model simulated the study again, and its quantiles of time and its accuracy "
        "were set beside the observed ones."
    ) + (
        " Both cover only the range of times that was fitted, so a deadline or a cut applies to "
        "both."
    ) * ("windows_by" in analysis.first.info)
    yield from misfit(results, analysis, checks.quantiles)
    yield checks.quantile_plot()
    yield from (checks.by_condition(outcome, "posterior") for outcome in analysis.fits)
    if not analysis.is_one_person:
        own = [p for o in analysis.fits for p in checks.by_participant(o, results.participants)]
        yield Folded("Each participant's predictive checks", own)
    priors: list[Block] = [
        "What the model predicted before it saw the trials. These predictions should cover "
        "the observations loosely; they are not meant to match them."
    ]
    for outcome in analysis.fits:
        priors += [checks.prior_coverage(outcome), checks.by_condition(outcome, "prior")]
    yield Folded("Prior predictive checks", priors)


class _Checks:
    def __init__(self, results: StoredResults, analysis: Analysis) -> None:
        self.results, self.pooled = (
            results,
            ", pooled over participants" * (not analysis.is_one_person),
        )
        self.analysis, fits = analysis, analysis.fits.items()
        self.quantiles = {outcome: fit.table("quantiles", "quantile") for outcome, fit in fits}
        self.histograms = {outcome: fit.table("distributions", "time") for outcome, fit in fits}
        table = next(iter(self.quantiles.values()))
        self.levels = {f: analysis.first.levels(f) for f in analysis.factors() if f in table}
        # The family may read a factor that no formula names, such as congruency.
        further = [f for f in between(table, "participant", "correct") if f not in self.levels]
        self.levels |= {factor: levels_of(table[factor]) for factor in further}
        # A quantile-probability plot runs along the factor with the most levels.
        self.along = max(self.levels, key=lambda factor: len(self.levels[factor]), default=None)
        self.rest = [factor for factor in self.levels if factor != self.along]

    def prior_coverage(self, outcome: str) -> str:
        seen, predicted = self._beside(outcome, "prior")
        known = seen.time.notna() & predicted.time.notna()
        if not known.any():
            return f"There are too few trials for quantiles of {outcome_name(outcome)}."
        inside = seen.time.between(predicted.time_low, predicted.time_high)[known].mean()
        name = f"{self.analysis.fits[outcome].name}: quantiles within the prior's intervals (%)"
        return (
            f"On {outcome_name(outcome)}, {self.results.quote(name, 100 * inside)}% of the "
            "observed quantiles lie within their 95% prior predictive intervals."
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
            f"Quantile-probability plot{self.pooled}: the quantiles .1, .3, .5, .7 and "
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
            f"Distributions of {outcome_name(outcome)}{self.pooled}: observed, and "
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
        everyone = self.quantiles[outcome].query("participant != ''")
        ranked = misfits(everyone, ["participant"]).participant
        worst = set(ranked[:MOST_TILES])
        names = [participant for participant in participants if participant in worst]
        shown = pd.DataFrame({"participant": names, "tile": names})
        which = f" These are the {len(names)} who fit worst." * (len(ranked) > len(names))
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
