import mne
import numpy as np
import pandas as pd
import pytest

from emgdecomp.errors import InputError
from emgdecomp.pipeline.export_markers import export_participant
from emgdecomp.pipeline.steps.decompose import participant_tables, trial_table
from emgdecomp.pipeline.steps.onsets import find_onsets
from emgdecomp.pipeline.study.settings import load_study
from emgdecomp.pipeline.study.sources import find_participants
from tests.recordings.lab import marked, trials_in

HEADER = (
    "Sampling rate: 1000Hz, SamplingInterval: 1ms\nType, Description, Position, Length, Channel\n"
)
CHANNELS = {"responses__left__emg": "EMG_L", "responses__right__emg": "EMG_R"}


def from_markers(path, files=None, **changes):
    pattern = str(path.with_name(path.name.replace("S1", "{participant}")))
    return trials_in(path.parent, files, recordings__markers=pattern, **changes)


@pytest.fixture(scope="module")
def published(shared):
    study = load_study(shared / "examples/weindel2021.toml")
    tables = [
        participant_tables(study, name, find_onsets(study, name, sources))
        for name, sources in find_participants(study).items()
    ]
    theirs = pd.read_csv(shared / "data/weindel2021/authors_trials.csv")
    theirs["participant"] = theirs["participant"].str.upper()
    ours = {name: pd.concat([each[name] for each in tables]) for name in tables[0]}
    both = ours["trials"].merge(theirs, on=["participant", "trial"], suffixes=("", "_theirs"))
    return ours, both


def test_every_trial_equals_the_authors(published):
    ours, both = published
    assert len(ours["trials"]) == len(both) == 33_600
    for time in ("rt", "pmt", "mt"):
        np.testing.assert_allclose(1000 * both[time], both[f"{time}_theirs"], atol=1e-6)
    bursts = both["trialType"].map({"NR": 0, "UT": 0, "SA": 1, "MA": 2})
    assert both["n_bursts"].clip(upper=2).tolist() == bursts.tolist()
    assert (both["excluded"] == "").sum() == 21_386
    assert ours["exclusions"].groupby("reason")["n"].sum()["multiple bursts"] == 8703


def test_partial_errors_agree_with_the_authors_patterns(published):
    ours, both = published
    both = both[both["pmt"].notna()]
    corrected = (both["response_theirs"] == 1) & both["EMGtrial"].str.contains("I.*C")
    overall = ours["emg_measures"].query("sat == '' and contrast == ''").set_index("participant")
    theirs = corrected.groupby(both["participant"]).mean()
    np.testing.assert_allclose(overall["partial_error_rate"][theirs.index], theirs, atol=0.001)
    simple = both[(both["burst_pattern"] == "IC") & both["correct"]]
    np.testing.assert_allclose(1000 * simple["correction_time"], simple["FlaTime"], atol=1e-6)


def test_responses_that_follow_the_next_stimulus_are_doubted(published):
    doubted = published[1].query("doubt > 0")
    assert set(doubted["participant"]) == {"S13"}
    assert doubted["trial"].tolist()[:3] == [266, 587, 698]


def test_a_segment_is_one_trial_whatever_the_order_or_type_of_its_rows(tmp_path):
    rows = """New Segment, , 1, 1, All
        Stimulus, 11, 151, 1, All
        Time 0, , 151, 1, All
        EMG, EMG_Onset, 100, 1, EMG_L
        Stimulus, EMG_Onset, 351, 1, EMG_R
        Comments, EMG_Onset, 451, 1, EMG_L
        Response, 100, 551, 1, All
        EMG, EMG_Onset, 700, 1, EMG_L
        Stimulus, 12, 1551, 1, All
        New Segment, , 1651, 1, All
        Time 0, , 1801, 1, All
        Stimulus, S 12, 1801, 1, All
        EMG, EMG_Onset, 2001, 1, EMG_R
        Response, R200, 2101, 1, All"""
    (tmp_path / "S1.Markers").write_text(HEADER + rows, encoding="utf-8")
    trials = from_markers(tmp_path / "S1.Markers", **CHANNELS)
    assert trials[["rt", "pmt", "mt"]].to_numpy().tolist() == [[0.4, 0.3, 0.1], [0.3, 0.2, 0.1]]
    assert trials["burst_pattern"].tolist() == ["IC", "C"]
    with pytest.raises(InputError, match=r"'EMG_L', 'EMG_R'.*responses\.left\.marker_channel"):
        from_markers(tmp_path / "S1.Markers")


def test_samples_with_thousands_separators_are_refused(tmp_path):
    text = "sample;time;code;chan\n1.372;0,67;11;-1\n2.411;1,18;100;-1\n"
    (tmp_path / "S1.csv").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=r"row 2, column 'sample': '1\.372' should be a whole"):
        from_markers(tmp_path / "S1.csv")


