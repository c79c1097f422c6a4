"""Constrained minimisation: a fast local search, and restarts until its best optimum recurs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from emgdecomp.inference.dstarm.person import Floats

FEASIBLE = -1e-3


class ObjectiveValue(NamedTuple):
    value: float
    gradient: Floats
    slack: Floats
    """Negative where a constraint is broken."""
    slack_slope: Floats


type Function = Callable[[Floats], ObjectiveValue]


@dataclass(frozen=True)
class Optimum:
    vector: Floats
    value: float
    """Infinite where the search ended outside the constraints."""
    searches: int = 1
    recurrences: int = 1


def curvature(function: Function, vector: Floats) -> Floats:
    """The Hessian, from differences of the exact gradient."""
    step = 1e-5
    here = function(vector).gradient
    moved = np.array([function(vector + step * unit).gradient for unit in np.eye(len(vector))])
    hessian = (moved - here) / step
    return (hessian + hessian.T) / 2


def whitening(hessian: Floats) -> Floats:
    """Axes along which the curvature is about 1, as the local search first assumes."""
    values, vectors = np.linalg.eigh(hessian)
    return vectors / np.sqrt(np.abs(values) + 0.1)


def descend(
    function: Function,
    start: Floats,
    axes: Floats,
    rows: Floats,
    limits: Floats,
    tolerance: float,
) -> Optimum:
    """Minimise where the function's slack and `rows @ vector - limits` are not negative."""
    rows_along, room = rows @ axes, rows @ start - limits

    @lru_cache(1)
    def evaluate(position: bytes) -> ObjectiveValue:
        return function(start + axes @ np.frombuffer(position))

    def slack(x: Floats) -> Floats:
        return np.concatenate([evaluate(x.tobytes()).slack, room + rows_along @ x])

    def slack_slope(x: Floats) -> Floats:
        return np.vstack([evaluate(x.tobytes()).slack_slope @ axes, rows_along])

    result = minimize(
        lambda x: evaluate(x.tobytes()).value,
        np.zeros(len(start)),
        jac=lambda x: evaluate(x.tobytes()).gradient @ axes,
        method="SLSQP",
        constraints={"type": "ineq", "fun": slack, "jac": slack_slope},
        options={"ftol": tolerance, "maxiter": 100 + 10 * len(start)},
    )
    is_feasible = slack(result.x).min() > FEASIBLE and np.isfinite(result.fun)
    return Optimum(start + axes @ result.x, result.fun if is_feasible else np.inf)


def search(
    function: Function,
    starts: Iterable[Floats],
    rows: Floats,
    limits: Floats,
    alike: float,
    enough: int,
) -> Optimum:
    """Descend from each start in turn, until `enough` optima are within `alike` of the lowest."""
    found: list[Optimum] = []
    for start in starts:
        # The curvature far from an optimum is a poor guide near it, so take it twice.
        for tolerance in (10 * alike, 1e-4 * alike):
            axes = whitening(curvature(function, start))
            optimum = descend(function, start, axes, rows, limits, tolerance)
            start = optimum.vector
        found.append(optimum)
        best = min(found, key=lambda each: each.value)
        recurrences = sum(each.value < best.value + alike for each in found)
        if recurrences >= enough:
            break
    return Optimum(best.vector, best.value, len(found), recurrences)
