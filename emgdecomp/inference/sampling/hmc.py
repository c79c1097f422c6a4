"""Hamiltonian Monte Carlo on some coordinates, in turn with jumps of the others.

nutpie cannot be told that the state has changed between two of its draws, hence a chain of our own.
As in `nuts`, the integrator follows a normal exactly and steps only through what is left.
"""

import math
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from emgdecomp.inference.sampling.chains import Chain, Draws, Round, Vector

PATH = 1.8
"""Just past a quarter turn, after which a standard normal has forgotten where it began."""
LONGEST_STEP = PATH / 2
MOST_STEPS = 64
DIVERGENT = 1000
"""An error in the energy this large, as in Stan and nutpie."""


@dataclass(frozen=True)
class State:
    position: Vector
    logp: float
    gradient: Vector
    values: Vector
    """Those worth keeping."""
    memo: Any = None
    """Whatever spares `jump` some work."""


class Posterior(Protocol):
    """In coordinates in which it is close to a standard normal."""

    @property
    def jumping(self) -> NDArray[np.bool_]:
        """The coordinates that `jump` moves."""

    def at(self, position: Vector) -> State: ...

    def jump(self, state: State, rng: np.random.Generator) -> State:
        """A Markov transition that leaves the posterior as it is."""


@dataclass(frozen=True)
class HmcWithJumps:
    posterior: Posterior

    name = "hmc-with-jumps"
    continues = True

    def chain(self) -> Chain:
        return _Chain(self.posterior)


class _Chain:
    def __init__(self, posterior: Posterior) -> None:
        self.posterior, self.size = posterior, len(posterior.jumping)
        self.mean, self.scale = np.zeros(self.size), np.ones(self.size)
        self.step = LONGEST_STEP / 2

    def __call__(self, round_: Round, seed: int) -> Draws:
        rng = np.random.default_rng(seed)
        rows: list[dict[str, Any]] = []
        with np.errstate(all="ignore"):
            if round_.tune:
                self._warm_up(round_, rng)
            while len(rows) < round_.draws and not round_.stopped:
                rows.append(self._advance(round_, rng))
                if rows[-1]["diverging"]:
                    round_.diverged()
        if round_.stopped:
            return {}
        return {name: np.array([row[name] for row in rows]) for name in rows[0]}

    def _warm_up(self, round_: Round, rng: np.random.Generator) -> None:
        start = rng.standard_normal(self.size) * ~self.posterior.jumping
        for shrinkage in (*0.7 ** np.arange(20), 0):
            self.state = self.posterior.at(start * shrinkage)
            if math.isfinite(self.state.logp + self.state.gradient.sum()):
                break
        target, seen, steps = round_.effort.target_accept, [], []
        longest = round_.effort.longest_step(LONGEST_STEP)
        for draw in range(round_.tune):
            if round_.stopped:
                return
            surplus = self._advance(round_, rng)["acceptance_rate"] - target
            gain = 0.4 / math.sqrt((1 - target) * (draw + 10))
            self.step = min(self.step * math.exp(gain * max(surplus, -0.5)), longest)
            steps.append(self.step)
            seen.append((self.state.position, self.state.gradient))
            if draw == 2 * round_.tune // 3:
                self._rescale(*np.swapaxes(seen[draw // 4 :], 0, 1))
        self.step = float(np.mean(steps[2 * round_.tune // 3 :]))

    def _rescale(self, positions: Vector, gradients: Vector) -> None:
        """To the normal whose gradients best match these; for a normal, any two draws give it."""
        variance = positions.std(0) / gradients.std(0)
        variance = np.where(variance > 0, variance.clip(0.01, 100), 1)
        self.mean = positions.mean(0) + variance * gradients.mean(0)
        self.scale = np.sqrt(variance)

    def _advance(self, round_: Round, rng: np.random.Generator) -> dict[str, Any]:
        start = end = self.posterior.jump(self.state, rng)
        path, step, moving = PATH, self.step, ~self.posterior.jumping
        if round_.effort.long_paths:
            # Slow mixing comes of a long ridge, of a tail too stiff for the usual step, or of a
            # tie between the coordinates that jump and the others.
            path, step = path * rng.uniform(1, 3), step * rng.uniform(0.3, 1)
            moving = moving | (rng.random() < 0.75)
        momentum = rng.standard_normal(self.size) * moving
        energy = 0.5 * float(momentum @ momentum) - start.logp
        n_steps = min(int(path / step + rng.random()), MOST_STEPS)
        for _ in range(n_steps):
            end, momentum = self._step(end, momentum, np.where(moving, step, 0.0))
            error = 0.5 * float(momentum @ momentum) - end.logp - energy
            if diverging := not abs(error) < DIVERGENT:
                break
        acceptance = 0.0 if diverging else math.exp(-max(error, 0))
        accepted = rng.random() < acceptance
        self.state = end if accepted else start
        round_.tick()
        return {
            "values": self.state.values,
            "diverging": diverging,
            "energy": energy + error if accepted else energy,
            "n_steps": n_steps,
            "step_size": step,
            "acceptance_rate": acceptance,
            "logp": self.state.logp,
        }

    def _step(self, state: State, momentum: Vector, steps: Vector) -> tuple[State, Vector]:
        """A coordinate whose step is 0 stays exactly where it is."""
        cos, sin = np.cos(steps), np.sin(steps)
        before = (state.position - self.mean) / self.scale
        momentum = momentum + steps / 2 * (self.scale * state.gradient + before)
        after, momentum = cos * before + sin * momentum, cos * momentum - sin * before
        state = self.posterior.at(state.position + self.scale * (after - before))
        return state, momentum + steps / 2 * (self.scale * state.gradient + after)
