"""The mixed models' densities against dense algebra, and their gradients against differences."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit

from emgdecomp.inference.model_files import parse_model
from emgdecomp.inference.regression.prior_density import PriorDensity
from emgdecomp.inference.regression.replicates import prior_draws
from emgdecomp.trials.table import load_trials
from tests.inference.studies import assert_keeps_posterior, exact_sampler, parts

FORMULAS = [
    "1 + sat",
    "1 + sat * x + (1 + sat + x | participant)",
    "0 + sat + (1 + x | participant) + (1 | participant:sat)",
    "1 + sat + (1 + sat | participant) + (1 + x | item)",
]
KINDS = pytest.mark.parametrize("kind", ["lmm", "glmm"])


def problem(kind, formula, seed):
    rng, n = np.random.default_rng(seed), 140
    trials = pd.DataFrame(
        {
            "participant": rng.choice(list("abcd"), n),
            "item": rng.choice(list("xyz"), n),
            "sat": rng.choice(["accuracy", "speed"], n),
            "x": rng.uniform(-1, 1, n),
            "rt": rng.lognormal(-1, 0.3, n),
            "correct": rng.random(n) < 0.7,
        }
    )
    trials.loc[trials.participant == "a", "sat"] = "speed"
    return parts(parse_model({"kind": kind, "formulas": {"mean": formula}}), load_trials(trials))


@KINDS
@pytest.mark.parametrize("formula", FORMULAS)
@settings(max_examples=2)
@given(seed=st.integers(0, 10_000))
def test_the_density_is_that_of_correlated_normal_effects_and_the_trials(kind, formula, seed):
    layout, likelihood, trials = problem(kind, formula, seed)
    (x,) = prior_draws(layout, 1, np.random.default_rng(seed))
    reported, design = layout.as_reported(x), layout.designs["mean"]
    linear, of_effects = design.population.values @ x[layout.positions["mean"]], 0.0
    correlations = iter(reported[layout.positions.get("correlation", [])])
    for group in design.groups:
        effects, sd = (x[layout.positions[group.name + end]] for end in ("", "_sd"))
        matrix = np.eye(len(sd))
        for later, earlier in zip(*np.tril_indices(len(sd), -1), strict=True):
            matrix[later, earlier] = matrix[earlier, later] = next(correlations)
        of_effects += stats.multivariate_normal(cov=matrix).logpdf(effects / sd).sum()
        of_effects -= len(effects) * np.log(sd).sum()
        linear = linear + np.vecdot(group.matrix.values, effects[group.index(trials)])
    if kind == "lmm":
        expected = stats.lognorm(x[layout.positions["sigma"]], 0, np.exp(linear)).logpdf(trials.rt)
    else:
        expected = stats.bernoulli(expit(linear)).logpmf(trials.correct)
    assert likelihood(x)[0] == pytest.approx(expected.sum())
    np.testing.assert_allclose(likelihood.pointwise(x[None])[:, 0], expected, atol=1e-8)

    scipy = {"Normal": stats.norm, "HalfNormal": lambda s: stats.halfnorm(0, s), "Beta": stats.beta}
    of_population = [scipy[p.family](*p.values).logpdf(x[i]) for i, p in enumerate(layout.priors)]
    assert PriorDensity(layout)(x)[0] == pytest.approx(sum(of_population) + of_effects)
    named = {name: reported[None, None, at] for name, at in layout.positions.items()}
    np.testing.assert_allclose(layout.pack(named)[0, 0], x)


@KINDS
@pytest.mark.parametrize("formula", FORMULAS[1:])
def test_the_samplers_coordinates_keep_the_posterior_and_its_gradient(kind, formula):
    layout, likelihood, trials = problem(kind, formula, 1)
    outcome = likelihood.model.outcome_for("rt")
    assert_keeps_posterior(exact_sampler(layout, likelihood, trials, outcome), layout, likelihood)


def test_the_partial_correlations_have_an_lkj_prior():
    layout = problem("lmm", FORMULAS[1], 0)[0]
    draws = layout.as_reported(prior_draws(layout, 3000, np.random.default_rng(0)))
    # Under LKJ(2) in three dimensions, every correlation is Beta(2.5, 2.5) between -1 and 1.
    for correlations in draws[:, layout.positions["correlation"]].T:
        assert stats.kstest(correlations, stats.beta(2.5, 2.5, -1, 2).cdf).pvalue > 0.01
