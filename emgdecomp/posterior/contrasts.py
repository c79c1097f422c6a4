"""Differences between levels, as weights on a parameter's cells."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from emgdecomp.inference.design import Design
from emgdecomp.inference.predictors import as_text, is_chosen_by_participant
from emgdecomp.inference.result import Fit

MEAN = "(mean)"
KEYS = ["parameter", "effect", "comparison", "within"]
MAX_ORDER = 3


@dataclass(frozen=True)
class Contrast:
    pairs: dict[str, tuple[str, str]]
    """For each compared factor, the level subtracted from and the level subtracted."""
    within: dict[str, str]

    def labels(self) -> tuple[str, str, str]:
        differences = [f"{high} - {low}" for high, low in self.pairs.values()]
        if len(differences) > 1:
            differences = [f"({difference})" for difference in differences]
        within = ", ".join(f"{name}={level}" for name, level in self.within.items())
        return ":".join(self.pairs) or MEAN, " x ".join(differences), within


def effect_draws(fit: Fit) -> tuple[pd.DataFrame, NDArray[np.float64]]:
    """Each effect's `KEYS`, and the draws on the natural scale, shaped (chain, draw, effect)."""
    labels, draws = [], []
    for parameter, design in fit.designs.items():
        cells = design.cells(fit.trials, design.factors)
        shares = _shares(cells, fit.trials)
        columns = []
        for contrast in _contrasts(design, list(fit.trials.columns)):
            weights = _weights(contrast, cells, shares)
            if weights is not None:
                labels.append((parameter, *contrast.labels()))
                columns.append(weights)
        draws.append(fit.values_at(parameter, cells) @ np.column_stack(columns))
    return pd.DataFrame(labels, columns=KEYS), np.concatenate(draws, axis=-1)


def _contrasts(design: Design, order: list[str]) -> Iterator[Contrast]:
    """Every mean, main effect and interaction that the formula can express."""
    factors = sorted(design.factors, key=order.index)

    def in_one_term(names: tuple[str, ...]) -> bool:
        return any(set(names) <= term for term in design.population.interactions)

    for size in range(MAX_ORDER + 1):
        for compared in filter(in_one_term, itertools.combinations(factors, size)):
            others = [f for f in factors if f not in compared and in_one_term((*compared, f))]
            withins = [{f: level} for f in others for level in design.predictors[f].levels]
            for pairs in itertools.product(*(_pairs(design, name) for name in compared)):
                for within in [{}, *withins]:
                    yield Contrast(dict(zip(compared, pairs, strict=True)), within)


def _pairs(design: Design, factor: str) -> list[tuple[str, str]]:
    """Each level against the first; for a slope, only the last against the first."""
    first, *rest = design.predictors[factor].levels
    compared = rest if factor in design.population.categorical else rest[-1:]
    return [(level, first) for level in compared]


def _shares(cells: pd.DataFrame, trials: pd.DataFrame) -> pd.DataFrame:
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


def _weights(
    contrast: Contrast, cells: pd.DataFrame, shares: pd.DataFrame
) -> NDArray[np.float64] | None:
    """None where no level of the other factors has all the cells that the contrast needs."""
    signs = np.ones(len(cells))
    for name, (high, low) in contrast.pairs.items():
        signs *= (cells[name] == high).to_numpy(float) - (cells[name] == low).to_numpy(float)
    for name, level in contrast.within.items():
        signs *= (cells[name] == level).to_numpy(float)
    rest = [name for name in cells if name not in contrast.pairs]
    stratum = cells.groupby(rest).ngroup().to_numpy() if rest else np.zeros(len(cells), int)
    corners = 2 ** len(contrast.pairs)
    complete = np.bincount(stratum, np.abs(signs))[stratum] == corners
    averaged = [name for name in rest if name not in contrast.within]
    weights = signs * complete * shares[averaged].to_numpy(float).prod(axis=1)
    return weights * corners / np.abs(weights).sum() if weights.any() else None
