"""Whole studies, from recordings to their reports.

More random studies: `EMGDECOMP_STUDIES=3-40 pytest tests/report/test_journeys.py`.
"""

import json
import os
import re
import shutil

import numpy as np
import openpyxl
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from fastapi.testclient import TestClient

import emgdecomp
from emgdecomp.cli import main
from emgdecomp.inference.regression import backend
from emgdecomp.review.app import create_app
from emgdecomp.review.state import ReviewState
from tests.report.reading import numbers_without_a_csv
from tests.review.harness import LAPTOP, chromium, edit_of, find_chromium, server
from tests.review.pages import go_to

FIRST, LAST = map(int, os.environ.get("EMGDECOMP_STUDIES", "0-2").split("-"))
KINDS = ["ddm", "lmm", "glmm", "dstarm"]
FEATURES = ["one participant", "groups", "failed participant", "failed fit", "corrections"]
BROKEN = "1 + stimulus"
SHORT = "[sampler]\nchains = 2\ntune = 50\ndraws = 30\nmax_draws = 30\n"


def report_of(folder):
    return BeautifulSoup((folder / "results/report.html").read_bytes(), "html.parser")


def random_model(kind, features, rng):
    within = ["sat", "sat * ease", "sat + log(ease)", "sat * center(ease)", "0 + sat:C(ease)"]
    within += ["sat / ease", "ease + I(ease^2)", "sat + previous_correct", "sat * scale(trial)"]
    between = ["group", "group + center(age)", "group * scale(age)", "age", "sat * group"]
    own = ["(1 | participant)", "(1 + sat | participant)", "(1 + ease || participant)"]
    own += ["(1 | participant:sat)", "(1 + sat || participant)"]

    def formula(*others):
        terms = [rng.choice([*within, *others]), rng.choice(own)]
        return " + ".join(terms + [rng.choice(between)] * ("groups" in features))

    formulas, keys = {"mean": formula()}, SHORT * int(rng.random() < 0.3)
    if kind == "ddm":
        formulas = {"v": formula("1"), "a": "1 + sat", "t": formula("center(mt)", "response")}
        formulas["z"] = rng.choice(["1", "1 + previous_response"])
        keys = SHORT * int(rng.random() < 0.7)
    elif kind == "dstarm":
        formulas = {"v": rng.choice(["0 + C(ease)", "log(ease)", "ease"]), "a": "0 + sat"}
        formulas["t"] = rng.choice(["1", "0 + sat"])
        if "groups" in features:
            formulas["v"] += rng.choice([" + group", " + center(age)"])
        keys = ""
    head = f"resamples = {rng.choice([0, 39])}\nrestarts = 6\n" if kind == "dstarm" else ""
    lines = "".join(f'{name} = "{text}"\n' for name, text in formulas.items())
    return f'kind = "{kind}"\n{head}[formulas]\n{lines}{keys}'


