"""Rough parameters of each participant, from which the search for the posterior starts."""

import numpy as np
import pandas as pd
from scipy.special import logit

from emgdecomp import wfpt
from emgdecomp.inference.families.contaminants import Contaminants
from emgdecomp.trials.windows import GUESS

SKIPPED = (0.0, 0.15, 0.3, 0.45)
"""Shares of the fastest trials, each tried as contaminants."""


def first_estimates(trials: pd.DataFrame, outcome: str) -> pd.DataFrame:
    """For each participant, the best of several that take more and more fast trials for guesses.

    Guesses make a second mode, with `t` below them, and no gradient leads from one to the other.
    """
    times, correct = trials[outcome], trials.correct.astype(float)
    who = pd.factorize(trials.participant)[0]
    decisions = times
    if GUESS in trials:
        guess = trials[GUESS] > 0.5
        decisions = times.mask(guess & ~guess.groupby(who).transform("all"))
    rank = decisions.groupby(who).rank(method="max", pct=True)
    density = Contaminants.among(times.to_numpy()).density(times.to_numpy())
    candidates, fits = [], []
    for skipped in SKIPPED:
        later = times.where(rank > skipped)
        # From below, the search could stop at the first stray trial: each costs a little while it
        # changes from a decision into a contaminant.
        t = 0.8 * later.groupby(who).quantile(0.15)
        a = 2.4 * np.sqrt(later.groupby(who).median() - t)
        v = logit(correct.where(later.notna()).groupby(who).mean().clip(0.05, 0.95)) / a
        candidates.append(pd.DataFrame({"v": v, "a": a, "t": t}))
        v, a, t = candidates[-1].to_numpy()[who].T
        mixture = 0.9 * np.exp(wfpt.logpdf(times, correct, v, a, 0.5, t)) + 0.1 * density
        fits.append(np.bincount(who, np.log(mixture) * decisions.notna()))
    # The estimates are crude, so only a clear gain moves them from the first.
    gains = np.array(fits) - np.outer(np.array(SKIPPED) > 0, 3 + 0.05 * np.bincount(who))
    best = np.array(candidates)[gains.argmax(0), np.arange(who.max() + 1)]
    found = pd.DataFrame(best, columns=["v", "a", "t"])
    return found.assign(v=found.v.median(), st=0.3 * found.t.median())
