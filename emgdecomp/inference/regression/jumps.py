"""The posterior for a sampler whose intercepts jump, each accepted or refused on its own trials."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from emgdecomp.inference.families.family import Array
from emgdecomp.inference.regression.time_profiles import Profiles, Proposal, TimeProfiler
from emgdecomp.inference.sampling.chains import LogDensity
from emgdecomp.inference.sampling.hmc import State
from emgdecomp.inference.sampling.skew import Skew
from emgdecomp.inference.sampling.whitening import Factors, Whitening


def scan_at(
    profiler: TimeProfiler, whitening: Whitening, coordinates: Array
) -> tuple[Profiles, Array]:
    """The intercepts' profiles there, and how far each intercept moves with its coordinate."""
    scales = whitening.own_scales(whitening.factorise(coordinates), profiler.intercepts.positions)
    return profiler.scan(whitening.locate(coordinates)[1], scales), scales


class JumpingPosterior:
    """An intercept's coordinate moves no other unknown, while the others' carry it along."""

    def __init__(
        self, profiler: TimeProfiler, prior: LogDensity, whitening: Whitening, skew_map: Skew
    ) -> None:
        self._profiler, self._prior, self._whitening, self._skew_map = (
            profiler,
            prior,
            whitening,
            skew_map,
        )
        h = whitening.hierarchy
        self._coordinates = h.coordinate[profiler.intercepts.positions]
        self.jumping: NDArray[np.bool_] = np.isin(np.arange(h.size), self._coordinates)
        profiles, scales = scan_at(profiler, whitening, skew_map.apply(np.zeros(h.size)))
        self._proposal, self._units = Proposal(profiles), profiles.units / scales

    def at(self, position: Array) -> State:
        return self._state(position, None)

    def jump(self, state: State, rng: np.random.Generator) -> State:
        profiler, proposal, (factors, by_cell) = self._profiler, self._proposal, state.memo
        old, new = state.position[self._coordinates], self._units * proposal.draw(rng)
        scales = self._whitening.own_scales(factors, profiler.intercepts.positions)
        moved, moved_by_cell = profiler.shift(state.values, scales * (new - old))
        log_ratio = profiler.log_densities(moved, moved_by_cell)
        log_ratio -= profiler.log_densities(state.values, by_cell)
        log_ratio += proposal.log_density(old / self._units)
        log_ratio -= proposal.log_density(new / self._units)
        accepted = -rng.standard_exponential(len(old)) < log_ratio
        position = state.position.copy()
        position[self._coordinates] = np.where(accepted, new, old)
        by_cell = np.where(accepted[profiler.intercepts.of_cell, None], moved_by_cell, by_cell)
        return self._state(position, (factors, by_cell))

    def _state(self, position: Array, known: tuple[Factors, Array] | None) -> State:
        likelihood = self._profiler.likelihood
        factors = known[0] if known else self._whitening.factorise(self._skew_map.apply(position))
        reached = []

        def posterior(unknowns: Array) -> tuple[float, Array]:
            parameters, slopes = likelihood.cells.parameters(unknowns)
            by_cell = known[1] if known else likelihood.by_cell(parameters)
            reached.extend([unknowns, by_cell])
            logp, gradient = self._prior(unknowns)
            gradient += likelihood.cells.pull_back(by_cell, slopes)
            return logp + by_cell[:, -1].sum(), gradient

        whitened = partial(self._whitening.log_density, posterior, factors=factors)
        logp, gradient = self._skew_map.log_density(whitened, position)
        unknowns, by_cell = reached
        return State(position, logp, gradient, unknowns, (factors, by_cell))
