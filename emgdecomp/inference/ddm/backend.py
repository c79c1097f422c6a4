"""Fitting a diffusion regression."""

from functools import partial

import numpy as np
import pandas as pd
import xarray as xr
from threadpoolctl import threadpool_limits

from emgdecomp.compute import Compute
from emgdecomp.inference.ddm.approximation import approximate
from emgdecomp.inference.ddm.layout import Layout, lay_out
from emgdecomp.inference.ddm.likelihood import Likelihood
from emgdecomp.inference.ddm.predictive import predictive_tables
from emgdecomp.inference.ddm.priors import link_of
from emgdecomp.inference.ddm.pymc_model import posterior_density
from emgdecomp.inference.ddm.regression import Array
from emgdecomp.inference.ddm.settings import DdmModel
from emgdecomp.inference.ddm.start import describe_hierarchy
from emgdecomp.inference.ddm.wall import find_wall
from emgdecomp.inference.design import build_designs
from emgdecomp.inference.nuts import Target, sample
from emgdecomp.inference.result import Fit
from emgdecomp.inference.warp import fit_warp


def fit(trials: pd.DataFrame, model: DdmModel, outcome: str, seed: int, compute: Compute) -> Fit:
    layout = lay_out(model, build_designs(model.free_formulas(), model.coding, trials))
    likelihood = Likelihood(model, layout, trials, outcome)
    target = sampling_target(layout, likelihood, trials, outcome)
    samples = sample(target, model.sampler, seed, compute.threads, f"Sampling {outcome.upper()}")
    chains, draws, _ = samples.values.shape
    posterior = xr.Dataset(coords={"chain": range(chains), "draw": range(draws)})
    for name, labels in layout.coordinates().items():
        values = samples.values[..., layout.positions[name]]
        posterior[name] = xr.DataArray(values, labels, ("chain", "draw", *labels))
    info = samples.info | {
        "links": {name: link_of(design) for name, design in layout.designs.items()},
        "boundaries": likelihood.boundaries.names,
        "fixed": model.fixed_values(),
        "contaminant_window": list(likelihood.window) if likelihood.has_contaminants else None,
        "priors": dict(sorted(zip(layout.names, map(str, layout.priors), strict=True))),
    }
    data = xr.DataTree.from_dict({"posterior": posterior, "sample_stats": samples.statistics})
    tables = predictive_tables(layout, likelihood, trials, samples.values, seed)
    return Fit(model, outcome, trials, data, info, tables)


def sampling_target(
    layout: Layout, likelihood: Likelihood, trials: pd.DataFrame, outcome: str
) -> Target:
    posterior = posterior_density(layout, likelihood)
    wall = find_wall(likelihood, layout, trials)
    if wall:
        posterior = wall.hide(posterior)
    hierarchy, start = describe_hierarchy(layout, trials, outcome)
    with threadpool_limits(1), np.errstate(all="ignore"):
        transport = approximate(posterior, hierarchy, start)
        transported = partial(transport.log_density, posterior)
        warp = fit_warp(transported, layout.size, hierarchy.skewed, hierarchy.own_skewed)

    def expand(coordinates: Array) -> Array:
        unknowns = transport.locate(warp.apply(coordinates))[1]
        return wall.move(unknowns) if wall else unknowns

    return Target(
        size=layout.size,
        logp_and_gradient=partial(warp.log_density, transported),
        expand=expand,
        population=lambda values: {name: values[..., i] for i, name in enumerate(layout.names)},
    )
