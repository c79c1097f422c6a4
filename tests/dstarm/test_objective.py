"""The fast objective against the paper's equations, written out directly."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import approx_fprime, minimize
from scipy.signal import fftconvolve
from scipy.stats import gamma

from benchmarks.dstarm_data import PAPER_MODEL, STUDY, STUDY_MODEL, paper_trials, study_trials
from emgdecomp import wfpt
from emgdecomp.inference.dstarm.deconvolve import deconvolve
from emgdecomp.inference.dstarm.densities import moments
from emgdecomp.inference.dstarm.objective import Objective, Problem
from emgdecomp.inference.dstarm.penalty import penalised
from emgdecomp.inference.dstarm.person import split_into_people
from emgdecomp.inference.dstarm.starts import starts
from emgdecomp.inference.dstarm.traditional import FLOOR, LIKELIHOODS, QUANTILES
from emgdecomp.inference.formulas.design import build_designs
from emgdecomp.inference.model_files import parse_model


def problem_of(trials, given):
    model = parse_model(given)
    [person] = split_into_people(
        trials, model, build_designs(model.own_formulas(), {}, trials), "rt"
    )
    return Problem(person, model)


@pytest.fixture(scope="module")
def study():
    return problem_of(study_trials(STUDY, "skewed", 76, np.random.default_rng(0)), STUDY_MODEL)


@pytest.mark.parametrize(("bandwidth", "sz"), [(1.0, 0.25), (0.25, 0.9)])
def test_objective_is_equation_4(bandwidth, sz):
    trials = paper_trials("bimodal", 300, np.random.default_rng(1))
    problem = problem_of(trials, PAPER_MODEL | {"bandwidth": bandwidth})
    drifts, step = [3.5, 2.0, 1.2, -0.2], 0.001
    times = np.arange(0, 5, step) + step / 2
    kernel = np.full(round(bandwidth / step), step / bandwidth)
    data, model = [], []
    for (level, v), upper in itertools.product(enumerate(drifts, 1), (False, True)):
        rt = trials.rt[(trials.level == str(level)) & (trials.correct == upper)]
        data.append(np.convolve(np.histogram(rt, len(times), (0, 5))[0] / 300, kernel))
        model.append(np.exp(wfpt.logpdf(times, upper, v, 0.9, 0.48, 0, 0.7, sz, step)) * step)
    expected = 0
    for p, q in itertools.combinations(range(8), 2):
        a, b = fftconvolve(data[p], model[q]), fftconvolve(data[q], model[p])
        expected += ((a - b) ** 2 / (abs(a) + abs(b) + 1e-14)).sum()

    values = np.array([drifts, *np.repeat([[0.9], [0.48], [0.7], [sz]], 4, 1)])
    found = Objective(problem, problem.observed)(problem.space.vector(values)).value
    assert found / problem.scale / 300 == pytest.approx(expected, rel=0.01)


@settings(max_examples=8)
@given(st.integers(0, 1000), st.sampled_from(["dstarm", *LIKELIHOODS]))
def test_gradients_are_those_of_the_values(study, seed, method):
    vector = next(starts(study.person, study.space, 1, np.random.default_rng(seed)))
    if method == "dstarm":
        function = Objective(study, study.observed)
    else:
        function = LIKELIHOODS[method](study)
        vector = np.append(vector, [0.28, 0.25, 0.12, 0.1])
    found = function(vector)
    gradient = approx_fprime(vector, lambda x: function(x).value, 1e-7)
    assert found.gradient == pytest.approx(gradient, abs=1e-3 * abs(gradient).max())
    slope = approx_fprime(vector, lambda x: function(x).slack, 1e-7)
    assert found.slack_slope == pytest.approx(slope, abs=1e-4 * abs(slope).max())


def test_the_penalty_has_its_gradient_and_spares_ordinary_values(study):
    plain = Objective(study, study.observed)
    function = penalised(plain, study.space)
    for (sv, sz), expected in {(1, 0.3): 0.02, (4, 0.9): 2}.items():
        vector = study.space.vector(np.repeat([[2], [1], [0.5], [sv], [sz]], 20, 1))
        assert function(vector).value - plain(vector).value == pytest.approx(expected, abs=0.005)
        gradient = approx_fprime(vector, lambda x: function(x).value - plain(x).value, 1e-7)
        assert function(vector).gradient - plain(vector).gradient == pytest.approx(
            gradient, abs=1e-4
        )


def test_quantile_likelihood_integrates_the_density():
    trials = paper_trials("uniform", 2000, np.random.default_rng(2))
    problem = problem_of(trials, PAPER_MODEL)
    drifts, times = [4, 2.5, 1, 0], np.arange(0, 5, 0.0005)
    expected = 0
    for (level, v), upper in itertools.product(enumerate(drifts, 1), (False, True)):
        rt = trials.rt[(trials.level == str(level)) & (trials.correct == upper)]
        density = np.exp(wfpt.logpdf(times + 0.00025, upper, v, 0.8, 0.5, 0.3, 0.8, 0.25, 0.1))
        edges = [0, *np.quantile(rt, QUANTILES), 5]
        shares = np.diff(np.interp(edges, times + 0.0005, density.cumsum() * 0.0005))
        expected += np.histogram(rt, edges)[0] @ np.log(shares + FLOOR / 10)
    values = np.array([drifts, *np.repeat([[0.8], [0.5], [0.8], [0.25]], 4, 1)])
    vector = np.append(problem.space.vector(values), [0.3, 0.1])
    assert -LIKELIHOODS["qml"](problem)(vector).value / 2 == pytest.approx(expected, abs=0.3)


@settings(max_examples=5)
@given(st.integers(0, 1000))
def test_deconvolution_reaches_the_minimum_of_equation_3(seed):
    rng = np.random.default_rng(seed)
    decision = rng.dirichlet(np.ones(10))
    counts = rng.multinomial(200, np.convolve(decision, rng.dirichlet(np.ones(8)))).astype(float)

    def distance(shares):
        fitted = np.convolve(decision, shares)
        return ((counts / 200 - fitted) ** 2 / (counts / 200 + fitted + 1e-15)).sum()

    total = {"type": "eq", "fun": lambda x: x.sum() - 1}
    best = minimize(distance, np.full(8, 1 / 8), bounds=[(0, 1)] * 8, constraints=total, tol=1e-12)
    found = deconvolve(counts, decision, 8, smooth=False)
    assert found.min() >= 0 and found.sum() == pytest.approx(1)
    assert distance(found) == pytest.approx(best.fun, abs=1e-5)


def test_moments_of_a_gamma_distribution():
    known = gamma(4, 0.2, 0.05)
    q10, q25, q50, q75, q90 = known.ppf([0.1, 0.25, 0.5, 0.75, 0.9])
    expected = [0.4, 0.1, 1, q50, q75 - q25, (q10 + q90 - 2 * q50) / (q90 - q10)]
    assert moments(known.pdf(np.arange(200) / 100) / 100) == pytest.approx(expected, rel=0.01)
