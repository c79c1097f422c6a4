"""A replica of the force study of Weindel, Gajdos, Burle and Alario: does it give their Table 1?

python benchmarks/force_study.py OUT table      one RT table and one PMT table, 16 x 2,400 trials
python benchmarks/force_study.py OUT pipeline   the whole analysis, from BDF files to the report
python benchmarks/force_study.py OUT times      how long the regression takes in each of 20 studies

The truth is each participant's posterior mean in the authors' two fits.
"""

import argparse
import itertools
import shutil
import time
from pathlib import Path

import numpy as np
import pandas as pd
from published import SHARED, command, fit
from scipy.special import expit, logit

import emgdecomp
from emgdecomp.files import shipped
from emgdecomp.simulation.trials import simulate_trials

CODES = {
    "sat": {"accuracy": 0, "speed": 1},
    "force": {"weak": -0.5, "strong": 0.5},
    "contrast": dict(zip([23, 37, 51, 65, 79, 93], np.linspace(-0.5, 0.5, 6), strict=True)),
}
THEIR_NAMES = {"SAT": "sat", "FC": "force", "contrast": "contrast"}
ACCURACY, SPEED = "sat=accuracy", "sat=speed"
# Our parameter, effect and `within`; their value on RT and on PMT.
TABLE_1 = {
    ("v", "(mean)", ""): (1.79, 1.91),
    ("v", "contrast", ""): (-1.77, -1.90),
    ("a", "(mean)", ACCURACY): (1.08, 1.05),
    ("a", "sat", ""): (-0.33, -0.30),
    ("a", "force", ACCURACY): (-0.06, -0.17),
    ("a", "force", SPEED): (-0.03, -0.07),
    ("a", "force:sat", ""): (0.03, 0.10),
    ("z", "(mean)", ""): (0.50, 0.49),
    ("z", "force", ""): (0.004, 0.002),
    ("t", "(mean)", ACCURACY): (0.4146, 0.3012),
    ("t", "sat", ""): (-0.0777, -0.0515),
    ("t", "force", ACCURACY): (0.0706, -0.0042),
    ("t", "force", SPEED): (0.0463, -0.0056),
    ("t", "force:sat", ""): (-0.0243, -0.0014),
    ("t", "contrast", ACCURACY): (0.0010, 0.0),
    ("t", "contrast", SPEED): (-0.0102, -0.0089),
    ("t", "contrast:sat", ""): (-0.0112, -0.0088),
    ("t", "contrast:force", ACCURACY): (-0.0060, -0.0025),
    ("t", "contrast:force", SPEED): (0.0055, 0.0069),
    ("t", "contrast:force:sat", ""): (0.0115, 0.0093),
}


def true_parameters(outcome):
    """One row for each participant and condition."""
    path = SHARED / f"data/force-study/{outcome}_regression_posterior.csv"
    means = pd.read_csv(path, index_col=0)["mean"]
    names = [f"S{number}" for number in range(1, 17)]
    rows = pd.DataFrame(itertools.product(names, *CODES.values()), columns=["participant", *CODES])
    rows[["v", "a", "z", "t"]] = 0.0
    for label, value in means[means.index.str.contains("_subj.")].items():
        coefficient, participant = label.split("_subj.")
        parameter, term = coefficient.split("_")
        factors = [THEIR_NAMES[name] for name in term.split(":") if name != "Intercept"]
        code = np.prod([rows[name].map(CODES[name]) for name in factors], axis=0)
        value = logit(value) if coefficient == "z_Intercept" else value
        rows[parameter] += (rows.participant == participant) * code * value
    sz = np.where(rows.sat == "speed", means["sz(1)"], means["sz(0)"])
    return rows.assign(v=-rows.v, z=expit(rows.z), sv=means["sv"], sz=sz, st=means["st"])


