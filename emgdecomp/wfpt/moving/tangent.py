"""The passage density between the two straight lines that touch the boundaries at one time.

It is known in closed form (Anderson, 1960): a sum over mirror images for short times, and a sine
series for long ones. Both are continued to sources that lie outside the lines.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from emgdecomp.wfpt.elementary import compiled, inlined
from emgdecomp.wfpt.moving.grid import DECAY, NODES, STARTS, fields
from emgdecomp.wfpt.moving.jets import LANES
from emgdecomp.wfpt.moving.special import exp, sine_and_cosine

type Sources = Any

_SIZE = STARTS + 2 * NODES + LANES
SOURCES = np.dtype(
    fields((_SIZE, LANES), "mass", "moment")
    + fields(_SIZE, "time", "position", "weight", "scale", "remoteness")
    + fields(_SIZE, "density", "by_gap", "by_speed", "by_width", "by_width_speed")
)
"""Where paths set out from: the start points, then the lower and the upper boundary at each node.

`mass` is multiplied by exp(`scale`), and `weight` is its value. `moment` is that weight times the
derivatives of `position`, with the weight itself as its value. The last five are results.
"""
SERIES_FROM = 0.1
"""In squared widths. There, two images and six sines agree to 1e-8."""


class Target(NamedTuple):
    """One boundary at one time."""

    time: float
    sign: float
    """1 for the upper boundary and -1 for the lower."""
    position: float
    speed: float
    """Outwards."""
    width: float
    width_speed: float
    scale: float
    """The densities are multiplied by exp(`scale`), which keeps them near 1."""


@inlined
def is_long_ago(target: Target, time: float) -> bool:
    elapsed = target.time - time
    return elapsed > SERIES_FROM * target.width * (target.width - target.width_speed * elapsed)


@inlined
def _whole_vectors(first: int, last: int) -> range:
    """Spare lanes cost less than a scalar remainder. They overwrite the results that follow."""
    return range(np.uint64(first), np.uint64(first + (last - first + LANES - 1) // LANES * LANES))


@compiled
def by_images(s: Sources, first: int, last: int, target: Target, mirrored: float) -> None:
    """With `mirrored` at 0 instead of 1, the other boundary is ignored."""
    time, sign, position, speed, width, width_speed, scale = target
    for k in _whole_vectors(first, last):
        elapsed = time - s.time[k]
        rate = 1 / elapsed
        gap = sign * (position - s.position[k])
        distance, span = gap - speed * elapsed, width - width_speed * elapsed
        side = 1.0 if distance > 0 else -1.0
        height = rate * math.sqrt(rate / (2 * math.pi))
        exponent = scale - s.scale[k] - 0.5 * gap * gap * rate
        detour = 2 * rate * (span - side * distance)
        direct = height * exp(exponent)
        image = mirrored * height * exp(exponent - width * detour)
        reflected = (distance - 2 * side * span) * image
        density = distance * direct + reflected
        by_distance = direct + image + 2 * side * width * rate * reflected
        by_span = -2 * (side * image + width * rate * reflected)
        s.density[k] = density
        s.by_gap[k] = by_distance - density * gap * rate
        s.by_speed[k] = -elapsed * by_distance
        s.by_width[k] = by_span - detour * reflected
        s.by_width_speed[k] = -elapsed * by_span


@inlined
def _sine_series(share: float, age: float) -> tuple[float, float, float]:
    """The density in a strip of width 1, over pi exp(-DECAY age), and its two derivatives."""
    s1, c1 = sine_and_cosine(share)
    twice = 2 * c1
    s2, c2 = twice * s1, twice * c1 - 1
    s3, c3 = twice * s2 - s1, twice * c2 - c1
    s4, c4 = twice * s3 - s2, twice * c3 - c2
    s5, c5 = twice * s4 - s3, twice * c4 - c3
    s6, c6 = twice * s5 - s4, twice * c5 - c4
    q = exp(-DECAY * (age if age < 2.5 else 2.5))  # or its powers turn subnormal
    q2 = q * q
    q3 = q2 * q
    q5 = q3 * q2
    q8 = q5 * q3
    q15 = q8 * q5 * q2
    q24 = q15 * q8 * q
    q35 = q24 * q8 * q3
    s2, s3, s4, s5, s6 = s2 * q3, s3 * q8, s4 * q15, s5 * q24, s6 * q35
    return (
        s1 + 2 * s2 + 3 * s3 + 4 * s4 + 5 * s5 + 6 * s6,
        math.pi * (c1 + 4 * c2 * q3 + 9 * c3 * q8 + 16 * c4 * q15 + 25 * c5 * q24 + 36 * c6 * q35),
        -DECAY * (s1 + 8 * s2 + 27 * s3 + 64 * s4 + 125 * s5 + 216 * s6),
    )


@compiled
def by_series(s: Sources, first: int, last: int, target: Target) -> None:
    time, sign, position, speed, width, width_speed, scale = target
    per_width = 1 / width
    for k in _whole_vectors(first, last):
        elapsed = time - s.time[k]
        gap = sign * (position - s.position[k])
        distance, per_span = gap - speed * elapsed, 1 / (width - width_speed * elapsed)
        share, age = distance * per_span, elapsed * per_span * per_width
        series, by_share, by_age = _sine_series(share, age)
        tilt = 0.5 * (distance * share * width_speed - speed * (distance + gap))
        height = math.pi * per_width * math.sqrt(per_width * per_span)
        height *= exp(scale - s.scale[k] + tilt - DECAY * age)
        density, by_share, aging = height * series, height * by_share, height * by_age * age
        by_gap = by_share * per_span + density * (share * width_speed - speed)
        by_span = -per_span * (by_share * share + aging + 0.5 * density)
        by_span -= 0.5 * density * share * share * width_speed
        s.density[k] = density
        s.by_gap[k] = by_gap
        s.by_speed[k] = -density * gap - elapsed * by_gap
        s.by_width[k] = by_span - per_width * (aging + 1.5 * density)
        s.by_width_speed[k] = 0.5 * density * distance * share - elapsed * by_span
