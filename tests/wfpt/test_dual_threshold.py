import numpy as np
import pytest
from scipy import stats

from emgdecomp import wfpt
from emgdecomp.wfpt.dual_threshold import logpdf_and_gradient, simulate
from emgdecomp.wfpt.dual_threshold.window import window_probability
from tests.wfpt import motor_reference as reference

both_accounts = pytest.mark.parametrize("is_dual", [True, False])
PATHS = [
    (1.5, 1.0, 0.55, 0.2, 1.2, 0.02, 0.4, 0.05, 0.008, 0.012),
    (-3.0, 0.9, 0.35, 0.25, 0.0, 0.012, 0.15, 0.07, 0.01, 0.0),  # the threshold is held back
]


def central_differences(function, parameters):
    steps = 1e-7 * np.eye(10)
    return np.array([function(parameters + h) - function(parameters - h) for h in steps]) / 2e-7


def misfit(pmt, mt, upper, parameters, is_dual):
    """The p-value of a chi-square test against the density, on response by PMT by MT."""
    nodes, weights = np.polynomial.legendre.leggauss(24)

    def bins(times):
        edges = np.quantile(times, np.linspace(0.001, 0.999, 8))
        half = np.diff(edges)[:, None] / 2
        return edges, edges[:-1, None] + half * (nodes + 1), half * weights

    (pmt_edges, x, dx), (mt_edges, y, dy) = bins(pmt), bins(mt)
    sides = np.array([False, True]).reshape(2, 1, 1, 1, 1)
    logp = logpdf_and_gradient(x[:, :, None, None], y, sides, parameters, is_dual=is_dual)[0]
    expected = len(pmt) * np.einsum("sikjl,ik,jl->sij", np.exp(logp), dx, dy).ravel()
    observed = np.histogramdd((upper, pmt, mt), ([-0.5, 0.5, 1.5], pmt_edges, mt_edges))[0].ravel()
    counts = [
        np.append(x[expected > 5], len(pmt) - x[expected > 5].sum()) for x in (observed, expected)
    ]
    return stats.chisquare(*counts).pvalue


@pytest.mark.parametrize("parameters", PATHS)
def test_the_dual_threshold_density_agrees_with_stepped_paths(parameters):
    trials = reference.stepped_paths(parameters, 100_000, np.random.default_rng(1))
    assert misfit(*trials, parameters, True) > 0.01
    moved = np.array(parameters) + 0.06 * np.eye(10)[6]
    assert misfit(*trials, moved, True) < 1e-6


@both_accounts
@pytest.mark.parametrize("seed", range(3))
def test_draws_follow_the_density(is_dual, seed):
    (parameters,) = reference.random_parameters(1, is_dual, np.random.default_rng(seed))
    parameters[:2] = np.clip(parameters[:2], [-2, 0], [2, 1.5])
    trials = simulate(parameters, is_dual=is_dual, size=200_000, seed=seed)
    assert misfit(*trials, parameters, is_dual) > 0.003


def test_an_independent_motor_time_leaves_pmt_a_plain_diffusion():
    parameters = [1.2, 1.3, 0.45, 0.2, 1.0, 0.0, 0.04, 0.11, 0.01, 0.0]
    pmt, mt, upper = simulate(parameters, is_dual=False, size=100_000, seed=1)
    rt, plain_upper = wfpt.simulate(*parameters[:5], size=100_000, seed=2)
    assert stats.ks_2samp(np.where(upper, pmt, -pmt), np.where(plain_upper, rt, -rt)).pvalue > 0.01
    assert mt.mean() == pytest.approx(0.11, abs=3e-4)
    assert abs(np.corrcoef(pmt, mt)[0, 1]) < 0.01


@both_accounts
def test_the_density_agrees_with_a_fine_grid(is_dual):
    parameters = reference.random_parameters(200, is_dual, np.random.default_rng(2))
    trials = simulate(parameters, is_dual=is_dual)
    exact = [reference.log_density(*x, is_dual) for x in zip(*trials, parameters, strict=True)]
    errors = abs(logpdf_and_gradient(*trials, parameters, is_dual=is_dual)[0] - exact)
    assert np.median(errors) < 1e-4
    assert errors.max() < 3e-3


@both_accounts
def test_gradients_are_those_of_the_computed_values(is_dual):
    rng = np.random.default_rng(3)
    parameters = reference.random_parameters(200, is_dual, rng) + 1e-3
    pmt, mt, upper = simulate(parameters, is_dual=is_dual)
    pmt, mt = pmt + rng.normal(0, 0.05, 200), mt + rng.normal(0, 0.03, 200)
    limits = np.sort(rng.uniform(0.2, 1.5, (200, 2, 2)))

    def density(values):
        return logpdf_and_gradient(pmt, mt, upper, values, is_dual=is_dual)

    found = central_differences(lambda x: density(x)[0], parameters)
    assert density(parameters)[1] == pytest.approx(found, rel=1e-4, abs=1e-4)
    found = central_differences(lambda x: window_probability(x, limits, is_dual)[:, 0], parameters)
    slopes = window_probability(parameters, limits, is_dual)[:, 1:].T
    assert slopes == pytest.approx(found, abs=1e-4)


@both_accounts
def test_far_tails_are_finite_and_point_back(is_dual):
    parameters = reference.random_parameters(500, is_dual, np.random.default_rng(4))
    early, gradient = logpdf_and_gradient(-0.3, 0.1, True, parameters, is_dual=is_dual)
    late = logpdf_and_gradient(20.0, 3.0, False, parameters, is_dual=is_dual)[0]
    assert np.isfinite([early, late]).all()
    assert (gradient[3] < 0).all()


@pytest.mark.parametrize(("position", "value"), [(0, np.nan), (1, -1), (2, 1), (6, 1), (9, -0.01)])
def test_impossible_parameters_have_no_density_and_no_draws(position, value):
    parameters = np.array(PATHS[0])
    parameters[position] = value
    logp, gradient = logpdf_and_gradient(0.4, 0.1, True, parameters)
    assert logp[0] == -np.inf
    assert not gradient.any()
    with pytest.raises(ValueError, match="must"):
        simulate(parameters)


@both_accounts
@pytest.mark.parametrize("seed", range(5))
def test_a_windows_probability_is_the_share_of_simulated_trials_in_it(is_dual, seed):
    rng = np.random.default_rng(seed)
    parameters = reference.random_parameters(1, is_dual, rng)
    pmt, mt, upper = simulate(parameters, is_dual=is_dual, size=100_000, seed=seed)
    rt, tails = pmt + mt, 10 ** rng.uniform(-3, -0.4, (2, 2))
    limits = np.quantile(rt, np.column_stack([tails[0], 1 - tails[1]]))
    share = ((rt > limits[1 * upper, 0]) & (rt < limits[1 * upper, 1])).mean()
    found = window_probability(parameters, limits[None], is_dual)[0, 0]
    assert found == pytest.approx(share, abs=4 * np.sqrt(share * (1 - share) / len(rt)))
    everything = np.array([[[-1, np.inf]] * 2])
    assert window_probability(parameters, everything, is_dual)[0, 0] == pytest.approx(1, abs=5e-4)
