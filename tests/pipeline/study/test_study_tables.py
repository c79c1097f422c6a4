"""The tables that a study file names, under another lab's names and codes."""

import pandas as pd
import pytest

import emgdecomp
from tests.pipeline.helpers import edit, tables


def offered_line(study):
    with pytest.raises(emgdecomp.InputError) as refusal:
        emgdecomp.run(study, until="trials", jobs=1)
    return str(refusal.value).rpartition(": ")[2].strip()


def test_a_table_of_codes(study, finished):
    path = study.parent / "codes.csv"
    codes = pd.read_csv(path).replace({"left": "f", "right": "j"})
    codes.rename(columns={"code": "Trigger", "stimulus": "key"}).to_csv(path, index=False)
    more = 'columns.stimulus = "key"\nlevels.stimulus = { f = "left", j = "right" }'
    edit(study, "[stimuli]", f"[stimuli]\n{offered_line(study)}\n{more}")
    emgdecomp.run(study, until="trials", jobs=1)
    made, expected = (tables(folder / "results") for folder in (study.parent, finished))
    assert made["trials.csv"] == expected["trials.csv"]


def test_a_table_of_participants(study):
    rows = "sex,id,age\n1,S01,31\n2,S02,-9\n2,S03,40\n1,S04,31\n"
    (study.parent / "people.csv").write_text(rows, encoding="utf-8")
    edit(study, "[exclusions]", '[participants]\ntable = "people.csv"\n[exclusions]')
    edit(study, "[participants]", f"[participants]\n{offered_line(study)}")
    emgdecomp.run(study, until="trials", jobs=1)
    edit(study, "[participants]", '[participants]\nmissing = [-9]\nlevels.sex = {1="f", 2="m"}')
    trials = emgdecomp.load_trials(emgdecomp.run(study, until="trials").folder / "trials.csv")
    people = trials.groupby("participant")[["sex", "age"]].first()
    assert people.to_dict("list") == {"sex": ["f", "m", "m", "f"], "age": ["31", "", "40", "31"]}


def test_a_mapping_without_a_table_is_refused(study):
    edit(study, "[exclusions]", "[participants]\nmissing = [-9]\n[exclusions]")
    with pytest.raises(emgdecomp.InputError, match="none is named"):
        emgdecomp.load_study(study)
