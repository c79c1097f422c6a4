"""Formulas and trials to design matrices, checked without compiling anything."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from formulae.environment import Environment
from formulae.matrices import DesignMatrices
from formulae.terms import Model as Terms
from numpy.typing import NDArray

from emgdecomp.errors import InputError
from emgdecomp.inference.formula import AS_LEVELS, Formula, columns_of, parse_formula
from emgdecomp.inference.predictors import Predictor, as_text, read_predictor

MAX_COLUMNS = 500
# Result tables give each factor a column, beside these.
RESERVED = (
    *("parameter", "mean", "sd", "hdi_low", "hdi_high", "ess_bulk", "r_hat", "converged"),
    *("interval", "source", "quantile", "n", "proportion", "time", "density"),
)


class Matrix:
    """The columns that some terms span, for the fitted trials or for new rows."""

    def __init__(
        self, terms: list[Any], predictors: Mapping[str, Predictor], trials: pd.DataFrame
    ) -> None:
        used = set().union(*map(columns_of, terms))
        self.predictors = {name: p for name, p in predictors.items() if name in used}
        self.interactions: list[set[str]] = [columns_of(term) for term in terms]
        """The table's columns in each term."""
        self.categorical = {
            name for name, p in self.predictors.items() if p.mean is None and not p.numbers
        } | _taken_as_levels(terms)
        self._refuse_too_wide()
        functions = Environment([{"log": np.log, "sqrt": np.sqrt}])
        with np.errstate(all="ignore"):
            evaluated = DesignMatrices(Terms(*deepcopy(terms)), self._inputs(trials), functions)
        self._common = evaluated.common
        everything = self._common.as_dataframe()
        # A combination of levels that never occurs has no coefficient.
        self._occurs = (everything != 0).any().to_numpy()
        self.terms = [name.replace(AS_LEVELS, "") for name in everything.columns[self._occurs]]
        self.values: NDArray[np.float64] = everything.to_numpy(float)[:, self._occurs]
        self.is_level = self._find_levels()[self._occurs]
        """Which columns are the intercept or cell means, as against slopes."""

    def at(self, rows: pd.DataFrame) -> NDArray[np.float64]:
        """The matrix at `rows`, with any covariate that they lack held at its mean."""
        means = {name: p.mean for name, p in self.predictors.items() if name not in rows}
        new = self._common.evaluate_new_data(self._inputs(rows.assign(**means)))
        return np.asarray(new.design_matrix, float)[:, self._occurs]

    def _inputs(self, rows: pd.DataFrame) -> pd.DataFrame:
        columns = {k: x for n, p in self.predictors.items() for k, x in p.inputs(rows[n]).items()}
        return pd.DataFrame(columns, index=range(len(rows)))

    def _find_levels(self) -> NDArray[np.bool_]:
        values = self._common.design_matrix
        is_level = np.zeros(values.shape[1], bool)
        for span in self._common.slices.values():
            if np.isin(values[:, span], (0, 1)).all() and (values[:, span].sum(1) == 1).all():
                is_level[span] = True
                break
        return is_level

    def _refuse_too_wide(self) -> None:
        sizes = {name: len(self.predictors[name].levels) for name in self.categorical}
        width = sum(np.prod([sizes.get(n, 1.0) for n in term]) for term in self.interactions)
        if width > MAX_COLUMNS:
            raise InputError(f"it has {width:.0f} columns; the limit is {MAX_COLUMNS}.")


@dataclass(frozen=True)
class Group:
    """The effects of one `( ... | by)` part of a formula."""

    name: str
    """The posterior variable, with dimensions NAME_level and NAME_term; NAME_sd is its spread."""
    by: tuple[str, ...]
    matrix: Matrix
    levels: pd.DataFrame
    """One row for each combination of `by` that occurs, as text."""

    @property
    def labels(self) -> list[str]:
        return [":".join(row) for row in self.levels.itertuples(index=False)]

    @property
    def spread_terms(self) -> list[str]:
        return [f"sd({term} | {':'.join(self.by)})" for term in self.matrix.terms]

    def index(self, rows: pd.DataFrame) -> NDArray[np.intp]:
        """The position in `levels` of each row; -1 where it has none."""
        keys = pd.MultiIndex.from_frame(_text_columns(rows, self.by))
        return pd.MultiIndex.from_frame(self.levels).get_indexer(keys)


