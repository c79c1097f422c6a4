"""One fit's estimates, as it plots itself."""

import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.figure import Figure

from emgdecomp.inference.result import FitData
from emgdecomp.posterior.record import mark
from emgdecomp.report.figures.style import BLUE, GREY, INK, VERMILION, WIDTH, styled
from emgdecomp.report.overview import conditions, heading
from emgdecomp.report.wording import quantity, short

ROW, MOST_ROWS = 0.24, 60


@styled
def estimates_figure(fit: FitData, cells: pd.DataFrame, participants: pd.DataFrame) -> Figure:
    """A panel for each parameter, and in it a row for each cell."""
    parts = dict(list(cells.groupby("parameter", sort=False)))
    heights = [min(len(part), MOST_ROWS) + 0.5 for part in parts.values()]
    figure, axes = pyplot.subplots(
        len(parts),
        squeeze=False,
        figsize=(WIDTH, ROW * sum(heights) + 0.5 * len(parts) + 0.7),
        height_ratios=heights,
        layout="constrained",
    )
    for ax, (name, part) in zip(axes[:, 0], parts.items(), strict=True):
        shown, labels = (
            quantity(fit.model.declared()[name], fit.outcome),
            conditions(fit, name, part),
        )
        y = np.arange(len(part))
        if any("participant" in group.by for group in fit.designs[name].groups):
            own = participants[participants.parameter == name]
            place = pd.Index(labels).get_indexer(conditions(fit, name, own))
            ax.plot(own["mean"] * shown.scale, place + 0.28, "|", color=GREY, ms=4, mew=0.7)
        ax.hlines(y, part.hdi_low * shown.scale, part.hdi_high * shown.scale, color=BLUE, lw=1.4)
        ax.plot(part["mean"] * shown.scale, y, "o", color=BLUE, ms=4)
        step = 1 + (len(part) - 1) // MOST_ROWS
        ax.set_yticks(y[::step], [short(label or "All trials") for label in labels[::step]])
        ax.set_ylim(len(part) - 0.4, -0.6)
        ax.set_xlabel(shown.label, weight="bold")
    title = filter(None, [heading(fit.model, fit.outcome, fit.trials), mark([fit.info])])
    figure.suptitle(". ".join(title), color=INK if fit.reliable else VERMILION, weight="bold")
    figure.supxlabel("Dots: the population, with 95% intervals. Ticks: participants.", color=GREY)
    return figure
