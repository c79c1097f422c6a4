"""What a review leaves in the results and in the report's methods."""

import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import emgdecomp
from emgdecomp.report.sections import methods_review
from emgdecomp.report.stored import StoredResults
from emgdecomp.trials.permutation import permutation_p
from tests.report.reading import numbers_without_a_csv, read_page
from tests.review.harness import connect, queue_order, save_trial


@pytest.fixture
def study(three_people, tmp_path):
    return shutil.copytree(three_people.parent, tmp_path / "study") / three_people.name


def table(study, name):
    path = study.parent / "results" / f"{name}.csv"
    return pd.read_csv(path, index_col=["participant", "trial"])


def queue(client):
    """The usable trials in the page's order."""
    index = {name: client.get(f"/api/index?participant={name}") for name in ("S01", "S02", "S03")}
    tables = {name: pd.DataFrame(each.json()["trials"]) for name, each in index.items()}
    trials = pd.concat({name: each.set_index("trial") for name, each in tables.items()})
    usable = trials[trials.lost == ""]
    order, drawn = queue_order(usable.doubt.to_numpy(), usable.lot.to_numpy())
    return usable.assign(chosen_by=np.where(drawn, "lot", "doubt")).iloc[order]


def sentences(study):
    emgdecomp.run(study, until="trials", jobs=1)
    return " ".join(
        methods_review.paragraphs(StoredResults(study.parent / "results", {"analyses": []}))
    )


def test_the_reason_for_a_rejection_is_kept_when_another_exclusion_comes_first(study):
    slow = table(study, "trials").query("excluded == 'too slow'").index[0]
    save_trial(connect(study), *slow, status="rejected", reason="50 Hz hum")
    emgdecomp.run(study, until="trials", jobs=1)
    trials = table(study, "trials")
    assert trials.loc[slow, ["excluded", "rejected"]].tolist() == ["too slow", "50 Hz hum"]
    assert trials.rejected.count() == 1


def test_the_methods_give_the_samples_error_and_a_difference_between_conditions(study):
    client, automatic = connect(study), table(study, "trials")
    factor = automatic.columns[0]
    level = automatic[factor].iloc[0]
    usable = queue(client)
    seen = usable[:60]
    moved = automatic[factor][seen.index] == level
    for (place, row), wrong in zip(seen.iterrows(), moved, strict=True):
        save_trial(client, *place, -0.02 * wrong, chosen_by=row.chosen_by)
    emgdecomp.run(study, jobs=1)

    sample = usable.index[usable.lot <= seen.lot[seen.chosen_by == "lot"].max()]
    assert set(table(study, "review").query("sampled").index) == set(sample)
    count, size = moved[sample].sum(), len(sample)
    low, high = stats.beta.ppf([0.025, 0.975], [count, count + 1], [size - count + 1, size - count])
    page = read_page(study.parent / "results")
    text = " ".join(page.get_text().split())
    assert numbers_without_a_csv(page) == []
    share = f"{count} of {size} ({count / size:.1%}, exact 95% CI {low:.1%} to {high:.1%})"
    assert f"changed or rejected {share}" in text
    assert "by a median of 20.0 ms" in text
    assert "lower bound on the detector's error" in text
    assert f"Corrections differed by {factor}" in text
    assert f"{moved.sum() / (automatic[factor] == level).sum():.1%} for {level}" in text


def test_a_reviewer_who_stops_only_at_wrong_trials_gives_no_error_rate(study):
    client = connect(study)
    for place in queue(client).query("chosen_by == 'lot'").index[[9, 19]]:
        save_trial(client, *place, -0.02, chosen_by="lot")
    text = sentences(study)
    assert "too many for it to measure" in text
    assert "No difference was found by" in text


def test_the_permutation_test_agrees_with_fishers_exact_test():
    changed = pd.Series([1] * 9 + [0] * 91 + [1] * 2 + [0] * 98)
    found = permutation_p(changed, pd.Series(["a"] * 100 + ["b"] * 100), pd.Series(["S1"] * 200))
    assert found == pytest.approx(stats.fisher_exact([[9, 91], [2, 98]]).pvalue, abs=0.015)


def test_one_noisy_participant_makes_no_difference_between_conditions_or_groups():
    people = pd.Series(np.repeat(list("ABCD"), 100))
    changed = pd.Series(1.0 * ((people == "A") & (people.index % 2 == 0)))
    mostly_a = pd.Series(np.where(people.index % 100 < np.where(people == "A", 90, 10), "x", "y"))
    assert permutation_p(changed, mostly_a, people) > 0.5
    assert permutation_p(changed, people.isin(["A", "B"]), people) > 0.5
