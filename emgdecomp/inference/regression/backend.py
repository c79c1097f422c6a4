"""Fitting a regression on the parameters of a family."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from emgdecomp.compute import Compute
from emgdecomp.inference.families.family import Array, Checks, Family
from emgdecomp.inference.formulas.design import Design
from emgdecomp.inference.regression.cells import distinct
from emgdecomp.inference.regression.condensing import condensed, condensing_error
from emgdecomp.inference.regression.identification import hardly_identified
from emgdecomp.inference.regression.layout import CORRELATION, Layout, lay_out
from emgdecomp.inference.regression.likelihood import Likelihood
from emgdecomp.inference.regression.misfit import measure_misfit
from emgdecomp.inference.regression.motor_checks import motor_checks
from emgdecomp.inference.regression.predictive import predictive_tables
from emgdecomp.inference.regression.sampler_choice import approximate
from emgdecomp.inference.regression.scores import thinned
from emgdecomp.inference.result import FitData
from emgdecomp.inference.sampling.chains import Samples, sample

MOST_CONDENSINGS, CHECKED_DRAWS = 2, 32
FEWEST_TO_CONDENSE = 3000
"""Fewer trials cost less than the rest of a step does."""
FEWEST_FOR_THREADS = 20_000
LARGEST_ERROR = 0.15
"""The sd of the error in the log-likelihood. No posterior mean moves by more than so many sds."""


def fit(
    trials: pd.DataFrame,
    designs: dict[str, Design],
    model: Family,
    outcome: str,
    seed: int,
    compute: Compute,
) -> FitData:
    layout = lay_out(model, designs)
    likelihood = Likelihood(model, layout, trials, outcome)
    samples = _sample(layout, likelihood, trials, outcome, seed, compute)
    tables, checks = _checks(layout, likelihood, trials, samples.values, seed, compute.threads)
    info = samples.info | {
        "links": {name: layout.parameters[name].link for name in designs},
        "fixed": model.fixed_values(),
        "priors": _priors(model, layout),
        "hardly_identified": hardly_identified(layout, samples.values),
    }
    groups = {"posterior": labelled(layout, samples.values), "sample_stats": samples.statistics}
    return FitData(model, outcome, trials, xr.DataTree.from_dict(groups), info | checks, tables)


def _sample(
    layout: Layout,
    likelihood: Likelihood,
    trials: pd.DataFrame,
    outcome: str,
    seed: int,
    compute: Compute,
) -> Samples:
    """From condensed trials, if their likelihood proves to follow the exact one over the draws."""

    def population(values: Array) -> dict[str, Array]:
        reported = layout.as_reported(values[..., : len(layout.names)])
        return {name: reported[..., i] for i, name in enumerate(layout.names)}

    cells = likelihood.cells
    factors = {
        n for d in layout.designs.values() for n, p in d.predictors.items() if p.mean is None
    }
    examples = np.unique(distinct(trials, [*{"participant", *factors}]), return_index=True)[1]
    rows = cells.matrix[np.unique(cells.rows[cells.cell[examples]])]

    def participants(values: Array) -> Array:
        return np.stack([(rows @ chain.T).T for chain in values])

    def some(values: Array) -> Array:
        return thinned(values.reshape(-1, layout.size), CHECKED_DRAWS)

    def is_sound(used: Likelihood, values: Array) -> bool:
        return condensing_error(exact, used, some(values)) < LARGEST_ERROR

    exact = likelihood.blunted() if likelihood.has_contaminants else likelihood
    found, settings = approximate(layout, exact, trials, outcome), likelihood.model.sampler
    probes, label = found.probes(), f"Sampling {outcome}"
    attempts = MOST_CONDENSINGS if len(exact.weights) >= FEWEST_TO_CONDENSE else 0
    for attempt in range(attempts + 1):
        with np.errstate(all="ignore"):
            used = condensed(exact, probes) if attempt < attempts else exact
        checks = participants, partial(is_sound, used)
        # Such a gradient takes less time than handing the interpreter to another thread does.
        is_light = not likelihood.is_choice and len(used.weights) < FEWEST_FOR_THREADS
        sampler, threads = found.sampler(used), 1 if is_light else compute.threads
        samples = sample(sampler, population, settings, seed, threads, label, *checks)
        if (error := condensing_error(exact, used, some(samples.values))) < LARGEST_ERROR:
            break
        probes = np.vstack([probes, some(samples.values)])
    samples.info.update(n_condensed=len(used.weights), condensing_error=round(error, 4))
    return samples


def labelled(layout: Layout, values: Array) -> xr.Dataset:
    """From vectors of unknowns shaped (chain, draw, unknown) to named variables."""
    values = layout.as_reported(values)
    found = xr.Dataset(coords={"chain": range(values.shape[0]), "draw": range(values.shape[1])})
    for name, labels in layout.coordinates().items():
        own = values[..., layout.positions[name]]
        found[name] = xr.DataArray(own, labels, ("chain", "draw", *labels))
    return found


def _priors(model: Family, layout: Layout) -> dict[str, str]:
    written = dict(zip(layout.names, map(str, layout.priors), strict=True))
    for at in layout.positions.get(CORRELATION, []):
        del written[layout.names[at]]
        written["correlations"] = f"LKJ({model.correlation_prior():g})"
    return written


def _checks(
    layout: Layout,
    likelihood: Likelihood,
    trials: pd.DataFrame,
    draws: Array,
    seed: int,
    threads: int,
) -> Checks:
    linear = likelihood.cells.linear(draws.mean((0, 1)))
    tables, info = likelihood.model.residual_checks(
        layout.designs, trials, likelihood.values, linear
    )
    if boundaries := likelihood.observed.boundaries:
        strays: dict[str, Any] = {"contaminant_window": None}
        if likelihood.has_contaminants:
            strays = likelihood.contaminants.info()
        info |= {"boundaries": boundaries.names, "n_inside_windows": len(likelihood.counted)}
        info |= strays | measure_misfit(layout, likelihood, trials, draws, seed, threads)
        tables |= predictive_tables(layout, likelihood, trials, draws, seed, threads)
    if "mt" in likelihood.observed.others:
        of_parts, about_parts = motor_checks(layout, likelihood, trials, draws, seed)
        tables, info = tables | of_parts, info | about_parts
    return tables, info
