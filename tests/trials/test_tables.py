import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emgdecomp import tables
from emgdecomp.errors import InputError
from emgdecomp.tables import read_table, write_table
from emgdecomp.trials.table import describe, kept_trials, load_trials, with_previous

CLEAN = """participant,contrast,stimulus,response,rt
Zoé,0.25,left,left,0.412
Zoé,0.5,right,left,1.25
01,0.25,right,right,0.5
1,0.5,left,left,0.625
NA,0.5,right,right,0.75
"""
FRENCH = CLEAN.replace(",", ";").replace(".", ",")
FRAME = pd.read_csv(io.StringIO(CLEAN), keep_default_na=False)


@pytest.fixture
def load(tmp_path):
    def from_text(text, encoding="utf-8"):
        (tmp_path / "trials.csv").write_bytes(text.encode(encoding))
        return load_trials(tmp_path / "trials.csv")

    return from_text


def test_a_clean_table(load):
    summary = describe(load(CLEAN))
    assert summary["participant"].tolist() == ["01", "1", "NA", "Zoé"]
    assert summary.iloc[-1, 1:4].tolist() == [2, 0.5, pytest.approx(0.831)]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (FRENCH, "cp1252"),
        ("sep=;\n" + FRENCH, "utf-8-sig"),
        (CLEAN.replace(",", "\t").replace("\n", "\r\n"), "utf-16"),
        (CLEAN.replace("\n", "\r"), "utf-8"),
        (CLEAN.replace("é", "e\u0301", 1), "utf-8"),
        (CLEAN + "Total,,,,3.537\nExported on Monday\n", "utf-8"),
        ("Study 1, all participants, 2024\n\n" + FRENCH, "utf-8"),
        ("Participant,Zoé,,,\n,,,,\n" + CLEAN + ",,,,\n\n", "utf-8"),
        (CLEAN.replace("\n01", "\n\n" + CLEAN.split()[0] + "\n01"), "utf-8"),
        (CLEAN.replace("participant", "Participant").replace(",rt", ",RT"), "utf-8"),
        (CLEAN.replace("left,left,0.4", "Left,LEFT,0.4"), "utf-8"),
        (CLEAN.replace(",", " ,\u00a0 ").replace("\n", ",\n"), "utf-8"),
        (FRAME.to_csv(), "utf-8"),
        (FRAME.to_csv(index=False, decimal=","), "utf-8"),
        (FRAME.assign(rt=FRAME["rt"] * 1000).to_csv(index=False), "utf-8"),
        (
            FRAME.assign(rt=FRAME["rt"] * 1000).to_csv(index=False).replace(",rt", ",RT (ms)"),
            "utf-8",
        ),
        (CLEAN.replace("participant", "subj_idx").replace("stimulus", "stim"), "utf-8"),
        (CLEAN.replace("1,0.5,", "1,0.50,"), "utf-8"),
    ],
)
def test_ordinary_variants_read_as_the_clean_table(load, text, encoding):
    pd.testing.assert_frame_equal(load(text, encoding), load(CLEAN))


def test_a_workbook_and_a_data_frame_read_as_the_clean_table(load, tmp_path):
    with pd.ExcelWriter(tmp_path / "trials.xlsx") as book:
        pd.DataFrame({"Notes": ["none"]}).to_excel(book, sheet_name="About", index=False)
        FRAME.to_excel(book, sheet_name="Trials", startrow=2, startcol=1, index=False)
    for source in (tmp_path / "trials.xlsx", FRAME, load(CLEAN)):
        pd.testing.assert_frame_equal(load_trials(source), load(CLEAN))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (CLEAN.split()[0], "no trials"),
        (CLEAN.replace("participant", "partcipant"), "no column 'participant'.*'partcipant'"),
        (CLEAN.replace("0.625", "fast"), "row 5, column 'rt': 'fast' is not a number"),
        (CLEAN.replace("0.625", "625"), "row 5.*looks like milliseconds"),
        (CLEAN.replace(".", ","), "row 2.*decimal commas"),
        (CLEAN.replace("\n1,", "\n,"), "row 5.*names no participant"),
        (CLEAN.replace("contrast", "rt"), "two columns named 'rt'"),
        (CLEAN.replace("\n1,", '\n"1,'), "stray quotation mark"),
        ("participant,correct,rt\na,1,41\na,0,52\n", "median of 46.5 is no plausible time"),
        ("participant,correct,rt\na,1,410\na,0,520\nb,1,0.4\n", "row 4.*looks like seconds"),
        ("participant;correct;rt\na;1;410\na;0;1.520\na;1;600\n", "row 3.*thousands separator"),
        ("participant;correct;rt\na;1;410\na;0;1,520\na;1;600\n", "row 3.*thousands separator"),
        ("participant,stim,response,rt\na,left,0,.4\na,right,1,.5\n", "same choices"),
        ("participant,response,rt\na,left,.4\n", "which trials were correct"),
        ("participant,stimulus,response,correct,rt\na,l,l,0,.4\n", "row 2.*contradicts"),
    ],
)
def test_an_unclear_table_is_refused_with_the_cause(load, text, message):
    with pytest.raises(InputError, match=rf"(?s)trials\.csv.*{message}"):
        load(text)


