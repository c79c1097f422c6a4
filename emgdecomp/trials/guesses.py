"""The fast-guess filter: by evidence, or by a moving average of accuracy over sorted times."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from emgdecomp.trials.guess_mixture import guessing_fits
from emgdecomp.trials.settings import PAPERS_EWMA, FastGuessSettings

FAST_GUESS = "fast guess"
AT_CHANCE = "accuracy at chance"
EXCLUDED = "fast guesses excluded"
_CHANCE = 0.5


@dataclass(frozen=True)
class Guesses:
    reasons: pd.Series
    """For each trial given: why it is excluded, or ""."""
    cells: pd.DataFrame
    """The factors in `by`, then on, n, accuracy, cutoff, n_excluded and verdict."""
    curves: pd.DataFrame
    """The factors in `by`, then trial, time, ewma and excluded, from the fastest trial on."""


def moving_accuracy(correct: np.ndarray, weight: float) -> np.ndarray:
    series = pd.Series(np.r_[_CHANCE, correct])
    return series.ewm(alpha=weight, adjust=False).mean().to_numpy()[1:]


def find_guesses(trials: pd.DataFrame, settings: FastGuessSettings) -> Guesses:
    """`trials` are those of one participant that the other exclusions leave, in trial order."""
    by = list(settings.by)
    reasons = pd.Series("", trials.index, dtype="str")
    cells, curves = [], []
    groups = trials.groupby(by) if by else [((), trials)] * (not trials.empty)
    for levels, cell in groups:
        cell = cell.sort_values(settings.on, kind="stable")
        times, correct = cell[settings.on].to_numpy(), cell["correct"].to_numpy(float)
        average = moving_accuracy(correct, settings.weight or PAPERS_EWMA["weight"])
        if settings.weight and settings.threshold:
            cutoff, verdict = _by_average(
                times, correct, average, settings.weight, settings.threshold
            )
        else:
            cutoff, verdict = _by_evidence(cell.sort_index(), settings.on)
        excluded = times < cutoff
        reasons[cell.index[excluded]] = AT_CHANCE if cutoff == np.inf else FAST_GUESS
        shown = cutoff if 0 < cutoff < np.inf else np.nan
        cells.append(
            (*levels, settings.on, len(cell), correct.mean(), shown, excluded.sum(), verdict)
        )
        curve = {"trial": cell["trial"], "time": times, "ewma": average, "excluded": excluded}
        curves.append(pd.DataFrame(dict(zip(by, levels, strict=True)) | curve))
    no_curves = pd.DataFrame(columns=[*by, "trial", "time", "ewma", "excluded"])
    return Guesses(
        reasons,
        pd.DataFrame(
            cells, columns=[*by, "on", "n", "accuracy", "cutoff", "n_excluded", "verdict"]
        ),
        pd.concat(curves, ignore_index=True) if curves else no_curves,
    )


def _by_evidence(trials: pd.DataFrame, on: str) -> tuple[float, str]:
    """The time below which trials are more likely guesses than not, and why."""
    times, correct = trials[on].to_numpy(float), trials["correct"].to_numpy(bool)
    for fit in guessing_fits(trials.assign(participant=""), on):
        # The cut that puts the fewest trials on the wrong side, by time alone.
        order = np.argsort(times, kind="stable")
        surplus = np.cumsum(fit.by_time_alone[order] - 0.5)
        if fit.is_clear and surplus.max() > 0:
            return times[order][surplus.argmax() + 1], EXCLUDED
    if len(correct) > 50 and correct.mean() < _CHANCE + 0.5 / math.sqrt(len(correct)):
        return 0, "kept, though their accuracy is not above chance"
    return 0, "kept: no evidence of guessing"


def _by_average(
    times: np.ndarray, correct: np.ndarray, average: np.ndarray, weight: float, threshold: float
) -> tuple[float, str]:
    """The time below which the paper's rule excludes trials, and why."""
    passed = average > threshold
    if passed.any():
        cutoff = times[passed.argmax()]
        if correct[times < cutoff].all():
            return 0, "kept: no error below the cut-off"
        return cutoff, EXCLUDED
    left_of_start = math.pow(1 - weight, len(times))
    could_pass = 1 - _CHANCE * left_of_start > threshold
    if could_pass and correct.mean() <= threshold:
        return np.inf, f"excluded: {AT_CHANCE}"
    return 0, "kept: too few trials to pass the threshold"
