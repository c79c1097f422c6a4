"""Hamiltonian Monte Carlo on each participant's effects, in turn with the shared unknowns.

Given the shared unknowns the participants are independent, so each one's move is accepted or
refused on its own trials, and has a step size of its own. In one joint move their errors would add
up, and the steepest edge in anyone's posterior would shorten the steps of all.

The integrator follows a standard normal exactly, and steps only through what is left.
"""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from emgdecomp.inference.sampling.chains import Chain, Draws, Round, Vector
from emgdecomp.inference.sampling.metric import Metric

type Flags = NDArray[np.bool_]

PATH = 1.8
"""Just past a quarter turn, after which a standard normal has forgotten where it began."""
LONGEST_STEP = PATH / 2
MOST_STEPS, MOST_OWN_STEPS = 64, 12
LONGEST_PATH = 2
SHORT_STEPS = 0.15
"""The share of moves with half the step, which lead out of a tail that is too stiff for it."""
FEWEST_JUMPS = 0.45
"""A coordinate whose jumps are accepted less often than this moves with the others too."""
HARDEST_KICK = 2.0
"""Half a step changes the momentum by at most this. Past an edge in the trials, the gradient would
fling a path far out of the posterior. Moves are judged by the true density, so they stay exact."""
MOST_REMEMBERED = 500
DIVERGENT = 1000
"""An error in the energy this large, as in Stan and nutpie."""
OWN_SLACK = 1.5
"""Participants' moves may be refused this many times as often as the shared ones."""


@dataclass(frozen=True)
class State:
    """Of all coordinates or, with a `logp` for each participant, of their own ones."""

    position: Vector
    logp: Any
    gradient: Vector
    values: Vector
    """Those worth keeping."""
    memo: Any = None
    """Whatever spares the posterior some work."""


class Posterior(Protocol):
    """In coordinates in which it is close to a standard normal. Participants' own come last."""

    @property
    def owner(self) -> NDArray[np.intp]:
        """The participant of each own coordinate."""

    @property
    def jumping(self) -> Flags:
        """The coordinates that `own_part` moves."""

    def at(self, position: Vector) -> State: ...

    def own_part(self, state: State, rng: np.random.Generator) -> State:
        """After any Markov transition of its own, such as one between separate peaks."""

    def own_at(self, state: State, own: Vector) -> State:
        """With the shared coordinates of `state`."""

    def joined(self, state: State, old: State, new: State, accepted: Flags) -> State:
        """The whole state, with each participant's coordinates from one of two own parts."""


@dataclass(frozen=True)
class Hmc:
    posterior: Posterior

    continues = True

    @property
    def name(self) -> str:
        return "hmc-with-jumps" if self.posterior.jumping.any() else "hmc"

    def chain(self) -> Chain:
        return _Chain(self.posterior)

    def learn(self, chains: Sequence[Any]) -> None:
        positions, gradients = np.swapaxes([x for chain in chains for x in chain.history], 0, 1)
        metric = chains[0].metric.learned(positions, gradients)
        jumped, tried = np.sum([chain.jumps for chain in chains], axis=0)
        diverged = np.any([chain.diverged for chain in chains], axis=0)
        for chain in chains:
            chain.diverged = diverged.copy()
            chain.metric, chain.moving = metric, chain.moving | (jumped < FEWEST_JUMPS * tried)
            chain.lessons += 1


