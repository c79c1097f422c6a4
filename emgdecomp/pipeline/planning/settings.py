"""The design file."""

import math
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, StrictFloat, model_validator

from emgdecomp.pipeline.execution.settings import ClusterSettings
from emgdecomp.settings import Level, Settings, as_list
from emgdecomp.tables import MAX_ROWS, name_key
from emgdecomp.trials.conditions import RECORDED

MAX_PARTICIPANTS, MAX_SIZES, MAX_STUDIES = 2000, 12, 100_000
FEWEST_TRIALS = 10


def _in_order(sizes: list[int]) -> list[int]:
    return sorted(set(sizes))


def _distinct(levels: list[str]) -> list[str]:
    if len(set(levels)) < max(len(levels), 2) or "" in levels:
        raise ValueError('a factor needs two or more levels, all different, as in ["low", "high"].')
    return levels


Participants = Annotated[int, Field(ge=2, le=MAX_PARTICIPANTS)]
Trials = Annotated[int, Field(ge=FEWEST_TRIALS)]
Factors = dict[str, Annotated[list[Level], AfterValidator(_distinct)]]


class TrueTerm(Settings):
    """One coefficient of the model, on the scale of its link."""

    mean: StrictFloat | None = None
    """Its value in the population."""
    spread: StrictFloat | None = Field(default=None, ge=0)
    """Its standard deviation between participants."""


class PlanDesign(Settings):
    """A design file for `emgdecomp plan`. Paths are relative to it."""

    version: Literal[1] = 1
    """Version of the file format."""
    title: str = "A planned study"
    """The heading of the page."""
    model: str | None = None
    """A model file, or the name of one that is shipped; by default the pilot's model."""
    outcome: str | None = None
    """What the model explains, such as "pmt"; by default the pilot's outcome, or else RT."""
    participants: Annotated[
        list[Participants],
        Field(min_length=1, max_length=MAX_SIZES),
        BeforeValidator(as_list, json_schema_input_type=Participants | list[Participants]),
        AfterValidator(_in_order),
    ]
    """The numbers of participants to try, in all groups together."""
    trials: Annotated[
        list[Trials],
        Field(min_length=1, max_length=MAX_SIZES),
        BeforeValidator(as_list, json_schema_input_type=Trials | list[Trials]),
        AfterValidator(_in_order),
    ]
    """The numbers of trials to try, for each participant and in all conditions together."""
    studies: int = Field(200, ge=2)
    """How many studies of each size to simulate."""
    null_studies: int = Field(0, ge=0)
    """How many more of each size to simulate with every effect at 0, for the false positives."""
    factors: Factors = Field(default_factory=dict)
    """The levels of each factor that varies within participants."""
    groups: Factors = Field(default_factory=dict)
    """The levels of each factor that varies between participants."""
    truth: dict[str, dict[str, TrueTerm | StrictFloat] | StrictFloat] | str = Field(
        default_factory=dict
    )
    """The coefficients of each parameter, by their terms; or the folder of a pilot's fit."""
    pilot: str | None = None
    """The folder of a pilot's fit, which gives whatever `truth` leaves out."""
    deadline: float | None = Field(None, gt=0, le=60)
    """Seconds after which a trial ends without a response."""
    lost: float = Field(0.0, ge=0, le=0.9)
    """The share of trials that are lost at random, as to artefacts."""
    fits: Literal["quick", "full"] = "quick"
    """Whether each study's posterior is approximated, or sampled as by `emgdecomp fit`."""
    seed: int = Field(0, ge=0)
    """The same seed gives the same studies."""
    cluster: ClusterSettings = ClusterSettings()
    """Where the work runs, as in a study file."""

    @property
    def pilot_folder(self) -> str | None:
        return self.truth if isinstance(self.truth, str) else self.pilot

    @model_validator(mode="after")
    def _check_sources(self) -> Self:
        if isinstance(self.truth, str) and self.pilot is not None:
            raise ValueError("both 'truth' and 'pilot' name a folder. Keep one of them.")
        if self.model is None and self.pilot_folder is None:
            raise ValueError('no model is given. Add model = "model.toml", or a pilot\'s fit.')
        return self

    @model_validator(mode="after")
    def _check_factors(self) -> Self:
        if both := sorted({*self.factors} & {*self.groups}):
            raise ValueError(f"'{both[0]}' is under both [factors] and [groups]. Keep one.")
        for name in [*self.factors, *self.groups]:
            if name_key(name) in RECORDED or name.startswith("previous_"):
                raise ValueError(
                    f"'{name}' is recorded in a trial, so no design can set it. Rename the factor, "
                    "or leave it out of the design and the model."
                )
        if "stimulus" in self.groups or len(self.factors.get("stimulus", "ab")) != 2:
            raise ValueError("'stimulus' names the two responses. Give it two under [factors].")
        return self

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        within = (levels for name, levels in self.factors.items() if name != "stimulus")
        if self.trials[0] < (conditions := 2 * math.prod(map(len, within))):
            raise ValueError(
                f"{self.trials[0]} trials cannot fill the {conditions:,} combinations of the "
                "factors and the two stimuli. Raise 'trials'."
            )
        if self.participants[0] < 2 * (groups := math.prod(map(len, self.groups.values()))):
            raise ValueError(
                f"{self.participants[0]} participants are fewer than two for each of the "
                f"{groups:,} groups. Raise 'participants'."
            )
        if (largest := self.participants[-1] * self.trials[-1]) > MAX_ROWS:
            raise ValueError(
                f"the largest study has {largest:,} trials; the limit is {MAX_ROWS:,}. Lower "
                "'participants' or 'trials'."
            )
        count = len(self.participants) * len(self.trials) * (self.studies + self.null_studies)
        if count > MAX_STUDIES:
            raise ValueError(
                f"it asks for {count:,} studies in all; the limit is {MAX_STUDIES:,}. Lower "
                "'studies', or try fewer sizes."
            )
        return self
