"""The fits that D*M is compared with: the same model with a uniform non-decision time.

The searched vector is that of D*M, followed by each group's t and then each group's st.
"""

from abc import ABC, abstractmethod

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.linalg import block_diag

from emgdecomp import wfpt
from emgdecomp.inference.dstarm.objective import Problem
from emgdecomp.inference.dstarm.person import Floats
from emgdecomp.inference.dstarm.search import ObjectiveValue, Optimum, search
from emgdecomp.inference.dstarm.search_space import Parameters
from emgdecomp.inference.dstarm.starts import starts

QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
FLOOR = 1e-4
"""Added to every density or probability, so that no single trial can veto the parameters."""
NARROWEST = 0.002


class TraditionalObjective(ABC):
    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    @abstractmethod
    def evaluate(
        self, parameters: Parameters, t: Floats, st: Floats
    ) -> tuple[float, Floats, Floats]:
        """The log-likelihood, and its gradients by D*M's vector and by each cell's t and st."""

    def __call__(self, vector: Floats) -> ObjectiveValue:
        space, group = self.problem.space, self.problem.person.group
        parameters = space.unpack(vector[: space.size])
        t, st = vector[space.size :].reshape(2, -1)
        st = np.maximum(st, NARROWEST / 2)
        value, by_decision, by_cells = self.evaluate(
            parameters, np.maximum(t, st / 2)[group], st[group]
        )
        by_groups = by_cells @ (group[:, None] == np.arange(len(t)))
        room_slope = np.zeros((len(parameters.room), len(vector)))
        room_slope[:, : space.size] = parameters.room_slope
        return ObjectiveValue(
            -2 * value, -2 * np.append(by_decision, by_groups), parameters.room, room_slope
        )


class TrialLikelihood(TraditionalObjective):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        person = problem.person
        # Trials of a cell within half a millisecond are taken together, at their mean.
        ticks = np.rint(person.times * 2000).astype(np.int64) * len(person.cells) + person.cell
        distinct, which, self.counts = np.unique(ticks, return_inverse=True, return_counts=True)
        self.cell = distinct % len(person.cells)
        self.times = np.bincount(which, person.times) / self.counts

    def evaluate(
        self, parameters: Parameters, t: Floats, st: Floats
    ) -> tuple[float, Floats, Floats]:
        cell, sign = self.cell, self.problem.person.sign
        v, a, z, sv, sz = parameters.values[:, cell // 2]
        log, gradient = wfpt.logpdf_and_gradient(
            self.times, cell % 2 == 1, v * sign[cell // 2], a, z, t[cell], sv, sz, st[cell]
        )
        density = np.exp(log)
        weights = self.counts * density / (density + FLOOR)
        by_cells = np.array([np.bincount(cell, weights * row, len(t)) for row in gradient])
        by_conditions = by_cells[[0, 1, 2, 4, 5]].reshape(5, -1, 2).sum(2)
        by_conditions[0] *= sign
        by_decision = np.tensordot(by_conditions, parameters.jacobian, 2)
        return self.counts @ np.log(density + FLOOR), by_decision, by_cells[[3, 6]]


class QuantileLikelihood(TraditionalObjective):
    """A cell of under ten trials is split at its median only."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        person, grid = problem.person, problem.grid
        self.edges = np.zeros((len(person.cells), len(QUANTILES)))
        self.counts = np.zeros((len(person.cells), len(QUANTILES) + 1))
        for cell in np.unique(person.cell):
            times = person.times[person.cell == cell]
            if len(times) > 1:
                self.edges[cell] = np.quantile(times, QUANTILES if len(times) >= 10 else 0.5)
            bins = np.searchsorted(self.edges[cell], times)
            self.counts[cell] = np.bincount(bins, minlength=len(QUANTILES) + 1)
        # Averaged over a uniform delay, a distribution function is a difference of its integral.
        integral = np.pad(grid.masses.cumsum(0).cumsum(0), ((1, 0), (0, 0))) * grid.step
        self.integral = CubicSpline(
            grid.step * np.arange(len(integral)), integral, bc_type=("clamped", "natural")
        )

    def evaluate(
        self, parameters: Parameters, t: Floats, st: Floats
    ) -> tuple[float, Floats, Floats]:
        grid = self.problem.grid
        distributions = grid.distributions(parameters, self.problem.person.sign)
        vectors, st = distributions.vectors, st[:, None]
        ends = np.maximum(self.edges - t[:, None] + np.array([st, -st]) / 2, 0)
        weights = np.subtract(*self.integral(ends)) / st[..., None]
        below = np.einsum("cqn,cn->cq", weights, vectors)
        late, early = np.einsum("ecqn,cn->ecq", self.integral(ends, 1), vectors)
        total = (vectors @ grid.moments[0])[:, None]
        shares = np.diff(below, prepend=0, append=total)
        floored = np.maximum(shares, 0) + FLOOR / 10
        by_shares = self.counts / floored * (shares > 0)
        by_below = -np.diff(by_shares)
        by_vectors = (
            np.einsum("cq,cqn->cn", by_below, weights) + by_shares[:, -1:] * grid.moments[0]
        )
        by_cells = (by_below * np.array([early - late, (late + early) / 2 - below]) / st).sum(2)
        return (self.counts * np.log(floored)).sum(), distributions.gradient(by_vectors), by_cells


LIKELIHOODS: dict[str, type[TraditionalObjective]] = {
    "ml": TrialLikelihood,
    "qml": QuantileLikelihood,
}


def fit_traditional(problem: Problem, method: str, rng: np.random.Generator) -> Optimum:
    person, space = problem.person, problem.space
    group = person.group[person.cell]
    fast = np.array(
        [np.quantile(person.times[group == g], 0.05) for g in range(len(person.groups))]
    )
    one = np.eye(len(fast))
    rows = block_diag(space.rows, np.block([[one, -one / 2], [0 * one, one], [-one, 0 * one]]))
    limits = np.append(space.limits, np.repeat([0, NARROWEST, -person.times.max()], len(fast)))
    vectors = (
        np.concatenate([start, fast * rng.uniform(0.7, 1), fast * rng.uniform(0.2, 0.7)])
        for start in starts(person, space, problem.model.restarts, rng)
    )
    return search(LIKELIHOODS[method](problem), vectors, rows, limits, alike=0.5, enough=3)
