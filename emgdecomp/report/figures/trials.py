"""Figures of the trials themselves: exclusions, signal quality, fast guesses, partial errors."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from emgdecomp.report.figures import style
from emgdecomp.report.figures.style import GREY, INK, MARKERS, PALE, colours, legend, panels, styled
from emgdecomp.report.figures.tiles import Tiles
from emgdecomp.report.wording import outcome_name, short

MOST_NAMED = 50
CURVE_POINTS = 150


@styled
def flow_figure(counts: pd.DataFrame) -> Figure:
    """A bar for each participant (row), with each reason's (column) number of trials."""
    figure, axes = panels(1, 1, 2.5)
    ax, x, bottom = axes[0, 0], np.arange(len(counts)), np.zeros(len(counts))
    palette = [PALE, *colours(counts.shape[1] - 1)]
    for colour, (_, count) in zip(palette, counts.items(), strict=True):
        top = bottom + count.to_numpy()
        corners = [(x - 0.4, bottom), (x + 0.4, bottom), (x + 0.4, top), (x - 0.4, top)]
        ax.add_collection(PolyCollection(list(np.transpose(corners, (2, 0, 1))), fc=colour, lw=0))
        bottom = top
    ax.set(ylim=(0, bottom.max()), ylabel="Trials")
    _name_participants(ax, list(counts.index))
    looks = [{"color": colour, "marker": "s", "ls": "", "ms": 7} for colour in palette]
    legend(figure, list(zip((short(name, 30) for name in counts), looks, strict=True)))
    return figure


@styled
def quality_figure(quality: pd.DataFrame, measures: Mapping[str, tuple[str, float]]) -> Figure:
    """A dot for each run and hand. `measures` gives the label and scale of each column to show."""
    names, hands = list(quality.participant.unique()), list(quality.hand.unique())
    figure, axes = panels(len(measures), 1, 1.05 * len(measures) + 0.8, sharex=True)
    x = quality.participant.map({name: i for i, name in enumerate(names)})
    looks = [
        {"color": colour, "marker": marker, "ls": "", "ms": 4 if len(names) <= MOST_NAMED else 2}
        for colour, marker in zip(colours(len(hands)), MARKERS, strict=False)
    ]
    for ax, (column, (label, scale)) in zip(axes[:, 0], measures.items(), strict=True):
        for number, (hand, look) in enumerate(zip(hands, looks, strict=True)):
            own = quality.hand == hand
            ax.plot(x[own] + 0.24 * (number - 0.5), quality[column][own] * scale, **look)
        values = quality[column] * scale
        ax.set_ylim(min(0, 1.1 * values.min()), max(1, 1.1 * values.max()))
        ax.set_title(label, loc="left", size=8)
        ax.grid(axis="y", color=PALE, lw=0.5)
    _name_participants(axes[-1, 0], names)
    legend(figure, list(zip(map(short, hands), looks, strict=True)))
    return figure


@styled
def ewma_figure(curves: pd.DataFrame, threshold: float | None, on: str) -> Figure:
    """From rows of ewma.csv, each with the `condition` that was filtered on its own."""
    names, conditions = list(curves.participant.unique()), sorted(curves.condition.unique())
    palette = dict(zip(conditions, colours(len(conditions)), strict=True))
    times, averages = 1000 * curves.time.to_numpy(), 100 * curves.ewma.to_numpy()
    excluded = (curves.excluded == "True").to_numpy()
    x = f"{outcome_name(on)} (ms)", 0, np.quantile(times, 0.95)
    y = "Moving average of accuracy (%)", min(averages.min(), 45) - 2, 101
    tiles = Tiles(names, x, y, aspect=0.75)
    for tile in range(len(names)):
        tiles.line(tile, x[1:], [100 * (threshold or 0.5)] * 2, GREY, 0.6, ":")
    for (name, condition), at in curves.groupby(["participant", "condition"]).indices.items():
        tile, colour = names.index(name), palette[condition]
        if 0 < (guesses := excluded[at].sum()) < len(at):
            tiles.line(tile, [times[at[guesses]]] * 2, y[1:], colour, 0.7, "--")
        for part, width in (at[: guesses + 1], 2.2), (at[guesses:], 0.9):
            part = part[np.linspace(0, len(part) - 1, min(len(part), CURVE_POINTS)).astype(int)]
            if len(part) > 1:
                tiles.line(tile, times[part], averages[part], colour, width)
    figure = tiles.figure()
    entries: list[Any] = [
        (short(name or "All trials"), {"color": c}) for name, c in palette.items()
    ]
    entries += [("Cut-off", {"color": INK, "ls": "--", "lw": 0.7})]
    legend(
        figure,
        [*entries, ("Threshold" if threshold else "Chance", {"color": GREY, "ls": ":", "lw": 0.7})],
    )
    return figure


@styled
def times_figure(means: pd.DataFrame, labels: Sequence[str]) -> Figure:
    """Each condition's `mean_rt` as a bar of `mean_pmt` and `mean_mt`."""
    figure, axes = panels(1, 1, 0.22 * len(labels) + 0.85)
    ax, y = axes[0, 0], np.arange(len(labels))
    premotor, motor = 1000 * means.mean_pmt.fillna(0), 1000 * means.mean_mt.fillna(0)
    entries = []
    for outcome, width, left in ("pmt", premotor, 0), ("mt", motor, premotor):
        colour = style.OUTCOME_COLOURS[outcome]
        bars = ax.barh(y, width, 0.72, left, color=colour, ec="white")
        ax.bar_label(bars, fmt="%.0f", label_type="center", color="white", size=7, weight="bold")
        name = "Premotor time" if outcome == "pmt" else "Motor time"
        entries.append((name, {"color": colour, "marker": "s", "ls": "", "ms": 7}))
    ax.set_yticks(y, map(short, labels))
    ax.set(ylim=(len(labels) - 0.5, -0.5), xlabel="Time from the stimulus (ms)")
    ax.tick_params(axis="y", length=0)
    ax.locator_params(axis="x", nbins=7)
    legend(figure, entries)
    return figure


def _name_participants(ax: Axes, names: list[str]) -> None:
    step = 1 + (len(names) - 1) // MOST_NAMED
    texts = [short(name, 14) for name in names[::step]]
    crowded = len(texts) * (1 + max(map(len, texts))) > 90
    ax.set_xticks(range(0, len(names), step), texts, rotation=90 * crowded, size=7.5)
    ax.set(xlim=(-0.6, len(names) - 0.4), xlabel="Participant")
