import shutil

import pandas as pd
import pytest

import emgdecomp
from tests.review.harness import write_study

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
