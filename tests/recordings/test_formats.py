import shutil
import tracemalloc

import edfio
import mne
import numpy as np
import pandas as pd
import pytest

from emgdecomp.errors import InputError
from emgdecomp.pipeline.signal_window import read_window
from emgdecomp.pipeline.steps.decompose import decompose, trial_table
from emgdecomp.pipeline.steps.onsets import find_onsets
from emgdecomp.pipeline.study.settings import load_study
from emgdecomp.pipeline.study.sources import find_participants
from emgdecomp.recordings.edf import EdfRecording
from emgdecomp.recordings.signals import read_muscles
from tests.recordings.lab import (
    FULL_RANGE,
    assert_true_trials,
    marked,
    settings,
    simulate,
    trials_in,
)


def patch(path, at, content):
    data = bytearray(path.read_bytes())
    data[at : at + len(content)] = content
    path.write_bytes(data)


@pytest.mark.parametrize(
    "name",
    ["thumb-emg/example_data.bdf", "thumb-emg/example_data.edf", "bdf-formats/Newtest17-256.bdf"],
)
def test_voltages_equal_those_of_mne(shared, name):
    recording = EdfRecording(shared / "data" / name)
    channels = recording.channels[3:0:-2]
    theirs = mne.io.read_raw(shared / "data" / name, verbose="error").get_data(channels, 777, 9001)
    np.testing.assert_allclose(recording.read(channels, 777, 9001), 1e6 * theirs, atol=0.02)


def test_channels_of_the_real_mixed_rate_file_keep_their_rates(shared):
    path = shared / "data/bdf-formats/mixed_rates.bdf"
    recording = EdfRecording(path)
    for signal in edfio.read_bdf(path).signals:
        assert recording.rate(signal.label) == signal.sampling_frequency
        np.testing.assert_allclose(recording.whole(signal.label), signal.data, atol=1e-3)


def test_the_real_recording_gives_the_same_trials_in_three_formats(shared):
    study = load_study(shared / "examples/thumb-emg.toml")
    folder = shared / "data/thumb-emg"
    bdf, *copies = (decompose(folder / f"example_data.{x}", study) for x in ("bdf", "edf", "vhdr"))
    events = pd.read_csv(folder / "example_events.csv")
    shown, answered = (
        events["sample"][events["code"].isin(c)] for c in ([11, 12, 21, 22], [100, 200])
    )
    assert len(bdf) == 16
    assert (bdf["rt"] * 2048).tolist() == (answered.to_numpy() - shown.to_numpy()).tolist()
    np.testing.assert_allclose(bdf["pmt"] + bdf["mt"], bdf["rt"])
    for copy in copies:
        assert copy[["sample", "rt", "n_bursts"]].equals(bdf[["sample", "rt", "n_bursts"]])
        np.testing.assert_allclose(copy["pmt"], bdf["pmt"], atol=0.001, rtol=0)


def test_the_scaled_status_of_a_real_brainvision_export(shared):
    raw = mne.io.read_raw(shared / "data/thumb-emg/example_data.vhdr", verbose="error")
    annotated = decompose(raw, settings())
    from_status = decompose(raw.set_annotations(None), settings())
    assert len(annotated) == 16
    pd.testing.assert_frame_equal(from_status, annotated)


def test_a_file_with_the_other_formats_name_is_refused(session, tmp_path):
    session.save(tmp_path / "S1.edf")
    with pytest.raises(InputError, match=r"Rename it to end in \.bdf"):
        trials_in(tmp_path, "{participant}.edf")


def test_a_record_count_of_minus_one(session, tmp_path, caplog):
    patch(session.save(tmp_path / "S1.bdf"), 236, b"-1      ")
    assert_true_trials(trials_in(tmp_path), session.truth)
    assert "was not closed properly" in caplog.text


def test_a_file_cut_short_gives_its_whole_records(session, tmp_path, caplog):
    path = session.save(tmp_path / "S1.bdf")
    path.write_bytes(path.read_bytes()[: 6 * 256 + 15 * session.rate * 12 + 1000])
    trials = trials_in(tmp_path)
    held = session.truth[session.truth["sample"] < 12 * session.rate]
    assert trials["sample"].tolist() == held["sample"].tolist()
    missing = len(session.status) // session.rate - 12
    assert f"12 s were read, and the last {missing} s are missing" in caplog.text


@pytest.mark.parametrize("content", [b"", b"not a recording" * 99, b"\xffBIOSEMI" + b"0" * 248])
def test_a_file_that_is_no_recording_is_refused(tmp_path, content):
    for name in ("S1.bdf", "S1.vhdr", "S1.fif"):
        (tmp_path / name).write_bytes(content)
        with pytest.raises(InputError, match=name):
            trials_in(tmp_path, name.replace("S1", "{participant}"))


