"""What a run has written is read back without the guesses that others' tables need."""

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import emgdecomp
from emgdecomp.mapping import TableMapping
from emgdecomp.tables import read_written, write_table
from emgdecomp.trials.own_table import read_own_trials
from tests.pipeline.helpers import edit

TEXT = st.text(" \t\r\n\"',;|=+-@.01aNAé≥", max_size=5)


@given(st.dictionaries(TEXT.filter(len), st.lists(TEXT, min_size=3, max_size=3), min_size=1))
def test_any_text_comes_back_as_it_was_written(tmp_path_factory, columns):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    write_table(pd.DataFrame(columns), path)
    assert read_written(path).to_dict("list") == columns


def test_ordinary_trials_are_read_as_any_other_table_would_be(finished):
    path = finished / "results/trials.csv"
    own = read_own_trials(path, TableMapping(), lambda name: name == "sat")
    pd.testing.assert_frame_equal(own, emgdecomp.load_trials(path))


def test_times_that_look_like_a_deadline_are_not_asked_about(finished, tmp_path):
    trials = read_written(finished / "results/trials.csv")
    trials.loc[trials.index[trials.excluded == ""][:12], "rt"] = "3.5"
    write_table(trials, path := tmp_path / "trials.csv")
    with pytest.raises(emgdecomp.InputError, match="looks like a deadline"):
        emgdecomp.load_trials(path)
    assert (read_own_trials(path, TableMapping(), bool).rt == 3.5).sum() == 12


def test_a_factor_named_like_one_of_our_columns_stays_a_factor(study):
    edit(study.parent / "codes.csv", "sat", "choice")
    edit(study.parent / "model.toml", "sat", "choice")
    edit(study, '["rt", "pmt"]', '["rt"]')
    done = emgdecomp.run(study, until="fits", jobs=1)
    assert set(pd.read_csv(done.fits["times-rt"] / "cells.csv").choice) == {"accuracy", "speed"}
