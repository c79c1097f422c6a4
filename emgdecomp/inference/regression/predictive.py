"""Observed times and choices beside those that the posterior and the prior predict."""

from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from emgdecomp.inference.families.family import Array, Index, Observed
from emgdecomp.inference.formulas.predictors import as_text, is_chosen_by_participant
from emgdecomp.inference.regression.layout import Layout
from emgdecomp.inference.regression.likelihood import Likelihood
from emgdecomp.inference.regression.replicates import counted, measured_replicates, prior_draws

QUANTILES = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
BINS = 40
REPLICATES = {"posterior": 100, "prior": 40}
FEWEST_FOR_QUANTILES = 5

type Replicate = tuple[Array, NDArray[np.bool_]]
"""Each trial's time, NaN where it has none, and whether it was correct."""


def predictive_tables(
    layout: Layout,
    likelihood: Likelihood,
    trials: pd.DataFrame,
    draws: Array,
    seed: int,
    threads: int,
) -> dict[str, pd.DataFrame]:
    """An empty participant or factor means that the row pools over it."""
    rng = np.random.default_rng(seed)
    factors = conditions(layout)
    quantiles = [Quantiles(trials, columns) for columns in (factors, ["participant", *factors])]
    edges = np.linspace(0, 1.1 * np.quantile(likelihood.values, 0.995), BINS + 1)
    histograms = [_Histograms(trials, columns, edges) for columns in (factors, ["participant"])]

    pooled = draws.reshape(-1, layout.size)
    unknowns = {
        "posterior": pooled[rng.integers(len(pooled), size=REPLICATES["posterior"])],
        "prior": prior_draws(layout, REPLICATES["prior"], rng),
    }

    def measure(summaries: list[Quantiles | _Histograms], trials: Observed) -> list[Array]:
        return [each.measure(*times_and_accuracy(likelihood, trials)) for each in summaries]

    parts: dict[str, list[pd.DataFrame]] = {"quantiles": [], "distributions": []}
    for source in "observed", *unknowns:
        # Under the prior, one participant is like any other.
        used = slice(1 if source == "prior" else None)
        summaries: list[Quantiles | _Histograms] = [*quantiles[used], *histograms[used]]
        if source == "observed":
            measured = [measure(summaries, counted(likelihood))]
        else:
            arguments = likelihood, unknowns[source], rng, threads, source == "posterior"
            measured = measured_replicates(partial(measure, summaries), *arguments)
        for summary, found in zip(summaries, zip(*measured, strict=True), strict=True):
            parts[summary.name].append(summary.table(np.array(found)).assign(source=source))
    keys = ["source", "participant", *factors]
    tables = {name: pd.concat(frames, ignore_index=True) for name, frames in parts.items()}
    return {
        name: pd.concat([table[keys].fillna(""), table.drop(columns=keys)], axis=1)
        for name, table in tables.items()
    }


class _Summary:
    """Of the trials of each combination of `columns`, errors apart from correct responses."""

    def __init__(self, trials: pd.DataFrame, columns: list[str]) -> None:
        text = pd.DataFrame(
            {"": 0} | {name: as_text(trials[name]) for name in columns}, trials.index
        )
        grouped = text.groupby(list(text))
        self.group: Index = grouped.ngroup().to_numpy()
        self.labels = grouped.size().reset_index()[columns]

    def count(self, times: Array, correct: NDArray[np.bool_]) -> tuple[Array, Index, Index, Index]:
        """The times that exist, the part each falls in, and the sizes of parts and groups."""
        exists = np.isfinite(times)
        part = (2 * self.group + correct)[exists]
        counts = np.bincount(part, minlength=2 * len(self.labels))
        return times[exists], part, counts, np.maximum(counts.reshape(-1, 2).sum(1), 1).repeat(2)

    def rows(self, name: str, values: Array) -> pd.DataFrame:
        parts = self.labels.merge(pd.DataFrame({"correct": [False, True]}), how="cross")
        return parts.merge(pd.DataFrame({name: values}), how="cross")


class Quantiles(_Summary):
    name = "quantiles"

    def measure(self, times: Array, correct: NDArray[np.bool_]) -> Array:
        times, part, counts, totals = self.count(times, correct)
        found = np.full((3, len(counts), len(QUANTILES)), np.nan)
        found[0], found[1] = counts[:, None], (counts / totals)[:, None]
        if len(times):
            # Spacing the parts out lets one plain sort order them all.
            gap = np.ptp(times) + 1
            ordered = np.sort(times + gap * part)
            place = (counts.cumsum() - counts)[:, None] + (counts[:, None] - 1) * QUANTILES
            found[2] = np.interp(place, np.arange(len(times)), ordered)
            found[2] -= gap * np.arange(len(counts))[:, None]
            found[2, counts < FEWEST_FOR_QUANTILES] = np.nan
        return found.reshape(3, -1)

    def table(self, values: Array) -> pd.DataFrame:
        columns = _band("proportion", values[:, 1]) | _band("time", values[:, 2])
        return self.rows("quantile", QUANTILES).assign(n=values[:, 0].mean(0), **columns)


class _Histograms(_Summary):
    name = "distributions"

    def __init__(self, trials: pd.DataFrame, columns: list[str], edges: Array) -> None:
        super().__init__(trials, columns)
        self.edges = edges

    def measure(self, times: Array, correct: NDArray[np.bool_]) -> Array:
        """Errors and correct responses together integrate to 1."""
        times, part, counts, totals = self.count(times, correct)
        bin_of = np.floor(times / self.edges[1])
        shown = (bin_of >= 0) & (bin_of < BINS)
        found = np.bincount(
            BINS * part[shown] + bin_of[shown].astype(int), minlength=BINS * len(counts)
        )
        return found / totals.repeat(BINS) / self.edges[1]

    def table(self, values: Array) -> pd.DataFrame:
        centres = (self.edges[1:] + self.edges[:-1]) / 2
        return self.rows("time", centres).assign(**_band("density", values))


def _band(name: str, values: Array) -> dict[str, Array]:
    """The median and the central 95% of the replicates, where most of them have a value."""
    ordered = np.sort(values, axis=0)
    counts = np.isfinite(values).sum(0)
    places = np.round(np.outer([0.5, 0.025, 0.975], np.maximum(counts - 1, 0))).astype(int)
    bands = np.where(counts > len(values) / 2, np.take_along_axis(ordered, places, 0), np.nan)
    return dict(zip([name, f"{name}_low", f"{name}_high"], bands.round(5), strict=True))


def conditions(layout: Layout) -> list[str]:
    named = [name for design in layout.designs.values() for name in design.factors]
    names = dict.fromkeys([*named, *layout.further_factors])
    return [name for name in names if name != "participant" and not is_chosen_by_participant(name)]


def times_and_accuracy(likelihood: Likelihood, trials: Observed) -> Replicate:
    return trials.values, np.asarray(trials.upper) == (likelihood.sign > 0)
