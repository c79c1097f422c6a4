"""Draws from either account, without a time step.

Given the drift v and the response, the last crossing and the remainder are independent. Their
Laplace transforms are ratios of terms sinh(L sqrt(v**2 + 2 x)), for lengths L. Such a term is a
product over the rates ((k pi / L)**2 + v**2) / 2, so each time is a sum of exponential times with
those rates. A term in the numerator pairs off with the rates below its own, and gives each of those
times a chance of being 0. The first `TERMS` are drawn, and one gamma variable with the mean and
variance of all the others: for `a` = 1, those have a standard deviation of 3 ms or less.
"""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from emgdecomp.wfpt.dual_threshold.parameters import (
    N_PARAMETERS,
    ROUNDING,
    Array,
    gap_of,
    is_possible,
)
from emgdecomp.wfpt.elementary import compiled, inlined

TERMS, REMAINDER_TERMS = 12, 5


def simulate(
    parameters: ArrayLike,
    *,
    is_dual: bool = True,
    size: int | tuple[int, ...] = (),
    seed: int | np.random.Generator = 0,
) -> tuple[Array, Array, NDArray[np.bool_]]:
    """`pmt`, `mt` and `upper` of trials. The parameters are those of `logpdf_and_gradient`."""
    values = np.asarray(parameters, float)
    if values.shape[-1:] != (N_PARAMETERS,) or not np.isfinite(values).all():
        raise ValueError(f"the last axis of parameters must hold {N_PARAMETERS} finite values")
    shape = np.broadcast_shapes(size, values.shape[:-1])
    rows = np.array(np.broadcast_to(values, (*shape, N_PARAMETERS)), order="C")
    pmt, mt, upper = draw(rows.reshape(-1, N_PARAMETERS), is_dual, np.random.default_rng(seed))
    if np.isnan(pmt).any():
        raise ValueError(
            "a and tail must be positive, z and m between 0 and 1, and each sd at least 0"
        )
    return pmt.reshape(shape), mt.reshape(shape), upper.reshape(shape)


@compiled
def draw(
    rows: Array, is_dual: bool, rng: np.random.Generator
) -> tuple[Array, Array, NDArray[np.bool_]]:
    """A trial for each row of parameters. Its times are NaN if those are impossible."""
    pmt, mt, upper = np.empty(len(rows)), np.empty(len(rows)), np.zeros(len(rows), np.bool_)
    for i in range(len(rows)):
        v, a, z, t, sv, sd_t, shape, motor, sd_motor, sd_onset = rows[i]
        if not is_possible(a, z, shape, min(sv, sd_t, sd_motor, sd_onset), is_dual):
            pmt[i] = mt[i] = math.nan
            continue
        drift = (v + sv * rng.standard_normal()) * a
        upper[i] = rng.random() < _chance_of_upper(drift, z)
        start = 1 - z if upper[i] else z
        gap = gap_of(shape, start)[0] if is_dual else 0.0
        onset = a * a * _time(drift, gap, 1 - start, TERMS, rng)
        rest = _time(drift * gap, 0.0, 0.0, REMAINDER_TERMS, rng)
        rest = rest * (gap * a) ** 2 if is_dual else shape * (3 * rest - 1)
        error = sd_onset * rng.standard_normal()
        pmt[i] = onset + t + math.sqrt(sd_t**2 + ROUNDING**2) * rng.standard_normal() + error
        mt[i] = rest + motor + math.sqrt(sd_motor**2 + ROUNDING**2) * rng.standard_normal() - error
    return pmt, mt, upper


@inlined
def _chance_of_upper(drift: float, z: float) -> float:
    twice = -2 * max(abs(drift), 1e-9)
    with_drift = math.expm1(twice * (z if drift > 0 else 1 - z)) / math.expm1(twice)
    return with_drift if drift > 0 else 1 - with_drift


@compiled
def _time(drift: float, near: float, far: float, terms: int, rng: np.random.Generator) -> float:
    """With the length 1 in the denominator, and `near` and `far`, or 0, in the numerator."""
    whole, first, second = _moments(drift, 1.0), _moments(drift, near), _moments(drift, far)
    mean, variance = whole[0] - first[0] - second[0], whole[1] - first[1] - second[1]
    time, next_near, next_far = 0.0, 1, 1
    for k in range(1, terms + 1):
        if near * next_far > far * next_near:
            paired, next_near = _mean_of(near / next_near, drift), next_near + 1
        else:
            paired, next_far = _mean_of(far / next_far, drift), next_far + 1
        own = _mean_of(1 / k, drift)
        if paired == 0 or rng.random() * own > paired:
            time += own * rng.standard_exponential()
        mean -= own - paired
        variance -= own * own - paired * paired
    if mean > 0 and variance > 0:
        time += variance / mean * rng.standard_gamma(mean * mean / variance)
    return time


@inlined
def _mean_of(length: float, drift: float) -> float:
    return 2 * length * length / (math.pi**2 + (drift * length) ** 2)


@inlined
def _moments(drift: float, length: float) -> tuple[float, float]:
    """The mean and the variance of the sum of all of one length's exponential times."""
    x2 = (drift * length) ** 2
    if x2 < 0.01:
        mean = 1 / 3 - x2 * (1 / 45 - x2 * (2 / 945 - x2 / 4725))
        variance = 2 / 45 - x2 * (8 / 945 - x2 * (2 / 1575 - x2 * 16 / 93555))
    else:
        ratio = math.sqrt(x2) / math.tanh(math.sqrt(x2))
        mean, variance = (ratio - 1) / x2, (ratio * ratio - x2 + ratio - 2) / (x2 * x2)
    return mean * length**2, variance * length**4
