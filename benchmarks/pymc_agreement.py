"""How far PyMC's sampler, on `Model.to_pymc`, is from `fit`, in Monte Carlo errors.

python benchmarks/pymc_agreement.py [KIND ...] [--long]
"""

import argparse

import arviz as az
import numpy as np
import pymc as pm

import emgdecomp

OWN = "1 + (1 | participant)"
MODELS = {
    "ddm": {"v": OWN, "a": "1 + sat + (1 | participant)", "t": OWN},
    "lmm": {"mean": "1 + sat + (1 + sat | participant)"},
    "glmm": {"mean": "1 + sat + (1 | participant)"},
}
SAMPLER = {"tune": 500, "chains": 2, "cores": 1, "target_accept": 0.9, "progressbar": False}


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("kinds", nargs="*", default=list(MODELS))
    parser.add_argument("--long", action="store_true", help="more draws, from another seed")
    options = parser.parse_args()
    seed, draws, own = (1, 5000, {"draws": 3000}) if options.long else (0, 1000, {})
    trials = emgdecomp.simulate(participants=10, trials=80).trials
    for kind in options.kinds:
        model = emgdecomp.Model({"kind": kind, "formulas": MODELS[kind], "sampler": own}, trials)
        fit = model.fit(seed, jobs=1)
        trace = pm.sample(draws, model=model.to_pymc(), random_seed=seed, **SAMPLER)
        names = list(fit.data["posterior"].data_vars)
        ours, theirs = (az.summary(x, names, round_to="none") for x in (fit.data, trace))
        said = [f"{kind}: {len(ours)} unknowns"]
        for column in "mean", "sd":
            error = np.hypot(ours[f"mcse_{column}"], theirs[f"mcse_{column}"])
            gaps = (ours[column] - theirs[column]) / error
            said.append(f"{column}s differ by {np.sqrt((gaps**2).mean()):.2f} (root mean square)")
            said.append(f"at most {gaps.abs().max():.2f}")
        said.append(f"PyMC's least ESS {theirs.ess_bulk.min():.0f}")
        said.append(f"its divergences {int(trace['sample_stats']['diverging'].sum())}")
        print(", ".join(said), flush=True)


if __name__ == "__main__":
    main()
