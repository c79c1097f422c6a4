"""The density of a block of trials, and the exact gradient of that value as computed.

With Gaussian drift, the density of reaching the lower boundary at time u from w is

    (2 pi u**3 d)**-0.5 exp((s w**2 - 2 nu w - nu**2 u) / 2d) sum_k r exp(-r**2 / 2u)

with d = 1 + s u and r = w + 2k. Five images are enough up to `LATE`. From there on only the slowest
mode of the driftless process is left, so the sum is taken at `LATE` and decays at that mode's rate.
Gauss-Legendre rules then average over start points, and over non-decision time in log u.
"""

import math

import numpy as np
from numpy.typing import NDArray

from emgdecomp.wfpt.block import (
    NEGLIGIBLE,
    Block,
    edge_share,
    nearest_start,
    normalise,
    start_range,
    start_reach,
    time_window,
)
from emgdecomp.wfpt.elementary import LOG2_E, compiled, exp2, inlined, log

LATE = 0.78
DECAY = math.pi**2 / 2
LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)
MAX_NODES = 48


def _gauss_legendre() -> NDArray[np.float64]:
    """[n, j] holds node j, and its weight, of the n-point rule on the unit interval."""
    rules = np.zeros((MAX_NODES + 1, MAX_NODES, 2))
    for n in range(1, MAX_NODES + 1):
        nodes, weights = np.polynomial.legendre.leggauss(n)
        rules[n, :n] = np.column_stack([nodes + 1, weights]) / 2
    return rules


RULES = _gauss_legendre()


@compiled
def integrate(b: Block, lanes: int, time_nodes: int, start_nodes: int) -> None:
    """From the loaded trials and their `cutoff`, to `logp` and its seven derivatives."""
    for i in range(lanes):
        _begin(b, i)
    for j in range(time_nodes):
        position, weight = RULES[time_nodes, j, 0], RULES[time_nodes, j, 1]
        for i in range(lanes):
            _begin_time_node(b, i, position, weight)
        for k in range(start_nodes):
            place, share = RULES[start_nodes, k, 0], RULES[start_nodes, k, 1]
            for i in range(lanes):
                _add_start_node(b, i, place, share)
        for i in range(lanes):
            _add_time_node(b, i, position)
    for i in range(lanes):
        _finish(b, i)


@inlined
def _peak_exponent(b: Block, i: int, u: float) -> float:
    nu, s = b.nu[i], b.s[i]
    w = min(max(-nu * u, b.w_low[i]), b.w_low[i] + b.width[i])
    return -((w + nu * u) ** 2) / (2 * u * (1 + s * u)) - DECAY * max(u - LATE, 0.0)


@inlined
def _begin(b: Block, i: int) -> None:
    normalise(b, i)
    ratio = time_window(b, i)[1]
    b.log_range[i] = log(ratio)
    # Sums are kept relative to this, so that the far tails keep a finite log density.
    u = b.u_high[i]
    b.reference[i] = max(_peak_exponent(b, i, u), _peak_exponent(b, i, u / ratio))
    b.total[i] = b.by_log_u[i] = b.by_range[i] = b.by_nu[i] = b.by_s[i] = 0.0
    b.by_low[i] = b.by_high[i] = 0.0


@inlined
def _begin_time_node(b: Block, i: int, position: float, weight: float) -> None:
    nu, s = b.nu[i], b.s[i]
    shrink = exp2(-LOG2_E * b.log_range[i] * position)
    u = b.u_high[i] * shrink
    early, d = min(u, LATE), 1 + s * u
    inverse = 1 / (early * d)
    q, inverse_d = inverse * d, inverse * early
    reach = start_reach(b.w_low[i], nu, s, u)[0]
    covered = reach / b.width[i] if reach < b.width[i] else 1.0
    b.u[i], b.q[i], b.inverse_d[i] = u, q, inverse_d
    b.span[i] = min(reach, b.width[i])
    b.weight[i] = weight * shrink * covered * q * math.sqrt(inverse)
    # The exponent of the direct path, as a polynomial in w, to base 2.
    b.c0[i] = LOG2_E * (-0.5 * nu * nu * u * inverse_d - DECAY * (u - early) - b.reference[i])
    b.c1[i] = -LOG2_E * nu * inverse_d
    b.c2[i] = 0.5 * LOG2_E * (s * inverse_d - q)
    b.far[i] = exp2(-2 * LOG2_E * q) ** 2
    b.m0[i] = b.m1[i] = b.m2[i] = b.m3[i] = b.slope0[i] = b.slope1[i] = 0.0


