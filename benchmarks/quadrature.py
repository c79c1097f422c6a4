"""Accuracy of the density over its whole domain, and the weights in emgdecomp/wfpt/plan.py.

python benchmarks/quadrature.py            check against an independent quadrature
python benchmarks/quadrature.py --weights  derive the weights again
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from numba import njit
from scipy.optimize import linprog

from emgdecomp import wfpt
from emgdecomp.wfpt.block import BLOCK, LANES, load
from emgdecomp.wfpt.integral import MAX_NODES, integrate
from emgdecomp.wfpt.plan import BASE, measures, plan

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.wfpt.reference import random_trials, reference_logpdf

TOLERANCE = 3e-4  # for each of the two integrals


@njit
def with_nodes(blocks, rt, upper, parameters, time_nodes, start_nodes):
    b = blocks[0]
    logp, in_time, in_start = np.empty(len(rt)), np.empty((len(rt), 12)), np.empty((len(rt), 8))
    for first in range(0, len(rt), LANES):
        for lane in range(LANES):
            load(b, lane, rt[first + lane], upper[first + lane], parameters, first + lane)
        plan(b)
        integrate(b, LANES, time_nodes, start_nodes)
        for lane in range(LANES):
            logp[first + lane] = b.logp[lane]
            in_time[first + lane], in_start[first + lane] = measures(b, lane)
    return logp, (in_time, in_start)


def usual_trials(n, rng):
    low = [-4.5, 0.8, 0.42, 0.3, 0.5, 0.05, 0.07]
    parameters = rng.uniform(low, [4.5, 1.3, 0.58, 0.3, 1.0, 0.7, 0.15], (n, 7))
    return *wfpt.simulate(*parameters.T, seed=rng), parameters


def derive_weights(n=LANES * 8000):
    """The weights that are cheapest on usual trials among those that suffice on all."""
    rng = np.random.default_rng(0)
    sets = random_trials(n, rng), usual_trials(n // 10, rng)
    trials = [np.concatenate(parts) for parts in zip(*sets, strict=True)]
    blocks = np.zeros(1, BLOCK)
    best, found = with_nodes(blocks, *trials, MAX_NODES, 14)
    # Far in the tails a looser bound will do.
    tolerance = np.where(best > np.log(5e-5), TOLERANCE, np.where(best > -30, 1e-2, np.inf))
    for axis, name, most, width in (0, "TIME", 30, 6), (1, "START", 11, 5):
        needed = np.zeros(len(best))
        for nodes in range(2, most):
            counts = (nodes, 14) if axis == 0 else (MAX_NODES, nodes)
            with np.errstate(invalid="ignore"):
                needed[abs(with_nodes(blocks, *trials, *counts)[0] - best) > tolerance] = nodes + 1
        rows = (needed > 2) & (trials[2][:, width] > 0)
        usual, all_rows = found[axis][n:], found[axis][rows]
        cost = (usual / np.sqrt(1 + usual.sum(1, keepdims=True) / 10)).mean(0)
        cost += 0.003 * np.minimum(all_rows, 30).mean(0)
        weights = linprog(cost, -all_rows, -((needed[rows] - 0.98 - BASE) ** 2)).x
        print(f"{name}_WEIGHTS = {tuple((np.ceil(weights * 1000) / 1000).tolist())}")
        given = np.maximum(np.ceil(BASE + np.sqrt(usual @ weights)), 2)
        print(f"  usual trials need {np.maximum(needed[n:], 2).mean():.2f}, get {given.mean():.2f}")


def check(n):
    rt, upper, parameters = random_trials(n, np.random.default_rng(1))
    logp, gradient = wfpt.logpdf_and_gradient(rt, upper, *parameters.T)
    truth = reference_logpdf(rt, upper, parameters)
    print(f"{n:,} trials; NaN in {np.isnan(logp).sum() + np.isnan(gradient).sum()}")
    for floor in 1e-4, 1e-10:
        rows = truth > np.log(floor)
        error = abs(logp[rows] - truth[rows])
        print(
            f"density over {floor:g}: median error {np.median(error):.1e}, worst {error.max():.1e}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weights", action="store_true")
    parser.add_argument("--trials", type=int, default=100_000)
    arguments = parser.parse_args()
    derive_weights() if arguments.weights else check(arguments.trials)
