"""The density and the simulator of the conflict model, with arguments that broadcast."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from emgdecomp.wfpt.moving.grid import Array
from emgdecomp.wfpt.moving.process import PARAMETERS
from emgdecomp.wfpt.moving.reading import evaluate
from emgdecomp.wfpt.moving.simulator import draw

DEFAULTS = {
    "z": 0.5,
    "sz": 0.0,
    "st": 0.0,
    "amplitude": 0.0,
    "tau": 0.1,
    "collapse": 0.0,
    "half_time": 0.5,
}


def evaluate_cells(
    rt: Array,
    upper: NDArray[np.bool_],
    starts: NDArray[np.intp],
    parameters: Array,
    limits: Array | None = None,
) -> tuple[Array, Array]:
    """The `trials` and the `windows` of `reading.evaluate`."""
    rows, limits = 1 + len(PARAMETERS), np.empty((0, 2, 2)) if limits is None else limits
    trials, windows = np.empty((rows, len(rt))), np.empty((rows, len(limits)))
    evaluate(rt, upper, starts, np.ascontiguousarray(parameters), limits, trials, windows)
    return trials, windows


def logpdf(rt: ArrayLike, upper: ArrayLike, **parameters: ArrayLike) -> Array:
    """Log density of a response at time `rt`, at the upper boundary where `upper` is positive.

    The evidence has the mean path `v s + amplitude (s / tau) exp(1 - s / tau)` after `s` seconds,
    and the boundaries are `a (1 - collapse s / (s + half_time))` apart.

    Parameters
    ----------
    rt
        Seconds.
    upper
        Whether the response was the upper boundary's.
    **parameters
        `v`, `a` and `t` are needed. They, `z`, `sz` and `st` are those of `emgdecomp.wfpt.logpdf`.
        `amplitude` is the peak of the pulse, upwards, and `tau` its time in seconds. `collapse` is
        the share of `a` that is lost in the end, and `half_time` the seconds until half of that is.
        The equation is solved once for each set of parameters, however many times share it.

    Returns
    -------
    numpy.ndarray
        Impossible times and parameters give minus infinity, never NaN. So can a pulse or a
        collapse that is too abrupt for the solver, such as an `amplitude` as large as `a`.
    """
    return _evaluate(rt, upper, parameters)[0]


def logpdf_and_gradient(
    rt: ArrayLike, upper: ArrayLike, **parameters: ArrayLike
) -> tuple[Array, dict[str, Array]]:
    """As `logpdf`, and its derivative by each parameter, which is 0 where it is minus infinity."""
    found = _evaluate(rt, upper, parameters)
    return found[0], dict(zip(PARAMETERS, found[1:], strict=True))


def simulate(
    *,
    size: int | tuple[int, ...] = (),
    seed: int | np.random.Generator = 0,
    **parameters: ArrayLike,
) -> tuple[Array, NDArray[np.bool_]]:
    """`rt` and `upper` of trials with the parameters of `logpdf`, which broadcast with `size`."""
    rows, cell = _cells(parameters)
    cell = np.broadcast_to(cell, np.broadcast_shapes(size, cell.shape))
    times, upper = draw(rows, cell.flatten(), np.random.default_rng(seed))
    if np.isnan(times).any():
        raise ValueError(
            "a, tau and half_time must be positive, z between 0 and 1, sz and st at least 0, "
            "and collapse from 0 to below 1"
        )
    return times.reshape(cell.shape), upper.reshape(cell.shape)


def _cells(given: dict[str, ArrayLike]) -> tuple[Array, NDArray[np.intp]]:
    """The distinct rows of parameters, and which of them each element has."""
    values = DEFAULTS | given
    if wrong := set(values) ^ set(PARAMETERS):
        raise TypeError(
            f"{', '.join(sorted(wrong))}: give v, a and t, and any of {', '.join(DEFAULTS)}"
        )
    columns = [values[name] for name in PARAMETERS]
    if all(isinstance(column, float | int) for column in columns):
        return np.array([columns], float), np.zeros((), np.intp)
    stacked = np.stack(np.broadcast_arrays(*columns), axis=-1, dtype=float)
    rows, cell = np.unique(stacked.reshape(-1, len(PARAMETERS)), axis=0, return_inverse=True)
    return rows, cell.reshape(stacked.shape[:-1])


def _evaluate(rt: ArrayLike, upper: ArrayLike, parameters: dict[str, ArrayLike]) -> Array:
    rows, cell = _cells(parameters)
    given = np.atleast_1d(np.asarray(rt, float)), np.greater(upper, 0), cell
    shape = np.broadcast(*given).shape
    times, uppers = np.empty(shape), np.empty(shape, np.bool_)
    times[...], uppers[...] = given[:2]
    if len(rows) == 1:
        found = evaluate_cells(times.ravel(), uppers.ravel(), np.array([0, times.size]), rows)[0]
    else:
        cells = np.broadcast_to(cell, shape).ravel()
        order = np.argsort(cells, kind="stable")
        starts = np.searchsorted(cells[order], np.arange(len(rows) + 1))
        found = np.empty((1 + len(PARAMETERS), len(order)))
        found[:, order] = evaluate_cells(times.flat[order], uppers.flat[order], starts, rows)[0]
    return found.reshape(len(found), *shape)
