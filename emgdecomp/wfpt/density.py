"""The density of the full diffusion model, with arguments that broadcast."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from emgdecomp.wfpt.kernel import evaluate


def logpdf(
    rt: ArrayLike,
    upper: ArrayLike,
    v: ArrayLike,
    a: ArrayLike,
    z: ArrayLike,
    t: ArrayLike,
    sv: ArrayLike = 0.0,
    sz: ArrayLike = 0.0,
    st: ArrayLike = 0.0,
) -> NDArray[np.float64]:
    """Log density of a response at time `rt`, at the upper boundary where `upper` is positive.

    The conventions are HDDM's. Noise is 1, `v` is drift towards the upper boundary, and `a` is the
    full distance between the boundaries. `z` and `sz` are fractions of `a`. `sv` is a standard
    deviation; `sz` and `st` are full widths of uniforms centred on `z` and `t`. Start points beyond
    a boundary are left out. Impossible times and parameters give minus infinity, never NaN.
    """
    return logpdf_and_gradient(rt, upper, v, a, z, t, sv, sz, st)[0]


def logpdf_and_gradient(
    rt: ArrayLike,
    upper: ArrayLike,
    v: ArrayLike,
    a: ArrayLike,
    z: ArrayLike,
    t: ArrayLike,
    sv: ArrayLike = 0.0,
    sz: ArrayLike = 0.0,
    st: ArrayLike = 0.0,
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """As `logpdf`, and its derivatives by v, a, z, t, sv, sz and st along a new first axis.

    The gradient is 0 where the log density is minus infinity.
    """
    parameters = np.stack(np.broadcast_arrays(v, a, z, t, sv, sz, st), axis=-1, dtype=float)
    cell = np.arange(parameters.size // 7).reshape(parameters.shape[:-1])
    per_trial = np.broadcast_arrays(
        np.atleast_1d(np.asarray(rt, float)), np.greater(upper, 0), cell
    )
    out = np.empty((8, *per_trial[0].shape))
    times, uppers, cells = (array.flatten() for array in per_trial)
    evaluate(times, uppers, cells, parameters.reshape(-1, 7), out.reshape(8, -1))
    return out[0], out[1:]
