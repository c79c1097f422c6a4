"""Evaluating many trials: each waits until a block of trials that need the same rule is full."""

import numpy as np
from numpy.typing import NDArray

from emgdecomp.wfpt.block import BLOCK, LANES, Block, load
from emgdecomp.wfpt.elementary import compiled
from emgdecomp.wfpt.integral import MAX_NODES, integrate
from emgdecomp.wfpt.plan import plan

# Few rules, because the last block of each is part empty.
TIME_RULES = np.array([1, 2, 3, 4, 5, 6, 8, 10, 13, 18, 26, MAX_NODES])
START_RULES = np.array([1, 2, 3, 4, 5, 6, 8, 12])
_TIME_RULE_FOR = np.searchsorted(TIME_RULES, np.arange(MAX_NODES + 1))
_START_RULE_FOR = np.searchsorted(START_RULES[:-1], np.arange(MAX_NODES + 1))
_N_START_RULES = len(START_RULES)
_N_RULES = len(TIME_RULES) * _N_START_RULES


@compiled
def evaluate(
    rt: NDArray[np.float64],
    upper: NDArray[np.bool_],
    cell: NDArray[np.intp],
    parameters: NDArray[np.float64],
    out: NDArray[np.float64],
) -> None:
    """Trial `i` has v, a, z, t, sv, sz and st in `parameters[cell[i]]`.

    Its log density goes to `out[0, i]`, and the derivatives by those seven to `out[1:, i]`.
    A trial's result does not depend on the other trials.
    """
    blocks = np.zeros(2, BLOCK)
    planned, working = blocks[0], blocks[1]
    waiting = np.empty((_N_RULES, LANES), np.uint64)
    cutoffs = np.empty((_N_RULES, LANES))
    counts = np.zeros(_N_RULES, np.uint64)
    n = len(rt)
    for first in range(0, n, LANES):
        lanes = min(LANES, n - first)
        for lane in range(lanes):
            trial = np.uint64(first + lane)
            load(planned, lane, rt[trial], upper[trial], parameters, np.uint64(cell[trial]))
        plan(planned)
        for lane in range(lanes):
            in_time = _TIME_RULE_FOR[np.uint64(min(MAX_NODES, planned.time_nodes[lane]))]
            in_start = _START_RULE_FOR[np.uint64(min(MAX_NODES, planned.start_nodes[lane]))]
            rule = np.uint64(in_time * _N_START_RULES + in_start)
            place = counts[rule]
            waiting[rule, place] = first + lane
            cutoffs[rule, place] = planned.cutoff[lane]
            counts[rule] = (place + np.uint64(1)) % np.uint64(LANES)
            if place == LANES - 1:
                trials = waiting[rule, :LANES]
                _run(working, int(rule), trials, cutoffs[rule], rt, upper, cell, parameters, out)
    for last in range(_N_RULES):
        if counts[last]:
            trials = waiting[last, : counts[last]]
            _run(working, last, trials, cutoffs[last], rt, upper, cell, parameters, out)
    # numba frees an array after its last use, and records that point into it do not count.
    blocks[0].valid[0] = 0.0


@compiled
def _run(
    b: Block,
    rule: int,
    trials: NDArray[np.uint64],
    cutoffs: NDArray[np.float64],
    rt: NDArray[np.float64],
    upper: NDArray[np.bool_],
    cell: NDArray[np.intp],
    parameters: NDArray[np.float64],
    out: NDArray[np.float64],
) -> None:
    for lane in range(len(trials)):
        trial = trials[lane]
        load(b, lane, rt[trial], upper[trial], parameters, np.uint64(cell[trial]))
        b.cutoff[lane] = cutoffs[lane]
    # Whole vectors only: spare lanes cost less than a scalar remainder.
    lanes = (len(trials) + 7) // 8 * 8
    integrate(b, lanes, TIME_RULES[rule // _N_START_RULES], START_RULES[rule % _N_START_RULES])
    for lane in range(len(trials)):
        trial = trials[lane]
        out[0, trial] = b.logp[lane]
        out[1, trial] = b.dv[lane]
        out[2, trial] = b.da[lane]
        out[3, trial] = b.dz[lane]
        out[4, trial] = b.dt[lane]
        out[5, trial] = b.dsv[lane]
        out[6, trial] = b.dsz[lane]
        out[7, trial] = b.dst[lane]
