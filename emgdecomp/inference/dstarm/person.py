"""One participant's trials as conditions, condition-response cells and non-decision groups."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from emgdecomp.inference.dstarm.settings import DECISION, DstarmModel
from emgdecomp.inference.families.boundaries import Boundaries, find_boundaries
from emgdecomp.inference.formulas.circular import CHOICES
from emgdecomp.inference.formulas.design import Design
from emgdecomp.inference.formulas.predictors import as_text
from emgdecomp.trials.table import natural_order

type Floats = NDArray[np.float64]
type Indices = NDArray[np.intp]

STEP = 0.01
"""Seconds between the times at which densities are given."""


@dataclass(frozen=True)
class Person:
    """One participant's trials. Cell 2c is condition c's lower boundary, and 2c + 1 its upper."""

    participant: str
    cells: pd.DataFrame
    """The factors of every cell, as text, with `correct`."""
    sign: Floats
    """Of each condition: `v * sign` is drift upwards."""
    matrices: dict[str, Floats]
    """For each free decision parameter, its design matrix with a row for each condition."""
    examples: dict[str, Indices]
    """For each free parameter, a row of the trial table from each condition (for t, each group)."""
    groups: pd.DataFrame
    """The factors of each non-decision group."""
    group: Indices
    """Of each cell; -1 where its group has no trial."""
    cell: Indices
    """Of each trial."""
    times: Floats
    motor_times: Floats | None

    @property
    def members(self) -> list[Indices]:
        return [np.flatnonzero(self.group == number) for number in range(len(self.groups))]

    @property
    def sizes(self) -> Floats:
        """For each cell, the number of trials in its condition."""
        return np.bincount(self.cell // 2, minlength=len(self.sign)).repeat(2).astype(float)


def _boundaries(trials: pd.DataFrame, model: DstarmModel, t: Design) -> Boundaries:
    """Without a bias the two stimuli mirror each other, and pooling them makes cells fuller."""
    named = find_boundaries(trials, model.boundaries)
    if model.fixed_values().get("z") == 0.5 and "response" not in t.conditions:
        return find_boundaries(trials, "correct")
    return named


def split_into_people(
    trials: pd.DataFrame, model: DstarmModel, designs: Mapping[str, Design], outcome: str
) -> list[Person]:
    """In the natural order of their names."""
    boundaries = _boundaries(trials, model, designs["t"])
    by_side = boundaries.upper_name != "correct" or boundaries.lower_name != "error"
    named = (name for design in designs.values() for name in design.conditions)
    factors = [name for name in dict.fromkeys(named) if name not in CHOICES]
    columns = list(dict.fromkeys(["participant", *factors, *["stimulus"] * by_side]))
    condition = trials.groupby(columns).ngroup().to_numpy()
    first = np.unique(condition, return_index=True)[1]
    conditions = trials[columns].iloc[first].apply(as_text).reset_index(drop=True)
    sign = boundaries.sign[first]
    matrices = {
        name: designs[name].population.values[first] for name in DECISION if name in designs
    }

    cells = conditions.loc[conditions.index.repeat(2)].reset_index(drop=True)
    upper = np.tile([False, True], len(conditions))
    cells["correct"] = np.where(upper == (sign.repeat(2) > 0), "true", "false")
    if by_side:
        cells["response"] = np.where(upper, boundaries.upper_name, boundaries.lower_name)
    cell = 2 * condition + boundaries.upper
    times = trials[outcome].to_numpy(float)
    motor_times = trials.mt.to_numpy(float) if "mt" in trials else None

    people = []
    rows_of = trials.groupby("participant").indices
    for name in sorted(rows_of, key=natural_order):
        rows = rows_of[name]
        start, stop = condition[rows].min(), condition[rows].max() + 1
        own = cells.iloc[2 * start : 2 * stop].drop(columns="participant").reset_index(drop=True)
        own_cell = cell[rows] - 2 * start
        groups, group = _find_groups(own, own_cell, designs["t"])
        examples = dict.fromkeys(matrices, first[start:stop])
        examples["t"] = rows[np.unique(group[own_cell], return_index=True)[1]]
        people.append(
            Person(
                participant=name,
                cells=own,
                sign=sign[start:stop],
                matrices={name: matrix[start:stop] for name, matrix in matrices.items()},
                examples=examples,
                groups=groups,
                group=group,
                cell=own_cell,
                times=times[rows],
                motor_times=None if motor_times is None else motor_times[rows],
            )
        )
    return people


def _find_groups(
    cells: pd.DataFrame, cell: Indices, design: Design
) -> tuple[pd.DataFrame, Indices]:
    groups = design.cells(cells.iloc[np.unique(cell)], design.conditions)
    if not design.conditions:
        return groups, np.zeros(len(cells), np.intp)
    keys = pd.MultiIndex.from_frame(cells[design.conditions])
    return groups, pd.MultiIndex.from_frame(groups).get_indexer(keys)
