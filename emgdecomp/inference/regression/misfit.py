"""How far a fitted model of choices is from describing its trials."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from emgdecomp.inference.families.family import Array, Observed
from emgdecomp.inference.formulas.predictors import as_text
from emgdecomp.inference.regression.layout import Layout
from emgdecomp.inference.regression.likelihood import Likelihood
from emgdecomp.inference.regression.predictive import conditions, times_and_accuracy
from emgdecomp.inference.regression.replicates import counted, measured_replicates
from emgdecomp.trials.windows import GUESS

REPLICATES = 24
BLUR = 0.012
"""Seconds of noise added to all times, so that times rounded to a screen's frames are no misfit."""
BY_CHANCE = 2.0
"""Kuiper's distance exceeds this over the root of the number of trials once in a hundred."""


def measure_misfit(
    layout: Layout,
    likelihood: Likelihood,
    trials: pd.DataFrame,
    draws: Array,
    seed: int,
    threads: int,
) -> dict[str, Any]:
    """`misfit` and `contaminant_shares`, for fit.json."""
    rng = np.random.default_rng([seed, 1])
    pooled = draws.reshape(-1, layout.size)
    some = pooled[rng.integers(len(pooled), size=REPLICATES)]
    seen = _signed(likelihood, counted(likelihood), rng)
    drawn = measured_replicates(lambda one: one, likelihood, some, rng, threads)
    copies = (_signed(likelihood, one, rng) for one in drawn)
    misfit = worst_misfit(layout, likelihood, trials, seen, copies, rng)
    stray = pd.Series(likelihood.contaminant_probability(some)) + trials.get(GUESS, 0.0)
    shares = stray.clip(upper=1).groupby(trials.participant, sort=False).mean()
    return {"misfit": misfit, "contaminant_shares": shares.round(4).to_dict()}


def worst_misfit(
    layout: Layout,
    likelihood: Likelihood,
    trials: pd.DataFrame,
    seen: Array,
    copies: Iterable[Array],
    rng: np.random.Generator,
) -> dict[str, Any]:
    """Under the right model, a trial's rank among its own replicates is uniform."""
    below, drawn = rng.random(len(seen)), np.ones(len(seen))
    for copy in copies:
        below, drawn = below + (copy < seen), drawn + np.isfinite(copy)
    ranks = pd.Series(below / drawn).iloc[likelihood.counted]
    parts = {"": ranks} | {
        f"{name} = {level}": own
        for name in conditions(layout)
        for level, own in ranks.groupby(as_text(trials[name]).to_numpy()[likelihood.counted])
    }
    beyond_chance = {where: _beyond_chance(own.to_numpy()) for where, own in parts.items()}
    worst = max(beyond_chance, key=beyond_chance.__getitem__)
    return {"distance": round(beyond_chance[worst], 4), "where": worst}


def _signed(likelihood: Likelihood, trials: Observed, rng: np.random.Generator) -> Array:
    """Errors count as negative times, so that one distribution holds accuracy and speed."""
    times, correct = times_and_accuracy(likelihood, trials)
    times = times + rng.normal(0, BLUR, len(times))
    return np.where(correct, times, -times)


def _beyond_chance(ranks: Array) -> float:
    """The largest gap between observed and predicted shares of a range of times, less chance."""
    if not len(ranks):
        return 0.0
    gaps = np.sort(ranks) - (np.arange(len(ranks)) + 0.5) / len(ranks)
    return max(float(np.ptp(gaps) - BY_CHANCE / np.sqrt(len(ranks))), 0.0)
