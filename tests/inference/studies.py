"""Small simulated trial tables with known truth, and models of them."""

import numpy as np
import pandas as pd

from emgdecomp.inference.ddm.layout import lay_out
from emgdecomp.inference.ddm.likelihood import Likelihood
from emgdecomp.inference.design import build_designs
from emgdecomp.inference.fitting import check
from emgdecomp.inference.model import parse_model
from emgdecomp.simulation.trials import simulate_trials
from emgdecomp.trials.table import load_trials
from emgdecomp.trials.windows import find_windows


def ddm(formulas, **keys):
    return parse_model({"kind": "ddm", "formulas": formulas, **keys})


def parts(model, trials, windows=False):
    if windows:
        trials = trials.join(find_windows(trials, "rt")[0])
    trials = check(trials, model)
    layout = lay_out(model, build_designs(model.free_formulas(), model.coding, trials))
    return layout, Likelihood(model, layout, trials, "rt"), trials


def simulated_study(participants=5, trials=240, seed=0):
    """Speed lowers `a` from 1.4 to 1.0; `t` is 0.3 and rises by half of `mt`'s deviation."""
    rng = np.random.default_rng(seed)
    who = np.repeat(np.arange(participants), trials)
    table = pd.DataFrame(
        {
            "participant": [f"S{number + 1}" for number in who],
            "sat": rng.choice(["accuracy", "speed"], len(who)),
            "contrast": rng.choice([0.05, 0.1, 0.2], len(who)),
            "stimulus": rng.choice(["left", "right"], len(who)),
            "mt": rng.uniform(0.06, 0.18, len(who)),
        }
    )
    truth = {
        "v": 0.5 + 10 * table.contrast + rng.normal(0, 0.3, participants)[who],
        "a": np.where(table.sat == "speed", 1.0, 1.4) + rng.normal(0, 0.08, participants)[who],
        "z": 0.58,
        "t": 0.3 + 0.5 * (table.mt - 0.12) + rng.normal(0, 0.02, participants)[who],
    }
    table = simulate_trials(table.assign(**truth), rng).drop(columns=list(truth))
    return load_trials(table.assign(pmt=table.rt - table.mt))
