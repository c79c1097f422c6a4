"""Files that match a pattern with `{participant}` and `{run}`."""

import glob
import os
import re
from collections import defaultdict
from pathlib import Path
from unicodedata import normalize

from emgdecomp.errors import InputError

_PLACEHOLDER = re.compile(r"(\{[^{}]*\}|\*)")
_GROUPS = {"{participant}": "participant", "{run}": "run"}


def matches(folder: Path, pattern: str, key: str) -> dict[str, dict[str, Path]]:
    """Each participant's files by run; the run is "" where the pattern has none."""
    pieces = _PLACEHOLDER.split(pattern.replace("\\", "/"))
    for placeholder in pieces[1::2]:
        if placeholder not in (*_GROUPS, "*"):
            raise InputError(
                f"'{key}' has the unknown placeholder {placeholder}. Use {{participant}}, {{run}} "
                "or *."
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
    found: dict[str, dict[str, Path]] = defaultdict(dict)
    for path in sorted(base.glob(re.sub(r"\*+", "*", wildcard), case_sensitive=False)):
        relative = path.relative_to(base)
        match = expression.fullmatch(relative.as_posix())
        # macOS and Office leave hidden twins of files.
        if not match or any(part.startswith((".", "~$")) for part in relative.parts):
            continue
        # macOS stores an accent apart from its letter, unlike any table or study file.
        participant, run = normalize("NFC", match["participant"]), match.groupdict().get("run", "")
        if twin := found[participant].get(run):
            raise InputError(
                f"'{key}' matches both {twin} and {path} for {participant}. If they are runs, put "
                "{run} in the pattern; otherwise make it match only one."
            )
        found[participant][run] = path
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
