"""The density of a block of trials, and the exact gradient of that value as computed.

For a last crossing after s and a remainder u, the density is the product of the two `series` and

    sqrt(q) exp(q (g0 + g1 T)),  q = 1 / (1 + sv**2 T),  g0 = v D + (sv D)**2 / 2,  g1 = -v**2 / 2

which brings in a normal drift over the distance D. The drift acts for T = s + u, or for s alone if
motor time is independent. That is summed against the normal density of the rest, on a `lattice`.
"""

import math

import numpy as np

from emgdecomp.wfpt.dual_threshold.block import Block
from emgdecomp.wfpt.dual_threshold.lattice import node
from emgdecomp.wfpt.dual_threshold.parameters import gap_of
from emgdecomp.wfpt.dual_threshold.series import exponent_at, last_crossing, remainder
from emgdecomp.wfpt.elementary import LOG2_E, compiled, exp2, inlined, log


@compiled
def integrate(b: Block, nodes: Block, lanes: int) -> None:
    """From the prepared trials, to `logp` and its ten derivatives."""
    most_s = most_u = 0
    for i in range(lanes):
        most_s, most_u = max(most_s, int(b.count_s[i])), max(most_u, int(b.count_u[i]))
    for i in range(lanes):
        _begin(b, i)
    for k in range(most_s):
        n = nodes[k]
        for i in range(lanes):
            _begin_s(b, n, i, k)
    for j in range(most_u):
        for i in range(lanes):
            _begin_u(b, i, j)
        for k in range(most_s):
            n = nodes[k]
            for i in range(lanes):
                _add_pair(b, n, i)
        for i in range(lanes):
            _add_u(b, i)
    for k in range(most_s):
        n = nodes[k]
        for i in range(lanes):
            _add_s(b, n, i)
    for i in range(lanes):
        _finish_decision(b, i)
    for i in range(lanes):
        _finish_residuals(b, i)


@inlined
def _begin(b: Block, i: int) -> None:
    b.total[i] = b.m0[i] = b.m1[i] = b.m2[i] = b.drift_by_log_u[i] = 0.0
    b.e_s[i] = b.e_u[i] = b.e_ss[i] = b.e_su[i] = b.e_uu[i] = 0.0
    b.by_log_s[i] = b.by_log_u[i] = b.by_start[i] = b.by_gap[i] = 0.0


@inlined
def _begin_s(b: Block, n: Block, i: int, k: int) -> None:
    place, weight = node(b.first_s[i] + min(k, b.count_s[i] - 1))
    s = place * b.unit_s[i]
    time, off = s * b.per_s[i], s - b.x[i]
    factor, n.by_log_s[i], n.by_start[i], n.by_gap[i] = last_crossing(time, b.start[i], b.gap[i])
    n.s[i], n.off_s[i], n.total[i] = s, off, 0.0
    n.exponent[i] = exponent_at(time, b.start[i] - b.gap[i]) - 0.5 * b.p_ss[i] * off * off
    n.factor[i] = weight * factor if k < b.count_s[i] else 0.0


@inlined
def _begin_u(b: Block, i: int, j: int) -> None:
    place, weight = node(b.first_u[i] + min(j, b.count_u[i] - 1))
    u = place * b.unit_u[i]
    time, off = u * b.per_u[i], u - b.y[i]
    factor, b.slope[i] = remainder(time)
    b.shift[i], b.off_u[i], b.cross[i] = b.coupling[i] * u, off, -b.p_su[i] * off
    b.exponent[i] = exponent_at(time, 1.0) - 0.5 * b.p_uu[i] * off * off - b.reference[i]
    b.factor[i] = weight * factor if j < b.count_u[i] else 0.0
    b.q0[i] = b.q1[i] = b.q2[i] = b.row_s[i] = 0.0


@inlined
def _add_pair(b: Block, n: Block, i: int) -> None:
    time, off = n.s[i] + b.shift[i], n.off_s[i]
    q = 1 / (1 + b.variance[i] * time)
    exponent = n.exponent[i] + b.exponent[i] + b.cross[i] * off + q * (b.g0[i] + b.g1[i] * time)
    mass = n.factor[i] * b.factor[i] * math.sqrt(q) * exp2(LOG2_E * exponent)
    # Every derivative of the drift's factor is a sum of q**2, T q**2 and (T q)**2.
    damped = mass * q * q
    n.total[i] += mass
    b.row_s[i] += mass * off
    b.q0[i] += damped
    b.q1[i] += damped * time
    b.q2[i] += damped * time * time


@inlined
def _pull(b: Block, i: int) -> float:
    return b.drift[i] + b.variance[i] * b.start[i] * b.a[i]


@inlined
def _add_u(b: Block, i: int) -> None:
    variance, q0, q1, q2, off = b.variance[i], b.q0[i], b.q1[i], b.q2[i], b.off_u[i]
    mass = q0 + variance * (2 * q1 + variance * q2)
    b.total[i] += mass
    b.m0[i] += q0
    b.m1[i] += q1
    b.m2[i] += q2
    b.e_u[i] += mass * off
    b.e_uu[i] += mass * off * off
    b.e_su[i] += b.row_s[i] * off
    b.by_log_u[i] += mass * b.slope[i]
    by_time = -0.5 * (_pull(b, i) ** 2 * q0 + variance * (q0 + variance * q1))
    b.drift_by_log_u[i] += b.shift[i] * by_time


