"""The probability of a response within a window of reaction time, and its gradient.

An onset's error cancels in RT, and so does the inner threshold: RT is a first passage and a normal
time, and with an independent motor time the remainder too. The first passage is integrated on a
`lattice`, against the chance that the others bring it into the window.
"""

import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from emgdecomp.wfpt.dual_threshold.lattice import NEGLIGIBLE, UNIT, index_of, node
from emgdecomp.wfpt.dual_threshold.parameters import (
    MOTOR,
    N_PARAMETERS,
    NO_GAP,
    ROUNDING,
    SD_MOTOR,
    SD_T,
    SHAPE,
    SV,
    A,
    Array,
    T,
    V,
    Z,
    is_possible,
)
from emgdecomp.wfpt.dual_threshold.series import (
    INVERSE_SQRT_2PI,
    exponent_at,
    last_crossing,
    remainder,
)
from emgdecomp.wfpt.elementary import LOG2_E, compiled, exp2, inlined

REACH = 5.5
"""Standard deviations beyond which a normal distribution function counts as 0 or 1."""
FLOOR = 1e-7
"""More than what that leaves out: a likelihood must not gain from a window out of reach."""
LONGEST = 4.0
"""Neither time goes on beyond this, in units of its distance squared."""
MAX_NODES = 4096


def _mills_ratio(t: Array) -> Array:
    return np.array([math.erfc(x / math.sqrt(2)) * math.exp(x * x / 2) / 2 for x in 4 / t - 4])


_TAIL: tuple[float, ...] = tuple(
    Chebyshev.interpolate(_mills_ratio, 9, [4 / (4 + REACH), 1]).convert(kind=Polynomial).coef
)


@compiled
def window_probability(parameters: Array, limits: Array, is_dual: bool) -> Array:
    """A row for each cell: the probability, then its derivatives by the ten parameters.

    `limits[cell, boundary]` are the first and the last RT, with the lower boundary first.
    """
    found = np.zeros((len(parameters), 1 + N_PARAMETERS))
    places, weights = np.empty(MAX_NODES), np.empty(MAX_NODES)
    passages, chances = np.empty((5, MAX_NODES)), np.empty((4, MAX_NODES))
    for cell in range(len(parameters)):
        p, row = parameters[cell], found[cell, 1:]
        found[cell, 0] = FLOOR
        if not is_possible(p[A], p[Z], p[SHAPE], min(p[SV], p[SD_T], p[SD_MOTOR]), is_dual):
            continue
        tail = 0.0 if is_dual else p[SHAPE]
        shift = p[T] + p[MOTOR] - tail
        sd = math.sqrt(p[SD_T] ** 2 + p[SD_MOTOR] ** 2 + 2 * ROUNDING**2)
        # From here on, times are in sds.
        unit = p[A] ** 2 / sd
        last = (max(limits[cell, 0, 1], limits[cell, 1, 1]) - shift) / sd + REACH
        first, n = _nodes(unit * min(p[Z], 1 - p[Z]) ** 2, min(last, LONGEST * unit))
        for k in range(n):
            place, weight = node(first + k)
            places[k], weights[k] = UNIT * place, UNIT * weight
        for side in range(2):
            begin, end = limits[cell, side, 0], limits[cell, side, 1]
            if side == 0 or begin != limits[cell, 0, 0] or end != limits[cell, 0, 1]:
                begin, end = (begin - shift) / sd, (max(begin, end) - shift) / sd
                _chances(places[:n], begin, end, 3 * tail / sd, chances)
            sign = 2.0 * side - 1
            start = 1 - p[Z] if side else p[Z]
            drift, variance = sign * p[V] * p[A], (p[SV] * p[A]) ** 2
            _passages(places[:n], weights, 1 / unit, start, drift, variance, passages)
            total = by_drift = by_variance = by_start = by_log_unit = 0.0
            by_edges = by_log_edges = by_log_scale = 0.0
            for k in range(n):
                mass = passages[0, k] * chances[0, k]
                total += mass
                by_drift += mass * passages[1, k]
                by_variance += mass * passages[2, k]
                by_start += mass * passages[3, k]
                by_log_unit -= mass * passages[4, k]
                by_edges += passages[0, k] * chances[1, k]
                by_log_edges += passages[0, k] * chances[2, k]
                by_log_scale += passages[0, k] * chances[3, k]
            by_variance_of_time = -(by_log_unit + by_log_edges + by_log_scale) / (sd * sd)
            found[cell, 0] += total
            row[V] += sign * by_drift * p[A]
            row[A] += (by_drift * drift + 2 * (by_variance * variance + by_log_unit)) / p[A]
            row[Z] -= sign * by_start
            row[SV] += 2 * by_variance * p[SV] * p[A] ** 2
            row[T] -= by_edges / sd
            row[MOTOR] -= by_edges / sd
            row[SD_T] += by_variance_of_time * p[SD_T]
            row[SD_MOTOR] += by_variance_of_time * p[SD_MOTOR]
            row[SHAPE] += 0.0 if is_dual else by_edges / sd + by_log_scale / tail
    return found


