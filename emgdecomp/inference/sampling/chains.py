"""Running Markov chains until they have converged or a cap is reached."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from emgdecomp.inference.sampling.diagnostics import convergence, have_mixed
from emgdecomp.inference.settings import MIN_ESS, SamplerSettings
from emgdecomp.progress import progress_bar

type Vector = NDArray[np.float64]
type LogDensity = Callable[[Vector], tuple[float, Vector]]
type Draws = dict[str, NDArray[Any]]
"""The kept "values", and ArviZ's `sample_stats` with "diverging" among them."""
type Population = Callable[[Vector], Mapping[str, Vector]]
"""From kept values, (chain, draw, value), to the named (chain, draw) that must converge."""

STRICTER_TARGETS = (0.92, 0.98, 0.995)
SLOW, VERY_SLOW = 0.3, 0.08
"""Effective draws a draw, below which the sampler learns again, and takes longer paths."""


@dataclass(frozen=True)
class Effort:
    """How much work a chain puts into each draw."""

    target_accept: float
    restarts: int = 0
    long_paths: bool = False
    first_target: float | None = None
    """Before the restarts. A sampler may keep to it wherever it has met no divergence."""

    def longest_step(self, at_first: float) -> float:
        """A short warm-up can miss the region that diverged, and choose the same step again."""
        return at_first * 0.55**self.restarts


@dataclass
class Round:
    """What the chains are asked for at one go."""

    tune: int
    draws: int
    effort: Effort
    give_up: bool
    """Whether a divergence ends the round at once."""
    tick: Callable[[], None] = lambda: None
    """To be called after each draw."""
    stopped: bool = False

    def diverged(self) -> None:
        self.stopped |= self.give_up


type Chain = Callable[[Round, int], Draws]
"""Takes a seed too, and returns nothing if the round was stopped."""


class Sampler(Protocol):
    """Its chains run in several threads at once."""

    @property
    def name(self) -> str: ...

    @property
    def continues(self) -> bool:
        """Whether a chain can go on from its last draw, without another warm-up."""

    def chain(self) -> Chain: ...

    def learn(self, chains: Sequence[Chain]) -> None:
        """From all that those chains have seen. Their steps must then be tuned again."""


@dataclass(frozen=True)
class Samples:
    values: Vector
    """Shaped (chain, draw, value)."""
    statistics: xr.Dataset
    info: dict[str, Any]


def sample(
    sampler: Sampler,
    population: Population,
    settings: SamplerSettings,
    seed: int,
    threads: int,
    label: str,
    participants: Callable[[Vector], Vector] | None = None,
    is_sound: Callable[[Vector], bool] = lambda values: True,
) -> Samples:
    """The draws depend on the seed, and not on the number of threads.

    Once the population has converged, sampling goes on a while for `participants`' values. It
    ends early if the values so far show that the sampler's density is not sound.
    """
    rng = np.random.default_rng(seed)

    def run(tune: int, draws: int) -> Draws:
        # A chain that is to go on must not be stopped at a moment that the threads decide.
        round_ = Round(tune, draws, effort, give_up=bool(stricter) and not sampler.continues)
        seeds = rng.integers(1, 2**31, settings.chains).tolist()
        return _run(round_, chains, seeds, threads, label)

    stricter = [rate for rate in STRICTER_TARGETS if rate > settings.target_accept]
    effort = Effort(settings.target_accept)
    chains = [sampler.chain() for _ in range(settings.chains)]
    if sampler.continues:
        run(settings.tune - settings.tune // 3, 0)
    kept: Draws = {}
    total, draws, learned_at, long_rounds, most = 0, settings.draws, 0, 0, settings.max_draws
    while True:
        tune = 0 if sampler.continues else settings.tune
        if learned_at == total and sampler.continues:
            sampler.learn(chains)
            tune = settings.tune // 3
        new = run(tune, draws := min(draws, most - total))
        if not new or (stricter and new["diverging"].any()):
            # Steps were too long for some region, so no draw so far can be trusted.
            kept, total, draws, learned_at, long_rounds = {}, 0, settings.draws, 0, 0
            first = settings.target_accept if len(stricter) > 1 else None
            effort = Effort(stricter.pop(0), effort.restarts + 1, effort.long_paths, first)
            continue
        kept = {name: np.hstack([kept[name], x]) if kept else x for name, x in new.items()}
        info = convergence(population(kept["values"]), kept["diverging"].sum())
        total += draws
        long_rounds += effort.long_paths
        ess, is_mixed = info["min_ess_bulk"], info["converged"]
        if is_mixed and participants and not have_mixed(participants(kept["values"])):
            is_mixed, most = False, min(most, 3 * total)
        if is_mixed or info["divergences"] or total >= most or not is_sound(kept["values"]):
            break
        # At this rate, the most draws allowed would not give half of what is needed.
        if long_rounds and ess * settings.max_draws / total < MIN_ESS / 2:
            break
        efficiency = ess / (settings.chains * total)
        if efficiency < VERY_SLOW and (learned_at or not sampler.continues):
            effort = replace(effort, long_paths=True)
        if efficiency < SLOW and total >= 2 * learned_at:
            learned_at = total
        # A whole warm-up is worth its cost only before many draws.
        fewest = total // 4 if sampler.continues else max(settings.draws, total // 2)
        draws = max(fewest, min(int(total * (MIN_ESS / max(ess, 1) - 1)), total))
    values = kept.pop("values")
    statistics = xr.Dataset({name: (("chain", "draw"), x) for name, x in kept.items()})
    info |= {"sampler": sampler.name, "target_accept": effort.target_accept}
    info |= {"chains": settings.chains, "draws": total, "tune": settings.tune}
    return Samples(values, statistics, info)


def _run(
    round_: Round, chains: Sequence[Chain], seeds: Sequence[int], threads: int, label: str
) -> Draws:
    """Nothing if the round gave up."""
    done = itertools.count(1)
    with (
        progress_bar(label, len(chains) * (round_.tune + round_.draws)) as show,
        threadpool_limits(1),
        ThreadPoolExecutor(min(threads, len(chains))) as pool,
    ):
        round_.tick = lambda: show(next(done))
        try:
            drawn = list(pool.map(lambda chain, seed: chain(round_, seed), chains, seeds))
        finally:
            round_.stopped = True
    if not all(drawn) or (round_.give_up and any(each["diverging"].any() for each in drawn)):
        return {}
    return {name: np.stack([each[name] for each in drawn]) for name in drawn[0]}
