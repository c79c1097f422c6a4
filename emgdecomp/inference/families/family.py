"""A family declares a likelihood once. Formulas, samplers, tables and criteria read that.

Model files are read on paths that must start quickly, so a family imports its compiled code only
inside the methods that use it.
"""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field, model_validator

from emgdecomp.errors import suggest
from emgdecomp.inference.formulas.priors import ParameterPriors
from emgdecomp.inference.settings import ModelFile, Record, SamplerSettings
from emgdecomp.phrases import listed

if TYPE_CHECKING:
    from emgdecomp.inference.families.boundaries import Boundaries
    from emgdecomp.inference.formulas.design import Design

type Array = NDArray[np.float64]
type Index = NDArray[np.intp]
type Flags = NDArray[np.bool_]
type Checks = tuple[dict[str, pd.DataFrame], dict[str, Any]]
"""Tables of a fit, and entries of its fit.json."""


@dataclass(frozen=True)
class Observed:
    """What a family reads from the trial table, or simulates. Each array is by trial."""

    values: Array
    """The outcome. A time is in seconds."""
    upper: Flags | None = None
    """For a choice, whether the trial ended at the upper boundary."""
    others: Mapping[str, Array] = field(default_factory=dict)
    """Further columns that the likelihood explains, by name."""
    multipliers: Mapping[str, Array] = field(default_factory=dict)
    """What a parameter is multiplied by before the family's methods see it, such as the sign that
    turns drift towards the correct response into drift upwards."""
    boundaries: "Boundaries | None" = None


class Trials(NamedTuple):
    """Trials to evaluate, in the order of their cells. A cell is a row of parameters."""

    values: Array
    upper: Flags
    others: Array
    """Shaped (column, trial)."""
    cell: Index
    starts: Index
    """The trials of cell `c` are those from `starts[c]` up to `starts[c + 1]`; maybe none."""
    steepest: float = np.inf
    """A trial whose slope by the shift is steeper than this may count for less in the gradient."""


class Evaluation(NamedTuple):
    log_density: Array
    """Of each trial; minus infinity where it is impossible."""
    inside: Array | None
    """Each cell's probability of a trial within its limits, if there are any."""
    pull_back: Callable[[Array, Array | None], Array]
    """From weights for those two, to the gradient of their weighted sum: (cell, parameter)."""


class Family(ModelFile):
    """A likelihood for one column of the trial table, and its model file.

    A subclass sets `kind`, `title` and `parameters`, and defines `simulate` and either
    `log_density` or `evaluate`. Those get an array shaped (cell, parameter), on the natural scale
    and in the order of `parameters`. They are called from several threads at once.
    """

    backend: ClassVar = "emgdecomp.inference.regression"
    is_posterior: ClassVar = True
    measurement_error: ClassVar[str | None] = None
    """The parameter that is 0 where the `joint_columns` were measured exactly."""

    priors: dict[str, ParameterPriors] = Field(default_factory=dict)
    """For each formula, priors that replace the defaults."""
    prior_width: float = Field(default=1.0, ge=0.01, le=100)
    """What the width of every prior, given or default, is multiplied by."""
    sampler: SamplerSettings = SamplerSettings()
    """Rarely needed: the defaults sample until convergence."""

    @model_validator(mode="after")
    def _check_priors(self) -> Self:
        if not (free := self.free_formulas()):
            raise ValueError('every parameter is fixed. Give it a formula, such as "1".')
        for name in self.priors:
            if name not in free:
                raise ValueError(
                    f"[priors] names '{name}', which has no formula. {suggest(name, free)}"
                )
        return self

    def methods_details(self, records: Sequence[Record]) -> list[str]:
        own = " except where the model file set them" * bool(self.priors)
        declared = self.declared()
        held = [
            f"{name} at {value:g}"
            for name, value in self.fixed_values().items()
            if declared[name].role != "contaminant share"
        ]
        if self.prior_width != 1:
            own += f", with their widths multiplied by {self.prior_width:g}"
        said = [f"Priors were emgdecomp's defaults{own}."]
        return said + [f"We fixed {listed(held)}."] * bool(held)

    def correlation_prior(self) -> float | None:
        """The LKJ shape, if the effects within one bracket of a formula are correlated."""
        return None

    def select(self, trials: pd.DataFrame, outcome: str) -> pd.DataFrame:
        """The kept trials that it is fitted to. Raises `InputError` if it cannot be."""
        return trials

    def check(self, designs: Mapping[str, "Design"], trials: pd.DataFrame, outcome: str) -> None:
        """Raises `InputError` if these formulas make no sense for it."""

    def observe(self, trials: pd.DataFrame, outcome: str) -> Observed:
        return Observed(trials[outcome].to_numpy(float, copy=True))

    def first_estimates(self, trials: pd.DataFrame, outcome: str) -> pd.DataFrame:
        """Better starts for some parameters: a row for each participant, in order of appearance."""
        return pd.DataFrame()

    def log_density(self, trials: Trials, parameters: Array) -> tuple[Array, Array]:
        """Of each trial, and its derivatives, shaped (parameter, trial)."""
        raise NotImplementedError(f"{type(self).__name__} defines neither this nor `evaluate`.")

    def window_probability(self, limits: Array, parameters: Array) -> Array:
        raise NotImplementedError("Only a ChoiceFamily has windows.")

    def evaluate(self, trials: Trials, parameters: Array, limits: Array | None) -> Evaluation:
        """Define this where a cell's trials and its window share their work.

        `limits[cell, boundary]` are the first and the last time, with the lower boundary first.
        """
        logp, slopes = self.log_density(trials, parameters)
        window = None if limits is None else self.window_probability(limits, parameters)
        return self.evaluation(trials, logp, slopes, window)

    def evaluation(
        self, trials: Trials, logp: Array, slopes: Array, window: Array | None
    ) -> Evaluation:
        """From what `log_density` and `window_probability` would return."""
        from emgdecomp.inference.families.sums import sum_by_cell

        def pull_back(weights: Array, window_weights: Array | None) -> Array:
            shift = self.position_of("shift") or 0
            gradient = sum_by_cell(slopes, weights, trials.starts, shift, trials.steepest)
            if window is not None and window_weights is not None:
                gradient += window_weights[:, None] * window[:, 1:]
            return gradient

        return Evaluation(logp, None if window is None else window[:, 0], pull_back)

    @abstractmethod
    def simulate(self, parameters: Array, cell: Index, rng: np.random.Generator) -> Observed:
        """One trial for each entry of `cell`."""

    @classmethod
    def simulation_rules(cls, table: pd.DataFrame) -> dict[str, pd.Series]:
        """For a table with a column for each parameter, which rows keep to each rule."""
        return {
            f"{each.name} must lie between {each.range[0]:g} and {each.range[1]:g}": table[
                each.name
            ].between(*each.range, inclusive="left" if each.can_be_lowest else "neither")
            for each in cls.parameters
        }

    def stray_others_density(self, trials: Trials) -> Array | float:
        """Of a contaminant's `joint_columns`, given its time."""
        return 1.0

    def draw_stray_others(self, times: Array, rng: np.random.Generator) -> dict[str, Array]:
        """The `joint_columns` of contaminants with those times."""
        return {}

    def residual_checks(
        self, designs: Mapping[str, "Design"], trials: pd.DataFrame, values: Array, linear: Array
    ) -> Checks:
        """`linear` holds each trial's parameters at the posterior mean, on their links' scales."""
        return {}, {}
