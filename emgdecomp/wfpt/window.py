"""The probability of a response within a window of time, and its gradient.

Usually the window holds most trials, so the two tails beyond it are integrated, which takes few
nodes and leaves an error far below their own size. A window that holds less is integrated itself.
Either way the nodes are trials to the density's kernel.

Except in the slow tail, the integral runs over decision times alone, each weighted by the share of
non-decision times that bring it within the limits. That spares the kernel its integral over `st`.
"""

import math

import numpy as np
from numpy.typing import NDArray

from emgdecomp.wfpt.elementary import LOG2_E, compiled, exp2, inlined
from emgdecomp.wfpt.integral import DECAY, RULES
from emgdecomp.wfpt.kernel import evaluate

type Array = NDArray[np.float64]

EARLY_NODES, FEWEST_NODES, LATE_NODES, WHOLE_NODES = 6, 3, 5, 8
FURTHER_NODES = 4
LARGEST_TAILS, LARGEST_LATE_TAIL = 0.5, 0.3
NEGLIGIBLE = 9.0
NARROWEST = 1e-6
"""Stands in for an `st` of 0, in seconds."""
TIME, SIDE, ROW, WEIGHT, BY_T, BY_ST = range(6)
"""The rows of an array of nodes. The last two are derivatives of the weight."""


def _gauss_laguerre() -> Array:
    """[n, j] holds node j of the n-point rule, and its weight without the exponential."""
    rules = np.zeros((LATE_NODES + 1, LATE_NODES, 2))
    for n in range(1, LATE_NODES + 1):
        nodes, weights = np.polynomial.laguerre.laggauss(n)
        rules[n, :n] = np.column_stack([nodes, weights * np.exp(nodes)])
    return rules


LATE_RULES = _gauss_laguerre()


def window_probability(parameters: Array, limits: Array) -> Array:
    """A row for each cell: the probability, then its derivatives by the seven parameters.

    `limits[cell, boundary]` are the first and the last time, with the lower boundary first.
    """
    directly = np.zeros(len(parameters), bool)
    tails, late = _integrate(parameters, limits, directly)
    tails[:, 0] -= 1
    found = -tails
    directly |= ~((found[:, 0] > 1 - LARGEST_TAILS) & (late < LARGEST_LATE_TAIL))
    if directly.any():
        found[directly] = _integrate(parameters[directly], limits[directly], directly[directly])[0]
    return found


def _integrate(
    parameters: Array, limits: Array, directly: NDArray[np.bool_]
) -> tuple[Array, Array]:
    """The windows that are marked `directly`, and the tails of the others; also their slow tails.

    Windows whose tails it cannot integrate get marked.
    """
    nodes, upper, row, rows = _nodes(parameters, limits, directly)
    out = np.empty((8, len(row)))
    evaluate(nodes[TIME, : len(row)], upper, row, rows, out)
    return _sums(nodes, row, out, len(parameters))


@compiled
def _nodes(
    parameters: Array, limits: Array, directly: NDArray[np.bool_]
) -> tuple[Array, NDArray[np.bool_], NDArray[np.intp], Array]:
    """Also the rows of parameters that they refer to: each cell's, then without `t` and `st`."""
    cells, n, most = len(parameters), 0, 0
    rows = np.zeros((2 * cells, 7))
    for cell in range(cells):
        most += 6 * (FURTHER_NODES + (WHOLE_NODES if directly[cell] else EARLY_NODES))
        for k in range(7):
            rows[cell, k] = parameters[cell, k]
            rows[cells + cell, k] = 0.0 if k == 3 or k == 6 else parameters[cell, k]
    nodes = np.empty((6, most))
    for cell in range(cells):
        if not (directly[cell] or _tails_are_thin(parameters, limits, cell)):
            directly[cell] = True
            continue
        for side in range(2):
            first, last = limits[cell, side, 0], limits[cell, side, 1]
            if not directly[cell]:
                n = _late_tail(nodes, n, parameters, cell, side, last)
                first, last = -1e3, first
            n = _span(nodes, n, parameters, cell, side, first, last, directly[cell])
    upper, row = np.empty(n, np.bool_), np.empty(n, np.intp)
    for i in range(n):
        upper[i], row[i] = nodes[SIDE, i] > 0, np.intp(nodes[ROW, i])
    return nodes, upper, row, rows


@inlined
def _tails_are_thin(parameters: Array, limits: Array, cell: int) -> bool:
    """Whether both windows end well after the typical decision, and so on its exponential tail."""
    v, a, sv = parameters[cell, 0], parameters[cell, 1], parameters[cell, 4]
    half_odds = max(abs(v * a) / 2, 1e-3)
    typical = parameters[cell, 3] + 0.5 * parameters[cell, 6]
    typical += (1 + sv * a / 2) * a * a * math.tanh(half_odds) / (4 * half_odds)
    lower_is = limits[cell, 0, 1] > max(limits[cell, 0, 0], typical)
    return lower_is and limits[cell, 1, 1] > max(limits[cell, 1, 0], typical)


