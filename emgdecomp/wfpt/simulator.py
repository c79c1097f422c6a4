"""Exact draws from the diffusion model: there is no time step, and so no bias from one.

The process leaves the widest interval that is centred on it, again and again, until it leaves
through a boundary (Tuerlinckx, Maris, Ratcliff and De Boeck, 2001). The time to leave a centred
interval is drawn by Devroye's (2009) alternating series method, tilted by the drift.
"""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from emgdecomp.wfpt.elementary import compiled

_SPLIT = 0.64  # the small-time series alternates below this, and the large-time one above


def simulate(
    v: ArrayLike,
    a: ArrayLike,
    z: ArrayLike,
    t: ArrayLike,
    sv: ArrayLike = 0.0,
    sz: ArrayLike = 0.0,
    st: ArrayLike = 0.0,
    *,
    size: int | tuple[int, ...] = (),
    seed: int | np.random.Generator = 0,
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """`rt` and `upper` of trials with the parameters of `logpdf`, which broadcast with `size`."""
    given = [np.asarray(value, float) for value in (v, a, z, t, sv, sz, st)]
    shape = np.broadcast_shapes(size, *(value.shape for value in given))
    v, a, z, t, sv, sz, st = given
    if not (
        all(np.isfinite(value).all() for value in given)
        and np.all((a > 0) & (z > 0) & (z < 1) & (sv >= 0) & (sz >= 0) & (st >= 0))
    ):
        raise ValueError("a must be positive, z between 0 and 1, and sv, sz and st at least 0")
    rng = np.random.default_rng(seed)
    drift = rng.normal(v * a, sv * a, shape)
    start = rng.uniform(np.maximum(z - sz / 2, 0), np.minimum(z + sz / 2, 1), shape)
    times, upper = _first_passages(np.ravel(drift), np.ravel(start), rng)
    rt = times.reshape(shape) * a**2 + t + st * rng.uniform(-0.5, 0.5, shape)
    return rt, upper.reshape(shape)


@compiled
def _first_passages(
    drift: NDArray[np.float64], start: NDArray[np.float64], rng: np.random.Generator
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Between boundaries at 0 and 1."""
    times, upper = np.zeros(len(drift)), np.empty(len(drift), np.bool_)
    for i in range(len(drift)):
        position = start[i]
        while 1e-12 < position < 1 - 1e-12:
            radius = min(position, 1 - position)
            tilt = drift[i] * radius
            times[i] += radius**2 * _exit_time(abs(tilt), rng)
            position += radius if rng.random() * (1 + math.exp(-2 * tilt)) < 1 else -radius
        upper[i] = position > 0.5
    return times, upper


@compiled
def _exit_time(tilt: float, rng: np.random.Generator) -> float:
    """From the middle of (-1, 1), with drift `tilt`.

    The first term of either series bounds the density: below the split that is an inverse
    Gaussian, drawn whole and refused if it lands above, and above it an exponential.
    """
    rate = math.pi**2 / 8 + tilt**2 / 2
    late_to_early = math.pi / (4 * rate) * math.exp(tilt - rate * _SPLIT)
    while True:
        if rng.random() * (1 + late_to_early) < 1:
            time = _inverse_gaussian(tilt, rng)
            if time > _SPLIT:
                continue
            decay = 2 / time
        else:
            time = _SPLIT + rng.standard_exponential() / rate
            decay = math.pi**2 * time / 2
        # The second term is at most 0.6% of the first, and the fourth is below rounding error.
        chance = rng.random()
        if chance < 0.99 or chance < 1 - 3 * math.exp(-2 * decay) + 5 * math.exp(-6 * decay):
            return time


@compiled
def _inverse_gaussian(tilt: float, rng: np.random.Generator) -> float:
    """The time to travel a distance of 1 (Michael, Schucany and Haas, 1976), also at no drift."""
    half_square = 0.5 * rng.standard_normal() ** 2
    root = 1 / (tilt + half_square + math.sqrt(half_square * (half_square + 2 * tilt)))
    return root if rng.random() * (1 + tilt * root) <= 1 else 1 / (tilt * tilt * root)
