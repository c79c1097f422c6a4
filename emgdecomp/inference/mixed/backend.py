"""Fitting a linear or logistic mixed model."""

from functools import partial

import numpy as np
import pandas as pd
import xarray as xr
from scipy.optimize import minimize

from emgdecomp.compute import Compute
from emgdecomp.inference.design import Design, build_designs
from emgdecomp.inference.mixed import graph, kernels, residuals
from emgdecomp.inference.mixed.kernels import Array, Blocks
from emgdecomp.inference.mixed.layout import Layout, lay_out
from emgdecomp.inference.mixed.priors import resolve_priors
from emgdecomp.inference.mixed.settings import MEAN, GlmmModel, LmmModel
from emgdecomp.inference.mixed.statistics import Cells
from emgdecomp.inference.nuts import Nuts
from emgdecomp.inference.result import Fit
from emgdecomp.inference.sampling import sample
from emgdecomp.inference.warp import fit_warp


def fit(
    trials: pd.DataFrame, model: LmmModel | GlmmModel, outcome: str, seed: int, compute: Compute
) -> Fit:
    design = build_designs(model.free_formulas(), model.coding, trials)[MEAN]
    layout, priors = lay_out(design), resolve_priors(model, design)
    cells = Cells(design, layout, trials)
    is_linear = isinstance(model, LmmModel)
    outcome = outcome if is_linear else "correct"
    y = np.log(trials[outcome].to_numpy(float)) if is_linear else trials.correct.to_numpy(float)
    data = cells.times(y) if is_linear else cells.counts(y)

    names = [*priors.coefficients, *priors.spreads, *_correlation_names(design)]
    names += ["sigma"] * is_linear
    size = len(names) + (0 if is_linear else data.blocks.zy.size)
    sampler = _sampler(graph.build(model, priors, data), data.blocks, len(names), size)

    def named(values: Array) -> dict[str, Array]:
        return {name: values[..., size + i] for i, name in enumerate(names)}

    # A gradient takes less time than handing the interpreter to another thread does.
    samples = sample(sampler, named, model.sampler, seed, 1, f"Mixed model of {outcome}")
    positions, population = np.split(samples.values, [size], axis=-1)

    rng = np.random.default_rng([seed, 1])
    effects = np.empty((*positions.shape[:2], data.blocks.zy.size))
    for at in np.ndindex(positions.shape[:2]):
        x = np.ascontiguousarray(positions[at])
        z = rng.standard_normal(effects.shape[-1]) if is_linear else x[len(names) :]
        effects[at] = kernels.group_effects(x, data.blocks, x[-1] ** -2 if is_linear else 1.0, z)

    beta = population[..., : len(priors.coefficients)]
    fitted = cells.x @ beta.mean((0, 1)) + cells.z @ effects.mean((0, 1))
    checks = residuals.of_times if is_linear else residuals.of_accuracy
    tables, summary = checks(design, trials, y, fitted[cells.of_trial])
    written = {term: str(prior) for term, prior in (priors.coefficients | priors.spreads).items()}
    if len(layout.pairs):
        written["correlations"] = f"LKJ({model.lkj:g})"
    if isinstance(model, LmmModel):
        written["sigma"] = model.sigma
    info = samples.info | {
        "links": {MEAN: "log" if is_linear else "logit"},
        "priors": written,
        "residuals": summary,
    }
    posterior = _posterior(design, layout, population, effects, is_linear)
    tree = xr.DataTree.from_dict({"posterior": posterior, "sample_stats": samples.statistics})
    return Fit(model, outcome, trials, tree, info, tables)


def _sampler(posterior: graph.Posterior, blocks: Blocks, count: int, size: int) -> Nuts:
    """Keeps the kernels' position, followed by the `count` parameters of the population."""
    centre, root = _whitening(posterior, size)
    correlations = blocks.zx.shape[2] + blocks.terms + np.arange(len(blocks.pairs))

    def unwhiten(point: Array) -> Array:
        moved = point.copy()
        moved[:count] = centre + root @ point[:count]
        return moved

    def whitened(point: Array) -> tuple[float, Array]:
        value, gradient = posterior.log_density(unwhiten(point))
        gradient[:count] = gradient[:count] @ root
        return value, gradient

    # A spread near 0 has a long tail on one side and a wall on the other.
    warp = fit_warp(whitened, size, blocks.zx.shape[2] + np.arange(blocks.terms))

    def expand(point: Array) -> Array:
        x = posterior.position(unwhiten(warp.apply(point)))
        population, lower = x[:count].copy(), kernels.correlation_root(x, blocks)
        population[correlations] = (lower @ lower.T)[*blocks.pairs.T]
        return np.concatenate([x, population])

    return Nuts(size, partial(warp.log_density, whitened), expand)


def _whitening(posterior: graph.Posterior, size: int) -> tuple[Array, Array]:
    """The mode of the population's parameters, and a square root of their covariance there."""
    guess, scale = posterior.guess, posterior.scale
    steps, rest = 1e-5 * np.eye(len(guess)), np.zeros(size - len(guess))

    def negative(point: Array) -> tuple[float, Array]:
        value, gradient = posterior.log_density(np.concatenate([guess + scale * point, rest]))
        if not np.isfinite(value + gradient.sum()):
            return np.inf, np.zeros(len(guess))
        return -value, -scale * gradient[: len(guess)]

    def hessian(point: Array) -> Array:
        here = negative(point)[1]
        rows = np.array([negative(point + step)[1] - here for step in steps]) / 1e-5
        return (rows + rows.T) / 2

    options = {"gtol": 0.01, "maxiter": 100}
    mode = minimize(
        negative,
        np.zeros(len(guess)),
        jac=True,
        hess=hessian,
        method="trust-exact",
        options=options,
    ).x
    curvatures, directions = np.linalg.eigh(hessian(mode))
    root = directions / np.sqrt(np.maximum(curvatures, 0.1)) @ directions.T
    return guess + scale * mode, scale[:, None] * root


def _correlation_names(design: Design) -> list[str]:
    return [
        f"cor({earlier}, {later} | {':'.join(group.by)})"
        for group in design.groups
        for position, later in enumerate(group.matrix.terms)
        for earlier in group.matrix.terms[:position]
    ]


def _posterior(
    design: Design, layout: Layout, population: Array, effects: Array, with_sigma: bool
) -> xr.Dataset:
    vectors = {MEAN: (f"{MEAN}_term", design.population.terms)}
    vectors |= {f"{g.name}_sd": (f"{g.name}_term", g.matrix.terms) for g in design.groups}
    if len(layout.pairs):
        vectors["correlation"] = ("correlation_term", _correlation_names(design))
    posterior = xr.Dataset(
        coords={"chain": range(population.shape[0]), "draw": range(population.shape[1])}
    )
    for name, (dimension, terms) in vectors.items():
        values, population = np.split(population, [len(terms)], axis=-1)
        posterior.coords[dimension] = terms
        posterior[name] = ("chain", "draw", dimension), values
    if with_sigma:
        posterior["sigma"] = ("chain", "draw"), population[..., 0]
    for group, places in zip(design.groups, layout.places, strict=True):
        level, term = f"{group.name}_level", f"{group.name}_term"
        posterior.coords[level] = group.labels
        posterior[group.name] = ("chain", "draw", level, term), effects[..., places]
    return posterior
