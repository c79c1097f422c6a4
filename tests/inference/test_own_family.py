"""A family that the package has never heard of, from formulas to the report."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import emgdecomp
from emgdecomp.pipeline.cache.digests import own_code_digest
from emgdecomp.simulation.trials import simulate_trials
from tests.inference import race

FORMULAS = {"lead": "1 + (1 | participant)", "pace": "1 + sat", "delay": "1"}
SET = """
kind = "race"
truncation = false
formulas = { lead = "1", pace = ["1", "1 + sat"], delay = "1" }
sampler = { chains = 2, draws = 100, max_draws = 100 }
"""
ANALYSES = '[analyses.race]\nmodel = "race.toml"\noutcomes = ["pmt"]\n'


def test_it_is_small():
    assert len(Path(race.__file__).read_text(encoding="utf-8").splitlines()) < 80


def test_its_tables_hold_the_truth_and_criteria_find_the_true_model():
    rng = np.random.default_rng(0)
    design = pd.DataFrame({"participant": np.repeat(["A", "B", "C", "D"], 120)})
    design["sat"] = rng.choice(["accuracy", "speed"], len(design))
    design["stimulus"] = rng.choice(["left", "right"], len(design))
    pace = np.where(design.sat == "speed", 0.25, 0.4)
    truth = design.assign(lead=0.8, pace=pace, noise=0.5, delay=0.2)
    trials = simulate_trials(truth, rng, family=race.Race(formulas=FORMULAS))
    fits = {
        name: emgdecomp.fit(trials, {"kind": "race", "formulas": FORMULAS | change}, jobs=1)
        for name, change in {"without": {"pace": "1"}, "true": {}}.items()
    }
    fit = fits["true"]
    assert fit.reliable, fit.info["cautions"]
    cells = fit.cells[fit.cells.parameter != "outliers"]
    assert (abs(cells["mean"] - [0.8, 0.4, 0.25, 0.5, 0.2]) < 3 * cells.sd).all()
    assert fit.effects.set_index(["parameter", "effect"]).hdi_high.to_dict()["pace", "sat"] < -0.1
    assert "Finishing time pace (ms)" in repr(fit)
    ranked = emgdecomp.compare(fits).table
    assert ranked.model.tolist() == ["true", "without"]
    assert ranked.elpd_loo_difference[1] < -3 * ranked.elpd_loo_difference_se[1]


def test_a_script_runs_it_in_worker_processes_up_to_the_report(tmp_path):
    study = emgdecomp.simulate_study(out=tmp_path, participants=2, trials=96)
    study.write_text(study.read_text(encoding="utf-8") + ANALYSES, encoding="utf-8")
    (tmp_path / "race.toml").write_text(SET, encoding="utf-8")
    emgdecomp.run(study, until="trials", jobs=1)
    script = Path(race.__file__).read_text(encoding="utf-8") + (
        "if __name__ == '__main__':\n"
        "    import emgdecomp, loky\n"
        "    loky.cpu_count = lambda: 2\n"
        "    failures = emgdecomp.run('study.toml', jobs=2).failures\n"
        "    assert not failures, failures\n"
    )
    (tmp_path / "script.py").write_text(script, encoding="utf-8")
    subprocess.run([sys.executable, "script.py"], cwd=tmp_path, check=True, timeout=900)
    assert len(pd.read_csv(tmp_path / "results/fits/race-pmt-criteria.csv")) == 2
    page = (tmp_path / "results/report.html").read_text(encoding="utf-8")
    assert "2 Bayesian lognormal race models were fitted to PMT" in page
    assert "Non-decision time delay (ms)" in page


def test_its_fits_go_out_of_date_with_its_code(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    digests = []
    for name, body in {"one": "pass", "same": "pass", "other": "title = 'x'"}.items():
        text = f"import emgdecomp\nclass Mine(emgdecomp.Family): {body}\n"
        (tmp_path / f"family_{name}.py").write_text(text, encoding="utf-8")
    for name in "one", "same", "other":
        digests.append(own_code_digest(__import__(f"family_{name}").Mine))
    assert digests[0] == digests[1] != digests[2]
    assert own_code_digest(emgdecomp.ChoiceFamily) == ""


def test_an_unknown_kind_is_refused_with_the_remedy():
    with pytest.raises(emgdecomp.InputError, match="must first be registered"):
        emgdecomp.Model({"kind": "mine"}, pd.DataFrame())
