"""What the model files of every kind have in common."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, StrictFloat, StrictStr, model_validator

from emgdecomp.errors import suggest
from emgdecomp.inference.parameters import Parameter, Role
from emgdecomp.mapping import TableMapping
from emgdecomp.settings import Level, Settings, undotted
from emgdecomp.tables import name_key

if TYPE_CHECKING:
    import pandas as pd

    from emgdecomp.inference.result import FitData

type Record = Mapping[str, Any]
"""The content of a fit's fit.json."""

MAX_R_HAT = 1.01
MAX_PARTICIPANT_R_HAT = 1.05
MIN_ESS = 400


class SamplerSettings(Settings):
    """Sampling goes on until the fit has converged or `max_draws` is reached."""

    chains: int = Field(default=4, ge=2, le=64)
    """Number of Markov chains."""
    tune: int = Field(default=60, ge=50, le=100_000)
    """Warm-up draws of each chain."""
    draws: int = Field(default=300, ge=20, le=100_000)
    """Draws of each chain before convergence is first checked."""
    max_draws: int = Field(default=6000, ge=20, le=100_000)
    """The most draws that a chain may keep."""
    target_accept: float = Field(default=0.8, gt=0.5, lt=1)
    """The acceptance rate. After a divergence, sampling starts again with a higher one."""


class ModelFile(Settings):
    """A model file."""

    title: ClassVar[str]
    """What the report calls it, such as "diffusion model"."""
    source: ClassVar[str] = ""
    """What the methods cite after the title."""
    explains: ClassVar[Literal["decisions", "times", "shares"]] = "times"
    """Choices with their times, a time alone, or a yes-or-no column."""
    joint_columns: ClassVar[tuple[str, ...]] = ()
    """Further columns that its likelihood explains, together with the outcome."""
    claim: ClassVar[str] = ""
    """What it says of those columns, as a clause for the report."""
    parameters: ClassVar[tuple[Parameter, ...]]
    backend: ClassVar[str]
    """The package that fits it, as `fitting` describes."""
    is_posterior: ClassVar[bool]
    """Whether its fit is a sample from a posterior, with a likelihood for each trial."""
    fits_each_participant_alone: ClassVar[bool] = False
    """Then a run shares out its participants between the workers, rather than whole fits."""
    optional_columns: ClassVar[tuple[str, ...]] = ()
    """Those that it uses where the trial table has them."""
    implied_by_version_1: ClassVar[Mapping[str, Any]] = {}
    """Settings that a fit stored in the first format does not name, but was made with."""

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
    reference: dict[str, Level] = Field(default_factory=dict)
    """For each factor, the level that the others are compared with; by default its first."""
    table: TableMapping = TableMapping()
    """How to read the trial table."""

    @model_validator(mode="after")
    def _check_parameters(self) -> Self:
        named = self.formula_keys()
        for name in self.formulas:
            if name not in named:
                raise ValueError(f"unknown key '{name}' under [formulas]. {suggest(name, named)}")
        for name, parameter in named.items():
            if name not in self.formulas and parameter.left_out is None:
                raise ValueError(f"[formulas] lacks '{name}'. Add it, for example {name} = \"1\".")
        for name, value in self.fixed_values().items():
            named[name].check_fixed(value)
        return self

    @classmethod
    def declared(cls) -> dict[str, Parameter]:
        """Every parameter, by name and in order."""
        return {parameter.name: parameter for parameter in cls.parameters}

    @classmethod
    def formula_keys(cls) -> dict[str, Parameter]:
        """The parameters that `[formulas]` may name."""
        return {name: each for name, each in cls.declared().items() if each.has_formula}

    @classmethod
    def position_of(cls, role: Role) -> int | None:
        """Of the first parameter with that role."""
        return next((k for k, each in enumerate(cls.parameters) if each.role == role), None)

    @classmethod
    def name_of(cls, role: Role) -> str | None:
        return next((each.name for each in cls.parameters if each.role == role), None)

    @classmethod
    def outcome_parameter(cls) -> str | None:
        """The one that is the outcome's own typical value, in a model of no process."""
        return next((each.name for each in cls.parameters if each.is_outcome), None)

    @classmethod
    def tables_across(cls, fits: Sequence["FitData"]) -> dict[str, "pd.DataFrame"]:
        """Further tables for a comparison of these fits of its kind."""
        return {}

    def methods_opening(self, outcomes: str, record: Record, models: int) -> str:
        """What was done, for the methods. `models` counts the members of a set of models."""
        what = (
            f"{models} Bayesian {self.title}s were"
            if models > 1
            else f"A Bayesian {self.title} was"
        )
        return f"{what} fitted to {outcomes}{f' ({self.source})' * bool(self.source)}."

    def methods_details(self, records: Sequence[Record]) -> list[str]:
        """The sentences that follow the formulas, from its fits to each outcome."""
        return []

    def conventions(self, record: Record) -> str:
        """What a reader must know about the signs and scales of its parameters."""
        return ""

    def own_outcome(self) -> str | None:
        """The column that it explains whatever an analysis's outcomes, so it is fitted once."""
        return None

    def outcome_for(self, asked: str) -> str:
        """The column that it explains when that one is asked for."""
        return self.own_outcome() or asked

    def suited_to(self, outcome: str) -> "ModelFile":
        """With the unit and the default priors of that outcome."""
        return self

    def further_columns(self) -> list[str]:
        """Those that it reads beyond the outcome, the responses and what its formulas name."""
        return list(self.joint_columns)

    def has_windows(self) -> bool:
        """Whether its likelihood allows for trials that were lost by their time."""
        return False

    def completed(self) -> dict[str, str | float]:
        """`formulas`, with the default of each parameter that is left out."""
        given = {name: each.left_out for name, each in self.formula_keys().items()} | self.formulas
        return {name: value for name, value in given.items() if value is not None}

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
