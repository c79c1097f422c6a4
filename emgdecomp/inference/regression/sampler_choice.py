"""Finding a regression's posterior, and choosing the sampler and the coordinates for it."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from emgdecomp.inference.families.family import Array
from emgdecomp.inference.regression.condensing import condensed
from emgdecomp.inference.regression.layout import Layout
from emgdecomp.inference.regression.likelihood import Likelihood
from emgdecomp.inference.regression.posterior_density import PosteriorDensity
from emgdecomp.inference.regression.prior_density import PriorDensity
from emgdecomp.inference.regression.start import describe_hierarchy
from emgdecomp.inference.regression.time_intercepts import find_time_intercepts
from emgdecomp.inference.regression.time_limit import TimeLimit
from emgdecomp.inference.regression.time_profiles import Jumps, TimeProfiler
from emgdecomp.inference.regression.whitened_posterior import WhitenedPosterior
from emgdecomp.inference.sampling.approximation import (
    Average,
    find_mass,
    find_peak,
    first_whitening,
)
from emgdecomp.inference.sampling.chains import LogDensity, Sampler
from emgdecomp.inference.sampling.hmc import Hmc
from emgdecomp.inference.sampling.skew import fit_skew
from emgdecomp.inference.sampling.whitening import Whitening
from emgdecomp.trials.windows import start_late

STAND_INS = 4
ROUGH_PROBES, ROUGH_TOLERANCE = 6, 1.0
PROBES = 14


@dataclass(frozen=True)
class Approximation:
    """Coordinates in which the posterior is close to a standard normal."""

    posterior: WhitenedPosterior
    has_participants: bool
    """Whether, given the shared unknowns, each participant's effects can be sampled apart."""

    def sampler(self, likelihood: Likelihood) -> Sampler:
        posterior = self.posterior.with_density(self.posterior.density.with_likelihood(likelihood))
        if self.has_participants:
            return Hmc(posterior)
        from emgdecomp.inference.sampling.nuts import Nuts

        def log_density(coordinates: Array) -> tuple[float, Array]:
            state = posterior.at(coordinates)
            return state.logp, state.gradient

        return Nuts(len(posterior.jumping), log_density, self.values_at)

    def values_at(self, coordinates: Array) -> Array:
        p = self.posterior
        return p.density.values(p.whitening.locate(p.skew.apply(coordinates))[1])

    def probes(self) -> Array:
        """Vectors of unknowns that are spread a little more widely than the posterior."""
        rng, p = np.random.default_rng(0), self.posterior
        coordinates = 1.3 * rng.standard_normal((PROBES, len(p.jumping)))
        if p.jumps:
            at = p.whitening.hierarchy.coordinate[p.jumps.intercepts.positions]
            coordinates[:, at] = [p.jumps.typical(rng) for _ in coordinates]
        return np.array([self.values_at(each) for each in coordinates])


def approximate(
    layout: Layout, likelihood: Likelihood, trials: pd.DataFrame, outcome: str
) -> Approximation:
    model, intercepts = likelihood.model, find_time_intercepts(likelihood.cells, layout, trials)
    has_jumps = likelihood.has_contaminants and intercepts and intercepts.by_participant
    limit = None
    if intercepts and not likelihood.has_contaminants:
        limit = TimeLimit(likelihood, intercepts)
    cell_owner = np.empty(len(likelihood.count), np.intp)
    cell_owner[likelihood.cells.cell] = pd.factorize(trials.participant)[0]
    density = PosteriorDensity(PriorDensity(layout), likelihood, limit, cell_owner)
    jumping = intercepts.positions if intercepts and has_jumps else ()
    hierarchy, start = describe_hierarchy(model, layout, trials, outcome, jumping)

    with threadpool_limits(1), np.errstate(all="ignore"):
        whitening = first_whitening(density, hierarchy, start)
        whitening = find_peak(density, whitening, least_gain=hierarchy.size)
        probes = np.random.default_rng(0).standard_normal((ROUGH_PROBES, layout.size))
        probes = np.array([density.values(whitening.locate(x)[1]) for x in 1.5 * probes])
        density = density.with_likelihood(condensed(likelihood, probes, ROUGH_TOLERANCE))
        if intercepts and has_jumps:
            are_soft = start_late(trials) and model.name_of("shift width") in layout.designs
            profiler = TimeProfiler(density.likelihood, layout, intercepts, are_soft)
            ways = (
                partial(_average_around, density.prior, profiler),
                partial(_plain_average, density),
            )
            whitening, average = find_mass(ways, whitening, start)
            skew = fit_skew(partial(average.log_density, whitening), layout.size, hierarchy.skewed)
            jumps: Jumps | None = Jumps(
                profiler, *profiler.scan_at(whitening, skew.apply(np.zeros(layout.size)))
            )
        else:
            whitening, jumps = find_peak(density, whitening), None
            whitened = partial(whitening.log_density, density)
            skew = fit_skew(whitened, layout.size, hierarchy.skewed, hierarchy.own_skewed)
    # A time limit that everyone shares ties the participants together.
    has_participants = hierarchy.own.size > 0 and not (intercepts and not intercepts.by_participant)
    return Approximation(WhitenedPosterior(density, whitening, skew, jumps), has_participants)


def _plain_average(density: LogDensity, whitening: Whitening) -> Average:
    """It serves where windows hide the edges, so that the profiles are wide plateaus."""
    rng = np.random.default_rng(0)
    return Average.over_effects([density] * STAND_INS, whitening.hierarchy, rng)


def _average_around(prior: LogDensity, profiler: TimeProfiler, whitening: Whitening) -> Average:
    def posterior(likelihood: LogDensity, unknowns: Array) -> tuple[float, Array]:
        (first, by_first), (second, by_second) = prior(unknowns), likelihood(unknowns)
        return first + second, by_first + by_second

    profiles, _ = profiler.scan_at(whitening, np.zeros(whitening.hierarchy.size))
    rng = np.random.default_rng(0)  # or the search would chase its own noise
    stand_ins: list[LogDensity] = [
        partial(posterior, each) for each in profiles.stand_ins(STAND_INS, rng)
    ]
    return Average.over_effects(stand_ins, whitening.hierarchy, rng)
