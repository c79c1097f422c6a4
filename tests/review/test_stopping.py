"""The estimate of the errors that remain, the advice to stop, and the random sample."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from emgdecomp.onsets.corrections.log import Burst
from emgdecomp.onsets.corrections.sample import lots, needed_change, sampled
from emgdecomp.review.remaining import remaining_errors
from emgdecomp.review.stopping import advise
from tests.onsets.test_corrections import decision
from tests.review.harness import queue_order


def review(rng, chance, trials=2000, reviewed=400):
    """A study's findings after so many trials of the queue, and how many errors are left."""
    doubt, lot = rng.beta(0.4, 4, trials), rng.random(trials)
    wrong = rng.random(trials) < chance(doubt)
    order, drawn = queue_order(doubt, lot)
    turn = np.argsort(order)
    seen = turn < reviewed
    chosen_by = np.where(seen, np.where(drawn, "lot", "doubt"), "")
    columns = {"doubt": doubt, "lot": lot, "chosen_by": chosen_by, "when": turn}
    return pd.DataFrame(columns | {"wrong": wrong & seen}), wrong[~seen].sum()


def test_with_one_doubt_and_many_errors_the_interval_is_the_beta_binomial():
    wrong = np.arange(400) < 80
    found = remaining_errors(np.full(400, 0.3), wrong, np.full(1000, 0.3))
    expected = stats.betabinom(1000, 80, 320).ppf([0.5, 0.025, 0.975])
    assert [found.median, found.low, found.high] == pytest.approx(expected, abs=6)


@pytest.mark.parametrize("chance", [lambda doubt: doubt / 3, lambda doubt: 0.04 + 0 * doubt])
def test_the_interval_covers_whether_or_not_doubt_finds_the_errors(chance):
    rng, covered, widths = np.random.default_rng(0), [], []
    for _ in range(40):
        table, left = review(rng, chance)
        remaining = advise(table).remaining
        covered.append(remaining.low <= left <= remaining.high)
        drawn = table.wrong[table.chosen_by == "lot"]
        low, high = stats.binomtest(drawn.sum(), len(drawn)).proportion_ci()
        by_sample_alone = (high - low) * (table.chosen_by == "").sum()
        widths.append((remaining.high - remaining.low) / by_sample_alone)
    assert sum(covered) >= 35
    assert np.median(widths) < 1


@pytest.mark.parametrize(
    ("rate", "reviewed", "verdict"),
    [
        (0, 20, "early"),
        (0, 90, "continue"),
        (0, 400, "enough"),
        (0.08, 400, "continue"),
        (0.08, 2000, "done"),
    ],
)
def test_the_verdict_follows_the_evidence(rate, reviewed, verdict):
    table, _ = review(np.random.default_rng(1), lambda _: rate, reviewed=reviewed)
    assert advise(table).verdict == verdict


def test_errors_picked_out_by_eye_do_not_count_against_the_rest():
    table, _ = review(np.random.default_rng(2), lambda _: 0)
    before = advise(table).remaining
    picked = table.index[table.chosen_by == ""][-30:]
    table.loc[picked, ["chosen_by", "wrong", "when"]] = ["reviewer", True, 5000]
    after = advise(table)
    assert after.remaining.high <= before.high + 1
    assert (after.recent_wrong, after.verdict) == (30, "continue")


def test_there_is_no_estimate_for_a_participant_whom_the_sample_has_not_reached():
    rng = np.random.default_rng(3)
    first, _ = review(rng, lambda _: 0)
    newcomer, _ = review(rng, lambda _: 0.3, reviewed=0)
    both = advise(pd.concat([first, newcomer], ignore_index=True))
    assert (advise(first).verdict, both.verdict, both.remaining) == ("enough", "uneven", None)


@pytest.mark.parametrize(
    ("onsets", "status", "needed"),
    [
        ([0.4], "accepted", False),
        ([0.39], "accepted", False),
        ([0.389], "accepted", True),
        ([], "accepted", True),
        ([0.2, 0.4], "accepted", True),
        ([-0.1, 0.4, 0.6], "accepted", False),
        ([0.4], "rejected", True),
    ],
)
def test_a_change_was_needed_if_it_moves_pmt_by_over_10_ms_or_alters_the_class(
    onsets, status, needed
):
    made = decision(status=status, bursts=[Burst(hand="left", onset=onset) for onset in onsets])
    assert needed_change(made, made.automatic, "left", 0.5) == needed


def test_the_sample_is_fair_although_the_worst_trials_were_reviewed_before_their_lot_came_up():
    rng, shares = np.random.default_rng(4), []
    plain = decision()
    for study in range(40):
        trials = np.arange(1000)
        lot = lots(pd.DataFrame({"trial": trials, "recording": study, "trigger": 4000 * trials}))
        doubt = rng.random(1000)
        order, drawn = queue_order(doubt, lot.to_numpy())
        decisions = {
            trial: decision(chosen_by="lot", lot=lot[trial]) if drawn[trial] else plain
            for trial in order[:300]
        }
        highest = max(each.lot or 0 for each in decisions.values())
        # As ten participants, each of whom is looked at alone.
        members = set().union(
            *(
                sampled(own, {t: decisions[t] for t in own.index if t in decisions}, highest)
                for _, own in lot.groupby(trials // 100)
            )
        )
        assert members == set(lot.index[lot <= highest])
        shares.append(np.mean(doubt[list(members)] > 0.8))
    assert np.mean(shares) == pytest.approx(0.2, abs=0.025)
