"""The one error that users are meant to see."""

import errno
from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message names the file, the place, the cause and the remedy."""


def is_full_disk(error: BaseException | None) -> bool:
    """Whether there was no room to write: on the disk, or within the user's share of it."""
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def suggest(name: str, valid: Iterable[str]) -> str:
    """A sentence that offers the nearest valid name, or else all of them."""
    names = [str(candidate) for candidate in valid]
    nearest = get_close_matches(name, names, n=1)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(names)}."
