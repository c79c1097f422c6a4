"""The names, units and digits with which the report shows things."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from emgdecomp.report.blocks import Estimate, written

LONGEST_LABEL = 58


@dataclass(frozen=True)
class Quantity:
    name: str
    unit: str = ""
    scale: float = 1.0
    digits: int = 2
    more: str = "higher"
    less: str = "lower"

    @property
    def label(self) -> str:
        return f"{self.name} ({self.unit})" if self.unit else self.name

    def estimate(self, mean: float, low: float, high: float, difference: bool = False) -> Estimate:
        """With more digits where the interval would otherwise round to nothing."""
        mean, low, high = (self.scale * value for value in (mean, low, high))
        needed = math.ceil(-math.log10((high - low) / 5)) if high > low else 0
        return Estimate(mean, low, high, min(max(self.digits, needed), 6), difference)


def time(name: str) -> Quantity:
    return Quantity(name, "ms", 1000, 1, "longer", "shorter")


PARAMETERS = {
    "t": time("Non-decision time t"),
    "a": Quantity("Boundary a"),
    "v": Quantity("Drift v"),
    "z": Quantity("Starting point z", digits=3),
    "sv": Quantity("Drift variability sv"),
    "sz": Quantity("Starting-point variability sz"),
    "st": time("Non-decision variability st"),
    "outliers": Quantity("Contaminant trials", "%", 100),
}
MAIN_PARAMETERS = ("t", "a", "v", "z")


def outcome_name(outcome: str) -> str:
    short = outcome.upper() if outcome in ("rt", "pmt", "mt") else outcome
    return "Accuracy" if outcome == "correct" else short


def quantity(parameter: str, outcome: str) -> Quantity:
    if parameter != "mean":
        return PARAMETERS[parameter]
    return (
        Quantity("Accuracy", "%", 100, 1) if outcome == "correct" else time(outcome_name(outcome))
    )


def r_squared(value: float) -> str:
    """Where `t` is nearly flat, its size means nothing."""
    return "below −10" if value < -10 else written(value, 2)


def listed(items: Iterable[str], most: int = 8) -> str:
    names = list(items)
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def condition(levels: Iterable[tuple[str, str]]) -> str:
    return ", ".join(f"{factor} = {level}" for factor, level in levels if level)


def short(label: str, most: int = LONGEST_LABEL) -> str:
    """For figures, where a long name would squeeze the data out."""
    label = " ".join(label.split())
    return label if len(label) <= most else label[: most - 1] + "…"
