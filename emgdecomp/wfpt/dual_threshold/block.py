"""A block of trials, laid out so that each loop over it runs in vector registers.

`s` is the time until the muscle starts and `u` the remainder. `x` and `y` are the values that they
would have if every normal part of PMT and MT were at its mean.
"""

import math
from typing import Any

import numpy as np

from emgdecomp.wfpt.block import LANES
from emgdecomp.wfpt.dual_threshold.lattice import UNIT, nodes_around, peak_of
from emgdecomp.wfpt.dual_threshold.parameters import (
    NO_GAP,
    ROUNDING,
    Array,
    gap_of,
    is_possible,
)
from emgdecomp.wfpt.dual_threshold.series import exponent_at
from emgdecomp.wfpt.elementary import compiled, inlined
from emgdecomp.wfpt.integral import DECAY

MAX_NODES = 64

_FIELDS = (
    "pmt mt side v a z t sv sd_t shape motor sd_motor sd_onset "  # the trials, as loaded
    "valid x y drift variance start gap per_s per_u coupling "  # and as prepared
    "var_s var_u covariance p_ss p_su p_uu g0 g1 "
    "peak_s peak_u unit_s unit_u first_s first_u count_s count_u reference "
    "u shift off_u cross exponent factor slope "  # one node of u
    "q0 q1 q2 row_s "  # its sums over s
    "total m0 m1 m2 e_s e_u e_ss e_su e_uu "  # sums over both
    "by_log_s by_log_u by_start by_gap drift_by_log_u "
    "logp dv da dz dt dsv dsd_t dshape dmotor dsd_motor dsd_onset"
)
BLOCK = np.dtype([(name, np.float64, LANES) for name in _FIELDS.split()], align=True)
_NODE_FIELDS = "s off_s exponent factor by_log_s by_start by_gap total"
NODE = np.dtype([(name, np.float64, LANES) for name in _NODE_FIELDS.split()], align=True)
type Block = Any


@inlined
def load(b: Block, i: int, pmt: float, mt: float, upper: bool, p: Array, cell: int) -> None:
    b.pmt[i], b.mt[i], b.side[i] = pmt, mt, 1.0 if upper else -1.0
    b.v[i], b.a[i], b.z[i], b.t[i] = p[cell, 0], p[cell, 1], p[cell, 2], p[cell, 3]
    b.sv[i], b.sd_t[i], b.shape[i], b.motor[i] = p[cell, 4], p[cell, 5], p[cell, 6], p[cell, 7]
    b.sd_motor[i], b.sd_onset[i] = p[cell, 8], p[cell, 9]


@compiled
def prepare(b: Block, lanes: int, is_dual: bool) -> None:
    """From the loaded trials, to the nodes that each needs."""
    for i in range(lanes):
        _convert(b, i, is_dual)
    for i in range(lanes):
        _find_peak(b, i)
    for i in range(lanes):
        _choose_nodes(b, i)


