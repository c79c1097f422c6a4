"""The report of an untidy study, as it is mailed, printed and opened in other programs."""

import csv
import re
import shutil
import subprocess
import unicodedata
import xml.etree.ElementTree as ET
from datetime import date

import pandas as pd
import pytest

import emgdecomp
from emgdecomp.cli import main
from tests.report.reading import content, numbers_without_a_csv, read_page, rows_of, section
from tests.review.harness import chromium, find_chromium

IMPEDANCE = "≥ 20 kΩ"
REASONS = [IMPEDANCE, "=déjà vu", *(f"interruption number {n} of the session" for n in range(10))]
RULES = ", ".join(f'{{ numbers = {n}, reason = "{x}" }}' for n, x in enumerate(REASONS, 1))
STUDY = f"""
[exclusions]
participants = {{ S05 = "fell asleep" }}
trials = [{RULES}]
[analyses.times]
model = "lmm.toml"
outcomes = ["rt", "pmt", "mt"]
"""
MODEL = 'kind = "lmm"\n[formulas]\nmean = "1 + force + cue + (1 | participant)"'
TRIALS = 160


def needs(*programs):
    return pytest.mark.skipif(not all(map(shutil.which, programs)), reason=f"needs {programs}")


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    """Force lengthens only the motor time, and S02's recording is cut to a quarter."""
    folder = tmp_path_factory.mktemp("private-folder")
    conditions = pd.DataFrame({"force": ["low", "strong"], "mt": [0.08, 0.14]})
    conditions = conditions.merge(pd.DataFrame({"cue": ["A", "B"]}), how="cross")
    study = emgdecomp.simulate_study(
        conditions.assign(v=2.5, a=1.0, t=0.25), folder, participants=5, trials=TRIALS, jobs=1
    )
    recording = folder / "recordings/S02.bdf"
    recording.write_bytes(recording.read_bytes()[: recording.stat().st_size // 4])
    (folder / "lmm.toml").write_text(MODEL, encoding="utf-8")
    text = study.read_text(encoding="utf-8").replace(
        '"recordings/', f'"../{folder.name}/recordings/'
    )
    study.write_text(f'title = "Stiff buttons"\n{text}{STUDY}', encoding="utf-8")
    summary = emgdecomp.run(study, jobs=1)
    assert summary.report, summary.failures
    return summary


@pytest.fixture(scope="module")
def page(done):
    return read_page(done.folder)


@pytest.fixture(scope="module")
def trials(done):
    return pd.read_csv(done.folder / "trials.csv").fillna({"excluded": "kept"})


@pytest.fixture(scope="module")
def mailed(done, tmp_path_factory):
    """The one file, alone in a folder, in a browser."""
    if not find_chromium():
        pytest.skip("no Chromium on PATH")
    path = shutil.copy(done.report, tmp_path_factory.mktemp("inbox") / "report.html")
    with chromium() as browser:
        tab = browser.new_page(viewport={"width": 390, "height": 844})
        tab.goto(path.as_uri())
        yield tab


def shown(page, name):
    """The numbers that the page shows in a table, from all its parts."""
    figure, found = page.find("a", download=f"{name}.csv").find_parent("figure"), {}
    for table in figure("table"):
        headers = [cell.text for cell in table.thead("th")]
        for row in table.tbody("tr"):
            label, *cells = (cell.text for cell in row("td"))
            numbers = (float(cell.replace(",", "")) for cell in cells)
            found.setdefault(label, {}).update(zip(headers[1:], numbers, strict=True))
    return pd.DataFrame(found).T


def test_it_says_which_effects_differ_between_rt_and_pmt_by_how_much_and_how_surely(done, page):
    heading = page.find("h3", string="What differs between RT and PMT")
    clear, unclear, *_ = heading.find_next_siblings("ul")
    assert clear.find_previous("p").text == "Of 2 effects, 1 differs clearly:"
    pattern = r"effect of force \(strong − low\) is (\S+) ms on RT and (\S+) ms on PMT, a "
    pattern += r"difference of (\S+) ms \[(\S+), (\S+)\], p (?:<|=) \.00\d\."
    rt, pmt, *difference = (
        float(x.replace("−", "-")) for x in re.search(pattern, clear.text).groups()
    )
    stored = pd.read_csv(done.folder / "fits/times-comparison.csv", index_col="effect").loc["force"]
    assert [rt, pmt] == pytest.approx([1000 * stored.rt_mean, 1000 * stored.pmt_mean], abs=0.051)
    expected = [1000 * stored[f"pmt_minus_rt_{name}"] for name in ("mean", "hdi_low", "hdi_high")]
    assert difference == pytest.approx(expected, abs=0.051)
    assert difference[0] == pytest.approx(-60, abs=8)
    assert re.search(r"effect of cue \(B − A\) is .* a difference of .*, p = \.\d", unclear.text)


def test_a_cut_recording_is_warned_of_at_the_top_and_in_the_methods(page, trials):
    found = (trials.participant == "S02").sum()
    assert found == pytest.approx(TRIALS / 4, abs=5)
    signs = rf"S02.bdf is cut short: .* are missing; {found} trials were found, .* has {TRIALS}"
    (warning,) = page.header("aside")
    assert warning.strong.text == "Incomplete data from 1 participant"
    assert re.search(signs, warning.text)
    assert re.search(rf"The data of S02 \({signs}\) were incomplete", section(page, "Methods").text)


def test_the_terminal_warns_too_and_counts_participants_as_the_report_does(done, page, capsys):
    assert main(["run", str(done.folder.parent / "study.toml"), "--jobs", "1"]) == 0
    printed = capsys.readouterr().out
    assert "INCOMPLETE: participant S02: S02.bdf is cut short" in printed
    assert "trials kept, from 4 participants." in printed
    assert page.find("p", "facts").span.text == "4 participants"
    assert "All trials of S05 (fell asleep) were excluded" in section(page, "Methods").text
    assert "trials from 4 participants" in section(page, "Methods").text


@pytest.mark.parametrize(
    ("name", "splits"),
    [("conditions", [["force"], ["cue"]]), ("cells", [["force", "cue"]]), ("participants", [])],
)
def test_exclusions_have_every_reason_and_add_up(page, trials, name, splits):
    trials = trials.assign(excluded=trials.excluded.str.removeprefix("'"))
    labels = [
        trials[split].apply(lambda row: ", ".join(f"{k} = {x}" for k, x in row.items()), axis=1)
        for split in splits
    ]
    groups = [*(labels or [trials.participant]), pd.Series("All", trials.index)]
    expected = pd.concat([pd.crosstab(group, trials.excluded) for group in groups])
    table = shown(page, f"exclusions-{name}")
    counts = table.drop(columns=["Trials", "Excluded (%)"])
    assert set(REASONS) < set(counts)
    assert counts.to_dict() == expected.to_dict()
    assert counts.sum(axis=1).tolist() == table.Trials.tolist()


def test_every_number_is_also_in_a_csv(page):
    assert numbers_without_a_csv(page) == []


def test_it_names_the_study_and_the_day_but_no_folder(done, page):
    assert (page.h1.text, page.title.text) == ("Stiff buttons", "Stiff buttons · emgdecomp report")
    assert page.time["datetime"] == date.fromtimestamp(done.report.stat().st_mtime).isoformat()
    texts = [content(a["href"]).decode() for a in page("a", download=re.compile("csv|tex|txt"))]
    assert "private-folder" not in " ".join([page.text, *texts])


def test_on_a_phone_it_has_a_menu_and_nothing_is_too_small_or_out_of_reach(mailed):
    mailed.locator("nav a", has_text="Methods").click()
    assert 0 < mailed.locator("h2", has_text="Methods").bounding_box()["y"] < 200
    assert mailed.locator("nav").bounding_box()["y"] == 0
    mailed.evaluate("document.querySelectorAll('details').forEach(x => x.open = true)")
    assert mailed.evaluate("document.documentElement.scrollWidth") == 390
    for image in mailed.locator("img").all():
        svg = content(image.get_attribute("src")).decode()
        points = float(ET.fromstring(svg).get("width").removesuffix("pt"))
        smallest = min(map(float, re.findall(r"font[^;\"]*?([\d.]+)px", svg)))
        assert smallest * image.bounding_box()["width"] / points >= 10
    mailed.reload()


@pytest.mark.parametrize("file", ["exports/tables.xlsx", "exports/times.csv", "figures/times.png"])
def test_its_downloads_come_with_it(done, mailed, file):
    with mailed.expect_download() as started:
        mailed.locator(f"a[download='{file.partition('/')[2]}']").click()
    assert started.value.path().read_bytes() == (done.folder / file).read_bytes()


@needs("pdftotext")
def test_the_print_has_every_figure_and_every_number_of_every_table(mailed, page, tmp_path):
    assert not mailed.locator("details[open]").count()
    mailed.pdf(path=tmp_path / "report.pdf", format="A4")
    command = ["pdftotext", "-layout", tmp_path / "report.pdf", "-"]
    printed = subprocess.check_output(command, encoding="utf-8")
    lines = [" ".join(line.split()) for line in printed.splitlines()]
    for caption in page("figcaption"):
        assert any(line.startswith(caption.b.text) for line in lines)
    assert "Standardised residual" in printed  # A label inside a figure.
    rows = [row("td", ["number", "point", "interval"]) for row in page("tr")]
    for numbers in filter(None, rows):
        pattern = re.compile(".*".join(re.escape(cell.text) for cell in numbers))
        assert any(map(pattern.search, lines)), numbers
    # Chromium shrinks a page that is too wide, where other browsers would cut it.
    mailed.emulate_media(media="print")
    mailed.set_viewport_size({"width": round((210 - 2 * 14) / 25.4 * 96), "height": 844})
    widths = mailed.evaluate("[document.documentElement.scrollWidth, innerWidth]")
    mailed.emulate_media(media="screen")
    mailed.set_viewport_size({"width": 390, "height": 844})
    assert widths[0] == widths[1]


@needs("soffice")
def test_libreoffice_finds_in_the_workbook_what_the_csv_files_hold(done, page, tmp_path):
    every_sheet = (
        "csv:Text - txt - csv (StarCalc):44,34,76,1,,1033,false,false,false,false,false,-1"
    )
    command = ["soffice", f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}", "--headless"]
    command += [
        "--convert-to",
        every_sheet,
        "--outdir",
        tmp_path,
        done.folder / "exports/tables.xlsx",
    ]
    subprocess.run(command, check=True, capture_output=True, timeout=120)
    for number, figure in enumerate(page("figure", "table"), 1):
        (path,) = tmp_path.glob(f"tables-{number} *.csv")
        with path.open(encoding="utf-8", newline="") as file:
            title, note, *rows = csv.reader(file)
        assert title[0].rstrip(".") in figure.figcaption.text
        assert note[0] in figure.find("p", "note").text
        assert ("Bold" in note[0]) == bool(figure.find(class_="clear"))
        expected = rows_of(figure.find("a", string="CSV"))
        for row, own in zip(rows, expected, strict=True):
            assert list(map(value, row)) == list(map(value, own))


def value(cell):
    try:
        return float(f"{float(cell):.10g}")
    except ValueError:
        return cell.removeprefix("'")


@needs("pdflatex", "bibtex", "pdftotext")
def test_every_table_compiles_with_its_label_and_the_references_with_bibtex(done, page, tmp_path):
    exports = shutil.copytree(done.folder / "exports", tmp_path / "exports")
    names = pd.read_csv(exports / "index.csv").file.str.removesuffix(".csv")
    body = "".join(rf"\input{{{name}}} See table \ref{{tab:{name}}}. \clearpage" for name in names)
    (exports / "paper.tex").write_text(
        r"\documentclass[12pt,a4paper]{article}\usepackage[margin=1in]{geometry}"
        rf"\usepackage{{array,booktabs,longtable}}\begin{{document}}{body}\nocite{{*}}"
        r"\bibliographystyle{plain}\bibliography{references}\end{document}",
        encoding="utf-8",
    )
    compile_ = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper"]
    logs = [
        subprocess.run(command, cwd=exports, check=True, capture_output=True).stdout
        for command in (compile_, ["bibtex", "paper"], compile_, ["pdftotext", "paper.pdf", "-"])
    ]
    assert b"Warning" not in logs[1]
    assert not re.search(rb"undefined|multiply|Overfull \\hbox \(\d\d", logs[2])
    text = " ".join(logs[3].decode().split())
    assert IMPEDANCE in unicodedata.normalize("NFC", text)
    assert "??" not in text
    listed = [item.text for item in page.find("ul", "hanging")("li")]
    assert len(re.findall(r"\[\d+\] ", text.partition("References")[2])) == len(listed) > 5
