"""The log density of passage at each boundary and node, from an integral equation.

Let k(y, s) be the density of reaching a boundary at time t from position y at time s, if both
boundaries were their tangents at t. The true densities g then satisfy

    g(t) = k(start, 0) - sum over both boundaries B of the integral of g_B(s) k(B(s), s) ds.

The usual equation (Buonocore, Giorno, Nobile and Ricciardi, 1990) ignores the other boundary in k,
so that its late values are small differences of large terms. This k falls as fast as g does, and
the relative error stays bounded however late. With straight boundaries the integral is 0.
"""

import math

import numpy as np

from emgdecomp.wfpt.elementary import compiled, inlined, log
from emgdecomp.wfpt.moving.grid import (
    DECAY,
    EARLY,
    NODES,
    START_RULE,
    STARTS,
    TIMES,
    WEIGHTS,
    Array,
)
from emgdecomp.wfpt.moving.jets import Jet, constant, dot, load, store, value, with_value
from emgdecomp.wfpt.moving.last_steps import CORRECTED, FACTORS, SHORT_STEP, last_instant
from emgdecomp.wfpt.moving.process import (
    Process,
    Strip,
    process_of,
    strip_at,
)
from emgdecomp.wfpt.moving.special import exponential, mills_ratio, reciprocal
from emgdecomp.wfpt.moving.tangent import Sources, Target, by_images, by_series, is_long_ago

NEGLIGIBLE = 22.0
"""Sources that are this much less likely than the target, as a logarithm, are skipped."""
FLOOR = 1e-4
"""Of the first term. Where an extreme pulse leaves less than that, the rest is mostly error."""


@compiled
def solve(row: Array, nodes: int, s: Sources, log_density: Array) -> bool:
    """Fills the first `nodes` jets of `log_density`, and the upper boundary's from `NODES` on.

    Returns whether they are finite.
    """
    process = process_of(row)
    _place_starts(s, process)
    decay, total, width, first, recent = 0.0, 0.0, 1.0, STARTS, STARTS
    for node in range(nodes):
        time = TIMES[node]
        strip = strip_at(process, time)
        decay += DECAY * (time - TIMES[max(node - 1, 0)]) / (width * value(strip.width))
        width = value(strip.width)
        for side in range(2):
            sign = 2.0 * side - 1
            place = strip.middle + 0.5 * sign * strip.width
            speed = sign * strip.middle_speed + 0.5 * strip.width_speed
            low, high = value(process.lowest_start - place), value(process.highest_start - place)
            remoteness = max(low, -high, 0.0) ** 2 / (2 * time)
            target = Target(
                time,
                sign,
                value(place),
                value(speed),
                width,
                value(strip.width_speed),
                remoteness + decay,
            )
            drift_factor = process.drift * (place - 0.5 * time * process.drift)
            if time < EARLY:
                direct = _early_term(process, target, place, speed, target.scale - drift_factor)
            else:
                _densities(s, 0, STARTS if is_long_ago(target, 0.0) else 0, STARTS, target)
                direct = _sum(s, 0, STARTS, sign, place, speed, strip)
            last = STARTS + 2 * node
            first = _first_that_matters(s, first, last, remoteness + NEGLIGIBLE)
            while time >= EARLY and recent < last and is_long_ago(target, s.time[recent]):
                recent += 2
            _densities(s, first, max(first, recent), last, target)
            _correct_last_steps(s, node, side, first, last)
            density = direct - _sum(s, first, last, sign, place, speed, strip)
            if WEIGHTS[node] <= SHORT_STEP:
                density = density * _own_share(process, strip, node, sign, place, speed)

            _place(s, last + side, time, place, WEIGHTS[node] * density, target.scale)
            s.remoteness[last + side] = remoteness
            square = density * density + FLOOR**2 * direct * direct + 1e-200
            half_log = with_value(0.5 / value(square) * square, 0.5 * log(value(square)))
            store(log_density, side * NODES + node, half_log + drift_factor - target.scale)
            total += value(square)
    return total < 1e200


@inlined
def _place(s: Sources, k: int, time: float, place: Jet, mass: Jet, scale: float) -> None:
    s.time[k], s.position[k], s.weight[k], s.scale[k] = time, value(place), value(mass), scale
    store(s.moment, k, value(mass) * with_value(place, 1.0))
    store(s.mass, k, mass)


