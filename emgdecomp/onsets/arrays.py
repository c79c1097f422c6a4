"""Ways through long signals that do not copy them."""

from collections.abc import Iterator

import numpy as np

PIECE = 1 << 17
"""Samples that stay in the processor's cache from one operation to the next."""


def pieces(count: int, size: int = PIECE) -> Iterator[slice]:
    return (slice(at, min(at + size, count)) for at in range(0, count, size))


def in_rows(values: np.ndarray, length: int) -> np.ndarray:
    """Consecutive whole stretches of `length` values, as the rows of a view."""
    return values[: len(values) // length * length].reshape(-1, length)
