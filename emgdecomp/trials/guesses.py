"""Fast guesses, by an exponentially weighted moving average of accuracy over sorted times."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from emgdecomp.trials.settings import FastGuessSettings

FAST_GUESS = "fast guess"
AT_CHANCE = "accuracy at chance"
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
        average = moving_accuracy(correct, settings.weight)
        cutoff, verdict = _judge(times, correct, average, settings)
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


def _judge(
    times: np.ndarray, correct: np.ndarray, average: np.ndarray, settings: FastGuessSettings
) -> tuple[float, str]:
    """The time below which trials are excluded, and why."""
    passed = average > settings.threshold
    if passed.any():
        cutoff = times[passed.argmax()]
        if correct[times < cutoff].all():
            return 0, "kept: no error below the cut-off"
        return cutoff, "fast guesses excluded"
    left_of_start = math.pow(1 - settings.weight, len(times))
    could_pass = 1 - _CHANCE * left_of_start > settings.threshold
    if could_pass and correct.mean() <= settings.threshold:
        return np.inf, f"excluded: {AT_CHANCE}"
    return 0, "kept: too few trials to pass the threshold"
