"""A regression's coefficients, spreads, correlations and group effects, as PyMC variables."""

from collections import defaultdict
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform

from emgdecomp.inference.families.family import Array, Index
from emgdecomp.inference.regression.layout import CORRELATION, Layout

JITTER_OF_PRIOR, JITTER_OF_BOUNDED, JITTER_OF_EFFECT = 0.02, 0.05, 0.1
"""How far a chain may start from the rough estimate: in prior sds, in logs, and in spreads."""


class Scaled(Transform):
    """PyMC starts each chain up to 1 from its initial value. For a time, that is a whole second."""

    name = "scaled"
    ndim_supp = 0

    def __init__(self, scale: Array | float) -> None:
        self.scale = np.asarray(scale, float)

    def forward(self, value: Any, *inputs: Any) -> Any:
        return value / self.scale

    def backward(self, value: Any, *inputs: Any) -> Any:
        return value * self.scale

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return pt.zeros_like(value) + np.log(self.scale)


def add_unknowns(layout: Layout, start: Array, centred: bool) -> dict[str, Any]:
    """Add each variable of the posterior to the model in context, and return them by name."""
    model, coordinates = pm.modelcontext(None), layout.coordinates()
    for labels in coordinates.values():
        model.add_coords(labels)
    groups = {group.name for group in layout.groups}
    found = {
        name: _population(
            f"partial_{name}" if name == CORRELATION else name,
            labels,
            layout.positions[name],
            layout,
            start,
        )
        for name, labels in coordinates.items()
        if name not in groups
    }
    root, first = None, 0
    if CORRELATION in found:
        root = _correlation_root(2 * found[CORRELATION] - 1, layout)
        correlations = (root @ root.T)[*layout.covariance.pairs.T]
        pm.Deterministic(CORRELATION, correlations, dims=tuple(coordinates[CORRELATION]))
    for group in layout.groups:
        name, dims, spread = group.name, tuple(coordinates[group.name]), found[f"{group.name}_sd"]
        own = slice(first, first := first + len(group.matrix.terms))
        factor = None if root is None else spread[:, None] * root[own, own]
        effects, spreads = start[layout.positions[name]], start[layout.positions[f"{name}_sd"]]
        if not centred:
            begin = {"initval": effects / spreads, "transform": Scaled(JITTER_OF_EFFECT)}
            standard = pm.Normal(f"{name}_standard", dims=dims, **begin)
            values = standard * spread if factor is None else standard @ factor.T
            found[name] = pm.Deterministic(name, values, dims=dims)
            continue
        begin = {"initval": effects, "transform": Scaled(JITTER_OF_EFFECT * spreads), "dims": dims}
        if factor is None:
            found[name] = pm.Normal(name, 0, spread, **begin)
        else:
            found[name] = pm.MvNormal(name, np.zeros(len(spreads)), chol=factor, **begin)
    return found


def _population(name: str, labels: dict[str, Any], at: Index, layout: Layout, start: Array) -> Any:
    """Terms with priors of different families are variables of their own, joined under `name`."""
    alike = defaultdict(list)
    for term, position in enumerate(at.flat):
        prior = layout.priors[position]
        alike[prior.family, *prior.arguments].append(term)
    if len(alike) == 1:
        return _variable(name, tuple(labels), at, layout, start)
    [(dim, terms)] = labels.items()
    parts: list[Any] = []
    model = pm.modelcontext(None)
    for (family, *_), chosen in alike.items():
        own = f"{name}_{family.lower()}"
        own += f"_{len(parts) + 1}" * (own in model.named_vars)
        model.add_coord(f"{own}_term", [terms[term] for term in chosen])
        parts.append(_variable(own, (f"{own}_term",), at[chosen], layout, start))
    order = np.argsort(np.concatenate(list(alike.values())))
    return pm.Deterministic(name, pt.concatenate(parts)[order], dims=dim)


def _variable(name: str, dims: tuple[str, ...], at: Index, layout: Layout, start: Array) -> Any:
    priors = [layout.priors[position] for position in at.flat]
    arguments = {
        key: np.reshape([prior.arguments[key] for prior in priors], at.shape).astype(float)
        for key in priors[0].arguments
    }
    jitter = [
        JITTER_OF_BOUNDED if np.isfinite(prior.support[0]) else JITTER_OF_PRIOR * prior.moments[1]
        for prior in priors
    ]
    transform = Scaled(np.reshape(jitter, at.shape))
    distribution = getattr(pm, priors[0].family)
    return distribution(
        name, **arguments, dims=dims or None, initval=start[at], transform=transform
    )


def _correlation_root(partials: Any, layout: Layout) -> Any:
    """The Cholesky factor of the correlations between all groups' terms."""
    terms = layout.covariance.terms
    below = pt.zeros((terms, terms))[*layout.covariance.pairs.T].set(partials)
    logs = pt.log1p(-(below**2))
    return (below + np.eye(terms)) * pt.exp((pt.cumsum(logs, axis=1) - logs) / 2)
