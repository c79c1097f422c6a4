"""What each participant's own trials say about their value, with the fit's shrinkage undone.

A hierarchical fit pulls everyone towards the mean, and its prior knows nothing of a score. To
correlate its means or its draws would give too weak a relation, with too narrow an interval. So
each participant's likelihood is recovered from the draws, as a normal one.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from emgdecomp.errors import InputError
from emgdecomp.inference.formulas.design import Design, Group
from emgdecomp.inference.formulas.predictors import Predictor, as_text, varies_within
from emgdecomp.inference.regression.layout import CORRELATION, correlated_terms
from emgdecomp.inference.result import FitData
from emgdecomp.posterior.contrasts import ROUNDING, level_shares
from emgdecomp.posterior.questions.cells import named_values
from emgdecomp.posterior.questions.expression import Cell, Sum

type Array = NDArray[np.float64]

LEAST_INFORMATION = 0.02
"""As a share of the prior's precision. Less than this is lost in the draws' Monte Carlo error."""


@dataclass(frozen=True)
class Measured:
    """Participants' values on the scale of the link, on one or more occasions."""

    participants: list[str]
    estimates: Array
    """Shaped (participant, occasion)."""
    noise: Array
    """The covariance of each one's errors, shaped (participant, occasion, occasion)."""
    spread: Array
    """Roughly the sd between participants, on each occasion."""


def own_predictors(design: Design) -> dict[str, Predictor]:
    """Those on which a participant's value can depend."""
    found: dict[str, Predictor] = {}
    for group in _own_groups(design):
        found |= {name: design.predictors[name] for name in group.by} | group.matrix.predictors
    found |= design.population.predictors
    return {name: predictor for name, predictor in found.items() if name != "participant"}


def measure(fit: FitData, total: Sum, occasions: Sequence[Mapping[str, str]] = ({},)) -> Measured:
    """Each occasion gives further levels. Whoever has no trials at a named level is left out."""
    design = fit.designs[total.parameters[0]]
    groups = _own_groups(design)
    coefficients = _pooled(fit, design.parameter)
    effects = [_pooled(fit, group.name) for group in groups]
    covariances = [_covariance(fit, group) for group in groups]
    names, expected, deviations, priors = [], [], [], []
    for name, rows, weights in _rows_of_each(fit, design, total, occasions):
        deviation = np.zeros((len(coefficients), len(occasions)))
        prior = np.zeros((*deviation.shape, len(occasions)))
        for group, drawn, covariance in zip(groups, effects, covariances, strict=True):
            index, matrix = group.index(rows), group.matrix.at(rows)
            for level in np.unique(index[index >= 0]):
                on_terms = (weights * (index == level)) @ matrix
                deviation += drawn[:, level] @ on_terms.T
                prior += on_terms @ covariance @ on_terms.T
        sizes = np.linalg.eigvalsh(prior.mean(0))
        if sizes[0] <= ROUNDING * max(sizes[-1], ROUNDING):
            raise InputError(_unable(design, occasions))
        names.append(name)
        expected.append(coefficients @ (weights @ design.population.at(rows)).T)
        deviations.append(deviation)
        priors.append(prior)
    if not names:
        raise InputError("no participant has trials at all the levels that it names. Check them.")

    # What the draws of everyone's deviations owe to the population's, whose error all share.
    population = np.hstack([_pooled(fit, parameter) for parameter in fit.designs])
    population = population - population.mean(0)
    common = population @ np.linalg.lstsq(population, np.mean(deviations, axis=0))[0]
    found = [
        _likelihood(deviation, prior, np.hstack([common, mean - mean.mean(0)]))
        for deviation, prior, mean in zip(deviations, priors, expected, strict=True)
    ]
    estimates, noise = map(np.array, zip(*found, strict=True))
    centres = np.mean(expected, axis=1)
    variance = np.mean([np.diag(prior.mean(0)) for prior in priors], axis=0) + centres.var(0)
    return Measured(names, centres + estimates, noise, np.sqrt(variance))


