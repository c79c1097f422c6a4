"""The tutorial, followed as it is written, and the notebook. They share one run of the demo."""

import io
import re
import shlex
import tomllib
from contextlib import chdir, redirect_stdout
from pathlib import Path

import nbclient
import nbformat
import pandas as pd
import pytest
from bs4 import BeautifulSoup

import emgdecomp
from emgdecomp.cli import main

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")
BLOCKS = re.findall(r"(?ms)^```(\w+)\n(.*?)^```", PAGE)
QUOTED = [("a", "rt"), ("a", "pmt"), ("t", "rt"), ("t", "pmt"), ("t", "pmt_minus_rt")]
"""The effects in the paragraph, in its order."""
ROUNDING_AND_SEED = {"a": 0.015, "t": 2.5}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tutorial")


@pytest.fixture(scope="module")
def printed(folder):
    """What each command printed, after the files above it were saved."""
    outputs = []
    with chdir(folder), pytest.MonkeyPatch.context() as patch:
        patch.setattr("loky.cpu_count", lambda: 1)
        patch.setattr("uvicorn.Server.run", lambda *_: None)
        patch.setattr("emgdecomp.review.state.ReviewState.load", lambda _: None)
        patch.setattr("webbrowser.open", lambda _: None)
        for language, code in BLOCKS:
            if named := re.match(r"# (\w+\.toml)\n", code):
                Path(named[1]).write_text(code, encoding="utf-8")
            for line in code.splitlines() if language == "sh" else []:
                with redirect_stdout(io.StringIO()) as output:
                    assert main(shlex.split(line.removeprefix("emgdecomp "))) == 0, line
                outputs.append(output.getvalue())
    return outputs


@pytest.fixture(scope="module")
def results(folder, printed):
    return folder / "emgdecomp-demo/results"


def estimates_in(text):
    """Each estimate with the two ends of its interval."""
    found = re.findall(r"(-?[\d.]+)(?: ms)? \[(-?[\d.]+), (-?[\d.]+)\]", text.replace("−", "-"))
    return [tuple(map(float, each)) for each in found]


def true_effects(results):
    truth = pd.read_csv(results.parent / "truth/parameters.csv")
    a = truth.groupby("sat").a.mean()
    times = 1000 * truth.groupby("force")[["t", "mt"]].mean()
    on_a, (on_t, on_mt) = a["speed"] - a["accuracy"], times.loc["high"] - times.loc["low"]
    return [on_a, on_a, on_t + on_mt, on_t, -on_mt, on_mt]


def assert_are_the_demos_and_hold_the_truth(quoted, results):
    table = pd.read_csv(results / "fits/diffusion-comparison.csv")
    effects = table[table.comparison.isin(["speed - accuracy", "high - low"])].set_index(
        "parameter"
    )
    truths = true_effects(results)[: len(QUOTED)]
    for said, (parameter, of), truth in zip(quoted, QUOTED, truths, strict=True):
        found = effects.loc[parameter, [f"{of}_mean", f"{of}_hdi_low", f"{of}_hdi_high"]]
        found *= 1000 if parameter == "t" else 1
        assert said == pytest.approx(tuple(found), abs=ROUNDING_AND_SEED[parameter])
        assert said[1] < truth < said[2]


def test_the_demo_recovers_its_truth_and_shows_it(results, printed):
    done = emgdecomp.demo(results.parent)
    assert done.run.redone == []
    assert str(done.run.report) in printed[0]

    table = done.recovery
    assert table.truth.between(table.hdi_low, table.hdi_high).mean() >= 0.9
    for row in table[table.parameter == "t"].itertuples():
        assert re.search(rf"{1000 * row.truth:.1f} +{1000 * row.mean:.1f} \[", printed[0])


def test_the_paragraph_is_the_demos_result_and_holds_the_truth(results):
    *effects, mt = estimates_in(" ".join(re.findall(r"(?m)^> (.*)", PAGE)))
    assert_are_the_demos_and_hold_the_truth(effects, results)
    measured = pd.read_csv(results / "exports/diffusion-motor-time.csv").filter(like="Measured MT")
    assert mt == pytest.approx(tuple(measured.iloc[-1]), abs=1)
    assert mt[1] < true_effects(results)[-1] < mt[2]
    assert true_effects(results) == pytest.approx([-0.4, -0.4, 60, 0, -60, 60])


def test_the_report_shows_what_the_tutorial_points_to(results):
    report = BeautifulSoup((results / "report.html").read_text(encoding="utf-8"), "html.parser")
    headings = {each.get_text(strip=True) for each in report.select("h2, h3")}
    named = [*re.findall(r"\*\*(.+?)\*\*", PAGE), "What differs between RT and PMT"]
    assert {
        *named,
        "Trials and exclusions",
        "Signal quality",
        "Premotor and motor time",
    } <= headings
    text = " ".join(report.get_text(" ").split())
    for words in (
        "8 participants 3,840 of 3,840 trials kept 2 of 2 fits reliable",
        "Every fit converged",
        "Table 1. Parameters of the diffusion model",
        "Table 2. Non-decision time and measured motor time",
    ):
        assert words in text
    assert len(re.findall(r"none of the \d (conditions|participants) fits badly", text)) == 4
    assert pd.read_csv(results / "quality.csv").snr_db.min() > 25


def test_the_formulas_shown_are_the_demos():
    shown = next(code for language, code in BLOCKS if language == "toml")
    shipped = tomllib.loads((ROOT / "models/demo.toml").read_text(encoding="utf-8"))
    assert tomllib.loads(shown)["formulas"] == shipped["formulas"]


def test_the_wrong_model_invents_an_effect_and_the_open_one_does_not(folder, printed):
    wrong, opened = (emgdecomp.read_fit(folder / name) for name in ("wrong", "open"))
    [said] = re.findall(r"by about −(\d+) ms", PAGE)
    [invented] = wrong.effects.query("effect == 'sat'").itertuples()
    assert 1000 * invented.mean == pytest.approx(-int(said), abs=ROUNDING_AND_SEED["t"])
    assert wrong.converged
    assert invented.hdi_high < -0.03
    # The tutorial says that the miss lies just past the limit, which is 0.05.
    assert wrong.info["misfit"] == {
        "where": "sat = speed",
        "distance": pytest.approx(0.06, abs=0.015),
    }

    assert opened.reliable
    effects = opened.effects.query("effect == 'sat'").set_index("parameter")
    for parameter, truth in {"v": 0, "a": -0.4, "t": 0}.items():
        assert effects.hdi_low[parameter] < truth < effects.hdi_high[parameter]
    ranked = pd.read_csv(folder / "ranked/comparison.csv").set_index("model").loc["wrong"]
    assert ranked.elpd_loo_difference < -5 * ranked.elpd_loo_difference_se


def test_the_notebook_draws_its_figures_and_reaches_the_same_paragraph(folder, results):
    notebook = nbformat.read(ROOT / "docs/tutorial.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=folder, timeout=600)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 2
    assert not [output for output in outputs if "Warning" in output.get("text", "")]
    assert_are_the_demos_and_hold_the_truth(estimates_in(outputs[-1].text), results)
