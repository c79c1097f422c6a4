"""The speed of the diffusion density and fit, beside hddm-wfpt and HSSM in the same run.

python benchmarks/diffusion_speed.py density
python benchmarks/diffusion_speed.py hssm --peers PYTHON   an interpreter that has hssm and nutpie
python benchmarks/diffusion_speed.py scaling
"""

import argparse
import subprocess
import tempfile
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from hddm_wfpt import wfpt as hddm
from published import SHARED, TRIALS
from threadpoolctl import threadpool_limits

import emgdecomp
from emgdecomp import wfpt
from emgdecomp.inference.fitting import check
from emgdecomp.inference.formulas.design import build_designs
from emgdecomp.inference.model_files import load_model
from emgdecomp.inference.regression.condensing import condensed
from emgdecomp.inference.regression.layout import lay_out
from emgdecomp.inference.regression.likelihood import Likelihood
from emgdecomp.inference.regression.sampler_choice import approximate
from emgdecomp.simulation.trials import simulate_trials
from emgdecomp.trials.table import load_trials

DRIFTS = {0.01: 0.22, 0.025: 0.7, 0.07: 2.04, 0.15: 3.55, 0.3: 4.65}
PUBLISHED = {"accuracy": (1.18, 0.33, 0.18), "speed": (0.93, 0.29, 0.65)}  # a, t and sz


def fastest(function, repeats):
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        function()
        times.append(time.perf_counter() - started)
    return min(times)


def density():
    real = pd.read_csv(TRIALS)
    a, t, sz = np.transpose(real.sat.map(PUBLISHED).tolist())
    v = real.contrast.map(DRIFTS) * np.where(real.stimulus == "right", 1, -1)
    real = real.assign(
        upper=real.response == "right", v=v, a=a, z=0.54, t=t, sv=0.9, sz=sz, st=0.09
    )
    sets = {"real trials": real, "possible real trials": real[real.rt > real.t - real.st / 2]}
    other = {"v": 1.2, "a": 1.9, "z": 0.42, "t": 0.35, "sv": 1.4, "sz": 0.4, "st": 0.22}
    for size in 1000, 1_000_000:
        rt, upper = wfpt.simulate(**other, size=size, seed=size)
        sets[f"{size:,} simulated trials"] = pd.DataFrame({"rt": rt, "upper": upper, **other})
    for name, trials in sets.items():
        arrays = [trials[column].to_numpy() for column in ("rt", "upper", *other)]
        ours = fastest(lambda x=arrays: wfpt.logpdf_and_gradient(*x), 20) / len(trials)
        some = trials.head(40_000)
        calls = [
            (np.where(cell.upper, cell.rt, -cell.rt), *values)
            for values, cell in some.groupby(["v", "sv", "a", "z", "sz", "t", "st"])
        ]
        # HDDM's defaults: err, logp, n_st, n_sz, use_adaptive and simps_err.
        np.seterr(divide="ignore")  # it takes the log of impossible trials too
        theirs = fastest(lambda c=calls: [hddm.pdf_array(*x, 1e-4, 1, 2, 2, 1, 1e-3) for x in c], 3)
        theirs /= len(some)
        print(
            f"{name}: {ours * 1e9:.0f} ns with the gradient, hddm-wfpt {theirs * 1e9:.0f} ns "
            f"without: {theirs / ours:.0f} times"
        )
        if trials is real:
            print(f"  800 passes of hddm-wfpt over them: {800 * theirs * len(real):.0f} s")


def hssm(peers, samplers, trials_each, patience):
    trials = pd.read_csv(TRIALS).query("rt > 0.25").groupby("participant").head(trials_each)
    trials = trials.assign(correct=trials.stimulus == trials.response)
    trials = trials[["participant", "rt", "correct"]]
    formulas = dict.fromkeys("vat", "1 + (1 | participant)")
    model = {"kind": "ddm", "outliers": 0.05, "formulas": formulas}
    started = time.perf_counter()
    info = emgdecomp.fit(trials, model).info
    seconds = time.perf_counter() - started
    ess = info["min_ess_bulk"]
    print(
        f"emgdecomp, {len(trials)} trials: smallest ESS {ess:.0f} in {seconds:.1f} s, "
        f"{ess / seconds:.2f}/s",
        flush=True,
    )
    with tempfile.TemporaryDirectory() as folder:
        trials.to_csv(path := Path(folder) / "trials.csv", index=False)
        for sampler in samplers:
            script = Path(__file__).with_name("hssm_peer.py")
            with psutil.Popen([peers, script, path, sampler], stderr=subprocess.DEVNULL) as process:
                try:
                    process.wait(patience)
                except psutil.TimeoutExpired:
                    for each in [*process.children(recursive=True), process]:
                        each.kill()
                    print(
                        f"HSSM, {sampler}: its 400 draws were not done in {patience} s", flush=True
                    )


def simulated(participants, trials_each, seed):
    rng = np.random.default_rng(seed)
    index = pd.MultiIndex.from_product([range(participants), PUBLISHED, DRIFTS])
    cells = index.to_frame(index=False, name=["participant", "sat", "contrast"])
    a, t, sz = np.transpose(cells.sat.map(PUBLISHED).tolist())
    cells = cells.assign(
        v=rng.normal(cells.contrast.map(DRIFTS), 0.6),
        a=a + rng.normal(0, 0.13, 2 * participants).repeat(5),
        t=t + rng.normal(0, 0.034, 2 * participants).repeat(5),
        z=rng.normal(0.54, 0.04, participants).repeat(10),
        sv=0.9,
        sz=sz,
        st=0.09,
    )
    sides = pd.DataFrame({"stimulus": ["left", "right"] * (trials_each // 20)})
    trials = simulate_trials(cells.merge(sides, how="cross"), rng)
    return trials[["participant", "sat", "contrast", "stimulus", "response", "rt"]]


def scaling():
    model = load_model(SHARED / "examples/published-ddm.toml")
    for seed, size in enumerate([(14, 2160), (14, 21_600), (140, 2160)]):
        table = simulated(*size, seed)
        trials = check(load_trials(table), model).trials
        layout = lay_out(model, build_designs(model.free_formulas(), model.coding, trials))
        likelihood = Likelihood(model, layout, trials, "rt")
        found = approximate(layout, likelihood, trials, "rt")
        target = found.sampler(condensed(likelihood, found.probes())).posterior
        point = np.random.default_rng(0).standard_normal(layout.size)
        with threadpool_limits(1):
            seconds = fastest(lambda t=target, x=point: t.at(x), 20)
        # A new thread has to allocate its own scratch space, so that is counted too.
        tracemalloc.start()
        with ThreadPoolExecutor(1) as pool:
            pool.submit(target.at, point).result()
        memory = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        info = emgdecomp.fit(table, model).info
        print(
            f"{size[0]} x {size[1]:,} trials: {seconds * 1e3:.2f} ms and {memory / 1e6:.1f} MB a "
            f"gradient; fit in {info['seconds']:.0f} s, converged {info['converged']}",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["density", "hssm", "scaling"])
    parser.add_argument("--peers")
    parser.add_argument("--samplers", nargs="+", default=["nutpie", "numpyro", "pymc"])
    parser.add_argument("--trials", type=int, default=150, help="of each participant, for HSSM")
    parser.add_argument("--patience", type=int, default=100, help="seconds for each sampler")
    options = parser.parse_args()
    if options.part == "hssm":
        hssm(options.peers, options.samplers, options.trials, options.patience)
    else:
        {"density": density, "scaling": scaling}[options.part]()
