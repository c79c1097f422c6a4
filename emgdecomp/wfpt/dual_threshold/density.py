"""The joint density of response, premotor time and motor time, for many trials."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from emgdecomp.wfpt.block import LANES
from emgdecomp.wfpt.dual_threshold.block import BLOCK, MAX_NODES, NODE, load, prepare
from emgdecomp.wfpt.dual_threshold.integral import integrate
from emgdecomp.wfpt.dual_threshold.parameters import N_PARAMETERS, Array
from emgdecomp.wfpt.elementary import compiled


def logpdf_and_gradient(
    pmt: ArrayLike, mt: ArrayLike, upper: ArrayLike, parameters: ArrayLike, *, is_dual: bool = True
) -> tuple[Array, Array]:
    """The log density of trials, and its derivatives by the parameters along a new first axis.

    The last axis of `parameters` holds v, a, z, t, sv, sd_t, m, t_motor, sd_motor and sd_onset, or
    with `is_dual=False` those of an independent motor time: tail and mt in place of m and t_motor.
    Everything else broadcasts. Impossible parameters give minus infinity and a gradient of 0.
    """
    values = np.array(parameters, float, order="C")
    if values.shape[-1:] != (N_PARAMETERS,):
        raise ValueError(f"the last axis of parameters must hold {N_PARAMETERS} values")
    cell = np.arange(values.size // N_PARAMETERS).reshape(values.shape[:-1])
    per_trial = np.broadcast_arrays(
        np.atleast_1d(np.asarray(pmt, float)), np.asarray(mt, float), np.greater(upper, 0), cell
    )
    out = np.empty((1 + N_PARAMETERS, *per_trial[0].shape))
    flat = (array.flatten() for array in per_trial)
    evaluate(*flat, values.reshape(-1, N_PARAMETERS), is_dual, out.reshape(len(out), -1))
    return out[0], out[1:]


@compiled
def evaluate(
    pmt: Array,
    mt: Array,
    upper: NDArray[np.bool_],
    cell: NDArray[np.intp],
    parameters: Array,
    is_dual: bool,
    out: Array,
) -> None:
    """Trial `i` has the `parameters` of `cell[i]`, and its result depends on no other trial.

    Its log density goes to `out[0, i]`, and the ten derivatives to the rows below.
    """
    blocks, nodes = np.zeros(1, BLOCK), np.empty(MAX_NODES, NODE)
    b = blocks[0]
    for first in range(0, len(pmt), LANES):
        lanes = min(LANES, len(pmt) - first)
        for lane in range(lanes):
            i = np.uint64(first + lane)
            load(b, lane, pmt[i], mt[i], upper[i], parameters, np.uint64(cell[i]))
        prepare(b, lanes, is_dual)
        integrate(b, nodes, lanes)
        for lane in range(lanes):
            i = np.uint64(first + lane)
            out[0, i], out[1, i], out[2, i] = b.logp[lane], b.dv[lane], b.da[lane]
            out[3, i], out[4, i], out[5, i] = b.dz[lane], b.dt[lane], b.dsv[lane]
            out[6, i], out[7, i], out[8, i] = b.dsd_t[lane], b.dshape[lane], b.dmotor[lane]
            out[9, i], out[10, i] = b.dsd_motor[lane], b.dsd_onset[lane]
    # numba frees an array after its last use, and records that point into it do not count.
    blocks[0].valid[0] = 0.0
