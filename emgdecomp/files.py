"""Reading text, writing files whole or not at all, and finding the files that we ship."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from charset_normalizer import from_bytes

from emgdecomp.errors import InputError

ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_text(path: Path) -> str:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    text = from_bytes(content, cp_isolation=ENCODINGS, threshold=1.0).best()
    if text is None:
        raise InputError(f"{path} is not a text file. Save it as UTF-8.")
    return io.StringIO(str(text), newline=None).read()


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
