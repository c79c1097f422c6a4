"""Files that match a pattern with `{participant}`, `{session}` and `{run}`."""

import glob
import os
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from emgdecomp.errors import InputError

_PLACEHOLDER = re.compile(r"(\{[^{}]*\}|\*)")
_GROUPS = {"{participant}": "participant", "{session}": "session", "{run}": "run"}


class Part(NamedTuple):
    """Which of a participant's files one is. Either is "" where the files do not say."""

    session: str
    run: str


def matches(folder: Path, pattern: str, key: str) -> dict[str, dict[Part, Path]]:
    """Each participant's files."""
    pieces = _PLACEHOLDER.split(pattern.replace("\\", "/"))
    for placeholder in pieces[1::2]:
        if placeholder not in (*_GROUPS, "*"):
            raise InputError(
                f"'{key}' has the unknown placeholder {placeholder}. Use {{participant}}, "
                "{session}, {run} or *."
            )
    fixed, _, pieces[0] = pieces[0].rpartition("/")
    base = Path(os.path.normpath(folder / Path(fixed + _).expanduser()))
    if "{participant}" not in pieces:
        raise InputError(
            f"'{key}' is {pattern!r}, which is neither a BIDS root nor a pattern. "
            "Put {participant} where the name stands."
        )
    wildcard = "".join("*" if i % 2 else glob.escape(piece) for i, piece in enumerate(pieces))
    expression = re.compile(_expression(pieces), re.IGNORECASE)
    found: dict[str, dict[Part, Path]] = defaultdict(dict)
    for path in sorted(base.glob(re.sub(r"\*+", "*", wildcard), case_sensitive=False)):
        relative = path.relative_to(base)
        match = expression.fullmatch(relative.as_posix())
        # macOS and Office leave hidden twins of files.
        if not match or any(part.startswith((".", "~$")) for part in relative.parts):
            continue
        # macOS stores an accent apart from its letter, unlike any table or study file.
        names = {group: normalize("NFC", text) for group, text in match.groupdict().items()}
        participant = names["participant"]
        part = Part(names.get("session", ""), names.get("run", ""))
        if twin := found[participant].get(part):
            raise InputError(
                f"'{key}' matches both {twin} and {path} for {participant}. If they are runs or "
                "sessions, put {run} or {session} in the pattern; otherwise make it match only one."
            )
        found[participant][part] = path
    if not found:
        raise InputError(
            f"No file matches {base / ''.join(pieces)}. Correct '{key}' in the study file; "
            "its paths start from that file's folder."
        )
    return dict(found)


def _expression(pieces: list[str]) -> str:
    """A name takes all it can before {run} (S_1 in S_1_2), and as little as it can before *."""
    parts, seen = [], set()
    for index, piece in enumerate(pieces):
        group = _GROUPS.get(piece)
        if group in seen:
            parts.append(f"(?P={group})")
        elif group:
            lazy = "?" if pieces[index + 2 : index + 3] == ["*"] else ""
            parts.append(f"(?P<{group}>[^/]+{lazy})")
            seen.add(group)
        else:
            parts.append("[^/]*" if index % 2 else re.escape(piece))
    return "".join(parts)
