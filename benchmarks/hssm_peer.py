"""HSSM's side of diffusion_speed.py, which runs this in an environment that has HSSM."""

import sys
import time

import arviz as az
import hssm
import pandas as pd

if __name__ == "__main__":
    path, sampler = sys.argv[1:]
    trials = pd.read_csv(path)
    trials["response"] = 2 * trials.pop("correct").astype(int) - 1
    hssm.set_floatX("float64")
    started = time.perf_counter()
    include = [{"name": name, "formula": f"{name} ~ 1 + (1|participant)"} for name in "vat"]
    model = hssm.HSSM(trials, model="ddm", include=include, z=0.5, p_outlier=0.05)
    data = model.sample(
        sampler=sampler, chains=2, cores=2, tune=200, draws=200, random_seed=0, progressbar=False
    )
    seconds = time.perf_counter() - started
    names = [name for name in data.posterior.data_vars if name.endswith(("_Intercept", "_sigma"))]
    ess = min(float(x.min()) for x in az.ess(data, var_names=names).data_vars.values())
    print(
        f"HSSM {hssm.__version__}, {sampler}: smallest ESS {ess:.0f} in {seconds:.1f} s, "
        f"{ess / seconds:.2f}/s"
    )
