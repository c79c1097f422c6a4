"""Short names for content, by which a run tells what has changed."""

import hashlib
import inspect
import sys
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from emgdecomp.files import replacing

type Inputs = dict[str, str]
"""All that a result depends on: the digest of each input, under a name that users know it by."""

PACKAGE = Path(__file__).parents[2]
LENGTH = 32
REMEMBER_FROM_BYTES = 1_000_000


def digest(value: Any) -> str:
    """Of bytes, or of settings and anything else that pydantic can write as JSON."""
    content = value if isinstance(value, bytes) else to_json(value)
    return hashlib.sha256(content).hexdigest()[:LENGTH]


def file_digest(path: Path, cache_folder: Path) -> str:
    """A large file is read again only once its size or dates have changed."""
    try:
        status = path.stat()
        if status.st_size < REMEMBER_FROM_BYTES:
            return digest(path.read_bytes())
        state = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino} "
        memo = cache_folder / "digests" / digest(str(path.resolve()))
        with suppress(FileNotFoundError):
            remembered = memo.read_text(encoding="utf-8")
            if remembered.startswith(state):
                return remembered.removeprefix(state)
        with path.open("rb") as file:
            found = hashlib.file_digest(file, "sha256").hexdigest()[:LENGTH]
    except OSError:
        return "unreadable"  # Whatever needs the file says why.
    with replacing(memo) as partial:
        partial.write_text(state + found, encoding="utf-8")
    return found


@cache
def code_digest(*parts: str) -> str:
    """Of the package's top-level modules and the given files or folders; by default, all.

    Installs from git share a version number, so the number cannot tell that the code changed.
    """
    files = {*PACKAGE.glob("*.py")}
    for path in (PACKAGE / part for part in parts or ("",)):
        files.update(path.rglob("*") if path.is_dir() else [path])
    code = sorted(path for path in files if path.suffix in (".py", ".html", ".css", ".toml"))
    return digest(b"".join(path.read_bytes() for path in code))


@cache
def own_code_digest(subclass: type) -> str:
    """Of the files that define a user's subclass of ours; empty for a class of the package.

    A notebook's has no file, so nothing that an earlier definition made counts as current.
    """
    ours = (__name__.partition(".")[0], "pydantic", "builtins", "abc")
    names = [x.__module__ for x in subclass.__mro__ if x.__module__.partition(".")[0] not in ours]
    try:
        return "".join(digest(inspect.getsource(sys.modules[name])) for name in names)
    except (KeyError, OSError, TypeError):
        return uuid.uuid4().hex


def what_changed(before: Inputs, now: Inputs) -> str:
    """For instance "the model and the seed changed"."""
    names = [name for name in now | before if before.get(name) != now.get(name)]
    if len(names) > 4:
        names[3:] = [f"{len(names) - 3} more inputs"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]])) + " changed"
