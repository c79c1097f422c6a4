"""A fit's fit.json and its verdict, for those who show a fit without loading its draws."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from emgdecomp.inference.kinds import known_kinds, model_class
from emgdecomp.inference.model_files import parse_model
from emgdecomp.inference.settings import ModelFile, Record
from emgdecomp.phrases import listed

NOT_CONVERGED = "NOT CONVERGED"
UNRELIABLE = "UNRELIABLE"


def read_record(folder: Path) -> dict[str, Any]:
    return with_verdict(json.loads((folder / "fit.json").read_bytes()))


def model_of(info: Record, source: object = "A stored fit") -> ModelFile:
    """The model that was fitted, with its declaration."""
    given = info["model"]
    if info.get("version") == 1 and given["kind"] in known_kinds():
        given = {**given, **model_class(given["kind"]).implied_by_version_1}
    return parse_model(given, source).suited_to(info["outcome"])


def with_verdict(info: dict[str, Any]) -> dict[str, Any]:
    """Version 1 stored no verdict: only why a fit had not converged, and D*M's cautions."""
    if "reliable" in info:
        return info
    cautions = [*info["problems"], *info.get("cautions", [])]
    return info | {"reliable": info["converged"] and not cautions, "cautions": cautions}


def mark(infos: Iterable[Mapping[str, Any]]) -> str:
    """The words that go on whatever shows these fits; none if all are reliable."""
    failed = [info for info in infos if not info["reliable"]]
    if not failed:
        return ""
    return UNRELIABLE if all(info["converged"] for info in failed) else NOT_CONVERGED


def reasons(info: Mapping[str, Any]) -> str:
    return " ".join(f"{text[:1].upper()}{text[1:].rstrip('.')}." for text in info["cautions"])


def hardly_identified(info: Mapping[str, Any]) -> str:
    """A sentence on the estimates that lean on their priors, if any do."""
    names = [
        each["parameter"] + f" ({each['term']})" * (each["term"] != "Intercept")
        for each in info.get("hardly_identified", [])
    ]
    if not names:
        return ""
    return (
        f"The trials hardly identify {listed(names)}: the posterior is more than half as wide as "
        "the prior, so the estimate depends on that prior."
    )
