"""The one error that users are meant to see."""

import errno
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message names the file, the place, the cause and the remedy."""


def is_full_disk(error: BaseException | None) -> bool:
    """Whether there was no room to write: on the disk, or within the user's share of it."""
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def blaming(source: object) -> Iterator[None]:
    """Begin the message of any `InputError` with where the input came from."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def suggest(name: str, valid: Iterable[str]) -> str:
    """A sentence that offers the nearest valid name, or else all of them."""
    names = [str(candidate) for candidate in valid]
    any_case = {candidate.casefold(): candidate for candidate in names}
    if nearest := get_close_matches(str(name).casefold(), any_case, n=1):
        return f"Did you mean '{any_case[nearest[0]]}'?"
    return f"Choose from: {', '.join(names)}."
