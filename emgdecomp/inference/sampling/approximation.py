"""Finding the quadratic approximation that the whitening is built on."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize

from emgdecomp.errors import InputError
from emgdecomp.inference.sampling.chains import LogDensity
from emgdecomp.inference.sampling.covariance import Array
from emgdecomp.inference.sampling.whitening import Curvature, Factors, Hierarchy, Point, Whitening

MAX_ROUNDS = 25
FIRST_STEP = 0.003
"""The first differences span this share of a spread, or of a shared unknown's prior sd."""
WEAKEST_DATA = 0.04
"""The least that the data are taken to say about an effect, relative to its prior precision."""
MAX_REFINEMENTS = 10
COLLAPSE = 0.15


@dataclass(frozen=True)
class Average:
    """Of some versions of the log posterior, each taken at its own offset in the coordinates."""

    posteriors: list[LogDensity]
    offsets: Array

    @classmethod
    def over_effects(
        cls, posteriors: list[LogDensity], hierarchy: Hierarchy, rng: np.random.Generator
    ) -> "Average":
        """Every own effect is a standard deviation off, opposite ways in each pair of versions."""
        signs = rng.choice(np.array([-1.0, 1.0]), (len(posteriors) // 2, hierarchy.size))
        signs[:, : len(hierarchy.spreads) + len(hierarchy.shared)] = 0
        return cls(posteriors, np.hstack([signs, -signs]).reshape(len(posteriors), -1))

    def first_pair(self) -> "Average":
        return Average(self.posteriors[:2], self.offsets[:2])

    def log_density(
        self, whitening: Whitening, coordinates: Array, held: Factors | None = None
    ) -> tuple[float, Array]:
        """`held` keeps the spreads where they are."""
        factors = held or whitening.factorise(coordinates)
        logps, gradients = zip(
            *(
                whitening.log_density(posterior, coordinates + offset, factors, bool(held))
                for posterior, offset in zip(self.posteriors, self.offsets, strict=True)
            ),
            strict=True,
        )
        return sum(logps) / len(logps), np.mean(gradients, axis=0)


def first_whitening(posterior: LogDensity, hierarchy: Hierarchy, start: Point) -> Whitening:
    """So narrow that the curvature can be measured in it, whatever the posterior."""
    own_precision = hierarchy.precisions(hierarchy.spread_bounds.apply(start.spreads)[0])[1]
    narrow = Curvature(
        shared=np.diag((0.1 * FIRST_STEP * hierarchy.prior_sd) ** -2.0),
        cross=np.zeros((*start.own.shape, len(start.shared))),
        own=own_precision / FIRST_STEP**2,
    )
    whitening = Whitening(hierarchy, start, narrow)
    if not math.isfinite(whitening.log_density(posterior, np.zeros(hierarchy.size))[0]):
        raise InputError(
            "Some trials are impossible under this model's fixed values and priors. Free t, or "
            'allow contaminants with outliers = "estimate".'
        )
    return _measure(Average([posterior], np.zeros((1, hierarchy.size))), whitening)


def find_peak(posterior: LogDensity, whitening: Whitening, least_gain: float = 0.5) -> Whitening:
    """Alternately climb and measure the curvature, each in the coordinates of the last round."""
    alone = Average([posterior], np.zeros((1, whitening.hierarchy.size)))
    for _ in range(MAX_ROUNDS):
        whitening, gain = _climb(alone, whitening)
        whitening = _measure(alone, whitening)
        if gain < least_gain:
            break
    return whitening


def find_mass(
    ways: Sequence[Callable[[Whitening], Average]], rough: Whitening, start: Point
) -> tuple[Whitening, Average]:
    """Centred where most of the posterior lies, which with many small cells is far from its peak.

    At the peak, hundreds of own effects have soaked up noise that belongs to the variabilities,
    which puts those several standard deviations too low. Averaging over the effects undoes that.

    Noise in an average can make a shared unknown look far narrower than it did at the peak, and
    then feeds on itself. In that case the next of the `ways` to average is tried.
    """
    hierarchy = rough.hierarchy
    # A variability that has fallen to 0 would take many rounds to recover.
    floor = np.where(hierarchy.shared_bounds.power == 2, start.shared / 4, -np.inf)
    centre = replace(rough.centre, shared=np.maximum(rough.centre.shared, floor))
    first = Whitening(hierarchy, centre, rough.curvature)
    narrowest = COLLAPSE * first.shared_sd()
    narrowest[len(narrowest) - hierarchy.absorbed.shape[-1] :] = 0.0
    for average_around in ways:
        whitening = first
        for _ in range(MAX_REFINEMENTS):
            average = average_around(whitening)
            measured = _measure(average.first_pair(), whitening)
            if not (measured.shared_sd() > narrowest).all():
                break
            whitening, gain = _climb(average, measured)
            if gain < 2:
                return whitening, average
        else:
            break
    return whitening, average


def _climb(average: Average, whitening: Whitening) -> tuple[Whitening, float]:
    origin = np.zeros(whitening.hierarchy.size)
    first = -average.log_density(whitening, origin)[0]

    def loss(coordinates: Array) -> tuple[float, Array]:
        logp, gradient = average.log_density(whitening, coordinates)
        if math.isfinite(logp) and np.isfinite(gradient).all():
            return -logp, -gradient
        return first + 1e3, origin

    # The limits keep each round where its curvature still means something.
    n_spreads = len(whitening.hierarchy.spreads)
    limits = [(-5.0, 5.0)] * n_spreads + [(-50.0, 50.0)] * (len(origin) - n_spreads)
    best = minimize(loss, origin, jac=True, bounds=limits, options={"maxiter": 25, "gtol": 0.02})
    h, end = whitening.hierarchy, whitening.locate(best.x)[0]
    spreads, shared = (
        h.spread_bounds.within_reach(end.spreads),
        h.shared_bounds.within_reach(end.shared),
    )
    moved = Whitening(h, Point(spreads, shared, end.own), whitening.curvature)
    return moved, first - best.fun


def _measure(average: Average, whitening: Whitening) -> Whitening:
    h = whitening.hierarchy
    factors = whitening.factorise(np.zeros(h.size))
    shared, cross, own = _whitened_curvature(average, whitening, factors)
    n = len(shared)

    # Back from whitened units, through the own effects' conditional and the shared marginal.
    own = _positive(own)
    response = np.linalg.solve(own, cross)
    shared = _positive(shared - _inner(cross, response))
    own_factor = np.linalg.inv(factors.own_whitener)
    shared_factor = np.linalg.inv(factors.shared_whitener[:n, :n])
    response = factors.own_whitener.mT @ (factors.cross[..., :n] + response @ shared_factor.T)
    own = own_factor @ own @ own_factor.mT
    cross = own @ response
    shared = shared_factor @ shared @ shared_factor.T + _inner(response, cross)

    # Without their priors the matrices must stay positive, however large a spread becomes.
    shared_precision, own_precision = h.precisions(factors.spreads)
    own = _at_least(own - own_precision, WEAKEST_DATA * own_precision.diagonal(0, 1, 2))
    # Jumps are judged one by one, so no noise may tie two of them. The diagonal takes it up.
    stray = own * (h.jumping[..., None] & h.jumping[..., None, :])
    own += _diagonal(np.abs(stray).sum(-1)) - stray
    response = np.linalg.solve(own, cross)
    unexplained = np.diag(h.prior_sd**-2.0)
    rest = shared - shared_precision[:n, :n] - _inner(cross, response)
    unexplained[:n, :n] = _at_least(rest, unexplained.diagonal()[:n] / 2)

    # Measured, the curvature along the absorbed unknowns would drown their priors in its noise.
    response = np.concatenate([response, h.absorbed / whitening.per_power[n:]], axis=-1)
    cross = own @ response
    curvature = Curvature(unexplained + _inner(response, cross), cross, own)
    return Whitening(h, whitening.centre, curvature)


def _whitened_curvature(
    average: Average, whitening: Whitening, factors: Factors
) -> tuple[Array, Array, Array]:
    """The shared, cross and own blocks, without the absorbed unknowns.

    Differences over one standard deviation average out the bumps that single trials make.
    Participants do not interact, so one pair of gradients serves the same effect of them all.
    """
    h = whitening.hierarchy
    present, n = h.own >= 0, len(h.shared) - h.absorbed.shape[-1]

    def difference(direction: Array) -> tuple[Array, Array]:
        for step in 0.25 ** np.arange(8):
            low, high = (
                average.log_density(whitening, side * direction, factors) for side in (-step, step)
            )
            if math.isfinite(low[0] + high[0]) and np.isfinite(low[1] - high[1]).all():
                return h.split((low[1] - high[1]) / (2 * step))[1:]
        return h.split(direction)[1:]

    shared, cross, own = (
        np.eye(n),
        np.zeros((*present.shape, n)),
        _diagonal((~present).astype(float)),
    )
    for k in range(n):
        row, cross[..., k] = difference(1.0 * (np.arange(h.size) == len(h.spreads) + k))
        shared[k] = row[:n]
    for k in range(present.shape[1]):
        chosen = (np.arange(present.shape[1]) == k) & present
        change = difference(np.append(np.zeros(h.size - present.sum()), chosen[present]))[1]
        # A shared time limit lets others' effects reach one who lacks this effect.
        own[..., k] += change * present[:, k, None]
    return shared, cross, own


def _inner(left: Array, right: Array) -> Array:
    """Summed over participants and their effects."""
    return np.tensordot(left, right, ((0, 1), (0, 1)))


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
