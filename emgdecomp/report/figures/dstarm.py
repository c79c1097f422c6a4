"""Figures of a D*M fit, from its tables."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from emgdecomp.report.figures import style
from emgdecomp.report.figures.style import GREY, INK, PALE, colours, legend, panels, styled
from emgdecomp.tables import read_written

type Captioned = tuple[str, Figure, str]

MAX_PANELS = 30
METHODS = {
    "dstarm": ("D*M", style.BLUE),
    "ml": ("Maximum likelihood, uniform t", style.ORANGE),
    "qml": ("Quantile likelihood, uniform t", style.PINK),
}
SOURCES = {
    "rt": ("From RT", style.OUTCOME_COLOURS["rt"]),
    "pmt+mt": ("From PMT, plus measured MT", INK),
    "pmt": ("From PMT", style.OUTCOME_COLOURS["pmt"]),
    "mt": ("Measured MT", style.OUTCOME_COLOURS["mt"]),
}
NUMBERS = (
    *("time", "density", "low", "high", "estimate", "observed", "fitted"),
    *("first_quantile", "second_quantile"),
)


def figures(folder: Path) -> list[Captioned]:
    """The name, figure and caption of each figure of one fit's folder."""
    means, estimates = _read(folder / "nondecision_mean.csv"), _read(folder / "estimates.csv")
    averaged = _averaged(estimates)
    found = [
        (
            "nondecision",
            density_figure(means),
            f"Non-decision densities{averaged}.{_bands(means)}",
        ),
        (
            "methods",
            methods_figure(estimates),
            "Each participant's estimates (dots) and their median (bar), from D*M and from any "
            "fits that assume a uniform non-decision time. t is the mean non-decision time.",
        ),
        (
            "fitted",
            fitted_figure(_read(folder / "fitted_densities.csv")),
            f"Observed (shaded) and fitted (line) densities{averaged}. Correct "
            "responses point up and errors down; each area is that response's probability.",
        ),
    ]
    if (path := folder / "nondecision_qq.csv").exists():
        table = _read(path)
        caption = (
            "Quantiles (5% to 95%) of one condition's non-decision time against another's"
            f"{averaged}. A line parallel to the diagonal is a pure shift, and a "
            f"steeper one a wider spread.{_bands(table, ', of the difference')}"
        )
        found.insert(1, ("qq", quantile_figure(table), caption))
    return found


def motor_time_figures(summary: Path, densities: Path) -> list[Captioned]:
    """From the two tables of `inference.dstarm.motor_time.motor_time_check`."""
    caption = (
        "Top: the non-decision density estimated from RT, beside the one from PMT combined with "
        f"the measured motor time{_averaged(_read(summary))}. Any bands are of 95%. They coincide "
        "if motor time is an independent part of non-decision time. The distance is Wasserstein's; "
        "p is the share of resamples in which estimation error alone gave as much. Bottom: the two "
        "means in each participant."
    )
    return [("motor-time", motor_time_figure(_read(summary), _read(densities)), caption)]


@styled
def density_figure(means: pd.DataFrame) -> Figure:
    figure, axes = panels(1, 1, 2.8, width=0.7 * style.WIDTH)
    groups = _split(means, _between(means, None, "time"))
    entries = []
    for (label, rows), colour in zip(groups, colours(len(groups)), strict=True):
        _band(axes[0, 0], rows, colour)
        entries.append((label, {"color": colour}))
    axes[0, 0].set(
        xlim=_span(means, "density"),
        ylim=(0, None),
        xlabel="Non-decision time (ms)",
        ylabel="Density (1/s)",
    )
    if len(groups) > 1:
        legend(figure, entries)
    return figure


@styled
def quantile_figure(table: pd.DataFrame) -> Figure:
    pairs = list(table.groupby(["effect", "first", "second", "within"], sort=False))[:MAX_PANELS]
    figure, axes = _grid(len(pairs), 4, 2.1, narrow=True)
    for ax, ((effect, first, second, within), rows) in zip(axes, pairs, strict=True):
        x, y = 1000 * rows.first_quantile, 1000 * rows.second_quantile
        ax.fill_between(x, x + 1000 * rows.low, x + 1000 * rows.high, color=PALE, linewidth=0)
        ax.plot(x, y, "+", color=INK)
        ends = min(x.min(), y.min()), max(x.max(), y.max())
        ax.plot(ends, ends, color=GREY, linestyle="--", linewidth=0.8)
        ax.set(xlabel=f"{first} (ms)", ylabel=f"{second} (ms)", title=f"{effect}\n{within}".strip())
    return figure


@styled
def methods_figure(estimates: pd.DataFrame) -> Figure:
    factors = _between(estimates, "parameter", "estimate")
    shown = list(estimates[estimates.parameter != "st"].groupby("parameter", sort=False))
    used = list(estimates.method.unique())
    figure, axes = _grid(len(shown), 3, 2.1)
    for ax, (parameter, rows) in zip(axes, shown, strict=True):
        own = [name for name in factors if (rows[name] != "").any()]
        cells = list(rows.groupby(own, sort=False)) if own else [(("",), rows)]
        for place, (_, cell) in enumerate(cells):
            for method, values in cell.groupby("method", sort=False).estimate:
                values = values * (1000 if parameter == "t" else 1)
                x = place + 0.27 * (used.index(method) - (len(used) - 1) / 2)
                jitter = np.linspace(-0.06, 0.06, len(values) + 2)[1:-1]
                ax.plot(x + jitter, values, ".", color=METHODS[method][1], alpha=0.7, mew=0)
                ax.plot([x - 0.11, x + 0.11], [values.median()] * 2, color=INK, linewidth=1)
        labels = [", ".join(levels) for levels, _ in cells]
        crowded = sum(map(len, labels)) > 28
        ax.set_xticks(range(len(cells)), labels, rotation=90 * crowded)
        ax.set(
            xlim=(-0.6, len(cells) - 0.4),
            xlabel=", ".join(own),
            ylabel="t (ms)" if parameter == "t" else parameter,
        )
    dot = {"marker": "o", "linestyle": ""}
    legend(figure, [(METHODS[name][0], {"color": METHODS[name][1], **dot}) for name in used])
    return figure