@pytest.mark.parametrize(
    ("unit", "scale"), [(b"\xb5V", 1), ("μV".encode(), 1), (b"", 1), (b"mV", 1e-3), (b"V", 1e-6)]
)
def test_accents_odd_units_and_duplicate_labels(session, tmp_path, unit, scale):
    spare = [edfio.BdfSignal(session.channels["EXG1"], session.rate, label="EEG")] * 2
    path = session.save(
        tmp_path / "S1.bdf", [*session.signals("", scale), *spare, session.trigger()]
    )
    patch(path, 8, "Zoé Müller".encode("latin-1"))
    patch(path, 256 + 7 * 96, unit.ljust(8) * 4)
    assert_true_trials(trials_in(tmp_path), session.truth)
    np.testing.assert_allclose(EdfRecording(path).whole("EXG1"), session.channels["EXG1"], atol=0.5)


def test_a_label_that_the_study_needs_must_say_which_twin(session, tmp_path):
    patch(session.save(tmp_path / "S1.bdf"), 256 + 16, b"EXG1")
    with pytest.raises(InputError, match="call the first 'EXG1-0'"):
        trials_in(tmp_path)
    assert_true_trials(
        trials_in(tmp_path, responses__left__emg=["EXG1-0", "EXG1-1"]), session.truth
    )


@pytest.mark.parametrize(("rate", "record"), [(512, 1), (2000, 0.1), (16384, 0.25)])
def test_any_rate_and_record_length(tmp_path, rate, record):
    session = simulate(8, rate)
    session.save(tmp_path / "S1.bdf", data_record_duration=record)
    assert_true_trials(trials_in(tmp_path), session.truth)


@pytest.mark.parametrize("ratio", [0.25, 2])
def test_emg_and_triggers_keep_their_own_timing(session, tmp_path, ratio):
    status = session.status[::4] if ratio < 1 else np.repeat(session.status, 2)
    trigger = edfio.BdfSignal(
        status.astype(float), session.rate * ratio, label="Status", physical_range=FULL_RANGE
    )
    slow = edfio.BdfSignal(session.channels["EXG1"][::64], session.rate / 64, label="Resp")
    session.save(tmp_path / "S1.bdf", [slow, *session.signals(), trigger])
    assert_true_trials(
        trials_in(tmp_path), session.truth, 1e-9 if ratio > 1 else 3.1 / session.rate
    )


def test_edf_with_a_scaled_trigger_channel(session, tmp_path):
    signals = [edfio.EdfSignal(x, session.rate, label=n) for n, x in session.channels.items()]
    signals.append(edfio.EdfSignal(session.status.astype(float), session.rate, label="Trigger"))
    edfio.Edf(signals).write(tmp_path / "S1.edf")
    assert_true_trials(trials_in(tmp_path, "{participant}.edf"), session.truth)


def test_a_discontinuous_file_places_annotations_on_its_samples(session, tmp_path):
    gap_at = session.answered_at(5) // session.rate + 1
    assert gap_at * session.rate < session.truth["sample"][6] - 0.1 * session.rate
    annotations = [edfio.EdfAnnotation(at, None, text) for at, text in session.annotations()]
    path = session.save(tmp_path / "S1.bdf", session.signals(), annotations=annotations)
    data = bytearray(path.read_bytes())
    records = len(session.status) // session.rate
    size, signal_bytes = (len(data) - 6 * 256) // records, 12 * session.rate
    for record in range(gap_at, records):
        lists = [f"+{record + 30}\x14\x14\0"]
        lists += [f"+{t + 30}\x14{x}\x14\0" for t, x in session.annotations() if int(t) == record]
        at = 6 * 256 + record * size + signal_bytes
        data[at : at + size - signal_bytes] = (
            "".join(lists).encode().ljust(size - signal_bytes, b"\0")
        )
    data[192:197] = b"BDF+D"
    path.write_bytes(data)
    assert_true_trials(trials_in(tmp_path), session.truth)
    by_mne = mne.io.read_raw(path, verbose="error").annotations
    assert not any(abs(by_mne.onset - session.truth["sample"][6] / session.rate) < 0.001)


