"""Reading trials and windows off each cell's table, with a uniform non-decision time added."""

import math

import numpy as np
from numpy.typing import NDArray

from emgdecomp.wfpt.elementary import compiled, inlined, log
from emgdecomp.wfpt.moving.grid import LATEST, TABLE_TIMES, Array, interval_of
from emgdecomp.wfpt.moving.jets import Jet, constant, load, value, with_value
from emgdecomp.wfpt.moving.process import ST, A, T, is_valid, unit_factors, write_slopes
from emgdecomp.wfpt.moving.table import (
    ALL_ENDED,
    ENTRIES,
    TABLE,
    Table,
    cumulative_at,
    cumulative_integral,
    log_density_at,
    tabulate,
)
from emgdecomp.wfpt.moving.tangent import SOURCES, Sources

NARROWEST = 1e-5
"""In units of `a` squared, as are all times here. A smaller `st` counts as none."""
MOST_PROBABILITY = 1.02
"""More shows a pulse or a collapse too abrupt for the grid. A fit must not profit from that."""


@compiled
def evaluate(
    rt: Array,
    upper: NDArray[np.bool_],
    starts: NDArray[np.intp],
    parameters: Array,
    limits: Array,
    trials: Array,
    windows: Array,
) -> None:
    """The trials from `starts[c]` up to `starts[c + 1]` have the `PARAMETERS` in row `c`.

    Column `i` of `trials` gets a trial's log density and then its derivatives. Column `c` of
    `windows` gets the probability of a trial within `limits[c]`, and then its derivatives. Those
    are shaped (boundary, first or last), with the lower boundary first; `limits` may have no rows.
    """
    sources, tables, factors = np.zeros(1, SOURCES), np.empty(1, TABLE), np.empty((2, A))
    for cell in range(len(parameters)):
        row, first, last = parameters[cell], starts[cell], starts[cell + 1]
        edge, horizon = row[T] - 0.5 * row[ST], 0.0
        for i in range(first, last):
            horizon = max(horizon, rt[i] - edge)
        if len(limits):
            for side in range(2):
                horizon = max(horizon, _end(row, limits[cell, side]) - edge)
        solved = _is_solved(row, horizon, sources[0], tables[0])
        unit_factors(row, factors)
        for i in range(first, last):
            if solved and edge < rt[i] < math.inf:
                _trial(tables[0], row, factors, int(upper[i]), rt[i], trials, i)
            else:
                _fill(trials, i, -math.inf)
        if len(limits) and solved:
            _window(tables[0], row, factors, limits[cell], windows, cell)
        elif len(limits):
            _fill(windows, cell, 0.0)
    # numba frees an array after its last use, and records that point into it do not count.
    sources[0].time[0] = tables[0].level[0] = 0.0


@inlined
def _is_solved(row: Array, horizon: float, sources: Sources, table: Table) -> bool:
    if not (is_valid(row) and tabulate(row, horizon / row[A] ** 2, sources, table)):
        return False
    return table.total[0, 0] + table.total[1, 0] < MOST_PROBABILITY


@inlined
def _fill(out: Array, at: int, number: float) -> None:
    for k in range(len(out)):
        out[k, at] = 0.0 if k else number


@inlined
def _end(row: Array, limits: Array) -> float:
    return min(limits[1], max(limits[0], row[T]) + row[ST] + ALL_ENDED * row[A] ** 2)


@inlined
def _held(time: float) -> float:
    return min(max(time, 0.0), LATEST)


@inlined
def _up_to(table: Table, side: int, time: float) -> tuple[Jet, float, float]:
    """`cumulative_at` any time, the density, and 1 if that is past the peak, else 0."""
    held = _held(time)
    interval = interval_of(held)
    cumulative, density = cumulative_at(table, side, interval, held)
    is_late = 1.0 if interval >= table.peak[side] else 0.0
    return cumulative, density if held == time else 0.0, is_late


