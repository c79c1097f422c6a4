"""The fast errors of a conflict task are decisions, and the very ones that it is run for."""

import numpy as np
import pandas as pd
import pytest

from emgdecomp.trials.table import load_trials
from emgdecomp.trials.windows import GUESS, find_windows
from emgdecomp.wfpt import moving


@pytest.mark.parametrize("share", [0, 0.08])
def test_only_real_guesses_are_set_aside(share):
    rng, code = np.random.default_rng(0), np.tile([1, -1], 2400)
    pulse = {"amplitude": 0.2 * code, "tau": 0.05}
    rt, correct = moving.simulate(v=4.3, a=0.95, t=0.31, sz=0.4, st=0.08, seed=rng, **pulse)
    guess = rng.random(len(rt)) < share
    rt[guess], correct[guess] = rng.normal(0.23, 0.04, guess.sum()), rng.random(guess.sum()) < 0.5
    table = pd.DataFrame({"participant": np.repeat(range(12), 400), "rt": rt, "correct": correct})
    table["flankers"] = np.where(code > 0, "congruent", "incongruent")
    found = find_windows(load_trials(table), "rt")[0][GUESS]
    assert found.sum() == pytest.approx(guess.sum(), rel=0.2)
    assert found[~guess].mean() < 0.01
