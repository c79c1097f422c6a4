"""`plan`, from a design to its tables and its page."""

import re
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import emgdecomp
from emgdecomp.cli import main
from emgdecomp.pipeline.planning import batches
from emgdecomp.pipeline.planning.experiment import set_up
from emgdecomp.pipeline.planning.settings import PlanDesign
from emgdecomp.simulation.planning import analysis
from tests.pipeline.helpers import dask_cluster
from tests.pipeline.test_docs import ROOT, blocks

MODEL = """kind = "lmm"
[formulas]
mean = "1 + force + (1 | participant) + (0 + force | participant)"
[coding]
force = { low = -0.5, high = 0.5 }
"""
DESIGN = """title = "<script>alert(1)</script>"
model = "model.toml"
participants = 20
trials = 40
studies = 80
factors.force = ["low", "high"]
truth.sigma = 0.1
[truth.mean]
Intercept = { mean = -0.9, spread = 0.1 }
force = { mean = 0.04, spread = 0.07 }
"""


@pytest.fixture
def design(tmp_path, monkeypatch):
    """Of few studies, and without the page, which takes longer than they do."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("emgdecomp.pipeline.plan.write_plan_page", lambda *_: None)
    Path("model.toml").write_text(MODEL, encoding="utf-8")
    return tomllib.loads(DESIGN) | {"participants": 6, "studies": 3}


def test_the_command_agrees_with_the_t_test_and_with_reliability(tmp_path, capsys):
    (tmp_path / "model.toml").write_text(MODEL, encoding="utf-8")
    (tmp_path / "design.toml").write_text(DESIGN, encoding="utf-8")
    out = tmp_path / "out"
    assert main(["plan", str(tmp_path / "design.toml"), "--out", str(out), "--jobs", "1"]) == 0
    power, estimates, recovery = (
        pd.read_csv(out / f"{name}.csv").set_index("term").loc["force"]
        for name in ("power", "estimates", "recovery")
    )
    noise = 0.1 * np.sqrt(2 / 20)
    sd = np.hypot(0.07, noise)
    error, critical = sd / np.sqrt(20), stats.t.ppf(0.975, 19)
    assert abs(power.power - stats.nct.sf(critical, 19, 0.04 / error)) < 3 * power.power_mc_error
    assert power.false_positive_rate < 0.05 + 2 * power.false_positive_rate_mc_error
    assert estimates.width == pytest.approx(2 * critical * error, rel=0.07)
    assert abs(estimates.bias) < 3 * estimates.bias_mc_error
    assert estimates.bias_mc_error == pytest.approx(error / np.sqrt(80), rel=0.25)
    assert recovery.correlation == pytest.approx(0.07 / sd, abs=0.02)
    assert recovery.rmse == pytest.approx(0.07 * noise / sd, rel=0.08)
    assert pd.read_csv(out / "sizes.csv").full_fits.sum() == 0
    page = (out / "plan.html").read_text(encoding="utf-8")
    assert "<script>" not in page
    assert page.count("<img") == 5
    assert f"({100 * power.power:.0f}%, with a Monte Carlo error" in page
    assert f"{power.power:.1%}" in capsys.readouterr().out


def test_a_plan_resumes_and_extends_but_never_reuses_another_truth(design, monkeypatch):
    monkeypatch.setitem(batches.STUDIES_IN_BATCH, "quick", 1)
    whole, done = emgdecomp.plan(design | {"null_studies": 1}, "whole", jobs=1), []
    assert whole.studies.query("null and term == 'force'").truth.tolist() == [0]

    def analyse(*arguments):
        done.append((arguments[-1].is_null, *arguments[-1].numbers))
        if len(done) == 3:
            raise KeyboardInterrupt
        return analysis.analyse(*arguments)

    monkeypatch.setattr(batches, "analyse", analyse)
    with pytest.raises(KeyboardInterrupt):
        emgdecomp.plan(design, "out", jobs=1)
    resumed = emgdecomp.plan(design | {"null_studies": 1}, "out", jobs=1)
    assert done[3:] == [(False, 3), (True, 1)]
    pd.testing.assert_frame_equal(resumed.studies, whole.studies)
    design["truth"]["sigma"] = 0.2
    assert emgdecomp.plan(design, "out", jobs=1).estimates.truth.iloc[-1] == 0.2
    assert len(done) == 8


def test_dask_gives_the_same_studies(design, tmp_path):
    pytest.importorskip("distributed")
    with dask_cluster(tmp_path, workers=1) as (address, _):
        remote = emgdecomp.plan(design | {"cluster": {"scheduler": address}}, "remote")
    pd.testing.assert_frame_equal(remote.studies, emgdecomp.plan(design, "local", jobs=1).studies)


def test_a_study_whose_approximation_fails_is_sampled_and_a_fault_is_marked(design, monkeypatch):
    answers = iter([lambda: None, lambda: 1 / 0])
    monkeypatch.setitem(batches.STUDIES_IN_BATCH, "quick", 1)
    monkeypatch.setattr(analysis, "quick_fit", lambda *_: next(answers)())
    planned = emgdecomp.plan(design | {"studies": 2}, "out", jobs=1)
    assert planned.sizes[["studies", "full_fits", "failed"]].to_numpy().tolist() == [[2, 1, 1]]
    assert "ZeroDivisionError" in planned.cautions[0]


def test_a_pilot_gives_the_truth_that_the_design_does_not_state(design):
    conditions = pd.DataFrame({"force": ["low", "high"], "v": 2, "a": 1, "t": 0.3, "t_sd": 0.03})
    trials = emgdecomp.simulate(conditions, participants=6, trials=60).trials
    means = emgdecomp.fit(trials, "model.toml", "pilot", jobs=1).coefficients["mean"].tolist()
    del design["model"]
    whole = set_up(PlanDesign(**design | {"truth": "pilot"}), Path())[0]
    assert list(whole.truth.values()) == pytest.approx(means)
    design |= {"pilot": "pilot", "truth": {"mean": {"force": 0.5}}}
    changed = set_up(PlanDesign(**design), Path())[0]
    assert changed.truth == whole.truth | {("mean", "force"): 0.5}
    Path("other.toml").write_text(MODEL.replace("0.5", "1"), encoding="utf-8")
    with pytest.raises(emgdecomp.InputError, match="'force' is coded otherwise"):
        emgdecomp.plan(design | {"model": "other.toml"}, "out")


@pytest.fixture
def example(tmp_path):
    """The manual's design file, beside its model file."""
    model, design, *_ = blocks(ROOT / "docs/planning.md", "toml")
    (tmp_path / "model.toml").write_text(model, encoding="utf-8")
    (tmp_path / "design.toml").write_text(design, encoding="utf-8")
    return tmp_path / "design.toml"


