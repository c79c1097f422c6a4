import re
import shutil
import subprocess

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emgdecomp.errors import InputError
from emgdecomp.inference.families.ddm.parameters import T, V
from emgdecomp.pipeline.study.analyses import plan_fits
from emgdecomp.pipeline.study.settings import load_study
from emgdecomp.posterior.v1_latency import encoding_time, v1_latency
from emgdecomp.report.blocks import Estimate, Table
from emgdecomp.report.effects import labelled
from emgdecomp.report.export.latex import latex
from emgdecomp.report.export.workbook import write_workbook
from emgdecomp.report.figures.effects import forest
from emgdecomp.report.sections.findings import differences
from emgdecomp.report.wording import quantity
from emgdecomp.trials.incomplete import incomplete_participants

CONTRASTS = np.array([23, 37, 51, 65, 79, 93])


def cells(**conditions):
    table = pd.DataFrame({"contrast": CONTRASTS.astype(str), **conditions})
    return table.melt("contrast", var_name="sat", value_name="mean").assign(parameter="t")


def test_the_v1_curve_is_the_published_one():
    c, n = CONTRASTS.astype(float), -1.540047
    assert 1000 * v1_latency(c) == pytest.approx(36.99 + 51.66 * c**n / (11.4216**n + c**n))
    assert v1_latency(0) == pytest.approx(0.03699 + 0.05166)


def test_r_squared_ignores_the_mean_but_not_the_size_or_sign_of_the_change():
    v1 = v1_latency(CONTRASTS)
    table = encoding_time(cells(same=v1 + 0.3, twice=2 * v1, opposite=-v1), "contrast", ["sat"])
    scores = table.groupby("sat").r_squared.first().to_dict()
    assert scores == pytest.approx({"same": 1, "twice": 0.75, "opposite": -3})


def test_contrasts_given_as_fractions_are_refused():
    table = cells(speed=0.3).assign(contrast=(CONTRASTS / 100).astype(str))
    with pytest.raises(InputError, match="in percent"):
        encoding_time(table, "contrast", [])


def test_the_papers_study_plans_every_fit():
    kinds = pd.Series([fit.model.kind for fit in plan_fits(load_study("weindel"))])
    assert kinds.value_counts().to_dict() == {"ddm": 2 + 2 * 16, "lmm": 3, "glmm": 1}


def test_a_narrow_interval_keeps_its_digits():
    assert str(quantity(V, "rt").estimate(0.0012, -0.0003, 0.0027)) == "0.0012 [−0.0003, 0.0027]"
    assert str(quantity(T, "rt").estimate(0.0706, 0.0541, 0.0872)) == "70.6 [54.1, 87.2]"


@given(st.text(alphabet="\\&%$#_{}~^[]*<>|\n ab", min_size=1))
def test_no_name_can_become_a_latex_command(name):
    lines = latex(Table("t", "Title", ["Name", "Other"], [[name, "end"]])).splitlines()
    written = lines[lines.index(r"\midrule") + 1].removesuffix(r" & end \\")
    inert = r"\\[&%$#_{}]|\{[\[\]*]\}|\\text(backslash|asciitilde|asciicircum|less|greater|bar)\{\}"
    assert re.fullmatch("[ ab]*", re.sub(inert, "", written))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("n_rows", [3, 60])
def test_a_wide_latex_table_compiles_and_fits_the_page(tmp_path, n_rows):
    effect = Estimate(-101.2, -123.4, -79.9, 1, True)
    row = [
        "t (ms)",
        "contrast × sat × force <&_%>",
        "sat = accuracy, force = strong",
        *[effect] * 3,
    ]
    headers = ["Parameter", "Effect", "Within", "Fitted to RT", "Fitted to PMT", "PMT − RT"]
    table = latex(Table("t", "Title", headers, [row] * n_rows, grouped=True))
    opening = r"""\documentclass[12pt,a4paper]{article}\usepackage[margin=1in]{geometry}
        \usepackage{array,booktabs,longtable}\begin{document}"""
    (tmp_path / "page.tex").write_text(opening + table + r"\end{document}", encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "page"]
    log = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True).stdout
    assert b"Overfull" not in log
    assert b"too large" not in log


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_no_character_stops_latex(tmp_path):
    blocks = [
        (0x21, 0x500),
        (0x1E00, 0x1F00),
        (0x2000, 0x2300),
        (0x4E2D, 0x4E2E),
        (0x1F600, 0x1F601),
    ]
    text = "".join(chr(code) for block in blocks for code in range(*block))
    rows = [[text[at : at + 8]] for at in range(0, len(text), 8)]
    table = latex(Table("é 中_1", "«中» ≥ ж", ["Ω"], rows, "Ąж"))
    opening = r"\documentclass{article}\usepackage{array,booktabs,longtable}\begin{document}"
    (tmp_path / "page.tex").write_text(opening + table + r"\end{document}", encoding="utf-8")
    command = ["pdflatex", "-draftmode", "-interaction=nonstopmode", "page"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True).stdout
    assert re.findall(rb"^!.*\n.*\n.*\n.*\n.*\n.*\n.*\n.*", log, re.M) == []
    assert r"\newlabel{tab:.e9..20..4e2d..5f.1}" in (tmp_path / "page.aux").read_text("utf-8")


def test_a_participant_with_far_fewer_trials_is_incomplete_whatever_the_files_say():
    counts = {"whole": 100, "nearly": 85, "half": 50, "left out": 10, "also": 100, "cut": 100}
    trials = pd.DataFrame({"participant": np.repeat(list(counts), list(counts.values()))})
    trials["excluded"] = np.where(trials.participant == "left out", "participant excluded", "")
    found = incomplete_participants(trials, {"cut": ["its file is cut short"]})
    assert dict(zip(found.participant, found.reason, strict=True)) == {
        "half": "50 trials were found, where the middle participant has 100",
        "cut": "its file is cut short",
    }


def test_an_effect_in_some_levels_only_is_drawn_under_its_own_name():
    rows = [("a", "y - x", "", 1), ("b", "q - p", "", np.nan), ("b", "q - p", "only a=x", 2)]
    table = pd.DataFrame(rows, columns=["effect", "comparison", "within", "mean"])
    table = table.assign(parameter="v", series="rt", hdi_low=table["mean"], hdi_high=table["mean"])
    (ax,) = forest(differences(labelled(table)), {"rt": "RT"}, {"v": quantity(V, "rt")}).axes
    assert [x.get_text() for x in ax.get_yticklabels()] == ["a: y − x", "b: q − p", "only a = x"]


def test_the_workbook_has_unrounded_numbers_and_no_formulas(tmp_path):
    names = ["=SUM(A1)", "+1", "@x", "#N/A", "007", "bell\a"]
    rows = [[name, Estimate(1.23456, np.nan, 2, 1)] for name in names]
    write_workbook([Table("t", "Title", ["=Name", "t"], rows)], tmp_path / "t.xlsx")
    headers, *found = openpyxl.load_workbook(tmp_path / "t.xlsx").active.iter_rows(min_row=3)
    assert [cell.value for cell in headers] == ["=Name", "t", "t, low", "t, high"]
    assert [row[0].value for row in found] == [*names[:-1], "bell "]
    assert {row[0].data_type for row in [headers, *found]} == {"s"}
    assert [cell.value for cell in found[0][1:]] == [1.23456, None, 2]
