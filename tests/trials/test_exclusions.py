import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emgdecomp.trials.decompose import split_times
from emgdecomp.trials.exclusions import count_reasons, exclude
from emgdecomp.trials.guesses import find_guesses
from emgdecomp.trials.measures import conditional_accuracy, emg_measures
from emgdecomp.trials.settings import ExclusionSettings, FastGuessSettings


def guesses(correct, times=None, weight=0.01, **settings):
    """By the paper's rule."""
    times = np.linspace(0.1, 1, len(correct)) if times is None else times
    trials = pd.DataFrame({"trial": range(len(correct)), "pmt": times, "correct": correct})
    return find_guesses(trials, FastGuessSettings(weight=weight, **settings))


def decomposed(rows):
    """Each row is a response and its bursts, for a stimulus on the left and an RT of 0.5 s."""
    trials = pd.DataFrame({"trial": range(len(rows)), "response": [row[0] for row in rows]})
    trials = trials.assign(stimulus="L", rt=0.5, problem="", onset_problem="")
    trials["correct"] = trials["response"] == "L"
    bursts = [(n, hand, onset) for n, row in enumerate(rows) for hand, onset in row[1:]]
    return trials.join(
        split_times(trials, pd.DataFrame(bursts, columns=["trial", "hand", "onset"]))
    )


def test_premotor_time_runs_to_the_last_onset_of_the_responding_hand():
    trials = decomposed(
        [
            ("L", ("L", 0.1), ("R", 0.2), ("L", 0.375), ("R", 0.45), ("L", 0.6)),
            ("L", ("L", -0.05)),
            ("L", ("R", 0.3)),
        ]
    )
    assert trials.loc[0, ["pmt", "mt", "correction_time"]].tolist() == [0.375, 0.125, 0.175]
    assert trials["burst_pattern"].tolist() == ["CICI", "", "I"]
    assert trials["n_bursts"].tolist() == [4, 0, 1]
    assert trials["pmt"][1:].isna().all()


def test_each_trial_gets_the_first_reason_that_applies():
    trials = decomposed([("L", ("L", 0.3))] * 4 + [("L", ("L", 0.1), ("L", 0.3)), ("L",)])
    trials["rt"] = [1.5, 1.501, np.nan, 0.5, 0.5, 0.5]
    trials.loc[3, "onset_problem"] = "unclear onset"
    reasons, _ = exclude(trials, "S1", ExclusionSettings(max_rt=1.5, multiple_bursts=True))
    expected = ["", "too slow", "no response", "unclear onset", "multiple bursts", "no onset"]
    assert reasons.tolist() == expected
    assert count_reasons(reasons).iloc[0].tolist() == ["kept", 1, 1 / 6]
    by_default = ["", "", "no response", "unclear onset", "", "no onset"]
    assert exclude(trials, "S1", ExclusionSettings())[0].tolist() == by_default


@given(st.lists(st.tuples(st.integers(1, 15), st.booleans()), min_size=1, max_size=60))
def test_the_filter_follows_its_definition(rows):
    times, correct = (np.array(column) for column in zip(*rows, strict=True))
    average, cutoff = 0.5, None
    for time, right in sorted(rows, key=lambda row: row[0]):
        average = 0.9 * average + 0.1 * right
        if cutoff is None and average > 0.61:
            cutoff = time
    found = guesses(correct, times, weight=0.1, threshold=0.61)
    assert found.curves["ewma"].iloc[-1] == pytest.approx(average)
    expected = times < cutoff if cutoff and not correct[times < cutoff].all() else times < 0
    assert (found.reasons == "fast guess").tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("correct", "excluded", "verdict"),
    [
        ([1] * 100, 0, "no error below"),
        ([0, 1] * 20 + [1] * 60, 50, "fast guesses excluded"),
        ([0, 1] * 100, 200, "at chance"),
        ([1, 0, 1, 1, 1, 1, 0, 1, 1, 1, 1, 1], 0, "too few trials"),
        ([0, 1, 0], 0, "too few trials"),
    ],
)
def test_the_filter_says_what_it_did(correct, excluded, verdict):
    found = guesses(correct)
    assert (found.reasons != "").sum() == found.cells["n_excluded"][0] == excluded
    assert verdict in found.cells["verdict"][0]


def test_measures_of_a_table_counted_by_hand():
    trials = decomposed(
        [("L", ("L", onset)) for onset in (0.25, 0.3, 0.35, 0.4)]
        + [
            ("L", ("R", 0.1), ("L", 0.3)),
            ("L", ("R", 0.15), ("L", 0.25)),
            ("L", ("L", 0.2), ("L", 0.4)),
        ]
        + [("R", ("R", 0.05)), ("R", ("R", 0.12)), ("R", ("L", 0.22), ("R", 0.4)), ("L",)]
    )
    trials["excluded"] = exclude(trials, "S1", ExclusionSettings(fast_guesses=False))[0]
    trials["cue"] = ["A"] * 5 + ["B"] * 6
    measures = emg_measures(trials, ["cue"]).set_index("cue")
    expected = {"n": 10, "error_rate": 0.3, "partial_error_rate": 0.2, "partial_correct_rate": 0.1}
    expected |= {"correction_rate": 0.4, "correction_time": 0.15, "mean_pmt": 0.325}
    assert measures.loc["", list(expected)].to_dict() == pytest.approx(expected)
    assert measures.loc["", "pmt_mt_pearson"] == pytest.approx(-1)
    assert measures.loc["A", "correction_rate"] == 1
    curve = conditional_accuracy(trials, []).query("on == 'first_onset'")
    assert curve["accuracy"].tolist() == [0, 0, 1, 1, 1]