@inlined
def _trial(
    table: Table, row: Array, factors: Array, side: int, rt: float, out: Array, at: int
) -> None:
    per_second = 1 / row[A] ** 2
    middle, half = (rt - row[T]) * per_second, 0.5 * row[ST] * per_second
    mass, first_density, last_density = constant(0.0), 0.0, 0.0
    if half > 0.5 * NARROWEST:
        before, first_density, first_is_late = _up_to(table, side, middle - half)
        after, last_density, last_is_late = _up_to(table, side, middle + half)
        mass = after - before + (last_is_late - first_is_late) * load(table.total, side)
    if value(mass) > 1e-300:
        inverse, per_st = 1 / value(mass), 1 / row[ST]
        found = with_value(inverse * mass, log(value(mass) * per_st))
        by_middle = (last_density - first_density) * inverse
        by_half = (last_density + first_density) * inverse
        by_st, by_unit = 0.5 * by_half * per_second - per_st, 0.0
    else:
        found, by_middle = log_density_at(table, side, middle)
        found, by_half, by_st, by_unit = found + log(per_second), 0.0, 0.0, 1.0
    out[0, at], out[1 + T, at], out[1 + ST, at] = value(found), -by_middle * per_second, by_st
    by_a = -2 / row[A] * (by_middle * middle + by_half * half + by_unit)
    write_slopes(out, at, found, factors, by_a)


@compiled
def _window(table: Table, row: Array, factors: Array, limits: Array, out: Array, at: int) -> None:
    per_second = 1 / row[A] ** 2
    half = 0.5 * row[ST] * per_second
    inside, by_t, by_half, by_scale = constant(0.0), 0.0, 0.0, 0.0
    for side in range(2):
        first = max(limits[side, 0], row[T] - row[ST])
        last = _end(row, limits[side])
        if not last > first:
            continue
        start = _held((first - row[T]) * per_second - half)
        # A window in the late tail is measured from the end, or rounding would swallow it.
        total = load(table.total, side) if interval_of(start) < table.peak[side] else constant(0.0)
        for sign, limit in ((-1.0, first), (1.0, last)):
            middle = (limit - row[T]) * per_second
            mean, by_middle, by_width = _mean_cumulative(table, side, middle, half, total)
            inside = inside + sign * mean
            by_t, by_half = by_t - sign * by_middle, by_half + sign * by_width
            by_scale += sign * (by_middle * middle + by_width * half)
    out[0, at] = value(inside)
    out[1 + T, at], out[1 + ST, at] = by_t * per_second, 0.5 * by_half * per_second
    write_slopes(out, at, inside, factors, -2 / row[A] * by_scale)


@inlined
def _mean_cumulative(
    table: Table, side: int, middle: float, half: float, total: Jet
) -> tuple[Jet, float, float]:
    """Over the times within `half` of `middle`, and its derivatives by those two."""
    is_narrow = half <= 0.5 * NARROWEST
    first, last = (middle, middle) if is_narrow else (middle - half, middle + half)
    before, _, first_is_late = _up_to(table, side, first)
    after, density, last_is_late = _up_to(table, side, last)
    before, after = before + first_is_late * total, after + last_is_late * total
    if is_narrow:
        return after, density, 0.0
    integral = (max(last, LATEST) - max(first, LATEST)) * after
    first, last = _held(first), _held(last)
    for interval in range(interval_of(last), interval_of(first) - 1, -1):
        low, high = max(first, TABLE_TIMES[interval]), min(last, TABLE_TIMES[interval + 1])
        piece = cumulative_integral(table, side, interval, high)
        piece = piece - cumulative_integral(table, side, interval, low)
        integral = integral + piece
        if interval >= table.peak[side]:
            integral = integral + (high - low) * total
        elif table.cumulative[side * ENTRIES + interval, 0] < 1e-15 * value(after):
            break
    mean = 0.5 / half * integral
    by_half = (0.5 * value(after + before) - value(mean)) / half
    return mean, 0.5 * value(after - before) / half, by_half
