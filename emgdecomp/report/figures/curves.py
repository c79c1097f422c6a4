"""Delta plots, accuracy as a function of time, and rates, for each group and session."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from emgdecomp.report.figures.style import (
    GREY,
    INK,
    MARKERS,
    WIDTH,
    legend,
    level_colours,
    panels,
    styled,
)
from emgdecomp.report.splits import labels
from emgdecomp.report.wording import condition, outcome_title, short

MOST_COLUMNS = 4
PANEL_WIDTH = 3.2
AXES = {
    "delta": ("Incongruent − congruent (ms)", 1000, 0),
    "accuracy": ("Correct responses (%)", 100, 50),
    "wrong": ("First burst on the wrong hand (%)", 100, 50),
}
"""Each value's label, its scale, and the level that means no effect or chance."""


@styled
def delta_figure(table: pd.DataFrame, by: Sequence[str]) -> Figure:
    """A column for each time. The first of `by` colours the lines, and the others make rows."""
    hue, times, rows = next(iter(by), None), list(table.on.unique()), _parts(table, by[1:])
    looks = _looks(table, hue)
    figure, axes = panels(len(rows), len(times), 1.9 * len(rows) + 0.6, sharex="col", sharey="col")
    for row, (title, part) in zip(axes, rows.items(), strict=True):
        for ax, on in zip(row, times, strict=True):
            _draw(ax, part[part.on == on], "delta", hue, looks)
            ax.set_title(short(": ".join(filter(None, [outcome_title(on), title])), 36))
        row[0].set_ylabel(AXES["delta"][0])
    # RT and PMT share a scale, on which the effect on MT could not be seen.
    alike = [ax for ax, on in zip(axes[0], times, strict=True) if on != "mt"]
    ends = [end for ax in alike for end in ax.get_ylim()]
    for ax in alike:
        ax.set_ylim(min(ends), max(ends))
    for ax, on in zip(axes[-1], times, strict=True):
        ax.set_xlabel(f"{outcome_title(on)} (ms)")
    _key(figure, hue, looks)
    return figure


@styled
def binned_figure(table: pd.DataFrame, value: str, by: Sequence[str], hue: str | None) -> Figure:
    """A panel for each combination of `by`."""
    parts, looks = _parts(table, by), _looks(table, hue)
    rows = math.ceil(len(parts) / MOST_COLUMNS)
    columns = math.ceil(len(parts) / rows)
    width = min(WIDTH, PANEL_WIDTH * columns + 0.6)
    figure, axes = panels(rows, columns, 1.9 * rows + 0.8, width, sharex=True, sharey=True)
    for ax, (title, part) in zip(axes.flat, parts.items(), strict=False):
        _draw(ax, part, value, hue, looks)
        ax.set_title(_lines(title))
    for ax in axes.flat[len(parts) :]:
        ax.set_visible(False)
    figure.supxlabel(f"{outcome_title(table.on.iloc[0])} (ms)")
    figure.supylabel(AXES[value][0])
    _key(figure, hue, looks)
    return figure


@styled
def predicted_figure(
    curves: Sequence[tuple[str, pd.DataFrame]], by: Sequence[str], congruency: str
) -> Figure:
    """Each of `curves` is a value and its rows for one time, from both sources."""
    titles = list(_parts(curves[-1][1], by))
    looks = _looks(curves[-1][1], congruency)
    if len(titles) == 1 or len(titles) > MOST_COLUMNS:
        figure, axes = panels(len(titles), len(curves), 2 * len(titles) + 0.6, sharey="col")
        axes, is_labelled = axes.T, [True] * len(titles)
    else:
        figure, axes = panels(len(curves), len(titles), 2.1 * len(curves) + 0.6, sharey="row")
        is_labelled = [title == titles[0] for title in titles]
    for row, (value, table) in zip(axes, curves, strict=True):
        parts, hue = _parts(table, by), None if value == "delta" else congruency
        for ax, title, has_label in zip(row, titles, is_labelled, strict=True):
            if ax is not row[0]:
                ax.sharex(row[0])
            if title in parts:
                _draw(ax, parts[title], value, hue, looks if hue else _looks(table, None))
            ax.set(title=_lines(title), xlabel=f"{outcome_title(table.on.iloc[0])} (ms)")
            ax.set_ylabel(AXES[value][0] * has_label)
    sources = [("Observed", {"marker": "o", "ls": "", "color": INK}), ("Predicted", {"color": INK})]
    _key(figure, congruency, looks, sources)
    return figure


