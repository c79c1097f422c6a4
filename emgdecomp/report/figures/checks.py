"""Figures that check a model against the trials: predictions and residuals."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from emgdecomp.report.figures import style
from emgdecomp.report.figures.style import GREY, INK, legend, level_colours, panels, styled
from emgdecomp.report.figures.tiles import Tiles, span
from emgdecomp.report.wording import Quantity, outcome_name, short

PROPORTION = ("Proportion of responses (errors left, correct right)", -0.03, 1.03)


@styled
def quantile_probability(table: pd.DataFrame, hue: str | None, columns: int = 0) -> Figure:
    """The paper's Figure B1. Rows of quantiles.csv, observed and predicted, with their `tile`."""
    titles = list(table.tile.unique())
    times = 1000 * table.time
    tiles = Tiles(titles, PROPORTION, ("Quantiles (ms)", *span(times)), columns, aspect=0.7)
    palette = level_colours(table[hue] if hue else [], ordered=True)
    table = table.assign(colour=table[hue].map(palette) if hue else style.CATEGORIES[0])
    for (title, source), part in table.groupby(["tile", "source"], sort=False):
        tile = titles.index(title)
        if source != "observed":
            for _, line in part.sort_values("proportion").groupby("quantile"):
                tiles.line(tile, line.proportion, 1000 * line.time, style.PALE, 0.8)
        for colour, own in part.groupby("colour"):
            if source == "observed":
                tiles.points(tile, own.proportion, 1000 * own.time, colour, "x", 5)
                continue
            tiles.points(tile, own.proportion, 1000 * own.time, colour, "o", 3.5)
            ends = np.clip(1000 * own[["time_low", "time_high"]].to_numpy(), *tiles.y[1:])
            gaps = np.full((len(own), 1), np.nan)
            tiles.line(tile, own.proportion.repeat(3), np.hstack([ends, gaps]).ravel(), colour, 0.5)
    figure = tiles.figure(0.45)
    marks = [("Observed", _mark(INK, "x")), ("Predicted, 95%", _mark(INK, "o"))]
    legend(figure, marks + _entries(hue, palette, "s"))
    return figure


@styled
def participant_quantiles(table: pd.DataFrame, hue: str | None, outcome: str) -> Figure:
    """As `quantile_probability`, with lines for the predictions, since the panels are small."""
    titles = list(table.tile.unique())
    scale = f"Quantiles of {outcome_name(outcome)} (ms)", *span(1000 * table.time)
    tiles = Tiles(titles, PROPORTION, scale)
    palette = level_colours(table[hue] if hue else [])
    table = table.assign(colour=table[hue].map(palette) if hue else style.CATEGORIES[0])
    table = table.dropna(subset="time").sort_values(["quantile", "proportion"])
    for (title, source, colour), own in table.groupby(["tile", "source", "colour"]):
        tile, x, y = titles.index(title), own.proportion.to_numpy(), 1000 * own.time.to_numpy()
        if source == "observed":
            tiles.points(tile, x, y, colour, "x", 3)
        else:
            breaks = np.flatnonzero(np.diff(own["quantile"])) + 1
            tiles.line(
                tile, np.insert(x, breaks, np.nan), np.insert(y, breaks, np.nan), colour, 0.7
            )
            tiles.points(tile, x, y, colour, "o", 1.8)
    figure = tiles.figure()
    marks = [("Observed", _mark(INK, "x")), ("Predicted", {"color": INK, "marker": ".", "lw": 0.7})]
    legend(figure, marks + _entries(hue, palette, "s"))
    return figure


@styled
def distributions(table: pd.DataFrame, outcome: str, columns: int = 0) -> Figure:
    """Rows of distributions.csv, observed and predicted, each with its `tile`."""
    titles, colour = list(table.tile.unique()), style.OUTCOME_COLOURS.get(outcome, style.BLUE)
    sign = np.where(table.correct == "True", 1, -1)
    centres = 1000 * np.unique(table.time)
    half = (centres[1] - centres[0]) / 2
    reach = np.where(table.source == "observed", table.density, table.density_high) * sign
    x = f"{outcome_name(outcome)} (ms)", 0, centres[-1] + half
    tiles = Tiles(titles, x, ("Density (errors down)", *span(np.r_[0, reach])), columns)
    values = table[["density", "density_low", "density_high"]].to_numpy() * sign[:, None]
    for (title, source, _), at in table.groupby(["tile", "source", "correct"]).indices.items():
        tile, (density, low, high) = titles.index(title), values[at].T
        if source == "observed":
            steps = np.column_stack([centres - half, centres + half]).ravel()
            tiles.band(tile, steps, 0 * steps, density.repeat(2), GREY, 0.4)
        else:
            tiles.band(tile, centres, low, high, colour, 0.25)
            tiles.line(tile, centres, density, colour, 0.9)
    figure = tiles.figure(unsigned=True)
    entries = [("Observed", {"color": GREY, "lw": 6, "alpha": 0.4, "solid_capstyle": "butt"})]
    legend(figure, [*entries, ("Predicted, with 95% band", {"color": colour})])
    return figure


@styled
def residual_figure(
    bins: Mapping[str, pd.DataFrame],
    quantiles: Mapping[str, pd.DataFrame],
    quantities: Mapping[str, Quantity],
) -> Figure:
    """From each outcome's residual_bins.csv and, for times, residual_quantiles.csv."""
    figure, axes = panels(2, len(bins), 3.7) if len(bins) > 1 else panels(1, 2, 2.3)
    for (top, bottom), (outcome, table) in zip(axes.reshape(2, -1).T, bins.items(), strict=True):
        shown, colour = quantities[outcome], style.OUTCOME_COLOURS.get(outcome, INK)
        fitted = table.fitted * shown.scale
        top.set_title(shown.name, weight="bold")
        if outcome in quantiles:
            top.axline((0, 0), slope=1, color=GREY, lw=0.7)
            top.plot(quantiles[outcome].normal, quantiles[outcome].residual, color=colour)
            top.set(xlabel="Normal quantile", ylabel="Standardised residual")
            error, label = table.residual_sd, "Log residual: mean ± SD"
            middle = table.residual_mean
        else:
            top.axline((fitted.mean(), fitted.mean()), slope=1, color=GREY, lw=0.7)
            top.plot(fitted, table.observed * shown.scale, "o", color=colour, ms=3)
            top.set(xlabel="Fitted (%)", ylabel="Observed (%)")
            error, label = 200 * table.residual_sd / np.sqrt(table.n), "Residual (%): mean ± 2 SE"
            middle = 100 * table.residual_mean
        bottom.axhline(0, color=GREY, lw=0.7)
        bottom.vlines(fitted, middle - error, middle + error, color=colour, lw=0.8, alpha=0.7)
        bottom.plot(fitted, middle, "o", color=colour, ms=3)
        bottom.set(xlabel=f"Fitted ({shown.unit})", ylabel=label)
    return figure


def _mark(colour: str, marker: str) -> dict[str, Any]:
    return {"color": colour, "marker": marker, "ls": ""}


def _entries(hue: str | None, palette: dict[str, str], marker: str) -> list[tuple[str, Any]]:
    """Only the first level says whose it is, to keep the key to one line."""
    return [
        (short(f"{hue} = " * (number == 0) + level, 30), _mark(colour, marker))
        for number, (level, colour) in enumerate(palette.items())
    ]