def test_the_manuals_example_is_possible(example):
    design = PlanDesign(**tomllib.loads(example.read_text(encoding="utf-8")))
    assert set_up(design, example.parent)[0].truth["t", "sd(force | participant)"] == 0.02


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("studies =", "studys =", "Did you mean 'studies'"),
        ("studies = 200", "studies = 200000", "the limit is 100,000"),
        ("[200, 600]", "[200, 600000]", "the limit is 2,000,000"),
        ("[12, 24]", "[1]", "participants: the value should be greater than or equal to 2"),
        ("force = {", "forse = {", "truth.t: the model has no term 'forse'. Did you mean 'force'"),
        ("[truth.a]", "[truth.z]", "the model fixes z"),
        (", spread = 0.02", "", "no spread for 'force'"),
        ("spread = 0.02", "sd = 0.02", "truth.t.force: unknown key 'sd'"),
        ("mean = 0.25", "mean = 250", "t is in seconds"),
        ("spread = 0.15", "spread = 1.5", "participants would be impossible"),
        ("force = [", "load = [", "the model reads 'force'"),
        ("studies = 200", "deadline = 0.01", "every trial is lost"),
        ('"model.toml"', '"dstarm"', "no population"),
        ("studies = 200", 'pilot = "nowhere"', "holds no fit"),
    ],
)
def test_a_bad_design_is_refused_before_any_work(example, old, new, message):
    example.write_text(example.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
    with pytest.raises(emgdecomp.InputError, match=f"design.toml.*{re.escape(message)}"):
        emgdecomp.plan(example, example.parent / "out")
    assert not (example.parent / "out").exists()
