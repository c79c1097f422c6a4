"""Where each unknown of a diffusion regression sits in the one vector that holds them all."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emgdecomp.inference.ddm.priors import population_priors, spread_priors
from emgdecomp.inference.ddm.settings import DdmModel
from emgdecomp.inference.design import Design
from emgdecomp.inference.priors import FAMILIES, ParameterPriors, Prior

type Index = NDArray[np.intp]


@dataclass(frozen=True)
class Layout:
    """Population coefficients and spreads come first, by family of prior; group effects follow."""

    designs: dict[str, Design]
    positions: dict[str, Index]
    """Of each posterior variable, in that variable's shape."""
    priors: list[Prior]
    names: list[str]
    """Of the population coefficients and spreads, in order, as are `priors`."""
    spread_of: Index
    """For each group effect, the position of its spread."""

    @property
    def size(self) -> int:
        return len(self.priors) + len(self.spread_of)

    def pack(self, variables: dict[str, NDArray[np.float64]]) -> NDArray[np.float64]:
        """From posterior variables shaped (chain, draw, ...) to (chain, draw, size)."""
        values = np.empty((*next(iter(variables.values())).shape[:2], self.size))
        for name, positions in self.positions.items():
            values[..., positions] = variables[name]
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
        return found


def lay_out(model: DdmModel, designs: dict[str, Design]) -> Layout:
    priors: list[Prior] = []
    names: list[str] = []
    spans = {}

    def add(variable: str, labels: list[str], their_priors: list[Prior]) -> None:
        spans[variable] = slice(len(priors), len(priors) + len(labels))
        names.extend(labels)
        priors.extend(their_priors)

    for parameter, design in designs.items():
        given = model.priors.get(parameter, ParameterPriors())
        labels = [f"{parameter}: {term}" for term in design.population.terms]
        add(parameter, labels, population_priors(design, given, model.truncation))
        for group in design.groups:
            labels = [f"{parameter}: {term}" for term in group.spread_terms]
            add(f"{group.name}_sd", labels, spread_priors(design, group.matrix, given))

    order = np.argsort([list(FAMILIES).index(prior.family) for prior in priors], kind="stable")
    positions = {variable: np.argsort(order)[span] for variable, span in spans.items()}
    spread_of = np.empty(0, np.intp)
    for group in (group for design in designs.values() for group in design.groups):
        spreads = np.tile(positions[f"{group.name}_sd"], (len(group.levels), 1))
        first = len(priors) + len(spread_of)
        positions[group.name] = first + np.arange(spreads.size).reshape(spreads.shape)
        spread_of = np.append(spread_of, spreads)
    return Layout(
        designs, positions, [priors[i] for i in order], [names[i] for i in order], spread_of
    )
