"""Figures of estimates: effects, parameters by condition, encoding time and model criteria."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from emgdecomp.report.figures import style
from emgdecomp.report.figures.style import (
    GREY,
    INK,
    MARKERS,
    PALE,
    legend,
    level_colours,
    panels,
    styled,
)
from emgdecomp.report.figures.tiles import span
from emgdecomp.report.wording import Quantity, condition, outcome_name, r_squared, short

ROW = 0.21
"""Inches for each effect of a forest plot."""


@styled
def forest(
    effects: pd.DataFrame, series: Mapping[str, str], quantities: Mapping[str, Quantity]
) -> Figure:
    """Each parameter's effects, with the named series side by side in every row."""
    parts = dict(list(effects.groupby("parameter", sort=False)))
    heights = [len(_rows(part)) + 0.4 for part in parts.values()]
    height = sum(heights) * ROW * max(1, len(series) / 2.2) + 0.55 * len(parts) + 0.3
    figure, axes = panels(len(parts), 1, height, height_ratios=heights)
    looks = {name: _look(name, number) for number, name in enumerate(series)}
    for ax, (parameter, part) in zip(axes[:, 0], parts.items(), strict=True):
        rows, shown = _rows(part), quantities[parameter]
        _label_rows(ax, rows)
        for number, name in enumerate(series):
            own = part[part.series == name]
            shift = (number - (len(series) - 1) / 2) * 0.72 / max(len(series), 2)
            _intervals(ax, own, _positions(own, rows) + shift, shown.scale, looks[name])
        name = "t or on MT (ms)" if "measured" in series else shown.label
        ax.set_xlabel(f"Effect on {name[0].lower()}{name[1:]}", weight="bold")
        ax.locator_params(axis="x", nbins=7)
    legend(figure, [(label, looks[name]) for name, label in series.items()])
    return figure


@styled
def outcome_forest(effects: pd.DataFrame, quantities: Mapping[str, Quantity]) -> Figure:
    """The paper's Figure 3: a panel for each outcome, coloured by the level an effect is within."""
    outcomes, rows = list(effects.series.unique()), _rows(effects)
    figure, axes = panels(1, len(outcomes), len(rows) * ROW + 0.8, sharey=True)
    palette = level_colours(effects.within) | {"": INK}
    for ax, outcome in zip(axes[0], outcomes, strict=True):
        _label_rows(ax, rows)
        shown = quantities[outcome]
        for within, own in effects[effects.series == outcome].groupby("within"):
            look = {"color": palette[within], "marker": "o"}
            _intervals(ax, own, _positions(own, rows), shown.scale, look)
        ax.set_title(shown.name, weight="bold")
        ax.set_xlabel(f"Effect ({shown.unit.replace('%', '% points')})")
        ax.tick_params(axis="y", length=0)
    return figure


@styled
def parameter_figure(
    parameter: str,
    shown: Quantity,
    levels: pd.DataFrame,
    densities: pd.DataFrame,
    moderator: str | None,
) -> Figure:
    """The paper's Figures 4 to 6: a row for each factor, of values and of the effect's posterior.

    Both tables have `factor`, `series` and `within`. `levels` adds `level` and the summary columns,
    and `densities` adds `comparison`, `value` and `density`.
    """
    factors = list(levels.factor.unique())
    outcomes = list(levels.series.unique())
    width = min(style.WIDTH, 4.6 * len(outcomes))
    figure, axes = panels(len(factors), 2 * len(outcomes), 1.55 * len(factors) + 0.5, width)
    withins = [within for within in levels.within.unique() if within]
    palette = level_colours(withins) | {"": INK, "interaction": GREY}
    for row, factor in zip(axes, factors, strict=True):
        values, effects = levels[levels.factor == factor], densities[densities.factor == factor]
        names = list(values.level.unique())
        for ax, outcome in zip(row, outcomes, strict=False):
            own = values[values.series == outcome]
            for number, (within, line) in enumerate(own.groupby("within", sort=False)):
                x = line.level.map(names.index) + 0.04 * len(names) * (number - 0.5) * bool(within)
                _with_bars(ax, x, line, shown.scale, color=palette[within], marker=MARKERS[number])
            _name_levels(ax, names, factor)
        _same_span(row[: len(outcomes)])
        row[0].set_ylabel(parameter + f" ({shown.unit})" * bool(shown.unit))
        for ax, outcome in zip(row[len(outcomes) :], outcomes, strict=True):
            for within, curve in effects[effects.series == outcome].groupby("within", sort=False):
                x, colour = curve.value * shown.scale, palette[within]
                ax.fill_between(x, curve.density, color=colour, alpha=0.2, lw=0)
                ax.plot(x, curve.density, color=colour, lw=1)
            ax.axvline(0, color=INK, lw=0.6, ls=":")
            ax.set(xlim=span(np.r_[0, effects.value * shown.scale]), ylim=(0, None), yticks=[])
            ax.spines["left"].set_visible(False)
            label = short(effects.comparison.iloc[0], 24) if len(effects) else ""
            ax.set_xlabel(label + f" ({shown.unit})" * bool(shown.unit))
    for ax, (what, outcome) in zip(
        axes[0], ((what, o) for what in (parameter, "Effect") for o in outcomes), strict=True
    ):
        ax.set_title(f"{what} on {outcome_name(outcome)}", weight="bold")
    if withins:
        entries = [
            (short(f"{moderator} = {within}"), {"color": palette[within], "marker": marker})
            for within, marker in zip(withins, MARKERS, strict=False)
        ]
        if (densities.within == "interaction").any():
            entries.append((short(f"{withins[1]} − {withins[0]}"), {"color": GREY}))
        legend(figure, entries)
    return figure


