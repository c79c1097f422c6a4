"""What a report is made of, before it becomes a page, a workbook or LaTeX."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from matplotlib.figure import Figure

type Captioned = tuple[str, Figure, str]
type Statement = tuple[str, bool]
"""A sentence, and whether it reports a clear change."""
type Cell = str | Number | Estimate
type Block = str | Heading | Caution | Cards | Table | Plots | Listing | Folded
type Unreliable = Sequence[tuple[str, str]]
"""The name of each unreliable fit behind a table or figure, with the words that mark it."""


def written(value: float, digits: int) -> str:
    return "" if math.isnan(value) else f"{value:z,.{digits}f}".replace("-", "−")


@dataclass(frozen=True)
class Number:
    value: float
    digits: int = 0

    def __str__(self) -> str:
        return written(self.value, self.digits)


@dataclass(frozen=True)
class Estimate:
    mean: float
    low: float
    high: float
    digits: int
    is_difference: bool = False

    @property
    def point(self) -> str:
        return written(self.mean, self.digits)

    @property
    def interval(self) -> str:
        ends = f"[{written(self.low, self.digits)}, {written(self.high, self.digits)}]"
        return "" if math.isnan(self.low) else ends

    @property
    def excludes_zero(self) -> bool:
        return self.is_difference and (self.low > 0 or self.high < 0)

    def __str__(self) -> str:
        return f"{self.point} {self.interval}".strip()


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Caution:
    title: str
    lines: Sequence[str]


@dataclass(frozen=True)
class Cards:
    """Findings in words: under each heading, subjects and what is said of them."""

    cards: dict[str, list[tuple[str, list[Statement]]]]


@dataclass(frozen=True)
class Listing:
    lines: Sequence[str]


@dataclass(frozen=True)
class Table:
    name: str
    """Of its exports."""
    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    grouped: bool = False
    """Whether the first column is set as headings over the rows that share it."""
    unreliable: Unreliable = ()

    @property
    def warning(self) -> str:
        said = []
        for words in _words(self.unreliable):
            names = [name for name, own in self.unreliable if own == words]
            more = f" and {len(names) - 3} more" * (len(names) > 3)
            said.append(f"{words}: {', '.join(names[:3])}{more}")
        return "; ".join(said)

    def is_clear(self, cell: Cell) -> bool:
        """Whether it is set in bold, which nothing from an unreliable fit is."""
        return isinstance(cell, Estimate) and cell.excludes_zero and not self.unreliable

    @property
    def numeric(self) -> list[bool]:
        columns = range(len(self.headers))
        return [any(not isinstance(row[i], str) for row in self.rows) for i in columns]

    @property
    def with_intervals(self) -> list[bool]:
        columns = range(len(self.headers))
        return [any(isinstance(row[i], Estimate) for row in self.rows) for i in columns]


@dataclass(frozen=True)
class Plots:
    """Figures that are drawn only when asked for, perhaps in another process."""

    name: str
    draw: Callable[[], list[Captioned]]
    unreliable: Unreliable = ()

    @property
    def warning(self) -> str:
        return next(iter(_words(self.unreliable)), "")


@dataclass(frozen=True)
class Folded:
    """Closed until the reader opens it."""

    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


def plot(
    name: str,
    caption: str,
    draw: Callable[..., Figure],
    *arguments: Any,
    unreliable: Unreliable = (),
) -> Plots:
    return Plots(name, partial(_captioned, caption, draw, arguments), unreliable)


def _words(marks: Unreliable) -> list[str]:
    return sorted({words for _, words in marks})


def _captioned(caption: str, draw: Callable[..., Figure], arguments: Any) -> list[Captioned]:
    return [("", draw(*arguments), caption)]
