"""How many of the unreviewed trials are wrong, judging by the reviewed ones.

The log odds that a trial is wrong are a Gaussian process over the log odds of its doubt. They are
expected to rise with it, but need not: the doubtful trials show the curve's upper end, and the
random sample the rest. The queue chooses trials by doubt and by lot alone, so it biases neither.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, softmax

DOUBTS = np.linspace(-6, 3, 19)
"""The log odds of doubt at which the curve is estimated. Each trial counts at the nearest."""
_FROM_TYPICAL = DOUBTS + 1
PRIOR_MEAN = -3 + 0.8 * _FROM_TYPICAL
LEVEL_SD, SLOPE_SD, WIGGLE_SD, WIGGLE_LENGTH = 2.5, 0.5, 1.2, 5.0
PRIOR_PRECISION = np.linalg.inv(
    LEVEL_SD**2
    + SLOPE_SD**2 * np.outer(_FROM_TYPICAL, _FROM_TYPICAL)
    + WIGGLE_SD**2 * np.exp(-np.abs(DOUBTS[:, None] - DOUBTS) / WIGGLE_LENGTH)
)
PROPOSALS = 4000
DRAWS = 2000


@dataclass(frozen=True)
class Remaining:
    """The median and the equal-tailed 95% interval of a number of trials."""

    median: int
    low: int
    high: int


def remaining_errors(seen: np.ndarray, wrong: np.ndarray, unseen: np.ndarray) -> Remaining:
    """`seen` and `unseen` are trials' doubts; `wrong` says which of the seen needed a change."""
    rng = np.random.default_rng(0)
    curves = _posterior(_counts(seen), _counts(seen[wrong]), rng)
    totals = rng.binomial(_counts(unseen), expit(curves)).sum(axis=1)
    return Remaining(*np.percentile(totals, [50, 2.5, 97.5], method="nearest").tolist())


def _counts(doubts: np.ndarray) -> np.ndarray:
    nearest = np.digitize(logit(doubts.clip(0, 1)), (DOUBTS[1:] + DOUBTS[:-1]) / 2)
    return np.bincount(nearest, minlength=len(DOUBTS))


def _posterior(trials: np.ndarray, errors: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draws of the curve: a normal approximation, corrected by importance resampling."""
    mode, precision = _mode(trials, errors)
    steps = rng.standard_normal((PROPOSALS, len(DOUBTS)))
    curves = mode + steps @ np.linalg.inv(np.linalg.cholesky(precision))
    likelihood = curves @ errors - np.logaddexp(0, curves) @ trials
    prior = -0.5 * ((curves - PRIOR_MEAN) @ PRIOR_PRECISION * (curves - PRIOR_MEAN)).sum(axis=1)
    proposal = -0.5 * (steps**2).sum(axis=1)
    return rng.choice(curves, DRAWS, p=softmax(likelihood + prior - proposal))


def _mode(trials: np.ndarray, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By Newton's method, with steps kept short so that it cannot overshoot."""
    curve = PRIOR_MEAN
    for _ in range(100):
        chance = expit(curve)
        precision = PRIOR_PRECISION + np.diag(trials * chance * (1 - chance))
        gradient = errors - trials * chance - PRIOR_PRECISION @ (curve - PRIOR_MEAN)
        step = np.linalg.solve(precision, gradient)
        if (size := np.abs(step).max()) < 1e-6:
            break
        curve = curve + step / max(size, 1)
    return curve, precision
