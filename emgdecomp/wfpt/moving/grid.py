"""The times at which the solver works, in units of `a` squared, and the rules that use them.

They are the same whatever the parameters, which keeps the result smooth in those. Nodes are evenly
spaced in log(t (t + DENSE_FROM)^2 / (t + DENSE_TO)). So each is a fixed share later than the last,
and that share is smallest between those two times, where a brief pulse acts.
"""

import math
from typing import Any

import numpy as np
from numpy.polynomial.polynomial import polyder, polyval
from numpy.typing import NDArray

from emgdecomp.wfpt.elementary import inlined, log

type Array = NDArray[np.float64]

FIRST, DENSE_FROM, DENSE_TO, STEP, NODES = 4e-6, 7e-4, 0.05, 0.4, 90
EARLY = 0.12
"""Until then the solver compares a boundary with its own tangent alone. A pulse can still carry
start points beyond the other one, whose mirror images would outweigh the density itself."""
REFINEMENT = 4
"""Intervals of the table of probabilities for each step between nodes."""
BEFORE, AFTER = 3, 4
"""The interpolant after a node reads so many earlier and later nodes."""
_FACTORS = ((0.0, 1), (DENSE_FROM, 2), (DENSE_TO, -1))
_ORIGIN = math.prod((FIRST + shift) ** power for shift, power in _FACTORS)


def times_at(places: Array) -> tuple[Array, Array, Array]:
    """And their first two derivatives by the place."""
    times = np.full(len(places), FIRST)
    for _ in range(12):  # Newton's method, on the logarithm
        level = sum(power * np.log(times + shift) for shift, power in _FACTORS)
        rate = sum(power / (times + shift) for shift, power in _FACTORS)
        times = times * np.exp((STEP * places + math.log(_ORIGIN) - level) / (rate * times))
    slope = STEP / rate
    bend = sum(power / (times + shift) ** 2 for shift, power in _FACTORS) * slope**2 / rate
    return times, np.asarray(slope), np.asarray(bend)


@inlined
def place_of(time: float) -> float:
    """Node `k` is at place `k`."""
    return (
        log(time * (time + DENSE_FROM) * (time + DENSE_FROM) / ((time + DENSE_TO) * _ORIGIN)) / STEP
    )


@inlined
def place_slope(time: float) -> float:
    return (1 / time + 2 / (time + DENSE_FROM) - 1 / (time + DENSE_TO)) / STEP


TIMES, WEIGHTS, _ = times_at(np.arange(NODES, dtype=float))
# The first node stands for all earlier ones too. It matters only if the start points reach a
# boundary, and then the density falls as one over the square root of the time.
WEIGHTS[0] /= 1 - math.exp(-STEP / 2)


def _interpolant() -> Array:
    """Shaped (power, node). Each end of a step takes the value and three derivatives of the
    polynomial through the nodes around it, so those are continuous."""
    around = np.linalg.inv(np.vander(np.arange(-BEFORE, BEFORE + 1.0), increasing=True))
    orders = range(BEFORE + 1)
    ends = np.array([math.factorial(order) * around[order] for order in orders])
    wanted = np.vstack([np.pad(ends, [(0, 0), (0, 1)]), np.pad(ends, [(0, 0), (1, 0)])])
    monomials = np.eye(len(wanted))
    powers = [polyval(x, polyder(monomials, order)) for x in (0.0, 1.0) for order in orders]
    return np.linalg.solve(np.array(powers), wanted)


INTERPOLANT = _interpolant()


def _refinement() -> tuple[Array, Array]:
    """The table's times, and for each the weights of the nodes around it.

    The table joins its log densities by straight lines. They are shifted by the mean gap between
    such a line and the curve, so that each interval holds the right probability.
    """
    steps = np.arange((NODES - BEFORE - AFTER) * REFINEMENT) / REFINEMENT
    times, slope, bend = times_at(BEFORE + steps)
    level, first, second = (polyval(steps % 1, polyder(INTERPOLANT, order)) for order in range(3))
    weights = level - (second - first * bend / slope) / (12 * REFINEMENT**2)
    # The density is taken as constant from 0 to the first time.
    return np.append(0.0, times), np.vstack([weights.T[0], weights.T])


TABLE_TIMES, TABLE_WEIGHTS = _refinement()
EARLIEST, LATEST = float(TABLE_TIMES[1]), float(TABLE_TIMES[-2])


@inlined
def interval_of(time: float) -> int:
    """Of the table, for a time up to `LATEST`."""
    place = place_of(time if time > FIRST else FIRST)
    return max(int(1 + REFINEMENT * (place - BEFORE)), 0)


@inlined
def first_node(entry: int) -> int:
    """Of those that an entry of the table is interpolated from."""
    return max(entry - 1, 0) // REFINEMENT


STARTS = 8
_places, _weights = np.polynomial.legendre.leggauss(STARTS)
START_RULE = np.column_stack([(_places + 1) / 2, _weights / 2])
DECAY = math.pi**2 / 2
"""The rate at which driftless paths leave a strip of width 1, in the long run."""


def fields(size: int | tuple[int, ...], *names: str) -> list[tuple[str, Any, Any]]:
    """Arrays within one record cannot overlap, so LLVM vectorises loops over many of them."""
    return [(name, np.float64, size) for name in names]
