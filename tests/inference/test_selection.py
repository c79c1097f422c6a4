"""Fits of tables that have lost trials by their time, or hold trials that are no decisions."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logsumexp

from emgdecomp import wfpt
from emgdecomp.errors import InputError
from emgdecomp.inference.fitting import fit
from emgdecomp.inference.verdict import verdict
from emgdecomp.posterior import criteria, tables
from emgdecomp.posterior.comparison import compare
from emgdecomp.trials.table import load_trials
from tests.inference.studies import ddm, parts, simulated_study
from tests.trials.simulated import choices, with_guesses

EACH = dict.fromkeys("vat", "1 + (1 | participant)")
ALIKE = dict.fromkeys("vat", "1")


def fitted(table, formulas=ALIKE, **keys):
    return fit(load_trials(table), ddm(formulas, **keys))


def assert_holds(found, term="Intercept", **truth):
    """Each truth is a value and the largest sd with which it may be found."""
    assert found.converged
    table = tables.coefficients(found).set_index(["parameter", "term"])
    for name, (value, widest) in truth.items():
        assert table.sd[name, term] < widest
        assert table["mean"][name, term] == pytest.approx(value, abs=3 * table.sd[name, term])


def test_the_posterior_within_a_window_matches_integration_on_a_grid():
    table = choices(1, 150, v=1.5, a=1.3, t=0.3).drop(columns="condition")
    table = table[table.rt.between(0.38, 0.9)]
    found = fitted(table, {"v": 1.5, "a": "1", "t": "1"}, outliers=0, sampler={"draws": 3000})
    inside = found.trials[found.trials.inside_window]
    a, t = np.meshgrid(np.linspace(0.7, 3.2, 80), np.linspace(0.02, inside.rt.min(), 90))
    nodes, weights = np.polynomial.legendre.leggauss(60)
    window = 0
    for response, correct in ("correct", True), ("error", False):
        first, last = inside[[f"{response}_from", f"{response}_to"]].iloc[0]
        times = first + (last - first) * (nodes + 1) / 2
        density = np.exp(wfpt.logpdf(times, correct, 1.5, a[..., None], 0.5, t[..., None]))
        window += density @ weights * (last - first) / 2
    logp = wfpt.logpdf(inside.rt, inside.correct, 1.5, a[..., None], 0.5, t[..., None]).sum(-1)
    logp -= len(inside) * np.log(window)
    logp += stats.gamma(4, scale=0.375).logpdf(a) + stats.gamma(4, scale=0.1).logpdf(t)
    logp -= 0.3 * np.log(0.02 + np.maximum(inside.error_from.iloc[0] - t, 0))
    logp -= (np.maximum(0.06 - t, 0) / 0.015) ** 2 / 2
    mass = np.exp(logp - logsumexp(logp))
    for name, grid in ("a", a), ("t", t):
        mean = (mass * grid).sum()
        sd = np.sqrt((mass * (grid - mean) ** 2).sum())
        assert found.draws(name).mean() == pytest.approx(mean, abs=0.12 * sd)
        assert found.draws(name).std() == pytest.approx(sd, rel=0.1)


def test_the_gradient_and_the_pointwise_values_agree_with_the_total():
    formulas = {"v": "1 + contrast", "a": "0 + sat", "z": "1", "t": "1 + center(mt)", "st": "1"}
    trials = simulated_study(2, 200)
    layout, likelihood, _ = parts(ddm(formulas), trials[trials.rt < 1], windows=True)
    values = {"v": [0.5, 10], "a": [1.4, 1], "z": [0.3], "t": [0.27, 0.5], "st": [0.1]}
    values["outliers"] = [0.05]
    x = layout.pack({name: np.array([[value]]) for name, value in values.items()})[0, 0]
    total, gradient = likelihood(x)
    steps = 1e-6 * np.eye(len(x))
    slopes = [(likelihood(x + step)[0] - likelihood(x - step)[0]) / 2e-6 for step in steps]
    np.testing.assert_allclose(gradient, slopes, rtol=0.01, atol=0.5)
    priors = np.zeros((len(likelihood.count), 9))
    likelihood.time_priors.add_to(priors, likelihood.cells.parameters(x)[0])
    assert likelihood.pointwise(x[None]).sum() + priors[:, -1].sum() == pytest.approx(total)


def test_a_t_beyond_every_trial_gains_nothing_from_its_empty_window():
    layout, likelihood, _ = parts(ddm(ALIKE), simulated_study(2, 100), windows=True)
    values = {"v": [1.5], "a": [1.2], "t": [9.0], "outliers": [1e-200]}
    x = layout.pack({name: np.array([[value]]) for name, value in values.items()})[0, 0]
    assert likelihood.pointwise(x[None]).max() < -20


def test_a_slow_tail_that_was_cut_off_is_allowed_for():
    table = choices(4, 1000, v=1.24, a=2.2, t=0.45)
    table = table[table.rt < 1.5]
    found = fitted(table)
    assert_holds(found, v=(1.24, 0.07), a=(2.2, 0.07), t=(0.45, 0.012))
    assert found.reliable
    pooled = found.tables["quantiles"].query("participant == '' and correct")
    seen, predicted = (
        pooled.time[pooled.source == x].to_numpy() for x in ("observed", "posterior")
    )
    np.testing.assert_allclose(predicted, seen, atol=0.02)

    plain = fitted(table, truncation=False)
    assert plain.draws("v").mean() > 1.6
    fits = {"windows": found, "plain": plain}
    assert compare(fits).variants.query("parameter == 'v'")["shift"].iloc[1] > 2
    with pytest.raises(InputError, match="truncation"):
        criteria.refuse_unlike(
            {name: ("rt", criteria.fingerprint(x)[0]) for name, x in fits.items()}
        )


def test_a_deadline_in_one_condition_makes_no_effect_and_any_model_has_its_windows():
    table = choices(6, 600, v=1.2, a=1.3, t=0.3)
    table = table.drop(columns="correct")
    table.loc[(table.condition == "b") & (table.rt > 0.9), ["rt", "response"]] = None
    found, null = fitted(table, dict.fromkeys("vat", "1 + condition")), fitted(table)
    assert_holds(found, "condition[b]", v=(0, 0.08), a=(0, 0.04), t=(0, 0.004))
    assert found.tables["windows"].equals(null.tables["windows"])
    assert abs(compare({"effects": found, "null": null}).table.elpd_loo_difference).max() < 6


def test_the_fastest_trials_may_be_gone():
    table = choices(4, 800, v=1.0, a=1.2, t=0.35)
    table = table[table.rt.groupby(table.participant).rank(pct=True) > 0.15]
    assert_holds(fitted(table), v=(1, 0.06), a=(1.2, 0.03), t=(0.35, 0.05))


def test_a_cut_on_rt_is_allowed_for_in_a_fit_of_pmt():
    table = choices(4, 1500, v=1.2, a=1.5, t=0.25).rename(columns={"rt": "pmt"})
    table["rt"] = table.pmt + np.random.default_rng(1).lognormal(np.log(0.12), 0.3, len(table))
    found = fit(load_trials(table[table.rt < 1]), ddm(ALIKE), "pmt")
    assert_holds(found, v=(1.2, 0.06), a=(1.5, 0.04), t=(0.25, 0.005))


@pytest.mark.parametrize("truncation", [True, False])
def test_many_guesses_do_not_decide_t_and_make_the_fit_unreliable(truncation):
    table, _ = with_guesses(choices(4, 300, v=2.5, a=1.1, t=0.5), 0.3)
    found = fitted(table, EACH, truncation=truncation)
    assert_holds(found, t=(0.5, 0.02))
    if truncation:
        assert_holds(found, v=(2.5, 0.4), a=(1.1, 0.15))
    assert "guesses or lapses" in " ".join(found.info["cautions"])
    assert not found.reliable


@pytest.mark.parametrize("truncation", [True, False])
def test_one_stray_slow_trial_does_not_move_v(truncation):
    table, rng = choices(1, 1500, v=2, a=1.3, t=0.3), np.random.default_rng(0)
    lapses = rng.choice(len(table), 60, replace=False)
    table.loc[lapses, "rt"] = rng.uniform(0.3, 2, 60)
    table.loc[lapses, "response"] = rng.choice(["left", "right"], 60)
    table = table.drop(columns="correct")
    without = fitted(table, truncation=truncation).draws("v")
    table.loc[0, "rt"] = 18.0
    moved = fitted(table, truncation=truncation).draws("v").mean() - without.mean()
    assert abs(moved) < 0.5 * without.std()


def test_no_participants_t_is_negative():
    """One participant's times are shifted so far that the best `t` for them would be below 0."""
    table = choices(4, 300, v=1, a=2.5, t=0.3)
    table.loc[table.participant == "S0", "rt"] -= 0.42
    found = fitted(table[table.rt > 0], EACH, sampler={"draws": 300, "max_draws": 300})
    own = found.values_at("t", pd.DataFrame({"participant": ["S0", "S1"]}), with_groups=True)
    assert 0 < own[..., 0].min() < own[..., 0].mean() < 0.08
    assert own[..., 1].mean() == pytest.approx(0.3, abs=0.07)


