"""Where each unknown of a regression sits in the one vector that holds them all."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from emgdecomp.inference.families.family import Array, Family, Index
from emgdecomp.inference.formulas.design import Design, Group
from emgdecomp.inference.formulas.prior_width import widened
from emgdecomp.inference.formulas.priors import ParameterPriors, Prior
from emgdecomp.inference.parameters import Parameter
from emgdecomp.inference.regression.default_priors import (
    as_fitted,
    population_priors,
    spread_priors,
)
from emgdecomp.inference.sampling.covariance import Covariance

CORRELATION = "correlation"


@dataclass(frozen=True)
class Layout:
    """The population's unknowns come first, each with a prior of its own; group effects follow.

    In the place of each correlation stands a partial correlation, moved to between 0 and 1.
    """

    parameters: dict[str, Parameter]
    """All of the family's, with the links and default priors that these formulas give them."""
    designs: dict[str, Design]
    positions: dict[str, Index]
    """Of each posterior variable, in that variable's shape."""
    priors: list[Prior]
    names: list[str]
    """Of the population's unknowns, in order, as are `priors`."""
    spread_of: Index
    """For each group effect, the position of its spread."""
    covariance: Covariance
    further_factors: list[str]
    """Those that the family itself reads, as a conflict model does congruency."""

    @property
    def size(self) -> int:
        return len(self.priors) + len(self.spread_of)

    @property
    def groups(self) -> list[Group]:
        return [group for design in self.designs.values() for group in design.groups]

    def pack(self, variables: dict[str, Array]) -> Array:
        """From posterior variables shaped (chain, draw, ...) to (chain, draw, size)."""
        values = np.empty((*next(iter(variables.values())).shape[:2], self.size))
        for name, positions in self.positions.items():
            values[..., positions] = variables[name]
        if (at := self.positions.get(CORRELATION)) is not None:
            values[..., at] = self.covariance.partials(values[..., at])
        return values

    def as_reported(self, values: Array) -> Array:
        """Unknowns shaped (..., size), with correlations in the place of partial ones."""
        if (at := self.positions.get(CORRELATION)) is not None:
            values = values.copy()
            values[..., at] = self.covariance.correlations(values[..., at])
        return values

    def coordinates(self) -> dict[str, dict[str, Any]]:
        """The labelled dimensions of each posterior variable, after chain and draw."""
        found: dict[str, dict[str, Any]] = {}
        for parameter, design in self.designs.items():
            found[parameter] = {f"{parameter}_term": design.population.terms}
            for group in design.groups:
                terms = {f"{group.name}_term": group.matrix.terms}
                found[f"{group.name}_sd"] = terms
                found[group.name] = {f"{group.name}_level": group.labels, **terms}
        if (at := self.positions.get(CORRELATION)) is not None:
            found[CORRELATION] = {f"{CORRELATION}_term": [self.names[i] for i in at]}
        return found | {name: {} for name, p in self.parameters.items() if not p.has_formula}


def lay_out(model: Family, designs: dict[str, Design]) -> Layout:
    parameters = {n: as_fitted(model, p, designs.get(n)) for n, p in model.declared().items()}
    priors: list[Prior] = []
    names: list[str] = []
    positions: dict[str, Index] = {}

    def add(variable: str, labels: list[str], their_priors: list[Prior]) -> None:
        positions[variable] = len(priors) + np.arange(len(labels))
        names.extend(labels)
        width = 1.0 if variable == CORRELATION else model.prior_width
        priors.extend(widened(prior, width) for prior in their_priors)

    for name, design in designs.items():
        given = model.priors.get(name, ParameterPriors())
        prefix = f"{name}: " if len(model.completed()) > 1 else ""
        labels = [prefix + term for term in design.population.terms]
        add(name, labels, population_priors(parameters[name], design, given))
        for group in design.groups:
            labels = [prefix + term for term in group.spread_terms]
            add(f"{group.name}_sd", labels, spread_priors(parameters[name], group.matrix, given))

    groups = [group for design in designs.values() for group in design.groups]
    spreads = np.array([at for group in groups for at in positions[f"{group.name}_sd"]], np.intp)
    pairs: Index = np.empty((0, 2), np.intp)
    if (lkj := model.correlation_prior()) and (named := dict(correlated_terms(groups))):
        pairs = np.array(list(named.values()), np.intp)
        # Independent symmetric priors of these shapes make each group's correlations LKJ.
        shapes = lkj + (np.bincount(pairs[:, 1])[pairs[:, 1]] - 1) / 2
        add(CORRELATION, list(named), [Prior("Beta", (shape, shape)) for shape in shapes])
    covariance = Covariance(np.append(spreads, positions.get(CORRELATION, pairs[:, 0])), pairs)
    for name, parameter in parameters.items():
        if not parameter.has_formula:
            add(name, [name], [Prior.parse(parameter.prior)])
            positions[name] = positions[name].reshape(())

    spread_of = np.empty(0, np.intp)
    for group in groups:
        own = np.tile(positions[f"{group.name}_sd"], (len(group.levels), 1))
        first = len(priors) + len(spread_of)
        positions[group.name] = first + np.arange(own.size).reshape(own.shape)
        spread_of = np.append(spread_of, own)
    further = [name for name in model.further_columns() if name not in model.joint_columns]
    return Layout(parameters, designs, positions, priors, names, spread_of, covariance, further)


def correlated_terms(groups: list[Group]) -> Iterator[tuple[str, tuple[int, int]]]:
    """Each correlation's name, and its later and earlier term, counted through all groups."""
    first = 0
    for group in groups:
        terms = group.matrix.terms
        for later, name in enumerate(terms):
            for earlier, other in enumerate(terms[:later]):
                label = f"cor({other}, {name} | {':'.join(group.by)})"
                yield label, (first + later, first + earlier)
        first += len(terms)