@inlined
def _convert(b: Block, i: int, is_dual: bool) -> None:
    least_sd = min(min(b.sv[i], b.sd_t[i]), min(b.sd_motor[i], b.sd_onset[i]))
    x, y = b.pmt[i] - b.t[i], b.mt[i] - b.motor[i]
    size = abs(x) + abs(y) + abs(b.v[i]) + b.sv[i] + b.sd_t[i] + b.sd_motor[i] + b.sd_onset[i]
    valid = is_possible(b.a[i], b.z[i], b.shape[i], least_sd, is_dual) & (size < 1e6)
    # Impossible trials are computed as a harmless one, and their result is thrown away.
    a, z, shape = (b.a[i], b.z[i], b.shape[i]) if valid else (1.0, 0.5, 0.5)
    b.valid[i], b.coupling[i] = 1.0 if valid else 0.0, 1.0 if is_dual else 0.0
    b.x[i], b.y[i] = (x, y if is_dual else y + shape) if valid else (1.0, 1.0)
    drift, variance = (b.side[i] * b.v[i], b.sv[i] ** 2) if valid else (0.0, 0.0)
    start = 1 - z if b.side[i] > 0 else z
    gap = gap_of(shape, start)[0] if is_dual else NO_GAP
    b.drift[i], b.variance[i], b.start[i], b.gap[i] = drift, variance, start, gap
    b.per_s[i], b.per_u[i] = 1 / (a * a), 1 / ((gap * a) ** 2 if is_dual else 3 * shape)
    b.g0[i], b.g1[i] = start * a * (drift + 0.5 * variance * start * a), -0.5 * drift * drift

    error = b.sd_onset[i] ** 2 if valid else 0.0
    var_s = ROUNDING**2 + error + (b.sd_t[i] ** 2 if valid else 0.0)
    var_u = ROUNDING**2 + error + (b.sd_motor[i] ** 2 if valid else 0.0)
    inverse = 1 / (var_s * var_u - error * error)
    b.var_s[i], b.var_u[i], b.covariance[i] = var_s, var_u, -error
    b.p_ss[i], b.p_su[i], b.p_uu[i] = var_u * inverse, error * inverse, var_s * inverse


@inlined
def _barriers(b: Block, i: int) -> tuple[float, float]:
    return 0.5 * (b.start[i] - b.gap[i]) ** 2 / b.per_s[i], 0.5 / b.per_u[i]


@inlined
def _find_peak(b: Block, i: int) -> None:
    """Each factor is taken as `exp(-barrier / time - rate * time)`."""
    variance = b.variance[i]
    time = max(b.x[i] + b.coupling[i] * b.y[i], 0.0)
    pull = b.drift[i] + variance * b.start[i] / math.sqrt(b.per_s[i])
    rate = 0.5 * (pull / (1 + variance * time)) ** 2
    rate_s, rate_u = rate + DECAY * b.per_s[i], b.coupling[i] * rate + DECAY * b.per_u[i]
    centre_s = b.x[i] - b.var_s[i] * rate_s - b.covariance[i] * rate_u
    centre_u = b.y[i] - b.var_u[i] * rate_u - b.covariance[i] * rate_s
    barrier_s, barrier_u = _barriers(b, i)
    given_s, given_u = 1 / b.p_uu[i], 1 / b.p_ss[i]
    u = peak_of(centre_u, b.var_u[i], barrier_u)
    s = peak_of(centre_s - b.p_su[i] * given_u * (u - centre_u), given_u, barrier_s)
    u = peak_of(centre_u - b.p_su[i] * given_s * (s - centre_s), given_s, barrier_u)
    s = peak_of(centre_s - b.p_su[i] * given_u * (u - centre_u), given_u, barrier_s)
    b.peak_s[i], b.peak_u[i] = s, u
    b.unit_s[i], b.unit_u[i] = UNIT * math.sqrt(given_u), UNIT * math.sqrt(given_s)


@inlined
def _choose_nodes(b: Block, i: int) -> None:
    s, u = b.peak_s[i], b.peak_u[i]
    barrier_s, barrier_u = _barriers(b, i)
    b.first_s[i], b.count_s[i] = nodes_around(s, b.var_s[i], barrier_s, b.unit_s[i], MAX_NODES)
    b.first_u[i], b.count_u[i] = nodes_around(u, b.var_u[i], barrier_u, b.unit_u[i], MAX_NODES)
    # Sums are kept relative to the peak, so that the far tails keep a finite log density.
    off_s, off_u, time = s - b.x[i], u - b.y[i], s + b.coupling[i] * u
    b.reference[i] = (
        exponent_at(s * b.per_s[i], b.start[i] - b.gap[i])
        + exponent_at(u * b.per_u[i], 1.0)
        + (b.g0[i] + b.g1[i] * time) / (1 + b.variance[i] * time)
        - 0.5 * (b.p_ss[i] * off_s**2 + 2 * b.p_su[i] * off_s * off_u + b.p_uu[i] * off_u**2)
    )
