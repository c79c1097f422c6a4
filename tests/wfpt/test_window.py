import numpy as np
import pytest

from emgdecomp import wfpt
from emgdecomp.wfpt.window import window_probability


@pytest.mark.parametrize("seed", range(12))
def test_a_windows_probability_is_the_share_of_simulated_trials_in_it(seed):
    rng = np.random.default_rng(seed)
    parameters = rng.uniform([-4, 0.6, 0.35, 0.2, 0, 0, 0], [4, 2.5, 0.65, 0.5, 1.5, 0.6, 0.2])
    parameters[4:] *= rng.random(3) < 0.6
    rt, upper = wfpt.simulate(*parameters, size=200_000, seed=seed)
    tails = 10 ** rng.uniform(-3, -0.4, (2, 2))
    limits = np.quantile(rt, np.column_stack([tails[0], 1 - tails[1]]))
    share = ((rt > limits[1 * upper, 0]) & (rt < limits[1 * upper, 1])).mean()
    (found,) = window_probability(parameters[None], limits[None])
    assert found[0] == pytest.approx(share, abs=4 * np.sqrt(share * (1 - share) / len(rt)))

    nodes, weights = np.polynomial.legendre.leggauss(400)
    exact = np.zeros(8)
    for side, (first, last) in enumerate(limits):
        times = first + (last - first) * (nodes + 1) / 2
        logp, gradient = wfpt.logpdf_and_gradient(times, side, *parameters)
        mass = np.exp(logp) * weights * (last - first) / 2
        exact += np.r_[mass.sum(), gradient @ mass]
    assert found[0] == pytest.approx(exact[0], abs=5e-4)
    np.testing.assert_allclose(found[1:], exact[1:], atol=0.02, rtol=0.02)


def test_an_empty_window_holds_nothing_and_an_endless_one_everything():
    parameters = np.tile([1.0, 1.5, 0.5, 0.3, 0, 0, 0], (3, 1))
    limits = np.array([[[0, 0], [0, 0]], [[0, 60], [0, 60]], [[0, 0], [0, 8]]], float)
    found = window_probability(parameters, limits)[:, 0]
    np.testing.assert_allclose(found, [0, 1, 1 / (1 + np.exp(-1.5))], atol=1e-3)
