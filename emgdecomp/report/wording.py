"""The names, units and digits with which the report shows things."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from emgdecomp.inference.parameters import SHARE, Parameter
from emgdecomp.report.blocks import Estimate, written

LONGEST_LABEL = 58
NAMES = {
    "correct": "Accuracy",
    "first_onset": "first onset",
    "first_correct": "first-burst accuracy",
    "partial_error": "partial-error rate",
    "error_caught": "share of errors caught",
    "correction_time": "correction time",
    "burst_size": "burst size",
    "partial_size": "partial-error size",
}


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


def outcome_name(outcome: str) -> str:
    return outcome.upper() if outcome in ("rt", "pmt", "mt") else NAMES.get(outcome, outcome)


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def outcome_title(outcome: str) -> str:
    """At the start of a label or a sentence. A user's own column keeps its spelling."""
    return capitalised(outcome_name(outcome)) if outcome in NAMES else outcome_name(outcome)


def quantity(parameter: Parameter, outcome: str) -> Quantity:
    """How a parameter is shown in a fit to that outcome."""
    name = capitalised(parameter.meaning)
    if parameter.is_outcome:
        name = outcome_title(outcome)
    elif parameter.role != "contaminant share":
        name += f" {parameter.name}"
    if parameter.unit == "s":
        return time(name)
    if parameter.unit == "share":
        return Quantity(name, "%", 100, 1 if parameter.is_outcome else 2)
    if parameter.unit == "µV":
        return Quantity(name, "µV", 1, 1, "larger", "smaller")
    return Quantity(name, parameter.unit, digits=3 if parameter.range == SHARE else 2)


def r_squared(value: float) -> str:
    """Where `t` is nearly flat, its size means nothing."""
    return "below −10" if value < -10 else written(value, 2)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def condition(levels: Iterable[tuple[str, str]]) -> str:
    return ", ".join(f"{factor} = {level}" for factor, level in levels if level)


def short(label: str, most: int = LONGEST_LABEL) -> str:
    """For figures, where a long name would squeeze the data out."""
    label = " ".join(label.split())
    return label if len(label) <= most else label[: most - 1] + "…"
