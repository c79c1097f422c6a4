"""Ways through long signals that do not copy them."""

from collections.abc import Iterator

import numpy as np

PIECE = 1 << 17
"""Samples that stay in the processor's cache from one operation to the next."""
PRESS = 0.1
"""Seconds before a response that its burst is taken to fill."""


def pieces(count: int, size: int = PIECE) -> Iterator[slice]:
    return (slice(at, min(at + size, count)) for at in range(0, count, size))


def in_rows(values: np.ndarray, length: int) -> np.ndarray:
    """Consecutive whole stretches of `length` values, as the rows of a view."""
    return values[: len(values) // length * length].reshape(-1, length)


def windows_at(
    signal: np.ndarray, rate: float, times: np.ndarray, start: float, stop: float
) -> np.ndarray:
    """A row for each of `times`, from `start` to `stop` seconds after it."""
    lags = np.arange(round(start * rate), round(stop * rate))
    return signal.take((times * rate).astype(int)[:, None] + lags, mode="clip").astype(float)


def before_responses(signal: np.ndarray, rate: float, times: np.ndarray) -> np.ndarray:
    return windows_at(signal, rate, times, -PRESS, 0)
