"""Typed settings, read from TOML, that refuse what they do not know."""

import re
import tomllib
from collections.abc import Mapping
from numbers import Real
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from emgdecomp.errors import InputError, suggest
from emgdecomp.files import read_text


def as_level(value: Any) -> Any:
    """A name or a factor's level is text, though TOML lets one type it as a number."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value).strip() if isinstance(value, Real | str) else value


def as_list(value: Any) -> Any:
    return [value] if isinstance(value, int | float | str) else value


def undotted(value: Any) -> Any:
    """TOML reads a key with a point, as in `0.5 = "low"`, as a table within a table."""
    if not isinstance(value, Mapping):
        return value
    flat: dict[Any, Any] = {}
    for key, inner in value.items():
        if isinstance(inner, Mapping) and inner:
            flat |= {f"{key}.{rest}": each for rest, each in undotted(inner).items()}
        else:
            flat[key] = inner
    return flat


Level = Annotated[str, BeforeValidator(as_level, json_schema_input_type=str | float | bool)]
Levels = Annotated[
    tuple[Level, ...], BeforeValidator(as_list, json_schema_input_type=Level | list[Level])
]


class Settings(BaseModel):
    """A table of a study or model file. A docstring under a field is its user documentation."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, Mapping):
            for key in given:
                if key not in cls.model_fields:
                    raise ValueError(f"unknown key '{key}'. {suggest(key, cls.model_fields)}")
        return given


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        at = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(at[1]) - 1 if at else -1][:120]
        remedy = "Write paths with /, on Windows too" if "\\" in line else "Correct that line"
        if re.search("[\u00a0\u202f\u2018-\u201e]", line):
            remedy = "It holds a word processor's spaces or quotation marks. Type them again"
        raise InputError(f"{path} is not valid TOML: {error}, in {line!a}. {remedy}.") from None


def validate[S: Settings](kind: type[S], given: Mapping[str, Any], source: object) -> S:
    """Check settings; the message names `source`, the key and what was wrong with it."""
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        # Among a union's alternatives, the one that got furthest is the one that was meant.
        problem = max(error.errors(), key=lambda e: (e["type"] == "value_error", len(e["loc"])))
        place = _place(problem["loc"], given, problem["type"] == "missing")
        if problem["type"] == "value_error":
            cause = str(problem["ctx"]["error"])
        elif problem["type"] == "missing":
            cause = "this key is required. Add it."
        else:
            cause = f"{problem['msg'].replace('Input', 'the value')}, not {problem['input']!r}."
        raise InputError(f"{source}{', ' if place else ''}{place}: {cause}") from None


def _place(location: tuple[int | str, ...], given: Any, missing: bool) -> str:
    """The dotted key as the user typed it, without pydantic's labels for union members."""
    keys = []
    for step in location:
        if isinstance(given, Mapping) and step in given:
            keys.append(str(step))
            given = given[step]
    return ".".join([*keys, str(location[-1])] if missing else keys)