@inlined
def _span(
    nodes: Array,
    n: int,
    parameters: Array,
    cell: int,
    side: int,
    first: float,
    last: float,
    is_window: bool,
) -> int:
    """Add nodes in the fourth root of the decision time, in pieces with a linear weight."""
    v, a, z = parameters[cell, 0], parameters[cell, 1], parameters[cell, 2]
    t, st = parameters[cell, 3], max(parameters[cell, 6], NARROWEST)
    longest = last - t + 0.5 * st
    if not (longest > 0 and last > first):
        return n
    distance = a * max((1 - z if side else z) - 0.5 * parameters[cell, 5], 0.0)
    half_square = 0.5 * distance**2
    # Before this, the density is negligible beside its later values.
    shortest = half_square * longest / (half_square + longest * (NEGLIGIBLE + abs(v * a) / 2))
    most = WHOLE_NODES if is_window else EARLY_NODES
    if not is_window:
        gap = max(distance - (v if side else -v) * longest, 0.0)
        rarity = 0.5 * gap**2 / (longest * (1 + parameters[cell, 4] ** 2 * longest))
        rarity += math.log(max(st / longest, 1.0))
        if rarity > NEGLIGIBLE + 2:
            return n
        most = FEWEST_NODES if rarity > 3 else most - 2 if rarity > 1.5 else most + (rarity < 0.5)
    risen, falling = first - t + 0.5 * st, longest - st
    ends = risen - st, min(risen, falling), max(risen, falling), longest
    for piece in range(3):
        if not ends[piece + 1] > shortest:
            continue
        low = math.sqrt(math.sqrt(max(ends[piece], shortest)))
        high = math.sqrt(math.sqrt(ends[piece + 1]))
        count = min(most, 2 + int(2.5 * most * (1 - low / high) + 0.5 * is_window))
        # Start points near a boundary spread the density over many scales of time.
        count += (
            int(min(max(high / low - 1.8, 0) * most / 2, FURTHER_NODES))
            if low > 0
            else FURTHER_NODES
        )
        for k in range(count):
            root = low + (high - low) * RULES[count, k, 0]
            time, weight = root**4, 4 * root**3 * (high - low) * RULES[count, k, 1]
            share, by_t, by_st = 1.0, 0.0, 0.0
            if piece == 0 or (piece == 1 and risen > falling):
                share -= (risen - time) / st
                by_t, by_st = 1 / st, (first - t - time) / st**2
            if piece == 2 or (piece == 1 and risen > falling):
                share -= (time - falling) / st
                by_t, by_st = by_t - 1 / st, by_st - (last - t - time) / st**2
            nodes[TIME, n], nodes[SIDE, n], nodes[ROW, n] = time, side, len(parameters) + cell
            nodes[WEIGHT, n], nodes[BY_T, n] = weight * share, weight * by_t
            nodes[BY_ST, n] = weight * by_st
            n += 1
    return n


@inlined
def _late_tail(nodes: Array, n: int, parameters: Array, cell: int, side: int, first: float) -> int:
    """Add Gauss-Laguerre nodes, for the rate at which the density falls a little after `first`."""
    v, a, t, sv = parameters[cell, 0], parameters[cell, 1], parameters[cell, 3], parameters[cell, 4]
    slowest = rate = DECAY / (a * a)
    for _ in range(2):
        damping = 1 / (1 + sv * sv * (first - t + 1.5 / rate))
        rate = slowest + 0.5 * damping * (v * v * damping + sv * sv)
    rarity = (
        rate * (first - t - 0.5 * parameters[cell, 6]) - 0.5 * a * (v if side else -v) * damping
    )
    count = 1 if rarity > 7.5 else 2 if rarity > 4.5 else 3 if rarity > 2.5 else LATE_NODES
    for k in range(count):
        nodes[TIME, n] = first + LATE_RULES[count, k, 0] / rate
        nodes[SIDE, n], nodes[ROW, n], nodes[WEIGHT, n] = side, cell, LATE_RULES[count, k, 1] / rate
        n += 1
    return n


@compiled
def _sums(nodes: Array, row: NDArray[np.intp], out: Array, cells: int) -> tuple[Array, Array]:
    sums, late = np.zeros((cells, 8)), np.zeros(cells)
    for i in range(len(row)):
        density, cell = exp2(LOG2_E * out[0, i]), row[i] - cells * (row[i] >= cells)
        mass = nodes[WEIGHT, i] * density
        sums[cell, 0] += mass
        for k in (1, 2, 3, 5, 6):
            sums[cell, k] += mass * out[k, i]
        if row[i] < cells:
            late[cell] += mass
            sums[cell, 4] += mass * out[4, i]
            sums[cell, 7] += mass * out[7, i]
        else:
            sums[cell, 4] += nodes[BY_T, i] * density
            sums[cell, 7] += nodes[BY_ST, i] * density
    return sums, late
