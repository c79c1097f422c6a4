"""A fit with the groups that ArviZ's checks and comparisons read."""

from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from emgdecomp.errors import InputError
from emgdecomp.inference.export.observations import OBSERVATION, Observations
from emgdecomp.inference.families.family import Array, Family
from emgdecomp.inference.regression.backend import labelled
from emgdecomp.inference.regression.layout import Layout, lay_out
from emgdecomp.inference.regression.likelihood import Likelihood
from emgdecomp.inference.regression.prior_density import PriorDensity
from emgdecomp.inference.regression.replicates import prior_draws
from emgdecomp.inference.regression.scores import likelihood_of
from emgdecomp.inference.result import FitData
from emgdecomp.progress import notice, progress_bar

MOST_VALUES = 40_000_000
"""In any one group, unless more draws are asked for: 320 MB."""
VALUES_AT_A_TIME = 2_000_000
PRIOR_DRAWS = 4000
FEWEST_DRAWS = 4
SAMPLE = ("chain", "draw")


def arviz_data(fit: FitData, draws: int | None, predictive_draws: int, seed: int) -> xr.DataTree:
    """As `Fit.to_arviz` describes."""
    if not isinstance(fit.model, Family):
        raise InputError(f"A {fit.model.title} has no posterior for ArviZ. Use the fit's tables.")
    if min(predictive_draws, 1 if draws is None else draws) < 1 or seed < 0:
        raise InputError("Ask for at least one draw of each kind, and a seed of 0 or more.")
    sampled = _thinned(fit, draws)
    fit, designs = replace(fit, data=xr.DataTree.from_dict(sampled)), fit.designs
    fit.designs = designs
    assert isinstance(fit.model, Family)
    layout, (likelihood, unknowns) = lay_out(fit.model, designs), likelihood_of(fit)
    observations, rng = Observations(likelihood, fit.outcome), np.random.default_rng(seed)
    sample = {dim: sampled["posterior"][dim].to_numpy() for dim in SAMPLE}
    chains, trials = len(sample["chain"]), {OBSERVATION: observations.rows}

    chosen = _evenly(len(sample["draw"]), -(-predictive_draws // chains))
    some = unknowns.reshape(chains, -1, layout.size)[:, chosen]
    predicted = np.empty((len(observations.columns), *some.shape[:2], len(observations.rows)))
    for at in np.ndindex(some.shape[:2]):
        predicted[:, *at] = observations.simulate(likelihood.cells.parameters(some[at])[0], rng).T
    fewer = sample | {"draw": sample["draw"][chosen]}
    n_prior = min(PRIOR_DRAWS, MOST_VALUES // layout.size)
    about = fit.trials.iloc[observations.rows].filter(_described(fit))
    groups = sampled | {
        "prior": labelled(layout, prior_draws(layout, n_prior, rng)[None]),
        "log_prior": _log_prior(layout, unknowns, sampled["posterior"]),
        "log_likelihood": _dataset(
            {fit.outcome: _pointwise(likelihood, unknowns)}, sample | trials
        ),
        "observed_data": _dataset(
            dict(zip(observations.columns, observations.values.T, strict=True)), trials
        ),
        "posterior_predictive": _dataset(
            dict(zip(observations.columns, predicted, strict=True)), fewer | trials
        ),
        "constant_data": _dataset({str(n): x.to_numpy() for n, x in about.items()}, trials),
        "cells": _natural(fit, sample, of_participants=False),
        "participants": _natural(fit, sample, of_participants=True),
    }
    return xr.DataTree.from_dict(groups)


def _thinned(fit: FitData, draws: int | None) -> dict[str, xr.Dataset]:
    """ArviZ pairs the posterior's draws with the log-likelihood's, so all are thinned alike."""
    chains, length = (fit.data["posterior"].sizes[dim] for dim in SAMPLE)
    wanted = MOST_VALUES // len(fit.trials) if draws is None else draws
    chosen = _evenly(length, max(wanted // chains, FEWEST_DRAWS))
    if draws is None and len(chosen) < length:
        notice(
            f"To save memory, ArviZ gets {chains * len(chosen):,} of the {chains * length:,} "
            "draws. Set `draws` for more. `emgdecomp.compare` needs little memory for any table."
        )
    return {
        name: fit.data[name].to_dataset().isel(draw=chosen)
        for name in ("posterior", "sample_stats")
    }


def _evenly(length: int, most: int) -> np.ndarray:
    return np.linspace(0, length - 1, min(most, length)).astype(int)


def _dataset(variables: dict[str, np.ndarray], coordinates: dict[str, np.ndarray]) -> xr.Dataset:
    dims, shape = tuple(coordinates), tuple(map(len, coordinates.values()))
    return xr.Dataset(
        {name: (dims, x.reshape(shape)) for name, x in variables.items()}, coordinates
    )


def _described(fit: FitData) -> list[str]:
    named = (name for design in fit.designs.values() for name in design.predictors)
    return [name for name in dict.fromkeys(["participant", *named]) if "/" not in name]


def _pointwise(likelihood: Likelihood, unknowns: Array) -> Array:
    found = np.empty((len(unknowns), len(likelihood.counted)))
    step = max(1, VALUES_AT_A_TIME // found.shape[1])
    with progress_bar("Each trial's likelihood", len(found)) as show:
        for first in range(0, len(found), step):
            found[first : first + step] = likelihood.pointwise(unknowns[first : first + step]).T
            show(min(first + step, len(found)))
    return found


def _log_prior(layout: Layout, unknowns: Array, posterior: xr.Dataset) -> xr.Dataset:
    """Without the group effects: to scale their prior would change the model's structure."""
    logp, groups = PriorDensity(layout).of_population(unknowns), {g.name for g in layout.groups}
    return xr.Dataset(
        {
            name: posterior[name].copy(data=logp[:, at].reshape(posterior[name].shape))
            for name, at in layout.positions.items()
            if name not in groups
        }
    )


def _natural(fit: FitData, sample: dict[str, np.ndarray], of_participants: bool) -> xr.Dataset:
    """Each parameter by condition. It is NaN for a participant with no trial in a condition."""
    found = xr.Dataset(coords=sample)
    for name, design in fit.designs.items():
        rows = design.cells(fit.trials, design.factors)
        rows = fit.participant_cells(name) if of_participants else rows
        values = fit.values_at(name, rows, with_groups=of_participants)
        keys = {"participant": rows.participant} if of_participants else {}
        if len((conditions := rows.drop(columns=list(keys))).columns):
            named = conditions.apply(lambda column: f"{column.name}=" + column)
            keys[f"{name}_condition"] = named.agg(", ".join, axis=1)
        places = {dim: pd.factorize(labels) for dim, labels in keys.items()}
        full = np.full((*values.shape[:2], *(len(x) for _, x in places.values())), np.nan)
        full[..., *(at for at, _ in places.values())] = values if places else values[..., 0]
        coordinates = sample | {dim: np.array(x, str) for dim, (_, x) in places.items()}
        found[name] = xr.DataArray(full, coordinates, tuple(coordinates))
    return found
