import numpy as np
import pandas as pd
import pytest

from emgdecomp.errors import InputError
from emgdecomp.pipeline.study.settings import load_study
from emgdecomp.pipeline.study.sources import find_participants
from tests.recordings.lab import assert_true_trials, settings, simulate, trials_in

EMG = "sub-01/emg/sub-01_task-a"


def write_events(session, path, delay=0.0, more=()):
    rows = [(at + delay * (int(code) < 100), 0, code) for at, code in session.annotations()]
    table = pd.DataFrame(sorted([*rows, *more]), columns=["onset", "duration", "trial_type"])
    table.to_csv(path, sep="\t", index=False)
    return table


@pytest.mark.parametrize("entity", ["recording", "proc"])
def test_two_devices_with_the_same_channels_are_not_two_runs(session, tmp_path, entity):
    session.save(tmp_path / f"{EMG}_{entity}-thumbs_emg.bdf")
    simulate(seed=2).save(tmp_path / f"{EMG}_{entity}-arms_emg.bdf")
    with pytest.raises(InputError, match=r'arms and thumbs .* device = "arms"'):
        trials_in(tmp_path, ".")
    assert_true_trials(trials_in(tmp_path, ".", recordings__device="thumbs"), session.truth)
    with pytest.raises(InputError, match="Did you mean 'thumbs'"):
        trials_in(tmp_path, ".", recordings__device="thumb")


@pytest.mark.parametrize(
    "name", [f"{EMG}_recording-thumbs_emg.bdf", "sub-01/eeg/sub-01_task-a_eeg.bdf"]
)
def test_the_device_that_has_the_channels_is_read(session, tmp_path, name):
    session.save(tmp_path / name)
    session.channels = {"neck": session.channels["EXG1"]}
    session.save(tmp_path / f"{EMG}_recording-neck_emg.bdf")
    assert_true_trials(trials_in(tmp_path, "."), session.truth)


@pytest.mark.parametrize("name", [EMG, "sub-01/sub-01_task-a", "task-a"])
def test_events_are_inherited(session, tmp_path, name):
    session.save(tmp_path / f"{EMG}_recording-thumbs_emg.bdf", session.signals())
    write_events(session, tmp_path / f"{name}_events.tsv")
    assert_true_trials(trials_in(tmp_path, "."), session.truth)
    sources = find_participants(load_study(settings(tmp_path, ".")))["01"]
    assert tmp_path / f"{name}_events.tsv" in sources.paths


def test_the_events_of_another_acquisition_are_not(session, tmp_path):
    session.save(tmp_path / f"{EMG}_emg.bdf")
    write_events(simulate(seed=2), tmp_path / f"{EMG}_acq-other_events.tsv")
    assert_true_trials(trials_in(tmp_path, "."), session.truth)


def test_corrected_events_come_before_the_trigger_channel(session, tmp_path, caplog):
    session.save(tmp_path / f"{EMG}_emg.bdf")
    write_events(session, tmp_path / f"{EMG}_events.tsv", delay=1 / 32)
    np.testing.assert_allclose(trials_in(tmp_path, ".")["rt"], session.truth["rt"] - 1 / 32)
    assert "events.tsv, which is used" in caplog.text
    assert_true_trials(trials_in(tmp_path, ".", recordings__triggers="Status"), session.truth)


def test_events_without_the_responses_are_passed_over_with_a_notice(session, tmp_path, caplog):
    session.save(tmp_path / f"{EMG}_emg.bdf")
    path = tmp_path / f"{EMG}_events.tsv"
    write_events(session, path, delay=1 / 32)[::2].to_csv(path, sep="\t", index=False)
    assert_true_trials(trials_in(tmp_path, "."), session.truth)
    assert "is not used" in caplog.text


def test_events_that_mne_bids_would_drop_for_having_no_trial_type(session, tmp_path):
    from mne_bids import events_file_to_annotation_kwargs

    session.save(tmp_path / f"{EMG}_emg.bdf", session.signals())
    path = tmp_path / f"{EMG}_events.tsv"
    table = write_events(session, path).rename(columns={"trial_type": "value"})
    table["trial_type"] = np.resize(["target", "n/a"], len(table))
    table.to_csv(path, sep="\t", index=False)
    assert len(events_file_to_annotation_kwargs(path, verbose="error")["onset"]) < len(table)
    assert_true_trials(trials_in(tmp_path, "."), session.truth)


@pytest.mark.parametrize("named", [{}, {"recordings__triggers": "Status"}])
def test_bad_stretches_and_channels(session, tmp_path, caplog, named):
    session.save(tmp_path / f"{EMG}_emg.bdf")
    shown = session.truth["sample"] / session.rate
    bad = [(shown[3], shown[5] - shown[3], "BAD_movement"), (shown[8], 1, "BAD_blink")]
    path = tmp_path / f"{EMG}_events.tsv"
    write_events(session, path, more=bad).rename(columns=str.title).to_csv(path, sep="\t")
    channels = "Name\ttype\tStatus\nEXG1\tEMG\tgood\nEXG3\tEMG\tbad\nCz\tEEG\tbad\n"
    (tmp_path / "task-a_channels.tsv").write_text(channels, encoding="utf-8")
    trials = trials_in(tmp_path, ".", **named)
    assert trials.index[trials["excluded"] == "annotated BAD_movement"].tolist() == [3, 4, 5]
    assert trials["pmt"].notna().sum() == 11
    assert "has EXG3 marked as bad" in caplog.text