@inlined
def _add_start_node(b: Block, i: int, place: float, share: float) -> None:
    w, q, far = b.w_low[i] + b.span[i] * place, b.q[i], b.far[i]
    direct = share * exp2(b.c0[i] + w * (b.c1[i] + w * b.c2[i]))
    # The images at w - 2 and w + 2, then at w - 4 and w + 4, relative to the direct path.
    below = exp2(2 * LOG2_E * q * (w - 1))
    above = far / below
    sum2, difference2 = above + below, above - below
    sum4, difference4 = far * (above * above + below * below), far * sum2 * difference2
    # Sums over the images of r**0 to r**3, from their moments about w.
    r0 = 1 + sum2 + sum4
    k1, k2, k3 = (
        2 * difference2 + 4 * difference4,
        4 * sum2 + 16 * sum4,
        8 * difference2 + 64 * difference4,
    )
    r1, cross = w * r0 + k1, w * k1 + k2
    r2 = w * r1 + cross
    r3 = w * (r2 + cross + k2) + k3
    value = direct * r1
    slope = direct * (r0 - q * r2) + value * b.inverse_d[i] * (b.s[i] * w - b.nu[i])
    b.m0[i] += value
    b.m1[i] += value * w
    b.m2[i] += value * w * w
    b.m3[i] += direct * r3
    b.slope0[i] += slope
    b.slope1[i] += slope * place


@inlined
def _add_time_node(b: Block, i: int, position: float) -> None:
    nu, s, u, q, inverse_d = b.nu[i], b.s[i], b.u[i], b.q[i], b.inverse_d[i]
    weight, width = b.weight[i], b.width[i]
    m0, m1, m2 = weight * b.m0[i], weight * b.m1[i], weight * b.m2[i]
    travel, half_square = nu * u, 0.5 * inverse_d * inverse_d
    by_nu = -inverse_d * (m1 + travel * m0)
    by_s = half_square * (m2 + travel * (2 * m1 + travel * m0)) - 0.5 * u * inverse_d * m0
    by_u = -half_square * (s * (s * m2 - 2 * nu * m1) + nu * nu * m0) - 0.5 * s * inverse_d * m0
    by_u += q * (0.5 * q * weight * b.m3[i] - 1.5 * m0) if u < LATE else -DECAY * m0
    # Where start points were cut short, the nodes move with the cut and not with the width.
    reach, past_peak, radius = start_reach(b.w_low[i], nu, s, u)
    is_cut = reach < width
    by_span = weight * b.slope1[i]
    by_reach = by_span + m0 / reach if is_cut else 0.0
    by_width = -m0 / width if is_cut else by_span
    by_peak, by_variance = by_reach * (past_peak / radius - 1), by_reach * NEGLIGIBLE / radius
    by_u += by_peak * nu + by_variance * (1 + 2 * s * u)
    b.total[i] += m0
    b.by_log_u[i] += u * by_u
    b.by_range[i] -= position * (m0 + u * by_u)
    b.by_nu[i] += by_nu + by_peak * u
    b.by_s[i] += by_s + by_variance * u * u
    b.by_low[i] += weight * b.slope0[i] - by_width + by_peak
    b.by_high[i] += by_width


@inlined
def _finish(b: Block, i: int) -> None:
    a, log_range = b.a[i], b.log_range[i]
    valid = (b.valid[i] > 0) & (b.total[i] > 0) & (b.total[i] < 1e300)
    relative = 1 / b.total[i]
    share, ratio, is_cut = time_window(b, i)
    by_range = b.by_range[i] * relative
    # The window's length in log time over its length in time, with a series as both near zero.
    is_short = (share < 1e-3) & ~is_cut
    stretch = 1 + share * (1 / 2 + share * (1 / 3 + share / 4)) if is_short else log_range / share
    by_stretch = (
        1 / 2 + share * (5 / 12 + share * 3 / 8) if is_short else (ratio / stretch - 1) / share
    )
    by_share = -1 / share if is_cut else by_range * ratio + by_stretch
    by_log_cut = (by_range + 1 / log_range) * (1 - 1 / ratio) if is_cut else 0.0

    by_nearest, edge = -2 * by_log_cut / nearest_start(b, i), edge_share(b, i)
    by_log_u = b.by_log_u[i] * relative + by_log_cut + 0.5 * by_nearest * edge * b.width[i]
    per_second = 1 / (b.u_high[i] * a * a)
    by_time = (by_log_u - by_share * share) * per_second
    low, high = start_range(b, i)
    by_low = b.by_low[i] * relative + by_nearest * (1 - edge) if low > 0 else 0.0
    by_high = b.by_high[i] * relative + by_nearest * edge if high < 1 else 0.0
    by_nu, by_s = b.by_nu[i] * relative, b.by_s[i] * relative

    logp = log(b.total[i] * stretch / (a * a)) + b.reference[i] - LOG_SQRT_2PI
    b.logp[i] = logp if valid else -np.inf
    b.dv[i] = by_nu * b.side[i] * a if valid else 0.0
    b.da[i] = (by_nu * b.nu[i] + 2 * (by_s * b.s[i] - by_log_u - 1)) / a if valid else 0.0
    b.dz[i] = b.side[i] * (by_low + by_high) if valid else 0.0
    b.dt[i] = -by_time if valid else 0.0
    b.dsv[i] = 2 * by_s * b.sv[i] * a * a if valid else 0.0
    b.dsz[i] = 0.5 * (by_high - by_low) if valid else 0.0
    b.dst[i] = 0.5 * by_time + by_share * per_second if valid else 0.0
