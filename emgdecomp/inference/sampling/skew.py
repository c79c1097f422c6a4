"""Taking the skew out of single coordinates, such as a spread or a variability near zero."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import PchipInterpolator
from scipy.special import ndtr

from emgdecomp.inference.sampling.chains import LogDensity, Vector

REACH = 2.0
"""Quantiles are matched at the median and this many standard deviations either side."""
NORMAL = np.array([-REACH, 0, REACH])
BATCH_POINTS = np.array([-6, -4, -2.5, -1.25, 0, 1.25, 2.5, 4, 6])
DEPTH = 7.0
"""A profile is followed until the log density has fallen by about this much."""


@dataclass(frozen=True)
class Skew:
    """A smooth, increasing map of some coordinates, with one slope far left and one far right."""

    which: NDArray[np.intp]
    median: Vector
    slope: Vector
    skew: Vector

    def apply(self, coordinates: Vector) -> Vector:
        if not len(self.which):
            return coordinates
        w, moved = coordinates[self.which], coordinates.copy()
        moved[self.which] = self.median + self.slope * (w + self.skew * (np.hypot(1, w) - 1))
        return moved

    def log_density(self, skewed: LogDensity, coordinates: Vector) -> tuple[float, Vector]:
        logp, gradient = skewed(self.apply(coordinates))
        return logp + float(self.pull_back(gradient, coordinates).sum()), gradient

    def pull_back(self, gradient: Vector, coordinates: Vector) -> Vector:
        """Makes `gradient` that by the coordinates, and gives each moved one's log Jacobian."""
        w = coordinates[self.which]
        radius = np.hypot(1, w)
        stretch = 1 + self.skew * w / radius
        bend = self.skew / (stretch * radius**3)
        gradient[self.which] = gradient[self.which] * self.slope * stretch + bend
        return np.log(stretch)

    def from_coordinate(self, first: int) -> "Skew":
        """The same map of the coordinates from that one on."""
        later = self.which >= first
        return Skew(
            self.which[later] - first, self.median[later], self.slope[later], self.skew[later]
        )


def fit_skew(
    log_density: LogDensity,
    size: int,
    which: NDArray[np.intp],
    batches: Sequence[NDArray[np.intp]] = (),
) -> Skew:
    """From the profile of the density along each of those coordinates, through the origin.

    The coordinates in a batch are of unit scale and do not interact, so are profiled together.
    """
    peak = log_density(np.zeros(size))[0]

    def alone(coordinate: int) -> Vector:
        return _follow(lambda x: peak - log_density(x * (np.arange(size) == coordinate))[0])

    def together(batch: NDArray[np.intp]) -> list[Vector]:
        direction = np.isin(np.arange(size), batch)
        slopes = np.array([log_density(x * direction)[1][batch] for x in BATCH_POINTS])
        if not np.isfinite(slopes).all():
            return [NORMAL] * len(batch)
        falls = PchipInterpolator(BATCH_POINTS, -slopes).antiderivative()
        return _quantiles(falls, BATCH_POINTS)

    found = [*map(alone, which), *(one for batch in batches for one in together(batch))]
    low, median, high = np.reshape(found, (-1, 3)).T
    slope = (high - low) / (2 * REACH)
    skew = (high + low - 2 * median) / (2 * slope * (math.hypot(1, REACH) - 1))
    return Skew(np.concatenate([which, *batches]), median, slope, np.clip(skew, -0.75, 0.75))


def _follow(fall: Callable[[float], float]) -> Vector:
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
        return NORMAL
    points = np.array(sorted(falls))
    return _quantiles(PchipInterpolator(points, [[falls[x]] for x in points]), points)[0]


def _quantiles(falls: Callable[[Vector], Vector], points: Vector) -> list[Vector]:
    """`falls` gives a column for each profile."""
    grid = np.linspace(points[0], points[-1], 400)
    profiles = falls(grid)
    masses = np.exp(profiles.min(0) - profiles).cumsum(0)
    return [np.interp(ndtr(NORMAL), mass / mass[-1], grid) for mass in masses.T]
