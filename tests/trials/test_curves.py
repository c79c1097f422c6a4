"""Delta plots, binned accuracy and their intervals, against plain computations and known truth."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from emgdecomp.trials.congruency import Congruency, recognise_congruency
from emgdecomp.trials.curves import QUANTILES, Accuracy, Delta, as_incorrect_activation
from emgdecomp.trials.intervals import mean_interval, rate_interval

CONFLICT = Congruency("cue", "same", "other")


def trials_of(n, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "participant": rng.choice(["a", "b", "c"], n),
            "session": rng.choice(["1", "2"], n),
            "cue": rng.choice(["same", "other", "neutral"], n),
            "rt": np.where(rng.random(n) < 0.05, np.nan, rng.lognormal(-1, 0.3, n).round(2)),
            "correct": rng.random(n) < 0.8,
        }
    )


@settings(max_examples=10)
@given(st.integers(300, 600), st.integers(0, 99))
def test_a_delta_plot_is_the_mean_of_the_participants_own(n, seed):
    trials = trials_of(n, seed)
    found = Delta(trials, ["session"], CONFLICT).observed(trials.rt.values, trials.correct.values)
    for session, rows in found.groupby("session"):
        each = []
        for _, own in trials[trials.correct & (trials.session == session)].groupby("participant"):
            same, other = (own.rt[own.cue == level].dropna() for level in ("same", "other"))
            if min(len(same), len(other)) >= 10:
                same, other = np.quantile(same, QUANTILES), np.quantile(other, QUANTILES)
                each.append([(same + other) / 2, other - same])
        np.testing.assert_allclose(rows[["time", "delta"]].T, np.mean(each, 0), atol=1e-12)
        assert set(rows.n_participants) == {len(each)}
    assert len(found)


def test_the_last_slope_is_that_of_a_known_stretch():
    times = np.linspace(0.3, 0.7, 50)
    trials = pd.DataFrame({"participant": "a", "cue": np.repeat(["same", "other"], 50)})
    both, correct = np.r_[times, 0.15 + 0.8 * times], np.ones(100, bool)
    found = Delta(trials, [], CONFLICT).last_slopes(both, correct)
    assert found.slope.tolist() == pytest.approx([-0.2 / 0.9])


@settings(max_examples=10)
@given(st.integers(60, 300), st.integers(0, 99))
def test_incorrect_activation_is_the_share_wrong_in_each_participants_bins(n, seed):
    trials = trials_of(n, seed)
    accuracy = Accuracy(trials, ["session"]).observed(trials.rt.values, trials.correct.values)
    found = as_incorrect_activation(accuracy).query("session == '1'")
    ordered = trials.query("session == '1'").dropna().sort_values("rt", kind="stable")
    each = [
        [part.mean(0) for part in np.array_split(own[["rt", "correct"]].to_numpy(float), 5)]
        for _, own in ordered.groupby("participant")
        if len(own) >= 5
    ]
    np.testing.assert_allclose(np.c_[found.time, 1 - found.wrong], np.mean(each, 0), atol=1e-12)
    assert found.wrong.between(found.wrong_low - 1e-12, found.wrong_high + 1e-12).all()


def test_intervals_are_students_and_for_one_participant_exact():
    values = np.array([0.3, np.nan, 0.5, 0.45, 0.2])
    student = stats.ttest_1samp(values, 0, nan_policy="omit").confidence_interval()
    assert mean_interval(values)[1:] == pytest.approx(np.array(student))
    for count in 0, 7, 40:
        exact = stats.binomtest(count, 40).proportion_ci(method="exact")
        found = rate_interval(np.array([count / 40]), np.array([40.0]))
        assert found[1:] == pytest.approx(np.array(exact))


@pytest.mark.parametrize(
    ("people", "trials", "rate"), [(6, 100, 0.15), (12, 200, 0.02), (20, 12, 0.8), (12, 300, 0.2)]
)
def test_intervals_of_rates_cover_the_populations_mean(people, trials, rate):
    rng, shape = np.random.default_rng(0), (4000, people)
    counts = rng.poisson(trials, shape) + 1
    own = rng.binomial(counts, rng.beta(25 * rate, 25 * (1 - rate), shape)) / counts
    _, low, high = rate_interval(own, counts)
    assert 0.92 < ((low < rate) & (rate < high)).mean() < 0.98


@pytest.mark.parametrize(
    ("levels", "expected"),
    [
        (["Incongruent", "neutral", "Congruent"], ("Congruent", "Incongruent")),
        (["comp", "incomp"], ("comp", "incomp")),
        (["non-corresponding", "corresponding"], ("corresponding", "non-corresponding")),
        (["correct", "incorrect"], None),
        (["complete", "incomplete"], None),
    ],
)
def test_the_factor_of_the_conflict_is_known_by_its_levels(levels, expected):
    found = recognise_congruency(pd.DataFrame({"x": "con", "y": levels}), ["x", "y"])
    assert found == (expected and Congruency("y", *expected))
