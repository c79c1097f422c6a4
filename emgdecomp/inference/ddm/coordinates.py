"""Choosing a diffusion regression's sampler, and the coordinates that it works in."""

from functools import partial

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from emgdecomp.inference.ddm.anchors import Anchors, find_anchors
from emgdecomp.inference.ddm.approximation import Average, find_mass, find_peak
from emgdecomp.inference.ddm.edges import Edges
from emgdecomp.inference.ddm.jumps import JumpingPosterior, scan_at
from emgdecomp.inference.ddm.layout import Layout
from emgdecomp.inference.ddm.likelihood import Likelihood
from emgdecomp.inference.ddm.pymc_model import posterior_density
from emgdecomp.inference.ddm.regression import Array
from emgdecomp.inference.ddm.start import describe_hierarchy
from emgdecomp.inference.ddm.transport import Transport
from emgdecomp.inference.ddm.wall import find_wall
from emgdecomp.inference.hmc import HmcWithJumps
from emgdecomp.inference.nuts import Nuts
from emgdecomp.inference.pymc_target import LogDensity
from emgdecomp.inference.sampling import Sampler
from emgdecomp.inference.warp import fit_warp
from emgdecomp.trials.windows import start_late

STAND_INS = 4


def choose_sampler(
    layout: Layout, likelihood: Likelihood, trials: pd.DataFrame, outcome: str
) -> Sampler:
    anchors = find_anchors(likelihood.regression, layout, trials)
    with threadpool_limits(1), np.errstate(all="ignore"):
        if likelihood.has_contaminants and anchors and anchors.by_participant:
            are_soft = start_late(trials) and "st" in layout.designs
            edges = Edges(likelihood.blunted(), layout, anchors, are_soft)
            return _with_jumps(edges, trials, outcome)
        return _nuts(layout, likelihood, anchors, trials, outcome)


def _nuts(
    layout: Layout,
    likelihood: Likelihood,
    anchors: Anchors | None,
    trials: pd.DataFrame,
    outcome: str,
) -> Nuts:
    posterior = posterior_density(layout, likelihood)
    wall = find_wall(likelihood, anchors) if anchors and not likelihood.has_contaminants else None
    if wall:
        posterior = wall.hide(posterior)
    hierarchy, start = describe_hierarchy(layout, trials, outcome)
    transport = find_peak(posterior, hierarchy, start)
    transported = partial(transport.log_density, posterior)
    warp = fit_warp(transported, layout.size, hierarchy.skewed, hierarchy.own_skewed)

    def expand(coordinates: Array) -> Array:
        unknowns = transport.locate(warp.apply(coordinates))[1]
        return wall.move(unknowns) if wall else unknowns

    return Nuts(layout.size, partial(warp.log_density, transported), expand)


def _with_jumps(edges: Edges, trials: pd.DataFrame, outcome: str) -> HmcWithJumps:
    layout, anchors = edges.layout, edges.anchors.positions
    prior = posterior_density(layout, lambda unknowns: (0.0, np.zeros(len(unknowns))))
    hierarchy, start = describe_hierarchy(layout, trials, outcome, anchors)

    def posterior(likelihood: LogDensity, unknowns: Array) -> tuple[float, Array]:
        (first, by_first), (second, by_second) = prior(unknowns), likelihood(unknowns)
        return first + second, by_first + by_second

    def average_around(transport: Transport) -> Average:
        profiles, _ = scan_at(edges, transport, np.zeros(layout.size))
        rng = np.random.default_rng(0)  # or the search would chase its own noise
        stand_ins = profiles.stand_ins(STAND_INS, rng)
        return Average.over_effects([partial(posterior, x) for x in stand_ins], hierarchy, rng)

    exact = partial(posterior, edges.likelihood)
    transport, average = find_mass(exact, average_around, hierarchy, start)
    warp = fit_warp(partial(average.log_density, transport), layout.size, hierarchy.skewed)
    return HmcWithJumps(JumpingPosterior(edges, prior, transport, warp))
