"""The two driftless factors of the density, with the boundaries 1 apart.

Each is `factor * exp(exponent)`, so that the far tails stay finite. Images give it up to `LATE`;
from there on only the slowest mode is left.
"""

import math

from emgdecomp.wfpt.elementary import LOG2_E, exp2, inlined
from emgdecomp.wfpt.integral import DECAY, LATE

INVERSE_SQRT_2PI = 1 / math.sqrt(2 * math.pi)
TINY = 2.0**-150


@inlined
def exponent_at(time: float, distance: float) -> float:
    early = min(time, LATE)
    return -0.5 * distance * distance / early - DECAY * (time - early)


@inlined
def last_crossing(time: float, start: float, gap: float) -> tuple[float, float, float, float]:
    """The density of last being `gap` from a boundary, on the way to it from `start` away.

    Returns the factor of `exponent_at(time, start - gap)`, and the log density's derivatives by
    log time, by `start` and by `gap`.
    """
    q = 1 / min(time, LATE)
    rate = -2 * LOG2_E * q
    far = exp2(rate) ** 2
    direct, mirrored = start - gap, start + gap
    below = exp2(rate * (1 - direct))
    above = max(far / below, TINY)
    plus = _moments(direct, 1.0, below, above, far * below * below, far * above * above)
    first, below = exp2(rate * start * gap), exp2(rate * (1 - start) * (1 - gap))
    step_down, step_up = far * below / first, max(far * first / below, TINY)
    above = first * step_up
    minus = _moments(mirrored, first, below, above, below * step_down, above * step_up * far)
    total = plus[0] - minus[0]
    relative = q / total
    by_log_time = 0.5 * (relative * (plus[2] - minus[2]) - 1) if time < LATE else -DECAY * time
    factor = 0.5 * INVERSE_SQRT_2PI * math.sqrt(q) * total / gap
    by_gap = relative * (plus[1] + minus[1]) - 1 / gap
    return factor, by_log_time, relative * (minus[1] - plus[1]), by_gap


@inlined
def _moments(
    r: float, here: float, below: float, above: float, far_below: float, far_above: float
) -> tuple[float, float, float]:
    """Sums of r**0, r and r**2 over images at r, r -+ 2 and r -+ 4 that have those weights."""
    total = here + below + above + far_below + far_above
    first = 2 * (above - below) + 4 * (far_above - far_below)
    second = 4 * (above + below) + 16 * (far_above + far_below)
    return total, r * total + first, r * (r * total + 2 * first) + second


@inlined
def remainder(time: float) -> tuple[float, float]:
    """The density of the time to cover a distance of 1 without ever returning. Its mean is 1/3.

    Returns the factor of `exponent_at(time, 1)`, and the log density's derivative by log time.
    """
    q = 1 / min(time, LATE)
    second = exp2(-4 * LOG2_E * q)
    third = second * second * second
    total = q - 1 + second * (9 * q - 1) + third * (25 * q - 1)
    slope = q * (q - 3 + 9 * second * (9 * q - 3) + 25 * third * (25 * q - 3))
    by_log_time = 0.5 * slope / total - 1.5 if time < LATE else -DECAY * time
    return 2 * INVERSE_SQRT_2PI * q * math.sqrt(q) * total, by_log_time
