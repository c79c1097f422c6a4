"""Whether the intervals of PMT minus RT have their true width.

python benchmarks/calibration_differences.py OUT.csv [--studies 100] [--participants 12]
    [--trials 320] [--kinds ddm lmm] [--jobs 2]

All studies come from one population, in which motor time is lognormal, differs between people and
grows with force. No diffusion is true of its RT, so the value that an interval should hold is that
of one very large study, which is fitted first. Studies already in OUT.csv are not fitted again.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from lab_studies import design
from scipy.special import ndtri

import emgdecomp
from emgdecomp.posterior.labels import KEYS
from emgdecomp.progress import collecting_notices
from emgdecomp.simulation.trials import simulate_trials

MODELS = {
    "ddm": {
        "v": "1 + (1 | participant)",
        "a": "1 + force + (1 | participant)",
        "t": "1 + force + (1 + force | participant)",
        "st": "1",
    },
    "lmm": {"mean": "1 + force + (1 + force | participant)"},
}
LARGE = -1
LARGE_PARTICIPANTS = 300


def simulated(seed, participants, trials):
    rng = np.random.default_rng([seed + 1, 12])
    table = design(participants, trials, rng).drop(columns="group")
    force, who = table.pop("condition"), table.participant.to_numpy()
    people = rng.standard_normal((6, participants))
    if seed == LARGE:  # Its people are spread evenly, which takes out most of its own error.
        even = ndtri((np.arange(participants) + 0.5) / participants)
        people = rng.permuted(np.tile(even, (6, 1)), axis=1)
    v, a, t, t_slope, mt, mt_slope = people[:, who]
    truth = {
        "v": 2 + 0.5 * v,
        "a": 1.2 + 0.15 * a - 0.15 * force,
        "t": 0.25 + 0.03 * t + 0.01 * t_slope * force,
        "st": 0.08,
    }
    table = simulate_trials(table.assign(**truth), rng).drop(columns=list(truth))
    motor = rng.lognormal(np.log(0.11) + 0.15 * mt + (0.3 + 0.08 * mt_slope) * force, 0.25)
    return table.assign(
        force=np.where(force > 0, "strong", "weak"), pmt=table.rt, rt=table.rt + motor
    )


def differences(seed, participants, trials, kinds):
    if seed == LARGE:  # A lone participant is the same person in every study.
        participants, trials = (LARGE_PARTICIPANTS, trials) if participants > 1 else (1, 100_000)
    table, parts = simulated(seed, participants, trials), []
    for kind in kinds:
        model = {"kind": kind, "formulas": MODELS[kind]}
        with collecting_notices():
            fits = {o: emgdecomp.fit(table, model, outcome=o, jobs=1) for o in ("rt", "pmt")}
        compared = emgdecomp.compare(fits).table.query("within == ''").set_index(KEYS[:2])
        found = compared.filter(regex="^pmt_minus_rt_")
        found.columns = found.columns.str.removeprefix("pmt_minus_rt_")
        found = found.assign(independent_sd=np.hypot(compared.rt_sd, compared.pmt_sd))
        parts.append(found.assign(kind=kind, converged=compared.converged))
    return pd.concat(parts).assign(study=seed).reset_index()


def summarise(rows):
    keys = ["kind", *KEYS[:2]]
    large = rows[rows.study == LARGE].set_index(keys)[["mean", "sd"]]
    rows = rows[rows.study != LARGE].join(large.add_prefix("large_"), on=keys)
    rows["covered"] = rows.large_mean.between(rows.hdi_low, rows.hdi_high)
    table = rows.groupby(keys).agg(
        studies=("mean", "size"),
        large=("large_mean", "first"),
        large_sd=("large_sd", "first"),
        mean=("mean", "mean"),
        sd_of_errors=("mean", "std"),
        sd=("sd", "mean"),
        independent_sd=("independent_sd", "mean"),
        covered=("covered", "mean"),
    )
    print(table.assign(ratio=table.sd / table.sd_of_errors).round(4).to_string())
    print(f"{rows.groupby('study').converged.all().sum()} studies converged throughout.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--studies", type=int, default=100)
    parser.add_argument("--participants", type=int, default=12)
    parser.add_argument("--trials", type=int, default=320)
    parser.add_argument("--kinds", nargs="+", default=list(MODELS))
    parser.add_argument("--jobs", type=int)
    options = vars(parser.parse_args())
    out, studies, jobs = (options.pop(key) for key in ("out", "studies", "jobs"))
    done = set(pd.read_csv(out).study) if out.exists() else set()
    seeds = [seed for seed in range(LARGE, studies) if seed not in done]
    with ProcessPoolExecutor(jobs, get_context("spawn")) as pool:
        for rows in pool.map(partial(differences, **options), seeds):
            rows.to_csv(out, mode="a", header=not out.exists(), index=False)
    summarise(pd.read_csv(out))
