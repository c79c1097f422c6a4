"""The Savage-Dickey ratio of a sum of coefficients: its prior over its posterior density at 0."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv, ndtr

from emgdecomp.inference.formulas.priors import Prior
from emgdecomp.inference.sampling.diagnostics import mixing

type Array = NDArray[np.float64]
type Terms = Mapping[str, tuple[float, Prior]]
"""The weight and the prior of each coefficient, by its name."""

BANDWIDTH = 0.5
"""In posterior sds. It can be this wide because a normal posterior gives no bias at any width."""
FEWEST_BEYOND = 5
"""With fewer draws on the far side of 0, the density there can only be bounded."""
BLOCKS = 20
ROUGH = 0.08
"""A Monte Carlo error from which users are told of it."""
TAIL_SHARES = np.array([0.0, 0.001, 0.003, 0.01, 0.03])
PRIOR_DRAWS, PRIOR_WINDOW, FEWEST_IN_WINDOW = 1_000_000, 0.02, 100


@dataclass(frozen=True)
class BayesFactor:
    value: float = math.nan
    """For the alternative, against the sum being 0."""
    error: float = math.nan
    """Its Monte Carlo error, as a share of it."""
    is_lower_bound: bool = False
    prior: str = ""
    note: str = ""


def bayes_factor(draws: Array, terms: Terms, constant: float, direction: int = 0) -> BayesFactor:
    """`draws` are of the sum, shaped (chain, draw). A `direction` of 1 or -1 confines its sign."""
    ends = np.array([np.sort(np.multiply(x, prior.support)) for x, prior in terms.values()])
    low, high = ends.sum(0) + constant
    if not low < 0 < high:
        return BayesFactor(note="The tested value lies at or beyond the edge of its prior.")
    density, positive, prior_error, named = _prior_at_zero(terms, constant)
    if direction:
        density /= (positive if direction > 0 else 1 - positive) or math.inf
        named += f", confined to {'positive' if direction > 0 else 'negative'} values"
    if not density:
        return BayesFactor(prior=named, note="The prior all but rules the tested value out.")

    pooled = draws.ravel()
    if min((pooled > 0).sum(), (pooled < 0).sum()) >= FEWEST_BEYOND:
        width = BANDWIDTH * pooled.std()

        def ratio(sample: Array) -> float:
            agreeing = (direction * sample > 0).mean() if direction else 1.0
            return density * agreeing / density_at_zero(sample, width)

        # A jackknife of whole stretches allows for the draws' autocorrelation.
        blocks = np.array_split(np.arange(len(pooled)), BLOCKS)
        without = np.array([ratio(np.delete(pooled, block)) for block in blocks])
        error = math.sqrt(BLOCKS - 1) * without.std() / (value := ratio(pooled))
        error = math.hypot(error, prior_error)
        note = "The Bayes factor is rough. More `draws` under [sampler] would make it precise."
        return BayesFactor(value, error, prior=named, note=note * bool(error > ROUGH))
    if direction * pooled.mean() < 0:
        note = "Nearly all draws have the opposite sign, which leaves too few for a Bayes factor."
        return BayesFactor(prior=named, note=note)
    return BayesFactor(density / _highest_density(draws), is_lower_bound=True, prior=named)


def density_at_zero(draws: Array, width: float) -> float:
    """By local likelihood, with a parabola for the log density and a normal kernel."""
    kernel = np.exp(-0.5 * (draws / width) ** 2)
    mean = np.average(draws, weights=kernel)
    variance = np.average((draws - mean) ** 2, weights=kernel)
    return kernel.mean() * _normal_at_zero(float(mean), math.sqrt(variance))


def _highest_density(draws: Array) -> float:
    """A tail that falls towards 0 is lower there than on average over a stretch up to 0."""
    distances = np.sort(draws.ravel() * np.sign(draws.mean()))
    distances = distances[distances > 0]
    # A tail is only as well explored as the distance from the middle is.
    sizes = mixing(np.stack([draws, np.abs(draws - np.median(draws))], axis=-1))[0]
    effective = min(float(sizes.min()), len(distances))
    ranks = (TAIL_SHARES * len(distances)).astype(int)
    within = 1 + ranks * effective / len(distances)
    most = betaincinv(within, effective - within + 1, 1 - 0.05 / len(ranks))
    return float((most / distances[ranks]).min())


def _prior_at_zero(terms: Terms, constant: float) -> tuple[float, float, float, str]:
    """The density, the probability above 0, the density's relative error, and the prior's name."""
    sources = "; ".join(f"{name} ~ {prior}" for name, (_, prior) in terms.items())
    if all(prior.has_closed_form and prior.family == "Normal" for _, prior in terms.values()):
        mean = constant + sum(x * prior.moments[0] for x, prior in terms.values())
        sd = math.hypot(*(x * prior.moments[1] for x, prior in terms.values()))
        named = f"Normal({round(mean, 12):z.3g}, {sd:.3g}), from {sources}"
        return _normal_at_zero(mean, sd), float(ndtr(mean / sd)), 0.0, named
    rng = np.random.default_rng(0)
    draws = constant + sum(x * prior.draw(PRIOR_DRAWS, rng) for x, prior in terms.values())
    # Not the sd, which a heavy-tailed prior may lack.
    half = PRIOR_WINDOW * np.ptp(np.quantile(draws, [0.16, 0.84])) / 2
    inside = int((np.abs(draws) < half).sum())
    density = inside / (2 * half * PRIOR_DRAWS) * (inside >= FEWEST_IN_WINDOW)
    return density, float(np.mean(draws > 0)), max(inside, 1) ** -0.5, f"implied by {sources}"


def _normal_at_zero(mean: float, sd: float) -> float:
    return math.exp(-0.5 * (mean / sd) ** 2) / (sd * math.sqrt(2 * math.pi))
