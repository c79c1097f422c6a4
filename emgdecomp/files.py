"""Reading text, writing files whole or not at all, and finding the files that we ship."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bs4 import UnicodeDammit

from emgdecomp.errors import InputError

ENCODINGS = ["utf-8", "windows-1252"]
MAX_TEXT_BYTES = 500_000_000


def read_bytes(path: Path) -> bytes:
    """The whole of a table, marker or settings file."""
    try:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise InputError(
                f"{path} is larger than the limit of {MAX_TEXT_BYTES // 10**6} MB. "
                "Check that it is the right file, or split it."
            )
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def read_text(path: Path) -> str:
    text = UnicodeDammit(read_bytes(path), user_encodings=ENCODINGS).unicode_markup
    if text is None or "\0" in text:
        raise InputError(f"{path} is not a text file. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` once the block has succeeded."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{os.getpid()}-{path.name}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def shipped(folder: str) -> Path:
    """`models` or `pipelines`: inside the package once installed, beside it in a checkout."""
    package = Path(__file__).parent
    beside = package.parent
    return (beside if (beside / "pyproject.toml").exists() else package) / folder
