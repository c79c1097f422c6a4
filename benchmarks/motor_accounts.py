"""The two accounts of motor time: the density, coverage in simulation, and the real data set.

python -m benchmarks.motor_accounts density
python -m benchmarks.motor_accounts coverage OUT.csv [--studies 60] [--ranked 20]
python -m benchmarks.motor_accounts real OUT

`coverage` can be stopped and started again. Each study has 6 participants of 200 trials and a truth
of its own. Every second one has 1% to 4% contaminants, and loses its slowest 3% to a deadline. The
first `--ranked` are also fitted with the rival account. Fits have two chains, to save time.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import emgdecomp
from emgdecomp.inference.model_files import parse_model
from emgdecomp.simulation.trials import simulate_trials
from emgdecomp.wfpt.dual_threshold import logpdf_and_gradient, simulate
from tests.wfpt import motor_reference as reference

REAL = Path(__file__).parents[2] / "shared/data/weindel2021/trials.csv"
PARTICIPANTS, TRIALS = 6, 200
SPREAD = "sd(Intercept | participant)"
SHARED = {
    ("v", "Intercept"): (1.2, 3),
    ("v", "ease"): (1, 2.5),
    ("v", SPREAD): (0.2, 0.6),
    ("a", "Intercept"): (1, 1.5),
    ("a", "speed"): (-0.3, -0.1),
    ("a", SPREAD): (0.05, 0.12),
    ("z", "Intercept"): (-0.2, 0.2),
    ("t", "Intercept"): (0.18, 0.3),
    ("t", SPREAD): (0.015, 0.04),
    ("sv", "Intercept"): (0.2, 1.5),
    ("sd_t", "Intercept"): (0.015, 0.045),
    ("sd_motor", "Intercept"): (0.004, 0.018),
    ("sd_onset", "Intercept"): (0.002, 0.015),
}
RANGES = {
    "dual-threshold": SHARED
    | {
        ("m", "Intercept"): (-0.7, 0.8),
        ("m", SPREAD): (0.1, 0.4),
        ("t_motor", "Intercept"): (0.06, 0.1),
        ("t_motor", SPREAD): (0.005, 0.015),
    },
    "independent-motor": SHARED
    | {
        ("mt_tail", "Intercept"): (-4, -3),
        ("mt_tail", SPREAD): (0.1, 0.3),
        ("mt_mean", "Intercept"): (0.1, 0.15),
        ("mt_mean", "speed"): (-0.015, 0),
        ("mt_mean", SPREAD): (0.005, 0.015),
    },
}
INVERSE_LINKS = {"z": expit, "m": expit, "mt_tail": np.exp}


def model_of(kind):
    terms = {}
    for parameter, term in RANGES[kind]:
        written = {"Intercept": "1", SPREAD: "(1 | participant)"}.get(term, term)
        terms.setdefault(parameter, []).append(written)
    formulas = {name: " + ".join(own) for name, own in terms.items()}
    return {"kind": kind, "formulas": formulas, "sampler": {"chains": 2}}


def simulated(kind, seed):
    rng = np.random.default_rng([seed, list(RANGES).index(kind)])
    truth = {key: rng.uniform(*limits) for key, limits in RANGES[kind].items()}
    who = np.repeat(np.arange(PARTICIPANTS), TRIALS)
    table = pd.DataFrame({"participant": who, "stimulus": rng.choice(["left", "right"], len(who))})
    table["speed"], table["ease"] = rng.integers(0, 2, len(who)), rng.choice([-0.5, 0.5], len(who))
    values = {}
    for (parameter, term), value in truth.items():
        effect = rng.normal(0, value, PARTICIPANTS)[who] if term == SPREAD else value
        values[parameter] = values.get(parameter, 0) + effect * table.get(term, 1)
    values = {name: INVERSE_LINKS.get(name, np.positive)(x) for name, x in values.items()}
    table = simulate_trials(table.assign(**values), rng, family=parse_model(model_of(kind)))
    table = table.drop(columns=[*values, "correct"])
    if seed % 2:  # Guesses and lapses with an ordinary motor time, which the model does not assume.
        hit = rng.random(len(table)) < rng.uniform(0.01, 0.04)
        table.loc[hit, "rt"] = table.mt[hit] + rng.uniform(0.02, table.rt.max(), hit.sum())
        table.loc[hit, "response"] = rng.choice(["left", "right"], hit.sum())
        table = table[table.rt < table.rt.quantile(0.97)]
    return table, truth


def study(kind, seed, is_ranked):
    table, truth = simulated(kind, seed)
    started = time.process_time()
    fit = emgdecomp.fit(table, model_of(kind), seed=seed, jobs=1)
    about = {"kind": kind, "study": seed, "cpu": time.process_time() - started}
    about |= {"converged": fit.converged, "reliable": fit.reliable, "lead": np.nan, "se": np.nan}
    if is_ranked:
        (other,) = set(RANGES) - {kind}
        rival = emgdecomp.fit(table, model_of(other), seed=seed, jobs=1)
        ranks = emgdecomp.compare({kind: fit, other: rival}).table.set_index("model")
        about["lead"] = ranks.elpd_loo[kind] - ranks.elpd_loo[other]
        about["se"] = ranks.elpd_loo_difference_se.max()
    print(about, fit.info["draws"], fit.info["cautions"], flush=True)
    found = fit.coefficients.set_index(["parameter", "term"]).loc[list(truth)]
    found = found[["mean", "sd", "hdi_low", "hdi_high"]]
    return found.assign(truth=list(truth.values()), **about).reset_index()


def coverage(out, studies, ranked):
    done = set(map(tuple, pd.read_csv(out)[["kind", "study"]].values)) if out.exists() else set()
    for seed in range(studies):
        for kind in RANGES:
            if (kind, seed) not in done:
                rows = study(kind, seed, seed < ranked)
                rows.to_csv(out, mode="a", header=not out.exists(), index=False)
    rows = pd.read_csv(out)
    rows["covered"] = rows.truth.between(rows.hdi_low, rows.hdi_high)
    keys, each = ["parameter", "term"], rows.drop_duplicates(["kind", "study"])
    print(rows.pivot_table("covered", keys, "kind", margins=True, sort=False).round(3))
    print(rows.groupby(["kind", rows.study % 2]).covered.mean().round(3))
    each = each.assign(ahead=each.lead > 0, clearly=each.lead > 2 * each.se, behind=each.lead < 0)
    print(each.groupby("kind")[["converged", "reliable", "ahead", "clearly", "behind"]].sum())
    print(each.groupby("kind").cpu.agg(["size", "median", "max"]))


def density():
    for is_dual in (True, False):
        parameters = reference.random_parameters(1000, is_dual, np.random.default_rng(1))
        trials = simulate(parameters, is_dual=is_dual)
        exact = [reference.log_density(*x, is_dual) for x in zip(*trials, parameters, strict=True)]
        errors = abs(logpdf_and_gradient(*trials, parameters, is_dual=is_dual)[0] - exact)
        typical = [2, 1.1, 0.52, 0.22, 0.9, 0.025, 0.35 if is_dual else 0.04, 0.1, 0.008, 0.012]
        trials, started = simulate(typical, is_dual=is_dual, size=300_000), time.process_time()
        logpdf_and_gradient(*trials, typical, is_dual=is_dual)
        each = (time.process_time() - started) / 300_000
        print(f"{is_dual=}: median {np.median(errors):.0e}, worst {errors.max():.0e}, {each:.1e} s")


def real(out):
    fits = {}
    for kind in RANGES:
        started = time.process_time()
        fits[kind] = fit = emgdecomp.fit(REAL, f"weindel-{kind}", out=out / kind, jobs=1)
        print(f"{kind}: {time.process_time() - started:.0f} s of CPU time", fit.info["cautions"])
        print(pd.read_csv(out / kind / "dependence.csv").round(4), flush=True)
    print(emgdecomp.compare(fits, out).table.T)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["density", "coverage", "real"])
    parser.add_argument("out", type=Path, nargs="?")
    parser.add_argument("--studies", type=int, default=60)
    parser.add_argument("--ranked", type=int, default=20)
    options = parser.parse_args()
    if options.what == "density":
        density()
    elif options.what == "real":
        real(options.out)
    else:
        coverage(options.out, options.studies, options.ranked)
