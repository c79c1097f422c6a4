"""Trial tables with known parameters, for the tests of guesses, windows and fits."""

import numpy as np
import pandas as pd

from emgdecomp.simulation.trials import simulate_trials


def choices(participants, trials, seed=0, **parameters):
    """Two conditions in random order. A pair of values gives each its own."""
    rng = np.random.default_rng(seed)
    cell = rng.permuted(np.tile(np.arange(trials) % 4, (participants, 1)), axis=1).ravel()
    table = pd.DataFrame(
        {
            "participant": [f"S{number}" for number in range(participants) for _ in range(trials)],
            "trial": np.tile(np.arange(trials) + 1, participants),
            "condition": np.where(cell // 2, "b", "a"),
            "stimulus": np.where(cell % 2, "right", "left"),
        }
    )
    truth = {name: np.broadcast_to(value, 2)[cell // 2] for name, value in parameters.items()}
    return simulate_trials(table.assign(**truth), rng).drop(columns=list(truth))


def with_guesses(table, share, mean=0.15, seed=0):
    """The table, and which of its trials are guesses."""
    rng = np.random.default_rng([seed, 1])
    guess = rng.random(len(table)) < share
    table = table.assign(
        rt=table.rt.mask(guess, rng.normal(mean, 0.04, len(table)).clip(0.03)),
        response=table.response.mask(guess, rng.choice(["left", "right"], len(table))),
    )
    return table.assign(correct=table.response == table.stimulus), guess
