"""Late bursts, cross-talk and filters, none of which may pass for the response's onset."""

import mne
import numpy as np
import pytest
from scipy.signal import butter, sosfilt, sosfiltfilt

from emgdecomp.errors import InputError
from emgdecomp.onsets.detect import detect_bursts
from emgdecomp.onsets.settings import DetectionSettings
from emgdecomp.simulation.recordings import Quality
from tests.onsets.test_detect import METHODS, RATE, add_noise, altered, scored, simulated


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", ["units", "abrupt"])
def test_a_second_burst_just_before_the_response_is_not_its_onset(shape, method):
    recording = simulated(60, shape=shape, late=0.5)
    table = scored(recording.emg, recording.trials, method=method)
    assert table.wrong.mean() <= (0.04 if method == "adaptive" else 0.1)
    unbound = scored(recording.emg, recording.trials, method=method, min_motor_time=0)
    # The published method joins most of these pairs into one burst.
    assert (unbound.error > 50).sum() >= (10 if method == "adaptive" else 2)
    assert not (table.error > 50).any()


@pytest.mark.parametrize("method", METHODS)
def test_the_shortest_real_motor_time_is_kept(method):
    emg, truth, trial = altered()
    truth.loc[3, "rt"] = trial.pmt + 0.04
    row = scored(emg, truth, method=method).loc[trial.trial]
    assert (row.problem, row.wrong) == ("", False)


@pytest.mark.parametrize("method", METHODS)
def test_a_trial_whose_only_burst_is_too_late_is_named(method):
    emg, truth, trial = altered()
    truth.loc[3, "rt"] = trial.pmt + 0.015
    problems = scored(emg, truth, method=method).problem
    assert problems[problems != ""].to_dict() == {trial.trial: "burst too late"}


def test_a_response_burst_soon_after_a_partial_burst_is_kept():
    emg, truth, trial = altered()
    add_noise(emg[trial.response], trial["sample"] + (trial.pmt - 0.08) * RATE, 0.04, 100)
    truth.loc[3, "rt"] = trial.pmt + 0.055
    row = scored(emg, truth).loc[trial.trial]
    assert (row["count"], row.problem) == (2, "")
    assert abs(row.error) <= 10


def test_a_late_burst_on_the_other_hand_still_counts():
    emg, truth, trial = altered()
    other = "left" if trial.response == "right" else "right"
    add_noise(emg[other], trial["sample"] + (trial.rt - 0.015) * RATE, 0.06, 200)
    assert scored(emg, truth)["count"][trial.trial] == 2


LEAKS = {
    "4%": lambda x: 0.04 * x,
    "inverted": lambda x: -0.1 * x,
    "30%": lambda x: 0.3 * x,
    "delayed": lambda x: 0.1 * np.roll(x, 4),
    "dulled": lambda x: 0.15 * sosfilt(butter(1, 120, fs=RATE, output="sos"), x),
}


@pytest.mark.parametrize("both_ways", [True, False])
@pytest.mark.parametrize("leak", LEAKS)
def test_cross_talk_is_no_burst_and_hides_none(leak, both_ways):
    recording = simulated(60, partial=0.4)
    left, right = recording.emg.values()
    emg = {"left": left + LEAKS[leak](right), "right": right + both_ways * LEAKS[leak](left)}
    table = scored(emg, recording.trials)
    assert (recording.trials.n_bursts == 2).sum() > 15
    assert (table["count"] != table.n_bursts).sum() <= 1
    assert table.error.abs().median() < 1


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("share", [0, 0.08])
def test_the_share_of_cross_talk_is_reported(share, method):
    recording = simulated(40, cross_talk=share)
    found = detect_bursts(recording.emg, RATE, recording.trials, DetectionSettings(method=method))
    np.testing.assert_allclose(found.quality.cross_talk, share, rtol=0.05)
    assert len(found.bursts) <= 44


def test_the_other_hands_own_activity_during_every_press_is_no_cross_talk():
    emg, truth, _ = altered()
    for trial in truth[truth.response == "left"].itertuples():
        add_noise(emg["right"], trial.sample + trial.pmt * RATE, 0.1, 40)
    counts = scored(emg, truth).groupby("response")["count"].median()
    assert counts.to_dict() == {"left": 2, "right": 1}


def butterworth(run, order, cutoff, kind):
    return lambda x: run(butter(order, cutoff, kind, fs=RATE, output="sos"), x - x[0])


def by_mne(low, high):
    return lambda x: mne.filter.filter_data(x, RATE, low, high, verbose="error")


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (by_mne(0.5, 40), "low-pass"),
        (by_mne(None, 100), "low-pass"),
        (by_mne(20, 150), "low-pass"),
        (lambda x: np.round(by_mne(None, 70)(x), 1), "low-pass"),
        (butterworth(sosfiltfilt, 4, 30, "low"), "low-pass"),
        (butterworth(sosfiltfilt, 2, [48, 52], "bandstop"), "near 50 Hz"),
        (butterworth(sosfiltfilt, 2, [58, 62], "bandstop"), "near 60 Hz"),
    ],
)
def test_a_filter_that_moves_onsets_is_refused(spoil, message, method):
    emg, truth, _ = altered()
    emg["right"] = spoil(emg["right"].astype(float))
    with pytest.raises(InputError, match=f"'right'.*{message}.*before filtering"):
        scored(emg, truth, method=method)


@pytest.mark.parametrize(
    "harmless",
    [
        by_mne(10, 250),
        butterworth(sosfiltfilt, 2, [20, 450], "band"),
        butterworth(sosfilt, 2, 100, "low"),
        butterworth(sosfilt, 2, [48, 52], "bandstop"),
        lambda x: mne.filter.notch_filter(x, RATE, 50, verbose="error"),
    ],
)
def test_a_filter_that_leaves_onsets_be_is_accepted(harmless):
    emg, truth, _ = altered()
    table = scored({hand: harmless(x.astype(float)) for hand, x in emg.items()}, truth)
    assert table.error.abs().median() < 3
    assert table.wrong.mean() < 0.05


@pytest.mark.parametrize("size", [78, 85, 110])
@pytest.mark.parametrize(("noise", "tonic"), [(6, 0), (3, 6)])
def test_motor_unit_bursts_near_the_noise_are_not_taken_for_gradual(size, noise, tonic):
    recording = simulated(300, quality=Quality(size, noise, 2, tonic))
    found = detect_bursts(recording.emg, RATE, recording.trials, DetectionSettings())
    assert set(found.quality.rise) == {"sudden"}
