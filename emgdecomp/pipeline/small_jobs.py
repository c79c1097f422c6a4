"""The commands that are little more than a call of one other part."""

from collections.abc import Iterable
from pathlib import Path


def init(recordings: Iterable[Path | str], out: Path | str = "study.toml") -> Path:
    """Write a commented study file from the channels and trigger codes in some recordings."""
    from emgdecomp.pipeline.init import init_study

    return init_study([Path(path) for path in recordings], Path(out))
