"""The posterior for a sampler whose anchors jump, each accepted or refused on its own trials."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from emgdecomp.inference.ddm.edges import Edges, Profiles, Proposal
from emgdecomp.inference.ddm.regression import Array
from emgdecomp.inference.ddm.transport import Factors, Transport
from emgdecomp.inference.hmc import State
from emgdecomp.inference.pymc_target import LogDensity
from emgdecomp.inference.warp import Warp


def scan_at(edges: Edges, transport: Transport, coordinates: Array) -> tuple[Profiles, Array]:
    """The anchors' profiles there, and how far each anchor moves with its coordinate."""
    scales = transport.own_scales(transport.factorise(coordinates), edges.anchors.positions)
    return edges.scan(transport.locate(coordinates)[1], scales), scales


class JumpingPosterior:
    """An anchor's coordinate moves no other unknown, while the others' carry the anchor along."""

    def __init__(self, edges: Edges, prior: LogDensity, transport: Transport, warp: Warp) -> None:
        self._edges, self._prior, self._transport, self._warp = edges, prior, transport, warp
        h = transport.hierarchy
        self._coordinates = h.coordinate[edges.anchors.positions]
        self.jumping: NDArray[np.bool_] = np.isin(np.arange(h.size), self._coordinates)
        profiles, scales = scan_at(edges, transport, warp.apply(np.zeros(h.size)))
        self._proposal, self._units = Proposal(profiles), profiles.units / scales

    def at(self, position: Array) -> State:
        return self._state(position, None)

    def jump(self, state: State, rng: np.random.Generator) -> State:
        edges, proposal, (factors, by_cell) = self._edges, self._proposal, state.memo
        old, new = state.position[self._coordinates], self._units * proposal.draw(rng)
        scales = self._transport.own_scales(factors, edges.anchors.positions)
        moved, moved_by_cell = edges.shift(state.values, scales * (new - old))
        log_ratio = edges.log_densities(moved, moved_by_cell)
        log_ratio -= edges.log_densities(state.values, by_cell)
        log_ratio += proposal.log_density(old / self._units)
        log_ratio -= proposal.log_density(new / self._units)
        accepted = -rng.standard_exponential(len(old)) < log_ratio
        position = state.position.copy()
        position[self._coordinates] = np.where(accepted, new, old)
        by_cell = np.where(accepted[edges.anchors.of_cell, None], moved_by_cell, by_cell)
        return self._state(position, (factors, by_cell))

    def _state(self, position: Array, known: tuple[Factors, Array] | None) -> State:
        likelihood = self._edges.likelihood
        factors = known[0] if known else self._transport.factorise(self._warp.apply(position))
        reached = []

        def posterior(unknowns: Array) -> tuple[float, Array]:
            parameters, slopes = likelihood.regression.parameters(unknowns)
            by_cell = known[1] if known else likelihood.by_cell(parameters)
            reached.extend([unknowns, by_cell])
            logp, gradient = self._prior(unknowns)
            gradient += likelihood.regression.pull_back(by_cell, slopes)
            return logp + by_cell[:, -1].sum(), gradient

        transported = partial(self._transport.log_density, posterior, factors=factors)
        logp, gradient = self._warp.log_density(transported, position)
        unknowns, by_cell = reached
        return State(position, logp, gradient, unknowns, (factors, by_cell))
