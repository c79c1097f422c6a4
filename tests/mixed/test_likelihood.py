"""The compiled likelihoods against dense algebra, and their gradients against differences."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import linalg, stats
from scipy.special import expit

from emgdecomp.inference.design import build_designs
from emgdecomp.inference.mixed import kernels
from emgdecomp.inference.mixed.layout import lay_out
from emgdecomp.inference.mixed.statistics import Cells

FORMULAS = [
    "1 + sat",
    "1 + sat * mt + (1 + sat + mt | participant)",
    "0 + sat + (1 + mt | participant) + (1 | participant:sat)",
    "1 + sat + (1 + sat | participant) + (1 + mt | item)",
]


def problem(formula, seed):
    """Unbalanced trials, a position, and the dense Z and covariance of all effects there."""
    rng = np.random.default_rng(seed)
    n = 70
    trials = pd.DataFrame(
        {
            "participant": rng.choice(list("abcd"), n),
            "item": rng.choice(list("xyz"), n),
            "sat": rng.choice(["accuracy", "speed"], n),
            "mt": rng.choice([0.1, 0.4, 0.9], n),
        }
    )
    trials.loc[trials.participant == "a", "sat"] = "speed"
    design = build_designs({"mean": formula}, {}, trials)["mean"]
    layout = lay_out(design)
    beta = rng.normal(0, 0.5, len(design.population.terms))
    spreads, partials, columns, covariances = [], [], [np.empty((n, 0))], [np.empty((0, 0))]
    for group in design.groups:
        size = len(group.matrix.terms)
        sd = rng.uniform(0.1, 1, size)
        correlation = np.atleast_2d(np.corrcoef(rng.normal(size=(size, size + 5))))
        for later in range(size):
            for earlier in range(later):
                chosen = [*range(earlier + 1), later]
                inverse = np.linalg.inv(correlation[np.ix_(chosen, chosen)])
                partials.append(-inverse[-1, -2] / np.sqrt(inverse[-1, -1] * inverse[-2, -2]))
        spreads += list(sd)
        for level in range(len(group.levels)):
            columns.append(group.matrix.values * (group.index(trials) == level)[:, None])
            covariances.append(correlation * np.outer(sd, sd))
    order = np.concatenate([np.empty(0, int), *(places.ravel() for places in layout.places)])
    x = np.r_[beta, spreads, partials]
    dense = design.population.values @ beta, np.hstack(columns), linalg.block_diag(*covariances)
    return rng, Cells(design, layout, trials), x, order, dense


def assert_gradient(kernel, x, data):
    steps = 1e-6 * np.eye(len(x))
    differences = [(kernel(x + h, data)[0] - kernel(x - h, data)[0]) / 2e-6 for h in steps]
    assert kernel(x, data)[1] == pytest.approx(differences, abs=1e-4, rel=1e-5)


@pytest.mark.parametrize("formula", FORMULAS)
@settings(max_examples=4)
@given(seed=st.integers(0, 10_000))
def test_the_linear_likelihood_is_the_marginal_normal(formula, seed):
    rng, cells, x, _, (mean, z, covariance) = problem(formula, seed)
    y, sigma = rng.normal(size=len(mean)), rng.uniform(0.3, 1)
    marginal = stats.multivariate_normal(mean, z @ covariance @ z.T + sigma**2 * np.eye(len(y)))
    found = kernels.linear(np.r_[x, sigma], cells.times(y))[0] - len(y) / 2 * np.log(2 * np.pi)
    assert found == pytest.approx(marginal.logpdf(y))
    assert_gradient(kernels.linear, np.r_[x, sigma], cells.times(y))


def affine_map(x, blocks, precision):
    """The effects at z = 0, and their derivative by z."""
    size = blocks.zy.size
    centre = kernels.group_effects(x, blocks, precision, np.zeros(size))
    moved = [kernels.group_effects(x, blocks, precision, z) - centre for z in np.eye(size)]
    return centre, np.transpose(moved)


@pytest.mark.parametrize("formula", FORMULAS[1:])
def test_effects_are_drawn_from_their_conditional_posterior(formula):
    rng, cells, x, order, (mean, z, covariance) = problem(formula, 1)
    y, variance = rng.normal(size=len(mean)), 0.4
    centre, slope = affine_map(x, cells.times(y).blocks, 1 / variance)
    expected = np.linalg.inv(np.linalg.inv(covariance) + z.T @ z / variance)
    assert centre[order] == pytest.approx(expected @ z.T @ (y - mean) / variance)
    assert slope[order] @ slope[order].T == pytest.approx(expected)


@pytest.mark.parametrize("formula", [FORMULAS[1], FORMULAS[3]])
@settings(max_examples=4)
@given(seed=st.integers(0, 10_000))
def test_the_logistic_density_is_the_exact_one_in_other_coordinates(formula, seed):
    rng, cells, x, order, (mean, z, covariance) = problem(formula, seed)
    correct = (rng.random(len(mean)) < 0.8).astype(float)
    data = cells.counts(correct)
    centre, slope = affine_map(x, data.blocks, 1.0)
    noise = rng.normal(size=len(centre))
    effects = (centre + slope @ noise)[order]
    expected = (
        stats.bernoulli.logpmf(correct, expit(mean + z @ effects)).sum()
        + stats.multivariate_normal(cov=covariance).logpdf(effects)
        + np.linalg.slogdet(slope)[1]
    )
    found = kernels.logistic(np.r_[x, noise], data)[0] - len(noise) / 2 * np.log(2 * np.pi)
    assert found == pytest.approx(expected)
    assert_gradient(kernels.logistic, np.r_[x, noise], data)


def test_the_partial_correlations_have_an_lkj_prior():
    from emgdecomp.inference.mixed.graph import partial_correlation_shapes

    rng, cells, x, _, (mean, _, _) = problem(FORMULAS[1], 0)
    blocks = cells.times(mean).blocks
    shapes = partial_correlation_shapes(blocks.pairs, 2.0)
    roots = [
        kernels.correlation_root(np.r_[x[:-3], 2 * rng.beta(shapes, shapes) - 1], blocks)
        for _ in range(4000)
    ]
    # Under LKJ(2) in three dimensions, every correlation is Beta(2.5, 2.5) between -1 and 1.
    for pair in blocks.pairs:
        correlations = [(root @ root.T)[*pair] for root in roots]
        assert stats.kstest(correlations, stats.beta(2.5, 2.5, -1, 2).cdf).pvalue > 0.01
