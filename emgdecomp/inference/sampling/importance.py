"""Importance sampling of a few weakly dependent unknowns, each of which may be very skewed."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline

from emgdecomp.inference.sampling.covariance import Array

KNOTS = np.array([-6, -4, -2.5, -1.2, 0, 1, 2, 3.2, 4.8])
"""In standard deviations. The logarithm of a spread has a long tail towards 0."""
EDGES = np.linspace(KNOTS[0], KNOTS[-1], 201)
MIDDLES = (EDGES[1:] + EDGES[:-1]) / 2
DEEPEST = 40.0
WIDENING = 0.85
"""The power of the profiles from which draws are proposed, so that their tails are heavier."""


@dataclass(frozen=True)
class Profiles:
    """The density along each axis through `centre`, on a grid in units of `scale`."""

    centre: Array
    scale: Array
    log_density: Array
    """Shaped (unknown, step of the grid)."""

    @classmethod
    def measure(cls, density: Callable[[Array], Array], centre: Array, scale: Array) -> "Profiles":
        """`density` gives the logarithm for each row of points."""
        if not len(centre):
            return cls(centre, scale, np.zeros((0, len(MIDDLES))))
        points = centre + np.diag(scale)[:, None] * KNOTS[:, None]
        found = density(points.reshape(-1, len(centre))).reshape(len(centre), -1)
        # The root of a bell's depth is nearly straight on both sides, so a spline cannot swing.
        depth = np.minimum(found.max(1, keepdims=True) - found, DEEPEST**2)
        rooted = CubicSpline(KNOTS, np.sqrt(depth + 4), axis=1)(MIDDLES)
        return cls(centre, scale, -(np.maximum(rooted, 0) ** 2))

    def moments(self) -> tuple[Array, Array]:
        """Where to measure next. Mass at the end of a grid must not shrink it."""
        mass = self._mass(1.0)
        mean = mass @ MIDDLES
        sd = np.sqrt(np.maximum(mass @ MIDDLES**2 - mean**2, 0))
        return self.centre + self.scale * mean, self.scale * np.fmax(sd, abs(mean) / 3).clip(0.2)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """A Latin hypercube of points, and the log density with which each was proposed."""
        points, log_density = np.empty((count, len(self.centre))), np.zeros(count)
        for k, mass in enumerate(self._mass(WIDENING)):
            shares = (rng.permutation(count) + rng.random(count)) / count
            points[:, k] = np.interp(shares, np.append(0, mass.cumsum()), EDGES)
            log_density += np.log(mass[np.searchsorted(EDGES[1:-1], points[:, k])])
        return self.centre + self.scale * points, log_density

    def _mass(self, power: float) -> Array:
        mass = np.exp(power * (self.log_density - self.log_density.max(1, keepdims=True)))
        return mass / mass.sum(1, keepdims=True)