@pytest.mark.parametrize(
    "text",
    [
        "subj_idx,stim,response,rt\n0,1,1.0,.4\n0,1,0.0,.5\n0,0,0.0,.6\n",
        "subj_idx,stim,response,rt\n0,1,1,.4\n0,1,0,-.5\n0,0,0,-.6\n",
        "participant_id,stim,response,rt\n0,1,1,.4\n0,1,-1,.5\n0,0,-1,.6\n",
        "participant_id,response,rt\n0,1,.4\n0,-1,.5\n0,1,.6\n",
        "subj_idx,stim,response,rt\n0,LL,1,.4\n0,WL,0,.5\n0,WW,1,.6\n",
        "subj_idx,rt\n0,.4\n0,-.5\n0,.6\n",
        "subject,stimulus,response,ACC,rt\n0,a.png,f,TRUE,.4\n0,b.png,j,FALSE,.5\n0,c.png,j,TRUE,.6\n",
    ],
)
def test_layouts_of_other_tools(load, text):
    trials = load(text)
    assert trials["correct"].tolist() == [True, False, True]
    assert trials["rt"].tolist() == [0.4, 0.5, 0.6]
    assert set(trials["excluded"]) == {""}


def test_missing_and_non_positive_times_are_excluded_and_counted(load, caplog):
    rows = ["1,.4,.3", "0,.5,NA", "1,,", "1,0,0", "1,-.2,.1", "0,-999,", "1,NaN,", ",.7,.5"]
    trials = load("participant,correct,rt,pmt\n" + "".join(f"a,{row}\n" for row in rows))
    assert describe(trials).loc[0, ["n", "excluded"]].tolist() == [2, 6]
    assert kept_trials(trials, "pmt")["rt"].tolist() == [0.4]
    assert "5 of the trials are left out: rt is missing or not positive" in caplog.text
    assert "1 of the trials are left out: pmt is missing" in caplog.text


def test_an_excluded_trial_may_be_as_slow_as_a_break(load):
    trials = load("participant,correct,rt,excluded\na,1,.4,\na,1,.5,\na,1,310,too slow\n")
    assert trials["rt"].tolist() == [0.4, 0.5, 310]


def test_the_previous_trial_is_the_one_shown_before(load):
    rows = ["a,1,3,r,", "b,1,2,l,", "a,1,1,l,", "a,1,2,r,slow", "a,1,5,l,", "a,2,6,l,", "b,1,1,r,"]
    text = "participant,run,trial,response,excluded,stimulus,rt\n"
    trials = load(text + "".join(f"{row},l,0.5\n" for row in rows))
    trials = with_previous(trials, ["previous_response", "previous_correct", "previous_nothing"])
    assert trials["previous_response"].tolist() == ["r", "r", "", "l", "", "", ""]
    assert kept_trials(trials)["previous_correct"].tolist() == [False, False]


def test_text_cannot_become_a_formula(tmp_path):
    frame = pd.DataFrame({"=name": ["=1+1", "@x", "-0.5", "'+a"], "value": [-1.5, 2, np.nan, 0]})
    write_table(frame, tmp_path / "out.csv")
    lines = (tmp_path / "out.csv").read_text(encoding="utf-8").split()
    assert lines == ["'=name,value", "'=1+1,-1.5", "'@x,2.0", "-0.5,", "''+a,0.0"]
    assert read_table(tmp_path / "out.csv")["=name"].tolist() == frame["=name"].tolist()


@given(st.lists(st.text("a1 ,;|\t\"'=-.é€\n被", max_size=8).map(str.strip), min_size=1, max_size=6))
def test_what_is_written_is_read_back(tmp_path_factory, cells):
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    frame = pd.DataFrame({"participant": cells, "trial": "1"}, dtype="str")
    write_table(frame, path)
    pd.testing.assert_frame_equal(read_table(path), frame)


def test_a_table_past_the_limit_is_refused(load, monkeypatch):
    monkeypatch.setattr(tables, "MAX_ROWS", 4)
    with pytest.raises(InputError, match="past the limit of 4 rows"):
        load(CLEAN)


def test_what_is_read_fits_the_published_schema(load):
    from emgdecomp.trials.schemas import SCHEMAS

    trials = load(CLEAN.replace("contrast", "doubt"))
    assert len(SCHEMAS["trials"].validate(trials)) == 5
    with pytest.raises(InputError, match=r"row 3, column 'doubt'"):
        load(CLEAN.replace("contrast", "doubt").replace("é,0.5", "é,x"))
