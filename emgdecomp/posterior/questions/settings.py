"""The questions that a study file or a notebook puts to a fit."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, field_validator

from emgdecomp.errors import InputError, suggest
from emgdecomp.inference.settings import ModelFile
from emgdecomp.posterior.questions.expression import Cell, Expression, parse_expression
from emgdecomp.settings import Levels, Settings


class Question(Settings):
    """Something to ask of each fit of an analysis."""

    outcomes: Levels = ()
    """Which of the analysis's fits to ask; by default all."""

    @property
    def text(self) -> str:
        raise NotImplementedError

    def expression(self, model: ModelFile) -> Expression:
        """Raises `InputError` if it names a parameter that the model does not estimate."""
        parsed, free = parse_expression(self.text), model.free_formulas()
        for name in parsed.sum.parameters:
            if name not in free:
                raise InputError(f"the model estimates no '{name}'. {suggest(name, free)}")
        return parsed


class Hypothesis(Question):
    """A contrast of cells or coefficients. Text alone stands for `test`."""

    test: str
    """Such as "NAME[force=high] - NAME[force=low]", perhaps with =, > or < and a right side."""
    rope: float | tuple[float, float] | None = None
    """The region of practical equivalence: its two ends, or its half-width about 0. Times are in
    seconds."""

    @property
    def text(self) -> str:
        return self.test

    @property
    def region(self) -> tuple[float, float] | None:
        return (-self.rope, self.rope) if isinstance(self.rope, float) else self.rope

    @field_validator("test")
    @classmethod
    def _readable(cls, text: str) -> str:
        parse_expression(text)
        return text

    @field_validator("rope")
    @classmethod
    def _has_width(cls, rope: Any) -> Any:
        if rope is not None and (rope <= 0 if isinstance(rope, float) else rope[0] >= rope[1]):
            raise ValueError("give a positive half-width, or the lower and then the upper end.")
        return rope


def _text_alone(given: Any) -> Any:
    return {"test": given} if isinstance(given, str) else given


WrittenHypothesis = Annotated[
    Hypothesis, BeforeValidator(_text_alone, json_schema_input_type=Hypothesis | str)
]


class OfParticipants(Question):
    value: str
    """What each participant has of one parameter: its name, a cell, or a contrast of cells."""

    @property
    def text(self) -> str:
        return self.value

    @field_validator("value")
    @classmethod
    def _of_one_parameter(cls, text: str) -> str:
        parsed = parse_expression(text)
        only_cells = all(isinstance(part, Cell) for part in parsed.sum.weights)
        if parsed.relation or len(parsed.sum.parameters) > 1 or not only_cells:
            raise ValueError(
                "give one parameter, or a contrast of its cells, without coef(), =, > or <."
            )
        return text


class Correlation(OfParticipants):
    """How participants' values go with a score, such as a questionnaire's."""

    score: str = Field(min_length=1)
    """A column of the participants' table."""


class Reliability(OfParticipants):
    """How participants' values in one session go with those in another."""

    between: str = Field("session", min_length=1)
    """The factor whose levels are the occasions."""
