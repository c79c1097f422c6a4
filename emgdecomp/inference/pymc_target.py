"""Our own likelihoods inside PyMC models, and those models as plain functions for the sampler."""

import weakref
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from numpy.typing import NDArray
from pytensor.gradient import DisconnectedType, disconnected_type
from pytensor.graph import Apply, Op, graph_replace, rewrite_graph
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_default_op_cache_key

type Vector = NDArray[np.float64]
type LogDensity = Callable[[Vector], tuple[float, Vector]]

# A graph refers to its likelihood by number. It then holds no data and no kernel, so PyTensor
# compiles it quickly, and once for all fits.
_LIKELIHOODS: weakref.WeakValueDictionary[int, LogDensity] = weakref.WeakValueDictionary()


def _call(values: Vector, handle: NDArray[np.int64]) -> tuple[Vector, Vector]:
    logp, gradient = _LIKELIHOODS[int(handle)](values)
    return np.array(logp), gradient


class LogLikelihood(Op):
    """From a vector of values to a log-likelihood and its gradient."""

    __props__ = ()

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, inputs, [pt.dscalar(), pt.dvector()])

    def perform(self, node: Any, inputs: Any, output_storage: Any) -> None:
        output_storage[0][0], output_storage[1][0] = _call(*inputs)

    def connection_pattern(self, node: Any) -> list[list[bool]]:
        return [[True, True], [False, False]]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        if not isinstance(cotangents[1].type, DisconnectedType):
            raise NotImplementedError("the likelihood has no second derivative")
        return [cotangents[0] * outputs[1], disconnected_type()]


@register_funcify_default_op_cache_key(LogLikelihood)
def _funcify(op: LogLikelihood, node: Any, **_: Any) -> Any:
    @numba_njit
    def log_likelihood(values: Vector, handle: NDArray[np.int64]) -> tuple[Vector, Vector]:
        with numba.objmode(logp="Array(float64, 0, 'C')", gradient="float64[::1]"):
            logp, gradient = _call(values, handle)
        return logp, gradient

    return log_likelihood


def add_likelihood(name: str, function: LogDensity, values: Any) -> None:
    """Add `function(values)` to the PyMC model in context, with its gradient.

    Chains run side by side only as far as `function` releases the GIL.
    """
    _LIKELIHOODS[id(function)] = function
    handle = pytensor.shared(np.array(id(function)), name=f"{name}_handle")
    handle.tag.keeps_alive = function
    pm.Potential(name, LogLikelihood().make_node(values, handle).outputs[0])


def compile_log_density(model: pm.Model, sizes: list[int]) -> LogDensity:
    """The model's log density and gradient, safe to call from several threads at once.

    It takes the model's value variables, which must be vectors of these `sizes`, end to end.
    """
    joined = pt.dvector("values")
    ends = pytensor.shared(np.cumsum([0, *sizes]), name="ends")
    parts = {x: joined[ends[i] : ends[i + 1]] for i, x in enumerate(model.value_vars)}
    logp: Any = rewrite_graph(model.logp(), include=("canonicalize", "stabilize"))
    gradient = pt.concatenate(pt.grad(logp, model.value_vars))
    function = pm.compile([joined], graph_replace([logp, gradient], parts), mode="NUMBA")
    # The Function object keeps its inputs and outputs in storage that threads would share.
    kernel, data = function.vm.jit_fn, [x.get_value() for x in function.get_shared()]

    def log_density(values: Vector) -> tuple[float, Vector]:
        logp, gradient = kernel(values, *data)
        return float(logp), gradient

    log_density.model = model  # type: ignore[attr-defined]  # keeps its likelihood alive
    return log_density
