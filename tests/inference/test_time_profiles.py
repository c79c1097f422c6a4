"""Models in which each participant's `t` is pressed against trials that may be contaminants."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from emgdecomp import wfpt
from emgdecomp.inference.fitting import fit
from emgdecomp.inference.regression.likelihood import STEEPEST
from emgdecomp.inference.regression.time_intercepts import find_time_intercepts
from emgdecomp.inference.regression.time_profiles import Proposal, TimeProfiler
from emgdecomp.simulation.trials import simulate_trials
from emgdecomp.trials.table import load_trials
from tests.inference.studies import ddm, exact_sampler, parts, simulated_study

CELLS = {
    "v": "1 + (1 | participant:c)",
    "a": "1 + (1 | participant)",
    "t": "0 + c + (1 | participant:c)",
    "sv": "1",
    "sz": "1",
    "st": "1",
}


def small_cells(participants, conditions, trials, seed=0):
    rng = np.random.default_rng(seed)
    names = itertools.product(range(participants), [f"c{i}" for i in range(conditions)])
    cells = pd.DataFrame(names, columns=["participant", "c"])
    cells = cells.assign(t=rng.normal(0.35, 0.04, len(cells)), v=rng.normal(2, 0.5, len(cells)))
    sides = pd.DataFrame({"stimulus": ["left", "right"] * (trials // 2)})
    table = cells.merge(sides, how="cross").assign(a=0.8, sv=0.8, sz=0.6, st=0.1)
    return load_trials(
        simulate_trials(table, rng)[["participant", "c", "stimulus", "response", "rt"]]
    )


def test_a_posterior_with_two_peaks_matches_integration_on_a_grid():
    """S0's one early trial is about as likely a contaminant as not, and a valley lies between."""
    sides = pd.DataFrame({"stimulus": ["left", "right"] * 15, "v": 1.5, "a": 1.0})
    people = pd.DataFrame({"participant": ["S0", "S1", "S2"], "t": [0.3, 0.33, 0.27]})
    table = simulate_trials(people.merge(sides, how="cross"), 2).drop(columns=["v", "a", "t"])
    table.loc[0, "rt"] = early = 0.25
    trials = load_trials(table)
    formulas = {"v": 1.5, "a": "1", "t": "1 + (1 | participant)"}
    priors = {"t": {"spread": "HalfNormal(0.1)"}}
    model = ddm(
        formulas,
        outliers=0.002,
        boundaries="correct",
        priors=priors,
        sampler={"draws": 6000},
        truncation=False,
    )
    found = fit(trials, model)

    a, t = np.linspace(0.6, 1.6, 60), np.linspace(0.1, 0.42, 641)
    mean, sd = np.linspace(0.02, 0.7, 341), np.linspace(0.001, 0.4, 200)
    likelihoods = []
    for _, own in trials.groupby("participant"):
        logp = wfpt.logpdf(own.rt, own.correct.astype(bool), 1.5, a[:, None, None], 0.5, t[:, None])
        likelihoods.append((0.998 * np.exp(logp) + 0.0002).prod(-1))
    given = stats.norm.pdf(t[:, None, None], mean[:, None], sd)
    prior = np.multiply.outer(
        stats.gamma(4, scale=0.375).pdf(a),
        np.outer(stats.gamma(4, scale=0.1).pdf(mean), stats.halfnorm(0, 0.1).pdf(sd)),
    )
    first, second, third = (np.tensordot(x, given, 1) for x in likelihoods)
    of_t = (np.tensordot(prior * second * third, given, ((1, 2), (1, 2))) * likelihoods[0]).sum(0)
    joint = prior * first * second * third

    valley = of_t[np.searchsorted(t, early)]
    assert valley < 0.05 * min(of_t[t < early].max(), of_t[t > early].max())
    assert found.converged
    assert found.info["sampler"] == "hmc-with-jumps"
    for draws, grid, mass in (
        (found.draws("t")[..., 0] + found.draws("t_by_participant")[..., 0, 0], t, of_t),
        (found.draws("a"), a, joint.sum((1, 2))),
        (found.draws("t"), mean, joint.sum((0, 2))),
        (found.draws("t_by_participant_sd"), sd, joint.sum((0, 1))),
    ):
        below = (draws.ravel() < grid[:, None] + np.diff(grid)[0] / 2).mean(1)
        np.testing.assert_allclose(below, mass.cumsum() / mass.sum(), atol=0.025)


