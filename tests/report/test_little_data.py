"""The report of one real recording of 16 trials."""

import re

import pytest

import emgdecomp
from emgdecomp.report.page import write_report
from tests.report.reading import numbers_without_a_csv, read_page, section


@pytest.fixture(scope="module")
def page(shared, tmp_path_factory):
    done = emgdecomp.run(shared / "examples/thumb-emg.toml", tmp_path_factory.mktemp("out"), jobs=1)
    return read_page(done.folder)


def test_it_says_too_little_data_and_shows_no_finding(page):
    assert page.header.aside.strong.text.startswith("Too little data")
    findings = section(page, "Findings")
    assert findings.aside.strong.text.startswith("Too little data")
    assert all(figure.find_parent("div", "fold") for figure in findings("figure"))
    assert not page(class_=["clear", "card"])
    assert "What differs" not in page.text


def test_it_speaks_of_no_population(page):
    said = " ".join(tag.text for tag in page.main(["p", "li", "figcaption", "th"]))
    assert not re.findall(r"(?i)population|participants|participant effects|\bbold", said)


def test_the_methods_name_no_step_that_did_not_happen(page):
    text = " ".join(p.text for p in section(page, "Methods")("p", recursive=False))
    assert "Fast guesses were sought" in text and "none were found" in text
    assert "All 16 trials, from 1 participant, were kept" in text
    assert "The formulas were v ~ 1; a ~ 1; t ~ 1." in text
    assert not re.findall("removed|excluded|Effects were|called clear|Cross-talk|coded", text)


def test_results_of_the_first_release_open_whole_and_are_judged_by_their_size(shared, tmp_path):
    study, results = emgdecomp.locate(shared / "data/stored-v1/study.toml")
    write_report(results, study.model_dump(mode="json"), tmp_path)
    page = read_page(tmp_path)
    assert page.header.aside.strong.text.startswith("Too little data for 2 fits")
    assert {"Findings", "Predictive checks", "Methods"} < {heading.text for heading in page("h2")}
    assert numbers_without_a_csv(page) == []


def test_every_number_is_also_in_a_csv(page):
    assert numbers_without_a_csv(page) == []