@inlined
def _add_s(b: Block, n: Block, i: int) -> None:
    mass, off = n.total[i], n.off_s[i]
    b.e_s[i] += mass * off
    b.e_ss[i] += mass * off * off
    b.by_log_s[i] += mass * n.by_log_s[i]
    b.by_start[i] += mass * n.by_start[i]
    b.by_gap[i] += mass * n.by_gap[i]


@inlined
def _is_valid(b: Block, i: int) -> bool:
    return (b.valid[i] > 0) & (b.total[i] > 0) & (b.total[i] < 1e250)


@inlined
def _finish_decision(b: Block, i: int) -> None:
    valid, relative, is_dual = _is_valid(b, i), 1 / b.total[i], b.coupling[i] > 0
    a, drift, variance, start = b.a[i], b.drift[i], b.variance[i], b.start[i]
    distance, m0, m1, m2 = start * a, b.m0[i] * relative, b.m1[i] * relative, b.m2[i] * relative
    damping, damped_time = m0 + variance * m1, m1 + variance * m2
    by_distance = _pull(b, i) * damping
    twice_by_variance = distance * (distance * m0 - 2 * drift * m1) + drift**2 * m2 - damped_time
    by_log_per_s, by_log_per_u = 1 + b.by_log_s[i] * relative, 1 + b.by_log_u[i] * relative
    by_gap = b.coupling[i] * (b.by_gap[i] * relative - 2 * by_log_per_u / b.gap[i])
    _, gap_by_m, gap_by_start = gap_of(b.shape[i], start)
    by_start = b.by_start[i] * relative + by_distance * a + by_gap * gap_by_start
    by_y = (b.p_su[i] * b.e_s[i] + b.p_uu[i] * b.e_u[i]) * relative
    by_shape = by_gap * gap_by_m if is_dual else by_y - by_log_per_u / b.shape[i]
    by_a = by_distance * start - 2 * (by_log_per_s + b.coupling[i] * by_log_per_u) / a

    root = math.sqrt(b.p_ss[i] * b.p_uu[i] - b.p_su[i] ** 2) / (2 * math.pi)
    scale = b.unit_s[i] * b.per_s[i] * b.unit_u[i] * b.per_u[i] * root
    b.logp[i] = log(b.total[i] * scale) + b.reference[i] if valid else -np.inf
    b.dv[i] = b.side[i] * (distance * damping - drift * damped_time) if valid else 0.0
    b.da[i] = by_a if valid else 0.0
    b.dz[i] = -b.side[i] * by_start if valid else 0.0
    b.dsv[i] = b.sv[i] * twice_by_variance if valid else 0.0
    b.dshape[i] = by_shape if valid else 0.0
    b.dmotor[i] = -by_y if valid else 0.0


@inlined
def _finish_residuals(b: Block, i: int) -> None:
    valid, relative, variance = _is_valid(b, i), 1 / b.total[i], b.variance[i]
    p_ss, p_su, p_uu, e_su = b.p_ss[i], b.p_su[i], b.p_uu[i], b.e_su[i]
    by_x, by_y = p_ss * b.e_s[i] + p_su * b.e_u[i], p_su * b.e_s[i] + p_uu * b.e_u[i]
    # The nodes move with the precisions. These two would be 0 if the sums were exact.
    drift_by_log_time = -0.5 * (
        _pull(b, i) ** 2 * b.m1[i] + variance * (b.m1[i] + variance * b.m2[i])
    )
    by_log_unit_s = b.total[i] + b.by_log_s[i] + drift_by_log_time - b.drift_by_log_u[i]
    by_log_unit_s -= p_ss * b.e_ss[i] + p_su * e_su + b.x[i] * by_x
    by_log_unit_u = b.total[i] + b.by_log_u[i] + b.drift_by_log_u[i]
    by_log_unit_u -= p_uu * b.e_uu[i] + p_su * e_su + b.y[i] * by_y
    # Minus twice the derivative by the precision matrix.
    ss = (b.e_ss[i] + by_log_unit_s / p_ss) * relative - b.var_s[i]
    uu = (b.e_uu[i] + by_log_unit_u / p_uu) * relative - b.var_u[i]
    su = e_su * relative - b.covariance[i]
    b.dt[i] = -by_x * relative if valid else 0.0
    b.dsd_t[i] = b.sd_t[i] * _form(ss, su, uu, p_ss, p_su) if valid else 0.0
    b.dsd_motor[i] = b.sd_motor[i] * _form(ss, su, uu, p_su, p_uu) if valid else 0.0
    b.dsd_onset[i] = b.sd_onset[i] * _form(ss, su, uu, p_ss - p_su, p_su - p_uu) if valid else 0.0


@inlined
def _form(ss: float, su: float, uu: float, s: float, u: float) -> float:
    return ss * s * s + 2 * su * s * u + uu * u * u