@dataclass(frozen=True)
class Design:
    """One parameter's formula, on the trials that it is fitted to."""

    parameter: str
    """Also the posterior variable of the population coefficients, with dimension NAME_term."""
    formula: Formula
    population: Matrix
    groups: list[Group]
    predictors: dict[str, Predictor]

    @property
    def factors(self) -> list[str]:
        """The columns whose levels the population value depends on."""
        return [name for name, p in self.population.predictors.items() if p.mean is None]

    def cells(self, trials: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
        """The combinations of those factors' levels that occur, as text and in order."""
        return _combinations(trials, columns, self.predictors)


def formula_columns(formulas: Mapping[str, str]) -> list[str]:
    """Every column of the trial table that the formulas name."""
    parsed = (parse_formula(name, text) for name, text in formulas.items())
    return list(dict.fromkeys(column for formula in parsed for column in formula.columns))


def build_designs(
    formulas: Mapping[str, str], coding: Mapping[str, Mapping[str, float]], trials: pd.DataFrame
) -> dict[str, Design]:
    """With a single participant, the participant terms are left out."""
    designs = {}
    for parameter, text in formulas.items():
        formula = parse_formula(parameter, text)
        try:
            designs[parameter] = _build(parameter, formula, coding, trials)
        except (InputError, ArithmeticError, TypeError, ValueError) as error:
            raise InputError(f'The formula {parameter} = "{text}": {error}') from None
    return designs


def _build(
    parameter: str,
    formula: Formula,
    coding: Mapping[str, Mapping[str, float]],
    trials: pd.DataFrame,
) -> Design:
    terms = [*formula.population, *(term for terms in formula.groups.values() for term in terms)]
    as_levels = _taken_as_levels(terms).union(*formula.groups)
    predictors = {
        name: read_predictor(name, trials[name], coding.get(name), name in as_levels)
        for name in formula.columns
    }
    for name, predictor in predictors.items():
        if name in RESERVED and predictor.mean is None:
            raise InputError(f"the result tables have their own '{name}'. Rename that column.")
    population = Matrix(formula.population, predictors, trials)
    for name in population.predictors:
        if trials[name].nunique() == 1:
            raise InputError(f"'{name}' has one value only in the kept trials. Remove its terms.")
    alone = trials.participant.nunique() == 1
    groups = [
        Group(
            name="_".join([parameter, "by", *by]).replace("/", "_"),
            by=by,
            matrix=Matrix(group_terms, predictors, trials),
            levels=_combinations(trials, by, predictors),
        )
        for by, group_terms in formula.groups.items()
        if not (alone and "participant" in by)
    ]
    for matrix in [population, *(group.matrix for group in groups)]:
        _refuse_unidentified(matrix)
    return Design(parameter, formula, population, groups, predictors)


def _refuse_unidentified(matrix: Matrix) -> None:
    finite = np.isfinite(matrix.values).all(0)
    if not finite.all():
        term = matrix.terms[int(np.argmin(finite))]
        raise InputError(f"'{term}' is not a number in every trial. Check its column.")
    unit = matrix.values / np.linalg.norm(matrix.values, axis=0)
    novelty = np.zeros(len(matrix.terms))
    diagonal = np.abs(np.linalg.qr(unit, mode="r").diagonal())
    novelty[: len(diagonal)] = diagonal
    if (novelty < 1e-7).any():
        term = matrix.terms[int(np.argmax(novelty < 1e-7))]
        raise InputError(f"'{term}' is collinear with the terms before it. Remove one of them.")


def _taken_as_levels(terms: list[Any]) -> set[str]:
    names = {name for term in terms for name in term.var_names}
    return {name.removesuffix(AS_LEVELS) for name in names if name.endswith(AS_LEVELS)}


def _text_columns(rows: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    return pd.DataFrame({name: as_text(rows[name]) for name in columns})


def _combinations(
    trials: pd.DataFrame, columns: Sequence[str], predictors: Mapping[str, Predictor]
) -> pd.DataFrame:
    if not columns:
        return pd.DataFrame(index=range(1))

    def position(column: pd.Series) -> pd.Series:
        if column.name not in predictors:
            return column
        return column.map({x: i for i, x in enumerate(predictors[column.name].levels)})

    found = _text_columns(trials[list(columns)].drop_duplicates(), columns)
    return found.sort_values(list(columns), key=position, ignore_index=True)
