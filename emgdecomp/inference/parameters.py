"""What a kind of model declares about each of its parameters."""

import math
from dataclasses import dataclass
from typing import Literal

type Link = Literal["identity", "log", "logit"]
type Role = Literal["shift", "shift width", "variability", "contaminant share"]

POSITIVE, SHARE = (0.0, math.inf), (0.0, 1.0)
RANGES: dict[Link, tuple[float, float]] = {
    "identity": (-math.inf, math.inf),
    "log": POSITIVE,
    "logit": SHARE,
}


@dataclass(frozen=True)
class Unlinked:
    """The defaults of a parameter whose formula has only cell means, which need no link."""

    prior: str
    usual_spread: float
    prior_in_windows: str | None = None
    """A window hides the tails where some parameters show, so large values go unchallenged."""


@dataclass(frozen=True)
class Parameter:
    """One parameter of a likelihood. Priors, spreads and effects are on the scale of its link.

    Parameters
    ----------
    name
        Its key under ``[formulas]``.
    meaning
        A few words for tables and the report, such as "non-decision time".
    prior
        The default prior of the intercept, or of each cell mean.
    start
        A typical value on the natural scale, from which the search for the posterior starts.
    link
        The scale on which formulas are linear.
    unit
        "s" for a time in seconds, which figures and printed tables show in milliseconds, or
        "share" for one that the report shows in percent.
    spread
        The scale of the half-normal prior of the intercept's sd between participants.
    effect
        The prior sd of the change across a predictor's whole range.
    effect_spread
        As `spread`, for the sd of such a change; by default half of `effect`.
    usual_spread
        A typical sd between participants, from which the search starts.
    limits
        The values that it can take, where the link alone does not say.
    left_out
        The number or formula that it has when a model file leaves it out. By default it is
        required.
    unlinked
        If given, a formula with only cell means is fitted on the natural scale.
    role
        A "shift" is added to every time, and a "shift width" is the full width of a uniform
        around it. Near 0, the density depends on the square of that or of another "variability".
    has_formula
        If false, it is one number for all trials, and the model file's key of its name holds its
        prior on the natural scale.
    is_outcome
        Whether it is the typical value of the outcome itself, as a mixed model's mean is. The
        report then calls it by the outcome's name.
    is_one_sided
        Whether a participant's trials may bound it on one side only, as they do a shift. The
        sampler then takes the skew out of its effects.
    """

    name: str
    meaning: str
    prior: str
    start: float
    link: Link = "identity"
    unit: str = ""
    spread: float = 1.0
    effect: float = 1.0
    effect_spread: float | None = None
    usual_spread: float = 0.2
    limits: tuple[float, float] | None = None
    left_out: float | str | None = None
    unlinked: Unlinked | None = None
    role: Role | None = None
    has_formula: bool = True
    is_outcome: bool = False
    is_one_sided: bool = False

    @property
    def is_main(self) -> bool:
        """Whether the report draws its effects and puts them into words."""
        return self.has_formula and self.role in (None, "shift")

    @property
    def range(self) -> tuple[float, float]:
        return self.limits or RANGES[self.link]

    @property
    def can_be_lowest(self) -> bool:
        """Whether the lower end of its range is itself a possible value."""
        return self.role is not None or self.left_out == self.range[0]

    def check_fixed(self, value: float) -> None:
        low, high = self.range
        if not (low < value < high or (value == low and self.can_be_lowest)):
            raise ValueError(
                f"[formulas] fixes {self.name} at {value:g}, which it cannot be. Give a number "
                f'from {low:g} to {high:g}, or "1" in quotes to estimate it.'
            )
