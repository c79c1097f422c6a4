"""How often 95% intervals hold the truth, over small simulated studies with default settings.

python benchmarks/calibration.py [--studies 100] [--jobs 2]

Each study has 6 participants of 300 trials and a truth of its own. Every second one has 2% to 8%
contaminants; in the others the true share is 0, the end of its range, which no interval can hold.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
import pandas as pd
from scipy.special import expit

import emgdecomp
from emgdecomp.posterior.tables import coefficients
from emgdecomp.simulation.trials import simulate_trials

MODEL = {
    "kind": "ddm",
    "formulas": {
        "v": "1 + ease + (1 | participant)",
        "a": "1 + speed + (1 + speed | participant)",
        "z": "1 + (1 | participant)",
        "t": "1 + speed + (1 | participant)",
        "sv": "1",
        "sz": "1",
        "st": "1",
    },
}
SPREAD = "sd(Intercept | participant)"
RANGES = {
    ("v", "Intercept"): (1, 3),
    ("v", "ease"): (0.5, 2),
    ("v", SPREAD): (0.2, 0.6),
    ("a", "Intercept"): (1, 1.6),
    ("a", "speed"): (-0.35, -0.1),
    ("a", SPREAD): (0.05, 0.15),
    ("a", "sd(speed | participant)"): (0.03, 0.1),
    ("z", "Intercept"): (-0.3, 0.3),
    ("z", SPREAD): (0.05, 0.3),
    ("t", "Intercept"): (0.25, 0.4),
    ("t", "speed"): (-0.05, 0),
    ("t", SPREAD): (0.015, 0.045),
    ("sv", "Intercept"): (0.2, 1.5),
    ("sz", "Intercept"): (0.02, 0.5),
    ("st", "Intercept"): (0.04, 0.18),
    ("outliers", "Intercept"): (0.02, 0.08),
}


def study(seed, participants, trials):
    rng = np.random.default_rng(seed)
    truth = {key: rng.uniform(*limits) for key, limits in RANGES.items()}
    who = np.repeat(np.arange(participants), trials)
    table = pd.DataFrame({"participant": who, "stimulus": rng.choice(["left", "right"], len(who))})
    table["speed"], table["ease"] = rng.integers(0, 2, len(who)), rng.choice([-0.5, 0.5], len(who))
    values = dict.fromkeys(MODEL["formulas"], 0.0)
    for (parameter, term), value in truth.items():
        name = term.removeprefix("sd(").removesuffix(" | participant)")
        effect = value if name == term else rng.normal(0, value, participants)[who]
        values[parameter] = values.get(parameter, 0) + effect * table.get(name, 1)
    values["z"] = expit(values["z"])
    table = simulate_trials(table.assign(**values), rng).drop(columns=[*values, "correct"])
    if seed % 2:
        hit = rng.random(len(table)) < values["outliers"]
        table.loc[hit, "rt"] = rng.uniform(0.05, table.rt.max(), hit.sum())
        table.loc[hit, "response"] = rng.choice(["left", "right"], hit.sum())
    else:
        del truth["outliers", "Intercept"]
    fit = emgdecomp.fit(table, MODEL, seed=seed, jobs=1)
    found = coefficients(fit).set_index(["parameter", "term"]).loc[list(truth)]
    shown = ("converged", "seconds", "draws", "target_accept", "problems")
    print(seed, *(fit.info[key] for key in shown), flush=True)
    true = list(truth.values())
    covered = (found.hdi_low <= true) & (found.hdi_high >= true)
    return found.assign(covered=covered, contaminated=seed % 2 == 1, study=seed).reset_index()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=100)
    parser.add_argument("--participants", type=int, default=6)
    parser.add_argument("--trials", type=int, default=300)
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    one = partial(study, participants=options.participants, trials=options.trials)
    with ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool:
        rows = pd.concat(pool.map(one, range(options.studies)))
    keys = ["parameter", "term"]
    table = rows.pivot_table("covered", keys, "contaminated", margins=True, sort=False)
    print(table.round(2).rename(columns={False: "clean", True: "contaminated"}))
    print(f"{rows.groupby('study').converged.all().sum()} of {options.studies} fits converged")
