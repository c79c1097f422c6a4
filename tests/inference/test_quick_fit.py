"""The approximation behind `plan`, against closed forms and against sampling."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from emgdecomp.compute import Compute
from emgdecomp.inference import fitting
from emgdecomp.inference.model_files import parse_model
from emgdecomp.inference.regression.estimates import Estimates, population_keys
from emgdecomp.inference.regression.layout import lay_out
from emgdecomp.inference.regression.quick_fit import quick_fit
from emgdecomp.inference.sampling.covariance import Covariance
from emgdecomp.inference.sampling.gaussian import GaussianHierarchy, Quadratic
from emgdecomp.inference.sampling.importance import Profiles
from emgdecomp.simulation.planning.studies import Experiment, StudySimulator

EACH, VARYING = "1 + (1 | participant)", "1 + force + (1 + force | participant)"
CODING = {"force": {"low": -0.5, "high": 0.5}}


@settings(max_examples=15)
@given(st.integers(0, 1000))
def test_given_the_spread_a_hierarchy_is_the_textbook_normal_model(seed):
    rng = np.random.default_rng(seed)
    seen, noise, spreads = rng.normal(size=5), rng.uniform(0.2, 2, 5), rng.uniform(0.05, 3, (3, 1))
    own, weights = 2 + np.arange(5), noise**-2
    quadratic = Quadratic(
        np.array([[weights.sum() + 1]]),
        weights[:, None, None],
        weights[:, None, None],
        np.array([weights @ seen]),
        (weights * seen)[:, None],
    )
    covariance = Covariance(np.array([1]), np.empty((0, 2), int))
    hierarchy = GaussianHierarchy(
        covariance, np.array([own, own, 0 * own]), np.array([0]), own[:, None], np.array([5.0])
    )
    found = hierarchy.given(quadratic, spreads)
    variances = noise**2 + spreads**2
    exact = [stats.multivariate_normal(cov=np.diag(each) + 1).logpdf(seen) for each in variances]
    assert np.diff(found.log_evidence) == pytest.approx(np.diff(exact))
    mean = (seen / variances).sum(1) / (1 + (1 / variances).sum(1))
    assert found.shared_mean[:, 0] == pytest.approx(mean)
    assert found.own_mean[..., 0] == pytest.approx((seen - mean[:, None]) * spreads**2 / variances)


def test_profiles_find_skewed_densities_from_far_off_and_propose_well():
    shapes = np.array([1.0, 4.0, 900.0])

    def density(points):
        return (shapes * points - np.exp(points)).sum(1)

    centre, scale = np.array([-3.0, 3.0, 6.0]), np.full(3, 0.35)
    for _ in range(6):
        profiles = Profiles.measure(density, centre, scale)
        centre, scale = profiles.moments()
    points, proposed = profiles.draw(2000, np.random.default_rng(0))
    weights = special.softmax(density(points) - proposed)
    sd = np.sqrt(special.polygamma(1, shapes))
    assert 1 / (weights @ weights) > 1600
    assert abs((weights @ points - special.digamma(shapes)) / sd).max() < 0.05
    assert np.sqrt(weights @ (points - weights @ points) ** 2) == pytest.approx(sd, rel=0.05)


@pytest.mark.parametrize(
    ("kind", "formulas", "values"),
    [
        (
            "ddm",
            {"v": EACH, "a": EACH, "t": VARYING},
            [2, 0.4, 1.1, 0.1, 0.3, 0.02, 0.03, 0.02, 0.02],
        ),
        ("glmm", {"mean": f"{VARYING} + (1 | item)"}, [1.5, 0.4, 0.5, 0.3, 0.4, 0.3]),
    ],
)
def test_a_quick_fit_agrees_with_a_sampled_one(kind, formulas, values):
    model = parse_model({"kind": kind, "formulas": formulas, "coding": CODING})
    factors = {"force": ["low", "high"], "item": list("abcdef")}
    experiment = Experiment(model, model.outcome_for("rt"), factors, {})
    simulator = StudySimulator(experiment, 8, 120)
    truth = dict(zip(population_keys(simulator.layout), values, strict=True))
    table, unknowns = simulator.draw(truth, np.random.default_rng(1))
    prepared = fitting.prepare(table, model, experiment.column)
    layout = lay_out(model, prepared.designs)
    quick = quick_fit(model, layout, prepared.trials, prepared.outcome, unknowns, 0)
    full = Estimates.of_fit(fitting.fit_prepared(prepared, 0, Compute(threads=1)), layout)
    sd, n = full.population.std(0), len(values)
    assert abs((quick.population.mean(0) - full.population.mean(0)) / sd).max() < 0.3
    assert quick.population.std(0) == pytest.approx(sd, rel=0.25)
    assert np.corrcoef(quick.means[n:], full.means[n:])[0, 1] > 0.995
