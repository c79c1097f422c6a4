"""What a report is made of, before it becomes a page, a workbook or LaTeX."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import pandas as pd

if TYPE_CHECKING:
    from matplotlib.figure import Figure

type Captioned = tuple[str, Figure, str]
type Statement = tuple[str, bool]
"""A sentence, and whether it reports a clear change."""
type Cell = str | Number | Estimate
type Block = str | Heading | Caution | Facts | Cards | Table | Plots | Listing | Download | Folded
type Unreliable = Sequence[tuple[str, str]]
"""The name of each unreliable fit behind a table or figure, with the words that mark it."""


def written(value: float, digits: int) -> str:
    return "" if math.isnan(value) else f"{value:z,.{digits}f}".replace("-", "−")


@dataclass(frozen=True)
class Number:
    value: float
    digits: int = 0
    is_clear: bool = False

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
class Facts:
    """Numbers in large type, each with the words that follow it."""

    facts: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Cards:
    """Findings in words: under each heading, subjects and what is said of them."""

    cards: dict[str, list[tuple[str, list[Statement]]]]


@dataclass(frozen=True)
class Listing:
    lines: Sequence[str]
    hanging: bool = False
    """As references are set, rather than with bullets."""


@dataclass(frozen=True)
class Download:
    """A text file among the exports, offered where it stands in the page."""

    label: str
    file: str
    text: str


@dataclass(frozen=True)
class Table:
    name: str
    """Of its exports."""
    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    """True of the table in any format, so it says nothing of how it is set."""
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
    def note_with_bold(self) -> str:
        """For the formats that have bold type."""
        has_bold = any(self.is_clear(cell) for row in self.rows for cell in row)
        return (self.note + " Bold: a difference whose interval excludes 0." * has_bold).strip()

    @cached_property
    def numeric(self) -> list[bool]:
        columns = range(len(self.headers))
        return [any(not isinstance(row[i], str) for row in self.rows) for i in columns]

    @cached_property
    def with_intervals(self) -> list[bool]:
        columns = range(len(self.headers))
        return [any(isinstance(row[i], Estimate) for row in self.rows) for i in columns]


@dataclass(frozen=True)
class Plots:
    """Figures that are drawn only when asked for, perhaps in another process."""

    name: str
    draw: Callable[[], list[Captioned]]
    unreliable: Unreliable = ()
    data: pd.DataFrame | None = None
    """What is drawn, where no table and no stored file has it. It is exported beside the figure."""

    @property
    def warning(self) -> str:
        return next(iter(_words(self.unreliable)), "")


@dataclass(frozen=True)
class Folded:
    """On a screen, closed until the reader opens it."""

    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    quoted: Mapping[str, float] = field(default_factory=dict)
    """The numbers in its sentences that none of its tables has."""


def plot(
    name: str,
    caption: str,
    draw: Callable[..., "Figure"],
    *arguments: Any,
    unreliable: Unreliable = (),
    data: pd.DataFrame | None = None,
) -> Plots:
    return Plots(name, partial(_captioned, caption, draw, arguments), unreliable, data)


def _words(marks: Unreliable) -> list[str]:
    return sorted({words for _, words in marks})


def _captioned(caption: str, draw: Callable[..., "Figure"], arguments: Any) -> list[Captioned]:
    return [("", draw(*arguments), caption)]
