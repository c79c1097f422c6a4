"""Smooth maps from the real line onto each unknown's range."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

from emgdecomp.inference.ddm.regression import Array
from emgdecomp.wfpt.elementary import compiled


@dataclass(frozen=True)
class Bounds:
    """Exponential within about `scale` of a bound, and linear beyond.

    A logarithm would also bend a posterior that lies far from its bound, and would give one that
    touches it a stiff shoulder, which makes NUTS diverge.
    """

    low: Array
    high: Array
    scale: Array

    def apply(self, free: Array) -> tuple[Array, Array, Array]:
        """The values, their derivatives, and the derivatives of the logarithms of those."""
        return _apply(free, self.low, self.high, self.scale)

    def invert(self, values: Array) -> Array:
        def miss(free: float, i: int) -> float:
            return float(self.apply(np.full(len(values), free))[0][i] - values[i])

        free = values.copy()
        for i in np.flatnonzero(np.isfinite(self.low)):
            free[i] = brentq(miss, -50, 50 + (values[i] - self.low[i]) / self.scale[i], args=(i,))
        return free


@compiled
def _apply(free: Array, low: Array, high: Array, scale: Array) -> tuple[Array, Array, Array]:
    values, slopes, bends = np.empty(len(free)), np.empty(len(free)), np.empty(len(free))
    for i, x in enumerate(free):
        values[i], slopes[i], bends[i] = x, 1.0, 0.0
        if low[i] > -math.inf:
            width = (high[i] - low[i]) / scale[i]
            rising, falling = 1 / (1 + math.exp(-x)), 1 / (1 + math.exp(x - width))
            values[i] = low[i] + scale[i] * (np.logaddexp(0, x) - np.logaddexp(0, x - width))
            slopes[i] = scale[i] * rising * falling * -math.expm1(-width)
            bends[i] = falling - rising
    return values, slopes, bends
