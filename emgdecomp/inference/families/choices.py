"""Families of a choice between two responses and its time.

They share contaminants, windows for trials that were lost by their time, and predictive checks.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from emgdecomp.errors import InputError
from emgdecomp.inference.families.boundaries import find_boundaries
from emgdecomp.inference.families.family import Array, Family, Observed, Trials
from emgdecomp.inference.parameters import Parameter, Unlinked
from emgdecomp.inference.settings import Record
from emgdecomp.phrases import from_to, listed

if TYPE_CHECKING:
    from emgdecomp.inference.formulas.design import Design

MIN_TRIALS = 5
WINDOW_NODES = 48
OUTLIERS = Parameter(
    "outliers",
    "contaminant trials",
    "Normal(-3.5, 1.5)",
    start=0.03,
    link="logit",
    unit="share",
    spread=1,
    effect=1.5,
    usual_spread=0.5,
    left_out="1",
    unlinked=Unlinked("Beta(1, 15)", 0.01, prior_in_windows="Beta(1, 40)"),
    role="contaminant share",
)


class ChoiceFamily(Family):
    """A likelihood for which boundary a trial reached, and when.

    It gains the parameter `outliers`, which its own methods never see.
    """

    explains: ClassVar = "decisions"
    towards_correct: ClassVar[tuple[str, ...]] = ()
    """Parameters that users give towards the correct response, and the family sees upwards."""

    outliers: Literal["estimate"] | Annotated[float, Field(ge=0, lt=1)] = "estimate"
    """The share of contaminant trials, or "estimate"."""
    truncation: bool = True
    """Whether to allow for trials that were lost by their time, as to a deadline or to trimming."""
    boundaries: Literal["responses", "correct"] = "responses"
    """"correct" makes them error and correct even where the table names both responses."""

    @model_validator(mode="after")
    def _check_outliers(self) -> Self:
        if "outliers" in self.formulas and self.outliers != "estimate":
            raise ValueError("outliers is set both at the top and under [formulas]. Remove one.")
        return self

    @classmethod
    def declared(cls) -> dict[str, Parameter]:
        return super().declared() | {OUTLIERS.name: OUTLIERS}

    def completed(self) -> dict[str, str | float]:
        return super().completed() | (
            {} if self.outliers == "estimate" else {"outliers": self.outliers}
        )

    def has_windows(self) -> bool:
        return self.truncation

    def methods_opening(self, outcomes: str, record: Record, models: int) -> str:
        ends, is_grouped = record["boundaries"], "|" in "".join(self.free_formulas().values())
        return (
            f"{super().methods_opening(outcomes, record, models).removesuffix('.')}, with "
            f"'{ends['upper']}' as the upper boundary and '{ends['lower']}' as the lower"
            f"{', and with independent participant effects' * is_grouped}."
        )

    def methods_details(self, records: Sequence[Record]) -> list[str]:
        said = super().methods_details(records)
        if (share := self.fixed_values().get(OUTLIERS.name)) is None:
            said += [
                "The share of contaminant trials, with random times and responses, was estimated."
            ]
        elif share:
            said += [f"The share of contaminant trials was fixed at {share:g}."]
        return [*said, *_about_windows(records)]

    def conventions(self, record: Record) -> str:
        if not (names := self.towards_correct):
            return ""
        return f"Positive values of {listed(names)} point towards the correct response."

    def is_symmetric(self) -> bool:
        """Whether it favours neither response, so that mirror images can share a cell."""
        return False

    def select(self, trials: pd.DataFrame, outcome: str) -> pd.DataFrame:
        if trials[outcome].nunique() < MIN_TRIALS:
            raise InputError(
                f"The kept trials have fewer than {MIN_TRIALS} different values of {outcome}, too "
                "few to fit. Check the table, and its `excluded` column."
            )
        find_boundaries(trials, self.boundaries)
        fixed, shift = self.fixed_values(), self.name_of("shift")
        if fixed.get("outliers") == 0 and shift and shift in fixed:
            fastest = trials[outcome].min()
            if fastest <= fixed[shift] - fixed.get(self.name_of("shift width") or "", 0) / 2:
                raise InputError(
                    f"{shift} is fixed at {fixed[shift]:g} s, but one trial took {fastest:g} s. "
                    f'Lower {shift}, or allow contaminants with outliers = "estimate".'
                )
        return trials

    def check(self, designs: Mapping[str, "Design"], trials: pd.DataFrame, outcome: str) -> None:
        from emgdecomp.inference.formulas.circular import refuse_circular

        refuse_circular(designs, trials, outcome, self.after_decision())

    def after_decision(self) -> tuple[str, ...]:
        """The parameters that have no say in the choice, and so may differ between responses."""
        return tuple(p.name for p in self.parameters if p.role in ("shift", "shift width"))

    def multipliers(self, trials: pd.DataFrame, sign: Array) -> dict[str, Array]:
        """Those of `Observed`. `sign` is 1 where the upper boundary is the correct one, else -1."""
        return dict.fromkeys(self.towards_correct, sign)

    def observe(self, trials: pd.DataFrame, outcome: str) -> Observed:
        boundaries = find_boundaries(trials, self.boundaries)
        if self.is_symmetric():
            unbiased = find_boundaries(trials, "correct")
            boundaries = replace(boundaries, upper=unbiased.upper, sign=unbiased.sign)
        return Observed(
            trials[outcome].to_numpy(float, copy=True),
            boundaries.upper,
            {name: trials[name].to_numpy(float, copy=True) for name in self.joint_columns},
            multipliers=self.multipliers(trials, boundaries.sign),
            boundaries=boundaries,
        )

    def window_probability(self, limits: Array, parameters: Array) -> Array:
        """A row for each cell: the probability of a trial within `limits`, then its derivatives.

        This integrates `log_density`. A family that knows a quicker way defines its own.
        """
        first, last = limits[..., :1], limits[..., 1:]
        if (shift := self.position_of("shift")) is not None:
            earliest = parameters[:, shift].copy()
            if (width := self.position_of("shift width")) is not None:
                earliest -= parameters[:, width] / 2
            first = np.maximum(first, earliest[:, None, None])
        # Squared, the nodes crowd where the density rises.
        nodes, weights = np.polynomial.legendre.leggauss(WINDOW_NODES)
        places, length = (nodes + 1) / 2, np.maximum(last - first, 0)
        times = first + length * places**2
        cell, side, _ = np.indices(times.shape).reshape(3, -1)
        starts = np.arange(len(limits) + 1) * 2 * WINDOW_NODES
        trials = Trials(times.ravel(), side == 1, np.empty((0, len(cell))), cell, starts)
        logp, slopes = self.log_density(trials, parameters)
        mass = np.exp(logp) * (length * places * weights).ravel()
        return np.add.reduceat(np.vstack([mass, slopes * mass]), starts[:-1], axis=1).T


def _about_windows(records: Sequence[Record]) -> list[str]:
    if "windows_by" not in records[0]:
        return ["The likelihood made no allowance for trials that were lost by their time."]
    by = listed(dict.fromkeys(name for record in records for name in record["windows_by"]))
    said = [
        "To allow for deadlines and for exclusions by time, the likelihood was truncated: within "
        f"sets of trials (by {by}), it was conditioned on the slowest time and, unless no fast "
        "trial could be missing, on the fastest."
    ]
    if any(record["n_fast_guesses"] for record in records):
        said.append("Where fast guesses remained, it began after them.")
    inside = from_to(record["n_inside_windows"] for record in records)
    return [*said, f"Of the {records[0]['n_trials']:,} trials, {inside} lay within those limits."]
