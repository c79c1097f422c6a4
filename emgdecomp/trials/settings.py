"""The `[exclusions]` table of a study file."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from emgdecomp.settings import Level, Levels, Settings

PAPERS_EWMA = {"weight": 0.01, "threshold": 0.55}


def _spans(given: Any) -> Any:
    spans = []
    for item in given if isinstance(given, list | tuple) else [given]:
        if isinstance(item, list | tuple):
            item = "-".join(map(str, item))
        found = re.fullmatch(r"\s*(\d+)\s*(?:[-\u2013:]\s*(\d+))?\s*", str(item))
        if not found or not 1 <= int(found[1]) <= int(found[2] or found[1]):
            raise ValueError(f'{item!r} names no trials. Write a number from 1, or "1-20".')
        spans.append((int(found[1]), int(found[2] or found[1])))
    return spans


Spans = Annotated[
    tuple[tuple[int, int], ...],
    BeforeValidator(_spans, json_schema_input_type=int | str | list[int | str]),
]


class NamedTrials(Settings):
    """Trials to leave out: those that meet every key given."""

    numbers: Spans = ()
    """Trial numbers from 1, and ranges such as "1-20"."""
    within: Literal["participant", "session", "run"] | None = None
    """Where `numbers` start from 1. If left out, in each of the `runs` or `sessions` given."""
    participants: Levels = ()
    """Whose trials; everyone's if left out."""
    sessions: Levels = ()
    """In which sessions."""
    runs: Spans = ()
    """In which runs, numbered from 1 as in `trials.csv`."""
    where: dict[str, Levels] = Field(default_factory=dict)
    """Levels of factors, such as `{ block = "practice" }`."""
    reason: str = Field("listed in the study file", min_length=1)
    """What `trials.csv` says of them."""

    @field_validator("reason")
    @classmethod
    def _not_kept(cls, reason: str) -> str:
        if reason.strip().lower() in ("", "kept"):
            raise ValueError("the counts of trials would take this for no reason. Give another.")
        return reason

    @model_validator(mode="after")
    def _not_everything(self) -> Self:
        if not (self.numbers or self.where or self.runs or self.sessions):
            raise ValueError("give 'numbers', 'runs', 'sessions' or 'where'.")
        return self


class FastGuessSettings(Settings):
    """The filter takes each participant alone, and cuts only where there is evidence of guessing.

    Giving `weight` or `threshold` selects the EWMA rule of Weindel et al., which always cuts.
    """

    on: Literal["pmt", "rt"] = "pmt"
    """The time by which trials are sorted."""
    by: Levels = ()
    """Factors whose levels are filtered separately, such as a blocked speed instruction."""
    weight: float | None = Field(default=None, gt=0, le=1)
    """Weight of each new trial in the moving average of accuracy; 0.01 in the paper."""
    threshold: float | None = Field(default=None, gt=0.5, lt=1)
    """The average at which guessing is taken to have ended; 0.55 in the paper."""

    @model_validator(mode="before")
    @classmethod
    def _complete_the_papers_rule(cls, given: Any) -> Any:
        if isinstance(given, dict) and any(given.get(key) is not None for key in PAPERS_EWMA):
            return PAPERS_EWMA | given
        return given


class SummarySettings(Settings):
    """How the report splits its tables and figures of EMG, and which factor is the conflict."""

    by: Levels | None = None
    """The factors whose levels are kept apart. By default, the groups and the session."""
    congruency: str | None = None
    """The factor of the delta plots. It need not be named if its levels are such words as
    congruent and incongruent, or comp and incomp."""
    congruent: Level = "congruent"
    """Its level in which the irrelevant feature agrees with the correct response."""
    incongruent: Level = "incongruent"
    """Its level in which the irrelevant feature favours the other response."""

    @model_validator(mode="after")
    def _two_levels(self) -> Self:
        if self.congruent == self.incongruent:
            raise ValueError("'congruent' and 'incongruent' are one level. Give each its own.")
        is_named = (self.congruent, self.incongruent) != ("congruent", "incongruent")
        if is_named and self.congruency is None:
            raise ValueError('say which factor has these levels, as in congruency = "NAME".')
        return self


class ExclusionSettings(Settings):
    """Which trials no model is given. The defaults remove only what is bad."""

    max_rt: float | None = Field(default=None, gt=0, le=60)
    """Seconds after which a response is too slow. By default, or with `false`, none is."""
    multiple_bursts: bool = False
    """Whether to exclude trials with more than one burst."""
    fast_guesses: FastGuessSettings | Literal[False] = FastGuessSettings()
    """The filter's settings, or `false`."""
    participants: Levels | dict[str, Level] = ()
    """Names, or a table of name = "reason"."""
    trials: tuple[NamedTrials, ...] = ()
    """Trial numbers and ranges for everyone, or tables that say more."""

    @field_validator("max_rt", mode="before", json_schema_input_type=float | Literal[False] | None)
    @classmethod
    def _false_is_no_limit(cls, given: Any) -> Any:
        return None if given is False else given

    @field_validator("fast_guesses", mode="before", json_schema_input_type=FastGuessSettings | bool)
    @classmethod
    def _true_is_the_default(cls, given: Any) -> Any:
        return {} if given is True else given

    @field_validator(
        "trials", mode="before", json_schema_input_type=list[NamedTrials | int | str] | int | str
    )
    @classmethod
    def _as_tables(cls, given: Any) -> Any:
        items = given if isinstance(given, list | tuple) else [given]
        return [
            item if isinstance(item, dict | NamedTrials) else {"numbers": [item]} for item in items
        ]
