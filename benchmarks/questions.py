"""Bayes factors against a closed form, and the coverage of correlations and reliabilities.

python benchmarks/questions.py bayes [DRAWS] | exact [REPEATS] | diffusion [REPEATS]
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import emgdecomp
from emgdecomp.simulation.trials import simulate_trials

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.posterior.questions.exact import normal_hierarchy, true_pairs, two_conditions

PARTICIPANTS = 40
DRAWS = 600
"""Independent ones, which a fit with the default settings about matches."""
SCORE, RETEST = 0.5, 0.7


def bayes(draws=1000):
    rows = []
    for z in (0, 1, 2, 2.5, 4):
        for seed in range(4):
            fit, exact = two_conditions(z, seed, draws)
            for relation in "=>":
                found = fit.hypothesis(f"mean[load=two] {relation} mean[load=one]").iloc[0]
                ratio = found.bayes_factor / exact[relation]
                bound = found.bayes_factor_is_lower_bound
                rows.append((z, bound, exact[relation], ratio, found.bayes_factor_error))
    table = pd.DataFrame(rows, columns=["z", "bound", "exact", "ratio", "error"])
    summary = {"exact": "max", "ratio": ["size", "mean", "min", "max"], "error": "mean"}
    print(table.groupby(["z", "bound"]).agg(summary).round(3))


def exact(repeats=100):
    """The first stage is an exact posterior, so hundreds of studies take minutes."""
    rng = np.random.default_rng(1)
    for signal in (0.9, 0.5, 0.25):
        scores, retests = [], []
        for _ in range(repeats):
            value, score = true_pairs(rng, PARTICIPANTS, SCORE)
            fit, _, _ = normal_hierarchy(rng, value[None], signal, DRAWS)
            found = fit.correlation("v", pd.Series(score, fit.trials.participant))
            scores.append(_beside(found, fit.draws("v_by_participant")[0, ..., 0], score))
            fit, _, _ = normal_hierarchy(
                rng, true_pairs(rng, PARTICIPANTS, RETEST), signal, DRAWS, grid=60
            )
            retests.append(fit.reliability("v"))
        _report(f"score, signal {signal}", scores, SCORE, SCORE * signal**0.5)
        _report(f"sessions, signal {signal}", retests, RETEST, RETEST * signal)


def diffusion(repeats=20):
    """Drift in two sessions of 40 trials. The score goes with each participant's lasting drift."""
    rng = np.random.default_rng(0)
    own = "1 + (1 | participant)"
    formulas = {"v": f"{own} + (1 | participant:session)", "a": own, "t": own}
    model = {"kind": "ddm", "formulas": formulas}
    cells = pd.MultiIndex.from_product([range(PARTICIPANTS), [0, 1], range(40)])
    who, session = (cells.get_level_values(level).to_numpy() for level in (0, 1))
    scores, retests = [], []
    for seed in range(repeats):
        drift = true_pairs(rng, PARTICIPANTS, RETEST)
        mean = drift.mean(0) / np.sqrt((1 + RETEST) / 2)
        score = SCORE * mean + np.sqrt(1 - SCORE**2) * rng.standard_normal(PARTICIPANTS)
        truth = {
            "v": 1.5 + 0.3 * drift[session, who],
            "a": rng.normal(1.3, 0.15, PARTICIPANTS)[who],
            "t": rng.normal(0.3, 0.03, PARTICIPANTS)[who],
        }
        trials = pd.DataFrame({"participant": who, "session": session + 1, **truth})
        trials["stimulus"] = rng.choice(["left", "right"], len(who))
        trials = simulate_trials(trials, rng).drop(columns=list(truth))
        fit = emgdecomp.fit(trials, model, seed=seed, jobs=1)
        scores.append(fit.correlation("v", pd.Series(score)))
        retests.append(fit.reliability("v"))
        print(seed, fit.converged, fit.info["seconds"], flush=True)
    _report("score", scores, SCORE)
    _report("sessions", retests, RETEST)


def _beside(found, draws, score):
    """With the interval that correlating each draw of the values with the score would give."""
    each = np.corrcoef(draws[::4], score)[-1, :-1]
    noise = np.random.default_rng(0).normal(0, (len(score) - 3) ** -0.5, len(each))
    low, high = np.quantile(np.tanh(np.arctanh(each) + noise), [0.025, 0.975])
    row = {"of": "draws", "mean": each.mean(), "hdi_low": low, "hdi_high": high}
    return pd.concat([found, pd.DataFrame([row])])


def _report(label, tables, truth, of_estimates=np.nan):
    for of, rows in pd.concat(tables).groupby("of"):
        target = of_estimates if of == "estimates" else truth
        covered = ((rows.hdi_low <= target) & (target <= rows.hdi_high)).sum()
        print(
            f"{label}, {of}: truth {target:.2f}, mean {rows['mean'].mean():.2f}, covered {covered} "
            f"of {len(rows)}, width {(rows.hdi_high - rows.hdi_low).mean():.2f}, signal share "
            f"{rows.signal_share.mean():.2f}",
            flush=True,
        )


if __name__ == "__main__":
    {"bayes": bayes, "exact": exact, "diffusion": diffusion}[sys.argv[1]](*map(int, sys.argv[2:]))
