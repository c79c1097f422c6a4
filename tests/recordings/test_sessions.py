"""Sessions, from a pattern or from BIDS, as a column of the trial table."""

import pandas as pd
import pytest

import emgdecomp
from emgdecomp.errors import InputError
from emgdecomp.pipeline.export_markers import export_participant
from emgdecomp.pipeline.study.draft import init
from emgdecomp.pipeline.study.settings import load_study
from emgdecomp.pipeline.study.sources import find_participants
from tests.recordings.lab import assert_true_trials, marked, settings, simulate, trials_in

RUNS = [("2", 1), ("2", 2), ("10", 1)]


def record(folder, name):
    made = [simulate(6, seed=seed) for seed in range(len(RUNS))]
    for session, (label, run) in zip(made, RUNS, strict=True):
        session.save(folder / name.format(participant="S1", session=label, run=run))
    return pd.concat([session.truth for session in made])


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("{participant}_{session}_{run}.bdf", None),
        ("{session}/{run}-{participant}.bdf", None),
        ("sub-S1/ses-{session}/emg/sub-S1_ses-{session}_task-a_run-{run}_emg.bdf", "."),
    ],
)
def test_sessions_are_a_column_and_runs_count_through_them(tmp_path, name, files):
    truth = record(tmp_path, name)
    trials = trials_in(tmp_path, files or name)
    assert_true_trials(trials, truth)
    assert trials["session"].tolist() == ["2"] * 12 + ["10"] * 6
    assert trials["run"].tolist() == [1] * 6 + [2] * 6 + [3] * 6


def test_practice_is_counted_within_each_session(tmp_path):
    name = "{participant}_{session}_{run}.bdf"
    record(tmp_path, name)
    rule = {"numbers": "1-2", "within": "session", "reason": "practice"}
    trials = trials_in(tmp_path, name, exclusions__trials=[rule])
    assert trials["trial"][trials["excluded"] == "practice"].tolist() == [1, 2, 13, 14]


def test_a_factor_may_be_called_session_only_where_the_files_have_none(session, tmp_path):
    session.save(tmp_path / "S1_a.bdf")
    (tmp_path / "people.csv").write_text("participant,session\nS1,morning\n", encoding="utf-8")
    table = {"participants__table": str(tmp_path / "people.csv")}
    assert "session" not in trials_in(tmp_path, "{participant}_{run}.bdf")
    assert set(trials_in(tmp_path, "{participant}_{run}.bdf", **table)["session"]) == {"morning"}
    with pytest.raises(InputError, match="Rename the factor"):
        trials_in(tmp_path, "{participant}_{session}.bdf", **table)


def test_markers_give_the_session_and_must_be_of_the_recordings(session, tmp_path):
    session.save(tmp_path / "S1_pre.bdf")
    study, name, marks = marked(tmp_path, "{participant}_{session}.bdf")
    export_participant(study, name, marks, None, tmp_path / "post", "brainvision")
    markers = {"recordings__markers": str(tmp_path / "{session}/{participant}.Markers")}
    assert set(trials_in(tmp_path, None, **markers)["session"]) == {"post"}
    with pytest.raises(InputError, match="sessions pre, but marker files of post"):
        trials_in(tmp_path, "{participant}_{session}.bdf", **markers)


def test_a_renamed_session_folder_renames_the_level(session, tmp_path):
    session.save(tmp_path / "raw/pre/S1.bdf")
    study = settings(tmp_path, "raw/{session}/{participant}.bdf")
    emgdecomp.run(study, tmp_path / "out", until="trials", jobs=1)
    (tmp_path / "raw/pre").rename(tmp_path / "raw/post")
    emgdecomp.run(study, tmp_path / "out", until="trials", jobs=1)
    assert set(pd.read_csv(tmp_path / "out/trials.csv")["session"]) == {"post"}


def test_init_finds_sessions(tmp_path):
    record(tmp_path / "raw", "{participant}_session-{session}_run{run}.bdf")
    study = load_study(init([tmp_path / "raw"], tmp_path / "study.toml"))
    assert find_participants(study)["S1"].sessions == ("2", "2", "10")
