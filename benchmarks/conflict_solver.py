"""The solver for moving drifts and boundaries: its error, and its speed beside PyDDM's.

python benchmarks/conflict_solver.py [accuracy] [pyddm] [paths] [speed]
"""

import argparse
import itertools
import logging
import sys
import time
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import ks_2samp

from emgdecomp.wfpt import moving
from emgdecomp.wfpt.moving.density import evaluate_cells
from emgdecomp.wfpt.moving.process import PARAMETERS

sys.path.append(str(Path(__file__).parents[1]))
from tests.wfpt.moving_reference import Conflict, response_densities, simulate_paths

BOTH = [[0], [1]]
EXAMPLES = {
    "Simon": Conflict(v=4.5, a=0.9, amplitude=-0.13, tau=0.05),
    "flanker": Conflict(v=4.5, a=0.9, amplitude=0.15, tau=0.12),
    "collapsing": Conflict(v=1, a=1.6, amplitude=-0.2, collapse=0.6),
}


def worst(found, expected):
    counts = expected > 0.01
    return np.abs(found[counts] - np.log(expected[counts])).max(initial=0)


def converged(model, rt, nodes):
    """Early times get a grid of their own, and the error, of order 2.5, is extrapolated away."""
    found = np.empty((2, len(rt)))
    for some in (rt < np.inf, rt < model.t + 0.05 * model.a**2):
        coarse, fine = (response_densities(model, rt[some], n) for n in (nodes // 2, nodes))
        found[:, some] = fine + (fine - coarse) / (2**2.5 - 1)
    return found


def accuracy():
    rng = np.random.default_rng(0)
    corners = itertools.product([0, 4.5], [0.6, 2], [-1, 1], [0.02, 0.3], [0, 0.3, 0.6], [0.05])
    inside = rng.uniform([0, 0.6, -1, 0.02, 0, 0.05], [6, 2, 1, 0.3, 0.6, 0.3], (40, 6))
    rows = []
    for k, (v, a, pulse, tau, sz, st) in enumerate([*inside, *corners]):
        model = Conflict(v, a, pulse * a / 3, tau, sz=sz, st=st)
        longest = 9 / (np.pi**2 / (2 * a**2) + v**2 / 2) + st + 0.2
        rt = model.t - st / 2 + np.geomspace(2e-4, longest, 400)
        found = moving.logpdf(rt, BOTH, **asdict(model))
        assert found[:, -1].max() < np.log(0.01)
        error = worst(found, expected := converged(model, rt, 400))
        doubt = np.nan
        if error > 1e-3:  # is it the reference's?
            error = worst(found, finer := converged(model, rt, 1200))
            doubt = worst(np.log(np.abs(expected) + 1e-99), finer)
        where = "random" if k < len(inside) else f"corner, sz {sz}"
        rows.append(asdict(model) | {"where": where, "error": error, "coarser_reference": doubt})
    table = pd.DataFrame(rows).drop(columns=["z", "t", "collapse", "half_time"])
    print(table.groupby("where").error.agg(["size", "median", "max"]))
    print(table.nlargest(5, "error").to_string())


def in_pyddm(model, **steps):
    import pyddm

    logging.getLogger("pyddm").setLevel(logging.ERROR)
    pyddm.set_N_cpus(1)

    class Pulse(pyddm.Drift):
        name, required_parameters = "pulse", ()

        def get_drift(self, t, **_):
            return model.drift(t)

    class Closing(pyddm.Bound):
        name, required_parameters = "closing", ()

        def get_bound(self, t, **_):
            return model.width(t) / 2

    bound = Closing() if model.collapse else pyddm.BoundConstant(B=model.a / 2)
    if model.sz:
        steps["IC"] = pyddm.ICRange(sz=model.sz * model.a / 2)
    if model.st:
        delay = pyddm.OverlayNonDecisionUniform(nondectime=model.t, halfwidth=model.st / 2)
        steps["overlay"] = delay
    return pyddm.Model(Pulse(), pyddm.NoiseConstant(noise=1), bound, **steps)


def against_pyddm():
    """Decision times up to 0.6 s, without st. PyDDM's error halves with its steps."""
    times = np.arange(1, 121) * 0.005
    for name, model in EXAMPLES.items():
        found, theirs = moving.logpdf(model.t + times, BOTH, **asdict(model)), {}
        for dt, dx in (5e-3, 5e-3), (1e-4, 1e-3), (5e-5, 1e-3), (2.5e-5, 1e-3):
            solution = in_pyddm(model, dt=dt, dx=dx, T_dur=0.62).solve()
            at = np.rint(times / dt).astype(int)
            theirs[dt] = np.array([solution.pdf(choice)[at] for choice in ("error", "correct")])
        theirs["extrapolated"] = 2 * theirs[2.5e-5] - theirs[5e-5]
        print(name, {step: round(float(worst(found, x)), 4) for step, x in theirs.items()})


def paths():
    for name, plain in EXAMPLES.items():
        model = replace(plain, sz=0.4, st=0.08)
        walked = simulate_paths(model, 300_000, 5e-4, np.random.default_rng(0))
        drawn = moving.simulate(size=3_000_000, **asdict(model))
        test = ks_2samp(*(np.where(upper, rt, -rt) for rt, upper in (walked, drawn)))
        print(f"{name}: largest gap in cumulative probability {test.statistic:.4f}", end=", ")
        print(f"p = {test.pvalue:.2f}")


def speed():
    """One condition up to 1.5 s. The methods take turns, and each one's median counts."""
    model = replace(EXAMPLES["Simon"], sz=0.4, st=0.08)
    given, theirs = asdict(model), in_pyddm(EXAMPLES["Simon"], T_dur=1.5)
    rt, upper = moving.simulate(size=200, **given)
    rt[0] = 1.5 + model.t
    row = np.array([[given[name] for name in PARAMETERS]])
    limits, starts = np.array([[[rt.min(), rt.max()]] * 2]), np.array([0, len(rt)])
    grid = model.t + theirs.t_domain()
    methods = {
        "PyDDM, without sz, st or gradient": (theirs.solve, 5),
        "PyDDM, without gradient": (in_pyddm(model, T_dur=1.5).solve, 5),
        "200 trials and a window, as in a fit": (
            lambda: evaluate_cells(rt, upper, starts, row, limits),
            100,
        ),
        "logpdf_and_gradient, 200 trials": (
            lambda: moving.logpdf_and_gradient(rt, upper, **given),
            100,
        ),
        "logpdf_and_gradient, PyDDM's 602 points": (
            lambda: moving.logpdf_and_gradient(grid, BOTH, **given),
            100,
        ),
    }
    times = {name: [] for name in methods}
    for _ in range(15):
        for name, (method, repeats) in methods.items():
            started = time.process_time()
            for _ in range(repeats):
                method()
            times[name].append((time.process_time() - started) / repeats)
    median = pd.DataFrame(times).median()
    ratios = {"than the first": median.iloc[0] / median, "than the second": median.iloc[1] / median}
    print(pd.DataFrame({"microseconds": 1e6 * median, **ratios}).round(1).to_string())


if __name__ == "__main__":
    parts = {"accuracy": accuracy, "pyddm": against_pyddm, "paths": paths, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=list(parts))
    for part in parser.parse_args().parts or parts:
        parts[part]()
