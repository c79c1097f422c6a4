"""The published mixed models of Weindel et al. (2021): their values, their time, and Bambi's.

python benchmarks/mixed.py [--peers PYTHON]

The first fit starts with empty compilation caches. With `--peers`, an interpreter that has Bambi
fits the same model of RT with nutpie, its fastest sampler. Bambi's participant effects are
independent, which is the easier model.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd

SHARED = Path(__file__).parents[2] / "shared"
TRIALS = SHARED / "data/weindel2021/trials.csv"
MODEL = SHARED / "examples/published-lmm.toml"
PUBLISHED = {
    "rt": {"Intercept": (468.9, 446, 494), "sat": (134.5, 101, 173), "contrast": (-94, -114, -74)},
    "pmt": {"Intercept": (354.1, 338, 370), "sat": (117.5, 85, 150), "contrast": (-80.7, -99, -62)},
    "mt": {"Intercept": (104.7, 93, 118), "sat": (15.35, 8.9, 22.1), "contrast": (-6, -8.7, -3.5)},
}


def timed(command, env=None):
    """Standard output, seconds on the clock and seconds of processor time."""
    clock, before = time.perf_counter(), sum(os.times()[2:4])
    done = subprocess.run(command, env=env, check=True, stdout=subprocess.PIPE, text=True)
    return done.stdout, time.perf_counter() - clock, sum(os.times()[2:4]) - before


def ours(outcome, folder, label):
    caches = {
        "NUMBA_CACHE_DIR": str(folder / "numba"),
        "PYTENSOR_FLAGS": f"base_compiledir={folder / 'pytensor'}",
    }
    out = folder / f"{outcome}-{label}"
    command = ["fit", TRIALS, "--model", MODEL, "--outcome", outcome, "--out", out]
    _, clock, cpu = timed([sys.executable, "-m", "emgdecomp", *command], os.environ | caches)
    info = json.loads((out / "fit.json").read_text(encoding="utf-8"))
    ess = info["min_ess_bulk"]
    print(
        f"{outcome}, {label}: {clock:.1f} s ({cpu:.1f} s CPU), converged {info['converged']}, "
        f"smallest ESS {ess:.0f}, {ess / clock:.1f} a second ({ess / cpu:.1f} a CPU second)"
    )
    return out, ess / clock, ess / cpu


def against_published(outcome, out):
    table = pd.read_csv(out / "coefficients.csv")
    beta = table[table.parameter == "mean"].set_index("term")["mean"]
    base = 1000 * np.exp(beta["Intercept"])
    for term, (value, low, high) in PUBLISHED[outcome].items():
        found = base if term == "Intercept" else base * np.expm1(beta[term])
        verdict = "inside" if low <= found <= high else "OUTSIDE"
        print(f"  {term}: {found:.1f} ms, {verdict} the published {value} [{low}, {high}]")
    effects = pd.read_csv(out / "effects.csv", keep_default_na=False)
    main = effects[effects.effect.isin(["sat", "contrast"]) & (effects.within == "")]
    for row in main.itertuples():
        print(f"  effects.csv, {row.comparison}: {1000 * row.mean:.1f} ms")


def bambi_fit(draws):
    import arviz
    import bambi

    model = tomllib.loads(MODEL.read_text(encoding="utf-8"))
    trials = pd.read_csv(TRIALS, dtype={"contrast": str})
    trials["correct"] = np.where(trials.stimulus == trials.response, "true", "false")
    coded = {name: trials[name].map(coding) for name, coding in model["coding"].items()}
    trials = trials.assign(**coded, y=np.log(trials.rt))
    built = bambi.Model(f"y ~ {model['formulas']['mean']}", trials)
    data = built.fit(draws, draws, chains=2, cores=2, inference_method="nutpie", random_seed=0)
    population = [name for name in data.posterior.data_vars if data.posterior[name].ndim == 2]
    ess = arviz.ess(data, var_names=population)
    print(min(float(ess[name]) for name in population))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", help="a Python that has Bambi")
    parser.add_argument("--draws", type=int, default=300, help="Bambi's, after as many to warm up")
    parser.add_argument("--as-peer", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.as_peer:
        return bambi_fit(options.draws)
    rates = {}
    with tempfile.TemporaryDirectory() as folder:
        rates["cold"] = ours("rt", Path(folder), "cold")[1:]
        for outcome in PUBLISHED:
            out, *rate = ours(outcome, Path(folder), "warm")
            rates.setdefault("warm", rate)
            against_published(outcome, out)
    if options.peers:
        printed, clock, cpu = timed(
            [options.peers, __file__, "--as-peer", "--draws", str(options.draws)]
        )
        ess = float(printed.split()[-1])
        print(f"Bambi, rt: {clock:.0f} s ({cpu:.0f} s CPU), smallest ESS {ess:.0f}")
        for label, (by_clock, by_cpu) in rates.items():
            print(
                f"  ours, {label}: {by_clock * clock / ess:.0f} times its ESS a second "
                f"({by_cpu * cpu / ess:.0f} times by CPU); if all its draws were independent, "
                f"{by_cpu * cpu / (2 * options.draws):.0f} times by CPU"
            )


if __name__ == "__main__":
    main()
