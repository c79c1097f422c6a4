"""The results folder: which files are current, and how they come and go whole."""

import json
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from emgdecomp.errors import InputError
from emgdecomp.files import locked, replacing
from emgdecomp.pipeline.cache.digests import Inputs, file_digest, what_changed
from emgdecomp.progress import notice

VERSION = 1
CACHE = ".cache"
UNFINISHED = "UNFINISHED.txt"


@dataclass(frozen=True)
class Step:
    """The record of files that were made together."""

    inputs: Inputs
    outputs: dict[str, dict[str, str]]
    """Each file or folder, by its path in the results, with the digests of the files in it."""
    costly: bool = False
    """Worth keeping in `outdated/` once it is no longer current."""
    facts: dict[str, Any] = field(default_factory=dict)
    """What later runs need to know about the outputs, without opening them."""


class ResultsFolder:
    """Made by `open_results`, which keeps other runs out.

    A step's record is written before its files move in, and removed after they have moved out.
    So wherever a run is killed, every file in the folder has a record that says what made it.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.cache = folder / CACHE
        self._ledger = self.cache / "steps.json"
        self._attic = folder / "outdated" / f"{datetime.now():%Y-%m-%d-%H%M%S-%f}"
        self._reasons: dict[str, str] = {}
        self.steps = self._read_ledger()
        self.published: list[str] = []

    def why(self, name: str, inputs: Inputs) -> str:
        """The reason to make a step's files; empty if they are current."""
        if name not in self.steps:
            return self._reasons.get(name, "not made yet")
        step = self.steps[name]
        if step.inputs != inputs:
            return what_changed(step.inputs, inputs)
        for output, files in step.outputs.items():
            for file, expected in files.items():
                path = self.folder / output / file
                if file_digest(path, self.cache) != expected:
                    state = "was edited" if path.exists() else "is missing"
                    return f"{path.relative_to(self.folder).as_posix()} {state}"
        return ""

    def retire(self, name: str, reason: str = "") -> None:
        """Take a step's files away. Only what is quickly made again is deleted."""
        if name not in self.steps:
            return
        step = self.steps[name]
        for output, files in step.outputs.items():
            path = self.folder / output
            if path.exists() and not step.costly and self._digests(path) == files:
                path.rename(self.staging() / path.name)
            else:
                self._set_aside(output)
        del self.steps[name]
        self._write_ledger()
        if reason:
            self._reasons[name] = reason

    def staging(self) -> Path:
        """A new, empty folder to make files in. Whatever is left in it is deleted."""
        # Not `mkdtemp`: on Windows, files keep its owner-only access list when they are moved out.
        folder = self.cache / "staging" / secrets.token_hex(4)
        folder.mkdir(parents=True)
        return folder

    def publish(
        self,
        name: str,
        inputs: Inputs,
        staged: Path,
        *,
        under: str = "",
        costly: bool = False,
        facts: dict[str, Any] | None = None,
    ) -> None:
        """Move each file and folder in `staged` into the results, or into their folder `under`."""
        self.retire(name)
        made = {Path(under, path.name).as_posix(): path for path in sorted(staged.iterdir())}
        for output in made:
            self._set_aside(output)
        outputs = {output: self._digests(path) for output, path in made.items()}
        self.steps[name] = Step(inputs, outputs, costly, facts or {})
        self._write_ledger()
        for output, path in made.items():
            (self.folder / under).mkdir(parents=True, exist_ok=True)
            path.rename(self.folder / output)
        self.published.append(name)

    def _digests(self, path: Path) -> dict[str, str]:
        files = [file for file in path.rglob("*") if file.is_file()] if path.is_dir() else [path]
        return {file.relative_to(path).as_posix(): file_digest(file, self.cache) for file in files}

    def _set_aside(self, output: str) -> None:
        if (self.folder / output).exists():
            if not self._attic.exists():
                notice(f"Files that are out of date are moved to {self._attic}.")
            (self._attic / output).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / output).rename(self._attic / output)

    def _read_ledger(self) -> dict[str, Step]:
        try:
            stored = json.loads(self._ledger.read_bytes())
        except (FileNotFoundError, json.JSONDecodeError):  # A power cut can leave it empty.
            return {}
        if stored["version"] > VERSION:
            raise InputError(
                f"{self.folder} was written by a newer emgdecomp. Upgrade, or give another --out."
            )
        return {name: Step(**step) for name, step in stored["steps"].items()}

    def _write_ledger(self) -> None:
        steps = {name: asdict(step) for name, step in self.steps.items()}
        with replacing(self._ledger) as partial:
            text = json.dumps({"version": VERSION, "steps": steps}, indent=1)
            partial.write_text(text, encoding="utf-8")


@contextmanager
def open_results(folder: Path) -> Iterator[ResultsFolder]:
    """Wait for any other run on the folder. The lock of one that was killed lapses."""
    staging = folder / CACHE / "staging"
    staging.parent.mkdir(parents=True, exist_ok=True)
    waiting = f"Another run is writing to {folder}. Waiting for it to finish."
    with locked(folder / CACHE / "lock", on_wait=lambda: notice(waiting)):
        try:
            shutil.rmtree(staging, ignore_errors=True)
            results = ResultsFolder(folder)
            (folder / UNFINISHED).write_text(
                "The last run has not finished, so files here may be missing or out of date.\n"
                "Run the same command again: it carries on where that one stopped.\n",
                encoding="utf-8",
            )
            yield results
            (folder / UNFINISHED).unlink()
        finally:
            shutil.rmtree(staging, ignore_errors=True)
