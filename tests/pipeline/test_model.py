"""`Model` and `Fit`, as a notebook uses them."""

import pandas as pd
import pytest
from matplotlib import pyplot

import emgdecomp
from emgdecomp.inference import fitting

TABLES = ["cells", "effects", "coefficients", "participants"]
MODEL = {"kind": "lmm", "formulas": {"mean": "1 + sat + (1 | participant)"}}


@pytest.fixture(scope="module")
def trials():
    table = emgdecomp.simulate(participants=4, trials=80).trials
    return table.replace({"sat": {"speed": "<b>fast"}})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fit")


@pytest.fixture(scope="module")
def fit(trials, folder):
    return emgdecomp.Model(MODEL, trials, outcome="pmt").fit(seed=1, out=folder, jobs=1)


def test_a_model_is_checked_when_it_is_made(trials):
    with pytest.raises(emgdecomp.InputError, match="names 'sat', which is no column"):
        emgdecomp.Model(MODEL, trials.drop(columns="sat"))
    model = emgdecomp.Model(MODEL, trials)
    assert len(model.trials) == trials.correct.sum()
    assert "mean ~ 1 + sat + (1 | participant)" in repr(model)


def test_fit_prepares_once_and_gives_what_the_model_gives(trials, fit, monkeypatch):
    calls, check = [], fitting.check
    monkeypatch.setattr(fitting, "check", lambda *given: calls.append(1) or check(*given))
    again = emgdecomp.fit(trials, MODEL, outcome="pmt", seed=1, jobs=1)
    assert len(calls) == 1
    pd.testing.assert_frame_equal(again.cells, fit.cells)


@pytest.mark.parametrize("name", TABLES)
def test_its_tables_are_the_written_ones_also_when_it_is_read_back(fit, folder, name):
    written = pd.read_csv(folder / f"{name}.csv")
    for each in fit, emgdecomp.read_fit(folder):
        table = getattr(each, name)
        assert list(table) == list(written)
        assert table["mean"].tolist() == pytest.approx(written["mean"].tolist(), rel=1e-4)


def test_it_shows_itself_briefly_in_milliseconds_and_names_stay_text(fit):
    first = f"{1000 * fit.cells['mean'][0]:.1f} ["
    assert first in repr(fit) and len(repr(fit)) < 600
    page = fit._repr_html_()
    assert first in page and "&lt;b&gt;fast" in page and "<b>fast" not in page


def test_an_unreliable_fit_says_so_wherever_it_shows_itself(fit, folder):
    doubted = emgdecomp.read_fit(folder)
    doubted.info |= {"converged": True, "reliable": False, "cautions": ["too few trials"]}
    figure = doubted.plot()
    pyplot.close(figure)
    for text in repr(doubted), doubted._repr_html_(), figure.get_suptitle():
        assert "UNRELIABLE" in text
    participants, population = figure.axes[0].lines
    assert population.get_xdata() == pytest.approx(1000 * fit.cells["mean"].to_numpy())
    assert len(participants.get_xdata()) == 8


def test_a_fit_of_the_first_release_opens_whole(shared):
    folder = shared / "data/stored-v1/results/fits/basic-pmt"
    fit = emgdecomp.read_fit(folder)
    assert not fit.model.truncation and "Non-decision time t (ms)" in repr(fit)
    for name in "cells", "coefficients", "participants":
        written = pd.read_csv(folder / f"{name}.csv")["mean"].tolist()
        assert getattr(fit, name)["mean"].tolist() == pytest.approx(written, rel=1e-4)
