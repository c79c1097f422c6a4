import json
import shutil
import subprocess
import sys

import pandas as pd
import pytest

import emgdecomp
from emgdecomp.cli import main
from emgdecomp.onsets.corrections.log import Burst, Decision, append
from emgdecomp.pipeline.cache import digests
from emgdecomp.pipeline.cache.onsets import iter_onsets, load_onsets
from emgdecomp.pipeline.steps.onsets import find_onsets
from emgdecomp.pipeline.study.sources import find_participants
from tests.pipeline.helpers import edit, tables

TRIALS = "the trial tables"
COMPARISON = "fits/times-comparison.csv"


def redo(study, until="fits"):
    return emgdecomp.run(study, until=until, jobs=1).redone


def test_a_moved_and_touched_study_redoes_nothing_and_imports_nothing_heavy(study):
    (study.parent / "recordings/S01.bdf").touch()
    script = (
        "import sys, emgdecomp;"
        "print(emgdecomp.run(sys.argv[1], until='fits').redone,"
        " {'mne', 'numba', 'pymc', 'scipy', 'matplotlib', 'xarray'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, study]).strip() == b"[] set()"


def test_stored_onsets_equal_fresh_ones(study):
    loaded, out = emgdecomp.locate(study)
    fresh = find_onsets(loaded, "S02", find_participants(loaded)["S02"])
    for stored in load_onsets(loaded, out)["S02"], dict(iter_onsets(loaded, out))["S02"]:
        for part in "events", "bursts", "quality":
            pd.testing.assert_frame_equal(getattr(stored, part), getattr(fresh, part))


@pytest.fixture
def code(tmp_path, monkeypatch):
    """A copy of the package, which runs take for their own code."""
    ignore = shutil.ignore_patterns("__pycache__")
    copy = shutil.copytree(digests.PACKAGE, tmp_path / "code", ignore=ignore)
    monkeypatch.setattr(digests, "PACKAGE", copy)
    yield copy
    digests.code_digest.cache_clear()


def test_only_a_change_to_the_code_that_finds_onsets_finds_them_again(study, code):
    def after_changing(pattern):
        for path in (changed := list(code.glob(pattern))):
            path.write_bytes(path.read_bytes() + b"# Changed.\n")
        assert changed
        digests.code_digest.cache_clear()
        return redo(study, "trials")

    assert after_changing("pipeline/execution/*.py") == []
    assert (study.parent / "results/fits/times-rt").exists()
    assert after_changing("trials/exclusions.py") == [TRIALS]
    for pattern in "onsets/detect.py", "pipeline/steps/onsets.py":
        assert after_changing(pattern) == [*(f"the onsets of S0{n}" for n in range(1, 5)), TRIALS]


def test_a_changed_recording_is_the_only_one_read_again(study, tmp_path, capsys):
    emgdecomp.simulate_study(out=tmp_path / "other", participants=1, trials=48, seed=1)
    shutil.copy(tmp_path / "other/recordings/S01.bdf", study.parent / "recordings/S03.bdf")
    assert redo(study, "trials") == ["the onsets of S03", TRIALS]
    assert "Onsets of S03: S03.bdf changed." in capsys.readouterr().err


def test_fits_of_other_trials_leave_the_results_and_are_not_lost(study, finished):
    edit(study, "max_rt = 4", "max_rt = 0.8")
    assert redo(study, "trials") == [TRIALS]
    results = study.parent / "results"
    assert not list((results / "fits").iterdir())
    [kept] = results.glob("outdated/*/fits/times-rt/cells.csv")
    assert kept.read_bytes() == (finished / "results/fits/times-rt/cells.csv").read_bytes()


def test_a_setting_that_changes_no_trial_keeps_the_fits(study):
    edit(study, "max_rt = 4", "max_rt = 5")
    assert redo(study) == [TRIALS]


def test_a_changed_model_redoes_only_its_fits_and_a_comment_nothing(study, capsys):
    edit(study.parent / "model.toml", "[formulas]", "# Only a comment.\n[formulas]")
    assert redo(study) == []
    edit(study.parent / "model.toml", "[formulas]", 'trials = "all"\n[formulas]')
    assert redo(study) == ["fits/times-rt", "fits/times-pmt", COMPARISON]
    assert "Fitting times-rt, times-pmt: the model changed." in capsys.readouterr().err


def test_a_corrected_onset_redoes_the_fit_on_pmt_but_not_that_on_rt(study):
    loaded, out = emgdecomp.locate(study)
    trials = pd.read_csv(out / "trials.csv").query("participant == 'S01' and correct")
    trial = trials[trials.excluded.isna()].iloc[0]
    event = load_onsets(loaded, out)["S01"].events.set_index("trial").loc[trial.trial]
    decision = Decision(
        who="someone",
        participant="S01",
        trial=trial.trial,
        action="drag",
        status="accepted",
        bursts=[Burst(hand=trial.response, onset=trial.pmt - 0.02)],
        automatic=[Burst(hand=trial.response, onset=trial.pmt)],
        blind=True,
        independent=False,
        rt=trial.rt,
        delay=0,
        recording=event.recording,
        trigger=event.trigger,
        channels=loaded.channels,
    )
    (study.parent / "corrections").mkdir()
    append(study.parent / "corrections", "someone", [decision])
    assert redo(study) == [TRIALS, "fits/times-pmt", COMPARISON]
    assert pd.read_csv(out / "trials.csv").pmt[trial.name] == pytest.approx(trial.pmt - 0.02)
    emgdecomp.run(study, until="trials", jobs=1, variants=["no-corrections"])
    assert pd.read_csv(out / "variants/no-corrections/trials.csv").pmt[trial.name] == trial.pmt


def test_a_removed_analysis_takes_its_files_along(study):
    edit(study, '["rt", "pmt"]', '["rt"]')
    assert redo(study) == []
    assert [path.name for path in (study.parent / "results/fits").iterdir()] == ["times-rt"]


def test_missing_and_edited_files_are_made_again_and_the_edit_is_kept(study, finished):
    results = study.parent / "results"
    (results / "fits/times-pmt/effects.csv").unlink()
    (results / "trials.csv").write_text("my own notes", encoding="utf-8")
    assert redo(study) == [TRIALS, "fits/times-pmt"]
    assert tables(results) == tables(finished / "results")
    [kept] = results.glob("outdated/*/trials.csv")
    assert kept.read_text(encoding="utf-8") == "my own notes"


def test_a_bad_recording_fails_alone_and_every_fit_says_so(study, finished, capsys):
    results, recording = study.parent / "results", study.parent / "recordings/S02.bdf"
    recording.write_bytes(b"not a recording")
    assert main(["run", str(study), "--until", "fits", "--jobs", "1"]) == 3
    printed = capsys.readouterr()
    assert "FAILED: participant S02" in printed.err
    assert "LACK the participants who failed: S02" in printed.out
    assert set(pd.read_csv(results / "trials.csv").participant) == {"S01", "S03", "S04"}
    assert pd.read_csv(results / "failures.csv").name.tolist() == ["S02"]
    info = json.loads((results / "fits/times-rt/fit.json").read_bytes())
    assert info["omitted_participants"] == ["S02"]
    assert main(["run", str(study), "--until", "fits"]) == 3

    edit(study, "[exclusions]", '[exclusions]\nparticipants = ["S02"]')
    assert main(["run", str(study), "--until", "trials"]) == 0
    assert not (results / "failures.csv").exists()


def test_one_recording_under_two_names_is_pointed_out(study, caplog):
    shutil.copy(study.parent / "recordings/S01.bdf", study.parent / "recordings/S04.bdf")
    redo(study, "trials")
    assert caplog.text.count("the same recording") == 1
    assert "S04 and S01" in caplog.text


def test_results_of_a_newer_version_are_refused(study):
    edit(study.parent / "results/.cache/steps.json", '"version": 1', '"version": 2')
    with pytest.raises(emgdecomp.InputError, match="newer emgdecomp"):
        redo(study)
