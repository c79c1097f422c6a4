"""The distribution of decision times at each boundary, as a table that integrates exactly.

The log density is interpolated between the solver's nodes, and is a straight line within each of
the table's intervals. So it is positive everywhere, and exact in an exponential tail.
"""

from typing import Any

import numpy as np

from emgdecomp.wfpt.elementary import compiled, inlined
from emgdecomp.wfpt.moving.grid import (
    AFTER,
    BEFORE,
    EARLIEST,
    INTERPOLANT,
    LATEST,
    NODES,
    TABLE_TIMES,
    TABLE_WEIGHTS,
    Array,
    fields,
    first_node,
    interval_of,
    place_of,
    place_slope,
)
from emgdecomp.wfpt.moving.jets import LANES, Jet, constant, load, store, value, with_value
from emgdecomp.wfpt.moving.solver import solve
from emgdecomp.wfpt.moving.special import wide_exp
from emgdecomp.wfpt.moving.tangent import Sources

type Table = Any

ENTRIES = len(TABLE_TIMES)
TABLE = np.dtype(
    [
        *fields((2 * NODES, LANES), "at_nodes"),
        *fields((2 * ENTRIES, LANES), "log_density", "cumulative"),
        *fields((2, LANES), "total"),
        *fields(2 * ENTRIES, "level", "density", "mean", "later_mean"),
        ("peak", np.intp, 2),
    ]
)
"""The upper boundary's entries follow the lower's.

Before a boundary's `peak`, `cumulative` is the probability up to the interval's start. From there
on it is minus the probability after the interval's end. Neither tail is then lost to rounding.
"""
ALL_ENDED = 7.0
"""Within so long, all but 1e-15 of the decisions still under way have ended."""
SLOWS_AT, LOWEST = -450.0, -650.0
"""Below the first, a log density falls ever more slowly towards the second."""
_STENCIL = BEFORE + 1 + AFTER
_PER_LENGTH = np.append(1 / np.diff(TABLE_TIMES), 0.0)


@inlined
def _bounded(level: float) -> tuple[float, float]:
    """And its derivative."""
    excess = max(SLOWS_AT - level, 0.0)
    shrink = 1 / (1 + excess / (SLOWS_AT - LOWEST))
    return max(level, SLOWS_AT) - excess * shrink, shrink * shrink


@inlined
def _moments(rise: float, growth: float) -> tuple[float, float]:
    """The integrals from 0 to 1 of exp(rise x), which ends at `growth`, and of x times that."""
    x = rise
    near_first = 1 / 2 + x * (1 / 3 + x * (1 / 8 + x * (1 / 30 + x * (1 / 144 + x * (1 / 840)))))
    is_small, inverse = abs(x) < 0.03, 1 / x
    mean = growth - x * near_first if is_small else (growth - 1) * inverse
    return mean, near_first if is_small else (growth - mean) * inverse


@inlined
def growth_and_moments(rise: float) -> tuple[float, float, float]:
    growth = wide_exp(rise)
    mean, later = _moments(rise, growth)
    return growth, mean, later


@compiled
def tabulate(row: Array, horizon: float, sources: Sources, table: Table) -> int:
    """Up to at least `horizon`. Returns the number of intervals, or 0 if there is no solution."""
    intervals = max(interval_of(min(horizon, LATEST)) + 1, 2)
    if not solve(row, first_node(intervals) + _STENCIL, sources, table.at_nodes):
        return 0
    for side in range(2):
        _refine(table, side, intervals)
        _accumulate(table, side, intervals)
    return intervals


@inlined
def _refine(table: Table, side: int, intervals: int) -> None:
    base, highest = side * ENTRIES, -np.inf
    for entry in range(intervals + 1):
        level, first = constant(0.0), side * NODES + first_node(entry)
        for k in range(_STENCIL):
            level = level + TABLE_WEIGHTS[entry, k] * load(table.at_nodes, first + k)
        if value(level) < SLOWS_AT:
            bounded, slope = _bounded(value(level))
            level = with_value(slope * level, bounded)
        store(table.log_density, base + entry, level)
        table.level[np.uint64(base + entry)] = value(level)
        if value(level) > highest:
            highest, table.peak[side] = value(level), max(entry, 1)
    for at in range(np.uint64(base), np.uint64(base + intervals + 1)):
        table.density[at] = wide_exp(table.level[at])
    for at in range(np.uint64(base), np.uint64(base + intervals)):
        following = at + np.uint64(1)
        rise = table.level[following] - table.level[at]
        mean, later = _moments(rise, table.density[following] / table.density[at])
        table.mean[at], table.later_mean[at] = table.density[at] * mean, table.density[at] * later


