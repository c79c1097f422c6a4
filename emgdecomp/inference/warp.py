"""Taking the skew out of single coordinates, such as a spread or a variability near zero."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import PchipInterpolator
from scipy.special import ndtr

type Vector = NDArray[np.float64]
type LogDensity = Callable[[Vector], tuple[float, Vector]]

REACH = 2.0
"""Quantiles are matched at the median and this many standard deviations either side."""
DEPTH = 7.0
"""A profile is followed until the log density has fallen by about this much."""


@dataclass(frozen=True)
class Warp:
    """A smooth, increasing map of some coordinates, with one slope far left and one far right."""

    which: NDArray[np.intp]
    median: Vector
    slope: Vector
    skew: Vector

    def apply(self, coordinates: Vector) -> Vector:
        w, moved = coordinates[self.which], coordinates.copy()
        moved[self.which] = self.median + self.slope * (w + self.skew * (np.hypot(1, w) - 1))
        return moved

    def log_density(self, unwarped: LogDensity, coordinates: Vector) -> tuple[float, Vector]:
        logp, gradient = unwarped(self.apply(coordinates))
        w = coordinates[self.which]
        radius = np.hypot(1, w)
        stretch = 1 + self.skew * w / radius
        gradient[self.which] *= self.slope * stretch
        gradient[self.which] += self.skew / (stretch * radius**3)
        return logp + float(np.log(stretch).sum()), gradient


def fit_warp(log_density: LogDensity, size: int, which: NDArray[np.intp]) -> Warp:
    """From the profile of the density along each of those coordinates, through the origin."""
    peak = log_density(np.zeros(size))[0]

    def quantiles(coordinate: int) -> Vector:
        return _quantiles(lambda x: peak - log_density(x * (np.arange(size) == coordinate))[0])

    low, median, high = np.reshape([quantiles(coordinate) for coordinate in which], (-1, 3)).T
    slope = (high - low) / (2 * REACH)
    skew = (high + low - 2 * median) / (2 * slope * (math.hypot(1, REACH) - 1))
    return Warp(which, median, slope, np.clip(skew, -0.75, 0.75))


def _quantiles(fall: Callable[[float], float]) -> Vector:
    falls = {0.0: 0.0}
    for side in (-1.0, 1.0):
        x, step = 0.0, 0.5
        for _ in range(20):
            value = fall(x + side * step)
            if not value < 3 * DEPTH:
                step /= 3
                continue
            rise = value - falls[x]
            x += side * step
            falls[x] = value
            if value > DEPTH:
                break
            step *= 2 if rise < 1 else 1
    if len(falls) < 3:
        return np.array([-REACH, 0, REACH])
    points = np.array(sorted(falls))
    grid = np.linspace(points[0], points[-1], 400)
    profile = PchipInterpolator(points, [falls[x] for x in points])(grid)
    mass = np.exp(profile.min() - profile).cumsum()
    return np.interp(ndtr([-REACH, 0, REACH]), mass / mass[-1], grid)
