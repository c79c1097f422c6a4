"""The append-only files under `corrections/`: one per person, one line of JSON per decision."""

import codecs
import os
import re
import secrets
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, ConfigDict, Field, TypeAdapter, ValidationError
from pydantic.dataclasses import dataclass
from pydantic_core import to_json

from emgdecomp.errors import InputError
from emgdecomp.files import NOT_OFFERED, locked, sync_folder

VERSION = 2
"""Format 1 lacks `chosen_by` and `lot`, and is read with their defaults."""
INTERRUPTED = b" # interrupted while writing; never reported as saved"
LOCK_SECONDS = 5
MAIN = ""
"""The marks that `run` uses. Each independent second opinion goes by its author's `person_key`."""

type Status = Literal["unreviewed", "accepted", "rejected"]
type Chooser = Literal["doubt", "lot", "reviewer"]

# Records have slots because a study's log holds them by the hundred thousand.
FINITE = ConfigDict(allow_inf_nan=False)


def person_key(name: str) -> str:
    """The same for one name, whatever its letter case, its spacing and how accents were typed."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def new_id() -> str:
    return secrets.token_hex(6)


@dataclass(frozen=True, slots=True, kw_only=True, config=FINITE)
class Burst:
    """Times are seconds from the stimulus, as the reviewer saw them."""

    hand: str
    onset: float
    offset: float | None = None
    size: float | None = None

    @property
    def marks(self) -> tuple[str, float, float | None]:
        return self.hand, self.onset, self.offset


@dataclass(frozen=True, slots=True, kw_only=True, config=FINITE)
class Entry:
    version: Literal[1, 2] = 2
    when: AwareDatetime = Field(
        default_factory=lambda: datetime.now().astimezone().replace(microsecond=0)
    )
    who: str


@dataclass(frozen=True, slots=True, kw_only=True, config=FINITE)
class Blinding(Entry):
    """Someone showed or hid conditions and correctness."""

    kind: Literal["blinding"] = "blinding"
    blind: bool


@dataclass(frozen=True, slots=True, kw_only=True, config=FINITE)
class Release(Entry):
    """Decisions that no longer hold up a changed recording. They still count on their own."""

    kind: Literal["release"] = "release"
    participant: str
    decisions: tuple[str, ...]


@dataclass(frozen=True, slots=True, kw_only=True, config=FINITE)
class Decision(Entry):
    """The whole state of one trial after an edit, so that no line depends on another."""

    kind: Literal["trial"] = "trial"
    participant: str
    trial: int
    """For human readers only: numbering changes when codes or runs are added."""
    action: str
    status: Status
    reason: str = ""
    bursts: tuple[Burst, ...]
    automatic: tuple[Burst, ...]
    blind: bool
    independent: bool
    rt: float | None
    delay: float
    """Seconds from the trigger to the stimulus when the marks were made."""
    recording: str
    trigger: int
    channels: dict[str, tuple[str, ...]]
    id: str = Field(default_factory=new_id)
    replaces: tuple[str, ...] = ()
    chosen_by: Chooser = "reviewer"
    """What brought the trial up: its place in the order of doubt, the random sample, or neither."""
    lot: float | None = None
    """Its number in the draw, if it was chosen by lot."""

    @property
    def opinion(self) -> str:
        return person_key(self.who) if self.independent else MAIN

    @property
    def changed(self) -> bool:
        return {burst.marks for burst in self.bursts} != {burst.marks for burst in self.automatic}


type Line = Decision | Blinding | Release
_LINE: TypeAdapter[Line] = TypeAdapter(Annotated[Line, Field(discriminator="kind")])
_FIELDS = TypeAdapter(dict[str, Any])


def log_files(folder: Path) -> list[Path]:
    """Hidden files are left out: macOS puts `._NAME.jsonl` beside each file on a foreign disk."""
    return sorted(folder.glob("[!.]*.jsonl"))


class LogFile:
    """Reads what has been added to one file since the last look."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._offset = 0
        self._lines = 0
        self._last = b""

    def news(self) -> list[Line] | None:
        """The new entries, or None if the part already read has been rewritten."""
        with self.path.open("rb") as file:
            file.seek(self._offset - len(self._last))
            if file.read(len(self._last)) != self._last:
                return None
            lines = file.readlines()
        ended = [line for line in lines if line.endswith(b"\n")]
        entries = [self._parse(line, n) for n, line in enumerate(lines, self._lines + 1)]
        if ended:
            self._offset += sum(map(len, ended))
            self._lines += len(ended)
            self._last = ended[-1]
        return [entry for entry in entries if entry]

    def _parse(self, line: bytes, number: int) -> Line | None:
        text = line.removeprefix(codecs.BOM_UTF8).strip()
        if not text or text.endswith(INTERRUPTED):
            return None
        try:
            return _LINE.validate_json(text)
        except ValidationError as error:
            problem = error.errors()[0]
        place = f"{self.path}, line {number}"
        if problem["type"] == "json_invalid":
            if not line.endswith(b"\n"):
                return None  # Still being written, or cut short by a crash before it was confirmed.
        elif text.startswith(b"{") and _is_newer(text):
            raise InputError(f"{place} was written by a newer emgdecomp. Upgrade emgdecomp.")
        field = "".join(f"{step}: " for step in problem["loc"][1:2])
        raise InputError(
            f"{place} is damaged ({field}{problem['msg']}). Restore the file from a backup, or "
            "delete that line: only the edit it recorded is lost."
        )


def _is_newer(line: bytes) -> bool:
    version = _FIELDS.validate_json(line).get("version")
    return isinstance(version, int) and version > VERSION


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Keep other servers out between reading the latest state and appending to it."""
    folder.mkdir(exist_ok=True)
    with locked(folder / ".lock", seconds=LOCK_SECONDS):
        yield


def append(folder: Path, who: str, entries: Iterable[Entry]) -> None:
    """Return once the entries are on disk, or raise OSError and leave all earlier lines be."""
    path = folder / f"{re.sub(r'\W+', '-', person_key(who))[:60]}-edits.jsonl"
    content = b"".join(to_json(entry) + b"\n" for entry in entries)
    with path.open("ab", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        content, written = _ending(path, size) + content, 0
        try:
            while written < len(content):
                written += file.write(content[written:])
            _sync(file.fileno())
        except OSError:
            with suppress(OSError):
                _take_back(path, size, content[:written])
            raise
    if not size:
        # A new file survives a power cut only once the folders that name it are on disk too.
        sync_folder(folder)
        sync_folder(folder.parent)


def _sync(descriptor: int) -> None:
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in NOT_OFFERED:
            raise


def _take_back(path: Path, size: int, written: bytes) -> None:
    """Remove a failed save, but only if nothing else lies past `size`.

    A share can report an old size, or another computer can have added a line since.
    """
    with path.open("r+b") as file:
        file.seek(size)
        if written and file.read() == written:
            file.truncate(size)


def _ending(path: Path, size: int) -> bytes:
    """What closes a last line that a crash or an editor left open."""
    with path.open("rb") as file:
        file.seek(max(size - 1, 0))
        if file.read() in (b"", b"\n"):
            return b""
    try:
        _FIELDS.validate_json(path.read_bytes().rpartition(b"\n")[2].removeprefix(codecs.BOM_UTF8))
    except ValidationError:
        return INTERRUPTED + b"\n"
    return b"\n"