def test_only_the_needed_channels_are_loaded(tmp_path):
    session = simulate(500)  # Far more than the 10 MB that MNE decodes at a time.
    eeg = edfio.BdfSignal(session.channels["EXG1"], session.rate, label="EEG")
    path = session.save(tmp_path / "S1.bdf", [*[eeg] * 64, *session.signals(), session.trigger()])
    assert_true_trials(trials_in(tmp_path), session.truth)
    tracemalloc.start()
    read_muscles(EdfRecording(path), load_study(settings()).channels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 3


def test_brainvision_markers_are_rounded_to_samples(tmp_path):
    pybv = pytest.importorskip("pybv")
    session = simulate(rate=2048)
    events = [[round(time * 2048), int(code)] for time, code in session.annotations()]
    data = 1e-6 * np.array(list(session.channels.values()))
    pybv.write_brainvision(
        data=data, sfreq=2048, ch_names=list(session.channels), fname_base="S1",
        folder_out=tmp_path, events=np.array(events),
    )  # fmt: skip
    study, name, marks = marked(tmp_path, "{participant}.vhdr")
    assert marks.events["sample"].tolist() == session.truth["sample"].tolist()
    assert_true_trials(trial_table(study, name, marks), session.truth)
    assert {path.suffix for path in find_participants(study)["S1"].paths} == {
        ".vhdr",
        ".vmrk",
        ".eeg",
    }
    assert 100 < marks.bursts["size"].median() < 600


def test_stimulus_and_response_markers_of_one_number_are_kept_apart(session):
    raw = session.raw()
    names = {
        "11": "Stimulus/S  1",
        "12": "Stimulus/S  2",
        "100": "Response/R  1",
        "200": "Response/R  2",
    }
    raw.annotations.rename(names | {"21": names["11"], "22": names["12"]})
    codes = {"S1": {"stimulus": "left"}, "S  2": {"stimulus": "right"}}
    study = settings(stimuli__codes=codes, responses__left__code="R1", responses__right__code="R2")
    np.testing.assert_allclose(decompose(raw, study)["rt"], session.truth["rt"])
    with pytest.raises(InputError, match='"S1" or "R1"'):
        decompose(raw, settings(responses__left__code=1))


@pytest.mark.parametrize("dated", [False, True])
def test_a_cropped_mne_object_and_its_fif_file(session, tmp_path, dated):
    raw = session.raw()
    raw.set_meas_date(1e9 if dated else None)
    raw.crop((session.answered_at(1) + 400) / session.rate)
    assert_true_trials(decompose(raw, settings()), session.truth[2:])
    raw.save(tmp_path / "S1_raw.fif", verbose="error")
    assert_true_trials(trials_in(tmp_path, "{participant}_raw.fif"), session.truth[2:])


def test_an_mne_object_with_a_status_channel(session, tmp_path):
    session.status[:100] |= 1 << 16
    raw = mne.io.read_raw_bdf(session.save(tmp_path / "S1.bdf"), verbose="error")
    assert_true_trials(decompose(raw, settings()), session.truth)


def test_bids_written_by_mne_bids(session, tmp_path):
    mne_bids = pytest.importorskip("mne_bids")
    raw = session.raw().set_channel_types(dict.fromkeys(session.channels, "eeg"))
    raw.info["line_freq"] = 50
    for task in ("choice", "rest"):
        where = mne_bids.BIDSPath("01", task=task, datatype="eeg", root=tmp_path / "bids")
        mne_bids.write_raw_bids(
            raw, where, allow_preload=True, format="BrainVision", verbose="error"
        )
    with pytest.raises(InputError, match=r"recordings\.task.*choice, rest"):
        trials_in(tmp_path, "bids")
    trials = trials_in(tmp_path, "bids", recordings__task="choice")
    assert_true_trials(trials, session.truth)
    assert set(trials["participant"]) == {"01"}
    assert "age" in trials


def test_several_files_are_one_sequence(tmp_path):
    sessions = {run: simulate(6, seed=run) for run in (1, 2, 10)}
    for run, session in sessions.items():
        session.save(tmp_path / f"S_1_{run}.bdf")
    (tmp_path / "._S_1_1.bdf").write_bytes(b"macOS")
    trials = trials_in(tmp_path, "{participant}_{run}.bdf")
    assert_true_trials(trials, pd.concat([session.truth for session in sessions.values()]))
    assert set(trials["participant"]) == {"S_1"}
    assert trials["run"].tolist() == [1] * 6 + [2] * 6 + [3] * 6
    shutil.copy(tmp_path / "S_1_2.bdf", tmp_path / "S_1_2 copy.bdf")
    with pytest.raises(InputError, match="is a copy of"):
        trials_in(tmp_path, "{participant}_{run}.bdf")


def test_the_fingerprint_follows_the_samples_and_not_the_header(session, tmp_path):
    path = session.save(tmp_path / "S1.bdf")
    first = marked(tmp_path)[2].fingerprint
    patch(path, 8, b"anonymised")
    assert marked(tmp_path, stimuli__delay=0.01)[2].fingerprint == first
    session.channels["EXG4"][5000] += 1
    session.save(path)
    assert marked(tmp_path)[2].fingerprint != first


def test_a_window_is_the_bipolar_signal_padded_at_the_ends(session, tmp_path):
    session.save(tmp_path / "S1.bdf")
    study = load_study(settings(tmp_path))
    sources = find_participants(study)["S1"]
    window = read_window(study, sources, 1, -10, 3000)
    expected = (session.channels["EXG3"] - session.channels["EXG4"])[:3000]
    np.testing.assert_allclose(window.emg["right"], np.r_[[expected[0]] * 10, expected], atol=0.1)
    assert window.rate == find_onsets(study, "S1", sources).events["rate"][0] == session.rate
