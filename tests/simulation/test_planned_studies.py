"""A planned study's trials have the truth that was asked for."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import emgdecomp
from emgdecomp.inference.model_files import parse_model
from emgdecomp.inference.regression.estimates import population_keys
from emgdecomp.simulation.planning.studies import Experiment, StudySimulator
from emgdecomp.simulation.planning.summaries import power_table, studies_table

FORCE = {"force": ["low", "high"]}


def draw(model, values, size, factors=FORCE, groups=(), **losses):
    coding = {"force": {"low": -0.5, "high": 0.5}}
    experiment = Experiment(
        parse_model(model | {"coding": coding}), "rt", factors, dict(groups), **losses
    )
    simulator = StudySimulator(experiment, *size)
    truth = dict(zip(population_keys(simulator.layout), values, strict=True))
    return simulator.draw(truth, np.random.default_rng(0))[0]


def test_effects_vary_between_participants_and_correlate_as_asked():
    formula = "1 + force + group + (1 + force | participant)"
    model = {"kind": "lmm", "formulas": {"mean": formula}}
    values = [-1, 0.1, 0.3, 0.2, 0.05, 0.6, 1e-6]
    table = draw(model, values, (1000, 12), groups={"group": ["a", "b"]})
    assert table.groupby(["participant", "force", "stimulus"]).size().eq(3).all()
    logs = np.log(table.pivot_table("rt", ["group", "participant"], "force"))
    effect, level = logs.high - logs.low, logs.mean(axis=1)
    assert [effect.mean(), effect.std()] == pytest.approx([0.1, 0.05], abs=0.005)
    assert level["b"].mean() - level["a"].mean() == pytest.approx(0.3, abs=0.04)
    assert level["a"].corr(effect["a"]) == pytest.approx(0.6, abs=0.08)


def test_trials_are_lost_to_the_deadline_and_at_random():
    model = {"kind": "lmm", "formulas": {"mean": "1"}}
    table = draw(model, [-1, 0.3], (4, 5000), deadline=0.45, lost=0.2)
    late = stats.norm.sf(np.log(0.45), -1, 0.3)
    shares = table.excluded.value_counts(normalize=True)
    assert list(shares[["no response", "lost"]]) == pytest.approx(
        [late, 0.2 * (1 - late)], abs=0.01
    )
    assert table.rt.max() <= 0.45
    assert table.rt.isna().equals(table.excluded != "")


@pytest.mark.parametrize("z", [0.5, 0.65])
def test_accuracy_follows_the_closed_form_with_a_bias_and_contaminants(z):
    model = {"kind": "ddm", "formulas": {"v": "1", "a": 1.2, "t": 0.3, "z": z}}
    table = draw(model, [1.5, 0.2], (2, 20_000))
    assert table.correct.astype(bool).equals(table.stimulus == table.response)
    for side, start in ("right", z), ("left", 1 - z):
        accuracy = np.expm1(-2 * 1.5 * 1.2 * start) / np.expm1(-2 * 1.5 * 1.2)
        found = table.correct[table.stimulus == side].mean()
        assert found == pytest.approx(0.8 * accuracy + 0.1, abs=0.01)


def test_power_counts_the_true_side_only_and_a_failure_against_it():
    def study(number, low, high, null=False):
        row = {"parameter": "p", "term": "x", "truth": 1.0 - null, "mean": (low + high) / 2}
        labels = {"participants": 2, "trials": 10, "null": null, "study": number}
        return labels | {"rows": [row | {"hdi_low": low, "hdi_high": high}]}

    failed = {"participants": 2, "trials": 10, "null": False, "study": 4, "failure": "no"}
    studies = [study(1, 0.5, 2), study(2, -2, -1), study(3, -1, 2), failed]
    [row] = power_table(studies_table(studies, {("p", "x"): 1.0}), [("p", "x")]).itertuples()
    assert (row.power, row.false_positive_rate) == pytest.approx((1 / 4, 1 / 3))
    wilson = stats.binomtest(1, 4).proportion_ci(2 * stats.norm.cdf(1) - 1, "wilson")
    assert row.power_mc_error == pytest.approx((wilson.high - wilson.low) / 2)
    studies += [study(1, 0.5, 2, null=True), study(2, -1, 2, null=True)]
    [row] = power_table(studies_table(studies, {("p", "x"): 1.0}), [("p", "x")]).itertuples()
    assert (row.power, row.false_positive_rate) == (1 / 4, 1 / 2)


CONDITIONS = pd.DataFrame(
    {"force": ["low", "mid", "high"], "v": 2, "a": 1, "t": [0.3, 0.32, 0.34], "t_sd": 0.03}
)


def test_simulate_gives_an_effect_its_own_spread():
    made = emgdecomp.simulate(CONDITIONS.assign(t_force_sd=0.02), participants=2000, trials=1)
    t = made.truth.pivot_table("t", "participant", "force")
    assert made.factors == ["force"]
    for effect, mean in (t.mid - t.low, 0.02), (t.high - t.low, 0.04):
        assert [effect.mean(), effect.std()] == pytest.approx([mean, 0.02], abs=0.0015)
    assert t.mean(axis=1).std() == pytest.approx(0.03, abs=0.0015)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"t_forse_sd": 0.02}, "Did you mean 't_force_sd'"),
        ({"t_force_sd": [0.02, 0.02, 0.01]}, "same spread"),
        ({"mt_force_sd": 0.02}, "needs a column 'mt'"),
        ({"group": ["a", "b", "c"], "t_group_sd": 0.02}, "one level of 'group'"),
    ],
)
def test_simulate_refuses_a_spread_that_has_no_effect(columns, message):
    with pytest.raises(emgdecomp.InputError, match=message):
        emgdecomp.simulate(CONDITIONS.assign(**columns), participants=3, trials=6)
