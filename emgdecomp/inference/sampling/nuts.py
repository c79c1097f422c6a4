"""nutpie's No-U-Turn sampler, for a posterior that is close to a standard normal."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import nutpie
from nutpie.compiled_pyfunc import from_pyfunc

from emgdecomp.inference.sampling.chains import Chain, Draws, Effort, Round, Vector

STATISTICS = ("diverging", "energy", "n_steps", "step_size", "depth", "logp")
SHORT_PATH = 2.2
"""A path of this length crosses a standard normal; waiting for a U-turn would double the cost."""
LONGEST_STEP = 0.95
"""nutpie takes no step at all where one step is as long as the path."""


@dataclass(frozen=True)
class Nuts:
    """Its integrator follows a standard normal exactly and steps only through what is left of the
    density, which allows steps twice as long as the leapfrog's.
    """

    size: int
    logp_and_gradient: Callable[[Vector], tuple[float, Vector]]
    expand: Callable[[Vector], Vector]
    """From the coordinates to the values worth keeping."""

    name = "nuts"
    continues = False

    def chain(self) -> Chain:
        return self._draw

    def learn(self, chains: object) -> None:
        """Each of its warm-ups starts afresh."""

    def _draw(self, round_: Round, seed: int) -> Draws:
        """Each chain is a nutpie run of its own, so that many can share few threads."""
        if round_.stopped:
            return {}
        # nutpie takes its first scales from the gradient at the start, which at a corner of the
        # unit cube gives the right ones.
        start = np.random.default_rng(seed).choice(np.array([-1.0, 1.0]), self.size)

        def expand(position: Vector) -> dict[str, Vector]:
            round_.tick()
            return {"values": self.expand(position)}

        def watch(progress: list[Any]) -> None:
            if any(draw > round_.tune for draw in progress[0].divergent_draws):
                round_.diverged()

        compiled = from_pyfunc(
            self.size,
            lambda: self._logp,
            lambda *_: expand,
            [np.dtype(float)],
            [self.expand(np.zeros(self.size)).shape],
            ["values"],
            make_initial_point_fn=_shrinking(start),
        )
        longest = round_.effort.longest_step(LONGEST_STEP)
        sampler = nutpie.sample(
            compiled,
            draws=round_.draws,
            tune=round_.tune,
            chains=1,
            seed=seed,
            target_accept=round_.effort.target_accept,
            **_path_limits(round_.effort),
            exact_normal_trajectory=True,
            max_step_size=longest,
            initial_step=longest / 2,
            early_window_switch_freq=round_.tune,
            window_switch_freq=round_.tune,
            save_warmup=False,
            progress_bar=False,
            progress_callback=watch,
            blocking=False,
        )
        while not round_.stopped:
            with suppress(TimeoutError):
                trace = sampler.wait(timeout=0.1)
                found = {**trace["posterior"].data_vars, **trace["sample_stats"].data_vars}
                return {name: found[name].to_numpy()[0] for name in ("values", *STATISTICS)}
        sampler.cancel()
        return {}

    def _logp(self, position: Vector) -> tuple[float, Vector]:
        with np.errstate(all="ignore"):
            value, gradient = self.logp_and_gradient(position)
        # nutpie counts an impossible point as a divergence, but stops at an infinite gradient.
        return (value, gradient) if np.isfinite(gradient).all() else (-np.inf, -position)


def _path_limits(effort: Effort) -> dict[str, Any]:
    if effort.long_paths:
        return {"maxdepth": 8}
    # With deeper trees the warm-up, which tries tiny steps, would cost as much as sampling.
    limits = {"maxdepth": 3 + effort.restarts, "target_integration_time": SHORT_PATH}
    # On a path of a set length, nutpie's stop at a U-turn narrows a posterior of few unknowns.
    return limits | {"check_turning": False}


def _shrinking(start: Vector) -> Callable[[int], Vector]:
    """Each time that nutpie refuses a starting point, offer one nearer the centre."""
    attempts = iter(range(10_000))
    return lambda _: start * 0.7 ** next(attempts)
