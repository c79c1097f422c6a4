"""What `run` returns."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple


class Failure(NamedTuple):
    kind: Literal["participant", "fit", "comparison", "variant", "question", "report"]
    name: str
    reason: str


class Compared(NamedTuple):
    path: Path
    note: str
    """How to read the table."""
    fits: list[str]


@dataclass(frozen=True)
class RunSummary:
    """What a results folder holds once `run` has ended."""

    folder: Path
    participants: int
    """How many have a trial that was kept."""
    trials: int
    kept: int
    incomplete: dict[str, str]
    """The participants whose recordings seem to lack trials, with the signs of that."""
    fits: dict[str, Path]
    comparisons: dict[str, Compared]
    report: Path | None
    unconverged: list[str]
    failures: list[Failure]
    redone: list[str]
    """The steps that this run had to do."""
    variant_fits: dict[str, Path] = field(default_factory=dict)
    """Those that the variants do not share with the study itself."""
    tables: dict[str, Path] = field(default_factory=dict)
    """Those of the hypotheses, the individual differences and the variants, by name."""

    @property
    def ok(self) -> bool:
        return not self.unconverged and not self.failures
