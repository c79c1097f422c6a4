"""Means over participants, with 95% confidence intervals. Participants lie along the last axis."""

from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]

UPPER = 0.975


def mean_of(values: Floats) -> Floats:
    """Over the participants who have a value."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, -1) / np.isfinite(values).sum(-1)


def mean_interval(values: Floats) -> Floats:
    """The mean, and the ends of Student's interval. One participant has none."""
    mean, variance, student = _sampling(values)
    margin = student * np.sqrt(variance)
    return np.array([mean, mean - margin, mean + margin])


def rate_interval(rates: Floats, trials: Floats) -> Floats:
    """The mean of the participants' rates, and the ends of an interval that stays within 0 and 1.

    It is Clopper and Pearson's, for as many independent trials as would scatter like these
    participants, and for no more than there were. So a rate of 0 has an interval, and so has one
    participant.
    """
    from scipy.special import betaincinv

    mean, variance, student = _sampling(rates)
    has_rate, normal = np.isfinite(rates), NormalDist().inv_cdf(UPPER)
    with np.errstate(divide="ignore", invalid="ignore"):
        at_most = has_rate.sum(-1) ** 2 / np.where(has_rate, 1 / trials, 0).sum(-1)
        n = np.fmin(at_most, mean * (1 - mean) / variance * (normal / student) ** 2)
    hits, misses = n * mean, n * (1 - mean)
    low = np.where(hits == 0, 0, betaincinv(hits, misses + 1, 1 - UPPER))
    high = np.where(misses == 0, 1, betaincinv(hits + 1, misses, UPPER))
    return np.array([mean, low, high])


def _sampling(values: Floats) -> tuple[Floats, Floats, Floats]:
    """The mean, its variance, and Student's quantile."""
    from scipy.special import stdtrit

    mean, count = mean_of(values), np.isfinite(values).sum(-1)
    freedom = np.where(count > 1, count - 1, np.nan)
    return mean, mean_of((values - mean[..., None]) ** 2) / freedom, stdtrit(freedom, UPPER)
