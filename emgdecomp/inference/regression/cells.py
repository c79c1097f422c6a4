"""From the vector of unknowns to each trial's parameters, and gradients back again."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from emgdecomp.inference.families.family import Array, Family, Index
from emgdecomp.inference.formulas.design import Design
from emgdecomp.inference.regression.layout import Layout
from emgdecomp.wfpt.elementary import compiled

IDENTITY, LOG, LOGIT = range(3)
LINK_CODES = {"identity": IDENTITY, "log": LOG, "logit": LOGIT}


@dataclass(frozen=True)
class Cells:
    """A row is one distinct value of one parameter; trials that share every row form a cell."""

    matrix: sparse.csr_array
    """From unknowns to rows."""
    offset: Array
    """The value of a fixed parameter's row."""
    link: Index
    rows: Index
    """Shaped (cell, parameter)."""
    multiplier: Array
    """Shaped likewise: what the family multiplies each parameter by, such as a sign."""
    cell: Index
    """Of each trial."""

    def restricted(self, trials: Index) -> "Cells":
        """With only the cells and rows of those trials."""
        cells, cell = np.unique(self.cell[trials], return_inverse=True)
        used, rows = np.unique(self.rows[cells], return_inverse=True)
        matrix = _for_numba(self.matrix[used])
        offset, link, multiplier = self.offset[used], self.link[used], self.multiplier[cells]
        return Cells(matrix, offset, link, rows, multiplier, cell)

    def parameters(self, unknowns: Array) -> tuple[Array, Array]:
        """Each cell's parameters, and the slope of each row's inverse link."""
        m = self.matrix
        return _forward(
            unknowns,
            m.indptr,
            m.indices,
            m.data,
            self.offset,
            self.link,
            self.rows,
            self.multiplier,
        )

    def linear(self, unknowns: Array) -> Array:
        """Each trial's parameters on the scales of their links."""
        return (self.offset + self.matrix @ unknowns)[self.rows[self.cell]]

    def pull_back(self, by_parameter: Array, slopes: Array) -> Array:
        """From a gradient by each cell's parameters to the gradient by the unknowns."""
        m = self.matrix
        return _backward(
            by_parameter,
            slopes,
            m.indptr,
            m.indices,
            m.data,
            self.rows,
            self.multiplier,
            m.shape[1],
        )


def build_cells(
    model: Family,
    layout: Layout,
    trials: pd.DataFrame,
    multipliers: Mapping[str, Array],
    apart: Index,
) -> Cells:
    """Trials that differ in `apart` share no cell."""
    blocks, links, row_of_trial = [], [], []
    offsets: list[float] = []
    for name, parameter in layout.parameters.items():
        if design := layout.designs.get(name):
            row = distinct(trials, design.formula.columns)
            blocks.append(_rows(design, layout, trials, np.unique(row, return_index=True)[1]))
        else:
            row = np.zeros(len(trials), np.intp)
            is_own = np.arange(layout.size) == layout.positions.get(name, -1)
            blocks.append(sparse.csr_array(1.0 * is_own[None]))
        row_of_trial.append(row + len(offsets))
        offsets += [model.fixed_values().get(name, 0.0)] * blocks[-1].shape[0]
        links += [LINK_CODES[parameter.link] if design else IDENTITY] * blocks[-1].shape[0]
    keys = pd.DataFrame(np.column_stack([*row_of_trial, *multipliers.values(), apart]))
    cell = distinct(keys, list(keys))
    first = np.unique(cell, return_index=True)[1]
    matrix = _for_numba(sparse.vstack(blocks, format="csr"))
    rows = np.column_stack(row_of_trial)[first]
    ones = np.ones(len(trials))
    multiplier = np.column_stack([multipliers.get(name, ones)[first] for name in layout.parameters])
    return Cells(matrix, np.array(offsets, float), np.array(links), rows, multiplier, cell)


def _for_numba(matrix: sparse.csr_array) -> sparse.csr_array:
    """With one type of index, whatever its size, so that the loops are compiled once."""
    matrix.eliminate_zeros()
    matrix.indptr, matrix.indices = matrix.indptr.astype(np.intp), matrix.indices.astype(np.intp)
    return matrix


def distinct(table: pd.DataFrame, columns: list[str]) -> Index:
    if not columns:
        return np.zeros(len(table), np.intp)
    return table.groupby(columns, sort=False).ngroup().to_numpy(np.intp, copy=True)


def _rows(design: Design, layout: Layout, trials: pd.DataFrame, chosen: Index) -> sparse.csr_array:
    values = [design.population.values[chosen]]
    columns = [np.broadcast_to(layout.positions[design.parameter], values[0].shape)]
    for group in design.groups:
        values.append(group.matrix.values[chosen])
        columns.append(layout.positions[group.name][group.index(trials.iloc[chosen])])
    data = np.hstack(values)
    starts = np.arange(len(chosen) + 1) * data.shape[1]
    return sparse.csr_array(
        (data.ravel(), np.hstack(columns).ravel(), starts), (len(chosen), layout.size)
    )


@compiled
def _forward(
    unknowns: Array,
    starts: Index,
    columns: Index,
    weights: Array,
    offset: Array,
    link: Index,
    rows: Index,
    multiplier: Array,
) -> tuple[Array, Array]:
    values, slopes = np.empty(len(offset)), np.empty(len(offset))
    for row in range(len(offset)):
        value, slope = offset[row], 1.0
        for k in range(starts[row], starts[row + 1]):
            value += weights[k] * unknowns[columns[k]]
        if link[row] == LOG:
            value = slope = math.exp(value)
        elif link[row] == LOGIT:
            value = 1 / (1 + math.exp(-value))
            slope = value * (1 - value)
        values[row], slopes[row] = value, slope
    parameters = np.empty(rows.shape)
    for cell in range(len(rows)):
        for k in range(rows.shape[1]):
            parameters[cell, k] = values[np.uint64(rows[cell, k])] * multiplier[cell, k]
    return parameters, slopes


@compiled
def _backward(
    by_parameter: Array,
    slopes: Array,
    starts: Index,
    columns: Index,
    weights: Array,
    rows: Index,
    multiplier: Array,
    size: int,
) -> Array:
    by_row, gradient = np.zeros(len(slopes)), np.zeros(size)
    for cell in range(len(rows)):
        for k in range(rows.shape[1]):
            by_row[np.uint64(rows[cell, k])] += by_parameter[cell, k] * multiplier[cell, k]
    for row in range(len(slopes)):
        for k in range(starts[row], starts[row + 1]):
            gradient[columns[k]] += weights[k] * by_row[row] * slopes[row]
    return gradient
