import pickle
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from emgdecomp.errors import InputError
from emgdecomp.pipeline.study.draft import init
from emgdecomp.pipeline.study.settings import load_study
from emgdecomp.pipeline.study.sources import find_participants, participant_rows
from tests.recordings.lab import CODES, settings, simulate, trials_in


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"exclusions__max_tr": 2}, "exclusions: unknown key 'max_tr'. Did you mean 'max_rt'"),
        ({"exclusions__fast_guesses": {"wieght": 1}}, "Did you mean 'weight'"),
        ({"exclusions__max_rt": 1500}, "max_rt: .*60, not 1500"),
        ({"exclusions__trials": ["20-1"]}, "names no trials"),
        ({"stimuli__delay": 16}, r"stimuli\.delay"),
        (
            {"stimuli__codes__11__stimulus": "lfet"},
            "code 11 names no response. Did you mean 'left'",
        ),
        ({"stimuli__codes__11__cue": None}, "code 11 has no 'cue'"),
        ({"stimuli__codes__011": CODES[12]}, "11 is given twice"),
        ({"stimuli__codes": {"1": {"stimulus": "left", "rt": 1}}}, "already use the name 'rt'"),
        ({"responses__left__code": 11}, "11 is also the code of the response 'left'"),
        ({"responses__left__code": 200}, "both responses have the code 200"),
        ({"responses__left__emg": None}, r"responses\.left\.emg: this key is required"),
        ({"responses__right": None}, "give two responses"),
        ({"analyses": {"../up": {"model": "basic"}}}, "names a folder"),
        ({"exclusions__fast_guesses": {"by": "cues"}}, "by: 'cues' is no factor. Did you mean"),
        ({"exclusions__trials": {"where": {"cue": "C"}}}, "no code has the cue 'C'"),
        ({"version": 2}, "format version 2.*Update"),
    ],
)
def test_a_mistake_in_the_study_is_named(changes, message):
    with pytest.raises(InputError, match=message):
        load_study(settings(**changes))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_study_file_in_any_usual_encoding(tmp_path, encoding):
    text = """
        responses.gauche = { code = 1, emg = "µ1" }
        responses.droite = { code = 2, emg = "µ2" }
        stimuli.codes.3 = { stimulus = "Gauche", gain = "5 €", contrast = 0.3 }"""
    (tmp_path / "study.toml").write_text(text, encoding=encoding, newline="\r\n")
    study = pickle.loads(pickle.dumps(load_study(tmp_path / "study.toml")))
    assert study.stimuli.codes == {"3": {"stimulus": "gauche", "gain": "5 €", "contrast": "0.3"}}
    assert study.folder == tmp_path


def test_a_windows_path_that_breaks_the_toml_gets_its_remedy(tmp_path):
    (tmp_path / "study.toml").write_text('\nfiles = "data\\S{participant}.bdf"\n', encoding="utf-8")
    with pytest.raises(InputError, match=r"line 2.*files = .*Write paths with /"):
        load_study(tmp_path / "study.toml")


def test_a_codes_table_from_a_french_spreadsheet(tmp_path):
    text = "Codes, expérience 1;;\n;;\nCode;Stimulus;contrast\n11,0;Left;0,25\n 12 ;right;0,5\n;;\n"
    (tmp_path / "codes.csv").write_text(text, encoding="cp1252")
    study = load_study(settings(stimuli={"table": str(tmp_path / "codes.csv")}))
    assert study.stimuli.codes == {
        "11": {"stimulus": "left", "contrast": "0.25"},
        "12": {"stimulus": "right", "contrast": "0.5"},
    }


def test_the_participants_table_keeps_names_as_text(tmp_path):
    path = tmp_path / "people.csv"
    path.write_text("Subject;age\n01;20,5\n1;31\nNA;42\nsub-s4;n/a\n", encoding="utf-8")
    study = load_study(settings(participants__table=str(path)))
    ages = {
        name: row["age"] for name, row in participant_rows(study, ["1", "01", "NA", "S4"]).items()
    }
    assert ages == {"1": "31", "01": "20.5", "NA": "42", "S4": ""}
    with pytest.raises(InputError, match="no row for the participant '001'"):
        participant_rows(study, ["001"])