@inlined
def _place_starts(s: Sources, process: Process) -> None:
    spread = process.highest_start - process.lowest_start
    for k in range(STARTS):
        place = process.lowest_start + START_RULE[k, 0] * spread
        tilt = process.drift * place
        _place(s, k, 0.0, place, START_RULE[k, 1] * with_value(-1.0 * tilt, 1.0), value(tilt))


@inlined
def _densities(s: Sources, first: int, recent: int, last: int, target: Target) -> None:
    if first < recent:
        by_series(s, first, recent, target)
    if recent < last:
        by_images(s, recent, last, target, 0.0 if target.time < EARLY else 1.0)


@inlined
def _first_that_matters(s: Sources, first: int, last: int, limit: float) -> int:
    """Of the sources at the boundaries. The search starts from the last answer, `first`."""
    while first > STARTS and min(s.remoteness[first - 2], s.remoteness[first - 1]) <= limit:
        first -= 2
    while first < last and min(s.remoteness[first], s.remoteness[first + 1]) > limit:
        first += 2
    return first


@inlined
def _correct_last_steps(s: Sources, node: int, side: int, first: int, last: int) -> None:
    for k in range(max(first, last - 2 * CORRECTED), last):
        factor = FACTORS[node, (k + side) % 2, (last - 1 - k) // 2]
        s.density[k] *= factor
        s.by_gap[k] *= factor
        s.by_speed[k] *= factor
        s.by_width[k] *= factor
        s.by_width_speed[k] *= factor


@inlined
def _sum(
    s: Sources, first: int, last: int, sign: float, place: Jet, speed: Jet, strip: Strip
) -> Jet:
    """Of each source's mass times its density."""
    total = moved = constant(0.0)
    for k in range(np.uint64(first), np.uint64(last), np.uint64(2)):
        other = k + np.uint64(1)
        total = total + (s.density[k] * load(s.mass, k) + s.density[other] * load(s.mass, other))
        moved = moved + (s.by_gap[k] * load(s.moment, k) + s.by_gap[other] * load(s.moment, other))
    moved = sign * (value(moved) * place - moved) + dot(s.weight, s.by_speed, first, last) * speed
    moved = moved + dot(s.weight, s.by_width, first, last) * strip.width
    moved = moved + dot(s.weight, s.by_width_speed, first, last) * strip.width_speed
    return total + with_value(moved, 0.0)


@inlined
def _own_share(
    process: Process, strip: Strip, node: int, sign: float, place: Jet, speed: Jet
) -> Jet:
    """The factor that solves for the integral's last instant, in which g(t) itself appears."""
    nearest = process.highest_start if sign > 0 else process.lowest_start
    approach = sign / TIMES[node] * (place - nearest) - speed
    weight = last_instant(WEIGHTS[node], 0.5 * WEIGHTS[node] * approach * approach)
    return reciprocal(1.0 - weight * (sign * strip.middle_bend + 0.5 * strip.width_bend))


@inlined
def _early_term(process: Process, target: Target, place: Jet, speed: Jet, offset: Jet) -> Jet:
    """The mean over start points of the density at one straight boundary, times exp(`offset`)."""
    root = math.sqrt(target.time)
    arrival = place - target.time * process.drift
    low = target.sign / root * (arrival - process.lowest_start)
    high = target.sign / root * (arrival - process.highest_start)
    (low_height, low_tail), (high_height, high_tail) = _normal(low, offset), _normal(high, offset)
    between = high_tail - low_tail
    if (value(low) < 0) != (value(high) < 0):
        between = between + target.sign * exponential(offset)
    total = 1 / root * (high_height - low_height) + (target.sign * process.drift - speed) * between
    return target.sign * total * reciprocal(process.highest_start - process.lowest_start)


@inlined
def _normal(x: Jet, offset: Jet) -> tuple[Jet, Jet]:
    """The normal density, and the probability above `x`, less 1 if `x` is negative. Both are
    multiplied by exp(`offset`)."""
    exponent = offset - 0.5 * x * x
    if value(exponent) < -100:
        return constant(0.0), constant(0.0)
    height = 1 / math.sqrt(2 * math.pi) * exponential(exponent)
    ratio = mills_ratio(abs(value(x)))
    tail = value(height) * (-ratio if value(x) < 0 else ratio)
    return height, with_value(tail * offset - value(height) * x, tail)
