"""Means, differences between levels, slopes and their interactions, as weights on cells."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from emgdecomp.inference.formulas.design import Design
from emgdecomp.inference.formulas.predictors import (
    as_text,
    is_chosen_by_participant,
    is_measured_time,
)
from emgdecomp.inference.result import FitData
from emgdecomp.posterior.labels import KEYS, MEAN, ONLY, PER_SECOND, PER_UNIT

MAX_ORDER_WITHIN = 3
"""Higher interactions are given overall only."""
MAX_CELLS = 5000
"""With more combinations of levels, only those that have trials are evaluated."""
ROUNDING = 1e-11

type Array = NDArray[np.float64]
type Labels = tuple[str, str, str, str]


@dataclass(frozen=True)
class Contrast:
    pairs: dict[str, tuple[str, str]]
    """For each compared factor, the level subtracted from and the level subtracted."""
    within: dict[str, str]


def effect_draws(fit: FitData) -> tuple[pd.DataFrame, Array]:
    """Each effect's `KEYS`, and its draws or replicates on the natural scale, with effects last."""
    labels: list[Labels] = []
    draws = []
    for effects in all_effects(fit):
        if effects.weights:
            parameter, weights = effects.design.parameter, np.array([*effects.weights.values()]).T
            labels += effects.weights
            parts = (x * (fit.values_at(parameter, rows) @ weights) for rows, x in effects.points)
            draws.append(sum(parts))
    return pd.DataFrame(labels, columns=KEYS), np.concatenate(draws, axis=-1)


def all_effects(fit: FitData) -> Iterator["Effects"]:
    """Of each parameter: those of its factors, and then those of each covariate and product."""
    for design in fit.designs.values():
        yield Effects(fit, design)
        names = sorted(design.covariates, key=list(fit.trials).index)
        products = {
            slopes
            for term in design.population.interactions
            for size in range(len(names))
            for slopes in itertools.combinations([n for n in names if n in term], size + 1)
        }
        for slopes in sorted(products, key=lambda x: (len(x), [*map(names.index, x)])):
            yield (first := Effects(fit, design, slopes))
            if len(slopes) == 1 and (second := Effects(fit, design, slopes * 2)).adds(first):
                yield second


