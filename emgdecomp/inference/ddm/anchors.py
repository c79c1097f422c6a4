"""The unknowns that set the level of `t`, each in a set of cells of its own."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from emgdecomp.inference.ddm.layout import Index, Layout
from emgdecomp.inference.ddm.regression import Array, Regression


@dataclass(frozen=True)
class Anchors:
    positions: Index
    of_cell: Index
    by_participant: bool
    """Whether they are participants' own effects."""

    def total(self, by_cell: Array) -> Array:
        return np.bincount(self.of_cell, by_cell)


def find_anchors(regression: Regression, layout: Layout, trials: pd.DataFrame) -> Anchors | None:
    """Of the terms that have a level, the one that divides the trials most finely."""
    design = layout.designs.get("t")
    if design is None:
        return None
    everyone: Index = np.zeros(len(trials), np.intp)
    terms = [(design.population, layout.positions["t"][None], everyone, False)] + [
        (group.matrix, layout.positions[group.name], group.index(trials), "participant" in group.by)
        for group in design.groups
    ]
    found = []
    for matrix, positions, level, is_own in terms:
        if matrix.is_level.any():
            of_cell = np.empty(len(regression.rows), np.intp)
            of_cell[regression.cell] = positions[level, (matrix.values * matrix.is_level).argmax(1)]
            found.append(Anchors(*np.unique(of_cell, return_inverse=True), is_own))
    return max(found, key=lambda anchors: len(anchors.positions), default=None)
