"""Lists and ranges, as a sentence has them."""

from collections.abc import Iterable


def listed(items: Iterable[str], most: int = 8) -> str:
    names = list(items)
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def from_to(values: Iterable[int]) -> str:
    numbers = sorted(set(values))
    return f"{numbers[0]:,}" + f" to {numbers[-1]:,}" * (len(numbers) > 1)
