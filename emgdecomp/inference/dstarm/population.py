"""From participants' estimates to coefficients, as every result table reads them.

Replicates are an estimate followed by its resamples. A participant's are those of the bootstrap,
repeated to fill the array. The population's add errors that follow Student's t across
participants, whose spread holds both their real differences and their estimation error.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr
from scipy.special import gammaincinv, logit

from emgdecomp.errors import InputError
from emgdecomp.inference.dstarm.person import Floats, Indices, Person
from emgdecomp.inference.formulas.design import Design

RESAMPLES = 4000
BIASED = ("sv", "sz")
"""D*M errs on these the same way in everyone, so their error does not shrink in a mean."""


class PopulationMean:
    """Least squares of the participants' cell values on a formula's population terms."""

    def __init__(self, design: Design, people: Sequence[Person]) -> None:
        self.is_biased = design.parameter in BIASED
        self.are_levels = bool(design.population.is_level.all())
        self.picks: list[Indices] = []
        """Each participant's conditions that differ in this parameter."""
        self.matrices: list[Floats] = []
        for person in people:
            matrix = design.population.values[person.examples[design.parameter]]
            self.picks.append(np.unique(matrix, axis=0, return_index=True)[1])
            self.matrices.append(matrix[self.picks[-1]])
        inverse = np.linalg.inv(sum(matrix.T @ matrix for matrix in self.matrices))
        self.weights = [matrix @ inverse for matrix in self.matrices]
        self.leverages = [
            np.linalg.eigh(w @ x.T) for w, x in zip(self.weights, self.matrices, strict=True)
        ]
        highest = [values.max() for values, _ in self.leverages]
        if len(people) > 1 and max(highest) > 1 - 1e-8:
            raise InputError(
                f"Only participant {people[int(np.argmax(highest))].participant} has trials for "
                f"one of the terms of {design.parameter}, so it has no population value. Exclude "
                "those trials, or simplify the formula."
            )
        self.freedom = max(1 / max(highest) - 1, 1)
        """One less than the number of participants behind the least supported term."""

    def replicates(self, values: Sequence[Floats], normal: Floats, uniform: Floats) -> Floats:
        """Coefficients, from each participant's replicates shaped (replicate, picked condition)."""
        if len(values) == 1:
            return values[0] @ self.weights[0]
        estimate = sum(y[0] @ w for y, w in zip(values, self.weights, strict=True))
        # Bell and McCaffrey's sandwich: with equal designs, exactly the standard error of a mean.
        influence = [
            (y[0] - x @ estimate) @ (axes / np.sqrt(1 - leverage)) @ axes.T @ w
            for y, x, w, (leverage, axes) in zip(
                values, self.matrices, self.weights, self.leverages, strict=True
            )
        ]
        scale = np.sqrt(2 * gammaincinv(self.freedom / 2, uniform) / self.freedom)
        errors = normal @ np.array(influence) / scale[:, None]
        replicates = estimate + np.vstack([np.zeros_like(errors[0]), errors, -errors])
        if not self.is_biased:
            return replicates
        for y, w in zip(values, self.weights, strict=True):
            replicates[1:] += (np.sort(y[1:], axis=0) - y[0]) @ w
        return np.maximum(replicates, 0) if self.are_levels else replicates


def coefficient_replicates(
    designs: Mapping[str, Design],
    people: Sequence[Person],
    values: Sequence[Mapping[str, Floats]],
    seed: int,
) -> xr.Dataset:
    """`values` has each participant's parameters, shaped (1 + resample, condition or group)."""
    resamples = len(values[0]["t"]) - 1
    half = max(resamples, 1) * -(-RESAMPLES // (2 * max(resamples, 1)))
    order = np.append(0, 1 + np.arange(2 * half) % max(resamples, 1))
    normal, uniform = variates(half, len(people), seed)
    variables = {}
    for name, design in designs.items():
        population = PopulationMean(design, people)
        own = []
        for each, pick in zip(values, population.picks, strict=True):
            linear = logit(each[name][:, pick]) if name == "z" else each[name][:, pick]
            own.append(np.vstack([linear, np.full(len(pick), np.nan)])[order])
        coefficients = population.replicates(own, normal, uniform)
        variables[name] = _variable(coefficients, {f"{name}_term": design.population.terms})
        for group in design.groups:
            effects = np.zeros((len(order), len(people), len(group.matrix.terms)), np.float32)
            for person, y, x, pick in zip(
                people, own, population.matrices, population.picks, strict=True
            ):
                matrix = group.matrix.values[person.examples[name][pick]]
                place = group.labels.index(person.participant)
                effects[:, place] = (y - coefficients @ x.T) @ np.linalg.pinv(matrix).T
            labels = {f"{group.name}_level": group.labels, f"{group.name}_term": group.matrix.terms}
            variables[group.name] = _variable(effects, labels)
    return xr.Dataset(variables)


def variates(count: int, participants: int, seed: int) -> tuple[Floats, Floats]:
    """The same for every parameter and outcome, so that differences between them are paired."""
    rng = np.random.default_rng(seed)
    normal = rng.normal(size=(count, participants))
    if participants < count:
        normal = np.linalg.qr(normal)[0] * np.sqrt(count)
    return normal, rng.permutation(np.arange(count) + 0.5) / count


def _variable(replicates: np.ndarray, labels: dict[str, list[str]]) -> xr.DataArray:
    return xr.DataArray(replicates, labels, ("resample", *labels))