class Effects:
    """The contrasts of a parameter's values or, with `slopes`, of their derivatives.

    Derivatives are taken at the covariates' means, by central differences. Their unit is then that
    of the table's column, whatever functions and link lie between it and the parameter.
    """

    def __init__(self, fit: FitData, design: Design, slopes: tuple[str, ...] = ()) -> None:
        trials = fit.trials
        self.design, self.slopes, self._trials = design, slopes, trials
        self._is_linear = fit.info["links"][design.parameter] == "identity"
        self._levels = {name: design.predictors[name].levels for name in design.factors}
        cells = design.cells(trials, design.factors)
        if len(cells) < math.prod(map(len, self._levels.values())) <= MAX_CELLS:
            cells = pd.DataFrame(itertools.product(*self._levels.values()), columns=design.factors)
        known = [design.population.estimable(rows) for rows, _ in self._around(cells)]
        self.cells = cells[np.all(known, axis=0)].reset_index(drop=True)
        """The combinations of levels that have trials, or a value that the formula implies."""
        self.points = self._around(self.cells)
        """Rows at which to evaluate the parameter, and what to multiply each result by."""
        matrices = [design.population.at(rows) * np.sign(factor) for rows, factor in self.points]
        self._matrix = sum(matrices) / np.abs(design.population.values).max(0)
        self._shares = level_shares(self.cells, trials)

    @cached_property
    def weights(self) -> dict[Labels, Array]:
        """On `cells`, for each effect that has an estimate."""
        return {labels: weights for labels, weights in self.listed.items() if weights is not None}

    @cached_property
    def listed(self) -> dict[Labels, Array | None]:
        """Every effect. One without the trials that it needs has no weights, and is followed by
        the same effect in the levels that do have them."""
        found: dict[Labels, Array | None] = {}
        for contrast in self._contrasts():
            weights, confined = self.weigh(contrast)
            if weights is None or confined:
                found[self._labels(contrast)] = None
            # The formula itself sets some to 0, such as that of group in 1 + group:center(age).
            if weights is not None and not (self._is_zero(weights) and self._is_change(contrast)):
                found[self._labels(contrast, confined)] = weights
        return found

    def adds(self, other: "Effects") -> bool:
        """Whether these depend on coefficients in a way that the `other` do not."""
        if not (len(self.cells) and self.cells.equals(other.cells)):
            return False
        ours, theirs = self._matrix.T, other._matrix.T * (np.abs(other._matrix.T) > ROUNDING)
        left = ours - theirs @ np.linalg.lstsq(theirs, ours)[0]
        return bool(np.abs(left).max() > max(ROUNDING, 1e-3 * np.abs(ours).max()))

    def _is_change(self, contrast: Contrast) -> bool:
        return bool(contrast.pairs or self.slopes)

    def _is_zero(self, weights: Array) -> bool:
        return bool(np.abs(weights @ self._matrix).max() < ROUNDING)

    def _around(self, cells: pd.DataFrame) -> list[tuple[pd.DataFrame, float]]:
        points = [(cells, 1.0)]
        for name in self.slopes:
            mean, values = self.design.predictors[name].mean, pd.to_numeric(self._trials[name])
            # Within the values seen, and not so small that a product of steps is lost in rounding.
            step = min(mean - values.min(), values.max() - mean)
            step *= max(1e-3, 1e-5 ** (1 / len(self.slopes)))
            points = [
                (rows.assign(**{name: rows.get(name, mean) + move}), factor / (2 * move))
                for rows, factor in points
                for move in (step, -step)
            ]
        return points

    def _contrasts(self) -> Iterator[Contrast]:
        """Every mean, main effect and interaction that the formula can express."""
        factors = sorted(self._levels, key=list(self._trials).index)
        for size in range(len(factors) + 1):
            for compared in filter(self._in_one_term, itertools.combinations(factors, size)):
                others = [
                    f for f in factors if f not in compared and self._in_one_term((*compared, f))
                ]
                withins = [{f: level} for f in others for level in self._levels[f]]
                if size + len(self.slopes) > MAX_ORDER_WITHIN:
                    withins = []
                for pairs in itertools.product(*map(self._pairs, compared)):
                    for within in [{}, *withins]:
                        yield Contrast(dict(zip(compared, pairs, strict=True)), within)

    def _in_one_term(self, factors: tuple[str, ...]) -> bool:
        return any({*factors, *self.slopes} <= term for term in self.design.population.interactions)

    def _pairs(self, factor: str) -> list[tuple[str, str]]:
        """Each level against the first; on a line, only the last against the first."""
        first, *rest = self._levels[factor]
        is_free = factor in self.design.population.categorical | self.design.population.curved
        return [(level, first) for level in (rest if is_free else rest[-1:])]

    def _labels(self, contrast: Contrast, confined: str = "") -> Labels:
        changes = [f"{high} - {low}" for high, low in contrast.pairs.values()]
        changes += [PER_SECOND if is_measured_time(name) else PER_UNIT for name in self.slopes]
        if len(changes) > 1:
            changes = [f"({change})" for change in changes]
        within = [f"{name}={level}" for name, level in contrast.within.items()]
        effect = ":".join([*contrast.pairs, *self.slopes]) or MEAN
        where = ", ".join(filter(None, [*within, confined]))
        return self.design.parameter, effect, " x ".join(changes), where

    def weigh(self, contrast: Contrast) -> tuple[Array | None, str]:
        """The weights on `cells`, and the levels to which the average is confined, if any."""
        cells, signs = self.cells, np.ones(len(self.cells))
        for name, (high, low) in contrast.pairs.items():
            signs *= (cells[name] == high).to_numpy(float) - (cells[name] == low).to_numpy(float)
        for name, level in contrast.within.items():
            signs *= (cells[name] == level).to_numpy(float)
        rest = [name for name in cells if name not in contrast.pairs]
        stratum = cells.groupby(rest).ngroup().to_numpy() if rest else np.zeros(len(cells), int)
        corners = 2 ** len(contrast.pairs)
        complete = np.bincount(stratum, np.abs(signs))[stratum] == corners
        averaged = [name for name in rest if name not in contrast.within]
        weights = signs * complete * self._shares[averaged].to_numpy(float).prod(axis=1)
        if not weights.any():
            return None, ""
        weights *= corners / np.abs(weights).sum()
        interacts = any(self._in_one_term((*contrast.pairs, name)) for name in averaged)
        if self._is_linear and not interacts:  # the effect is then the same in every stratum
            return weights, ""
        used = cells.loc[weights != 0, [name for name in averaged if name != "correct"]]
        return weights, self._confinement(used, corners)

    def _confinement(self, used: pd.DataFrame, corners: int) -> str:
        present = {name: used[name].unique().tolist() for name in used}
        if (count := len(used) // corners) < math.prod(map(len, present.values())):
            total = math.prod(len(self._levels[name]) for name in used)
            return f"{ONLY}{count} of the {total} combinations of {' and '.join(used)}"
        fewer = {name: x for name, x in present.items() if len(x) < len(self._levels[name])}
        said = " and ".join(f"{name}={' or '.join(levels)}" for name, levels in fewer.items())
        return f"{ONLY}{said}" if said else ""


def level_shares(cells: pd.DataFrame, trials: pd.DataFrame) -> pd.DataFrame:
    """The weight of each cell's levels in an average over their factors.

    Levels that the experimenter sets count alike, and those that participants choose count by how
    often they occur. Errors do not count, since their number depends on the other factors.
    """
    shares = pd.DataFrame(1.0, index=cells.index, columns=cells.columns)
    for name in cells:
        if is_chosen_by_participant(name):
            shares[name] = cells[name].map(as_text(trials[name]).value_counts(normalize=True))
    if "correct" in cells:
        shares["correct"] = (cells.correct == "true").astype(float)
    return shares
