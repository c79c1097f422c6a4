"""What must hold across a study's participants, and in the results that it shares."""

import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest

import emgdecomp
from emgdecomp.errors import InputError
from emgdecomp.onsets.corrections import read_corrections
from emgdecomp.onsets.corrections.log import Burst, Decision, append
from emgdecomp.pipeline.cache.onsets import iter_onsets
from emgdecomp.pipeline.export_markers import export_participant
from emgdecomp.pipeline.steps.decompose import decompose, trial_table
from emgdecomp.pipeline.study.settings import load_study
from emgdecomp.simulation.recordings import Quality, write_recording
from tests.recordings.lab import marked, settings, simulate, trials_in

CLEAR, FAINT = Quality(400, 6, 2, 0), Quality(50, 6, 2, 0)


def record(path, quality, seed, shape="slow", n=100):
    side = np.arange(n) % 2
    design = {
        "code": 11 + side,
        "response": np.where(side, "right", "left"),
        "pmt": 0.3,
        "rt": 0.42,
    }
    write_recording(pd.DataFrame(design), path, seed=seed, shape=shape, quality=quality)


def run(study, out):
    done = emgdecomp.run(study, out, until="trials", jobs=1)
    return done, set(pd.read_csv(out / "quality.csv")["rise"])


def test_one_rise_for_every_run_and_participant(tmp_path):
    for seed, name in enumerate(["A_1", "A_2", *(f"{name}_1" for name in "BCDEF")]):
        record(tmp_path / f"{name}.bdf", CLEAR if name in ("A_2", "B_1") else FAINT, seed)
    study = load_study(settings(tmp_path, "{participant}_{run}.bdf"))
    reviewed = {
        name: set(marks.quality["rise"]) for name, marks in iter_onsets(study, tmp_path / "r")
    }
    assert reviewed == dict.fromkeys("ABCDEF", {"gradual"})  # noqa: RUF024
    assert run(study, tmp_path / "out")[1] == {"gradual"}
    assert run(study, tmp_path / "out")[0].redone == []

    trials = pd.read_csv(tmp_path / "out/trials.csv").query("participant == 'F'")
    np.testing.assert_allclose(decompose(tmp_path / "F_1.bdf", study, "F")["pmt"], trials["pmt"])
    alone = decompose(tmp_path / "F_1.bdf", settings(), "F")
    assert alone["pmt"].median() > trials["pmt"].median() + 0.005

    for name in ("A_2", "B_1"):
        record(tmp_path / f"{name}.bdf", CLEAR, 9 + ord(name[0]), "units")
    assert run(study, tmp_path / "out")[1] == {"sudden"}


def test_runs_given_in_python_share_one_rise(tmp_path, caplog):
    paths = [tmp_path / "1.bdf", tmp_path / "2.bdf"]
    record(paths[0], FAINT, 0)
    record(paths[1], CLEAR, 1)
    automatic = decompose(paths, settings())
    assert 'detection.rise = "gradual"' in caplog.text
    assert automatic["pmt"].equals(decompose(paths, settings(detection__rise="gradual"))["pmt"])


def test_markers_and_corrections_may_put_an_onset_just_before_the_response(session, tmp_path):
    session.save(tmp_path / "S1.bdf")
    study, name, marks = marked(tmp_path)
    event = next(marks.events.itertuples())
    late = [Burst(hand=event.response, onset=event.rt - 8 / session.rate)]
    decision = Decision(
        who="me", participant=name, trial=1, action="drag", status="accepted", bursts=late,
        automatic=[], blind=True, independent=False, rt=event.rt, delay=0,
        recording=event.recording, trigger=event.trigger, channels=study.channels,
    )  # fmt: skip
    append(tmp_path, "me", [decision])
    log = read_corrections(tmp_path, [name])
    export_participant(study, name, marks, log, tmp_path, "brainvision")
    markers = {"recordings__markers": str(tmp_path / "{participant}.Markers")}
    for trials in (trial_table(study, name, marks, log), trials_in(tmp_path, **markers)):
        assert trials.loc[0, ["mt", "excluded"]].tolist() == [8 / session.rate, ""]


def test_bursts_that_are_all_too_late_are_refused_with_a_remedy_that_works(session, tmp_path):
    session.truth["rt"] = session.truth["pmt"] + 20 / session.rate
    session.status[session.status >= 100] = 0
    for row, hand in enumerate(session.truth["response"]):
        session.status[session.answered_at(row) :][:8] = 100 if hand == "left" else 200
    session.save(tmp_path / "S1.bdf")
    with pytest.raises(InputError, match=r"detection\.min_motor_time"):
        trials_in(tmp_path)
    trials = trials_in(tmp_path, detection__min_motor_time=0.01)
    assert trials["mt"].median() == pytest.approx(0.02, abs=0.002)


@pytest.mark.parametrize("inside", [True, False])
def test_results_hold_no_absolute_path(tmp_path, monkeypatch, inside):
    raw = tmp_path / ("study/raw" if inside else "private/raw")
    for seed in (1, 2):
        session = simulate(seed=seed)
        session.status[100:108] = 77
        session.save_as(raw / f"P{seed}", "vhdr")
    shutil.copytree(raw / "P2", raw / "P3")
    (raw / "P3/S1.eeg").unlink()
    (raw / "people.csv").write_text("participant,age\nP1,1\nP2,2\nP3,3\n", encoding="utf-8")
    (tmp_path / "study").mkdir(exist_ok=True)
    monkeypatch.chdir(tmp_path / "study")
    study = settings(raw, "{participant}/S1.vhdr", participants__table=str(raw / "people.csv"))
    out = emgdecomp.run(study, jobs=1).folder
    assert "P1/S1.vhdr has codes" in (out / "notices.csv").read_text(encoding="utf-8")
    assert "P3/S1.eeg" in (out / "failures.csv").read_text(encoding="utf-8")
    assert (out / "report.html").exists()
    for path in filter(lambda path: path.is_file(), out.rglob("*")):
        contents = [path.read_bytes()]
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                contents = [archive.read(name) for name in archive.namelist()]
        assert not any(tmp_path.name.encode() in content for content in contents), path