def test_named_exclusions_and_between_participant_factors(session, tmp_path):
    session.save(tmp_path / "S1.bdf")
    (tmp_path / "people.csv").write_text("participant,group\nS1,old\n", encoding="utf-8")
    rules = ["1-2", 5, {"where": {"cue": "b"}, "participants": "S1", "reason": "wrong cue"}]
    trials = trials_in(
        tmp_path, exclusions__trials=rules, participants__table=str(tmp_path / "people.csv")
    )
    listed = trials["trial"].isin([1, 2, 5])
    assert (trials["excluded"] == "listed in the study file").equals(listed)
    assert (trials["excluded"] == "wrong cue").equals((trials["cue"] == "B") & ~listed)
    assert list(trials.columns[:5]) == ["participant", "trial", "cue", "group", "stimulus"]
    trials = trials_in(tmp_path, exclusions__participants={"S1": "asleep"})
    assert set(trials["excluded"]) == {"participant excluded: asleep"}
    with pytest.raises(InputError, match=r"'S11', who has no recording\. Did you mean 'S1'"):
        trials_in(tmp_path, exclusions__participants=["S11"])


def test_a_pattern_that_matches_nothing_is_named(tmp_path):
    with pytest.raises(InputError, match=r"No file matches .*\{participant\}\.bdf"):
        find_participants(load_study(settings(tmp_path)))


def test_a_recording_that_the_pattern_misses_is_named(tmp_path, caplog):
    for name in ("S1_1.bdf", "S2.bdf"):
        (tmp_path / name).touch()
    assert list(find_participants(load_study(settings(tmp_path, "{participant}_{run}.bdf")))) == [
        "S1"
    ]
    assert "does not match S2.bdf" in caplog.text


def test_the_manuals_example_loads():
    page = (Path(__file__).parents[2] / "docs/study.md").read_text(encoding="utf-8")
    study = load_study(tomllib.loads(re.findall(r"(?s)```toml\n(.*?)```", page)[0]))
    assert study.stimuli.factors == ["sat"]


def test_reading_a_study_imports_nothing_heavy():
    heavy = "{'mne', 'scipy', 'numba', 'pandera', 'openpyxl', 'pymc'}"
    code = f"import sys, emgdecomp.pipeline.steps.decompose; print({heavy} & set(sys.modules))"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.strip() == "set()"


def test_init_recovers_the_real_study(shared, tmp_path):
    path = init([shared / "data/thumb-emg"], tmp_path / "study.toml")
    drafted, real = load_study(path), load_study(shared / "examples/thumb-emg.toml")
    assert drafted.responses == real.responses
    assert drafted.stimuli.codes == {
        code: {"stimulus": levels["stimulus"]} for code, levels in real.stimuli.codes.items()
    }
    assert len(find_participants(drafted)) == 1
    with pytest.raises(InputError, match="exists already"):
        init([shared / "data/thumb-emg"], path)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["exp_S1_run1", "exp_S1_run2", "exp_S2_run1"], {"S1": 2, "S2": 1}),
        (["P01/P01-a", "P01/P01-b", "P02/P02-a"], {"P01": 2, "P02": 1}),
        (["ann_2024-01-05", "bob_2024-02-11"], {"ann": 1, "bob": 1}),
        (["S1_block1", "S1_block2"], {"S1": 2}),
        (["S1_ses1_run1", "S1_ses1_run2", "S1_ses2_run1", "S2_ses1_run1"], {"S1": 3, "S2": 1}),
    ],
)
def test_init_finds_participants_and_runs(session, tmp_path, names, expected):
    for name in names:
        session.save(tmp_path / "raw" / f"{name}.bdf")
    found = find_participants(load_study(init([tmp_path / "raw"], tmp_path / "study.toml")))
    assert {name: len(sources.recordings) for name, sources in found.items()} == expected


def test_init_proposes_blocked_factors_and_leaves_unclear_answers_open(tmp_path):
    session = simulate(80, rate=512)
    for trial in session.truth.itertuples():
        side = trial.code % 10 if trial.trial % 3 else 3
        session.status[trial.sample :][:4] = 10 * (1 + trial.trial // 41) + side
    text = init([session.save(tmp_path / "S1.bdf")], tmp_path / "s.toml").read_text("utf-8")
    assert '11 = { stimulus = "left", block = "A" }' in text
    assert '22 = { stimulus = "right", block = "B" }' in text
    assert '13 = { stimulus = "?", block = "A" }' in text
    assert tomllib.loads(text)["exclusions"] == {"fast_guesses": {"by": ["block"]}}
    assert "# max_rt = 1.5" in text
