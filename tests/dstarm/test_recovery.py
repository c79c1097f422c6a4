"""Simulations with known truth, through the public `fit`."""

import numpy as np
import pandas as pd
import pytest

import emgdecomp
from benchmarks import dstarm_data as data
from emgdecomp import wfpt
from emgdecomp.inference.dstarm import intervals
from emgdecomp.inference.model_files import load_model
from emgdecomp.posterior import tables

QUICK = {"resamples": 0, "traditional": []}


def fit(trials, model, seed=0, **settings):
    return emgdecomp.fit(trials, model | QUICK | settings, seed=seed, jobs=1)


def values(fitted, parameter, method="dstarm"):
    table = fitted.tables["estimates"]
    return table.estimate[(table.parameter == parameter) & (table.method == method)].to_numpy()


@pytest.mark.parametrize("shape", data.SHAPES)
def test_the_papers_simulation_is_recovered_whatever_the_shape(shape):
    trials = data.paper_trials(shape, 40_000, np.random.default_rng(0))
    fitted = fit(trials, data.PAPER_MODEL, traditional=["qml", *["ml"] * (shape == "uniform")])
    assert fitted.reliable
    assert values(fitted, "a") == pytest.approx(0.8, rel=0.02)
    assert values(fitted, "v") == pytest.approx(data.PAPER_DRIFTS, rel=0.05, abs=0.05)
    assert values(fitted, "t") == pytest.approx(data.nondecision_mean(shape), abs=0.005)
    density = fitted.tables["nondecision"]
    truth = data.nondecision_cdf(shape, density.time + 0.005)
    assert abs(density.density.cumsum() * 0.01 - truth).max() < 0.05
    if shape == "uniform":
        for method in ("ml", "qml"):
            found = [values(fitted, name, method)[0] for name in ("a", "t", "st")]
            assert found == pytest.approx([0.8, 0.3, 0.1], rel=0.02)
    else:
        assert values(fitted, "a", "qml") > 0.8 * 1.05


def test_the_default_bound_is_unbiased_where_the_published_one_is_not():
    rng = np.random.default_rng(0)
    trials = pd.concat(data.study_trials(data.STUDY, "skewed", 76, rng, str(k)) for k in range(12))
    pooled = fit(trials, data.STUDY_MODEL)
    assert values(pooled, "a").mean() == pytest.approx(data.STUDY["a"].mean(), rel=0.05)
    assert values(pooled, "t").mean() == pytest.approx(data.STUDY["t"].mean(), abs=0.015)
    few = trials[trials.participant.isin(["0", "1", "2"])]
    published = fit(few, data.STUDY_MODEL, variance_bound="cells")
    assert values(published, "a").mean() < 0.9 * data.STUDY["a"].mean()


def test_seeds_reach_one_optimum():
    trials = data.paper_trials("bimodal", 1000, np.random.default_rng(1))
    first, second = (fit(trials, data.PAPER_MODEL, seed).tables["estimates"] for seed in (1, 2))
    assert first.estimate.to_numpy() == pytest.approx(second.estimate.to_numpy(), abs=0.005)


def test_the_bootstrap_spreads_like_the_estimates_of_new_samples():
    rng = np.random.default_rng(2)
    model = {"kind": "dstarm", "formulas": {"v": "0 + C(level)", "a": "1", "sv": 0.8, "sz": 0.25}}
    trials = pd.concat(data.paper_trials("skewed", 300, rng, participant=str(k)) for k in range(25))
    repeated = fit(trials, model, restarts=2)
    resampled = fit(trials[trials.participant.isin(["0", "1", "2"])], model, resamples=40)
    own = tables.participants(resampled)
    for name in ("a", "t"):
        ratio = own.sd[own.parameter == name].mean() / values(repeated, name).std(ddof=1)
        assert 0.6 < ratio < 1.5


def test_slow_tasks_are_fitted_as_well_as_fast_ones():
    trials = data.paper_trials("skewed", 5000, np.random.default_rng(3))
    fitted = fit(trials.assign(rt=9 * trials.rt), data.PAPER_MODEL)
    assert values(fitted, "a") == pytest.approx(3 * 0.8, rel=0.04)
    assert values(fitted, "t") == pytest.approx(9 * 0.35, rel=0.03)
    assert fitted.tables["nondecision"].density.sum() * 0.01 == pytest.approx(1, abs=1e-5)


def test_each_hand_can_have_its_own_nondecision_time():
    trials = data.study_trials(data.STUDY, "uniform", 3000, np.random.default_rng(4))
    trials["rt"] += 0.04 * (trials.response == "left")
    model = {"kind": "dstarm", "formulas": data.STUDY_MODEL["formulas"] | {"t": "0 + sat:response"}}
    cells = tables.cells(fit(trials, model)).query("parameter == 't'")
    found = cells.set_index(["sat", "response"])["mean"].sort_index()
    assert found.to_numpy() == pytest.approx([0.37, 0.33, 0.33, 0.29], abs=0.012)


def simulate(design, v, a, z, t, rng):
    decision, correct = wfpt.simulate(v, a, z, 0, 0.8, 0.2, size=len(design), seed=rng)
    rt = decision + t + rng.gamma(2, 0.03, len(design))
    return design.assign(participant="1", correct=correct, rt=rt)