@pytest.mark.parametrize("format", ["brainvision", "myonset", "mne"])
@pytest.mark.parametrize("files", [None, "{participant}.bdf"])
def test_exported_markers_read_back_as_the_same_trials(session, tmp_path, format, files):
    session.save(tmp_path / "S1.bdf")
    delay = {"stimuli__delay": 16 / session.rate}
    study, name, marks = marked(tmp_path, **delay)
    (path,) = export_participant(study, name, marks, None, tmp_path, format)
    columns = ["rt", "pmt", "n_bursts"]
    again = from_markers(path, files, **delay)
    np.testing.assert_allclose(again[columns], trial_table(study, name, marks)[columns], atol=2e-6)
    if format == "mne":
        annotations = mne.read_annotations(path)
        assert sum("EMG_Onset" in text for text in annotations.description) == len(marks.bursts)


@pytest.mark.parametrize("kind", ["annotations", "vmrk", "segmented myonset"])
def test_markers_replace_detection(session, tmp_path, kind):
    session.save(tmp_path / "S1.bdf")
    truth, rate = (
        session.truth.assign(index=(session.truth["response"] == "right") * 1),
        session.rate,
    )
    onsets = truth["sample"] + 128
    changes = {}
    if kind == "annotations":
        path = tmp_path / "S1-annot.fif"
        channels = [(f"EXG{1 + 2 * index}",) for index in truth["index"]]
        mne.Annotations(onsets / rate, 0.1, "EMG_Onset", ch_names=channels).save(path)
    elif kind == "vmrk":
        path = tmp_path / "S1.vmrk"
        rows = [
            f"Mk{n}=EMG,EMG_Onset,{onsets[n] + 1},1,{truth['index'][n] + 1}" for n in truth.index
        ]
        path.write_text("Brain Vision Data Exchange Marker File\n" + "\n".join(rows), "utf-8")
        changes = {
            "responses__left__marker_channel": "Ch1",
            "responses__right__marker_channel": "Ch2",
        }
    else:
        path, rows = tmp_path / "S1.csv", []
        for n, trial in enumerate(truth.drop(5).itertuples(index=False)):
            events = [(0, trial.code, -1), (128, "onset", trial.index)]
            events.append((round(trial.rt * rate), 100 + 100 * trial.index, -1))
            span = [trial.sample - 512, trial.sample, trial.sample / rate]
            rows += [[at + 512, at / rate, code, chan, n, *span] for at, code, chan in events]
        names = "sample time code chan trial_idx"
        names += " trial_raw_tmin.sample trial_raw_t0.sample trial_raw_t0.time"
        pd.DataFrame(rows, columns=names.split()).to_csv(path, index=False)
    trials = from_markers(path, "{participant}.bdf", **changes)
    if kind == "segmented myonset":
        assert trials["excluded"][5] == "not in the markers"
        trials = trials.drop(5)
    assert set(trials["pmt"]) == {0.125}
    assert set(trials["excluded"]) == {""}


@pytest.mark.parametrize("suffix", ["-annot.fif", "-annot.txt"])
@pytest.mark.parametrize("origin", ["dated", "undated", "new", "anonymised"])
@pytest.mark.parametrize("cropped", [40, 1500])
def test_annotations_saved_by_mne_count_from_the_first_sample(
    session, tmp_path, cropped, origin, suffix
):
    raw = session.raw().set_meas_date(None if origin == "undated" else 1e9 + 0.5)
    raw.crop(cropped / session.rate)
    truth = session.truth
    onsets = (truth["sample"] - cropped) / session.rate + truth["pmt"]
    annotations = mne.Annotations(onsets, 0, ("EMG_Onset/" + truth["response"]).tolist())
    if origin != "new":
        annotations = raw.copy().set_annotations(annotations).annotations
    annotations.save(tmp_path / f"S1{suffix}")
    if origin == "anonymised":
        raw.set_meas_date(0)
    raw.save(tmp_path / "S1_raw.fif", verbose="error")
    trials = from_markers(tmp_path / f"S1{suffix}", "{participant}_raw.fif")
    np.testing.assert_allclose(trials["pmt"], truth["pmt"], atol=1e-9)


def test_annotations_that_fit_neither_clock_are_refused_until_they_have_stimuli(session, tmp_path):
    raw = session.raw().crop(40 / session.rate)
    raw.save(tmp_path / "S1_raw.fif", verbose="error")
    shown = (session.truth["sample"] - 40) / session.rate
    onsets = mne.Annotations(shown + 0.125, 0, ("onset/" + session.truth["response"]).tolist())
    onsets.save(tmp_path / "S1-annot.txt")
    with pytest.raises(InputError, match="Save the stimuli in it too"):
        from_markers(tmp_path / "S1-annot.txt", "{participant}_raw.fif")
    onsets.append(shown, 0, session.truth["code"].astype(str).tolist())
    onsets.save(tmp_path / "S1-annot.txt", overwrite=True, verbose="error")
    assert set(from_markers(tmp_path / "S1-annot.txt", "{participant}_raw.fif")["pmt"]) == {0.125}
