import shutil

import pytest

import emgdecomp

ANALYSES = """
[exclusions]
max_rt = 4
fast_guesses = false

[analyses.times]
model = "model.toml"
outcomes = ["rt", "pmt"]
"""
MODEL = """
kind = "lmm"

[formulas]
mean = "1 + sat"
"""


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """The folder of a small simulated study that has been run once, up to its comparison."""
    folder = tmp_path_factory.mktemp("finished")
    study = emgdecomp.simulate_study(out=folder, participants=4, trials=48)
    with study.open("a", encoding="utf-8") as file:
        file.write(ANALYSES)
    (folder / "model.toml").write_text(MODEL, encoding="utf-8")
    assert emgdecomp.run(study, until="fits", jobs=1).ok
    return folder


@pytest.fixture
def study(finished, tmp_path):
    """The study file in a copy of that folder."""
    return shutil.copytree(finished, tmp_path / "copy") / "study.toml"
