"""How often the conflict model's 95% intervals hold the truth, with default settings.

python benchmarks/conflict_coverage.py OUT.csv [--studies 60]

It can be stopped and started again. Each study has 6 participants of 300 trials and a truth of its
own, and its trials are simulated paths, which share no code with the fit. Every third study has
neutral trials. Every second one has 1% to 4% contaminants, and loses its slowest 2% to a deadline.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import emgdecomp

sys.path.append(str(Path(__file__).parents[1]))
from tests.wfpt.moving_reference import Conflict, simulate_paths

PARTICIPANTS, TRIALS, STEP = 6, 300, 5e-4
SPREAD = "sd(Intercept | participant)"
RANGES = {
    ("v", "Intercept"): (3, 5),
    ("v", SPREAD): (0.3, 0.9),
    ("a", "Intercept"): (0.8, 1.2),
    ("a", SPREAD): (0.05, 0.12),
    ("t", "Intercept"): (0.28, 0.36),
    ("t", SPREAD): (0.01, 0.035),
    ("amplitude", "Intercept"): (0.05, 0.2),
    ("amplitude", SPREAD): (0.01, 0.05),
    ("tau", "Intercept"): (np.log(0.03), np.log(0.2)),
    ("tau", SPREAD): (0.1, 0.5),
    ("sz", "Intercept"): (0.05, 0.55),
    ("st", "Intercept"): (0.05, 0.15),
}


def simulate(seed):
    rng = np.random.default_rng(seed)
    truth = {key: rng.uniform(*limits) for key, limits in RANGES.items()}
    codes = {"congruent": 1, "incongruent": -1} | ({} if seed % 3 else {"neutral": 0})
    blocks = []
    for participant in range(PARTICIPANTS):
        own = {
            name: rng.normal(mean, truth.get((name, SPREAD), 0))
            for (name, term), mean in truth.items()
            if term != SPREAD
        }
        own["tau"] = np.exp(own["tau"])
        for level, code in codes.items():
            model = Conflict(**own | {"amplitude": code * own["amplitude"]})
            rt, correct = simulate_paths(model, TRIALS // len(codes), STEP, rng)
            block = {"participant": participant, "congruency": level, "rt": rt, "correct": correct}
            blocks.append(pd.DataFrame(block))
    table = pd.concat(blocks).sample(frac=1, random_state=rng, ignore_index=True)
    if seed % 2:
        hit = rng.random(len(table)) < rng.uniform(0.01, 0.04)
        table.loc[hit, "rt"] = rng.uniform(0.05, table.rt.max(), hit.sum())
        table.loc[hit, "correct"] = rng.random(hit.sum()) < 0.5
        table = table[table.rt < table.rt.quantile(0.98)]
    return table, truth


def study(seed):
    table, truth = simulate(seed)
    started = time.process_time()
    fit = emgdecomp.Model("conflict", table).fit(seed=seed, jobs=1)
    found = fit.coefficients.set_index(["parameter", "term"]).loc[list(truth)]
    weak = [(each["parameter"], each["term"]) for each in fit.info["hardly_identified"]]
    return found.reset_index().assign(
        truth=list(truth.values()),
        hardly_identified=found.index.isin(weak),
        study=seed,
        seconds=time.process_time() - started,
        draws=fit.info["draws"],
        cautions=" ".join(fit.info["cautions"]),
    )


def summarise(rows):
    rows = rows.assign(
        covered=rows.truth.between(rows.hdi_low, rows.hdi_high), error=rows["mean"] - rows.truth
    )
    shown = ["covered", "error", "sd", "hardly_identified"]
    print(rows.groupby(["parameter", "term"], sort=False)[shown].mean().round(3))
    studies = rows.groupby("study").first()
    print(f"Covered: {rows.covered.mean():.3f} of {len(rows)} intervals")
    print(rows.groupby(rows.study % 2 == 1).covered.mean().rename_axis("contaminated").round(3))
    print(f"Of {len(studies)}, {studies.converged.sum()} converged", end=" ")
    print(f"and {studies.reliable.sum()} were reliable; median {studies.seconds.median():.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--studies", type=int, default=60)
    options = parser.parse_args()
    done = set(pd.read_csv(options.out).study) if options.out.exists() else set()
    for seed in sorted(set(range(options.studies)) - done):
        study(seed).to_csv(options.out, mode="a", header=not options.out.exists(), index=False)
    summarise(pd.read_csv(options.out))
