"""The probability of a response within a window of time, and its gradient.

Usually the window holds nearly everything, so the two tails beyond it are integrated, which takes
few nodes and leaves an error far below their own size. A window that holds less is integrated
itself. Either way the nodes are trials to the density's kernel.
"""

import math

import numpy as np
from numpy.typing import NDArray

from emgdecomp.wfpt.elementary import compiled, inlined
from emgdecomp.wfpt.integral import DECAY, RULES
from emgdecomp.wfpt.kernel import evaluate

type Array = NDArray[np.float64]
type Nodes = tuple[Array, NDArray[np.bool_], NDArray[np.intp], Array]
"""Times, boundaries, cells and weights."""

EARLY_NODES, LATE_NODES, WHOLE_NODES = 6, 5, 14
LARGEST_TAILS = 0.2
NEGLIGIBLE = 9.0
_places, _weights = np.polynomial.laguerre.laggauss(LATE_NODES)
LATE_RULE = np.column_stack([_places, _weights * np.exp(_places)])


@compiled
def window_probability(parameters: Array, limits: Array) -> Array:
    """A row for each cell: the probability, then its derivatives by the seven parameters.

    `limits[cell, boundary]` are the first and the last time, with the lower boundary first.
    """
    cells = len(parameters)
    found, nodes, n = np.zeros((cells, 8)), _empty(2 * cells * (2 * EARLY_NODES + LATE_NODES)), 0
    for cell in range(cells):
        if _tails_are_thin(parameters[cell], limits[cell]):
            for side in range(2):
                first, last = limits[cell, side]
                n = _span(nodes, n, parameters, cell, side, -math.inf, first, EARLY_NODES)
                n = _late_tail(nodes, n, parameters, cell, side, last)
            found[cell, 0] = -1.0
    _add(nodes, n, parameters, found)
    found *= -1

    directly = np.flatnonzero(~(found[:, 0] > 1 - LARGEST_TAILS))
    if len(directly):
        nodes, n = _empty(4 * len(directly) * WHOLE_NODES), 0
        for narrow in directly:
            found[narrow] = 0.0
            for side in range(2):
                first, last = limits[narrow, side]
                n = _span(nodes, n, parameters, narrow, side, first, last, WHOLE_NODES)
        _add(nodes, n, parameters, found)
    return found


@inlined
def _tails_are_thin(parameters: Array, limits: Array) -> bool:
    """Whether both windows end well after the typical decision, and so on its exponential tail."""
    v, a, _, t, sv, _, st = parameters[:7]
    half_odds = max(abs(v * a) / 2, 1e-3)
    typical = t + 0.5 * st + (1 + sv * a / 2) * a * a * math.tanh(half_odds) / (4 * half_odds)
    lower, upper = limits
    return lower[1] > max(lower[0], typical) and upper[1] > max(upper[0], typical)


@inlined
def _empty(size: int) -> Nodes:
    return np.empty(size), np.empty(size, np.bool_), np.empty(size, np.intp), np.empty(size)


@compiled
def _span(
    nodes: Nodes,
    n: int,
    parameters: Array,
    cell: int,
    side: int,
    first: float,
    last: float,
    count: int,
) -> int:
    """Add `count` nodes on each side of the longest non-decision time, where the density bends."""
    v, a, z, t, _, sz, st = parameters[cell, :7]
    edge, bend = t - 0.5 * st, t + 0.5 * st
    longest = last - edge
    if not (longest > 0 and last > first):
        return n
    # Before this, the density is negligible beside its later values.
    half_square = 0.5 * (a * max((1 - z if side else z) - 0.5 * sz, 0.0)) ** 2
    shortest = half_square * longest / (half_square + longest * (NEGLIGIBLE + abs(v * a) / 2))
    first = max(first, edge + shortest)
    if first < bend:
        n = _stretch(nodes, n, cell, side, edge, first, min(bend, last), count)
        first = bend
    # The bend matters less, the more slowly the decisions themselves begin.
    origin = max(bend - 0.2 * half_square, edge)
    return _stretch(nodes, n, cell, side, origin, first, last, count) if first < last else n


@compiled
def _stretch(
    nodes: Nodes, n: int, cell: int, side: int, origin: float, first: float, last: float, count: int
) -> int:
    """Add Gauss-Legendre nodes in the fourth root of the time since `origin`."""
    low, high = math.sqrt(math.sqrt(first - origin)), math.sqrt(math.sqrt(last - origin))
    for k in range(count):
        root = low + (high - low) * RULES[count, k, 0]
        nodes[0][n], nodes[1][n], nodes[2][n] = origin + root**4, side == 1, cell
        nodes[3][n] = 4 * root**3 * (high - low) * RULES[count, k, 1]
        n += 1
    return n


@compiled
def _late_tail(nodes: Nodes, n: int, parameters: Array, cell: int, side: int, first: float) -> int:
    """Add Gauss-Laguerre nodes, for the rate at which the density falls a little after `first`."""
    v, a, _, t, sv = parameters[cell, :5]
    slowest = rate = DECAY / (a * a)
    for _ in range(2):
        damping = 1 / (1 + sv * sv * (first - t + 1.5 / rate))
        rate = slowest + 0.5 * damping * (v * v * damping + sv * sv)
    for k in range(LATE_NODES):
        nodes[0][n], nodes[1][n], nodes[2][n] = first + LATE_RULE[k, 0] / rate, side == 1, cell
        nodes[3][n] = LATE_RULE[k, 1] / rate
        n += 1
    return n


@compiled
def _add(nodes: Nodes, n: int, parameters: Array, sums: Array) -> None:
    times, upper, cell, weights = nodes
    out = np.empty((8, n))
    evaluate(times[:n], upper[:n], cell[:n], parameters, out)
    for i in range(n):
        mass = weights[i] * math.exp(out[0, i])
        sums[cell[i], 0] += mass
        for k in range(1, 8):
            sums[cell[i], k] += mass * out[k, i]
