import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import simpson

from emgdecomp import wfpt
from emgdecomp.wfpt.elementary import exp2, log
from tests.wfpt.reference import random_trials, reference_logpdf

hddm = pytest.importorskip("hddm_wfpt").wfpt

USUAL = {"v": 1.5, "a": 1.2, "z": 0.45, "t": 0.3, "sv": 0.9, "sz": 0.4, "st": 0.1}


def test_it_agrees_with_hddm_at_tight_tolerances():
    rng = np.random.default_rng(0)
    parameters = rng.uniform(
        [-4, 0.7, 0.4, 0.2, 0, 0, 0], [4, 2.2, 0.6, 0.4, 2, 0.7, 0.25], (90, 7)
    )
    # With and without each variability. HDDM takes widths under 0.001 for 0.
    parameters[:, 4:] = (parameters[:, 4:] + 0.002) * (rng.random((90, 3)) < 0.7)
    rt, upper = wfpt.simulate(*parameters.T, seed=rng)
    theirs = [
        hddm.full_pdf(x if up else -x, v, sv, a, z, sz, t, st, 1e-10, 8, 8, 1, 1e-8)
        for x, up, (v, a, z, t, sv, sz, st) in zip(rt, upper, parameters, strict=True)
    ]
    errors = abs(wfpt.logpdf(rt, upper, *parameters.T) - np.log(theirs))
    assert errors.max() < 5e-4
    assert np.median(errors) < 2e-5


def test_it_is_accurate_over_the_whole_domain_and_its_edges():
    rt, upper, parameters = random_trials(20_000, np.random.default_rng(2))
    truth = reference_logpdf(rt, upper, parameters)
    ours = wfpt.logpdf(rt, upper, *parameters.T)
    for floor, tolerance in (1e-4, 1e-3), (1e-12, 2e-2):
        rows = truth > np.log(floor)
        assert rows.sum() > 10_000
        assert abs(ours[rows] - truth[rows]).max() < tolerance


@pytest.mark.parametrize("which", range(7))
def test_the_gradient_is_that_of_the_value_as_computed(which):
    rt, upper, parameters = random_trials(3000, np.random.default_rng(which))
    _, _, z, t, _, sz, width = parameters.T
    logp, gradient = wfpt.logpdf_and_gradient(rt, upper, *parameters.T)
    # Differences cannot straddle a width of 0, or a start range that just touches a boundary.
    rows = (logp > -30) & (rt - t + width / 2 > 1e-3) & (abs(np.minimum(z, 1 - z) - sz / 2) > 1e-4)
    rows &= (parameters[:, which] > 1e-4) | (which < 4)
    rows &= (abs(rt - t - width / 2) > 1e-4) & ((width == 0) | (width > 1e-4))
    step = 2e-8 * np.eye(7)[which]
    low, high = (wfpt.logpdf(rt, upper, *(parameters + s * step).T)[rows] for s in (-1, 1))
    assert rows.sum() > 800
    np.testing.assert_allclose(gradient[which, rows], (high - low) / 4e-8, rtol=1e-5, atol=2e-5)


@pytest.mark.parametrize("changed", [{}, {"sz": 1.3}, {"a": 0.5, "st": 0.3}, {"v": -5, "sv": 0}])
def test_both_boundaries_together_have_probability_one(changed):
    times = np.geomspace(0.14, 15, 20_001)
    density = np.exp(wfpt.logpdf(times, [[False], [True]], **USUAL | changed))
    assert simpson(density.sum(0), x=times) == pytest.approx(1, abs=2e-4)


def test_the_far_tails_stay_finite_and_right():
    v, a, z = 2.0, 0.6, 0.5
    late = np.log(np.pi / a**2) + v * a * z - (v**2 + np.pi**2 / a**2) / 2 * 100
    early = np.log(a * z / np.sqrt(2 * np.pi * 1e-15)) - (a * z - v * 1e-5) ** 2 / 2e-5
    np.testing.assert_allclose(wfpt.logpdf([100, 1e-5], True, v, a, z, 0), [late, early], rtol=1e-6)


@pytest.mark.parametrize("changed", [{"t": 0.56}, {"a": 0}, {"a": -1}, {"z": 1}, {"sz": -0.1}])
def test_what_is_impossible_has_no_density_and_no_gradient(changed):
    logp, gradient = wfpt.logpdf_and_gradient(0.5, True, **USUAL | changed)
    assert logp == -np.inf
    assert not gradient.any()


@given(st.lists(st.floats() | st.floats(0, 1), min_size=8, max_size=8), st.booleans())
def test_no_input_gives_nan(values, upper):
    logp, gradient = wfpt.logpdf_and_gradient(values[0], upper, *values[1:])
    assert not np.isnan(logp).any()
    assert not np.isnan(gradient).any()


def test_arguments_broadcast_and_trials_do_not_affect_each_other():
    times, drifts = np.linspace(0.26, 2, 101), np.array([[-1.0], [3.0]])
    logp, gradient = wfpt.logpdf_and_gradient(times, 1, **USUAL | {"v": drifts})
    assert gradient.shape == (7, 2, 101)
    alone = [wfpt.logpdf(time, 1, **USUAL | {"v": 3})[0] for time in times]
    np.testing.assert_allclose(logp[1], alone, rtol=1e-12)
    assert wfpt.logpdf([], [], **USUAL).shape == (0,)
    assert wfpt.logpdf(0.5, -1, **USUAL) == wfpt.logpdf(0.5, False, **USUAL)


@given(st.floats(-149, 900))
def test_the_elementary_functions_match_numpy(x):
    assert exp2(x) == pytest.approx(2.0**x, rel=1e-12, abs=0)
    assert log(2.0**x) == pytest.approx(np.log(2.0**x), rel=1e-13, abs=1e-15)
