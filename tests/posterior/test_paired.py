"""The interval of PMT minus RT, against tests of each participant's own difference."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import emgdecomp
from emgdecomp.simulation.trials import simulate_trials


def timed(participants, trials, seed=0):
    """People differ much in PMT, and little in MT, which is longer in condition b."""
    rng = np.random.default_rng(seed)
    who = np.repeat(np.arange(participants), trials)
    table = pd.DataFrame({"participant": who, "condition": np.resize(["a", "b"], len(who))})
    table["trial"] = table.groupby("participant").cumcount() + 1
    table["group"] = np.where(who < participants // 3, "few", "many")
    table["stimulus"] = np.resize(["left", "left", "right", "right"], len(who))
    v, a, t, mt = rng.standard_normal((4, participants))[:, who]
    truth = {"v": 2.5 + 0.6 * v, "a": 1.2 + 0.15 * a, "t": 0.3 + 0.04 * t}
    table = simulate_trials(table.assign(**truth), rng).drop(columns=list(truth))
    motor = 0.1 + 0.03 * (table.condition == "b") + 0.01 * mt
    return table.assign(pmt=table.rt, rt=table.rt + motor), motor


def difference(table, kind, formulas, **keys):
    model = {"kind": kind, "formulas": formulas, **keys}
    fits = {o: emgdecomp.fit(table, model, outcome=o, jobs=1) for o in ("rt", "pmt")}
    found = emgdecomp.compare(fits).table.query("within == ''").set_index(["parameter", "effect"])
    return found.rename(columns=lambda name: name.replace("pmt_minus_rt_", ""))


def assert_like(row, test):
    low, high = test.confidence_interval()
    assert row.hdi_high - row.hdi_low == pytest.approx(high - low, rel=0.2)
    assert row["mean"] == pytest.approx((low + high) / 2, abs=0.15 * (high - low))


def test_a_diffusions_differences_are_as_precise_as_the_motor_times_themselves():
    table, motor = timed(10, 200)
    formulas = dict.fromkeys("va", "1 + (1 | participant)") | {
        "t": "0 + condition + (1 | participant)"
    }
    found = difference(table, "ddm", formulas)
    assert set(found.difference_assumes) == {"paired participants"}
    each = -motor.groupby(table.participant).mean()
    assert_like(found.loc["t", "(mean)"], stats.ttest_1samp(each, 0))
    # A shift in time changes nothing else, and the intervals must show that sharply.
    for key, truth in {("v", "(mean)"): 0, ("a", "(mean)"): 0, ("t", "condition"): -0.03}.items():
        row = found.loc[key]
        assert row.sd < 0.25 * np.hypot(row.rt_sd, row.pmt_sd)
        assert row["mean"] == pytest.approx(truth, abs=4 * row.sd)


def test_a_mixed_models_group_difference_is_welchs():
    table, _ = timed(15, 120)
    found = difference(table, "lmm", {"mean": "1 + group + (1 | participant)"}, trials="all")
    logs = np.log(table[["rt", "pmt"]]).groupby([table.group, table.participant]).mean()
    typical = np.exp(logs.groupby("group").transform("mean"))
    each = typical * (1 + logs - logs.groupby("group").transform("mean"))
    each = each.pmt - each.rt
    assert_like(found.loc["mean", "group"], stats.ttest_ind(each.many, each.few, equal_var=False))


def test_with_one_participant_the_trials_are_paired():
    table, _ = timed(1, 400)
    table["rt"] += np.random.default_rng(1).normal(0, 0.02, len(table))
    found = difference(table, "lmm", {"mean": "1"}, trials="all")
    assert set(found.difference_assumes) == {"paired trials"}
    logs = np.log(table[["rt", "pmt"]])
    each = np.exp(logs.mean()) * (1 + logs - logs.mean())
    assert_like(found.loc["mean", "(mean)"], stats.ttest_rel(each.pmt, each.rt))
