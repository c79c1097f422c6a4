"""When the trials occur that no decision produced. Either response is as likely as the other."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from emgdecomp.inference.families.family import Array

MOST_STRAYS, STRAY_BEYOND = 5, 1.25
"""So many of the slowest trials may be strays, if they are this much slower than the next."""
TAIL = 0.02
HDDM_DENSITY = 0.1


@dataclass(frozen=True)
class Contaminants:
    """Uniform from `first` until `flat_until`, with a long and thin tail from there to `last`.

    A uniform out to the slowest trial would let one stray thin them out everywhere.
    """

    first: float
    last: float
    flat_until: float = math.inf

    @classmethod
    def among(cls, times: Array) -> "Contaminants":
        ordered = np.sort(times)
        ordinary = ordered[max(len(times) - 1 - MOST_STRAYS, len(times) // 2)]
        flat_until = ordered[ordered <= STRAY_BEYOND * ordinary][-1]
        if flat_until == ordered[0]:
            flat_until = ordered[-1]
        return cls(float(ordered[0]), float(ordered[-1]), float(flat_until))

    @classmethod
    def as_in_hddm(cls) -> "Contaminants":
        return cls(0.0, 0.5 / HDDM_DENSITY)

    @classmethod
    def from_info(cls, info: dict[str, Any]) -> "Contaminants | None":
        if not info.get("contaminant_window"):
            return None
        first, last = info["contaminant_window"]
        return cls(first, last, info.get("contaminants_flat_until") or math.inf)

    def info(self) -> dict[str, Any]:
        bend = self.flat_until if math.isfinite(self.flat_until) else None
        return {"contaminant_window": [self.first, self.last], "contaminants_flat_until": bend}

    def density(self, times: Array) -> Array:
        """Of one response."""
        ratio = np.minimum(self.flat_until / times, 1)
        return self._height * np.where(ratio < 1, TAIL * ratio**2, 1)

    def draw(self, n: int, rng: np.random.Generator) -> Array:
        area = rng.uniform(self._area(self.first), self._area(self.last), n)
        flat = np.minimum(area, self.flat_until)
        return flat / (1 - (area / flat - 1) / TAIL)

    @property
    def _height(self) -> float:
        return 0.5 / float(self._area(self.last) - self._area(self.first))

    def _area(self, times: Any) -> Array:
        flat = np.minimum(times, self.flat_until)
        return flat * (1 + TAIL * (1 - flat / np.maximum(times, 1e-12)))