@styled
def condition_figure(
    cells: pd.DataFrame,
    x: str,
    hue: str | None,
    rows: Sequence[str],
    quantities: Mapping[str, Quantity],
) -> Figure:
    """The paper's Figure 2, from cells with their `series` and what was `observed` in them."""
    outcomes, names = list(cells.series.unique()), list(cells[x].unique())
    parts = list(cells.groupby(list(rows), sort=False)) if rows else [((), cells)]
    alone = len(outcomes) == 1
    if alone:
        figure, axes = panels(1, len(parts), 2.5, min(style.WIDTH, 4 * len(parts)), sharey=True)
        axes = axes.T
    else:
        figure, axes = panels(len(parts), len(outcomes), 1.6 * len(parts) + 0.7, sharey="col")
    palette = level_colours(cells[hue]) if hue else {"": INK}
    looks = {
        level: {"color": colour, "marker": MARKERS[number % len(MARKERS)]}
        for number, (level, colour) in enumerate(palette.items())
    }
    for number, (row, (levels, part)) in enumerate(zip(axes, parts, strict=True)):
        heading = "\n".join(short(condition([pair]), 24) for pair in zip(rows, levels, strict=True))
        for ax, outcome in zip(row, outcomes, strict=True):
            shown = quantities[outcome]
            for level, look in looks.items():
                own = part[(part.series == outcome) & (part[hue] == level if hue else True)]
                at, colour = own[x].map(names.index), look["color"]
                band = own.hdi_low * shown.scale, own.hdi_high * shown.scale
                ax.fill_between(at, *band, color=colour, alpha=0.16, lw=0)
                ax.plot(at, own["mean"] * shown.scale, color=colour)
                ax.plot(at, own.observed * shown.scale, ls="", mec="white", mew=0.4, **look)
            _name_levels(ax, names, x if alone or number == len(parts) - 1 else "")
            if alone:
                ax.set(title=heading, ylabel=shown.label * (number == 0))
            elif number == 0:
                ax.set_title(shown.label, weight="bold")
        if not alone:
            row[0].set_ylabel(heading)
    if hue:
        legend(figure, [(short(f"{hue} = {level}"), look) for level, look in looks.items()])
    return figure


@styled
def encoding_figure(table: pd.DataFrame) -> Figure:
    """The paper's Figure C1, from `encoding_time`'s rows with their `series` and `condition`."""
    outcomes, conditions = list(table.series.unique()), list(table.condition.unique())
    width = min(style.WIDTH, 2.6 * len(conditions) + 1)
    figure, axes = panels(len(outcomes), len(conditions), 1.7 * len(outcomes) + 0.8, width)
    for number, (row, outcome) in enumerate(zip(axes, outcomes, strict=True)):
        for ax, name in zip(row, conditions, strict=True):
            own = table[(table.series == outcome) & (table.condition == name)].sort_values(
                "percent"
            )
            if own.empty:
                continue
            ax.axhline(1000 * own["mean"].mean(), color=GREY, lw=0.6, ls="--")
            ax.plot(own.percent, 1000 * own.v1, color=INK)
            _with_bars(ax, own.percent, own, 1000, ls="", **_look(outcome, number))
            score = f"R²: {r_squared(own.r_squared.iloc[0])}"
            heading = "".join(f"{short(part, 26)}\n" for part in name.split(", ") if part)
            ax.set_title(heading * (number == 0) + score, size=8)
        row[0].set_ylabel(f"t on {outcome_name(outcome)} (ms)")
    _same_span(list(axes.flat))
    figure.supxlabel("Mean contrast (%)")
    entries = [
        (f"t on {outcome_name(o)}", _look(o, i) | {"ls": ""}) for i, o in enumerate(outcomes)
    ]
    legend(figure, [*entries, ("V1 latency, moved to the same mean", {"color": INK})])
    return figure


