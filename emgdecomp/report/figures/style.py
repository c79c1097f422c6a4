"""The look that every figure shares. Colours are safe for colour-blind readers."""

import functools
import io
import math
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.rcsetup import cycler
from numpy.typing import NDArray

from emgdecomp.files import replacing
from emgdecomp.report.stored import levels_of

# Okabe and Ito's palette, and Tol's indigo.
BLUE, ORANGE, GREEN, PINK, SKY, VERMILION = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#CC79A7",
    "#56B4E9",
    "#D55E00",
)
INK, GREY, PALE = "#22272E", "#6E7781", "#D8DDE3"
INDIGO = "#332288"
# Levels start from other colours than outcomes do, so that blue always means RT.
CATEGORIES = (INDIGO, ORANGE, SKY, PINK, GREEN, VERMILION)
MARKERS = ("o", "s", "D", "^", "v", "P")
OUTCOME_COLOURS = {"rt": BLUE, "pmt": VERMILION, "mt": GREEN}
WIDTH = 7.2
"""Inches: the two columns of a journal page."""
_FINE = re.compile(r"(\.\d\d)\d+(?= )")

SETTINGS: dict[Any, Any] = {
    "font.family": "sans-serif",
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.6,
    "axes.labelcolor": INK,
    "axes.formatter.useoffset": False,
    "axes.prop_cycle": cycler(color=CATEGORIES),
    "text.color": INK,
    "text.parse_math": False,  # a level such as "$5 or $10" stays text
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    "legend.frameon": False,
    "figure.labelsize": 8.5,
    "figure.titlesize": 9,
    "text.hinting": "no_hinting",  # or a label is measured narrower than a browser draws it
    "svg.fonttype": "none",
    "svg.hashsalt": "emgdecomp",
    **{f"{axis}tick.color": GREY for axis in "xy"},
    **{f"{axis}tick.labelcolor": INK for axis in "xy"},
    **{f"{axis}tick.major.width": 0.6 for axis in "xy"},
    **{f"{axis}tick.major.size": 2.5 for axis in "xy"},
}


def styled[**P, R](draw: Callable[P, R]) -> Callable[P, R]:
    """Draw in our style, and leave the user's matplotlib settings as they were."""

    @functools.wraps(draw)
    def wrapped(*args: P.args, **kwargs: P.kwargs) -> R:
        with mpl.rc_context(SETTINGS):
            return draw(*args, **kwargs)

    return wrapped


def panels(
    rows: int, columns: int, height: float, width: float = WIDTH, **options: Any
) -> tuple[Figure, NDArray[Any]]:
    """A figure and its two-dimensional array of axes. `options` go to `Figure.subplots`."""
    figure = Figure(figsize=(width, height), layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False, **options)
    for ax in axes.flat:
        ax.locator_params(nbins=4)
    return figure, axes


def colours(count: int, ordered: bool = False) -> list[str]:
    """Distinct colours for categories, or a ramp for levels that have an order."""
    if count <= len(CATEGORIES) and not (ordered and count > 2):
        return list(CATEGORIES[:count])
    return [to_hex(colour) for colour in mpl.colormaps["viridis"](np.linspace(0, 0.85, count))]


def level_colours(levels: Iterable[str], ordered: bool = False) -> dict[str, str]:
    """A level has the same colour in every figure, however a model has coded it."""
    names = levels_of(levels)
    return dict(zip(names, colours(len(names), ordered), strict=True))


def legend(figure: Figure, entries: Sequence[tuple[str, dict[str, Any]]], title: str = "") -> None:
    """A key above the panels. Each entry is a label and the properties of its line."""
    # About this many characters fit an inch, with seven more for each entry's mark and gap.
    widths, room = [len(label) + 7 for label, _ in entries], 17 * figure.get_figwidth()
    # On several lines, a column is as wide as its longest entry.
    lines = 1 if sum(widths) <= room else math.ceil(len(widths) / max(room // max(widths), 1))
    figure.legend(
        [Line2D([], [], **properties) for _, properties in entries],
        [label for label, _ in entries],
        loc="outside upper center",
        ncols=max(1, math.ceil(len(entries) / lines)),
        title=title or None,
        handlelength=1.6,
        handletextpad=0.5,
        columnspacing=1.4,
    )


@styled
def save(figure: Figure, stem: Path) -> None:
    """Write STEM.png at 200 dots an inch, and STEM.svg with its text editable."""
    stem = Path(stem)
    if engine := figure.get_layout_engine():
        # Left to savefig, each file would cost a layout and a dry run, which outlast the drawing.
        figure.set_dpi(200)
        engine.execute(figure)
        figure.set_layout_engine(None)
    with replacing(stem.with_name(f"{stem.name}.png")) as partial:
        figure.savefig(partial, dpi=200, pil_kwargs={"compress_level": 6})
    figure.savefig(svg := io.StringIO(), format="svg", metadata={"Date": None, "Creator": None})
    # A hundredth of a point is more than print can show, and the page has to be mailed.
    text = re.sub(r"<path [^>]*", lambda tag: _FINE.sub(r"\1", tag[0]), svg.getvalue())
    with replacing(stem.with_name(f"{stem.name}.svg")) as partial:
        partial.write_text(text, encoding="utf-8", newline="\n")
