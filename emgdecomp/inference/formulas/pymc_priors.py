"""Priors without a closed form of ours. PyMC gives their density, support and draws."""

import inspect
import math
import warnings
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import NDArray
from pymc.distributions.transforms import _default_transform
from pymc.logprob.utils import ParameterValueError
from scipy.special import ndtr

from emgdecomp.inference.formulas.priors import Prior

type Array = NDArray[np.float64]

UNCOMPILED = "FAST_COMPILE"
FAR = 1e3
"""Every transform of PyMC's takes this to the very end of its range."""


@dataclass(frozen=True)
class PymcPrior(Prior):
    names: tuple[str, ...] = ()

    @property
    def has_closed_form(self) -> bool:
        return False

    @property
    def arguments(self) -> dict[str, float]:
        return dict(zip(self.names, self.values, strict=True))

    @cached_property
    def support(self) -> tuple[float, float]:
        variable: Any = self._variable()
        transform = _default_transform(variable.owner.op, variable)
        if transform is None:
            return -math.inf, math.inf
        ends = transform.backward(pt.as_tensor(np.array([-FAR, FAR])), *variable.owner.inputs)
        with np.errstate(all="ignore"):
            low, high = sorted(map(float, ends.eval(mode=UNCOMPILED)))
        # Without either limit, a truncated distribution's transform does nothing.
        return (-math.inf, math.inf) if (low, high) == (-FAR, FAR) else (low, high)

    @cached_property
    def moments(self) -> tuple[float, float]:
        """Those of the normal with the same middle two thirds, since some have no mean."""
        draws = self.draw(20_000, np.random.default_rng(0))
        low, middle, high = np.quantile(draws, ndtr([-1, 0, 1]))
        return float(middle), float(high - low) / 2

    def draw(self, n: int, rng: np.random.Generator) -> Array:
        return np.asarray(pm.draw(self._variable(size=n), random_seed=rng, mode=UNCOMPILED), float)

    def log_density(self, values: Array) -> tuple[Array, Array]:
        """Of each value of a vector, and its derivative. Any thread may call it."""
        return _compiled(self)(np.ascontiguousarray(values))

    def _variable(self, **shape: int) -> Any:
        arguments = {name: np.float64(value) for name, value in self.arguments.items()}
        return getattr(pm, self.family).dist(**arguments, **shape)


@cache
def pymc_prior(
    family: str, unnamed: tuple[float, ...], named: tuple[tuple[str, float], ...], written: str
) -> PymcPrior:
    """Raises `ValueError` unless PyMC takes those arguments for a proper distribution."""
    taken = inspect.signature(getattr(pm, family).dist).parameters.values()
    known = [
        each.name for each in taken if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
    ]
    in_order = [each.name for each in taken if each.kind == each.POSITIONAL_OR_KEYWORD]
    arguments = dict(zip(in_order, unnamed, strict=False)) | dict(named)
    refusal = f"'{written}' is not a proper prior."
    if len(arguments) < len(unnamed) + len(named) or not set(arguments) <= set(known):
        raise ValueError(f"{refusal} Name its arguments, from among {', '.join(known)}.")
    prior = PymcPrior(family, tuple(arguments.values()), written, tuple(arguments))
    try:
        with warnings.catch_warnings(action="ignore"):
            centre, width = prior.moments
            logp = pm.logp(prior._variable(), centre).eval(mode=UNCOMPILED)
    except (TypeError, ValueError, AssertionError, ParameterValueError) as error:
        raise ValueError(f"{refusal} PyMC says: {str(error).splitlines()[0]}") from None
    if not (width > 0 and np.isfinite(logp)):
        raise ValueError(f"{refusal} Check its numbers.")
    if math.isinf(prior.support[0]) and math.isfinite(prior.support[1]):
        raise ValueError(f"'{written}' has only an upper limit. Add a far lower one.")
    return prior


@cache
def _compiled(prior: PymcPrior) -> Any:
    values = pt.dvector("values")
    logp = pm.logp(prior._variable(), values)
    function: Any = pm.compile([values], [logp, pt.grad(logp.sum(), values)], mode="NUMBA")
    # The function itself keeps its inputs and outputs in storage that threads would share.
    return function.vm.jit_fn
