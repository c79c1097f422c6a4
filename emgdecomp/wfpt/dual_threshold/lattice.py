"""Nodes for integrating a decision's time against a normal density.

Node k lies at `unit * log(1 + exp(k * STEP))`: evenly spaced where only the normal varies, and
geometrically towards 0, where the decision's density rises. The trapezoid rule on such a lattice
converges exponentially. The nodes move only with `unit`, so the sum has a simple exact gradient,
however the negligible nodes are chosen.
"""

import math

import numpy as np

from emgdecomp.wfpt.elementary import LOG2_E, exp2, inlined, log

STEP = 0.7
UNIT = 2.0
"""In standard deviations of the normal."""
NEGLIGIBLE = 9.5
"""Nodes are left out where the integrand has fallen by this much on the log scale."""


@inlined
def node(k: float) -> tuple[float, float]:
    """Its place and its weight, in units."""
    x = k * STEP
    small = exp2(-LOG2_E * abs(x))
    bend = log(1 + small) if small > 1e-4 else small * (1 - small * (0.5 - small / 3))
    return max(x, 0.0) + bend, STEP * (1.0 if x > 0 else small) / (1 + small)


@inlined
def index_of(place: float) -> float:
    """The inverse of `node`, not rounded."""
    place = max(place, 1e-12)
    return (place + log(1 - exp2(-LOG2_E * place) if place > 1e-4 else place)) / STEP


@inlined
def peak_of(centre: float, variance: float, barrier: float) -> float:
    """Roughly where `exp(-barrier / time)` times a normal density is highest."""
    pull = barrier * variance
    root = exp2(LOG2_E / 3 * log(pull))
    time = centre + root if centre > 0 else math.sqrt(pull / (0.7 * root - centre))
    time -= (time * time * (time - centre) - pull) / (time * (3 * time - 2 * centre))
    return time - (time * time * (time - centre) - pull) / (time * (3 * time - 2 * centre))


@inlined
def nodes_around(
    peak: float, variance: float, barrier: float, unit: float, most: int
) -> tuple[float, float]:
    """The first node that matters, and how many do.

    At a time x, the log integrand is `(x - peak)**2 * (1 / (2 variance) + stiffness / x)` lower.
    """
    stiffness, flat = barrier / (peak * peak), 0.5 / variance
    reach = math.sqrt(NEGLIGIBLE / flat)
    half = 0.5 * NEGLIGIBLE / stiffness
    outer = peak + half + math.sqrt(half * (half + 2 * peak))
    high = peak + math.sqrt(NEGLIGIBLE / (flat + stiffness / min(outer, peak + reach)))
    low = max(peak * peak / outer, peak - reach)
    first, last = np.ceil(index_of(low / unit)), np.floor(index_of(high / unit))
    count = max(last - first + 1, 1.0)
    return first + np.floor(0.5 * max(count - most, 0.0)), min(count, most)
