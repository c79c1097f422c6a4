"""Draws by inverting each cell's table, so they follow the density that a fit uses."""

import math

import numpy as np
from numpy.typing import NDArray

from emgdecomp.wfpt.elementary import compiled, inlined
from emgdecomp.wfpt.moving.grid import TABLE_TIMES, Array
from emgdecomp.wfpt.moving.process import ST, A, T, is_valid
from emgdecomp.wfpt.moving.table import ALL_ENDED, ENTRIES, TABLE, Table, tabulate
from emgdecomp.wfpt.moving.tangent import SOURCES


def draw(
    parameters: Array, cell: NDArray[np.intp], rng: np.random.Generator
) -> tuple[Array, NDArray[np.bool_]]:
    """The time and the boundary of one trial for each entry of `cell`, a row of `parameters`.

    The time is NaN where those are impossible.
    """
    order = np.argsort(cell, kind="stable")
    starts = np.searchsorted(cell[order], np.arange(len(parameters) + 1))
    times, upper = np.full(len(cell), np.nan), np.zeros(len(cell), np.bool_)
    parameters = np.ascontiguousarray(parameters, float)
    _invert(parameters, starts, order, rng.random(len(cell)), times, upper)
    spread = parameters[cell, ST] * rng.uniform(-0.5, 0.5, len(cell))
    return times * parameters[cell, A] ** 2 + parameters[cell, T] + spread, upper


@compiled
def _invert(
    parameters: Array,
    starts: NDArray[np.intp],
    order: NDArray[np.intp],
    chances: Array,
    times: Array,
    upper: NDArray[np.bool_],
) -> None:
    """Decision times in units of `a` squared."""
    sources, tables, below = np.zeros(1, SOURCES), np.empty(1, TABLE), np.empty(2 * ENTRIES)
    for cell in range(len(parameters)):
        if starts[cell] == starts[cell + 1]:
            continue
        row, table = parameters[cell], tables[0]
        intervals = tabulate(row, ALL_ENDED, sources[0], table) if is_valid(row) else 0
        if not intervals:
            continue
        below[0] = 0.0
        for k in range(2 * intervals):
            side, interval = divmod(k, intervals)
            length = TABLE_TIMES[interval + 1] - TABLE_TIMES[interval]
            below[k + 1] = below[k] + length * table.mean[side * ENTRIES + interval]
        for i in order[starts[cell] : starts[cell + 1]]:
            times[i], upper[i] = _quantile(table, below, intervals, chances[i])
    # numba frees an array after its last use, and records that point into it do not count.
    sources[0].time[0] = tables[0].level[0] = 0.0


@inlined
def _quantile(table: Table, below: Array, intervals: int, chance: float) -> tuple[float, bool]:
    """`below` is the probability before each interval of the lower boundary, then of the upper."""
    wanted, k, count = chance * below[2 * intervals], 0, 2 * intervals
    while count > 1:
        half = count // 2
        k, count = k + half if below[k + half] <= wanted else k, count - half
    side, interval = divmod(k, intervals)
    share = (wanted - below[k]) / (below[k + 1] - below[k])
    rise = table.level[side * ENTRIES + interval + 1] - table.level[side * ENTRIES + interval]
    if abs(rise) > 1e-9:
        share = math.log1p(share * math.expm1(rise)) / rise
    first, last = TABLE_TIMES[interval], TABLE_TIMES[interval + 1]
    return first + share * (last - first), side == 1
