"""Many small panels with common scales, drawn in one pair of axes.

Matplotlib takes some 50 ms for each pair of axes, which a panel for each participant cannot afford.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike, NDArray

from emgdecomp.report.figures.style import GREY, WIDTH, panels
from emgdecomp.report.wording import short

type Scale = tuple[str, float, float]
"""An axis: its label, and its lowest and highest value."""

MOST_TILES = 48
FILLED = np.array([0.88, 0.76])
"""The share of its place in the grid that a panel takes; the rest is for titles and ticks."""
WIDEST_TILE = 3.3


class Tiles:
    def __init__(
        self, titles: Sequence[str], x: Scale, y: Scale, columns: int = 0, aspect: float = 0.9
    ) -> None:
        self.titles, self.x, self.y, self.aspect = titles, x, y, aspect
        most = 4 if len(titles) <= 12 else 5 if len(titles) <= 25 else 6
        self.columns = columns or math.ceil(len(titles) / math.ceil(len(titles) / most))
        self.rows = math.ceil(len(titles) / self.columns)
        self._lines: dict[Any, list[NDArray[np.float64]]] = defaultdict(list)
        self._points: dict[Any, list[NDArray[np.float64]]] = defaultdict(list)
        self._bands: dict[Any, list[NDArray[np.float64]]] = defaultdict(list)

    def line(
        self, tile: int, x: ArrayLike, y: ArrayLike, colour: str, width: float = 1, dash: str = "-"
    ) -> None:
        self._lines[colour, width, dash].append(self._placed(tile, x, y))

    def points(
        self, tile: int, x: ArrayLike, y: ArrayLike, colour: str, marker: str, size: float
    ) -> None:
        self._points[colour, marker, size].append(self._placed(tile, x, y))

    def band(
        self, tile: int, x: ArrayLike, low: ArrayLike, high: ArrayLike, colour: str, alpha: float
    ) -> None:
        low, high = (np.clip(np.nan_to_num(ends), *self.y[1:]) for ends in (low, high))
        outline = self._placed(tile, np.r_[x, np.flip(x)], np.r_[low, np.flip(high)])
        self._bands[colour, alpha].append(outline[np.isfinite(outline).all(1)])

    def figure(self, legend_height: float = 0.3, unsigned: bool = False) -> Figure:
        """`unsigned` drops the sign of the y ticks, for densities that are mirrored downwards."""
        tile = min((WIDTH - 0.6) / self.columns, WIDEST_TILE)
        height = self.rows * tile * self.aspect + 0.4 + legend_height
        figure, axes = panels(1, 1, height, max(self.columns * tile + 0.6, 4))
        ax = axes[0, 0]
        ax.set_axis_off()
        ax.set(xlim=(-0.02, self.columns - 0.08), ylim=(0.98 - self.rows, 0.95))
        for (colour, alpha), shapes in self._bands.items():
            ax.add_collection(PolyCollection(shapes, facecolor=colour, alpha=alpha, lw=0), False)
        for (colour, width, dash), lines in self._lines.items():
            ax.add_collection(LineCollection(lines, color=colour, lw=width, ls=dash), False)
        for (colour, marker, size), points in self._points.items():
            ax.plot(*np.vstack(points).T, marker, color=colour, ms=size, mew=0.9 * (marker == "x"))
        self._frame(ax, tile, unsigned)
        figure.supxlabel(self.x[0])
        figure.supylabel(self.y[0])
        return figure

    def _frame(self, ax: Any, inches: float, unsigned: bool) -> None:
        (_, left, right), (_, bottom, top) = self.x, self.y
        xs, ys = _ticks(left, right, 4 if inches > 1.3 else 3), _ticks(bottom, top, 5)
        step = np.array([1, 1 / self.aspect]) * 0.035 / inches
        frames: list[Any] = []
        for tile, title in enumerate(self.titles):
            frames.append(self._placed(tile, [left, left, right], [top, bottom, bottom]))
            centre = self._placed(tile, (left + right) / 2, top)[0] + [0, step[1]]
            ax.text(*centre, short(title, int(19 * inches)), ha="center", va="bottom", size=7.5)
            for value, at in zip(xs, self._placed(tile, xs, bottom), strict=True):
                frames.append([at, at - [0, step[1]]])
                if tile + self.columns >= len(self.titles):
                    ax.text(*at - [0, 2 * step[1]], _tick(value), ha="center", va="top", size=7)
            for value, at in zip(ys, self._placed(tile, left, ys), strict=True):
                frames.append([at, at - [step[0], 0]])
                if tile % self.columns == 0:
                    label = _tick(abs(value) if unsigned else value)
                    ax.text(*at - [2 * step[0], 0], label, ha="right", va="center", size=7)
        ax.add_collection(LineCollection(frames, color=GREY, lw=0.6, clip_on=False), False)

    def _placed(self, tile: int, x: ArrayLike, y: ArrayLike) -> NDArray[np.float64]:
        """In the figure's coordinates; NaN for what lies outside the panel."""
        values = np.column_stack(np.broadcast_arrays(np.atleast_1d(x), y)).astype(float)
        low, high = np.transpose([self.x[1:], self.y[1:]])
        shares = (values - low) / (high - low)
        shares[(np.abs(shares - 0.5) > 0.5001).any(1)] = np.nan
        return shares * FILLED + [tile % self.columns, -(tile // self.columns)]


def span(values: ArrayLike, margin: float = 0.05) -> tuple[float, float]:
    """Limits that hold the finite values, even if there are none or all are one."""
    finite = np.asarray(values, float)[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if finite.size else (0.0, 1.0)
    room = margin * (high - low) if high > low else 0.5
    return low - room, high + room


def _ticks(low: float, high: float, most: int) -> NDArray[np.float64]:
    values = np.asarray(MaxNLocator(most, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high))
    return values[(values >= low - 1e-9) & (values <= high + 1e-9)]


def _tick(value: float) -> str:
    return f"{value:z.6g}".replace("-", "−")
