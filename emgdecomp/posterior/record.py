"""A fit's fit.json and its verdict, for those who show a fit without loading its draws."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

NOT_CONVERGED = "NOT CONVERGED"
UNRELIABLE = "UNRELIABLE"


def read_record(folder: Path) -> dict[str, Any]:
    return with_verdict(json.loads((folder / "fit.json").read_bytes()))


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
