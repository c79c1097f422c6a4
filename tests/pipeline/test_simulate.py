import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import emgdecomp
from emgdecomp.cli import main

ONE = pd.DataFrame({"v": [1.5], "a": 1.2, "t": 0.3})


def test_accuracy_and_mean_times_are_those_of_the_closed_forms():
    trials = emgdecomp.simulate(ONE.assign(mt=0.1), participants=1, trials=40_000).trials
    assert trials.correct.mean() == pytest.approx(1 / (1 + np.exp(-1.5 * 1.2)), abs=0.006)
    assert trials.pmt.mean() == pytest.approx(0.3 + 0.6 / 1.5 * np.tanh(1.5 * 0.6), abs=0.004)
    assert trials.mt.mean() == pytest.approx(0.1, abs=0.0003)
    np.testing.assert_allclose(trials.pmt + trials.mt, trials.rt)


def test_participants_spread_as_asked():
    truth = emgdecomp.simulate(ONE.assign(t_sd=0.02), participants=2000, trials=1).truth
    assert truth.t.std() == pytest.approx(0.02, rel=0.06)
    assert set(truth.v) == {1.5}


def test_named_participants_keep_their_own_parameters():
    given = pd.DataFrame({"participant": ["01", "1"], "v": 1, "a": 0.1, "t": [0.2, 2.0]})
    fastest = emgdecomp.simulate(given, trials=50).trials.groupby("participant").rt.min()
    assert fastest.to_dict() == pytest.approx({"01": 0.2, "1": 2.0}, abs=0.01)


@given(st.integers(1, 5), st.integers(1, 60), st.integers(0, 99))
def test_conditions_and_sides_are_as_balanced_as_the_count_allows(conditions, trials, seed):
    parameters = ONE.merge(pd.DataFrame({"level": range(conditions)}), how="cross")
    table = emgdecomp.simulate(parameters, participants=2, trials=trials, seed=seed).trials
    counts = table.value_counts(["participant", "level", "stimulus"])
    assert counts.sum() == 2 * trials
    assert counts.max() - counts.min() <= 1


def test_the_seed_decides_the_table(tmp_path):
    for name, seed in ("a", "1"), ("b", "1"), ("c", "2"):
        assert main(["simulate", "trials", "--out", f"{tmp_path}/{name}.csv", "--seed", seed]) == 0
    a, b, c = ((tmp_path / f"{name}.csv").read_bytes() for name in "abc")
    assert a == b != c


def test_a_run_finds_the_trials_that_were_simulated(finished):
    found, true = (pd.read_csv(finished / f"{name}/trials.csv") for name in ("results", "truth"))
    labels = ["participant", "trial", "sat", "force", "stimulus", "response", "correct"]
    pd.testing.assert_frame_equal(found[labels], true[labels])
    np.testing.assert_allclose(found.rt, true.rt, atol=0.5 / 2048)
    assert (found.pmt - true.pmt).abs().median() < 0.002


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("v,a\n1,1", "no column 't'"),
        ("v,a,t\n1,1,300", "row 2: t is in seconds"),
        ("v,a,t,z,sz\n1,1,0.3,0.8,0.5", "row 2: z - sz/2"),
        ("v,a,t\n1,1,0.3\n2,1,0.3", "row 3: an earlier row has the same condition"),
        ("v,a,t,ter_sd\n1,1,0.3,0.1", "Did you mean 't_sd'"),
        ("v,a,t,a_sd\n1,1,0.3,5", "drew impossible parameters"),
        ("v,a,t,mt,caught\n1,1,0.3,0.1,0.5", "no column 'correction_time'"),
        ("v,a,t,amplitude,tau\n1,1,0.3,0.1,0.1", "no column 'congruency'"),
    ],
)
def test_impossible_parameters_are_refused(tmp_path, text, message):
    (tmp_path / "given.csv").write_text(text, encoding="utf-8")
    with pytest.raises(emgdecomp.InputError, match=message):
        emgdecomp.simulate(tmp_path / "given.csv")


def test_a_simulation_never_replaces_other_files(study):
    with pytest.raises(emgdecomp.InputError, match="not from this simulation"):
        emgdecomp.demo(study.parent)
    with pytest.raises(emgdecomp.InputError, match="was not simulated"):
        emgdecomp.simulate(out=study.parent / "codes.csv")


def test_a_simulation_past_the_limit_is_refused():
    with pytest.raises(emgdecomp.InputError, match="at most 2,000,000"):
        emgdecomp.simulate(participants=10**6, trials=10**6)


def test_wrong_first_bursts_are_caught_as_asked():
    given = ONE.assign(mt=0.1, caught=0.7, correction_time=0.15)
    trials = emgdecomp.simulate(given, participants=1, trials=40_000).trials
    wrong = 1 / (1 + np.exp(1.5 * 1.2))
    assert trials.partial_error.mean() == pytest.approx(0.7 * wrong, abs=0.005)
    assert 1 - trials.correct.mean() == pytest.approx(0.3 * wrong, abs=0.003)
    delays = (trials.pmt - trials.first_onset).groupby(trials.partial_error).mean()
    assert delays.tolist() == pytest.approx([0, 0.15], abs=0.002)


def test_groups_have_participants_of_their_own_and_sessions_follow_one_another():
    parts = pd.DataFrame({"group": ["a", "a", "b", "b"], "session": [10, 2, 10, 2]})
    trials = emgdecomp.simulate(ONE.merge(parts, how="cross"), participants=5, trials=8).trials
    people = trials.groupby("participant")
    assert people.group.sum().tolist() == ["a" * 8] * 3 + ["b" * 8] * 2
    assert people.session.agg(tuple).unique().tolist() == [("2",) * 4 + ("10",) * 4]