def test_many_small_cells_converge_at_a_few_gradients_a_draw():
    found = fit(small_cells(8, 12, 80), ddm(CELLS))
    assert found.converged
    assert (
        found.data["sample_stats"]
        .to_dataset()[["n_steps", "n_participant_steps"]]
        .to_dataarray()
        .sum()
        < 4 * 700 * 4
    )
    for name, truth in {"sv": 0.8, "sz": 0.6, "st": 0.1, "t_by_participant_c_sd": 0.04}.items():
        assert found.draws(name).mean() == pytest.approx(truth, abs=3 * found.draws(name).std())


def test_real_times_in_small_cells_converge_though_their_peak_has_no_st(shared):
    formulas = {
        "v": "0 + C(contrast):sat + (1 | participant:contrast:sat)",
        "a": "0 + sat + (1 | participant:sat)",
        "z": "1 + (1 | participant)",
        "t": "0 + C(contrast):sat:stimulus + (1 | participant:contrast:sat:stimulus)",
        "sv": "1",
        "sz": "0 + sat",
        "st": "1",
    }
    model = ddm(formulas, sampler={"draws": 400, "max_draws": 700}, truncation=False)
    found = fit(load_trials(shared / "data/weindel2021/trials.csv"), model)
    assert found.converged
    assert 0.08 < found.draws("st").mean() < 0.095  # published, for larger cells: 0.08 to 0.09


def test_a_jump_leaves_the_state_that_a_fresh_evaluation_gives():
    """Participants have unequal numbers of cells here."""
    trials = small_cells(4, 5, 30).query("participant != '1' or c < 'c2'")
    layout, likelihood, trials = parts(ddm(CELLS), trials)
    assert len(trials) == 17 * 30
    posterior = exact_sampler(layout, likelihood, trials, "rt").posterior
    rng = np.random.default_rng(0)
    before = posterior.at(0.5 * rng.standard_normal(layout.size))
    own = posterior.own_part(before, rng)
    after = posterior.joined(before, own, own, np.ones(4, bool))
    fresh = posterior.at(after.position)
    moved = np.flatnonzero(after.values != before.values)
    assert len(moved) > 8
    assert np.isin(moved, layout.positions["t_by_participant_c"]).all()
    assert after.logp == pytest.approx(fresh.logp, abs=1e-8)
    np.testing.assert_allclose(after.gradient, fresh.gradient, atol=1e-7)


@pytest.fixture(scope="module")
def profiles():
    layout, likelihood, trials = parts(ddm(CELLS), small_cells(3, 2, 60))
    sampler = exact_sampler(layout, likelihood, trials, "rt")
    edges = TimeProfiler(likelihood, layout, find_time_intercepts(likelihood.cells, layout, trials))
    return edges.scan(sampler.posterior.at(np.zeros(layout.size)).values, np.full(6, 0.005))


def test_proposals_follow_their_stated_density_also_beyond_the_grid(profiles):
    proposal, rng = Proposal(profiles), np.random.default_rng(0)
    draws = np.array([proposal.draw(rng) for _ in range(20_000)])
    grid = np.linspace(-30, 30, 6001)
    masses = np.exp([proposal.log_density(np.full(6, x)) for x in grid]) * 0.01
    counted = np.array([((draws > -30) & (draws < x)).mean(0) for x in grid[::50]])
    np.testing.assert_allclose(counted, (masses.cumsum(0) - masses / 2)[::50], atol=0.015)
    far = ((draws > 10) & (draws < 30)).mean()
    assert far == pytest.approx(masses[grid > 10].sum(0).mean(), rel=0.2)


def test_a_stand_in_has_the_gradient_of_its_value(profiles):
    stand_in, x = profiles.stand_ins(2, np.random.default_rng(0))[0], profiles.unknowns * 1.01
    steps = 1e-8 * np.eye(len(x))
    differences = [(stand_in(x + d)[0] - stand_in(x - d)[0]) / 2e-8 for d in steps]
    np.testing.assert_allclose(stand_in(x)[1], differences, rtol=1e-4, atol=1e-3)


def test_blunting_caps_a_trial_at_its_edge_and_keeps_the_value():
    model = ddm({"v": 1.0, "a": 0.8, "t": "1", "sz": 0.999}, outliers=0.001)
    _, likelihood, trials = parts(model, simulated_study(1, 20))
    edge = np.array([trials.rt.min() - 1e-5])
    (value, slope), (same, blunt) = likelihood(edge), likelihood.blunted()(edge)
    assert same == value
    assert abs(slope) > 10 * STEEPEST
    assert abs(blunt) == pytest.approx(STEEPEST, rel=0.2)
