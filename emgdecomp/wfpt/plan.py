"""How many quadrature nodes each trial needs.

Most trials need three or four in each direction; those just above the shortest non-decision time,
or starting near a boundary, need many more. Each count grows as the root of a weighted sum of
measures of how much the integrand varies. `benchmarks/quadrature.py` derives the weights and checks
the result.
"""

import math

import numpy as np

from emgdecomp.wfpt.block import LANES, NEGLIGIBLE, Block, nearest_start, normalise, time_window
from emgdecomp.wfpt.elementary import compiled, dot, inlined, log

BASE = 0.8
TIME_WEIGHTS = (0.274, 0.235, 0.092, 0.375, 0.187, 0.243, 0.511, 0.326, 0.628, 6.708, 0.364, 0.284)
START_WEIGHTS = (0.193, 0.742, 1.199, 0.751, 0.881, 5.747, 0.705, 1.214)
type Measures = tuple[float, ...]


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
    ratio, centre = time_window(b, i)[1], low + 0.5 * width
    early, length = late / ratio, log(ratio)
    damp_early, damp_late = 1 / (1 + s * early), 1 / (1 + s * late)
    sharpening = 0.5 * (ratio - 1) / late
    rise = min(low * low * sharpening, 3 * NEGLIGIBLE)
    fall = (0.5 * nu * nu * damp_early + 5) * (late - early)
    net_fall = (0.5 * nu * nu * damp_early * damp_late + 5) * (late - early)
    in_time = (
        length,
        length**2,
        length**3,
        rise,
        min((low + width) ** 2 * sharpening, NEGLIGIBLE),
        fall,
        length * fall,
        length**2 * net_fall,
        abs(rise - net_fall),
        length * (damp_early - damp_late),
        length * abs(nu * centre) * damp_late,
        length**2 * s * low * low,
    )
    busiest = min(max(low * low / 3, early), late)
    in_start = (
        width**2,
        min(width**2 / (busiest * (1 + s * busiest)), 2 * NEGLIGIBLE),
        min(abs(centre / late + nu) * width * damp_late, NEGLIGIBLE),
        min(abs(nu) * width * damp_late, 4 * NEGLIGIBLE),
        min(max(-nu, 0.0) * width * damp_late, 4 * NEGLIGIBLE),
        width**2 * s * damp_early,
        width / centre,
        width / (1 - centre),
    )
    return in_time, in_start


@inlined
def _count(measured: Measures, weights: Measures) -> float:
    return max(np.ceil(BASE + math.sqrt(abs(dot(measured, weights)))), 2.0)
