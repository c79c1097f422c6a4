"""Smooth maps from the real line onto each unknown's range."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

from emgdecomp.inference.sampling.covariance import Array
from emgdecomp.wfpt.elementary import compiled, inlined

REACH = 5.0


@dataclass(frozen=True)
class Bounds:
    """Linear, but within about `scale` of a bound its slope dies away as a normal tail does.

    A logarithm would also bend a posterior that lies far from its bound, and would give one that
    touches it a long tail and a stiff shoulder, which make NUTS slow and divergent.
    """

    low: Array
    high: Array
    scale: Array
    power: Array
    """The map, and its `scale`, are those of the value to this power."""

    def apply(self, free: Array) -> tuple[Array, Array, Array]:
        """The values, their derivatives, and the derivatives of the logarithms of those."""
        return _apply(free, self.low, self.high, self.scale, self.power)

    def within_reach(self, free: Array) -> Array:
        """Far past a bound the map is flat, and a search that lands there never returns."""
        is_bounded = np.isfinite(self.low)
        width = (
            self.high**self.power - np.where(is_bounded, self.low, 0) ** self.power
        ) / self.scale
        return np.where(is_bounded, np.clip(free, -REACH, width + REACH), free)

    def invert(self, values: Array) -> Array:
        def miss(free: float, i: int) -> float:
            return float(self.apply(np.full(len(values), free))[0][i] - values[i])

        free = values.copy()
        for i in np.flatnonzero(np.isfinite(self.low)):
            free[i] = brentq(
                miss,
                -29,
                50
                + (values[i] - self.low[i])
                * (2 * values[i]) ** (self.power[i] - 1)
                / self.scale[i],
                args=(i,),
            )
        return free


@inlined
def _bell(x: float) -> float:
    return math.exp(-0.5 * x * x) / math.sqrt(2 * math.pi)


@inlined
def _below(x: float) -> float:
    return 0.5 * math.erfc(-x / math.sqrt(2))


@inlined
def _ramp(x: float) -> float:
    return _bell(x) + x * _below(x) if x > -30 else 0.0


@compiled
def _apply(
    free: Array, low: Array, high: Array, scale: Array, power: Array
) -> tuple[Array, Array, Array]:
    values, slopes, bends = np.empty(len(free)), np.empty(len(free)), np.empty(len(free))
    for i, x in enumerate(free):
        values[i], slopes[i], bends[i] = x, 1.0, 0.0
        if low[i] > -math.inf:
            p = power[i]
            width = (high[i] ** p - low[i] ** p) / scale[i]
            slope = _below(min(x, width - x)) - _below(min(x, width - x) - width)
            values[i] = (low[i] ** p + scale[i] * (_ramp(x) - _ramp(x - width))) ** (1 / p)
            slopes[i] = scale[i] * slope / (p * values[i] ** (p - 1))
            bends[i] = (_bell(x) - _bell(x - width)) / slope
            if p != 1:
                bends[i] += (1 - p) * slopes[i] / values[i]
    return values, slopes, bends
