"""Fitting a diffusion regression."""

import pandas as pd
import xarray as xr

from emgdecomp.compute import Compute
from emgdecomp.inference.ddm.coordinates import choose_sampler
from emgdecomp.inference.ddm.layout import lay_out
from emgdecomp.inference.ddm.likelihood import Likelihood
from emgdecomp.inference.ddm.misfit import measure_misfit
from emgdecomp.inference.ddm.predictive import predictive_tables
from emgdecomp.inference.ddm.priors import link_of
from emgdecomp.inference.ddm.settings import DdmModel
from emgdecomp.inference.design import build_designs
from emgdecomp.inference.result import Fit
from emgdecomp.inference.sampling import sample


def fit(trials: pd.DataFrame, model: DdmModel, outcome: str, seed: int, compute: Compute) -> Fit:
    layout = lay_out(model, build_designs(model.free_formulas(), model.coding, trials))
    likelihood = Likelihood(model, layout, trials, outcome)
    samples = sample(
        choose_sampler(layout, likelihood, trials, outcome),
        lambda values: {name: values[..., i] for i, name in enumerate(layout.names)},
        model.sampler,
        seed,
        compute.threads,
        f"Sampling {outcome.upper()}",
    )
    chains, draws, _ = samples.values.shape
    posterior = xr.Dataset(coords={"chain": range(chains), "draw": range(draws)})
    for name, labels in layout.coordinates().items():
        values = samples.values[..., layout.positions[name]]
        posterior[name] = xr.DataArray(values, labels, ("chain", "draw", *labels))
    info = samples.info | {
        "links": {name: link_of(design) for name, design in layout.designs.items()},
        "boundaries": likelihood.boundaries.names,
        "fixed": model.fixed_values(),
        "n_inside_windows": len(likelihood.counted),
        "priors": dict(sorted(zip(layout.names, map(str, layout.priors), strict=True))),
    }
    info |= (
        likelihood.contaminants.info()
        if likelihood.has_contaminants
        else {"contaminant_window": None}
    )
    info |= measure_misfit(layout, likelihood, trials, samples.values, seed)
    data = xr.DataTree.from_dict({"posterior": posterior, "sample_stats": samples.statistics})
    tables = predictive_tables(layout, likelihood, trials, samples.values, seed)
    return Fit(model, outcome, trials, data, info, tables)
