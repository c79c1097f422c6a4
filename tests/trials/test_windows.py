import numpy as np
import pytest

from emgdecomp.trials.table import load_trials
from emgdecomp.trials.windows import find_windows
from tests.trials.simulated import choices, with_guesses

WHOLE = choices(6, 200, v=1.2, a=1.3, t=0.3)


def windows(table, outcome="rt"):
    table = load_trials(table)
    found, conditions = find_windows(table, outcome)
    return table.join(found, how="inner"), conditions


@pytest.mark.parametrize("seed", range(15))
def test_every_counted_trial_lies_within_its_window(seed):
    rng = np.random.default_rng(seed)
    table = choices(rng.integers(1, 5), rng.integers(1, 90), seed, v=rng.uniform(0, 3), a=1, t=0.3)
    table = with_guesses(table, rng.choice([0, 0.2]), seed=seed)[0].round(rng.choice([2, 6]))
    found, _ = windows(table.sample(frac=rng.choice([0.8, 1]), random_state=seed))
    first = found.correct_from.where(found.correct, found.error_from)
    last = found.correct_to.where(found.correct, found.error_to)
    assert found.rt.between(first, last)[found.inside_window].all()
    assert not found.inside_window[found.rt.groupby(found.participant).idxmax()].all()


def test_a_deadline_in_one_condition_gives_it_windows_of_its_own():
    found, conditions = windows(WHOLE[(WHOLE.condition == "a") | (WHOLE.rt < 0.9)])
    assert conditions == ["condition"]
    assert found.error_to[found.condition == "b"].between(0.8, 0.9).all()
    assert (found.error_to[found.condition == "a"] > 1.1).all()


def test_trimming_that_spared_the_errors_leaves_them_a_wider_window():
    found, _ = windows(WHOLE[~WHOLE.correct | (WHOLE.rt < 0.8)])
    assert (found.correct_to < 0.8).all()
    assert (found.error_to > 0.8).all()


def test_a_column_that_follows_the_response_divides_no_windows():
    table = WHOLE.assign(feedback=np.where(WHOLE.correct, "good", "bad"))
    strictness = table.participant.str[1].astype(int) / 10
    noise = np.random.default_rng(0).normal(0, 0.1, len(table))
    table["confidence"] = np.where(table.rt + noise < 0.4 + strictness, "high", "low")
    assert windows(table)[1] == []


def test_windows_begin_at_zero_only_where_no_fast_trial_can_be_missing():
    def begin_at_zero(table):
        return (windows(table)[0].correct_from == 0).mean()

    trimmed = WHOLE[WHOLE.rt.groupby(WHOLE.participant).rank() > 10]
    renumbered = trimmed.assign(trial=trimmed.groupby("participant").cumcount() + 1)
    marked = WHOLE.assign(excluded=np.where(WHOLE.index.isin(trimmed.index), "", "too fast"))
    blanked = WHOLE.assign(rt=WHOLE.rt.where(marked.excluded == ""))
    assert begin_at_zero(WHOLE) == 1
    for table in trimmed, renumbered, marked, blanked, WHOLE.drop(columns="trial"):
        assert begin_at_zero(table) == 0
    tenth = WHOLE.rt.groupby(WHOLE.participant).agg(lambda times: np.sort(times)[9])
    found, _ = windows(marked.replace({"excluded": {"too fast": "fast guess"}}))
    np.testing.assert_allclose(found.error_from, found.participant.map(tenth))


def test_windows_begin_after_the_guesses():
    table, guess = with_guesses(WHOLE, 0.2)
    found, _ = windows(table)
    assert not found.inside_window[guess].any()
    assert found.inside_window[~guess].mean() > 0.95
    assert found.guess_probability.sum() == pytest.approx(guess.sum(), rel=0.05)


def test_a_cut_on_rt_ends_the_window_of_pmt_at_the_mean_motor_time_before_it():
    table = choices(2, 2000, v=1.2, a=1.3, t=0.3).rename(columns={"rt": "pmt"})
    table["rt"] = table.pmt + np.random.default_rng(0).uniform(0.05, 0.25, len(table))
    found, _ = windows(table[table.rt < 1], "pmt")
    assert found.pmt.max() > 0.93
    np.testing.assert_allclose(found.error_to, 0.85, atol=0.02)
