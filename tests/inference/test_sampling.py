from dataclasses import dataclass
from functools import partial

import arviz as az
import numpy as np
import pytest
import xarray as xr
from scipy import stats

from emgdecomp.inference.sampling.chains import Effort, Round, sample
from emgdecomp.inference.sampling.hmc import Hmc, State
from emgdecomp.inference.sampling.metric import Metric
from emgdecomp.inference.sampling.mixing import mixing, split_r_hat
from emgdecomp.inference.sampling.nuts import Nuts
from emgdecomp.inference.sampling.skew import fit_skew
from emgdecomp.inference.settings import SamplerSettings
from emgdecomp.inference.uncertainty import Draws


def log_of_gamma(x):
    return float((2 * x - np.exp(x)).sum()), 2 - np.exp(x)


@dataclass
class LastJumps:
    """The first coordinate is shared, the others are one participant's, and the last of those
    takes a few steps of a random walk.
    """

    size: int
    log_density: object
    expand: object

    @property
    def owner(self):
        return np.zeros(self.size - 1, int)

    @property
    def jumping(self):
        return np.arange(self.size) == self.size - 1

    def at(self, position):
        return State(position, *self.log_density(position), self.expand(position))

    def own_at(self, state, own):
        whole = self.at(np.append(state.position[0], own))
        return State(own, np.array([whole.logp]), whole.gradient[1:], whole.values, whole)

    def own_part(self, state, rng):
        for _ in range(3):
            other = self.at(state.position + rng.normal(0, 2) * self.jumping)
            state = other if np.log(rng.random()) < other.logp - state.logp else state
        return self.own_at(state, state.position[1:])

    def joined(self, state, old, new, accepted):
        return (new if accepted[0] else old).memo


def nuts(size, log_density, expand=np.copy):
    return Nuts(size, log_density, expand)


def hmc(size, log_density, expand=np.copy):
    return Hmc(LastJumps(size, log_density, expand))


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


def test_a_ridge_that_ties_a_participant_to_a_shared_coordinate_is_learned():
    covariance = 4 * np.array([[1, 0.98, 0.9], [0.98, 1, 0.9], [0.9, 0.9, 1]])
    precision = np.linalg.inv(covariance)
    found = draw(hmc(3, lambda x: (-0.5 * x @ precision @ x, -precision @ x)), draws=1000)
    assert found.info["min_ess_bulk"] > 0.5 * 4000
    np.testing.assert_allclose(np.cov(found.values.reshape(-1, 3).T), covariance, rtol=0.1)


def test_the_metric_of_a_normal_is_its_own_shape_from_few_and_correlated_draws():
    rng = np.random.default_rng(0)
    root = np.eye(6) + np.tril(rng.normal(0, 0.7, (6, 6)), -1)
    root[4:, 2:4] = 0  # Given the two shared coordinates, the two participants are independent.
    mean, precision = rng.normal(size=6), np.linalg.inv(root @ root.T)
    positions = rng.normal(0, 3, (300, 6)).cumsum(0) * 0.1 + rng.normal(0, 3, (300, 6))
    positions = mean + positions @ root.T
    metric = Metric.identity(2, np.array([0, 0, 1, 1]))
    metric = metric.learned(positions, (mean - positions) @ precision)
    own = [np.r_[0, 0, metric.own_move(unit)] for unit in np.eye(4)]
    learned = np.transpose([*map(metric.shared_move, np.eye(2)), *own])
    np.testing.assert_allclose(learned.T @ precision @ learned, np.eye(6), atol=0.15)
    np.testing.assert_allclose(np.r_[metric.mean, metric.own_mean], mean, atol=0.3)


@pytest.mark.parametrize(("chains", "n"), [(4, 300), (2, 21), (3, 8), (4, 1001)])
def test_diagnostics_and_intervals_are_arvizs(chains, n):
    """Of chains that are antithetic, slow, stuck at times, or apart."""
    rng, memory = np.random.default_rng(n), np.linspace(-0.8, 0.995, 40)
    draws = rng.standard_normal((chains, n, 40)) + rng.normal(0, 0.2, (chains, 1, 40))
    for i in range(1, n):
        moved = memory * draws[:, i - 1] + draws[:, i]
        draws[:, i] = np.where(rng.random((chains, 40)) < 0.2, draws[:, i - 1], moved)
    data = xr.DataArray(np.exp(draws / 5), dims=["chain", "draw", "x"])
    ess, r_hat = mixing(data.to_numpy())
    np.testing.assert_allclose(ess, az.ess(data, method="bulk"))
    np.testing.assert_allclose(r_hat, az.rhat(data))
    np.testing.assert_allclose(split_r_hat(data.to_numpy()), az.rhat(data, method="split"))
    intervals = Draws.describe(data.to_numpy())[["hdi_low", "hdi_high"]]
    np.testing.assert_allclose(intervals, az.hdi(data, 0.95))
