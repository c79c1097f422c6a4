"""The first burst as the choice, and partial errors as outcomes."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import emgdecomp
from emgdecomp.inference.fitting import check, prepare
from emgdecomp.inference.model_files import parse_model
from emgdecomp.simulation.trials import simulate_trials
from emgdecomp.trials.decompose import burst_outcomes, split_times

DDM = {"kind": "ddm", "formulas": {"v": "1", "a": "1", "t": "1"}}
LMM = {"kind": "lmm", "formulas": {"mean": "1 + cue + (1 | participant)"}}
GLMM = LMM | {"kind": "glmm"}


def with_partial_errors(participants=4, each=300, seed=0):
    """A diffusion gives the first burst. Cue B has more wrong ones caught, and larger ones."""
    rng, n = np.random.default_rng(seed), participants * each
    design = pd.DataFrame(
        {
            "participant": np.repeat(np.arange(participants), each),
            "trial": np.tile(np.arange(1, each + 1), participants),
            "cue": rng.choice(["A", "B"], n),
            "stimulus": rng.choice(["left", "right"], n),
        }
    )
    first = simulate_trials(design.assign(v=1.2, a=1.0, t=0.2), rng)
    is_b = design.cue == "B"
    caught = ~first.correct & (rng.random(n) < expit(0.5 + is_b))
    correction = pd.Series(rng.lognormal(np.log(0.15), 0.2, n)).where(caught)
    pmt = first.rt + correction.fillna(0)
    return design.assign(
        response=first.response.mask(caught, design.stimulus),
        rt=pmt + 0.1,
        pmt=pmt,
        first_onset=first.rt,
        first_correct=first.correct,
        partial_error=caught,
        error_caught=caught.astype("boolean").mask(first.correct),
        correction_time=correction,
        partial_size=pd.Series(rng.lognormal(np.log(150 + 50 * is_b), 0.3)).where(caught),
        excluded=np.where(caught, "multiple bursts", ""),
    )


@pytest.fixture(scope="module")
def table():
    return with_partial_errors()


def seen_by(model, table, outcome):
    return check(emgdecomp.load_trials(table), parse_model(model), outcome).trials


def test_each_pattern_of_bursts_gets_its_outcomes():
    patterns = [  # The response, then each burst's hand, onset and size. L is correct.
        ("L", [("L", 0.3, 300)]),
        ("L", [("R", 0.1, 40), ("R", 0.2, 50), ("L", 0.3, 310), ("R", 0.35, 99)]),
        ("L", [("L", 0.1, 60), ("R", 0.2, 70), ("L", 0.3, 320)]),
        ("R", [("R", 0.3, 330)]),
        ("R", [("L", 0.2, 80), ("R", 0.3, 340)]),
        ("L", [("R", -0.05, 90), ("L", 0.3, 350), ("L", 0.6, 99)]),
        ("L", [("R", 0.2, 90)]),
    ]
    trials = pd.DataFrame({"trial": range(7), "response": [hand for hand, _ in patterns]})
    trials = trials.assign(stimulus="L", rt=0.5, correct=trials.response == "L")
    rows = [(number, *burst) for number, (_, own) in enumerate(patterns) for burst in own]
    bursts = pd.DataFrame(rows, columns=["trial", "hand", "onset", "size"])
    found = burst_outcomes(trials.join(split_times(trials, bursts)), bursts)
    assert found.astype(float).fillna(-1).to_dict("list") == {
        "first_correct": [1, 0, 1, 0, 1, 1, -1],
        "partial_error": [0, 1, 1, 0, 0, 0, -1],
        "error_caught": [-1, 1, -1, 0, -1, -1, -1],
        "burst_size": [300, 310, 320, 330, 340, 350, -1],
        "partial_size": [-1, 50, 70, -1, -1, -1, -1],
    }


def test_a_partial_error_counts_as_the_error_that_it_began_as(table):
    seen = seen_by(DDM, table, "first_onset")
    assert seen.correct.tolist() == table.first_correct.tolist()
    assert (seen.response == seen.stimulus).tolist() == table.first_correct.tolist()
    assert len(seen_by(DDM, table, "pmt")) == (~table.partial_error).sum()


def test_the_previous_response_stays_the_one_that_was_given(table):
    model = DDM | {"formulas": DDM["formulas"] | {"z": "previous_response"}}
    before = table.groupby("participant").response.shift().dropna()
    assert seen_by(model, table, "first_onset").previous_response.tolist() == before.tolist()


def test_a_pattern_and_milliseconds_give_the_same_trials_and_windows(table):
    other = table.drop(columns="first_correct").assign(
        burst_pattern=np.where(table.first_correct, "C", "IC"), first_onset=1000 * table.first_onset
    )
    one, two = (
        prepare(emgdecomp.load_trials(each), parse_model(DDM), "first_onset").trials
        for each in (table, other)
    )
    pd.testing.assert_frame_equal(one, two)


def test_a_cut_of_fast_guesses_is_made_on_the_first_onset_too(table):
    filtered = table.assign(excluded=np.where(table.pmt < 0.27, "fast guess", ""))
    assert (filtered.query("excluded == ''").first_onset < 0.26).any()
    assert seen_by(DDM, filtered, "first_onset").first_onset.min() > 0.265


def test_the_first_burst_gives_the_truth_back_under_a_deadline_on_rt():
    table = with_partial_errors(participants=1, each=6000).query("rt < 0.75")
    fit = emgdecomp.fit(table, DDM | {"outliers": 0}, outcome="first_onset", jobs=1)
    mean = {name: fit.draws(name).mean() for name in "vat"}
    assert mean["v"] == pytest.approx(1.2, abs=0.1)
    assert mean["a"] == pytest.approx(1.0, abs=0.03)
    assert mean["t"] == pytest.approx(0.2, abs=0.003)


@pytest.mark.parametrize(
    ("model", "outcome", "truth"),
    [(GLMM, "error_caught", expit([0.5, 1.5])), (LMM, "partial_size", [150, 200])],
)
def test_mixed_models_give_the_truth_back(table, tmp_path, model, outcome, truth):
    emgdecomp.fit(table, model, tmp_path, outcome=outcome, jobs=1)
    cells = pd.read_csv(tmp_path / "cells.csv")
    assert len(emgdecomp.read_fit(tmp_path).trials) == table[outcome].notna().sum()
    assert cells.converged.all()
    assert cells["mean"].tolist() == pytest.approx(list(truth), rel=0.12)


def test_a_glmm_takes_any_column_of_yes_and_no(table):
    answers = np.array(["Yes", "no", ""])[table.trial % 3]
    seen = seen_by(GLMM, table.assign(Noticed=answers, excluded=""), "noticed")
    assert seen.noticed.tolist() == [answer == "Yes" for answer in answers if answer]


@pytest.mark.parametrize(
    ("model", "outcome", "without", "message"),
    [
        (DDM, "first_onset", ["first_correct"], "but not its side"),
        (DDM, "partial_size", [], "Fit an lmm"),
        (LMM, "partial_error", [], "only a glmm explains"),
        (GLMM, "cue", [], "neither yes nor no"),
        (GLMM, "partial_eror", [], "Did you mean 'partial_error'"),
        (DDM | {"formulas": DDM["formulas"] | {"v": "partial_error"}}, "first_onset", [], "tells"),
    ],
)
def test_what_cannot_be_fitted_is_refused(table, model, outcome, without, message):
    with pytest.raises(emgdecomp.InputError, match=message):
        seen_by(model, table.drop(columns=without), outcome)
