"""Our compiled functions as nodes of a PyTensor graph."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import grad_not_implemented
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import generate_fallback_impl, numba_funcify


class Computed(Op):
    """Calls a function of arrays, whose result has a known shape.

    `gradient` takes the same arguments and then a weight for each element of the result. It
    gives the derivatives of their weighted sum by the last argument, whose shape must be known.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        shape: tuple[int, ...],
        gradient: Callable[..., Any] | None = None,
    ) -> None:
        self.function, self.shape, self.gradient = function, shape, gradient

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, list(map(pt.as_tensor, inputs)), [pt.tensor(shape=self.shape)])

    def perform(self, node: Any, inputs: Any, output_storage: Any) -> None:
        with np.errstate(all="ignore"):  # A sampler tries wild values, and rejects them.
            found = self.function(*(np.array(each, order="C") for each in inputs))
        output_storage[0][0] = np.array(found, float, order="C").reshape(self.shape)

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        found = [grad_not_implemented(self, k, each) for k, each in enumerate(inputs)]
        if self.gradient:
            found[-1] = Computed(self.gradient, inputs[-1].type.shape)(*inputs, *cotangents)
        return found


@numba_funcify.register(Computed)
def _for_numba(op: Computed, node: Apply, **_: Any) -> Any:
    """PyTensor warns that a call into Python is slow, but this one leads to compiled code."""
    with warnings.catch_warnings(action="ignore"):
        return generate_fallback_impl(op, node)
