"""The fast errors of a conflict task are decisions, and the very ones that it is run for."""

import numpy as np
import pandas as pd
import pytest

from emgdecomp import wfpt
from emgdecomp.trials.congruency import captured_trials
from emgdecomp.trials.table import load_trials
from emgdecomp.trials.windows import GUESS, find_windows
from emgdecomp.wfpt import moving


@pytest.mark.parametrize("levels", [("congruent", "incongruent"), ("same", "other")])
@pytest.mark.parametrize("share", [0, 0.08])
def test_only_real_guesses_are_set_aside(share, levels):
    rng, code = np.random.default_rng(0), np.tile([1, -1], 2400)
    pulse = {"amplitude": 0.2 * code, "tau": 0.05}
    rt, correct = moving.simulate(v=4.3, a=0.95, t=0.31, sz=0.4, st=0.08, seed=rng, **pulse)
    guess = rng.random(len(rt)) < share
    rt[guess], correct[guess] = rng.normal(0.23, 0.04, guess.sum()), rng.random(guess.sum()) < 0.5
    table = pd.DataFrame({"participant": np.repeat(range(12), 400), "rt": rt, "correct": correct})
    table["flankers"] = np.where(code > 0, *levels)
    found = find_windows(load_trials(table), "rt")[0][GUESS]
    assert found.sum() == pytest.approx(guess.sum(), rel=0.2)
    assert found[~guess].mean() < 0.01


@pytest.mark.parametrize("other", [{"v": 0.5}, {"a": 0.8}, {"a": 0.8, "guesses": 0.2}])
def test_a_hard_or_a_hurried_condition_is_not_taken_for_conflict(other):
    rng, level = np.random.default_rng(1), np.tile([0, 1], 10_000)
    usual = {"v": 2.5, "a": 1.4, "guesses": 0.03}
    v, a, share = (np.where(level, other.get(name, x), x) for name, x in usual.items())
    rt, correct = wfpt.simulate(v, a, 0.5, 0.3, sz=0.4, st=0.1, seed=rng)
    guess = rng.random(len(rt)) < share
    rt[guess], correct[guess] = rng.normal(0.23, 0.04, guess.sum()), rng.random(guess.sum()) < 0.5
    assert not captured_trials(rt, correct, np.repeat(range(20), 1000), {"x": level}).any()
