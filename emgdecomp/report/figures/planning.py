"""A plan's curves: one measure against the size of the study, in a panel for each term."""

import math
from collections.abc import Mapping

import pandas as pd
from matplotlib.figure import Figure

from emgdecomp.report.figures import style
from emgdecomp.report.wording import short

COLUMNS = 3
DODGE = 0.012
"""The share of the axis by which lines stand apart, so that their bars do not hide each other."""


@style.styled
def curves(
    panels: Mapping[str, pd.DataFrame],
    label: str,
    reference: float | None = None,
    limits: tuple[float | None, float | None] = (None, None),
) -> Figure:
    """Each panel's rows have `participants`, `trials`, a `value` and its standard `error`."""
    everything = pd.concat(panels.values())
    along, across = "participants", "trials"
    if everything[along].nunique() == 1:
        along, across = across, along
    sizes, lines = sorted(everything[along].unique()), sorted(everything[across].unique())
    looks = [
        {"color": colour, "marker": style.MARKERS[k % len(style.MARKERS)]}
        for k, colour in enumerate(style.colours(len(lines), ordered=True))
    ]
    columns = min(len(panels), 2 if len(panels) == 4 else COLUMNS)
    rows = math.ceil(len(panels) / columns)
    width = min(style.WIDTH, 1.2 + 2.6 * columns)
    figure, axes = style.panels(rows, columns, 0.7 + 1.8 * rows, width)
    span = sizes[-1] - sizes[0] or sizes[0]
    for ax, (title, table) in zip(axes.flat, panels.items(), strict=False):
        if reference is not None:
            ax.axhline(reference, color=style.GREY, linewidth=0.7, linestyle="--")
        for k, (line, look) in enumerate(zip(lines, looks, strict=True)):
            own = table[table[across] == line]
            places = own[along] + DODGE * span * (k - (len(lines) - 1) / 2)
            ax.errorbar(places, own["value"], 2 * own["error"], elinewidth=0.8, **look)
        ax.set(title=short(title, 38), xlim=(sizes[0] - span / 8, sizes[-1] + span / 8))
        ax.set_ylim(*limits)
        ax.locator_params(axis="y", nbins=6)
        if len(sizes) <= 6:
            ax.set_xticks(sizes)
    for ax in axes.flat[len(panels) :]:
        ax.set_visible(False)
    figure.supxlabel("Participants" if along == "participants" else "Trials of each participant")
    figure.supylabel(label)
    entries = [(f"{line:,} {across}", look) for line, look in zip(lines, looks, strict=True)]
    style.legend(figure, entries)
    return figure
