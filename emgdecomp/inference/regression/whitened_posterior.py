"""A regression's posterior in the sampler's coordinates, whole and participant by participant."""

from dataclasses import dataclass, replace

import numpy as np

from emgdecomp.inference.families.family import Array, Flags
from emgdecomp.inference.regression.posterior_density import Evaluated, PosteriorDensity
from emgdecomp.inference.regression.time_profiles import Jumps
from emgdecomp.inference.sampling.hmc import State
from emgdecomp.inference.sampling.skew import Skew
from emgdecomp.inference.sampling.whitening import Conditional, Whitening


@dataclass(frozen=True)
class _Memo:
    conditional: Conditional
    by_cell: Array


class WhitenedPosterior:
    """The coordinate of an intercept that jumps moves no other unknown; others carry it along."""

    def __init__(
        self, density: PosteriorDensity, whitening: Whitening, skew: Skew, jumps: Jumps | None
    ) -> None:
        self.density, self.whitening, self.skew, self.jumps = density, whitening, skew, jumps
        h = whitening.hierarchy
        self.owner = np.nonzero(h.present)[0]
        self._first_own = h.size - len(self.owner)
        self._own_skew = skew.from_coordinate(self._first_own)
        self._own_unknowns = h.own[h.present]
        self.jumping: Flags = np.append(np.zeros(self._first_own, bool), h.jumping[h.present])

    def with_density(self, density: PosteriorDensity) -> "WhitenedPosterior":
        return WhitenedPosterior(density, self.whitening, self.skew, self.jumps)

    def at(self, position: Array, known: _Memo | None = None) -> State:
        coordinates = self.skew.apply(position)
        given = known.conditional if known else self.whitening.conditional(coordinates)
        reached: list[Evaluated] = []

        def natural(free: Array) -> tuple[float, Array]:
            reached.append(self.density.evaluate(free, known.by_cell if known else None))
            return reached[0].logp, reached[0].gradient

        logp, gradient = self.whitening.log_density_given(natural, coordinates, given)
        logp += float(self.skew.pull_back(gradient, position).sum())
        memo = _Memo(given, reached[0].by_cell)
        return State(position, logp, gradient, reached[0].values, memo)

    def own_at(self, state: State, own: Array, by_cell: Array | None = None) -> State:
        memo: _Memo = state.memo
        skew = self._own_skew
        free = memo.conditional.unknowns(skew.apply(own))
        found = self.density.evaluate(free, by_cell)
        gradient = memo.conditional.pull_back(found.gradient)
        parts = self.density.by_participant(found, self._own_unknowns, self.owner)
        if len(skew.which):
            stretches = skew.pull_back(gradient, own)
            parts += np.bincount(self.owner[skew.which], stretches, len(parts))
        return State(own, parts, gradient, found.values, replace(memo, by_cell=found.by_cell))

    def own_part(self, state: State, rng: np.random.Generator) -> State:
        own, by_cell = state.position[self._first_own :], state.memo.by_cell
        if jumps := self.jumps:
            own = own.copy()
            at = self.whitening.hierarchy.coordinate[jumps.intercepts.positions] - self._first_own
            scales = self.whitening.own_scales(
                state.memo.conditional.factors, jumps.intercepts.positions
            )
            own[at], by_cell = jumps.attempt(
                self.density.likelihood, state.values, by_cell, own[at], scales, rng
            )
        return self.own_at(state, own, by_cell)

    def joined(self, state: State, old: State, new: State, accepted: Flags) -> State:
        position = state.position.copy()
        position[self._first_own :] = np.where(accepted[self.owner], new.position, old.position)
        is_new = accepted[self.density.cell_owner, None]
        by_cell = np.where(is_new, new.memo.by_cell, old.memo.by_cell)
        return self.at(position, replace(state.memo, by_cell=by_cell))
