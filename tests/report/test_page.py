"""The report of a small simulated study, whose names would do harm if they were not kept text."""

import json
import re
import shutil
import xml.etree.ElementTree as ET

import numpy as np
import openpyxl
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from scipy import stats

import emgdecomp
from emgdecomp.cli import show
from emgdecomp.errors import InputError
from emgdecomp.report.page import draw_figures, write_report
from emgdecomp.tables import read_table
from tests.report.reading import content, numbers_without_a_csv, read_page, section

MARKUP, FORMULA, PERSON = "<i>$x_{&", "=2+5", "=1+1"
MODEL = """
kind = "ddm"
[formulas]
v = "1 + (1 | participant)"
a = ["1 + (1 | participant)", "1 + condition + (1 | participant)"]
t = "1 + condition + C(contrast) + (1 | participant)"
[sampler]
chains = 2
tune = 50
draws = 40
max_draws = 40
"""
ANALYSES = """
[exclusions]
max_rt = 2.25
fast_guesses = { by = ["condition"], weight = 0.2 }
[factors.contrast]
unit = "mean contrast percent"
[analyses.set]
model = "set.toml"
[analyses.times]
model = "lmm.toml"
outcomes = ["pmt", "rt", "mt"]
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    conditions = pd.DataFrame({"condition": [MARKUP, FORMULA], "mt": [0.08, 0.14]}).merge(
        pd.DataFrame({"contrast": [10, 30, 90], "t": [0.27, 0.25, 0.24]}), how="cross"
    )
    parameters = conditions.assign(v=1.5, a=1.1, st=0.05, t_sd=0.01, mt_sd=0.005)
    path = emgdecomp.simulate_study(parameters, folder, participants=3, trials=144, jobs=1)
    (folder / "recordings/S03.bdf").rename(folder / f"recordings/{PERSON}.bdf")
    (folder / "recordings/S04.bdf").write_bytes(b"not a recording")
    (folder / "set.toml").write_text(MODEL, encoding="utf-8")
    lmm = 'kind = "lmm"\n[formulas]\nmean = "1 + condition + (1 + condition | participant)"'
    (folder / "lmm.toml").write_text(lmm, encoding="utf-8")
    path.write_text(path.read_text(encoding="utf-8") + ANALYSES, encoding="utf-8")
    done = emgdecomp.run(path, jobs=1)
    assert done.report, done.failures
    return done.folder, emgdecomp.locate(path)[0].model_dump(mode="json")


@pytest.fixture(scope="module")
def page(study):
    return BeautifulSoup((study[0] / "report.html").read_bytes(), "html.parser")


@pytest.fixture(scope="module")
def sheets(study):
    book = openpyxl.load_workbook(study[0] / "exports/tables.xlsx")
    return {re.sub(r"^\d+ (set-)?(M\d-)?", "", sheet.title): sheet for sheet in book}


def svg_text(image):
    svg = ET.fromstring(content(image["src"]))
    return " ".join(svg.itertext())


def test_findings_come_first_and_methods_last(page):
    assert [heading.text for heading in page("h2")] == [
        *["Findings", "Encoding time", "Premotor and motor time", "Trials and exclusions"],
        *["Signal quality", "Fast guesses", "Partial errors", "Mixed models", "Model selection"],
        *["Predictive checks", "Convergence", "Methods"],
    ]


def test_the_page_holds_every_file_that_it_offers(study, page):
    assert not page("script")
    assert all(tag["src"].startswith("data:") for tag in page(src=True))
    files = {path.name: path for path in study[0].glob("[ef]*s/*.*") if path.parent.name != "fits"}
    links = [a for a in page("a") if not a["href"].startswith("#")]
    assert {a["download"].rpartition(".")[2] for a in links} == {
        "svg",
        "png",
        "csv",
        "tex",
        "xlsx",
        "bib",
        "txt",
    }
    assert {a["download"] for a in links} == files.keys() - {"index.csv"}
    for link in links:
        assert content(link["href"]) == files[link["download"]].read_bytes()


def test_every_number_is_also_in_a_csv(page):
    assert numbers_without_a_csv(page) == []


def test_a_number_that_no_csv_has_would_be_found(study):
    page = read_page(study[0])
    section(page, "Partial errors").p.append(" It was 77.77%.")
    assert [number for number, _ in numbers_without_a_csv(page)] == ["77.77"]


def test_names_stay_text_in_the_page_and_its_figures(page):
    assert not page("i")
    assert MARKUP in section(page, "Findings").text
    assert PERSON in section(page, "Trials and exclusions").text
    assert MARKUP in svg_text(page.find(id="times").img)
    assert PERSON in svg_text(page.find(id="fast-guesses").img)


def test_names_stay_text_in_the_exports(study, sheets):
    cells = [cell for sheet in sheets.values() for row in sheet.iter_rows() for cell in row]
    assert {PERSON, FORMULA, MARKUP} <= {cell.value for cell in cells}
    assert not [cell for cell in cells if cell.data_type == "f"]
    tex = (study[0] / "exports/times.tex").read_text(encoding="utf-8")
    assert r"condition = \textless{}i\textgreater{}\$x\_\{\& & " in tex


def test_measured_motor_time_has_the_interval_of_a_paired_t_test(study, sheets):
    trials = read_table(study[0] / "trials.csv").query("excluded == ''").astype({"mt": float})
    cells = trials.groupby(["participant", "condition", "contrast"]).mt.mean()
    means = 1000 * cells.groupby(["participant", "condition"]).mean().unstack()
    test = stats.ttest_rel(means[FORMULA], means[MARKUP])
    (row,) = (row for row in sheets["motor-time"].values if str(row[0]).startswith("condition:"))
    assert row[-3] == pytest.approx(60, abs=8)
    assert row[-2:] == pytest.approx(tuple(test.confidence_interval()))


def test_the_table_holds_the_stored_effects_in_milliseconds(study, page):
    findings = section(page, "Findings")
    best = findings.find("figure")["id"].removesuffix("-effects")
    stored = [pd.read_csv(study[0] / f"fits/{best}-{o}/effects.csv") for o in ("rt", "pmt")]
    rt, pmt = (
        x.query("parameter == 't' and effect == 'condition'")["mean"].iloc[0] for x in stored
    )
    row = findings.table.find("td", string=re.compile("^condition:")).parent
    shown = [float(cell.text.replace("−", "-")) for cell in row("td", "point")]
    assert shown == pytest.approx(1000 * np.array([rt, pmt, pmt - rt]), abs=0.06)


def test_unconverged_fits_are_marked_everywhere_and_not_put_into_words(study, page, sheets):
    findings = section(page, "Findings")
    assert not findings("div", "card")
    assert all("NOT CONVERGED" in figure.text for figure in findings("figure"))
    assert all("NOT CONVERGED" in svg_text(image) for image in findings("img"))
    assert "NOT CONVERGED" in sheets["motor-time"]["A1"].value
    assert "NOT CONVERGED" in (study[0] / "exports/set-criteria.tex").read_text(encoding="utf-8")
    assert "did not converge" in section(page, "Methods").text


def test_a_converged_effect_is_put_into_words(page):
    card = section(page, "Mixed models").find("div", "card")
    assert card.h4.text == f"condition: {FORMULA} against {MARKUP}"
    said = card.find("dt", string="MT").find_next("span", "clear").text
    assert re.match(r"Longer, \+(5|6)\d\.\d ms \[", said)


def test_mixed_models_show_pmt_minus_rt(study, sheets):
    compared = pd.read_csv(study[0] / "fits/times-comparison.csv").query("effect == 'condition'")
    headers, *rows = sheets["times-effects"].iter_rows(min_row=3, values_only=True)
    at = headers.index("PMT − RT (ms)")
    stored = compared.filter(regex="^rt_minus_pmt_(mean|hdi)").iloc[0].to_numpy()
    assert rows[1][at : at + 3] == pytest.approx(-1000 * stored[[0, 2, 1]])


def changed_copy(study, folder, change):
    shutil.copytree(study[0], folder, ignore=shutil.ignore_patterns("set-*", ".*"))
    for path in folder.glob("fits/*/fit.json"):
        path.write_text(json.dumps(change(json.loads(path.read_bytes()))), encoding="utf-8")
    return BeautifulSoup(write_report(folder, study[1]).read_bytes(), "html.parser")


def test_a_fit_that_converged_but_is_unreliable_is_no_finding(study, page, tmp_path, capsys):
    reason, folder = "Too few <b>trials</b> were left.", tmp_path / "results"
    verdict = {"reliable": False, "cautions": [reason]}
    marked = changed_copy(study, folder, lambda x: x | verdict if x["outcome"] == "mt" else x)
    assert f"times-mt: {reason}" in marked.header.text
    mixed = section(marked, "Mixed models")
    assert section(page, "Mixed models")(class_="clear")
    assert not mixed(class_=["clear", "card"])
    assert "bold" not in mixed.text.lower()
    assert all("UNRELIABLE" in figure.text for figure in mixed("figure"))
    assert all("UNRELIABLE" in svg_text(image) for image in mixed("img"))
    before, after = ((x / "exports/times-effects.tex").read_bytes() for x in (study[0], folder))
    assert [b"textbf" in before, b"textbf" in after] == [True, False]
    assert b"UNRELIABLE: times-mt" in after
    book = openpyxl.load_workbook(folder / "exports/tables.xlsx")
    (sheet,) = (sheet for sheet in book if sheet.title.endswith("times-effects"))
    assert "UNRELIABLE: times-mt" in sheet["A1"].value
    show.fit(folder / "fits/times-mt")
    show.unreliable(folder.glob("fits/times-?t"))
    printed = capsys.readouterr().out
    assert "trials: UNRELIABLE" in printed
    assert re.findall("^UNRELIABLE.*", printed, re.M) == [f"UNRELIABLE: times-mt: {reason}"]


def test_fits_stored_without_a_verdict_are_judged_by_their_convergence(study, tmp_path):
    def as_version_1(info):
        del info["reliable"], info["cautions"]
        stuck = {"converged": False, "problems": ["the chains disagree"]}
        return info | {"version": 1} | (stuck if info["outcome"] == "rt" else {})

    header = changed_copy(study, tmp_path / "results", as_version_1).header.text
    assert "2 of 3 fits reliable" in header
    assert "times-rt: The chains disagree." in header


def test_a_failed_participant_is_named_at_the_top_and_in_the_methods(page):
    assert "participant S04" in page.header.text
    assert "recordings of S04 could not" in section(page, "Methods").text


def test_the_methods_give_the_settings_used_and_list_what_they_cite(page):
    methods = section(page, "Methods")
    text = " ".join(paragraph.text for paragraph in methods("p", recursive=False))
    for setting in ("at most 2250 ms", "weight 0.2", "each level of condition", "2 to 4 chains"):
        assert setting in text
    assert re.search("sampled with Hamiltonian .* for set-M1-rt.*, and with .* for times-rt", text)
    cited = set(re.findall(r"(?:\(|; )([A-Z][\w-]+)(?: et al\.| & \w+)?, (\d{4})", text))
    entries = (re.match(r"([\w-]+),.*?\((\d{4})\)", item.text) for item in methods.ul("li"))
    assert cited == {entry.groups() for entry in entries}
    assert len(cited) > 8
    assert "Gamma(mean = 0.4, SD = 0.2) for t[Intercept]" in text
    assert re.search(r"left \d+ trials from 3 participants", text)
    assert re.search("To compare RT with PMT .* subtracted .* jackknife over participants", text)
    for item in methods.ul("li"):
        assert "et al." not in item.text
        assert re.search(r", \d+(\(\d+\))?, e?\d+|\(pp\. \d+–\d+\)|\[Preprint\].*https", item.text)


def test_before_any_fit_the_report_covers_the_trials(study, tmp_path):
    for path in study[0].glob("*.csv"):
        shutil.copy(path, tmp_path)
    early = BeautifulSoup(write_report(tmp_path, study[1]).read_bytes(), "html.parser")
    assert early.h2.text == "Premotor and motor time"
    assert "set, times" in early.header.text
    assert "PyMC" not in early.text


def test_encoding_time_needs_a_declared_contrast(study):
    (name,) = (path.stem for path in study[0].glob("figures/*encoding.svg"))
    assert len(draw_figures(*study, name)[name].axes) == 4
    assert not draw_figures(study[0], study[1] | {"factors": {"contrast": {"unit": "Hz"}}}, name)


def test_a_folder_without_trials_is_refused(tmp_path):
    with pytest.raises(InputError, match="Run the study first"):
        write_report(tmp_path, {})
