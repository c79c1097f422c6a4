"""A regression's unknowns by name, and the little of a fit that a planned study keeps."""

from dataclasses import dataclass

import numpy as np

from emgdecomp.inference.families.family import Array
from emgdecomp.inference.regression.layout import CORRELATION, Layout
from emgdecomp.inference.result import FitData

type Key = tuple[str, str]
"""A `parameter` and a `term`, as in coefficients.csv."""


@dataclass(frozen=True)
class Estimates:
    population: Array
    """Draws of the population's unknowns, as they are reported: (draw, unknown)."""
    means: Array
    """Of all unknowns, in the layout's order."""
    converged: bool = True

    @classmethod
    def of_fit(cls, fit: FitData, layout: Layout) -> "Estimates":
        packed = layout.pack({name: fit.draws(name) for name in layout.positions})
        draws = packed.reshape(-1, layout.size)
        population = layout.as_reported(draws[:, : len(layout.priors)])
        return cls(population, draws.mean(0), fit.converged)


def population_keys(layout: Layout) -> list[Key]:
    return unknown_keys(layout)[: len(layout.priors)]


def unknown_keys(layout: Layout) -> list[Key]:
    """A group effect has its group's variable as the parameter, and its level in the term."""
    keys: dict[int, Key] = {}

    def name(variable: str, parameter: str, terms: list[str]) -> None:
        at = np.ravel(layout.positions[variable]).tolist()
        keys.update(zip(at, [(parameter, term) for term in terms], strict=True))

    for parameter, design in layout.designs.items():
        name(parameter, parameter, design.population.terms)
        for group in design.groups:
            name(f"{group.name}_sd", parameter, group.spread_terms)
            effects = [f"{term} | {level}" for level in group.labels for term in group.matrix.terms]
            name(group.name, group.name, effects)
    if CORRELATION in layout.positions:
        name(CORRELATION, CORRELATION, [layout.names[at] for at in layout.positions[CORRELATION]])
    for parameter, declared in layout.parameters.items():
        if not declared.has_formula:
            name(parameter, parameter, [""])
    return [keys[at] for at in range(layout.size)]
