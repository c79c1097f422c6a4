"""What a stage may use to go faster, without knowing where its work runs."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Compute:
    """Results never depend on either field."""

    threads: int = field(default_factory=lambda: os.cpu_count() or 1)
    """How many threads the stage may run in its own process."""
    map: Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]] = map
    """Applies a picklable function to picklable items, perhaps elsewhere, keeping their order."""
