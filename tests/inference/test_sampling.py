from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest
from scipy import stats

from emgdecomp.inference.sampling.chains import Effort, Round, sample
from emgdecomp.inference.sampling.hmc import HmcWithJumps, State
from emgdecomp.inference.sampling.nuts import Nuts
from emgdecomp.inference.sampling.skew import fit_skew
from emgdecomp.inference.settings import SamplerSettings


def log_of_gamma(x):
    return float((2 * x - np.exp(x)).sum()), 2 - np.exp(x)


@dataclass
class LastJumps:
    """The last coordinate takes a few steps of a random walk."""

    jumping: np.ndarray
    log_density: object
    expand: object

    def at(self, position):
        return State(position, *self.log_density(position), self.expand(position))

    def jump(self, state, rng):
        for _ in range(6):
            other = self.at(state.position + rng.normal(0, 2) * self.jumping)
            state = other if np.log(rng.random()) < other.logp - state.logp else state
        return state


def nuts(size, log_density, expand=np.copy):
    return Nuts(size, log_density, expand)


def hmc(size, log_density, expand=np.copy):
    return HmcWithJumps(LastJumps(np.arange(size) == size - 1, log_density, expand))


BOTH = pytest.mark.parametrize("sampler", [nuts, hmc])


def draw(sampler, **settings):
    return sample(sampler, lambda x: {"x": x[..., 0]}, SamplerSettings(**settings), 0, 2, "test")


@pytest.mark.parametrize("size", [1, 2])
def test_a_posterior_of_few_unknowns_has_its_full_width(size):
    found = draw(nuts(size, lambda x: (-x @ x / 2, -x)), draws=2000)
    assert found.values.std() == pytest.approx(1, abs=0.035)


@BOTH
@pytest.mark.parametrize("warped", [False, True])
def test_a_skewed_target_is_sampled_without_bias(sampler, warped):
    skew_map = fit_skew(log_of_gamma, 8, np.arange(8 * warped))
    found = draw(
        sampler(8, partial(skew_map.log_density, log_of_gamma), skew_map.apply), draws=2000
    )
    assert found.info["converged"]
    assert stats.kstest(np.exp(found.values[:, ::5]).ravel(), stats.gamma(2).cdf).pvalue > 0.01


@BOTH
def test_sampling_goes_on_until_it_has_converged(sampler):
    found = draw(sampler(3, lambda x: (-0.5 * x @ x, -x)), draws=30)
    assert found.info["converged"]
    assert found.info["draws"] > 30
    assert found.info["min_ess_bulk"] >= 400


@BOTH
def test_divergences_that_smaller_steps_cannot_cure_are_reported(sampler):
    def walled(x):
        return (-0.5 * x @ x if x[0] < 1 else -np.inf), -x

    found = draw(sampler(2, walled), draws=200)
    info = found.info
    assert found.statistics.step_size.max() < 0.2
    assert info["divergences"] > 0
    assert info["target_accept"] == 0.995
    assert not info["converged"]


@BOTH
def test_a_restart_takes_smaller_steps_even_if_its_warm_up_meets_no_trouble(sampler):
    chain = sampler(3, lambda x: (-0.5 * x @ x, -x)).chain
    first, second = (
        chain()(Round(100, 20, Effort(0.92, restarts), give_up=False), 1)["step_size"].mean()
        for restarts in (0, 1)
    )
    assert second < 0.7 * first


def test_long_paths_follow_a_ridge_that_ties_a_jumping_coordinate_to_another():
    precision = np.linalg.inv([[1, 0.98], [0.98, 1]])
    sampler = hmc(2, lambda x: (-0.5 * x @ precision @ x, -precision @ x))
    short, long = (
        sampler.chain()(Round(100, 4000, Effort(0.8, long_paths=flag), False), 1)["values"]
        for flag in (False, True)
    )
    assert np.corrcoef(short[1:, 0], short[:-1, 0])[0, 1] > 0.9
    assert np.corrcoef(long[1:, 0], long[:-1, 0])[0, 1] < 0.7
    np.testing.assert_allclose(np.cov(long.T), [[1, 0.98], [0.98, 1]], atol=0.12)
