"""A block of trials, laid out so that each loop over it runs in vector registers.

Inside a block every trial ends at the lower boundary and the boundaries are 1 apart: time is
`u = decision time / a**2`, the start point is `w`, drift is `nu = v * a` and its variance is
`s = (sv * a)**2`.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emgdecomp.wfpt.elementary import inlined

LANES = 32
NEGLIGIBLE = 11.0
"""Both integrals stop where the integrand has fallen by this much on the log scale."""
EDGE_SHARE = 4e-4
"""Keeps the time integral finite in log time when start points reach the boundary."""

_FIELDS = (
    "decision_time v a z sv sz st side "  # the trials, as loaded
    "u_high w_low width nu s valid cutoff time_nodes start_nodes "  # and as planned
    "log_range reference "
    "u q inverse_d c0 c1 c2 span far weight "  # one time node
    "m0 m1 m2 m3 slope0 slope1 "  # its sums over start points
    "total by_log_u by_range by_nu by_s by_low by_high "  # sums over time nodes
    "logp dv da dz dt dsv dsz dst"
)
BLOCK = np.dtype([(name, np.float64, LANES) for name in _FIELDS.split()], align=True)
type Block = Any


@inlined
def load(
    b: Block,
    lane: int,
    rt: float,
    upper: bool,
    parameters: NDArray[np.float64],
    cell: int,
) -> None:
    b.side[lane] = -1.0 if upper else 1.0
    b.v[lane] = parameters[cell, 0]
    b.a[lane] = parameters[cell, 1]
    b.z[lane] = parameters[cell, 2]
    b.decision_time[lane] = rt - parameters[cell, 3]
    b.sv[lane] = parameters[cell, 4]
    b.sz[lane] = parameters[cell, 5]
    b.st[lane] = parameters[cell, 6]


@inlined
def start_range(b: Block, i: int) -> tuple[float, float]:
    """Before it is cut at the boundaries."""
    z = b.z[i] if b.side[i] > 0 else 1 - b.z[i]
    return z - 0.5 * b.sz[i], z + 0.5 * b.sz[i]


@inlined
def normalise(b: Block, i: int) -> None:
    a = b.a[i]
    low, high = start_range(b, i)
    u_high = (b.decision_time[i] + 0.5 * b.st[i]) / (a * a)
    nu, s = b.side[i] * b.v[i] * a, (b.sv[i] * a) ** 2
    valid = (u_high > 1e-12) & (a > 0) & (high > 1e-12) & (low < 1) & (b.z[i] > 0) & (b.z[i] < 1)
    valid &= (b.sv[i] >= 0) & (b.sz[i] >= 0) & (b.st[i] >= 0) & (u_high + abs(nu) + s < 1e12)
    low = max(low, 0.0)
    # Impossible trials are computed as a harmless one, and their result is thrown away.
    b.valid[i] = 1.0 if valid else 0.0
    b.u_high[i] = u_high if valid else 1.0
    b.w_low[i] = low if valid else 0.5
    b.width[i] = min(high, 1.0) - low if valid else 0.0
    b.nu[i] = nu if valid else 0.0
    b.s[i] = s if valid else 0.0


@inlined
def edge_share(b: Block, i: int) -> float:
    return EDGE_SHARE * math.sqrt(b.u_high[i])


@inlined
def nearest_start(b: Block, i: int) -> float:
    return b.w_low[i] + edge_share(b, i) * b.width[i]


@inlined
def time_window(b: Block, i: int) -> tuple[float, float, bool]:
    """Three things about the integral over non-decision time, which ends at `u_high`.

    `st` as a share of the longest decision time; the ratio of the window's ends; and whether it
    starts late, at 1/u = 1/u_high + cutoff/w**2, because nothing arrives before that.
    """
    share = b.st[i] / (b.u_high[i] * b.a[i] ** 2) if b.valid[i] > 0 else 0.0
    cut_ratio = 1 + b.cutoff[i] * b.u_high[i] / nearest_start(b, i) ** 2
    is_cut = (1 - share) * cut_ratio < 1
    return share, cut_ratio if is_cut else 1 / (1 - share), is_cut


@inlined
def start_reach(low: float, nu: float, s: float, u: float) -> tuple[float, float, float]:
    """How far above `low` a start point still matters at time `u`, and two parts of that."""
    past_peak = max(low + nu * u, 0.0)
    radius = math.sqrt(past_peak**2 + 2 * NEGLIGIBLE * u * (1 + s * u))
    return radius - nu * u - low, past_peak, radius