def _likelihood(deviation: Array, prior: Array, shared: Array) -> tuple[Array, Array]:
    """The peak and the covariance of one participant's likelihood, by Stein's identity.

    The likelihood's slope is taken as linear in the deviation and in the `shared` unknowns. Less
    the deviation over its `prior` covariance, it is the posterior's slope, whose products with
    those have known means. The equations are multiplied by that covariance, which can be near 0.
    """
    count, size = deviation.shape
    scale = np.linalg.cholesky(prior.mean(0))
    whiten = np.linalg.inv(scale)
    deviation, prior = deviation @ whiten.T, whiten @ prior @ whiten.T
    basis, lengths, _ = np.linalg.svd(shared, full_matrices=False)
    shared = basis[:, lengths > 1e-6 * lengths[0]] * np.sqrt(count)
    centre = deviation.mean(0)
    inputs = np.column_stack([deviation - centre, np.ones(count), shared])
    width = inputs.shape[1]
    products = (inputs[:, :, None] * inputs[:, None, :]).reshape(count, -1)
    left = (prior.reshape(count, -1).T @ products / count).reshape(size, size, width, width)
    right = deviation.T @ inputs / count - np.eye(size, width)
    system = left.transpose(0, 2, 1, 3).reshape(right.size, -1)
    slope = np.linalg.solve(system, right.ravel()).reshape(size, width)
    information, axes = np.linalg.eigh(-(slope[:, :size] + slope[:, :size].T) / 2)
    noise = axes / np.maximum(information, LEAST_INFORMATION) @ axes.T
    return scale @ (centre + noise @ slope[:, size]), scale @ noise @ scale.T


def _rows_of_each(
    fit: FitData, design: Design, total: Sum, occasions: Sequence[Mapping[str, str]]
) -> Iterator[tuple[str, pd.DataFrame, Array]]:
    """Each participant's cells, and their weights, shaped (occasion, row).

    Everyone is averaged over the same cells, or a missing one would pass for a difference.
    """
    trials, predictors = fit.trials, own_predictors(design)
    traits = [name for name in predictors if not varies_within(trials[name], trials.participant)]
    factors = [name for name, p in predictors.items() if p.mean is None and name not in traits]
    cells = design.cells(trials, factors)
    shares = level_shares(cells, trials)
    means = {name: p.mean for name, p in predictors.items() if p.mean is not None}
    parts, weights, needed = [], [], []
    for place, occasion in enumerate(occasions):
        for cell, weight in total.weights.items():
            assert isinstance(cell, Cell)
            levels, values = named_values(design, predictors, cell)
            levels |= occasion
            if fixed := [name for name in levels | values if name in traits]:
                raise InputError(f"each participant has only one {fixed[0]}. Leave it out.")
            chosen = (cells[list(levels)] == pd.Series(levels, dtype="str")).all(axis=1)
            own = shares[chosen].drop(columns=list(levels)).prod(axis=1).to_numpy(float)
            if not own.any():
                return
            parts.append(cells[chosen].assign(**(means | values)))
            weights.append(np.outer(np.eye(len(occasions))[place], weight * own / own.sum()))
            needed.append(levels)
    rows = pd.concat(parts, ignore_index=True)
    for name, theirs in trials.groupby("participant", sort=False):
        seen = pd.DataFrame({factor: as_text(theirs[factor]) for factor in factors})
        if all(not levels or (seen[[*levels]] == levels).all(axis=1).any() for levels in needed):
            own_traits = {trait: theirs[trait].iloc[0] for trait in traits}
            yield str(name), rows.assign(participant=name, **own_traits), np.hstack(weights)


def _own_groups(design: Design) -> list[Group]:
    return [group for group in design.groups if "participant" in group.by]


def _pooled(fit: FitData, variable: str) -> Array:
    draws = fit.draws(variable)
    return draws.reshape(-1, *draws.shape[2:])


def _covariance(fit: FitData, group: Group) -> Array:
    """Of one level's effects, shaped (draw, term, term)."""
    sd = _pooled(fit, f"{group.name}_sd")
    correlations = np.tile(np.eye(sd.shape[1]), (len(sd), 1, 1))
    if CORRELATION in (posterior := fit.data["posterior"]):
        labels = posterior[f"{CORRELATION}_term"].to_numpy().tolist()
        for label, (i, j) in correlated_terms([group]):
            drawn = _pooled(fit, CORRELATION)[:, labels.index(label)]
            correlations[:, i, j] = correlations[:, j, i] = drawn
    return sd[:, :, None] * correlations * sd[:, None, :]


def _unable(design: Design, occasions: Sequence[Mapping[str, str]]) -> str:
    lead = f"the formula of {design.parameter} does not let"
    if factor := next(iter(occasions[0]), None):
        return (
            f"{lead} each participant have a value of their own in each {factor}. Give it the "
            f"terms that it needs for each participant and {factor}, as in (1 | participant) + "
            f"(1 | participant:{factor})."
        )
    return (
        f"{lead} this value differ between participants. Give it the terms that it needs for each "
        "participant, as in (1 + FACTOR | participant)."
    )
