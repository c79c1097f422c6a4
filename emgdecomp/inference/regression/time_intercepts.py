"""The unknowns that set the level of the shift, such as `t`, each in a set of cells of its own."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from emgdecomp.inference.families.family import Array, Family, Index
from emgdecomp.inference.parameters import Role
from emgdecomp.inference.regression.cells import Cells
from emgdecomp.inference.regression.layout import Layout


@dataclass(frozen=True)
class TimeIntercepts:
    positions: Index
    of_cell: Index
    by_participant: bool
    """Whether they are participants' own effects."""

    def total(self, by_cell: Array) -> Array:
        return np.bincount(self.of_cell, by_cell)


def find_time_intercepts(
    cells: Cells, layout: Layout, trials: pd.DataFrame
) -> TimeIntercepts | None:
    """Of the terms that have a level, the one that divides the trials most finely."""
    shifts = (d for name, d in layout.designs.items() if layout.parameters[name].role == "shift")
    design = next(shifts, None)
    if design is None:
        return None
    everyone: Index = np.zeros(len(trials), np.intp)
    terms = [(design.population, layout.positions[design.parameter][None], everyone, False)] + [
        (group.matrix, layout.positions[group.name], group.index(trials), "participant" in group.by)
        for group in design.groups
    ]
    found = []
    for matrix, positions, level, is_own in terms:
        if matrix.is_level.any():
            of_cell = np.empty(len(cells.rows), np.intp)
            of_cell[cells.cell] = positions[level, (matrix.values * matrix.is_level).argmax(1)]
            found.append(TimeIntercepts(*np.unique(of_cell, return_inverse=True), is_own))
    return max(found, key=lambda intercepts: len(intercepts.positions), default=None)


def earliest_time(model: Family) -> Array:
    """How the shortest non-decision time moves with each parameter."""
    moves: dict[Role, float] = {"shift": 1.0, "shift width": -0.5}
    found = np.zeros(len(model.declared()))
    for role, move in moves.items():
        if (at := model.position_of(role)) is not None:
            found[at] = move
    return found
