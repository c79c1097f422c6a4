"""Trials simulated from a regression, in the place of those that it counts."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from emgdecomp.inference.families.family import Array, Observed
from emgdecomp.inference.regression.layout import Layout
from emgdecomp.inference.regression.likelihood import Likelihood

MOST_ATTEMPTS = 30


def counted(likelihood: Likelihood) -> Observed:
    """The observed trials in the form of a replicate."""
    seen, values = likelihood.observed, np.full(len(likelihood.values), np.nan)
    values[likelihood.counted] = seen.values[likelihood.counted]
    return Observed(values, seen.upper, seen.others)


def replicate(
    likelihood: Likelihood,
    unknowns: Array,
    rng: np.random.Generator,
    in_windows: bool = True,
    without_error: bool = False,
) -> Observed:
    parameters = likelihood.cells.parameters(unknowns)[0]
    return replicate_cells(likelihood, parameters, rng, in_windows, without_error)


def replicate_cells(
    likelihood: Likelihood,
    parameters: Array,
    rng: np.random.Generator,
    in_windows: bool = True,
    without_error: bool = False,
) -> Observed:
    """Each trial is drawn again until it falls within its window. Others have a value of NaN."""
    model, cells, windows = likelihood.model, likelihood.cells, likelihood.truncation
    own = parameters[:, : len(model.parameters)].copy()
    possible = ~likelihood.impossible(parameters)
    # Only the prior reaches a negative shift, or values at which a link is rounded to its limit.
    for k, parameter in enumerate(model.parameters):
        low, high = parameter.range
        if parameter.name not in likelihood.observed.multipliers:
            possible &= own[:, k] >= low if parameter.can_be_lowest else own[:, k] > low
            possible &= (own[:, k] < high) | (parameter.role == "variability")
        own[~possible, k] = parameter.start
        if without_error and parameter.name == model.measurement_error:
            own[:, k] = 0.0
    pending = likelihood.order[possible[cells.cell[likelihood.order]]]
    values, upper = np.full(len(cells.cell), np.nan), np.zeros(len(cells.cell), bool)
    others = {name: values.copy() for name in likelihood.observed.others}
    for _ in range(MOST_ATTEMPTS):
        cell = cells.cell[pending]
        drawn = model.simulate(own, cell, rng)
        value, side = drawn.values, np.ones(len(cell), bool) if drawn.upper is None else drawn.upper
        if likelihood.has_contaminants:
            stray = np.flatnonzero(rng.random(len(cell)) < parameters[cell, -1])
            value[stray] = likelihood.contaminants.draw(len(stray), rng)
            side[stray] = rng.random(len(stray)) < 0.5
            for name, column in model.draw_stray_others(value[stray], rng).items():
                drawn.others[name][stray] = column
        kept = np.ones(len(cell), bool)
        if windows and in_windows:
            first, last = windows.limits.reshape(-1, 2)[2 * windows.bin[cell] + side].T
            kept = (value > first) & (value < last)
        done = pending[kept]
        values[done], upper[done] = value[kept], side[kept]
        for name, column in drawn.others.items():
            others[name][done] = column[kept]
        if not len(pending := pending[~kept]):
            break
    return Observed(values, upper if likelihood.is_choice else None, others)


def measured_replicates[T](
    measure: Callable[[Observed], T],
    likelihood: Likelihood,
    draws: Array,
    rng: np.random.Generator,
    threads: int,
    in_windows: bool = True,
) -> list[T]:
    """A measure of one replicate for each draw. It does not depend on the number of threads."""

    def one(unknowns: Array, own: np.random.Generator) -> T:
        return measure(replicate(likelihood, unknowns, own, in_windows))

    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(one, draws, rng.spawn(len(draws))))


def prior_draws(layout: Layout, n: int, rng: np.random.Generator) -> Array:
    """Vectors of unknowns, shaped (draw, unknown)."""
    draws = np.empty((n, layout.size))
    draws[:, : len(layout.priors)] = np.column_stack([p.draw(n, rng) for p in layout.priors])
    for unknowns in draws:
        factor, first = layout.covariance.factor(unknowns[layout.covariance.positions]), 0
        for group in layout.groups:
            at = layout.positions[group.name]
            own = slice(first, first := first + at.shape[1])
            unknowns[at] = rng.standard_normal(at.shape) @ factor[own, own].T
    return draws