class _Chain:
    def __init__(self, posterior: Posterior) -> None:
        self.posterior, self.owner = posterior, posterior.owner
        self.n_shared = len(posterior.jumping) - len(self.owner)
        self.metric = Metric.identity(self.n_shared, self.owner)
        self.steps = np.full(self.owner.max() + 2, 0.7 * LONGEST_STEP)
        """Of each participant, and last of the shared coordinates."""
        self.diverged = np.zeros(len(self.steps), bool)
        """Which of those have done so since the warm-up."""
        self.lessons = 0
        self.moving = ~posterior.jumping[self.n_shared :]
        self.history: deque[tuple[Vector, Vector]] = deque(maxlen=MOST_REMEMBERED)
        self.jumps = np.zeros((2, len(self.owner)))
        """How often each own coordinate has jumped, and could have."""

    def __call__(self, round_: Round, seed: int) -> Draws:
        rng = np.random.default_rng(seed)
        rows: list[dict[str, Any]] = []
        with np.errstate(all="ignore"):
            if round_.tune:
                self._tune(round_, rng)
            while len(rows) < round_.draws and not round_.stopped:
                draw, _, diverged = self._advance(round_, rng)
                rows.append(draw)
                self.diverged |= diverged
        if round_.stopped or not rows:
            return {}
        return {name: np.array([row[name] for row in rows]) for name in rows[0]}

    def _start(self, rng: np.random.Generator) -> None:
        start = rng.standard_normal(len(self.posterior.jumping)) * ~self.posterior.jumping
        for shrinkage in (*0.7 ** np.arange(20), 0):
            self.state = self.posterior.at(start * shrinkage)
            if math.isfinite(self.state.logp + self.state.gradient.sum()):
                break

    def _tune(self, round_: Round, rng: np.random.Generator) -> None:
        if is_first := not self.history:
            self._start(rng)
        effort, steps = round_.effort, []
        is_strict = self.diverged | (effort.first_target is None)
        refusals = 1 - np.where(is_strict, effort.target_accept, effort.first_target or 0)
        refusals[:-1] *= OWN_SLACK
        longest = np.where(is_strict, effort.longest_step(LONGEST_STEP), LONGEST_STEP)
        for draw in range(round_.tune):
            if round_.stopped:
                return
            if is_first and draw == round_.tune // 4:
                self.history.clear()
            surplus = self._advance(round_, rng)[1] - 1 + refusals
            gain = 0.4 / np.sqrt(refusals * (draw + 10))
            self.steps = np.minimum(self.steps * np.exp(gain * surplus.clip(-0.5)), longest)
            steps.append(self.steps)
        self.steps = np.mean(steps[round_.tune // 3 :], axis=0)

    def _advance(
        self, round_: Round, rng: np.random.Generator
    ) -> tuple[dict[str, Any], Vector, Flags]:
        """A draw, and for each of `steps` the acceptance rate and whether it diverged."""
        own_steps, own_rates, own_diverged = self._move_own(round_, rng)
        start = end = self.state
        metric, path, step = self.metric, PATH, self.steps[-1]
        if round_.effort.long_paths:
            # Slow mixing comes of a long ridge, or of a tail too stiff for the usual step.
            path, step = path * rng.uniform(1, LONGEST_PATH), step * rng.uniform(0.5, 1)
        elif rng.random() < SHORT_STEPS:
            step /= 2
        place, momentum = metric.standard_shared(start.position), rng.standard_normal(self.n_shared)
        energy = 0.5 * float(momentum @ momentum) - start.logp
        n_steps = min(int(path / step + rng.random()), MOST_STEPS)
        move = _Move(step, self.posterior.at, metric.shared_move, metric.by_shared)
        for end, pushed in move.steps(start, place, momentum, n_steps):
            error = 0.5 * float(pushed @ pushed) - end.logp - energy
            if diverging := not abs(error) < DIVERGENT:
                break
        acceptance = 0.0 if diverging else math.exp(-max(error, 0))
        accepted = rng.random() < acceptance
        self.state = end if accepted else start
        self.history.append((self.state.position, self.state.gradient))
        round_.tick()
        draw = {
            "values": self.state.values,
            "diverging": diverging or own_diverged.any(),
            "energy": energy + error if accepted else energy,
            "n_steps": n_steps,
            "n_participant_steps": own_steps,
            "step_size": step,
            "acceptance_rate": acceptance,
            "logp": self.state.logp,
        }
        return draw, np.append(own_rates, acceptance), np.append(own_diverged, diverging)

    def _move_own(self, round_: Round, rng: np.random.Generator) -> tuple[int, Vector, Flags]:
        """The number of steps, and each participant's acceptance rate and divergence."""
        start = end = self.posterior.own_part(self.state, rng)
        self.jumps[0] += start.position != self.state.position[self.n_shared :]
        self.jumps[1] += 1
        metric, steps = self.metric, self.steps[:-1]
        rates, diverged, n_steps = np.ones(len(steps)), np.zeros(len(steps), bool), 0
        moving = self.moving
        if self.lessons > 1:
            # A fit that had to learn again may stick where its jumps are seldom proposed.
            moving = moving | (rng.random(len(steps)) < 0.5)[self.owner]
        if moving.any():
            path = PATH * (rng.uniform(1, LONGEST_PATH) if round_.effort.long_paths else 1)
            # All take as many steps as the more difficult ones need, and none goes further.
            difficult = np.sort(steps)[len(steps) // 5]
            n_steps = min(int(path / difficult + rng.random()), MOST_OWN_STEPS)
            steps = np.minimum(steps * rng.uniform(0.6, 1.3, len(steps)), 1.1 * path / n_steps)
            place = metric.standard_own(start.position, metric.standard_shared(self.state.position))
            momentum = rng.standard_normal(len(place)) * moving
            energy = 0.5 * np.bincount(self.owner, momentum**2) - start.logp
            at = partial(self.posterior.own_at, self.state)
            move = _Move(steps[self.owner] * moving, at, metric.own_move, metric.by_own, self.owner)
            for end, pushed in move.steps(start, place, momentum, n_steps):
                errors = 0.5 * np.bincount(self.owner, pushed**2) - end.logp - energy
                diverged |= ~(abs(errors) < DIVERGENT)
            rates = np.where(diverged, 0.0, np.exp(-np.maximum(errors, 0)))
        self.state = self.posterior.joined(self.state, start, end, rng.random(len(rates)) < rates)
        return n_steps, rates, diverged


@dataclass(frozen=True)
class _Move:
    """In the metric's standard coordinates. One whose step is 0 stays exactly where it is."""

    step: Vector | float
    at: Callable[[Vector], State]
    displace: Callable[[Vector], Vector]
    pull_back: Callable[[Vector], Vector]
    owner: NDArray[np.intp] | None = None

    def steps(
        self, state: State, place: Vector, momentum: Vector, count: int
    ) -> Iterator[tuple[State, Vector]]:
        cos, sin = np.cos(self.step), np.sin(self.step)
        kick = self._kick(state, place)
        for _ in range(count):
            momentum, before = momentum + kick, place
            place, momentum = cos * place + sin * momentum, cos * momentum - sin * place
            state = self.at(state.position + self.displace(place - before))
            kick = self._kick(state, place)
            momentum = momentum + kick
            yield state, momentum

    def _kick(self, state: State, place: Vector) -> Vector:
        kick = self.step / 2 * (self.pull_back(state.gradient) + place)
        if not kick @ kick > HARDEST_KICK**2:
            return kick
        squares = (
            kick @ kick if self.owner is None else np.bincount(self.owner, kick**2)[self.owner]
        )
        return kick * np.minimum(HARDEST_KICK / np.sqrt(squares), 1)
