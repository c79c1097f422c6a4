"""How motor time depends on premotor time and on difficulty: observed, and by each account."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.figure import Figure

from emgdecomp.report.figures.style import GREY, INK, colours, panels, styled
from emgdecomp.report.wording import Quantity, short


@styled
def dependence_figure(table: pd.DataFrame, quantities: Mapping[str, Quantity]) -> Figure:
    """A panel for each `measure` of the table, and a row for each `label`, the observed first."""
    labels, measures = list(table.label.unique()), list(table.measure.unique())
    figure, axes = panels(1, len(measures), 0.3 * len(labels) + 0.8, sharey=True)
    palette = [INK, *colours(len(labels) - 1)]
    for ax, measure in zip(axes[0], measures, strict=True):
        shown, own = quantities[measure], table[table.measure == measure]
        ax.axvline(0, color=GREY, linewidth=0.6)
        for label, values in zip(own.label, own[["mean", "low", "high"]].to_numpy(), strict=True):
            row, (mean, low, high) = labels.index(label), shown.scale * values
            ax.plot([low, high], [row, row], color=palette[row])
            ax.plot(mean, row, "o", color=palette[row])
        ax.set_xlabel(shown.label.replace(", ", ",\n", 1))
        ax.tick_params(axis="y", length=0)
    axes[0, 0].set_yticks(range(len(labels)), [short(label, 34) for label in labels])
    axes[0, 0].set_ylim(len(labels) - 0.5, -0.5)
    return figure
