"""The settings of a study and its models as a table, without this computer's folders."""

import json
from collections.abc import Iterator, Mapping
from pathlib import PureWindowsPath
from typing import Any

from emgdecomp.report.blocks import Cell, Table
from emgdecomp.report.stored import StoredResults

PATHS = ("files", "markers", "logs", "table", "model")


def settings_table(results: StoredResults) -> Table:
    files = {"The study file": {key: x for key, x in results.settings.items() if key != "cluster"}}
    for name in dict.fromkeys(analysis.study_name for analysis in results.analyses):
        members = [analysis for analysis in results.analyses if analysis.study_name == name]
        model = members[0].first.info["model"]
        formulas = {each.variant: each.model.completed() for each in members}
        files[f"The model of {name}"] = model | {"formulas": formulas.get("", formulas)}
    rows: list[list[Cell]] = [
        [file, key, json.dumps(value, ensure_ascii=False)]
        for file, settings in files.items()
        for key, value in _flat(settings)
    ]
    note = "Defaults are included, and keys without a value left out. Times are in seconds."
    return Table("settings", "Settings", ["File", "Key", "Value"], rows, note, True)


def _flat(settings: Mapping[str, Any], start: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, Mapping) and start != "stimuli.codes.":
            yield from _flat(value, f"{start}{key}.")
        elif key in PATHS and isinstance(value, str):
            yield start + key, _without_folders(value)
        elif value is not None and value not in ([], ""):
            yield start + key, value


def _without_folders(path: str) -> str:
    parts = PureWindowsPath(path).parts  # It splits at either kind of slash.
    return "/".join(parts[min((at for at, part in enumerate(parts) if "{" in part), default=-1) :])
