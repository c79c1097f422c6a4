"""How many quadrature nodes each trial needs.

Most trials need three or four in each direction; those just above the shortest non-decision time,
or starting near a boundary, need many more. Each count is linear in a few measures of how much
the integrand varies. `benchmarks/quadrature.py` derives the weights and checks the result.
"""

import math

import numpy as np

from emgdecomp.wfpt.block import LANES, NEGLIGIBLE, Block, nearest_start, normalise, time_window
from emgdecomp.wfpt.elementary import compiled, inlined, log

TIME_WEIGHTS = (4.0, 1.0, 0.0, 1.0, 1.0, 0.0, 0.0, 0.0, 0.0)
START_WEIGHTS = (4.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
type Measures = tuple[float, float, float, float, float, float, float, float, float]


@compiled
def plan(b: Block) -> None:
    """From the loaded trials, to `cutoff`, `time_nodes` and `start_nodes`."""
    for i in range(LANES):
        normalise(b, i)
        b.cutoff[i] = _cutoff(b, i)
        in_time, in_start = measures(b, i)
        valid = b.valid[i] > 0
        b.time_nodes[i] = _count(in_time, TIME_WEIGHTS) if valid & (b.st[i] > 0) else 1.0
        b.start_nodes[i] = _count(in_start, START_WEIGHTS) if b.width[i] > 0 else 1.0


@inlined
def _cutoff(b: Block, i: int) -> float:
    """Where the direct path's exponent is `NEGLIGIBLE` below its peak; see `time_window`."""
    w, nu, s, u = nearest_start(b, i), b.nu[i], b.s[i], b.u_high[i]
    level = max(w + nu * u, 0.0) ** 2 / (u * (1 + s * u)) + 2 * NEGLIGIBLE
    root = math.sqrt(max(level * (level - 4 * w * nu + 4 * w * w * s), 0.0))
    exact = 0.5 * (level - 2 * w * nu + root) - w * w / u
    # In steps, so that it has no derivative; a lower limit spares most trials any step.
    return max(8 * np.ceil(exact / 8), 24.0)


@inlined
def measures(b: Block, i: int) -> tuple[Measures, Measures]:
    """How much the integrand varies over the time window, and over the start points."""
    low, width, nu, s, late = b.w_low[i], b.width[i], b.nu[i], b.s[i], b.u_high[i]
    ratio = time_window(b, i)[1]
    early, middle, length = late / ratio, late / math.sqrt(ratio), log(ratio)
    sharpening = 0.5 * (ratio - 1) / late
    rise = math.sqrt(min(low * low * sharpening, 3 * NEGLIGIBLE))
    far_rise = math.sqrt(min((low + width) ** 2 * sharpening, NEGLIGIBLE))
    fall = math.sqrt((0.5 * nu * nu / (1 + s * early) + 5) * (late - early))
    spread = math.sqrt(s * (late - early) / ((1 + s * early) * (1 + s * late)))
    root = math.sqrt(length)
    in_time = (1.0, root, length, rise, far_rise, fall, fall * root, rise * root, spread)

    centre = low + 0.5 * width
    precision, middle_precision = 1 / (late * (1 + s * late)), 1 / (middle * (1 + s * middle))
    sigmas = min(width * math.sqrt(precision), 9.0)
    middle_sigmas = min(width * math.sqrt(middle_precision), 5.0)
    tilt = math.sqrt(min(abs(centre + nu * late) * width * precision, NEGLIGIBLE))
    middle_tilt = math.sqrt(min(abs(centre + nu * middle) * width * middle_precision, NEGLIGIBLE))
    drift = math.sqrt(min(abs(nu) * width / (1 + s * early), 4 * NEGLIGIBLE))
    bend = min(width * math.sqrt(s / (1 + s * late)), 9.0)
    in_start = (1.0, math.sqrt(width), width, sigmas, middle_sigmas, tilt, middle_tilt, drift, bend)
    return in_time, in_start


@inlined
def _count(x: Measures, w: Measures) -> float:
    first = x[0] * w[0] + x[1] * w[1] + x[2] * w[2] + x[3] * w[3] + x[4] * w[4]
    return max(np.ceil(first + x[5] * w[5] + x[6] * w[6] + x[7] * w[7] + x[8] * w[8]), 2.0)
