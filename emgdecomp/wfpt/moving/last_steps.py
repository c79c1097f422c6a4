"""Corrections to the trapezoid rule where the solver's integral ends, at the time solved for.

A boundary parts from its tangent as the square of the time u between them. So the integrand is
u^2 times the density just inside a boundary, which falls as u^(-3/2), times something smooth.
"""

import math

import numpy as np

from emgdecomp.wfpt.elementary import inlined
from emgdecomp.wfpt.moving.grid import DECAY, NODES, TIMES, WEIGHTS, Array, times_at
from emgdecomp.wfpt.moving.jets import Jet, value, with_value

CORRECTED = 3
SHORT_STEP = 0.08
"""Up to this, the integrand ends like a square root. Longer steps also span the time that paths
take from one boundary to the other."""
_STEPS = np.arange(CORRECTED + 1.0)
_ZETA = np.array([-0.20788622497735, -0.02548520188983, 0.00851692877785, 0.00444101133548])
"""At -1/2, -3/2, -5/2 and -7/2."""
_NAVOT = np.linalg.solve(np.vander(_STEPS, increasing=True).T, -_ZETA)
"""Weights of f at the last steps, for sqrt(u) f(u) (Navot, 1961)."""
_LAST_INSTANT = float(_NAVOT[0])


def _just_inside(elapsed: Array, far: int) -> Array:
    """The density at a boundary from a point just inside it, or inside the `far` one, per unit of
    that distance and without its long-run decay."""
    u, k = elapsed[..., None], np.arange(1, 7)
    series = math.pi**2 * ((-1) ** (far * (k + 1)) * k**2 * np.exp(-DECAY * (k**2 - 1) * u)).sum(-1)
    u = np.minimum(u, 1.0)
    squares = np.array([[-2, 0, 2], [-1, 1, 3]])[far] ** 2 / u
    images = ((1 - squares) * np.exp(DECAY * u - squares / 2) / np.sqrt(2 * math.pi * u**3)).sum(-1)
    return np.where(elapsed > 0.1, series, (-1) ** far * images)


def _late_factors(nodes: Array, far: int) -> Array:
    """They make the rule exact for that integrand times a polynomial that fades with distance."""

    def integrand(back: Array) -> Array:
        times, slope, _ = times_at((nodes[:, None] - back).ravel())
        elapsed = TIMES[nodes.astype(int), None] - times.reshape(len(nodes), -1)
        shape = elapsed**2 * _just_inside(elapsed, far) * slope.reshape(elapsed.shape)
        return shape[:, None] * back ** _STEPS[:-1, None] * np.exp(-((back / 4) ** 2))

    roots, weights = np.polynomial.legendre.leggauss(64)
    roots = 2.25 * (roots + 1)
    at_nodes = integrand(np.arange(1.0, 21))
    missing = integrand(roots**2) @ (4.5 * roots * weights) - at_nodes.sum(-1)
    return 1 + np.linalg.solve(at_nodes[..., :CORRECTED], missing[..., None])[..., 0]


def _factors() -> Array:
    factors = np.ones((NODES, 2, CORRECTED))
    factors[:, 0] += _NAVOT[1:] / np.sqrt(_STEPS[1:])
    late = np.flatnonzero(WEIGHTS > SHORT_STEP)
    for far in range(2):
        factors[late, far] = _late_factors(late.astype(float), far)
    return factors


FACTORS = _factors()
"""On the weights of the nodes before each: (node, same or other boundary, steps back - 1)."""


@inlined
def last_instant(step: float, rise: Jet) -> Jet:
    """After a short step, the weight of the density there, times the boundary's inward bend.

    While the density still climbs steeply, by a factor of exp(`rise`) a step, all of the integral
    lies within the last step, and the weight tends to Gamma(3/2) / rise^(3/2). The polynomial, a
    least-squares fit, joins that to its usual value to within 0.4%.
    """
    x, gamma = value(rise), math.sqrt(math.pi) / 2
    fit = (gamma / _LAST_INSTANT) ** 4 + x**3 * (116.4 + x * (-15.05 + x * (0.395 + x)))
    slope = x * x * (3 * 116.4 + x * (-4 * 15.05 + x * (5 * 0.395 + 6 * x)))
    weight = gamma * step * math.sqrt(step / (8 * math.pi * math.sqrt(fit)))
    return with_value(-0.25 * weight * slope / fit * rise, weight)