@inlined
def _nodes(distance_squared: float, last: float) -> tuple[float, int]:
    """The first node at which a time to cover that distance matters, and how many follow."""
    first = np.floor(index_of(distance_squared / (4 * NEGLIGIBLE * UNIT)))
    count = np.ceil(index_of(last / UNIT)) - first + 1
    return first, int(min(count, MAX_NODES)) if count > 0 else 0


@compiled
def _passages(
    places: Array,
    weights: Array,
    per_place: float,
    start: float,
    drift: float,
    variance: float,
    out: Array,
) -> None:
    """Each node's mass, and its logarithm's derivatives by the last three and by log time."""
    for k in range(len(places)):
        time = places[k] * per_place
        factor, by_log_time, by_start, _ = last_crossing(time, start, NO_GAP)
        q = 1 / (1 + variance * time)
        pull, lag = (drift + variance * start) * q, (start - drift * time) * q
        exponent = exponent_at(time, start - NO_GAP) + 0.5 * (start * pull + drift * lag)
        out[0, k] = weights[k] * per_place * factor * math.sqrt(q) * exp2(LOG2_E * exponent)
        out[1, k], out[2, k], out[3, k] = lag, 0.5 * (lag * lag - time * q), by_start + pull
        out[4, k] = 1 + by_log_time - 0.5 * time * (pull * pull + variance * q)


@compiled
def _chances(places: Array, begin: float, end: float, scale: float, out: Array) -> None:
    """That a standard normal, and a remainder on that scale, take each place into the window.

    The further rows are derivatives: by both edges, by their logarithm, and by the log scale.
    """
    n = len(places)
    for k in range(n):
        out[0, k] = out[1, k] = out[2, k] = out[3, k] = 0.0
    first, count = _nodes(scale, min(LONGEST * scale, end + REACH)) if scale > 0 else (0.0, 1)
    for j in range(count):
        delay, mass, by_log_scale = 0.0, 1.0, 0.0
        if scale > 0:
            place, weight = node(first + j)
            delay = UNIT * place
            factor, slope = remainder(delay / scale)
            mass = UNIT * weight / scale * factor * exp2(LOG2_E * exponent_at(delay / scale, 1.0))
            by_log_scale = -1 - slope
        for edge, share in ((end, mass), (begin, -mass)):
            for k in range(n):
                x = edge - delay - places[k]
                if x < -REACH:
                    break
                below = share
                if x < REACH:
                    below, density = _normal(x)
                    below *= share
                    out[1, k] += share * density
                    out[2, k] += share * density * edge
                out[0, k] += below
                out[3, k] += below * by_log_scale


@inlined
def _normal(x: float) -> tuple[float, float]:
    """The distribution function and the density, within `REACH`."""
    t, c, bell = 4 / (4 + abs(x)), _TAIL, exp2(-0.5 * LOG2_E * x * x)
    t2 = t * t
    even = c[0] + t2 * (c[2] + t2 * (c[4] + t2 * (c[6] + t2 * c[8])))
    odd = c[1] + t2 * (c[3] + t2 * (c[5] + t2 * (c[7] + t2 * c[9])))
    tail = bell * (even + t * odd)
    return 1 - tail if x > 0 else tail, INVERSE_SQRT_2PI * bell
