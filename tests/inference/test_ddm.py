import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, logsumexp

from emgdecomp import wfpt
from emgdecomp.compute import Compute
from emgdecomp.inference.fitting import fit
from emgdecomp.inference.regression.prior_density import PriorDensity
from emgdecomp.posterior import tables
from emgdecomp.simulation.trials import simulate_trials
from emgdecomp.trials.table import load_trials
from tests.inference.studies import (
    assert_keeps_posterior,
    ddm,
    evaluator,
    exact_sampler,
    parts,
    simulated_study,
)

# Links, a covariate, cell effects, and a group that is not the participants.
EVERYTHING = {
    "v": "1 + contrast + (1 | participant) + (1 | contrast)",
    "a": "0 + sat + (1 | participant:sat)",
    "z": "1 + (1 | participant)",
    "t": "1 + center(mt) + (1 | participant)",
    "sv": "1",
    "sz": "1 + sat",
    "st": "1 + (1 | participant)",
}


@pytest.mark.parametrize("outliers", [0, 0.05, "estimate"])
def test_the_posterior_is_hddms_priors_times_the_mixture(outliers):
    formulas = {
        "v": "1",
        "a": "0 + sat",
        "z": "1",
        "t": "1 + (1 | participant)",
        "sv": 0.5,
        "sz": "1",
    }
    layout, likelihood, trials = parts(
        ddm(formulas, outliers=outliers, truncation=False), simulated_study(2, 50)
    )
    values = {"v": [1.5], "a": [1.3, 0.9], "z": [0.2], "t": [0.2], "sz": [0.3], "outliers": [0.1]}
    values |= {"t_by_participant_sd": [0.05], "t_by_participant": [[0.01], [-0.02]]}
    unknowns = layout.pack({name: np.array([[x]]) for name, x in values.items()})[0, 0]

    v, a = (
        np.where(trials.stimulus == "right", 1.5, -1.5),
        np.where(trials.sat == "speed", 0.9, 1.3),
    )
    t = np.where(trials.participant == "S1", 0.21, 0.18)
    density = np.exp(
        wfpt.logpdf(trials.rt, trials.response == "right", v, a, expit(0.2), t, 0.5, 0.3)
    )
    prior = stats.norm(2, 3).logpdf(1.5) + stats.gamma(4, scale=0.375).logpdf([1.3, 0.9]).sum()
    prior += stats.norm(0, 0.5).logpdf(0.2) + stats.gamma(4, scale=0.1).logpdf(0.2)
    prior += stats.beta(1, 3).logpdf(0.3) + stats.halfnorm.logpdf(0.05)
    prior += stats.norm(0, 0.05).logpdf([0.01, -0.02]).sum()
    if outliers == "estimate":
        # The slowest trial stands apart, and so lies in the contaminants' thin tail.
        first, *_, bend, last = np.sort(trials.rt)
        area = bend - first + 0.02 * bend * (1 - bend / last)
        height = np.where(trials.rt > bend, 0.02 * (bend / trials.rt) ** 2, 1)
        density = 0.9 * density + 0.1 * height / (2 * area)
        prior += stats.beta(1, 15).logpdf(0.1)
    else:
        density = (1 - outliers) * density + 0.1 * outliers
    np.testing.assert_allclose(
        likelihood.pointwise(unknowns[None], slice(30, 80))[:, 0], np.log(density[30:80]), atol=1e-9
    )
    assert PriorDensity(layout)(unknowns)[0] + likelihood(unknowns)[0] == pytest.approx(
        np.log(density).sum() + prior
    )


@pytest.mark.parametrize(
    ("outliers", "t", "name"),
    [
        (0, EVERYTHING["t"], "hmc"),
        (0, "1 + center(mt)", "nuts"),
        ("estimate", "1 + center(mt)", "nuts"),
        ("estimate", EVERYTHING["t"], "hmc-with-jumps"),
    ],
)
def test_the_samplers_coordinates_keep_the_posterior_and_its_gradient(outliers, t, name):
    trials = simulated_study(3, 120)
    trials = trials[(trials.participant != "S2") | (trials.sat == "speed")]
    layout, likelihood, trials = parts(ddm(EVERYTHING | {"t": t}, outliers=outliers), trials)
    sampler = exact_sampler(layout, likelihood, trials, "rt")
    assert sampler.name == name
    assert_keeps_posterior(sampler, layout, likelihood)


