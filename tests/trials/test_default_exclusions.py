import numpy as np
import pandas as pd
import pytest

from emgdecomp.errors import InputError
from emgdecomp.trials.exclusions import count_by_condition, exclude
from emgdecomp.trials.named import named_trials, refuse_unmatched
from emgdecomp.trials.settings import ExclusionSettings
from tests.trials.simulated import choices, with_guesses


def reasons(table, **settings):
    table = table.assign(pmt=table.rt, problem="", onset_problem="", n_bursts=1)
    return exclude(table, "S0", ExclusionSettings(**settings))[0]


@pytest.mark.parametrize(
    "parameters",
    [
        {"v": 1.0, "a": 1.2, "t": 0.25},
        {"v": 1.2, "a": 2.2, "t": 0.45},
        {"v": 1.3, "a": (1.3, 0.8), "t": 0.25},
        {"v": 2.0, "a": 0.9, "t": 0.3, "sv": 1.0, "sz": 0.65, "st": 0.1},
        {"v": 2.0, "a": 1.2, "t": 0.3, "z": 0.7},
    ],
)
def test_nobody_who_does_not_guess_loses_a_trial(parameters):
    for seed, trials in enumerate([60, 120, 120, 300, 1200]):
        assert (reasons(choices(1, trials, seed, **parameters)) == "").all()


@pytest.mark.parametrize(("trials", "share"), [(120, 0.2), (300, 0.08), (600, 0.3)])
def test_guesses_go_and_decisions_stay(trials, share):
    table, guess = with_guesses(choices(1, trials, v=2, a=1.3, t=0.3), share)
    gone = reasons(table) == "fast guess"
    assert gone[guess].mean() > 0.9
    assert gone[~guess].mean() < 0.02


@pytest.mark.parametrize("key", [{"weight": 0.01}, {"threshold": 0.55}])
def test_either_key_of_the_moving_average_selects_the_papers_rule(key):
    table = choices(1, 120, v=1.0, a=1.2, t=0.25)
    both = reasons(table, fast_guesses={"weight": 0.01, "threshold": 0.55})
    assert (both == "fast guess").sum() > 10
    assert reasons(table, fast_guesses=key).equals(both)
    assert (reasons(table, fast_guesses={"on": "rt", "by": "condition"}) == "").all()


def test_exclusions_are_counted_by_condition_and_group():
    table = pd.DataFrame({"group": list("ppcc") * 2, "cue": list("aaaabbbb"), "age": range(8)})
    table["excluded"] = ["no onset", "", "", "", "no onset", "too slow", "", ""]
    counts = count_by_condition(table, ["group", "cue"]).set_index(["group", "cue", "reason"]).n
    assert counts["", "", "kept"] == 5
    assert counts["p", "", "no onset"] == 2
    assert counts["", "b", "too slow"] == 1
    assert counts["p", "b", "kept"] == 0
    assert set(counts.groupby(["group", "cue"]).sum()) == {8, 4, 2}


NUMBERED = pd.DataFrame(
    {
        "participant": np.repeat(["S1", "S2"], 12),
        "trial": np.tile(np.arange(12) + 1, 2),
        "run": np.tile(np.repeat([1, 2, 3], 4), 2),
        "session": np.tile(np.repeat(["pre", "pre", "post"], 4), 2),
    }
)


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ({"numbers": "1-2"}, [1, 2]),
        ({"numbers": 1, "within": "run"}, [1, 5, 9]),
        ({"numbers": 1, "within": "session"}, [1, 9]),
        ({"numbers": "1-2", "runs": 2}, [5, 6]),
        ({"numbers": 2, "sessions": "Post"}, [10]),
        ({"runs": 3}, [9, 10, 11, 12]),
    ],
)
def test_trial_numbers_can_count_within_a_run_or_a_session(entry, expected):
    (rule,) = ExclusionSettings(trials=[entry]).trials
    assert NUMBERED.trial[named_trials(NUMBERED, rule)].tolist() == 2 * expected


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("13-20", "trial 13-20, which no trial has.* The last is 12"),
        ({"numbers": [1, 50]}, "trial 50"),
        ({"numbers": 5, "runs": 2}, "trial 5"),
        ({"numbers": 1, "participants": ["S1", "S22"]}, "participant S22.*Did you mean 'S2'"),
        ({"where": {"session": "pots"}}, "session pots"),
        ({"runs": 1, "sessions": "post"}, "none meets all its keys"),
    ],
)
def test_an_entry_that_matches_no_trial_is_refused(entry, message):
    rules = ExclusionSettings(trials=[1, entry]).trials
    with pytest.raises(InputError, match=f"Entry 2 .*{message}"):
        refuse_unmatched(NUMBERED, rules, [])


def test_an_entry_for_someone_whose_files_failed_is_not_refused():
    rules = ExclusionSettings(trials=[{"numbers": 1, "participants": "S3"}]).trials
    refuse_unmatched(NUMBERED, rules, ["S3"])
    with pytest.raises(InputError, match="S3"):
        refuse_unmatched(NUMBERED, rules, ["S4"])