@styled
def rates_figure(
    table: pd.DataFrame, columns: Mapping[str, tuple[str, int]], by: Sequence[str], hue: str | None
) -> Figure:
    """A panel for each of `columns`, given with its label and scale; a row for each part."""
    parts, looks = _parts(table, by), _looks(table, hue)
    height = (0.12 * len(looks) + 0.14) * len(parts) + 1.0
    figure, axes = panels(1, len(columns), height, sharey=True)
    offsets = dict(zip(looks, np.linspace(-0.35, 0.35, len(looks) + 2)[1:-1], strict=True))
    for ax, (name, (label, scale)) in zip(axes[0], columns.items(), strict=True):
        for place, part in enumerate(parts.values()):
            for level, own in _levels(part, hue):
                mean, low, high = (scale * own[name + end] for end in ("", "_low", "_high"))
                y = place + offsets[level]
                ax.plot([low, high], [y, y], color=looks[level]["color"], lw=1)
                ax.plot(mean, [y], **looks[level])
        ax.set_xlabel(label)
        ax.tick_params(axis="y", length=0)
    axes[0, 0].set_yticks(range(len(parts)), map(_lines, parts))
    axes[0, 0].set_ylim(len(parts) - 0.5, -0.5)
    _key(figure, hue, looks)
    return figure


def _draw(
    ax: Axes, table: pd.DataFrame, value: str, hue: str | None, looks: Mapping[str, Any]
) -> None:
    """With a model's predictions, they get the line and the band, and observations the dots."""
    _, scale, neutral = AXES[value]
    ax.axhline(neutral, color=GREY, lw=0.6, ls=":")
    for level, own in _levels(table, hue):
        line = dots = own
        if "source" in own:
            line, dots = (own[own.source == source] for source in ("posterior", "observed"))
        x, colour = 1000 * line.time, looks[level]["color"]
        low, high = (scale * line[f"{value}_{end}"] for end in ("low", "high"))
        ax.fill_between(x, low, high, color=colour, alpha=0.16, lw=0)
        ax.plot(x, scale * line[value], color=colour)
        ax.plot(1000 * dots.time, scale * dots[value], ls="", **looks[level])


def _parts(table: pd.DataFrame, by: Sequence[str]) -> dict[str, pd.DataFrame]:
    return {str(name): part for name, part in table.groupby(labels(table, by), sort=False)}


def _levels(table: pd.DataFrame, hue: str | None) -> Iterable[tuple[Any, pd.DataFrame]]:
    return table.groupby(hue, sort=False) if hue else [("", table)]


def _looks(table: pd.DataFrame, hue: str | None) -> dict[str, dict[str, Any]]:
    colours = level_colours(table[hue], table[hue].nunique() > 3) if hue else {"": INK}
    return {
        level: {"color": colour, "marker": MARKERS[number % len(MARKERS)]}
        for number, (level, colour) in enumerate(colours.items())
    }


def _key(
    figure: Figure, hue: str | None, looks: Mapping[str, Any], more: Sequence[Any] = ()
) -> None:
    if hue:
        entries = [(short(condition([(hue, level)])), look) for level, look in looks.items()]
        legend(figure, [*entries, *more])


def _lines(title: str) -> str:
    return "\n".join(short(part, 26) for part in title.split(", "))