def random_study(folder, seed):
    """The features are drawn at random, but any three seeds in a row have them all."""
    rng = np.random.default_rng(seed)
    turn = np.random.default_rng(seed // 3).permutation(9) % 3 == seed % 3
    chosen = turn | (rng.random(9) < [0.1, 0.1, 0.1, 0.1, 0.05, 0.5, 0.3, 0.2, 0.5])
    features = {name for name, is_on in zip(KINDS + FEATURES, chosen, strict=True) if is_on}
    if "one participant" in features:
        features.discard("groups")
    people = 1 if "one participant" in features else 6 if "groups" in features else 3
    conditions = pd.DataFrame({"sat": ["accuracy", "speed"], "a": [1.3, 1.0]}).merge(
        pd.DataFrame({"ease": [1, 2, 4], "v": [0.7, 1.3, 2.2]}), how="cross"
    )
    conditions = conditions.assign(t=0.25, mt=0.1, st=0.04, t_sd=0.015, v_sd=0.15)
    trials = 84 if people > 1 else 180
    study = emgdecomp.simulate_study(
        conditions, folder, participants=people, trials=trials, seed=seed, jobs=1
    )
    text = study.read_text(encoding="utf-8")
    if "failed participant" in features:
        (folder / "recordings/S09.bdf").write_bytes(b"not a recording")
    if "groups" in features:
        table = pd.DataFrame({"participant": [f"S0{number}" for number in (1, 2, 3, 4, 5, 6, 9)]})
        table["group"] = ["control", "patient"] * 3 + ["control"]
        table["age"] = rng.choice(np.arange(20, 40), 7, replace=False)
        table.to_csv(folder / "people.csv", index=False)
        text += '[participants]\ntable = "people.csv"\n'
    kinds = [kind for kind in KINDS if kind in features] or ["lmm"]
    for kind in kinds:
        (folder / f"{kind}.toml").write_text(random_model(kind, features, rng), encoding="utf-8")
        outcomes = [["rt", "pmt"], ["pmt", "rt"], ["pmt"], ["mt", "rt", "pmt"]]
        outcomes = outcomes[rng.integers(4 if kind == "lmm" else 3)]
        text += f'[analyses.{kind}]\nmodel = "{kind}.toml"\n'
        text += f"outcomes = {json.dumps(outcomes)}\n" * (kind != "glmm")
    if "failed fit" in features:
        model = f'kind = "lmm"\n[formulas]\nmean = "{BROKEN}"\n'
        (folder / "broken.toml").write_text(model, encoding="utf-8")
        text += '[analyses.broken]\nmodel = "broken.toml"\noutcomes = ["rt"]\n'
    study.write_text(text, encoding="utf-8")
    return study, features, kinds


def correct_some(study):
    """Through the review app: moves the onsets of one trial, and rejects another."""
    emgdecomp.run(study, until="trials", jobs=1)
    trials = pd.read_csv(study.parent / "results/trials.csv")
    moved, rejected = trials.trial[trials.excluded.isna() & (trials.participant == "S01")][:2]
    review = ReviewState(*emgdecomp.locate(study), "ana", False)
    review.load()
    headers = {"Authorization": "Bearer secret"}
    with TestClient(
        create_app(review, "secret"), "http://127.0.0.1:8765", headers=headers
    ) as client:
        for trial, changes in {
            moved: {},
            rejected: {"status": "rejected", "reason": "noise"},
        }.items():
            shown = client.get("/api/trial", params={"participant": "S01", "trial": trial}).json()
            client.put("/api/trial", json=edit_of(shown, -0.01, **changes)).raise_for_status()


def fail_the_broken_model(monkeypatch):
    fit = backend.fit

    def failing(trials, designs, model, *arguments):
        if model.formulas.get("mean") == BROKEN:
            raise MemoryError("no room for the draws")
        return fit(trials, designs, model, *arguments)

    monkeypatch.setattr(backend, "fit", failing)


@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
def test_a_random_study_ends_in_its_report(tmp_path, capsys, monkeypatch, seed):
    study, features, kinds = random_study(tmp_path, seed)
    fail_the_broken_model(monkeypatch)
    if "corrections" in features:
        correct_some(study)
    status = main(["run", str(study), "--jobs", "1"])
    printed = "".join(capsys.readouterr())
    failures = re.findall(r"FAILED: (\w+) ", printed)
    expected = [name for name in ("participant", "fit") if f"failed {name}" in features]
    assert (status != 2, failures) == (True, expected), printed

    page = report_of(tmp_path)
    infos = {
        path.parent.name: json.loads(path.read_bytes())
        for path in tmp_path.glob("results/fits/*/fit.json")
    }
    assert {info["kind"] for info in infos.values()} == set(kinds)
    assert status == (3 if failures or not all(x["converged"] for x in infos.values()) else 0)
    assert ("S09" in page.header.text) == ("failed participant" in features)
    assert ("broken-rt" in page.header.text) == ("failed fit" in features)
    assert ("reviewed 2 trials" in page.text) == ("corrections" in features)
    assert not re.search(r"\bnan\b", page.main.text + printed)
    for name, info in infos.items():
        effects = pd.read_csv(tmp_path / f"results/fits/{name}/effects.csv")
        assert set(effects.reliable) == {info["reliable"]}
        assert (name in page.header.text) == (not info["reliable"])
        assert bool(re.search(f"(UNRELIABLE|NOT CONVERGED): {name}:", printed)) != info["reliable"]
        formulas = " ".join(map(str, info["model"]["formulas"].values()))
        for predictor in ("age", "group"):
            assert (predictor in formulas) == (predictor in set(effects.effect))
    assert numbers_without_a_csv(page) == []
    for table in page("figure", "table"):
        assert not (table.find("strong", "mark") and table.find("td", "clear"))


@pytest.mark.skipif(not find_chromium(), reason="no Chromium on PATH")
def test_a_correction_to_the_real_recording_reaches_the_report(shared, tmp_path):
    recording = shutil.copy(shared / "data/thumb-emg/example_data.bdf", tmp_path)
    study = tmp_path / "study.toml"

    def run():
        assert main(["run", str(study), "--jobs", "1"]) in (0, 3)
        assert not (tmp_path / "results/failures.csv").exists()
        trials = pd.read_csv(tmp_path / "results/trials.csv", index_col="trial")
        book = openpyxl.load_workbook(tmp_path / "results/exports/tables.xlsx")
        (times,) = (sheet for sheet in book if sheet.title.endswith(" times"))
        headers, *rows = times.iter_rows(min_row=3, values_only=True)
        column = next(at for at, header in enumerate(headers) if header.startswith("PMT"))
        averaged = trials[trials.excluded.isna() & trials.correct & (trials.n_bursts == 1)]
        return averaged, rows[0][column], report_of(tmp_path).text

    assert main(["init", str(recording), "--out", str(study)]) == 0
    before, mean_before, text = run()
    assert "reviewed" not in text
    trial = before.index[0]
    with server(study) as process, chromium() as browser:
        page = browser.new_page(viewport=LAPTOP)
        page.set_default_timeout(30_000)
        page.goto(process.address)
        page.wait_for_selector("#title:has-text('trial')")
        go_to(page, trial)
        page.keyboard.press("Shift+ArrowRight")
        page.wait_for_selector("#status:text-is('Corrected')")
        page.wait_for_selector("#saving:has-text('All saved')")
    after, mean_after, text = run()
    shift = after.pmt[trial] - before.pmt[trial]
    assert shift == pytest.approx(0.005, abs=0.0005)
    assert "reviewed 1 trial and changed 1" in text
    assert mean_after - mean_before == pytest.approx(1000 * shift / len(after))
