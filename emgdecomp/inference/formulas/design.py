"""Formulas and trials to designs, checked without compiling anything."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from emgdecomp.errors import InputError, suggest
from emgdecomp.inference.formulas.coefficients import coefficients_of
from emgdecomp.inference.formulas.formula import Formula, Term, parse_formula, takes_levels
from emgdecomp.inference.formulas.matrix import Matrix, levels_of
from emgdecomp.inference.formulas.predictors import (
    Predictor,
    as_text,
    read_predictor,
    with_reference,
)

CORRELATED = ("mean",)
"""The parameters whose effects within one bracket are correlated: that of the mixed models."""
# Result tables give each factor a column, beside these.
RESERVED = (
    *("parameter", "mean", "sd", "hdi_low", "hdi_high", "ess_bulk", "r_hat", "converged"),
    *("reliable", "interval", "source", "quantile", "n", "proportion", "time", "density"),
)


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

    @property
    def covariates(self) -> list[str]:
        """The columns on which it has slopes, and which the tables hold at their means."""
        return [name for name in self.population.predictors if name not in self.factors]

    @property
    def conditions(self) -> list[str]:
        """Its factors, and the covariates of which each participant meets a few values."""
        predictors = self.population.predictors
        return [name for name, p in predictors.items() if p.mean is None or p.is_stepwise]

    def cells(self, trials: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
        """The combinations of those factors' levels that occur, as text and in order."""
        return combinations(trials, columns, self.predictors)


def formula_columns(formulas: Mapping[str, str]) -> list[str]:
    """Every column of the trial table that the formulas name."""
    parsed = (parse_formula(name, text) for name, text in formulas.items())
    return list(dict.fromkeys(column for formula in parsed for column in formula.columns))


def build_designs(
    formulas: Mapping[str, str],
    coding: Mapping[str, Mapping[str, float]],
    trials: pd.DataFrame,
    reference: Mapping[str, str] | None = None,
) -> dict[str, Design]:
    """With a single participant, the participant terms are left out."""
    designs = {}
    for parameter, text in formulas.items():
        formula = parse_formula(parameter, text)
        try:
            designs[parameter] = _build(parameter, formula, coding, trials, reference or {})
        except InputError as error:
            raise InputError(f'The formula {parameter} = "{text}": {error}') from None
    return designs


def refuse_unused_references(reference: Mapping[str, str], designs: Mapping[str, Design]) -> None:
    matrices = [m for d in designs.values() for m in (d.population, *(g.matrix for g in d.groups))]
    factors = sorted({name for matrix in matrices for name in matrix.categorical})
    for name in reference:
        if name in factors:
            continue
        if any(name in matrix.predictors for matrix in matrices):
            raise InputError(
                f"[reference] names '{name}', which enters the formulas as numbers. Give the "
                f"reference level the number 0 under [coding], or write C({name})."
            )
        hint = suggest(name, factors) if factors else "Remove it."
        raise InputError(f"[reference] names '{name}', which is no factor of the formulas. {hint}")


def read_predictors(
    formula: Formula, coding: Mapping[str, Mapping[str, float]], trials: pd.DataFrame
) -> dict[str, Predictor]:
    calls = [node for node in formula.tree.walk() if node.kind == "call"]
    as_levels = {call.columns[0] for call in calls if takes_levels(call)}.union(*formula.groups)
    transformed = {name for call in calls if not takes_levels(call) for name in call.columns}
    return {
        name: read_predictor(
            name,
            trials,
            coding.get(name),
            categorical=name in as_levels,
            transformed=name in transformed,
        )
        for name in formula.columns
    }


def group_name(parameter: str, by: Sequence[str]) -> str:
    return "_".join([parameter, "by", *by]).replace("/", "_")


