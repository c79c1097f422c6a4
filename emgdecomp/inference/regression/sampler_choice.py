"""Choosing a regression's sampler, and the coordinates that it works in."""

from functools import partial

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from emgdecomp.inference.families.family import Array
from emgdecomp.inference.regression.jumps import JumpingPosterior, scan_at
from emgdecomp.inference.regression.layout import Layout
from emgdecomp.inference.regression.likelihood import Likelihood
from emgdecomp.inference.regression.prior_density import PriorDensity
from emgdecomp.inference.regression.start import describe_hierarchy
from emgdecomp.inference.regression.time_intercepts import TimeIntercepts, find_time_intercepts
from emgdecomp.inference.regression.time_limit import find_time_limit
from emgdecomp.inference.regression.time_profiles import TimeProfiler
from emgdecomp.inference.sampling.approximation import Average, find_mass, find_peak
from emgdecomp.inference.sampling.chains import LogDensity, Sampler
from emgdecomp.inference.sampling.hmc import HmcWithJumps
from emgdecomp.inference.sampling.nuts import Nuts
from emgdecomp.inference.sampling.skew import fit_skew
from emgdecomp.inference.sampling.whitening import Whitening
from emgdecomp.trials.windows import start_late

STAND_INS = 4


def choose_sampler(
    layout: Layout, likelihood: Likelihood, trials: pd.DataFrame, outcome: str
) -> Sampler:
    intercepts = find_time_intercepts(likelihood.cells, layout, trials)
    with threadpool_limits(1), np.errstate(all="ignore"):
        if likelihood.has_contaminants and intercepts and intercepts.by_participant:
            are_soft = (
                start_late(trials) and likelihood.model.name_of("shift width") in layout.designs
            )
            edges = TimeProfiler(likelihood.blunted(), layout, intercepts, are_soft)
            return _with_jumps(edges, trials, outcome)
        return _nuts(layout, likelihood, intercepts, trials, outcome)


def log_posterior(
    prior: LogDensity, likelihood: LogDensity, unknowns: Array
) -> tuple[float, Array]:
    (first, by_first), (second, by_second) = prior(unknowns), likelihood(unknowns)
    return first + second, by_first + by_second


def _nuts(
    layout: Layout,
    likelihood: Likelihood,
    intercepts: TimeIntercepts | None,
    trials: pd.DataFrame,
    outcome: str,
) -> Nuts:
    posterior: LogDensity = partial(log_posterior, PriorDensity(layout), likelihood)
    wall = (
        find_time_limit(likelihood, intercepts)
        if intercepts and not likelihood.has_contaminants
        else None
    )
    if wall:
        posterior = wall.hide(posterior)
    hierarchy, start = describe_hierarchy(likelihood.model, layout, trials, outcome)
    whitening = find_peak(posterior, hierarchy, start)
    whitened = partial(whitening.log_density, posterior)
    skew_map = fit_skew(whitened, layout.size, hierarchy.skewed, hierarchy.own_skewed)

    def expand(coordinates: Array) -> Array:
        unknowns = whitening.locate(skew_map.apply(coordinates))[1]
        return wall.move(unknowns) if wall else unknowns

    return Nuts(layout.size, partial(skew_map.log_density, whitened), expand)


def _with_jumps(edges: TimeProfiler, trials: pd.DataFrame, outcome: str) -> HmcWithJumps:
    layout, intercepts = edges.layout, edges.intercepts.positions
    prior = PriorDensity(layout)
    hierarchy, start = describe_hierarchy(
        edges.likelihood.model, layout, trials, outcome, intercepts
    )

    posterior = partial(log_posterior, prior)

    def average_around(whitening: Whitening) -> Average:
        profiles, _ = scan_at(edges, whitening, np.zeros(layout.size))
        rng = np.random.default_rng(0)  # or the search would chase its own noise
        stand_ins = profiles.stand_ins(STAND_INS, rng)
        return Average.over_effects([partial(posterior, x) for x in stand_ins], hierarchy, rng)

    exact = partial(posterior, edges.likelihood)
    whitening, average = find_mass(exact, average_around, hierarchy, start)
    skew_map = fit_skew(partial(average.log_density, whitening), layout.size, hierarchy.skewed)
    return HmcWithJumps(JumpingPosterior(edges, prior, whitening, skew_map))
