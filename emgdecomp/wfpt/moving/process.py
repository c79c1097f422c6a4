"""A row of parameters as driftless noise between two moving boundaries, in units of `a`.

The pulse is subtracted from the boundaries. The constant drift is left out: it only multiplies the
density by a known factor (Girsanov's theorem).
"""

import math
from typing import NamedTuple

from emgdecomp.wfpt.elementary import inlined
from emgdecomp.wfpt.moving.grid import Array
from emgdecomp.wfpt.moving.jets import Jet, constant, part, value, variable, with_value
from emgdecomp.wfpt.moving.special import exponential, reciprocal

PARAMETERS = ("v", "z", "sz", "amplitude", "tau", "collapse", "half_time", "a", "t", "st")
"""The columns of a row. Lane `k + 1` of a jet is the derivative by the `k`th, in units of `a`."""
V, Z, SZ, AMPLITUDE, TAU, COLLAPSE, HALF_TIME, A, T, ST = range(len(PARAMETERS))
POWERS_OF_A = (1.0, 0.0, 0.0, -1.0, -2.0, 0.0, -2.0)
"""What takes each of the first seven to units of `a`."""
NARROWEST_STARTS = 1e-4
"""One formula then serves with and without `sz`. It moves a log density by less than 1e-5."""


class Process(NamedTuple):
    drift: Jet
    lowest_start: Jet
    highest_start: Jet
    amplitude: Jet
    pulse_rate: Jet
    collapse: Jet
    half_time: Jet


class Strip(NamedTuple):
    """The space between the boundaries at one time. Positions count from its first middle."""

    middle: Jet
    middle_speed: Jet
    middle_bend: Jet
    width: Jet
    width_speed: Jet
    width_bend: Jet


@inlined
def is_valid(row: Array) -> bool:
    total = 0.0
    for number in row:
        total += abs(number)
    return (
        total < 1e6
        and min(row[A], row[TAU], row[HALF_TIME]) > 1e-6
        and 0 < row[Z] < 1
        and min(row[SZ], row[ST]) >= 0
        and 0 <= row[COLLAPSE] < 1
    )


@inlined
def _scaled(row: Array, column: int) -> Jet:
    return variable(row[column] * row[A] ** POWERS_OF_A[column], column + 1)


@inlined
def process_of(row: Array) -> Process:
    spread = math.hypot(row[SZ], NARROWEST_STARTS)
    half = 0.5 * with_value(row[SZ] / spread * _scaled(row, SZ), spread)
    centre = _scaled(row, Z) - 0.5
    lowest, highest = centre - half, centre + half
    return Process(
        _scaled(row, V),
        lowest if value(lowest) > -0.5 else constant(-0.5),
        highest if value(highest) < 0.5 else constant(0.5),
        _scaled(row, AMPLITUDE),
        reciprocal(_scaled(row, TAU)),
        _scaled(row, COLLAPSE),
        _scaled(row, HALF_TIME),
    )


@inlined
def strip_at(process: Process, time: float) -> Strip:
    phase = time * process.pulse_rate
    fading = process.amplitude * exponential(1.0 - phase)
    closing = reciprocal(process.half_time + time)
    push, lost = fading * process.pulse_rate, process.collapse * closing
    narrowing = lost * process.half_time * closing
    return Strip(
        -1.0 * fading * phase,
        push * (phase - 1.0),
        push * process.pulse_rate * (2.0 - phase),
        1.0 - time * lost,
        -1.0 * narrowing,
        2.0 * narrowing * closing,
    )


@inlined
def unit_factors(row: Array, factors: Array) -> None:
    """`factors[0]` turns a jet's lanes into derivatives by the parameters as given, and
    `factors[1]` into their parts of the derivative by `a`."""
    for column in range(A):
        factors[0, column] = row[A] ** POWERS_OF_A[column]
        factors[1, column] = POWERS_OF_A[column] * factors[0, column] * row[column] / row[A]


@inlined
def write_slopes(out: Array, at: int, jet: Jet, factors: Array, by_a: float) -> None:
    """Into column `at`, from row 1 on: the derivatives by the parameters up to `a`."""
    for column in range(A):
        slope = part(jet, column + 1)
        out[1 + column, at] = slope * factors[0, column]
        by_a += slope * factors[1, column]
    out[1 + A, at] = by_a
