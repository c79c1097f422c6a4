import edfio
import mne
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emgdecomp.errors import InputError
from emgdecomp.recordings.edf import EdfRecording
from emgdecomp.recordings.recording import Steps
from emgdecomp.recordings.status import decode
from emgdecomp.recordings.triggers import (
    HIDDEN_RESPONSE,
    Codebook,
    find_trials,
    read_triggers,
    with_codes,
)
from tests.recordings.lab import assert_true_trials, simulate, trials_in

CMS_IN_RANGE, NEW_EPOCH, BATTERY_LOW, MK2 = 1 << 20, 1 << 16, 1 << 22, 1 << 23


def trials_of(status, stimuli=(11, 12, 21, 22), rate=1000):
    steps = Steps(np.arange(len(status)), status, len(status), rate).with_values(status)
    book = Codebook([str(code) for code in stimuli], {"100": "left", "200": "right"})
    return find_trials(with_codes(decode(steps, stimuli, (100, 200)), book, "test"), book)


def line(*runs):
    return np.concatenate([np.full(length, value) for value, length in runs])


def test_biosemi_flags_do_not_change_codes(session, tmp_path, caplog):
    session.status |= CMS_IN_RANGE | MK2
    session.status[: session.rate] |= NEW_EPOCH
    session.status[5 * session.rate :] |= BATTERY_LOW
    session.save(tmp_path / "S1.bdf")
    assert_true_trials(trials_in(tmp_path), session.truth)
    assert "low battery from 5 s" in caplog.text


def test_flags_mark_pauses_and_bad_stretches(session, tmp_path):
    session.status |= CMS_IN_RANGE
    session.status[session.truth["sample"][3] + 50 :][: session.rate] |= NEW_EPOCH
    session.status[session.truth["sample"][7] + 50 :][:30] &= ~CMS_IN_RANGE
    session.save(tmp_path / "S1.bdf")
    trials = trials_in(tmp_path)
    spoiled = trials[trials["pmt"].isna()]
    assert dict(spoiled["excluded"]) == {3: "recording paused", 7: "CMS out of range"}


def test_real_biosemi_codes_are_the_low_sixteen_bits(shared):
    recording = EdfRecording(shared / "data/bdf-formats/Newtest17-256.bdf")
    triggers, stretches = read_triggers(recording, Codebook(["254"]))
    assert set(triggers["code"]) <= {"254", "255"}
    assert (triggers["time"][triggers["code"] == "254"] * 256).tolist()[:3] == [212, 586, 988]
    assert stretches == []
    recording = EdfRecording(shared / "data/bdf-formats/MK2_speedmode0_CMS_not_in_range.bdf")
    read_triggers(recording, Codebook(["254"]))
    assert "CMS was never in range" in recording.notes[0]


@pytest.mark.parametrize(
    "idle",
    [
        lambda s: s + 65280,
        lambda s: np.where(s == 0, 255, s),
        lambda s: np.where(s == 0, 255, s) + 65280,
        lambda s: np.where(s == 0, 65535, s),
        lambda s: s | 0x1400,
        lambda s: s ^ 255,
    ],
    ids=["high byte", "rest 255", "both", "rest 65535", "two lines", "inverted"],
)
def test_lines_that_idle_high_give_the_same_trials(session, idle):
    assert trials_of(idle(session.status)).equals(trials_of(session.status))
    assert len(trials_of(session.status)) == len(session.truth)


def test_a_code_that_passes_through_another_makes_no_extra_trial():
    status = line((0, 50), (12, 1), (22, 9), (21, 1), (0, 389), (100, 1), (200, 9), (0, 500))
    trials = trials_of(status)
    assert trials[["code", "time", "response"]].to_numpy().tolist() == [["22", 0.05, "right"]]
    assert trials["rt"][0] == pytest.approx(0.4)


def test_a_dropout_within_a_code_makes_no_extra_trial():
    assert trials_of(line((0, 50), (11, 5), (3, 1), (11, 5), (0, 500)))["code"].tolist() == ["11"]


@pytest.mark.parametrize("both", [12 | 100, 12 + 100, 100], ids=["or", "sum", "overwritten"])
@pytest.mark.parametrize("last", [12, 100, 0])
def test_a_response_during_the_stimulus_code_is_found(both, last):
    trials = trials_of(line((0, 50), (12, 300), (both, 10), (last, 200), (0, 2000)))
    assert trials[["code", "response", "problem"]].to_numpy().tolist() == [["12", "left", ""]]
    assert trials["rt"][0] == pytest.approx(0.3)


def test_a_response_hidden_by_the_stimulus_code_is_flagged():
    usual = [(111, 10), (0, 400), (100, 10), (0, 1000)]
    trials = trials_of(line((0, 50), *usual * 3, (111, 10), (100, 4), (0, 900)), stimuli=[111])
    assert trials["problem"].tolist() == ["", "", "", HIDDEN_RESPONSE]


