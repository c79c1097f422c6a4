"""How far PyMC's sampler, on `Model.to_pymc`, is from `fit`, in Monte Carlo errors.

python benchmarks/pymc_agreement.py
"""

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
    trials = emgdecomp.simulate(participants=10, trials=80).trials
    for kind, formulas in MODELS.items():
        model = emgdecomp.Model({"kind": kind, "formulas": formulas}, trials)
        fit = model.fit(jobs=1)
        trace = pm.sample(1000, model=model.to_pymc(), random_seed=0, **SAMPLER)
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
