"""A small Simon study of two groups and two sessions, from BDF files to tables and figures."""

import numpy as np
import pandas as pd
import pytest

import emgdecomp
from emgdecomp.cli import main
from emgdecomp.pipeline.study.analyses import plan_fits
from emgdecomp.report.splits import Splits
from emgdecomp.report.stored import StoredResults
from emgdecomp.trials.congruency import Congruency
from tests.report.reading import numbers_without_a_csv, read_page

PARTS = ["group", "session"]
ANALYSES = """
[analyses.conflict]
model = "conflict"
outcomes = ["first_onset"]

[analyses.caught]
model = "simon-caught"
outcomes = ["error_caught"]
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """With two of the shipped analyses, and with the exclusion that would lose partial errors."""
    folder = tmp_path_factory.mktemp("simon")
    size = ["--participants", "4", "--trials", "320", "--jobs", "1"]
    assert main(["simulate", "recordings", "simon", "--out", str(folder), *size]) == 0
    text = (folder / "study.toml").read_text(encoding="utf-8").partition("[analyses.")[0]
    text = text.replace("[exclusions]", "[exclusions]\nmultiple_bursts = true")
    (folder / "study.toml").write_text(text + ANALYSES, encoding="utf-8")
    assert main(["run", str(folder / "study.toml"), "--jobs", "1"]) == 0
    return folder


@pytest.fixture(scope="module")
def truth(folder):
    return pd.read_csv(folder / "truth/trials.csv")


def drawn(folder, name):
    return pd.read_csv(folder / f"results/figures/{name}-drawn.csv")


def test_the_simulated_partial_errors_are_found(folder, truth):
    found = pd.read_csv(folder / "results/trials.csv")
    labels = ["participant", "trial", *PARTS, "congruency", "response"]
    pd.testing.assert_frame_equal(found[labels], truth[labels])
    assert truth.partial_error.sum() > 30
    for name in "first_correct", "partial_error", "error_caught":
        assert (found[name].astype(float).fillna(-1) != truth[name].fillna(-1)).mean() < 0.01
    for name in "first_onset", "correction_time":
        assert (found[name] - truth[name]).abs().median() < 0.002


def test_the_fits_keep_the_partial_errors_and_give_the_truth_back(folder, truth):
    caught = emgdecomp.read_fit(folder / "results/fits/caught-error_caught")
    assert caught.trials.error_caught.sum() == pytest.approx(truth.partial_error.sum(), rel=0.05)
    cells = pd.read_csv(folder / "results/fits/conflict-first_onset/cells.csv", index_col=0)
    true = pd.read_csv(folder / "truth/parameters.csv")
    for name in "v", "a", "t", "amplitude", "tau":
        assert cells.hdi_low[name] < true[name].mean() < cells.hdi_high[name], name
    assert cells.hdi_low["amplitude"] > 0


def test_rates_are_those_of_each_group_and_session(folder, truth):
    keys = [*PARTS, "congruency"]
    true = truth.groupby([*keys, "participant"]).partial_error.mean().groupby(keys).mean()
    found = drawn(folder, "partial-errors").set_index(keys)
    pd.testing.assert_series_equal(found.partial_error_rate, true, check_names=False, atol=0.015)
    assert (found.partial_error_rate_high > found.partial_error_rate_low + 0.01).all()


@pytest.mark.parametrize("on", ["rt", "pmt", "mt"])
def test_delta_plots_are_those_of_the_true_times(folder, truth, on):
    quantiles = truth[truth.correct].groupby(["congruency", *PARTS, "participant"])[on].median()
    true = (quantiles["incongruent"] - quantiles["congruent"]).groupby(PARTS).mean()
    found = drawn(folder, "delta").query("on == @on and quantile == 0.5")
    np.testing.assert_allclose(found.delta, true, atol=0.003)


def test_the_model_predicts_the_curves_that_it_made(folder):
    curves = drawn(folder, "conflict-first_onset-curves")
    for value in "delta", "wrong":
        seen, predicted = (
            curves[curves.source == source].dropna(subset=value).reset_index()
            for source in ("observed", "posterior")
        )
        assert len(seen.groupby(PARTS)) == 4
        assert (
            seen[value].between(*(predicted[f"{value}_{x}"] for x in ("low", "high"))).mean() > 0.8
        )
    wrong = predicted.groupby(["congruency", "bin"]).wrong.mean()
    assert wrong["incongruent", 1] > 3 * max(wrong["incongruent", 5], wrong["congruent", 1])


def test_the_page_has_the_figures_and_exports_its_numbers(folder):
    page = read_page(folder / "results")
    for name in "delta", "conditional-accuracy", "incorrect-activation", "times":
        assert page.find(id=name).img
    assert "Trials with several bursts were taken back" in page.text
    assert not numbers_without_a_csv(page)


def test_every_shipped_analysis_can_be_fitted(folder):
    trials = emgdecomp.load_trials(folder / "results/trials.csv").assign(excluded="")
    for fit in plan_fits(emgdecomp.load_study("simon")):
        assert emgdecomp.Model(fit.model, trials, fit.outcome).outcome == fit.outcome


def test_a_study_can_name_its_own_parts_and_conflict(folder):
    def splits(**summaries):
        settings = {"analyses": {}, "summaries": summaries}
        return Splits(StoredResults(folder / "results", settings))

    own = splits(by=["group"], congruency="session", congruent=2, incongruent=1)
    assert (own.by, own.congruency) == (["group"], Congruency("session", "2", "1"))
    with pytest.raises(emgdecomp.InputError, match="Did you mean 'group'"):
        _ = splits(by=["grup"]).by
    with pytest.raises(emgdecomp.InputError, match="'session' has no level 'congruent'"):
        _ = splits(congruency="session").congruency