@styled
def fitted_figure(table: pd.DataFrame) -> Figure:
    conditions = _split(table, _between(table, None, "correct"), "\n")[:MAX_PANELS]
    figure, axes = _grid(len(conditions), 5, 1.6, narrow=True, sharex=True, sharey=True)
    for ax, (label, rows) in zip(axes, conditions, strict=True):
        for correct, part in rows.groupby("correct"):
            side, colour = (1, style.BLUE) if correct == "true" else (-1, style.VERMILION)
            time = 1000 * part.time
            ax.fill_between(time, side * part.observed, color=colour, alpha=0.3, linewidth=0)
            ax.plot(time, side * part.fitted, color=colour, linewidth=0.9)
        ax.set_title(label, fontsize=7)
    axes[0].set_xlim(_span(table, "observed"))
    axes[0].yaxis.set_major_formatter(lambda value, _: f"{abs(value):g}")
    figure.supxlabel("Time (ms)")
    figure.supylabel("Density (1/s)")
    return figure


@styled
def motor_time_figure(summary: pd.DataFrame, densities: pd.DataFrame) -> Figure:
    factors = _between(summary, "participant", "measure")
    means = densities[densities.participant == ""]
    groups = list(zip(_split(means, factors), _split(summary, factors), strict=True))[:MAX_PANELS]
    columns = min(len(groups), 4)
    blocks = -(-len(groups) // columns)
    width = min(style.WIDTH, 3.6 * columns + 1)
    figure, axes = panels(2 * blocks, columns, 4.6 * blocks, width)
    pairs = [axes[2 * b : 2 * b + 2, c] for b in range(blocks) for c in range(columns)]
    for (top, bottom), ((label, curves), (_, rows)) in zip(pairs, groups, strict=False):
        for source, part in curves.groupby("source"):
            if source in ("rt", "pmt+mt"):
                _band(top, part, SOURCES[source][1])
            else:
                top.plot(1000 * part.time, part.density, ":", color=SOURCES[source][1], lw=1)
        values = rows.pivot(index="participant", columns="measure", values="estimate")
        overall, own = values.loc[""], 1000 * values.drop("")
        p = f", p = {overall.distance_p:.3f}" if np.isfinite(overall.distance_p) else ""
        title = f"{label}\ndistance {1000 * overall.distance:.0f} ms{p}".strip()
        top.set(xlim=_span(means, "density"), ylim=(0, None), title=title)
        top.set(xlabel="Time (ms)", ylabel="Density (1/s)")
        bottom.plot(own.mean_pmt_mt, own.mean_rt, "o", color=SOURCES["rt"][1], alpha=0.8, mew=0)
        bottom.axline((own.mean_rt.mean(),) * 2, slope=1, color=GREY, ls="--", lw=0.8)
        bottom.set(xlabel="Mean from PMT, plus MT (ms)", ylabel="Mean from RT (ms)")
    for ax in np.ravel(pairs[len(groups) :]):
        ax.remove()
    lines = ("-", "-", ":", ":")
    keys = zip(SOURCES.values(), lines, strict=True)
    legend(figure, [(label, {"color": colour, "linestyle": ls}) for (label, colour), ls in keys])
    return figure


def _bands(table: pd.DataFrame, of_what: str = "") -> str:
    return f" Bands: {table.interval[0]}{of_what}." * (table.interval[0] != "none")


def _averaged(table: pd.DataFrame) -> str:
    return ", averaged over participants" * (len(set(table.participant) - {""}) > 1)


def _read(path: Path) -> pd.DataFrame:
    table = read_written(path)
    return table.assign(**{name: pd.to_numeric(table[name]) for name in NUMBERS if name in table})


def _between(table: pd.DataFrame, after: str | None, before: str) -> list[str]:
    """The factors, which stand between two fixed columns."""
    names = list(table.columns)
    return names[names.index(after) + 1 if after else 0 : names.index(before)]


def _split(
    table: pd.DataFrame, factors: list[str], gap: str = ", "
) -> list[tuple[str, pd.DataFrame]]:
    if not factors:
        return [("", table)]
    return [
        (gap.join(f"{name} = {x}" for name, x in zip(factors, levels, strict=True)), rows)
        for levels, rows in table.groupby(factors, sort=False)
    ]


def _grid(
    count: int, most: int, height: float, narrow: bool = False, **options: Any
) -> tuple[Figure, list[Axes]]:
    rows = -(-count // most)
    columns = -(-count // rows)
    width = min(style.WIDTH, 2.2 * columns + 0.8) if narrow else style.WIDTH
    figure, axes = panels(rows, columns, height * rows + 0.5, width, **options)
    for ax in axes.flat[count:]:
        ax.remove()
    return figure, list(axes.flat[:count])


def _band(ax: Axes, rows: pd.DataFrame, colour: str) -> None:
    ax.fill_between(1000 * rows.time, rows.low, rows.high, color=colour, alpha=0.2, linewidth=0)
    ax.plot(1000 * rows.time, rows.density, color=colour)


def _span(table: pd.DataFrame, column: str) -> tuple[float, float]:
    """From 0 to past 99% of the densities, in ms."""
    total = table.groupby("time")[column].sum().cumsum()
    return 0, 1100 * total.index[total.searchsorted(0.99 * total.iloc[-1])]
