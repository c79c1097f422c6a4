import os
import shutil

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

import emgdecomp
from tests.review.harness import LAPTOP, find_chromium, find_firefox, launch, write_study

TRIALS = 24


@pytest.fixture(scope="session")
def detected(tmp_path_factory):
    study, _ = write_study(tmp_path_factory.mktemp("review") / "study", TRIALS, unanswered=[20])
    emgdecomp.run(study, until="trials")
    return study


@pytest.fixture(scope="session")
def copy_of_study(detected, tmp_path_factory):
    def copy():
        folder = tmp_path_factory.mktemp("review") / "study"
        return shutil.copytree(detected.parent, folder) / detected.name

    return copy


@pytest.fixture
def study(copy_of_study):
    return copy_of_study()


@pytest.fixture(scope="session")
def run():
    """Runs a study, and gives its `trials.csv` by trial."""

    def trials(study):
        emgdecomp.run(study, until="trials")
        path = study.parent / "results" / "trials.csv"
        table = pd.read_csv(path, dtype={"excluded": str}, index_col="trial")
        return table.fillna({"excluded": ""})

    return trials


@pytest.fixture(scope="session")
def three_people(tmp_path_factory):
    """360 noisy trials. Each person's first two are practice, and a few are too slow."""
    folder = tmp_path_factory.mktemp("review") / "three"
    study = emgdecomp.simulate_study(
        out=folder, participants=3, trials=120, quality="noisy", jobs=1
    )
    with study.open("a", encoding="utf-8") as file:
        file.write('[exclusions]\nmax_rt = 1.0\nmultiple_bursts = true\ntrials = "1-2"\n')
    emgdecomp.run(study, until="trials", jobs=1)
    return study


@pytest.fixture(scope="module")
def browsers():
    """Gives a browser by its name, and starts it when it is first asked for."""
    started = {}

    def browser(name):
        if not {"chromium": find_chromium, "firefox": find_firefox}[name]():
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no {name} on PATH")
        if name not in started:
            started[name] = launch(playwright, name)
        return started[name]

    with sync_playwright() as playwright:
        yield browser
        for each in started.values():
            each.close()


@pytest.fixture
def browser_name():
    return "chromium"


@pytest.fixture
def open_page(browsers, browser_name):
    """Opens an address, and fails the test if the page raises an error or leaves its host."""
    context = browsers(browser_name).new_context(viewport=LAPTOP)
    faults, requests, origins = [], [], []
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("request", lambda sent: requests.append(sent.url))

    def opened(address):
        origins.append(address.partition("?")[0])
        page = context.new_page()
        page.goto(address)
        expect(page.locator("#title")).to_contain_text("trial", timeout=60_000)
        expect(page.locator("#count")).not_to_contain_text("participants", timeout=60_000)
        return page

    yield opened
    context.close()
    assert not faults
    assert not [url for url in requests if not url.startswith(tuple(origins))]