def test_the_posterior_matches_integration_on_a_grid():
    """With few trials and no contaminants, `t` is skewed and sits against the fastest trial."""
    trials = simulated_study(1, 25)
    found = fit(
        trials,
        ddm({"v": 1.5, "a": "1", "t": "1"}, outliers=0, boundaries="correct", truncation=False),
    )
    a, t = np.meshgrid(np.linspace(0.5, 2.6, 120), np.linspace(0.1, trials.rt.min(), 200))
    logp = wfpt.logpdf(
        trials.rt, trials.correct.astype(bool), 1.5, a[..., None], 0.5, t[..., None]
    ).sum(-1)
    logp += stats.gamma(4, scale=0.375).logpdf(a) + stats.gamma(4, scale=0.1).logpdf(t)
    weights = np.exp(logp - logsumexp(logp))
    assert found.converged
    for name, grid in ("a", a), ("t", t):
        mean = (weights * grid).sum()
        sd = np.sqrt((weights * (grid - mean) ** 2).sum())
        assert found.draws(name).mean() == pytest.approx(mean, abs=0.1 * sd)
        assert found.draws(name).std() == pytest.approx(sd, rel=0.08)


def test_a_regression_recovers_the_truth_through_contaminants():
    trials, rng = simulated_study(6, 400, seed=1), np.random.default_rng(1)
    hit = rng.random(len(trials)) < 0.04
    trials.loc[hit, "rt"] = rng.uniform(0.02, trials.rt.max(), hit.sum())
    trials.loc[hit, "response"] = rng.choice(["left", "right"], hit.sum())
    trials["correct"] = trials.response == trials.stimulus
    formulas = {
        "v": "contrast + (1 | participant)",
        "a": "sat + (1 | participant)",
        "z": "1",
        "t": "center(mt) + (1 | participant)",
    }
    found = fit(trials, ddm(formulas, truncation=False))
    assert found.converged
    assert found.info["boundaries"] == {"lower": "left", "upper": "right"}
    table = tables.coefficients(found).set_index(["parameter", "term"])
    truth = {
        ("v", "contrast"): (10, 1),
        ("a", "sat[speed]"): (-0.4, 0.04),
        ("z", "Intercept"): (np.log(0.58 / 0.42), 0.04),
        ("t", "Intercept"): (0.3, 0.02),
        ("t", "center(mt)"): (0.5, 0.04),
        ("outliers", "Intercept"): (0.04, 0.01),
    }
    for key, (value, widest) in truth.items():
        assert table.sd[key] < widest
        assert table["mean"][key] == pytest.approx(value, abs=3 * table.sd[key])

    pooled = found.tables["quantiles"].query("participant == '' and correct")
    observed, predicted, prior = (
        pooled[pooled.source == x].reset_index() for x in ("observed", "posterior", "prior")
    )
    first = trials.query("contrast == '0.05' and sat == 'accuracy' and correct").rt
    np.testing.assert_allclose(
        observed.time[:5], first.quantile([0.1, 0.3, 0.5, 0.7, 0.9]), atol=1e-5
    )
    assert observed.time.between(predicted.time_low, predicted.time_high).mean() > 0.8
    assert (
        (prior.time_high - prior.time_low) > 3 * (predicted.time_high - predicted.time_low)
    ).all()
    bins = found.tables["distributions"].query("participant == 'S2' and source == 'posterior'")
    assert bins.density.sum() * np.diff(bins.time)[0] == pytest.approx(1, abs=0.1)


def test_the_seed_alone_decides_the_draws_and_a_capped_fit_is_marked():
    model = ddm(
        dict.fromkeys("vat", "1 + (1 | participant)"), sampler={"draws": 20, "max_draws": 40}
    )
    trials = simulated_study(3, 80)
    one, same, other = (
        fit(trials, model, "rt", seed, Compute(threads))
        for seed, threads in [(1, 1), (1, 2), (2, 2)]
    )
    np.testing.assert_array_equal(one.draws("t"), same.draws("t"))
    assert not np.isin(one.draws("t"), other.draws("t")).any()
    assert one.draws("t").shape == (4, 40, 1)
    assert "fewer than 400" in " ".join(one.info["problems"])
    assert not tables.cells(one).converged.any()


def test_the_search_finds_each_cells_non_decision_time_among_fast_contaminants():
    rng = np.random.default_rng(6)
    cells = pd.DataFrame(itertools.product(range(8), "abcdef"), columns=["participant", "c"])
    cells["t"] = rng.uniform(0.45, 1.8, 8).repeat(6) + rng.normal(0, 0.09, 48)
    sides = pd.DataFrame({"stimulus": ["left", "right"] * 20, "v": 1.2, "a": 2.0})
    table = simulate_trials(cells.merge(sides, how="cross"), rng)
    hit = rng.random(len(table)) < 0.1
    table.loc[hit, "rt"] = rng.uniform(0.02, 4.5, hit.sum())
    model = ddm({"v": "1", "a": "1 + (1 | participant)", "t": "0 + c + (1 | participant:c)"})
    layout, likelihood, trials = parts(model, load_trials(table))
    centre = evaluator(exact_sampler(layout, likelihood, trials, "rt"))(np.zeros(layout.size))[2]
    population = centre[layout.positions["t"]]
    own = population + centre[layout.positions["t_by_participant_c"]].reshape(8, 6)
    assert abs(own.ravel() - cells.t).max() < 0.35
    np.testing.assert_allclose(population, own.mean(0), atol=0.2)