def _build(
    parameter: str,
    formula: Formula,
    coding: Mapping[str, Mapping[str, float]],
    trials: pd.DataFrame,
    reference: Mapping[str, str],
) -> Design:
    predictors = read_predictors(formula, coding, trials)
    terms = [*formula.population, *(t for own in formula.groups.values() for b in own for t in b)]
    for name in {variable.columns[0] for variable in levels_of(terms, predictors)} & {*reference}:
        predictors[name] = with_reference(predictors[name], reference[name])
    population = _matrix([formula.population], predictors, trials)
    for name in population.predictors:
        if trials[name].nunique() == 1:
            raise InputError(f"'{name}' has one value only in the kept trials. Remove its terms.")
    _refuse_unidentified(population)
    groups = []
    for by, brackets in formula.groups.items():
        if "participant" in by and trials.participant.nunique() == 1:
            continue
        levels = combinations(trials, by, predictors)
        for number, matrix in enumerate(_group_matrices(parameter, brackets, predictors, trials)):
            name = group_name(parameter, [*by, str(number + 1)] if number else by)
            groups.append(Group(name, by, matrix, levels))
    factors = {name for name, predictor in predictors.items() if predictor.mean is None}
    factors = factors.union(population.categorical, *formula.groups)
    if taken := sorted(factors.union(*(g.matrix.categorical for g in groups)) & set(RESERVED)):
        raise InputError(f"the result tables have their own '{taken[0]}'. Rename that column.")
    return Design(parameter, formula, population, groups, predictors | population.predictors)


def _matrix(
    brackets: list[list[Term]], predictors: Mapping[str, Predictor], trials: pd.DataFrame
) -> Matrix:
    """Each bracket is coded by itself, as in lme4."""
    terms = [term for bracket in brackets for term in bracket]
    levels = levels_of(terms, predictors)
    coded = {frozenset(c): c for bracket in brackets for c in coefficients_of(bracket, levels)}
    return Matrix(terms, list(coded.values()), predictors, trials)


def _group_matrices(
    parameter: str,
    brackets: list[list[Term]],
    predictors: Mapping[str, Predictor],
    trials: pd.DataFrame,
) -> list[Matrix]:
    """For brackets with the same grouping. Effects that are independent anyway share a matrix."""
    matrices = [_matrix([bracket], predictors, trials) for bracket in brackets]
    for matrix in matrices:
        _refuse_unidentified(matrix)
    if len(matrices) > 1 and parameter not in CORRELATED:
        joined = _matrix(brackets, predictors, trials)
        if not _collinear(joined).any():
            return [joined]
    names = pd.Index([name for matrix in matrices for name in matrix.terms])
    if names.has_duplicates:
        raise InputError(
            f"two brackets give the same groups an effect '{names[names.duplicated()][0]}'. Join "
            "them, or keep it in one only; '0 +' takes the intercept out of a bracket."
        )
    return matrices


def _refuse_unidentified(matrix: Matrix) -> None:
    if not matrix.terms:
        raise InputError("some of its terms are 0 in every trial. Check their columns.")
    with np.errstate(over="ignore"):
        finite = np.isfinite(np.square(matrix.values).sum(0))
    if not finite.all():
        term = matrix.terms[int(np.argmin(finite))]
        raise InputError(f"'{term}' is not a number in every trial. Check its column.")
    if (collinear := _collinear(matrix)).any():
        raise InputError(
            f"'{matrix.terms[int(collinear.argmax())]}' is collinear with the terms before it. "
            "Remove one of them or, if some combinations of levels have no trials, give a mean "
            "to each that has, as in 0 + a:b."
        )


def _collinear(matrix: Matrix) -> NDArray[np.bool_]:
    """Which columns add nothing to those before them."""
    unit = matrix.values / np.abs(matrix.values).max(0)
    unit /= np.linalg.norm(unit, axis=0)
    novelty = np.zeros(len(matrix.terms))
    diagonal = np.abs(np.linalg.qr(unit, mode="r").diagonal())
    novelty[: len(diagonal)] = diagonal
    return novelty < 1e-7


def _text_columns(rows: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    return pd.DataFrame({name: as_text(rows[name]) for name in columns})


def combinations(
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
