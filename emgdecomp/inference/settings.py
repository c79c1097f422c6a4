"""What the model files of every kind have in common."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, StrictFloat, StrictStr, model_validator

from emgdecomp.errors import suggest
from emgdecomp.inference.priors import ParameterPriors
from emgdecomp.mapping import TableMapping
from emgdecomp.settings import Settings, undotted
from emgdecomp.tables import name_key

MAX_R_HAT = 1.01
MIN_ESS = 400


class SamplerSettings(Settings):
    """Sampling goes on until the fit has converged or `max_draws` is reached."""

    chains: int = Field(default=4, ge=2, le=64)
    """Number of Markov chains."""
    tune: int = Field(default=100, ge=50, le=100_000)
    """Warm-up draws of each chain."""
    draws: int = Field(default=700, ge=20, le=100_000)
    """Draws of each chain before convergence is first checked."""
    max_draws: int = Field(default=6000, ge=20, le=100_000)
    """The most draws that a chain may keep."""
    target_accept: float = Field(default=0.8, gt=0.5, lt=1)
    """The acceptance rate. After a divergence, sampling starts again with a higher one."""


class Model(Settings):
    """A model file."""

    parameters: ClassVar[tuple[str, ...]]
    """The keys that `[formulas]` may have."""
    required: ClassVar[tuple[str, ...]]
    outcome_free: ClassVar[bool] = False
    """True where the model explains no time, so that it is fitted once whatever the outcomes."""

    version: Literal[1] = 1
    """Version of the file format."""
    kind: str
    """Which backend fits the model."""
    formulas: dict[str, StrictStr | StrictFloat]
    """An lme4-style formula for each parameter, or a number that fixes it."""
    coding: dict[str, Annotated[dict[str, float], BeforeValidator(undotted)]] = Field(
        default_factory=dict
    )
    """For each factor, the number that stands for each of its levels."""
    table: TableMapping = TableMapping()
    """How to read the trial table."""

    @model_validator(mode="after")
    def _check_parameters(self) -> Self:
        for name in self.formulas:
            if name not in self.parameters:
                raise ValueError(
                    f"unknown key '{name}' under [formulas]. {suggest(name, self.parameters)}"
                )
        for name in self.required:
            if name not in self.formulas:
                raise ValueError(f"[formulas] lacks '{name}'. Add it, for example {name} = \"1\".")
        return self

    def completed(self) -> dict[str, str | float]:
        """`formulas`, with the default of each parameter that is left out."""
        return dict(self.formulas)

    def free_formulas(self) -> dict[str, str]:
        """The formula of each parameter that the result tables report."""
        return {name: text for name, text in self.completed().items() if isinstance(text, str)}

    def mentions(self, column: str) -> bool:
        """Whether a formula or another setting could name a column. It errs towards yes."""
        texts = [value for name, value in self if isinstance(value, str) and name != "kind"]
        text = " ".join([*texts, *self.free_formulas().values(), *self.coding])
        return f"_{name_key(column)}_" in f"_{name_key(text)}_"

    def fixed_values(self) -> dict[str, float]:
        return {name: x for name, x in self.completed().items() if not isinstance(x, str)}


class BayesianModel(Model):
    priors: dict[str, ParameterPriors] = Field(default_factory=dict)
    """For each formula, priors that replace the defaults."""
    sampler: SamplerSettings = SamplerSettings()
    """Rarely needed: the defaults sample until convergence."""

    @model_validator(mode="after")
    def _check_priors(self) -> Self:
        for name in self.priors:
            if name not in (free := self.free_formulas()):
                raise ValueError(
                    f"[priors] names '{name}', which has no formula. {suggest(name, free)}"
                )
        return self