def test_a_large_clean_table_whose_contaminants_vanish_is_fitted():
    rt, correct = wfpt.simulate(1, 2, 0.5, 0.35, size=20_000, seed=1)
    table = pd.DataFrame({"participant": "S1", "rt": rt, "correct": correct})
    found = fitted(table, truncation=False, sampler={"draws": 300})
    assert_holds(found, v=(1, 0.02), a=(2, 0.02), t=(0.35, 0.004))


@pytest.mark.parametrize(("participants", "trials"), [(1, 16), (1, 5), (12, 2), (6, 12)])
def test_too_few_trials_are_fitted_and_marked(participants, trials):
    table = choices(participants, trials, v=2, a=1.2, t=0.3).drop(columns="trial")
    found = fitted(table, EACH, sampler={"draws": 100, "max_draws": 100})
    assert "too few trials" in " ".join(found.info["cautions"])


def test_a_systematic_misfit_makes_the_fit_unreliable():
    table = choices(4, 500, v=2, a=1.2, t=0.3)
    table.loc[~table.correct, "rt"] += 0.4
    table.loc[table.trial % 2 == 0, "rt"] += 0.5
    found = fitted(table)
    assert found.converged
    assert "misses the data" in " ".join(found.info["cautions"])


def test_times_rounded_to_a_screens_frames_are_no_misfit():
    table = choices(4, 1000, v=4, a=0.9, t=0.3, st=0.1)
    found = fitted(table.assign(rt=np.round(60 * table.rt) / 60), EACH | {"st": "1"})
    assert found.reliable


def test_contaminants_do_not_take_the_errors_of_a_real_conflict_task(shared):
    trials = load_trials(shared / "data/ulrich2015/simon.txt", columns={"error": "Error"})
    found = fit(trials, ddm(EACH))
    assert found.converged
    assert found.draws("outliers").mean() < 0.03  # 6% of the responses are errors


def test_a_participant_about_whom_the_chains_disagree_makes_the_fit_unreliable():
    found = fitted(choices(4, 100, v=2, a=1.2, t=0.3), EACH)
    assert found.reliable
    found.draws("t_by_participant")[0, :, 2] += 0.05
    (caution,) = verdict(found)["cautions"]
    assert "about t of S2:" in caution
