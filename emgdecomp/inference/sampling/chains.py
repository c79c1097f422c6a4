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

from emgdecomp.inference.sampling.diagnostics import convergence
from emgdecomp.inference.settings import MIN_ESS, SamplerSettings
from emgdecomp.progress import progress_bar

type Vector = NDArray[np.float64]
type LogDensity = Callable[[Vector], tuple[float, Vector]]
type Draws = dict[str, NDArray[Any]]
"""The kept "values", and ArviZ's `sample_stats` with "diverging" among them."""
type Population = Callable[[Vector], Mapping[str, Vector]]
"""From kept values, (chain, draw, value), to the named (chain, draw) that must converge."""

STRICTER_TARGETS = (0.92, 0.98, 0.995)


@dataclass(frozen=True)
class Effort:
    """How much work a chain puts into each draw."""

    target_accept: float
    restarts: int = 0
    long_paths: bool = False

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
) -> Samples:
    """The draws depend on the seed, and not on the number of threads."""
    rng = np.random.default_rng(seed)
    stricter = [rate for rate in STRICTER_TARGETS if rate > settings.target_accept]
    effort = Effort(settings.target_accept)
    kept: Draws = {}
    long_rounds = 0
    while True:
        total = kept["values"].shape[1] if kept else 0
        if kept and sampler.continues:
            tune, draws = 0, total // 4
        else:
            # A warm-up is worth its cost only before many draws.
            tune, draws = settings.tune, max(settings.draws, total // 2)
            chains = [sampler.chain() for _ in range(settings.chains)]
        draws = min(draws, settings.max_draws - total)
        seeds = rng.integers(1, 2**31, settings.chains).tolist()
        new = _run(Round(tune, draws, effort, bool(stricter)), chains, seeds, threads, label)
        if not new:
            # Steps were too long for some region, so no draw so far can be trusted.
            kept, long_rounds = {}, 0
            effort = replace(effort, target_accept=stricter.pop(0), restarts=effort.restarts + 1)
            continue
        kept = {name: np.hstack([kept[name], x]) if kept else x for name, x in new.items()}
        info = convergence(population(kept["values"]), kept["diverging"].sum())
        total += draws
        long_rounds += effort.long_paths
        if info["converged"] or info["divergences"] or total >= settings.max_draws:
            break
        # At this rate, the most draws allowed would not give half of what is needed.
        if long_rounds >= 2 and info["min_ess_bulk"] * settings.max_draws / total < MIN_ESS / 2:
            break
        if info["min_ess_bulk"] < 0.1 * settings.chains * total:
            effort = replace(effort, long_paths=True)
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
