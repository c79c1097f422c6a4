"""Reading trials and windows off each cell's table, with a uniform non-decision time added."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emgdecomp.wfpt.elementary import compiled, inlined, log
from emgdecomp.wfpt.moving.grid import LATEST, TABLE_TIMES, Array, fields, interval_of
from emgdecomp.wfpt.moving.jets import Jet, constant, load, value, with_value
from emgdecomp.wfpt.moving.process import ST, A, T, is_valid, unit_factors, write_slopes
from emgdecomp.wfpt.moving.table import (
    ALL_ENDED,
    ENTRIES,
    TABLE,
    Table,
    cumulative_at,
    cumulative_integral,
    from_anchor,
    growth_and_moments,
    log_density_at,
    tabulate,
)
from emgdecomp.wfpt.moving.tangent import SOURCES, Sources

NARROWEST = 1e-5
"""In units of `a` squared, as are all times here. A smaller `st` counts as none."""
MOST_PROBABILITY = 1.02
"""More shows a pulse or a collapse too abrupt for the grid. A fit must not profit from that."""
BLOCK = 64
_BLOCK = np.dtype(
    [
        *fields(2 * BLOCK, "time", "rise", "growth", "mean", "later_mean"),
        ("interval", np.intp, 2 * BLOCK),
        *fields(BLOCK, "factor"),
    ]
)
"""The shortest and the longest decision time of each trial of a block, and what follows from them.
A density is `factor` times what has been written, so that the logarithms are taken together."""
type Block = Any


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
    blocks = np.empty(1, _BLOCK)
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
        if solved:
            _trials(tables[0], blocks[0], row, factors, rt, upper, first, last, trials)
        else:
            for i in range(first, last):
                _fill(trials, i, -math.inf)
        if len(limits) and solved:
            _window(tables[0], row, factors, limits[cell], windows, cell)
        elif len(limits):
            _fill(windows, cell, 0.0)
    # numba frees an array after its last use, and records that point into it do not count.
    sources[0].time[0] = tables[0].level[0] = blocks[0].time[0] = 0.0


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
    return min(time, LATEST) if time > 0 else 0.0


@inlined
def _up_to(table: Table, side: int, time: float) -> tuple[Jet, float, float]:
    """`cumulative_at` any time, the density, and 1 if that is past the peak, else 0."""
    held = _held(time)
    interval = interval_of(held)
    moments = growth_and_moments(value(from_anchor(table, side, interval, held)[3]))
    cumulative, density = cumulative_at(table, side, interval, held, moments)
    is_late = 1.0 if interval >= table.peak[side] else 0.0
    return cumulative, density if held == time else 0.0, is_late


@inlined
def _trials(
    table: Table,
    b: Block,
    row: Array,
    factors: Array,
    rt: Array,
    upper: NDArray[np.bool_],
    first: int,
    last: int,
    out: Array,
) -> None:
    """In stages, of which those in the middle are vectorised, and a block at a time."""
    per_second, t, per_st = 1 / row[A] ** 2, row[T], 1 / row[ST]
    half, edge, by_unit = 0.5 * row[ST] * per_second, t - 0.5 * row[ST], -2 / row[A]
    for start in range(first, last, BLOCK):
        n = min(BLOCK, last - start)
        for k in range(n):
            middle = (rt[np.uint64(start + k)] - t) * per_second
            b.time[2 * k], b.time[2 * k + 1] = _held(middle - half), _held(middle + half)
        for k in range(2 * n):
            b.interval[k] = interval_of(b.time[k])
        for k in range(2 * n):
            side = int(upper[np.uint64(start + k // 2)])
            b.rise[k] = value(from_anchor(table, side, b.interval[k], b.time[k])[3])
        for k in range(2 * n):
            b.growth[k], b.mean[k], b.later_mean[k] = growth_and_moments(b.rise[k])
        for k in range(n):
            at = np.uint64(start + k)
            side, middle = int(upper[at]), (rt[at] - t) * per_second
            before, first_density, first_is_late = _of_block(table, b, side, 2 * k)
            after, last_density, last_is_late = _of_block(table, b, side, 2 * k + 1)
            mass = after - before + (last_is_late - first_is_late) * load(table.total, side)
            if not edge < rt[at] < math.inf:
                _fill(out, start + k, -math.inf)
                b.factor[k] = 1.0
                continue
            if half > 0.5 * NARROWEST and value(mass) > 1e-300:
                inverse = 1 / value(mass)
                found, b.factor[k] = with_value(inverse * mass, 0.0), value(mass) * per_st
                by_middle = (last_density - first_density) * inverse
                by_half = (last_density + first_density) * inverse
                by_st, by_scale = 0.5 * by_half * per_second - per_st, by_half * half
            else:
                found, by_middle = log_density_at(table, side, middle)
                b.factor[k], by_st, by_scale = per_second, 0.0, 1.0
            out[0, at], out[1 + T, at], out[1 + ST, at] = (
                value(found),
                -by_middle * per_second,
                by_st,
            )
            write_slopes(out, at, found, factors, by_unit * (by_middle * middle + by_scale))
        for k in range(n):
            b.factor[k] = log(b.factor[k])
        for k in range(n):
            out[0, np.uint64(start + k)] += b.factor[k]


@inlined
def _of_block(table: Table, b: Block, side: int, k: int) -> tuple[Jet, float, float]:
    """As `_up_to`."""
    moments = b.growth[k], b.mean[k], b.later_mean[k]
    cumulative, density = cumulative_at(table, side, b.interval[k], b.time[k], moments)
    is_late = 1.0 if b.interval[k] >= table.peak[side] else 0.0
    return cumulative, density if 0 < b.time[k] < LATEST else 0.0, is_late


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