def test_choice_bias_design_tells_a_shift_in_start_point_from_one_in_drift():
    rng = np.random.default_rng(5)
    cue, payoff = rng.integers(-1, 2, 60_000), rng.random(60_000) < 0.5
    design = pd.DataFrame(
        {
            "cue": np.array(["neutral", "valid", "invalid"])[cue],
            "bias": np.where(payoff, "payoff", "likelihood"),
        }
    )
    trials = simulate(design, 1.5 + 0.5 * cue * payoff, 1.1, 0.5 + 0.1 * cue * ~payoff, 0.3, rng)
    model = shipped("dstarm-choice-bias")
    slopes = tables.coefficients(fit(trials, model)).query("term.str.contains('cue')")
    assert slopes["mean"].to_numpy() == pytest.approx([0, 0.5, 0.405, 0], abs=0.1)


def test_post_error_design_finds_slowing_that_is_not_caution():
    rng = np.random.default_rng(6)
    n = 30_000
    word = rng.random(n) < 0.5
    frequency = np.where(word, rng.integers(1, 7, n), 0)
    design = pd.DataFrame({"frequency": frequency, "stimulus": np.where(word, "word", "nonword")})
    trials = simulate(design, 0.8 + 0.2 * frequency, 1.1, 0.5, 0.3, rng)
    trials["response"] = np.where(trials.correct == word, "word", "nonword")
    trials["rt"] += 0.08 * ~trials.correct.shift(fill_value=True)
    model = shipped("dstarm-post-error")
    model["formulas"] |= {"sv": 0.8, "sz": 0.2}
    fitted = fit(trials.assign(trial=range(1, n + 1)), model, restarts=2)
    effects = tables.effects(fitted).query("effect == 'previous_correct' and within == ''")
    assert effects.set_index("parameter")["mean"]["t"] == pytest.approx(-0.08, abs=0.03)
    assert effects.set_index("parameter")["mean"]["a"] == pytest.approx(0, abs=0.12)


def test_task_switching_design_gives_each_transition_a_model():
    rng = np.random.default_rng(7)
    design = pd.DataFrame({"transition": np.repeat(["pure", "repeat", "switch"], 3000)})
    a = np.repeat([0.9, 1.2, 1.6], 3000)
    fitted = fit(simulate(design, 1.5, a, 0.5, 0.3, rng), shipped("dstarm-task-switching"))
    assert values(fitted, "a") == pytest.approx([0.9, 1.2, 1.6], rel=0.2)
    assert "barely identifies a" in fitted.info["cautions"][0]


def test_weak_identification_is_reported():
    rng = np.random.default_rng(8)
    design = pd.DataFrame({"participant": np.repeat(["1", "2", "3"], 300)})
    trials = simulate(design, 1.5, 0.5, 0.5, rng.uniform(0.1, 1, 900), rng).assign(**design)
    model = {"kind": "dstarm", "formulas": {"v": "1", "a": "1", "sv": 0.8}}
    for resamples in (0, 39):
        cautions = fit(trials, model, resamples=resamples).info["cautions"]
        assert any("only weakly" in text for text in cautions)


def test_a_boundary_that_noise_has_inflated_is_reported():
    trials = data.paper_trials("bimodal", 300, np.random.default_rng(0), a=0.4)
    fitted = fit(trials, data.PAPER_MODEL)
    assert values(fitted, "a") > 0.6
    assert any("No non-decision density reproduces" in text for text in fitted.info["cautions"])


@pytest.mark.parametrize("a", [0.4, 0.8])
def test_a_boundary_too_small_to_be_found_is_told_from_one_that_is_found(a):
    rng = np.random.default_rng(0)
    trials = pd.concat(data.paper_trials("skewed", 300, rng, a, str(k)) for k in range(4))
    fitted = fit(trials, data.PAPER_MODEL, restarts=6)
    assert (values(fitted, "a").mean() > 1.3 * a) == (a == 0.4) != fitted.reliable
    assert a == 0.8 or "cannot identify so small an a" in fitted.info["cautions"][0]
    assert "sz at 0" in fitted.info["notes"][-1]


def test_few_trials_with_a_small_boundary_do_not_end_in_an_instant_decision():
    """The seeds are of participants whom noise sends there without the penalty."""
    trials = pd.concat(map(data.small_boundary_trials, [18, 104]))
    published = fit(trials, data.STUDY_MODEL, penalise_variability=False)
    assert values(published, "v")[2::3].min() > 3 * 3.2
    fitted = fit(trials, data.STUDY_MODEL)
    assert values(fitted, "v")[2::3].max() < 2.5 * 3.2
    assert values(fitted, "t").mean() - 0.3 < 0.7 * (values(published, "t").mean() - 0.3)


def test_a_covariate_with_few_values_divides_conditions_and_has_a_slope():
    trials = data.paper_trials("skewed", 3000, np.random.default_rng(0))
    trials["drift"] = data.PAPER_DRIFTS[trials.level.astype(int) - 1]
    model = {"kind": "dstarm", "formulas": {"v": "center(drift)", "a": "1", "sv": 0.8, "sz": 0.25}}
    slope = tables.effects(fit(trials, model)).query("effect == 'drift'")
    assert slope["mean"].item() == pytest.approx(1, abs=0.08)


def shipped(name):
    return load_model(name).model_dump()


def test_an_sz_that_resamples_cannot_tell_from_zero_gets_the_whole_range():
    rng = np.random.default_rng(0)
    draws = np.column_stack([rng.normal(0.1, 0.1, 240).clip(0), rng.normal(0.5, 0.03, 240)])
    opened = intervals.open_unresolved(draws, np.array([0.4, 0.4]))
    np.testing.assert_array_equal(opened[0], draws[0])
    np.testing.assert_array_equal(opened[:, 1], draws[:, 1])
    assert intervals.bootstrap_interval(opened)[1:, 0] == pytest.approx([0.02, 0.78], abs=0.005)
