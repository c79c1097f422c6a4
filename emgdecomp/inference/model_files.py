"""Reading model files, and sets of models, by path or by name."""

import itertools
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from emgdecomp.errors import InputError, suggest
from emgdecomp.files import shipped
from emgdecomp.inference.kinds import known_kinds, model_class
from emgdecomp.inference.settings import ModelFile
from emgdecomp.settings import read_toml, validate

MAX_MODELS = 256


def parse_model(given: Mapping[str, Any], source: object = "The model") -> ModelFile:
    kind = given.get("kind")
    if not isinstance(kind, str) or kind not in known_kinds():
        cause = "this key is required." if kind is None else f"unknown kind '{kind}'."
        raise InputError(
            f"{source}, kind: {cause} {suggest(str(kind), known_kinds())} A family of your own "
            "must first be registered, in Python."
        )
    return validate(model_class(kind), given, source)


def load_models(name: str | Path, relative_to: Path = Path()) -> dict[str, ModelFile]:
    """The models of a file: one, under "", or a set, under "M1", "M2" and so on.

    A list under `[formulas]` holds alternatives, and the set is every combination of them, with
    the first list varying fastest. `NAME:M3` takes one model out of a set.
    """
    member = re.fullmatch(r"(.+):(M\d+)", str(name))
    path = _find(member[1] if member else str(name), relative_to)
    models = _expand(read_toml(path), path)
    if not member:
        return models
    if member[2] not in models:
        raise InputError(f"{path} has no model {member[2]}: it holds {len(models)}.")
    return {"": models[member[2]]}


def load_model(name: str | Path, relative_to: Path = Path()) -> ModelFile:
    models = load_models(name, relative_to)
    if "" not in models:
        raise InputError(
            f"{name} is a set of {len(models)} models. Name one, as in '{name}:M1', "
            "or run the set from a study file."
        )
    return models[""]


def as_model(given: Path | str | Mapping[str, Any] | ModelFile) -> ModelFile:
    """From a file, a shipped model's name or a dictionary of a file's keys."""
    if isinstance(given, ModelFile):
        return given
    return parse_model(given) if isinstance(given, Mapping) else load_model(given)


def _find(name: str, relative_to: Path) -> Path:
    ours = {path.stem: path for path in sorted(shipped("models").glob("*.toml"))}
    if (relative_to / name).is_file():
        return relative_to / name
    if name in ours:
        return ours[name]
    raise InputError(
        f"There is no model file {relative_to / name}, and no shipped model of that name. "
        f"Check the path. {suggest(name, ours)}"
    )


def _expand(given: dict[str, Any], path: Path) -> dict[str, ModelFile]:
    formulas = given.get("formulas")
    if not isinstance(formulas, dict):
        return {"": parse_model(given, path)}
    lists = {key: x for key, x in reversed(formulas.items()) if isinstance(x, list) and x}
    if (count := math.prod(map(len, lists.values()))) > MAX_MODELS:
        raise InputError(f"{path} describes {count} models; the limit is {MAX_MODELS}. Split it.")
    return {
        f"M{number}" if lists else "": parse_model(
            {**given, "formulas": formulas | dict(zip(lists, choice, strict=True))}, path
        )
        for number, choice in enumerate(itertools.product(*lists.values()), 1)
    }