def test_an_overlap_that_spells_another_stimulus_is_a_response():
    trials = trials_of(line((0, 50), (111, 300), (211, 10), (0, 900)), stimuli=[111, 211])
    assert trials[["code", "response"]].to_numpy().tolist() == [["111", "left"]]


def test_codes_held_until_the_next_one_are_all_found():
    trials = trials_of(line((0, 50), *[(11, 400), (100, 1000)] * 3))
    np.testing.assert_allclose(trials["rt"], [0.4] * 3)
    status = line((0, 50), *[(111, 400), (100, 1000)] * 4, (111, 2000), (211, 400), (200, 900))
    assert trials_of(status, stimuli=[111, 211])["response"].tolist()[-2:] == ["", "right"]


@given(
    st.lists(
        st.tuples(
            st.sampled_from([11, 12, 21, 22]), st.sampled_from([100, 200]), st.integers(30, 900)
        ),
        min_size=1,
        max_size=12,
    ),
    st.integers(1, 20),
    st.sampled_from([0, 65280]),
)
def test_any_sequence_of_pulses_is_recovered(design, width, idle):
    runs = [(0, 1000)]
    for code, response, rt in design:
        runs += [(code, width), (0, rt - width), (response, width), (0, 1000)]
    trials = trials_of(line(*runs) + idle)
    assert trials["code"].tolist() == [str(code) for code, _, _ in design]
    np.testing.assert_allclose(trials["rt"] * 1000, [rt for _, _, rt in design])


def test_odd_responses_and_unknown_codes(session, tmp_path, caplog):
    session.status[100:108] = 100
    session.status[session.answered_at(2) :][:8] = 0
    session.status[session.answered_at(4) + 60 :][:8] = 300 - session.status[session.answered_at(4)]
    for row in (5, 6):
        session.status[session.truth["sample"][row] + 40 :][:8] = 77
    session.save(tmp_path / "S1.bdf")
    trials = trials_in(tmp_path)
    assert trials.loc[2, ["excluded", "response", "n_bursts"]].tolist() == ["no response", "", 0]
    np.testing.assert_allclose(trials["rt"].drop(2), session.truth["rt"].drop(2))
    assert trials["response"][4] == session.truth["response"][4]
    assert caplog.text.count("77 (2×)") == 1


@pytest.mark.parametrize("label", ["{}", "Stimulus/S {}", "Trigger {}", "{}.0"])
def test_triggers_as_annotations(session, tmp_path, label):
    annotations = [edfio.EdfAnnotation(at, None, text) for at, text in session.annotations(label)]
    session.save(tmp_path / "S1.bdf", session.signals(), annotations=annotations)
    assert_true_trials(trials_in(tmp_path), session.truth)


def test_no_annotation_is_lost(shared):
    path = shared / "data/bdf-formats/annotations.bdf"
    triggers, _ = read_triggers(EdfRecording(path), Codebook())
    theirs = edfio.read_bdf(path).annotations
    assert len(mne.io.read_raw(path, verbose="error").annotations) < len(triggers) == 1081
    assert sorted(zip(triggers["time"], triggers["code"], strict=True)) == sorted(
        (annotation.onset, annotation.text) for annotation in theirs
    )


def test_a_trigger_past_the_signal_is_a_row_with_its_reason(session, tmp_path):
    late = [*session.annotations(), (500.0, "11"), (500.5, "100")]
    annotations = [edfio.EdfAnnotation(at, None, text) for at, text in late]
    session.save(tmp_path / "S1.bdf", session.signals(), annotations=annotations)
    assert trials_in(tmp_path)["excluded"].iloc[-1] == "outside the recording"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"responses__left__code": 101}, r"never has the code 101 .*100 \(\d+×\)"),
        ({"stimuli__codes": {"5": {"stimulus": "left"}}}, "none of the stimulus codes"),
        (
            {"stimuli__codes__11": None, "stimuli__codes__13": {"stimulus": "left", "cue": "A"}},
            "never has the stimulus code 13, while responses follow 11",
        ),
        ({"responses__left__emg": ["EXG1", "EXG22"]}, "no channel 'EXG22'.*Did you mean 'EXG2'"),
    ],
)
def test_a_wrong_code_or_channel_is_refused(tmp_path, changes, message):
    simulate().save(tmp_path / "S1.bdf")
    with pytest.raises(InputError, match=f"S1.bdf.*{message}"):
        trials_in(tmp_path, **changes)


def test_ignored_stimuli_are_no_trials_and_keep_their_responses(session, tmp_path):
    row = session.truth.index[
        session.truth["code"].shift(-1).eq(11) & session.truth["code"].ne(11)
    ][0]
    session.status[session.answered_at(row) :][:8] = 0
    session.save(tmp_path / "S1.bdf")
    trials = trials_in(tmp_path, stimuli__codes__11=None, stimuli__ignore=11)
    assert len(trials) == (session.truth["code"] != 11).sum()
    assert trials["sample"][trials["rt"].isna()].tolist() == [session.truth["sample"][row]]
