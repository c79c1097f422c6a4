"""Results get shared and moved, so they name no folder of the computer that made them."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from emgdecomp.pipeline.study import Study

ELSEWHERE = ".../"


class ShortPaths:
    """Paths in the study's folder become relative to it. Others keep what follows their folder."""

    def __init__(self, study: Study, results: Path) -> None:
        folders = [results.parent, Path(__file__).parents[2], *_named_folders(study)]
        starts = {each: ELSEWHERE for each in folders if not each.is_relative_to(study.folder)}
        self._starts = {
            spelling.rstrip("\\/"): start
            for folder, start in (starts | {study.folder: ""}).items()
            for each in (folder, folder.resolve())
            for spelling in (str(each), each.as_posix(), repr(str(each))[1:-1])
        }
        longest_first = sorted(self._starts, key=len, reverse=True)
        self._pattern = re.compile(
            rf"(?<![\w.}}~/\\])({'|'.join(map(re.escape, longest_first))})[\\/]+(?=\S)"
        )

    def __call__(self, value: Any) -> Any:
        """The value, with the paths shortened in all the text that it holds."""
        return _each_text(value, lambda text: self._pattern.sub(self._start, text))

    def _start(self, found: re.Match[str]) -> str:
        return self._starts[found[1]]


def _named_folders(study: Study) -> Iterator[Path]:
    """The folder that each absolute path or pattern of the study file starts from."""
    texts: list[str] = []
    _each_text(study.model_dump(mode="json", exclude={"cluster"}), texts.append)
    for text in texts:
        fixed = re.split(r"[{*]", text)[0]
        path = Path(fixed + "_" * (fixed != text))
        path = path.expanduser() if text.startswith(("~/", "~\\")) else path
        if path.is_absolute():
            yield path.parent


def _each_text(value: Any, change: Callable[[str], Any]) -> Any:
    if isinstance(value, dict):
        return {key: _each_text(inner, change) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_each_text(inner, change) for inner in value)
    return change(value) if isinstance(value, str) else value
