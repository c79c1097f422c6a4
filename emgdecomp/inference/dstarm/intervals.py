"""The two kinds of interval that D*M's tables give, and their labels."""

import numpy as np
from scipy.special import stdtrit

from emgdecomp.inference.dstarm.person import Floats

BOOTSTRAP = "95% percentile bootstrap over trials"
STUDENT = "95% Student t across participants"
WIDENED = "widened by the participants' mean bootstrap error"
NO_INTERVAL = "none"


def bootstrap_interval(replicates: Floats) -> Floats:
    """The estimate and the limits from the resamples that follow it along the first axis."""
    if len(replicates) == 1:
        return np.stack([replicates[0], *np.full((2, *replicates.shape[1:]), np.nan)])
    ordered, outside = np.sort(replicates[1:], axis=0), (len(replicates) - 1) // 40
    return np.stack([replicates[0], ordered[outside], ordered[-1 - outside]])


def group_interval(replicates: Floats) -> tuple[Floats, str]:
    """The mean over participants and its limits, from an array (participant, replicate, ...)."""
    if len(replicates) == 1:
        return bootstrap_interval(replicates[0]), bootstrap_label(replicates.shape[1] - 1)
    n, estimates = len(replicates), replicates[:, 0]
    margin = stdtrit(n - 1, 0.975) * estimates.std(0, ddof=1) / np.sqrt(n)
    mean = estimates.mean(0)
    return np.stack([mean, mean - margin, mean + margin]), STUDENT


def widened_interval(replicates: Floats) -> tuple[Floats, str]:
    """As `group_interval`, for an estimate whose error may be the same in every participant."""
    (mean, *limits), label = group_interval(replicates)
    if len(replicates) == 1:
        return np.stack([mean, *limits]), label
    own = np.mean([bootstrap_interval(each)[1:] for each in replicates], axis=0)
    below, above = np.hypot(np.array(limits) - mean, own - mean)
    return np.stack([mean, mean - below, mean + above]), f"{label}, {WIDENED}"


def bootstrap_label(resamples: int) -> str:
    return BOOTSTRAP if resamples else NO_INTERVAL


def open_unresolved(sz: Floats, z: Floats) -> Floats:
    """Where resamples cannot tell `sz` from 0, spread them over every value that `z` allows.

    Noise pulls the estimate and its resamples alike towards 0, so their upper limit means nothing.
    """
    if len(sz) == 1:
        return sz
    unresolved = bootstrap_interval(sz)[1] < 0.01
    share = (sz[1:].argsort(0, kind="stable").argsort(0) + 0.5) / (len(sz) - 1)
    return np.vstack([sz[0], np.where(unresolved, share * 2 * np.minimum(z, 1 - z), sz[1:])])