def table(out):
    for seed, outcome in enumerate(["rt", "pmt"]):
        sides = pd.DataFrame({"stimulus": ["left", "right"] * 50})
        trials = simulate_trials(true_parameters(outcome).merge(sides, how="cross"), seed)
        trials = trials[["participant", *CODES, "stimulus", "response"]].assign(
            **{outcome: trials.rt}
        )
        trials.to_csv(out / f"{outcome}.csv", index=False)
        fit("weindel-regression", out / outcome, out / f"{outcome}.csv", outcome)
    command("compare", out / "rt", out / "pmt", "--out", out / "compared")
    found = pd.read_csv(out / "compared/comparison.csv", keep_default_na=False)
    found["effect"] = [":".join(sorted(name.split(":"))) for name in found.effect]
    found = found.set_index(["parameter", "effect", "within"]).loc[list(TABLE_1)]
    found[["rt_paper", "pmt_paper"]] = list(TABLE_1.values())
    inside = 0
    for outcome in "rt", "pmt":
        shown = found[[f"{outcome}_{name}" for name in ("paper", "mean", "hdi_low", "hdi_high")]]
        paper, _, low, high = shown.to_numpy().T
        inside += ((low <= paper) & (paper <= high)).sum()
        print(shown.round(4).to_string())
    print(f"{inside} of {2 * len(TABLE_1)} values of Table 1 lie inside our intervals")


def times(out, studies):
    """RT and PMT in turn, cut at 1.5 s as in the paper. Studies in OUT/times.csv are kept."""
    path = out / "times.csv"
    for seed in range(len(pd.read_csv(path)) if path.exists() else 0, studies):
        outcome, sides = ["rt", "pmt"][seed % 2], pd.DataFrame({"stimulus": ["left", "right"] * 50})
        trials = simulate_trials(true_parameters(outcome).merge(sides, how="cross"), 100 + seed)
        trials = trials.loc[trials.rt < 1.5, ["participant", *CODES, "stimulus", "response", "rt"]]
        started = time.process_time()
        info = emgdecomp.fit(trials, "weindel-regression", seed=seed, jobs=1).info
        row = {"outcome": outcome, "cpu_seconds": time.process_time() - started}
        row |= {key: info[key] for key in ("converged", "reliable", "draws", "target_accept")}
        pd.DataFrame([row]).to_csv(path, mode="a", header=not path.exists(), index=False)
    found = pd.read_csv(path)
    print(found.round(2).to_string())
    print(f"The slowest takes {found.cpu_seconds.max() / found.cpu_seconds.median():.1f} medians")


def recordings(out, participants, trials, seed):
    """The paper's study file, beside simulated recordings."""
    truth = true_parameters("pmt")
    truth = truth[truth.participant.isin(truth.participant.unique()[:participants])].copy()
    # Motor time with the paper's effects: SAT 24 ms; force 93 ms under accuracy, 59 under speed.
    force = truth.force.map(CODES["force"])
    truth["mt"] = np.where(truth.sat == "speed", 0.126 + 0.059 * force, 0.150 + 0.093 * force)
    truth.to_csv(out / "parameters.csv", index=False)
    study = out / "study"
    if not study.exists():
        options = ["--out", study, "--trials", trials, "--seed", seed]
        command("simulate", "recordings", out / "parameters.csv", *options)
    (study / "weindel.toml").write_bytes((shipped("pipelines") / "weindel.toml").read_bytes())
    return study / "weindel.toml"


def pipeline(out, participants, trials, seed):
    study = recordings(out, participants, trials, seed).parent
    shutil.rmtree(study / "results", ignore_errors=True)
    yardstick = min(
        fit(SHARED / "examples/published-ddm.toml", out / "published") for _ in range(2)
    )
    seconds, memory = command("run", study / "weindel.toml")
    infos = [pd.read_json(path, typ="series") for path in study.glob("results/fits/*/fit.json")]
    fits = pd.DataFrame(infos).sort_values(["analysis", "outcome", "variant"])
    shown = ["analysis", "variant", "outcome", "n_trials", "seconds", "draws", "converged"]
    shown += ["min_ess_bulk", "max_r_hat", "target_accept"]
    print(fits[shown].to_string(index=False))
    print(f"{seconds:.0f} s, {memory:.0f} MB in the largest process")
    print(f"{seconds / yardstick:.1f} times the faster run of the published fit")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("part", choices=["table", "pipeline", "times"])
    parser.add_argument("--participants", type=int, default=16, help="for the pipeline")
    parser.add_argument("--trials", type=int, default=2400, help="of each, for the pipeline")
    parser.add_argument("--seed", type=int, default=1, help="of the recordings")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    if options.part == "table":
        table(options.out)
    elif options.part == "times":
        times(options.out, 20)
    else:
        pipeline(options.out, options.participants, options.trials, options.seed)
