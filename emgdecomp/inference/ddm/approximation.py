"""Finding the quadratic approximation that the transport is built on."""

import math

import numpy as np
from scipy.optimize import minimize

from emgdecomp.errors import InputError
from emgdecomp.inference.ddm.regression import Array
from emgdecomp.inference.ddm.transport import Curvature, Hierarchy, Point, Transport
from emgdecomp.inference.pymc_target import LogDensity

MAX_ROUNDS = 15
FIRST_STEP = 0.003
"""The first differences span this share of a spread, or of a shared unknown's widest sd."""
WEAKEST_DATA = 0.04
"""The least that the data are taken to say about an effect, relative to its prior precision."""


def approximate(posterior: LogDensity, hierarchy: Hierarchy, start: Point) -> Transport:
    """Alternately measure the curvature and climb, each in the coordinates of the last round."""
    own_precision = hierarchy.precisions(hierarchy.spread_bounds.apply(start.spreads)[0])[1]
    narrow = Curvature(
        shared=np.diag((0.1 * FIRST_STEP * hierarchy.widest) ** -2.0),
        cross=np.zeros((*start.own.shape, len(start.shared))),
        own=_diagonal(own_precision / FIRST_STEP**2),
    )
    transport = Transport(hierarchy, start, narrow)
    if not math.isfinite(transport.log_density(posterior, np.zeros(hierarchy.size))[0]):
        raise InputError(
            "Some trials are impossible under this model's fixed values and priors. Free t, or "
            'allow contaminants with outliers = "estimate".'
        )
    gains = [math.inf]
    for _ in range(MAX_ROUNDS):
        transport, gain = _climb(posterior, _measure(posterior, transport))
        gains.append(gain)
        if sum(gains[-2:]) < 1:
            break
    return _measure(posterior, transport)


def _climb(posterior: LogDensity, transport: Transport) -> tuple[Transport, float]:
    origin = np.zeros(transport.hierarchy.size)
    first = -transport.log_density(posterior, origin)[0]

    def loss(coordinates: Array) -> tuple[float, Array]:
        logp, gradient = transport.log_density(posterior, coordinates)
        if math.isfinite(logp) and np.isfinite(gradient).all():
            return -logp, -gradient
        return first + 1e3, origin

    # The limits keep each round where its curvature still means something.
    n_spreads = len(transport.hierarchy.spreads)
    limits = [(-5.0, 5.0)] * n_spreads + [(-200.0, 200.0)] * (len(origin) - n_spreads)
    best = minimize(loss, origin, jac=True, bounds=limits, options={"maxiter": 25, "gtol": 0.02})
    centre = transport.locate(best.x)[0]
    moved = Transport(transport.hierarchy, centre, transport.curvature)
    return moved, first - best.fun


def _measure(posterior: LogDensity, transport: Transport) -> Transport:
    """Differences over one standard deviation average out the bumps that single trials make.

    Participants do not interact, so one pair of gradients serves the same effect of them all.
    """
    h = transport.hierarchy
    factors = transport.factorise(np.zeros(h.size))
    present = h.own >= 0

    def difference(direction: Array) -> tuple[Array, Array]:
        for step in 0.25 ** np.arange(8):
            low, high = (
                transport.log_density(posterior, s * direction, factors) for s in (-step, step)
            )
            if math.isfinite(low[0] + high[0]) and np.isfinite(low[1] - high[1]).all():
                return h.split((low[1] - high[1]) / (2 * step))[1:]
        return h.split(direction)[1:]

    shared, cross, own = (
        np.eye(len(h.shared)),
        np.zeros(factors.cross.shape),
        _diagonal(1.0 * ~present),
    )
    for k in range(len(h.shared)):
        shared[k], cross[:, :, k] = difference(1.0 * (np.arange(h.size) == len(h.spreads) + k))
    for k in range(present.shape[1]):
        chosen = (np.arange(present.shape[1]) == k) & present
        own[:, :, k] += difference(np.append(np.zeros(h.size - present.sum()), chosen[present]))[1]

    # Back from whitened units, through the own effects' conditional and the shared marginal.
    own = _positive(own)
    response = np.linalg.solve(own, cross)
    shared = _positive(shared - np.tensordot(cross, response, ((0, 1), (0, 1))))
    own_factor, shared_factor = (
        np.linalg.inv(factors.own_whitener),
        np.linalg.inv(factors.shared_whitener),
    )
    response = factors.own_whitener.mT @ (factors.cross + response @ shared_factor.T)
    own = own_factor @ own @ own_factor.mT
    cross = own @ response
    shared = shared_factor @ shared @ shared_factor.T + np.tensordot(
        response, cross, ((0, 1), (0, 1))
    )

    # Without their priors the matrices must stay positive, however large a spread becomes.
    shared_precision, own_precision = h.precisions(factors.spreads)
    own = _at_least(own - _diagonal(own_precision), WEAKEST_DATA * own_precision)
    explained = np.tensordot(cross, np.linalg.solve(own, cross), ((0, 1), (0, 1)))
    shared = explained + _at_least(shared - np.diag(shared_precision) - explained, h.widest**-2.0)
    return Transport(h, transport.centre, Curvature(shared, cross, own))


def _diagonal(values: Array) -> Array:
    return values[..., None] * np.eye(values.shape[-1])


def _positive(matrices: Array) -> Array:
    values, vectors = np.linalg.eigh((matrices + matrices.mT) / 2)
    return (vectors * np.maximum(np.abs(values), 1e-9)[..., None, :]) @ vectors.mT


def _at_least(matrices: Array, floor: Array) -> Array:
    """Raise each matrix just enough to exceed the diagonal matrix `floor`."""
    scale = np.sqrt(floor[..., None] * floor[..., None, :])
    values, vectors = np.linalg.eigh(matrices / scale)
    return (vectors * np.maximum(values, 1)[..., None, :]) @ vectors.mT * scale
