"""Each effect under each variant, one above the other."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.figure import Figure

from emgdecomp.posterior.labels import KEYS
from emgdecomp.posterior.variants import MINUS, UNCLEAR
from emgdecomp.report.figures import style
from emgdecomp.report.wording import Quantity, outcome_name, short

type Shown = Mapping[tuple[str, str], Quantity]
"""How each parameter is shown for each outcome."""

CAPTION = (
    "Means and 95% intervals. The band is the interval of the first row. An open mark's interval "
    "includes 0, and an orange square is a conclusion that differs from the first row's."
)


def outcome_label(outcome: str) -> str:
    return " − ".join(map(outcome_name, outcome.split(MINUS)))


@style.styled
def variants_figure(effects: pd.DataFrame, shown: Shown) -> Figure:
    """A row of panels for each effect, with one for each outcome. `effects` has a `label`."""
    variants, outcomes = list(effects.variant.unique()), list(effects.outcome.unique())
    groups = [rows for _, rows in effects.groupby(KEYS, sort=False)]
    across = len(outcomes) if len(outcomes) > 1 else min(len(groups), 2)
    down = len(groups) if len(outcomes) > 1 else -(-len(groups) // across)
    height = down * (0.62 + 0.14 * len(variants)) + 0.2
    figure, axes = style.panels(
        down, across, height, min(style.WIDTH, 1.4 + 2.6 * across), sharey=True
    )
    places = [(rows, outcome) for rows in groups for outcome in outcomes]
    for ax in axes.flat[len(places) :]:
        ax.set_visible(False)
    for ax, (rows, outcome) in zip(axes.flat, places, strict=False):
        first = rows.iloc[0]
        quantity = shown[first.parameter, outcome]
        ax.axvline(0, color=style.GREY, linewidth=0.6)
        for row in rows[rows.outcome == outcome].itertuples():
            y = variants.index(row.variant)
            mean, low, high = (quantity.scale * x for x in (row.mean, row.hdi_low, row.hdi_high))
            if y == 0:
                ax.axvspan(low, high, color=style.PALE, alpha=0.6, linewidth=0)
            colour = style.ORANGE if row.changed else style.INK
            face = "white" if row.conclusion == UNCLEAR else colour
            ax.plot([low, high], [y, y], color=colour)
            ax.plot(mean, y, "s" if row.changed else "o", color=colour, markerfacecolor=face)
        ax.set_yticks(range(len(variants)), [short(name, 28) for name in variants])
        ax.set_ylim(len(variants) - 0.4, -0.6)
        ax.tick_params(axis="y", length=0)
        ax.spines["left"].set_visible(False)
        title = f"{quantity.label}, {outcome_label(outcome)}"
        if quantity.name == outcome_label(outcome) or len(outcomes) == 1:
            title = quantity.label
        ax.set_title(f"{short(title, 120 // across)}\n{short(first.label, 120 // across)}", size=8)
    return figure
