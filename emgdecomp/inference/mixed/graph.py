"""The mixed models in PyMC."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from emgdecomp.inference.mixed import kernels
from emgdecomp.inference.mixed.kernels import Array, Counts, Times
from emgdecomp.inference.mixed.priors import Priors
from emgdecomp.inference.mixed.settings import LmmModel, MixedModel
from emgdecomp.inference.priors import FAMILIES, Prior
from emgdecomp.inference.pymc_target import LogDensity, add_likelihood, compile_log_density


@dataclass(frozen=True)
class Posterior:
    """In PyMC's unbounded coordinates, which are in the order of the kernels' position."""

    log_density: LogDensity
    position: Callable[[Array], Array]
    guess: Array
    """Where the priors put each of the population's parameters."""
    scale: Array
    """Roughly how wide they are."""


def build(model: MixedModel, priors: Priors, data: Times | Counts) -> Posterior:
    """Every number is data, so that PyTensor's cache of one model serves for others."""
    blocks = data.blocks
    shapes = partial_correlation_shapes(blocks.pairs, model.lkj)
    lists = {
        "coefficients": list(priors.coefficients.values()),
        "spreads": list(priors.spreads.values()),
        "partial_correlations": [Prior("Beta", (shape, shape)) for shape in shapes],
        "sigma": [Prior.parse(model.sigma)] if isinstance(model, LmmModel) else [],
    }
    parts: list[Any] = []
    sizes = []
    with pm.Model(check_bounds=False) as built:
        for name, listed in lists.items():
            for _, grouped in itertools.groupby(listed, lambda prior: prior.family):
                run = list(grouped)
                variable = _vector(f"{name}_{len(parts)}", run)
                parts.append(2 * variable - 1 if name == "partial_correlations" else variable)
                sizes.append(len(run))
        if isinstance(data, Counts) and blocks.zy.size:
            # The kernel holds the prior of the effects that these stand for.
            parts.append(pm.Flat("z", shape=(pm.Data("effects", np.array(blocks.zy.size)),)))
            sizes.append(blocks.zy.size)
        position = pt.concatenate(parts)
        kernel: Any = kernels.linear if isinstance(data, Times) else kernels.logistic
        add_likelihood("trials", lambda x: kernel(x, data), position)
    locate = pm.compile(
        built.value_vars, built.replace_rvs_by_values([position]), mode="FAST_COMPILE"
    )
    guess, scale = np.transpose([_rough(prior) for listed in lists.values() for prior in listed])
    return Posterior(
        compile_log_density(built, sizes),
        lambda point: locate(*np.split(point, np.cumsum(sizes)[:-1]))[0],
        guess,
        scale,
    )


def partial_correlation_shapes(pairs: np.ndarray, lkj: float) -> Array:
    """Independent symmetric Beta priors of these shapes make each group's correlations LKJ."""
    return lkj + (np.bincount(pairs[:, 1])[pairs[:, 1]] - 1) / 2


def _vector(name: str, priors: Sequence[Prior]) -> Any:
    family = priors[0].family
    arguments = {
        key: pm.Data(f"{name}_{key}", np.array([prior.arguments[key] for prior in priors], float))
        for key in FAMILIES[family]
    }
    return getattr(pm, family)(name, **arguments)


def _rough(prior: Prior) -> tuple[float, float]:
    if prior.family == "Normal":
        return prior.values[0], prior.values[1]
    return (np.log(prior.values[0]) if prior.family in ("HalfNormal", "Gamma") else 0.0), 1.0
