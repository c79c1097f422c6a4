import numpy as np
import pytest

from emgdecomp.errors import InputError
from emgdecomp.pipeline.signal_window import read_window
from emgdecomp.pipeline.steps.decompose import decompose, participant_tables, trial_table
from emgdecomp.pipeline.study.sources import find_participants
from tests.recordings.lab import assert_true_trials, marked, settings, trials_in


@pytest.mark.parametrize("level", [1234.0, 262143.0], ids=["flat", "at the limit"])
def test_a_dead_electrode_fails_the_participant_by_name(session, tmp_path, level):
    session.channels["EXG3"][:] = level
    session.save(tmp_path / "S1.bdf")
    with pytest.raises(InputError, match=r"S1\.bdf: EXG3 is flat or saturated in 14 of 14"):
        trials_in(tmp_path)


def test_bridged_electrodes_fail_the_participant(session, tmp_path):
    session.channels["EXG2"] = session.channels["EXG1"]
    session.save(tmp_path / "S1.bdf")
    with pytest.raises(InputError, match="EXG1 minus EXG2 is flat"):
        trials_in(tmp_path)


def test_a_channel_of_noise_fails_the_participant(session, tmp_path):
    noise = np.random.default_rng(0).normal(0, 3, len(session.status))
    session.channels["EXG1"] = session.channels["EXG2"] + noise
    session.save(tmp_path / "S1.bdf")
    with pytest.raises(InputError, match="EXG1-EXG2 has a burst before only"):
        trials_in(tmp_path)


@pytest.mark.parametrize("level", [262143, np.nan])
def test_a_stretch_without_signal_excludes_only_its_trials(session, level):
    start = session.truth["sample"][4]
    session.channels["EXG1"][start : start + 250] = level
    trials = decompose(session.raw(), settings())
    assert dict(trials["excluded"][trials["pmt"].isna()]) == {4: "EXG1 is flat or saturated"}


def test_clipped_peaks_are_named_and_keep_their_onsets(session, tmp_path, caplog):
    session.channels["EXG1"] = session.channels["EXG1"].clip(max=9150)
    session.save(tmp_path / "S1.bdf")
    tables = participant_tables(*marked(tmp_path))
    assert_true_trials(tables["trials"], session.truth)
    assert "EXG1 is saturated" in caplog.text
    saturated = tables["quality"].set_index("hand")["saturated"]
    assert saturated["left"] > 0.3
    assert saturated["right"] == 0


def test_swapped_hands_are_refused_until_the_study_says_so(session, tmp_path):
    names = ["EXG3", "EXG4", "EXG1", "EXG2"]
    session.channels = dict(zip(names, session.channels.values(), strict=True))
    session.save(tmp_path / "S1.bdf")
    with pytest.raises(InputError, match="look swapped"):
        trials_in(tmp_path)
    assert_true_trials(trials_in(tmp_path, recordings__swapped="S1"), session.truth)


def test_the_screens_delay_comes_off_premotor_time_only(session, tmp_path):
    session.save(tmp_path / "S1.bdf")
    delay = 20 / session.rate
    plain, delayed = trials_in(tmp_path), trials_in(tmp_path, stimuli__delay=delay)
    np.testing.assert_allclose(plain["rt"] - delayed["rt"], delay)
    np.testing.assert_allclose(plain["mt"], delayed["mt"], atol=1.1 / session.rate)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_photodiode_gives_each_trial_its_own_delay(session, tmp_path, sign):
    rng = np.random.default_rng(0)
    lags = rng.integers(8, 40, len(session.truth))
    session.channels["Erg1"] = rng.normal(500, 10, len(session.status))
    for sample in (session.truth["sample"] + lags).drop(3):
        session.channels["Erg1"][sample : sample + 100] += sign * 2000
    session.save(tmp_path / "S1.bdf")
    trials = trials_in(tmp_path, stimuli__photodiode="Erg1")
    assert trials["excluded"][3] == "no photodiode step"
    expected = (session.truth[["rt", "pmt"]].sub(lags / session.rate, axis=0)).drop(3)
    np.testing.assert_allclose(trials["rt"].drop(3), expected["rt"])
    assert (trials["pmt"] - expected["pmt"]).abs().median() < 0.003


def test_a_dark_photodiode_is_refused(session, tmp_path):
    session.channels["Erg1"] = np.random.default_rng(0).normal(500, 10, len(session.status))
    session.save(tmp_path / "S1.bdf")
    with pytest.raises(InputError, match="'Erg1' shows no step"):
        trials_in(tmp_path, stimuli__photodiode="Erg1")


def test_a_force_channel_beside_a_response_code_is_only_shown(session, tmp_path):
    session.channels["Erg1"] = np.arange(len(session.status), dtype=float)
    session.save(tmp_path / "S1.bdf")
    study, name, marks = marked(tmp_path, responses__left__force={"channel": "Erg1"})
    assert_true_trials(trial_table(study, name, marks), session.truth)
    window = read_window(study, find_participants(study)[name], 1, 100, 103)
    np.testing.assert_allclose(window.force["left"], [100, 101, 102], atol=0.05)


def test_a_recording_too_slow_for_onsets_is_named(session, tmp_path):
    session.channels = {name: values[::4] for name, values in session.channels.items()}
    session.status, session.rate = session.status[::4], session.rate // 4
    session.save(tmp_path / "S1.bdf")
    with pytest.raises(InputError, match=r"S1\.bdf: .*256 Hz"):
        trials_in(tmp_path)


def test_responses_from_force_with_a_threshold_for_each_level(session, tmp_path):
    force = {hand: np.full(len(session.status), 700.0) for hand in ("left", "right")}
    for row, trial in enumerate(session.truth.itertuples()):
        at = session.answered_at(row)
        session.status[at : at + 8] = 0
        reached = 20 if trial.code < 20 else 50
        force[trial.response][at - reached :][:200] += 100 * np.arange(200).clip(max=80) + 50
        force[trial.response][trial.sample + 30] += 9000  # An electrical spike is no press.
    session.channels |= {"Erg1": force["left"], "Erg2": -force["right"]}
    session.save(tmp_path / "S1.bdf")
    responses = {
        "responses__left__code": None,
        "responses__right__code": None,
        "responses__left__force": {
            "channel": "Erg1",
            "by": "cue",
            "threshold": {"A": 2e3, "B": 5e3},
        },
        "responses__right__force": {
            "channel": "Erg2",
            "by": "cue",
            "threshold": {"A": -2e3, "B": -5e3},
        },
    }
    assert_true_trials(trials_in(tmp_path, **responses), session.truth)
    responses["responses__left__force"] = {"channel": "Erg1", "threshold": 1e5}
    with pytest.raises(InputError, match=r"never passes.*responses\.left\.force\.threshold"):
        trials_in(tmp_path, **responses)
