from functools import partial

import numpy as np
import pytest
from scipy import stats

from emgdecomp.inference.nuts import Target, sample
from emgdecomp.inference.settings import SamplerSettings
from emgdecomp.inference.warp import fit_warp


def log_of_gamma(x):
    return float((2 * x - np.exp(x)).sum()), 2 - np.exp(x)


def draw(size, log_density, expand=np.copy, **settings):
    target = Target(size, log_density, expand, lambda values: {"x": values[..., 0]})
    return sample(target, SamplerSettings(**settings), 0, 2, "test")


@pytest.mark.parametrize("warped", [False, True])
def test_a_skewed_target_is_sampled_without_bias(warped):
    warp = fit_warp(log_of_gamma, 8, np.arange(8 * warped))
    found = draw(8, partial(warp.log_density, log_of_gamma), warp.apply, draws=2000)
    assert found.info["converged"]
    assert stats.kstest(np.exp(found.values[:, ::5]).ravel(), stats.gamma(2).cdf).pvalue > 0.01


def test_sampling_goes_on_until_it_has_converged():
    found = draw(3, lambda x: (-0.5 * x @ x, -x), draws=30)
    assert found.info["converged"]
    assert found.info["draws"] > 30
    assert found.info["min_ess_bulk"] >= 400


def test_divergences_that_smaller_steps_cannot_cure_are_reported():
    def walled(x):
        return (-0.5 * x @ x if x[0] < 1 else -np.inf), -x

    info = draw(2, walled, draws=200).info
    assert info["divergences"] > 0
    assert info["target_accept"] == 0.995
    assert not info["converged"]