@inlined
def _mass(table: Table, side: int, interval: int) -> Jet:
    at = np.uint64(side * ENTRIES + interval)
    mean, later = table.mean[at], table.later_mean[at]
    slopes = (mean - later) * load(table.log_density, at)
    slopes = slopes + later * load(table.log_density, at + np.uint64(1))
    return (TABLE_TIMES[interval + 1] - TABLE_TIMES[interval]) * with_value(slopes, mean)


@inlined
def _accumulate(table: Table, side: int, intervals: int) -> None:
    early = late = constant(0.0)
    for interval in range(table.peak[side]):
        store(table.cumulative, side * ENTRIES + interval, early)
        early = early + _mass(table, side, interval)
    for interval in range(intervals - 1, table.peak[side] - 1, -1):
        store(table.cumulative, side * ENTRIES + interval, late)
        late = late - _mass(table, side, interval)
    store(table.total, side, early - late)


@inlined
def from_anchor(
    table: Table, side: int, interval: int, time: float
) -> tuple[float, float, Jet, Jet]:
    """From the end of the interval that `cumulative` refers to: the time since, the density there,
    its logarithm, and how much that rises until `time`."""
    at, late = side * ENTRIES + interval, int(interval >= table.peak[side])
    since = time - TABLE_TIMES[np.uint64(interval + late)]
    rise = load(table.log_density, at + 1) - load(table.log_density, at)
    rise = since * _PER_LENGTH[np.uint64(interval)] * rise
    return since, table.density[np.uint64(at + late)], load(table.log_density, at + late), rise


@inlined
def cumulative_at(
    table: Table, side: int, interval: int, time: float, moments: tuple[float, float, float]
) -> tuple[Jet, float]:
    """And the density. From the peak on, add `total` for the probability up to `time`.

    `moments` are the `growth_and_moments` of the rise `from_anchor`.
    """
    since, density, level, rise = from_anchor(table, side, interval, time)
    growth, mean, later = moments
    added = since * density * with_value(mean * level + later * rise, mean)
    return load(table.cumulative, side * ENTRIES + interval) + added, density * growth


@inlined
def cumulative_integral(table: Table, side: int, interval: int, time: float) -> Jet:
    """An antiderivative of `cumulative_at` within one interval."""
    since, density, level, rise = from_anchor(table, side, interval, time)
    x = value(rise)
    _, mean, later = growth_and_moments(x)
    if abs(x) < 0.03:
        by_rise = 1 / 6 + x * (1 / 12 + x * (1 / 40 + x * (1 / 180 + x * (1 / 1008))))
    else:
        by_rise = (2 * later - mean) / x
    added = since * density * with_value((mean - later) * level + by_rise * rise, mean - later)
    return since * (load(table.cumulative, side * ENTRIES + interval) + added)


@compiled
def log_density_at(table: Table, side: int, time: float) -> tuple[Jet, float]:
    """And its derivative by the time. It comes from the nodes, without the table's corners."""
    held = min(max(time, EARLIEST), LATEST)
    first = first_node(interval_of(held))
    x = place_of(held) - BEFORE - first
    level, by_place = constant(0.0), 0.0
    for k in range(_STENCIL):
        weight = slope = 0.0
        for power in range(len(INTERPOLANT) - 1, -1, -1):
            slope, weight = slope * x + weight, weight * x + INTERPOLANT[power, k]
        node = load(table.at_nodes, side * NODES + first + k)
        level, by_place = level + weight * node, by_place + slope * value(node)
    bounded, shrink = _bounded(value(level))
    by_time = shrink * by_place * place_slope(held) if held == time else 0.0
    return with_value(shrink * level, bounded), by_time