@styled
def criteria_figure(criteria: pd.DataFrame, labels: Mapping[str, str]) -> Figure:
    """How far each model, under its label, falls behind the best."""
    outcomes, models = list(criteria.outcome.unique()), list(labels)
    figure, axes = panels(1, 3, len(models) * ROW + 0.9, sharey=True)
    names = {"bpic": "BPIC", "dic": "DIC", "elpd_loo": "PSIS-LOO (−2 elpd)"}
    for ax, (criterion, title) in zip(axes[0], names.items(), strict=True):
        _label_rows(ax, [(label, "") for label in labels.values()])
        for number, outcome in enumerate(outcomes):
            own = criteria[criteria.outcome == outcome]
            gap, error = own[f"{criterion}_difference"].abs(), own[f"{criterion}_difference_se"]
            bars = pd.DataFrame({"mean": gap, "hdi_low": gap - error, "hdi_high": gap + error})
            y = own.model.map(models.index) + 0.36 * (number - (len(outcomes) - 1) / 2)
            _intervals(ax, bars, y, 2 if criterion == "elpd_loo" else 1, _look(outcome, number))
        ax.set_title(title, weight="bold")
        ax.set_xlabel("Behind the best")
    legend(figure, [(f"Fitted to {outcome_name(o)}", _look(o, i)) for i, o in enumerate(outcomes)])
    return figure


def _look(series: str, number: int) -> dict[str, Any]:
    known = style.OUTCOME_COLOURS | {"measured": style.OUTCOME_COLOURS["mt"]}
    colour = known.get(series, style.CATEGORIES[number % len(style.CATEGORIES)])
    return {"color": colour, "marker": MARKERS[number % len(MARKERS)]}


def _rows(effects: pd.DataFrame) -> list[tuple[str, str]]:
    return list(dict.fromkeys(zip(effects.label, effects.within, strict=True)))


def _positions(effects: pd.DataFrame, rows: list[tuple[str, str]]) -> np.ndarray:
    return np.array([rows.index(row) for row in zip(effects.label, effects.within, strict=True)])


def _label_rows(ax: Axes, rows: list[tuple[str, str]]) -> None:
    """A row within a level names only that level. Every other effect has a pale stripe."""
    texts = [short(within.replace("=", " = ", 1) if within else label) for label, within in rows]
    ax.set_yticks(range(len(rows)), texts)
    for tick, (_, within) in zip(ax.yaxis.get_major_ticks(), rows, strict=True):
        tick.label1.set(color=GREY if within else INK, size=7.5 if within else 8)
    starts = [i for i, (_, within) in enumerate(rows) if not within] + [len(rows)]
    for start, stop in zip(starts[::2], starts[1::2], strict=False):
        ax.axhspan(start - 0.5, stop - 0.5, color=PALE, alpha=0.3, lw=0)
    ax.axvline(0, color=GREY, lw=0.7)
    ax.set_ylim(len(rows) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)


def _intervals(ax: Axes, rows: pd.DataFrame, y: Any, scale: float, look: dict[str, Any]) -> None:
    ax.hlines(y, rows.hdi_low * scale, rows.hdi_high * scale, color=look["color"], lw=1.2)
    ax.plot(rows["mean"] * scale, y, ls="", ms=3.8, **look)


def _with_bars(ax: Axes, x: Any, rows: pd.DataFrame, scale: float, **look: Any) -> None:
    ends = rows.hdi_low * scale, rows.hdi_high * scale
    ax.vlines(x, *ends, color=look["color"], lw=0.9, alpha=0.7)
    ax.plot(x, rows["mean"] * scale, **look)


def _name_levels(ax: Axes, names: list[str], label: str) -> None:
    step = 1 + (len(names) - 1) // 8
    texts = [short(name, 14) for name in names[::step]]
    crowded = len(texts) * (1 + max(map(len, texts))) > 21
    turned: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(range(0, len(names), step), texts, **(turned if crowded else {}))
    ax.set(xlim=(-0.4, len(names) - 0.6), xlabel=short(label, 24))


def _same_span(axes: Sequence[Axes]) -> None:
    """Slopes then compare by eye, although the panels' levels differ."""
    half = max(np.ptp(ax.get_ylim()) for ax in axes) / 2
    for ax in axes:
        centre = np.mean(ax.get_ylim())
        ax.set_ylim(centre - half, centre + half)
