"""Running nutpie's chains until they have converged or a cap is reached."""

import itertools
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import nutpie
import xarray as xr
from numpy.typing import NDArray
from nutpie.compiled_pyfunc import from_pyfunc
from threadpoolctl import threadpool_limits

from emgdecomp.inference.diagnostics import convergence
from emgdecomp.inference.settings import SamplerSettings
from emgdecomp.progress import progress_bar

type Vector = NDArray[np.float64]

STATISTICS = ("diverging", "energy", "n_steps", "step_size", "depth", "logp")
STRICTER_TARGETS = (0.92, 0.98, 0.995)
SHORT_PATH = 2.2
"""A path of this length crosses a standard normal; waiting for a U-turn would double the cost."""
LONGEST_STEP = 0.95
"""nutpie takes no step at all where one step is as long as the path."""


@dataclass(frozen=True)
class Target:
    """A posterior, in coordinates in which it is close to a standard normal.

    The functions are called from several threads at once.
    """

    size: int
    logp_and_gradient: Callable[[Vector], tuple[float, Vector]]
    expand: Callable[[Vector], Vector]
    """From those coordinates to the values worth keeping."""
    population: Callable[[Vector], Mapping[str, Vector]]
    """From kept values, (chain, draw, value), to the named (chain, draw) that must converge."""


@dataclass(frozen=True)
class Samples:
    values: Vector
    """Shaped (chain, draw, value)."""
    statistics: xr.Dataset
    """ArviZ's `sample_stats`."""
    info: dict[str, Any]


def sample(
    target: Target, settings: SamplerSettings, seed: int, threads: int, label: str
) -> Samples:
    """The draws depend on the seed, and not on the number of threads.

    The integrator follows a standard normal exactly and steps only through what is left of the
    density, which allows steps twice as long as the leapfrog's.
    """
    rng = np.random.default_rng(seed)
    stricter = [rate for rate in STRICTER_TARGETS if rate > settings.target_accept]
    tuning = {
        "target_accept": settings.target_accept,
        "target_integration_time": SHORT_PATH,
        "maxdepth": 3,  # or warm-up, which tries tiny steps, would cost as much as sampling
    }
    kept: dict[str, NDArray[Any]] = {}
    draws = min(settings.draws, settings.max_draws)
    while True:
        seeds = rng.integers(1, 2**31, settings.chains)
        round_ = _Round(target, settings.tune, draws, tuning, give_up=bool(stricter))
        new = round_.run(seeds, threads, label)
        if new is None:
            # Steps were too long for some region, so no draw so far can be trusted.
            tuning["target_accept"], kept = stricter.pop(0), {}
            tuning["maxdepth"] += 1
            draws = min(settings.draws, settings.max_draws)
            continue
        kept = {name: np.hstack([kept[name], x]) if kept else x for name, x in new.items()}
        info = convergence(target.population(kept["values"]), kept["diverging"].sum())
        total = kept["values"].shape[1]
        if info["converged"] or info["divergences"] or total >= settings.max_draws:
            break
        if info["min_ess_bulk"] < 0.1 * settings.chains * total:
            tuning = {"target_accept": tuning["target_accept"], "maxdepth": 8}
        draws = min(max(settings.draws, total // 2), settings.max_draws - total)
    statistics = xr.Dataset({name: (("chain", "draw"), kept[name]) for name in STATISTICS})
    used = {"chains": settings.chains, "draws": total, "tune": settings.tune}
    return Samples(
        kept["values"], statistics, info | used | {"target_accept": tuning["target_accept"]}
    )


@dataclass
class _Round:
    """Chains that each warm up afresh, in a nutpie run of their own so as to share few threads."""

    target: Target
    tune: int
    draws: int
    tuning: Mapping[str, Any]
    give_up: bool
    """Whether a divergence ends the round at once."""
    stopped: bool = False

    def run(
        self, seeds: NDArray[np.int64], threads: int, label: str
    ) -> dict[str, NDArray[Any]] | None:
        """None if it gave up."""
        done = itertools.count(1)
        with (
            progress_bar(label, len(seeds) * (self.tune + self.draws)) as show,
            threadpool_limits(1),
            ThreadPoolExecutor(min(threads, len(seeds))) as pool,
        ):
            try:
                chains = list(pool.map(partial(self._chain, lambda: show(next(done))), seeds))
            finally:
                self.stopped = True
        if not all(chains):
            return None
        found = {name: np.stack([chain[name] for chain in chains]) for name in chains[0]}
        return None if self.give_up and found["diverging"].any() else found

    def _chain(self, tick: Callable[[], None], seed: int) -> dict[str, NDArray[Any]]:
        """Empty if the round was stopped."""
        if self.stopped:
            return {}
        # nutpie takes its first scales from the gradient at the start, which at a corner of the
        # unit cube gives the right ones.
        start = np.random.default_rng(seed).choice(np.array([-1.0, 1.0]), self.target.size)

        def expand(position: Vector) -> dict[str, Vector]:
            tick()
            return {"values": self.target.expand(position)}

        compiled = from_pyfunc(
            self.target.size,
            lambda: self._logp,
            lambda *_: expand,
            [np.dtype(float)],
            [self.target.expand(np.zeros(self.target.size)).shape],
            ["values"],
            make_initial_point_fn=_shrinking(start),
        )
        sampler = nutpie.sample(
            compiled,
            draws=self.draws,
            tune=self.tune,
            chains=1,
            seed=int(seed),
            **self.tuning,
            exact_normal_trajectory=True,
            max_step_size=LONGEST_STEP,
            initial_step=LONGEST_STEP / 2,
            early_window_switch_freq=self.tune,
            window_switch_freq=self.tune,
            save_warmup=False,
            progress_bar=False,
            progress_callback=self._watch,
            blocking=False,
        )
        while not self.stopped:
            with suppress(TimeoutError):
                trace = sampler.wait(timeout=0.1)
                found = {**trace["posterior"].data_vars, **trace["sample_stats"].data_vars}
                return {name: found[name].to_numpy()[0] for name in ("values", *STATISTICS)}
        sampler.cancel()
        return {}

    def _watch(self, progress: list[Any]) -> None:
        if self.give_up and any(draw > self.tune for draw in progress[0].divergent_draws):
            self.stopped = True

    def _logp(self, position: Vector) -> tuple[float, Vector]:
        with np.errstate(all="ignore"):
            value, gradient = self.target.logp_and_gradient(position)
        # nutpie counts an impossible point as a divergence, but stops at an infinite gradient.
        return (value, gradient) if np.isfinite(gradient).all() else (-np.inf, -position)


def _shrinking(start: Vector) -> Callable[[int], Vector]:
    """Each time that nutpie refuses a starting point, offer one nearer the centre."""
    attempts = iter(range(10_000))
    return lambda _: start * 0.7 ** next(attempts)
