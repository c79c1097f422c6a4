"""Simulated trials with a known non-decision distribution, for D*M's benchmarks and tests."""

import numpy as np
import pandas as pd
from scipy import stats

from emgdecomp import wfpt

SKEWED = stats.gamma(2, 0.25, 0.05)
SHAPES = {
    "skewed": [SKEWED],
    "uniform": [stats.uniform(0.25, 0.1)],
    "bimodal": [SKEWED, stats.uniform(0.55, 0.1)],
}
"""Each is an even mixture of its parts."""

# Verdonck and Tuerlinckx's Table 2, with noise 1 instead of 0.1.
PAPER_DRIFTS = np.array([4, 2.5, 1, 0])
PAPER_MODEL = {
    "kind": "dstarm",
    "formulas": {"v": "0 + C(level)", "a": "1", "z": "1", "sv": "1", "sz": "1"},
}

# The population of Weindel, Anders, Alario and Burle (2021), with one sz for both instructions.
CONTRASTS = ["0.01", "0.025", "0.07", "0.15", "0.3"]
SATS = ["accuracy", "speed"]
STUDY = {
    "v": np.array([0.22, 0.69, 2.04, 3.55, 4.65]),
    "a": np.array([1.18, 0.93]),
    "t": np.array([0.33, 0.29]),
    "z": np.array([0.54]),
    "sv": np.array([0.9]),
    "sz": np.array([0.4]),
}
STUDY_MODEL = {
    "kind": "dstarm",
    "formulas": {"v": "0 + C(contrast)", "a": "0 + sat", "t": "0 + sat"}
    | dict.fromkeys(["z", "sv", "sz"], "1"),
}


def nondecision_times(shape, size, rng):
    parts = SHAPES[shape]
    drawn = np.array([part.rvs(size, random_state=rng) for part in parts])
    return drawn[rng.integers(len(parts), size=size), np.arange(size)]


def nondecision_cdf(shape, times):
    return np.mean([part.cdf(times) for part in SHAPES[shape]], axis=0)


def nondecision_mean(shape):
    return np.mean([part.mean() for part in SHAPES[shape]])


def paper_trials(shape, per_condition, rng, a=0.8, participant="1"):
    """The start points' range stays 0.2, as `a` changes."""
    level = np.arange(len(PAPER_DRIFTS)).repeat(per_condition)
    decision, upper = wfpt.simulate(PAPER_DRIFTS[level], a, 0.5, 0, 0.8, 0.2 / a, seed=rng)
    return pd.DataFrame(
        {
            "participant": participant,
            "level": pd.array(["1", "2", "3", "4"], "str").take(level),
            "correct": upper,
            "rt": decision + nondecision_times(shape, len(level), rng),
        }
    )


def draw_participant(rng):
    """True values that scatter about `STUDY`, which stays their mean."""
    spread = {"v": 0.15, "a": 0.12, "t": 0.1, "z": 0.06, "sv": 0.15, "sz": 0.15}
    return {
        name: value * (1 + spread[name] * rng.normal(size=1 if name == "v" else len(value)))
        for name, value in STUDY.items()
    }


def study_trials(truth, shape, per_condition, rng, participant="1"):
    """Two instructions by five contrasts. The non-decision distribution is moved to mean `t`."""
    sat, contrast, trial = np.indices((2, 5, per_condition)).reshape(3, -1)
    right = trial % 2 == 1
    v = truth["v"][contrast] * np.where(right, 1, -1)
    decision, upper = wfpt.simulate(
        v, truth["a"][sat], truth["z"], 0, truth["sv"], truth["sz"], seed=rng
    )
    delay = nondecision_times(shape, len(v), rng) - nondecision_mean(shape) + truth["t"][sat]
    return pd.DataFrame(
        {
            "participant": participant,
            "sat": np.array(SATS)[sat],
            "contrast": np.array(CONTRASTS)[contrast],
            "stimulus": np.where(right, "right", "left"),
            "response": np.where(upper, "right", "left"),
            "correct": upper == right,
            "rt": decision + delay,
        }
    )


def small_boundary_trials(seed):
    """One participant, with a of 1.3 and 0.6, v of 0.8, 1.8 and 3.2, and t of 0.3 throughout."""
    truth = {"v": np.array([0.8, 1.8, 3.2, 0, 0]), "a": np.array([1.3, 0.6])}
    truth |= {"t": np.array([0.3, 0.3]), "z": 0.5, "sv": 0, "sz": 0}
    trials = study_trials(truth, "skewed", 100, np.random.default_rng(seed), str(seed))
    return trials[trials.contrast.isin(CONTRASTS[:3])]
