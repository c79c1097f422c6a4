"""The numbers that multiply each coefficient, in the fitted trials or in new rows."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from emgdecomp.errors import InputError
from emgdecomp.inference.formulas.coefficients import (
    OVERALL,
    Coefficient,
    Levels,
    is_sum_coded,
    name_of,
)
from emgdecomp.inference.formulas.formula import Term, columns_of, takes_levels
from emgdecomp.inference.formulas.predictors import Predictor
from emgdecomp.inference.formulas.syntax import Node

OPERATIONS: dict[tuple[str, int], Any] = {
    ("+", 1): np.positive,
    ("-", 1): np.negative,
    ("I", 1): np.positive,
    ("log", 1): np.log,
    ("sqrt", 1): np.sqrt,
    ("+", 2): np.add,
    ("-", 2): np.subtract,
    ("*", 2): np.multiply,
    ("/", 2): np.divide,
    ("**", 2): np.power,
}


def levels_of(terms: Iterable[Term], predictors: Mapping[str, Predictor]) -> Levels:
    """Of each variable in the terms that is categorical."""
    levels = {}
    for variable in dict.fromkeys(variable for term in terms for variable in term):
        predictor = predictors[variable.columns[0]]
        is_bare = variable.written() in (predictor.name, f"I({predictor.name})")
        if takes_levels(variable) or (is_bare and not predictor.is_number):
            levels[variable] = predictor.levels
        elif texts := [name for name in variable.columns if not predictors[name].is_number]:
            raise InputError(
                f"{variable.written()} needs numbers, but '{texts[0]}' holds text. Give its "
                "levels numbers under [coding], or name it without the function."
            )
    return levels


class Matrix:
    """The columns that some terms span."""

    def __init__(
        self,
        terms: list[Term],
        coefficients: list[Coefficient],
        predictors: Mapping[str, Predictor],
        trials: pd.DataFrame,
    ) -> None:
        self._terms, self._levels = terms, levels_of(terms, predictors)
        self._variables = list(dict.fromkeys(variable for term in terms for variable in term))
        self.categorical = {variable.columns[0] for variable in self._levels}
        uses = Counter(name for variable in self._variables for name in variable.columns)
        powers = [n for v in self._variables for n in v.walk() if n.text == "**" and n.parts]
        uses.update(name for power in powers for name in power.columns)
        self.curved = {name for name, count in uses.items() if count > 1}
        """The columns that enter by a power or in several forms, as in x + log(x)."""
        self.interactions: list[set[str]] = [columns_of(term) for term in terms]
        """The table's columns in each term."""
        self.predictors = {
            name: replace(predictor, mean=None) if name in self.categorical else predictor
            for name, predictor in predictors.items()
            if any(name in term for term in self.interactions)
        }
        self._moments: dict[Node, tuple[float, float]] = {}
        self._fitted = self._inputs(trials)
        values = self._columns(coefficients, self._fitted)
        # A combination of levels that never occurs has no coefficient.
        occurs = (values != 0).any(0)
        self._coefficients = [each for each, kept in zip(coefficients, occurs, strict=True) if kept]
        self.terms = [name_of(each, self._levels) for each in self._coefficients]
        self.values: NDArray[np.float64] = values[:, occurs]
        self.is_level = self._find_levels()
        """Which columns are the intercept or cell means, as against slopes."""

    def at(self, rows: pd.DataFrame) -> NDArray[np.float64]:
        """The matrix at `rows`, with any covariate that they lack held at its mean."""
        return self._columns(self._coefficients, self._inputs(rows))

    def estimable(self, rows: pd.DataFrame) -> NDArray[np.bool_]:
        """Whether the trials inform every term that a row's value depends on."""
        inputs, found = self._inputs(rows), np.ones(len(rows), bool)
        for term in self._terms:
            cell, counts = self._cells(term, inputs)
            fitted_cell, fitted_counts = self._cells(term, self._fitted)
            found &= ~counts | np.isin(cell, fitted_cell[fitted_counts])
        return found

    def _cells(self, term: Term, inputs: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """A number for each row's levels in that term, and whether the term counts there."""
        cell, counts = np.zeros(len(inputs)), np.ones(len(inputs), bool)
        for variable in term:
            values = inputs[self._variables.index(variable)].to_numpy()
            if variable in self._levels:
                cell = cell * len(self._levels[variable]) + values
            else:
                counts &= values != 0
        return cell, counts

    def _inputs(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Each variable's numbers, or the positions of its levels."""
        with np.errstate(all="ignore"):
            found = [
                self.predictors[variable.columns[0]].positions(rows[variable.columns[0]])
                if variable in self._levels
                else self._evaluate(variable, rows)
                for variable in self._variables
            ]
        return pd.DataFrame(dict(enumerate(found)), index=range(len(rows)))

    def _evaluate(self, node: Node, rows: pd.DataFrame) -> NDArray[np.float64]:
        if node.kind == "number":
            return np.full(len(rows), float(node.text))
        if node.kind == "column":
            predictor = self.predictors[node.text]
            if node.text not in rows and predictor.mean is not None:
                return np.full(len(rows), predictor.mean)
            return predictor.values(rows[node.text])
        parts = [self._evaluate(part, rows) for part in node.parts]
        if node.text not in ("center", "scale"):
            return OPERATIONS[node.text, len(parts)](*parts)
        # The fitted trials come first, so new rows are centred as they were.
        mean, sd = self._moments.setdefault(node, (parts[0].mean(), parts[0].std()))
        return (parts[0] - mean) / (sd if node.text == "scale" else 1)

    def _columns(self, coefficients: list[Coefficient], inputs: pd.DataFrame) -> np.ndarray:
        given = {variable: inputs[at].to_numpy() for at, variable in enumerate(self._variables)}
        matrix = np.ones((len(coefficients), len(inputs)))
        with np.errstate(all="ignore"):
            for column, coefficient in zip(matrix, coefficients, strict=True):
                for variable, level in coefficient:
                    values = given[variable]
                    if level is None:
                        column *= values
                    elif level != OVERALL:
                        last = is_sum_coded(variable) & (values == len(self._levels[variable]) - 1)
                        column *= 1.0 * (values == level) - last
        return matrix.T

    def _find_levels(self) -> NDArray[np.bool_]:
        owners = [frozenset(variable for variable, _ in each) for each in self._coefficients]
        for owner in dict.fromkeys(owners):
            own = np.array([each == owner for each in owners])
            values = self.values[:, own]
            if np.isin(values, (0, 1)).all() and (values.sum(1) == 1).all():
                return own
        return np.zeros(len(owners), bool)
