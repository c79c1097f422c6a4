"""Detection against simulations with known onsets."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from emgdecomp.errors import InputError
from emgdecomp.onsets.detect import detect_bursts, trace
from emgdecomp.onsets.settings import DetectionSettings
from emgdecomp.simulation.recordings import QUALITIES, SHAPES, Quality, simulate_emg

RATE = 2048
METHODS = ["adaptive", "published"]


@cache
def simulated(n=120, motor_time=0.12, **options):
    rng = np.random.default_rng(5)
    pmt = rng.uniform(0.2, 0.6, n)
    rt = pmt + motor_time * rng.lognormal(0, 0.15, n)
    hands = rng.choice(["left", "right"], n)
    trials = pd.DataFrame({"code": 11, "response": hands, "pmt": pmt, "rt": rt})
    return simulate_emg(trials, seed=5, **options)


def scored(emg, truth, rate=RATE, **options):
    found = detect_bursts(emg, rate, truth, DetectionSettings(**options))
    bursts = found.bursts[found.bursts.onset > 0].merge(truth[["trial", "response"]])
    table = truth.merge(found.trials).set_index("trial")
    table["count"] = bursts.groupby("trial").size().reindex(table.index, fill_value=0)
    onsets = bursts[bursts.hand == bursts.response].groupby("trial").onset.last()
    table["error"] = 1000 * (onsets - table.pmt)
    table["wrong"] = ~(table.error.abs() <= 10) | ((table["count"] == 1) != (table.n_bursts == 1))
    return table


def altered(n=30):
    """A clean recording to change, and its fourth trial."""
    recording = simulated(n)
    emg = {hand: signal.copy() for hand, signal in recording.emg.items()}
    return emg, recording.trials.copy(), recording.trials.iloc[3]


def add_noise(signal, start, seconds, size):
    n = round(seconds * RATE)
    noise = np.convolve(np.random.default_rng(0).standard_normal(n), np.hanning(9), "same")
    signal[int(start) : int(start) + n] += size * noise / noise.std()


@pytest.mark.parametrize("quality", QUALITIES)
@pytest.mark.parametrize("shape", SHAPES)
def test_one_default_serves_every_shape_and_quality(shape, quality):
    recording = simulated(shape=shape, quality=quality, partial=0.3)
    table = scored(recording.emg, recording.trials)
    assert table.wrong.mean() <= 0.03
    assert table.error.abs().median() <= (3 if shape == "slow" else 2)
    assert (table.problem == "").all()


@pytest.mark.parametrize("rate", [512, 1000, 5000, 16384])
def test_other_rates_and_sixty_hertz(rate):
    recording = simulated(60, rate=rate, mains=60, quality="noisy", partial=0.3)
    table = scored(recording.emg, recording.trials, rate)
    assert table.wrong.mean() <= 0.05
    assert table.error.abs().median() <= 2.01


@pytest.mark.parametrize("shape", SHAPES)
def test_three_times_larger_bursts_do_not_move_premotor_time(shape):
    recordings = [simulated(shape=shape, quality=Quality(s, 6, 12, 0)) for s in (180, 540)]
    small, large = (scored(each.emg, each.trials).error.median() for each in recordings)
    assert abs(small - large) < 2


def test_tonic_activity_does_not_move_premotor_time():
    recordings = [simulated(quality=Quality(280, 3, 2, tonic)) for tonic in (0, 8)]
    relaxed, tense = (scored(each.emg, each.trials).error.median() for each in recordings)
    assert abs(relaxed - tense) < 1


@settings(max_examples=12)
@given(
    gain=st.floats(1e-3, 1e3),
    sign=st.sampled_from([-1, 1]),
    offset=st.floats(-1e5, 1e5),
    method=st.sampled_from(METHODS),
)
def test_gain_polarity_and_offset_change_no_onset(gain, sign, offset, method):
    recording = simulated(20, quality="tonic", partial=0.3)
    emg = {hand: sign * gain * x.astype(float) + offset for hand, x in recording.emg.items()}
    before, after = (scored(each, recording.trials, method=method) for each in (recording.emg, emg))
    assert after["count"].equals(before["count"])
    np.testing.assert_allclose(after.error, before.error, atol=0.5)


def test_offsets_and_sizes_are_those_of_the_bursts():
    recording = simulated(shape="abrupt", quality="clean", partial=0.3)
    found = detect_bursts(recording.emg, RATE, recording.trials, DetectionSettings()).bursts
    assert found.hand.tolist() == recording.bursts.hand.tolist()
    assert (
        found.offset - recording.bursts.offset
    ).abs().max() < 0.015  # Each fades over its last 10 ms.
    assert (found["size"] / recording.bursts["size"]).median() == pytest.approx(1, abs=0.1)


def test_quality_figures_are_those_of_the_recording():
    recording = simulated(shape="abrupt", quality=Quality(200, 4, 30, 0), mains=60)
    quality = detect_bursts(recording.emg, RATE, recording.trials, DetectionSettings()).quality
    for hand in quality.itertuples():
        assert (hand.mains, hand.mains_frequency) == (pytest.approx(30, rel=0.03), 60)
        assert (hand.baseline, hand.other_hand) == pytest.approx((4, 4), rel=0.2)
        assert hand.burst == pytest.approx(200, rel=0.1)
        assert hand.snr_db == pytest.approx(34, abs=2)


@pytest.mark.parametrize(("shape", "rise"), [("units", "sudden"), ("slow", "gradual")])
def test_the_kind_of_rise_is_recognised_and_can_be_set(shape, rise):
    recording = simulated(shape=shape, quality="tonic", partial=0.3)
    found = detect_bursts(recording.emg, RATE, recording.trials, DetectionSettings())
    assert set(found.quality.rise) == {rise}
    sudden, gradual = (
        scored(recording.emg, recording.trials, rise=each).error for each in ("sudden", "gradual")
    )
    assert (sudden - gradual).median() > 3


def test_doubt_finds_most_wrong_trials_even_in_heavy_tonic_activity():
    recording = simulated(2400, quality=Quality(280, 3, 2, 11), partial=0.3)
    table = scored(recording.emg, recording.trials)
    assert table.doubt.between(0, 1).all()
    # Here some partial bursts are buried without trace, so doubt finds fewer than in the replays.
    assert table.nlargest(240, "doubt").wrong.sum() > 0.5 * table.wrong.sum() > 10


def test_a_motor_unit_that_keeps_firing_is_no_burst():
    emg, truth, _ = altered()
    potential = 25 * np.sin(np.linspace(0, 2 * np.pi, 18))
    for at in range(0, len(emg["left"]) - 18, 331):
        emg["left"][at : at + 18] += potential
    table = scored(emg, truth)
    assert table.wrong.sum() <= 1
    assert (table.doubt[table.wrong] > 0.5).all()


def test_a_burst_in_the_baseline_hides_nothing():
    emg, truth, trial = altered()
    add_noise(emg[trial.response], trial["sample"] - 0.14 * RATE, 0.1, 200)
    add_noise(emg[trial.response], trial["sample"] + 0.05 * RATE, 0.04, 35)
    row = scored(emg, truth).loc[trial.trial]
    assert row["count"] == 2
    assert abs(row.error) < 2


def test_a_long_press_is_one_burst():
    recording = simulated(30, motor_time=0.9)
    assert not scored(recording.emg, recording.trials).wrong.any()


def test_a_burst_that_began_before_the_stimulus_is_no_onset_at_zero():
    emg, truth, trial = altered()
    add_noise(emg[trial.response], trial["sample"] - 0.1 * RATE, 0.1 + trial.rt, 200)
    found = detect_bursts(emg, RATE, truth, DetectionSettings())
    onsets = found.bursts.onset[found.bursts.trial == trial.trial]
    assert onsets.tolist() == pytest.approx([-0.1], abs=0.002)
    assert found.trials.iloc[3].tolist() == [trial.trial, 1, "onset before stimulus"]


@pytest.mark.parametrize("method", METHODS)
def test_a_response_without_a_burst_is_named(method):
    emg, truth, trial = altered()
    truth.loc[3, "rt"] = trial.pmt - 0.05
    problems = scored(emg, truth, method=method).problem
    assert problems[problems != ""].to_dict() == {trial.trial: "no burst"}


def test_an_early_partial_burst_is_not_taken_for_a_missing_response_burst():
    emg, truth, trial = altered()
    truth.loc[3, "rt"] = trial.rt + 0.6
    assert scored(emg, truth).problem[trial.trial] == "no burst"


@pytest.mark.parametrize("method", METHODS)
def test_a_dropout_spoils_only_its_own_trial(method):
    emg, truth, trial = altered()
    emg["left"][trial["sample"] : trial["sample"] + 400] = emg["left"][trial["sample"]]
    table = scored(emg, truth, method=method)
    assert table.problem[table.problem != ""].to_dict() == {trial.trial: "no signal"}
    intact = scored(altered()[0], truth, method=method)
    assert (table.error - intact.error).drop(trial.trial).abs().max() < 1


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dead", [["left"], ["left", "right"]])
def test_a_flat_channel_gives_no_plausible_trial(method, dead):
    emg, truth, _ = altered()
    for hand in dead:
        emg[hand][:] = 262143
    assert (scored(emg, truth, method=method).problem == "no signal").all()


@pytest.mark.parametrize("method", METHODS)
def test_noise_alone_gives_no_trusted_onset(method):
    emg, truth, _ = altered()
    rng = np.random.default_rng(1)
    noise = {hand: rng.normal(0, 3, len(signal)) for hand, signal in emg.items()}
    assert (scored(noise, truth, method=method).problem != "").all()


@pytest.mark.parametrize("method", METHODS)
def test_trials_past_the_ends_of_the_recording_have_no_signal(method):
    emg, truth, _ = altered()
    truth["sample"] -= 4096 + 100
    cut = {hand: x[4096 + 100 : 4096 + truth["sample"].iloc[-1] + 300] for hand, x in emg.items()}
    problems = scored(cut, truth, method=method).problem
    assert problems[problems != ""].to_dict() == {1: "no signal", 30: "no signal"}


def test_an_unanswered_trial_keeps_its_bursts_but_not_the_next_trials():
    emg, truth, trial = altered()
    truth.loc[3, ["rt", "response"]] = np.nan
    found = detect_bursts(emg, RATE, truth, DetectionSettings())
    onsets = found.bursts.onset[found.bursts.trial == trial.trial]
    assert onsets.iloc[0] == pytest.approx(trial.pmt, abs=0.002)
    assert onsets.max() < trial.rt + 0.4
    assert found.trials.problem[3] == ""


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("rows", [[], [3], [7, 2, 5]])
def test_any_choice_of_trials_in_any_order(method, rows):
    emg, truth, _ = altered()
    table = scored(emg, truth.iloc[rows], method=method)
    assert table.index.tolist() == [row + 1 for row in rows]
    assert (table.error.abs() < 3).all()


def test_the_published_method_is_doubted_where_it_is_wrong():
    recording = simulated(quality="clean", partial=0.3)
    table = scored(recording.emg, recording.trials, method="published")
    assert table.error.abs().median() <= 1
    assert table.doubt[table.wrong].quantile(0.05) >= 0.5 > table.doubt[~table.wrong].median()


@pytest.mark.parametrize("method", METHODS)
def test_the_trace_passes_its_threshold_at_the_burst(method):
    emg, _, trial = altered()
    window = emg[trial.response][trial["sample"] - RATE : trial["sample"] + 2 * RATE]
    curves = trace(window, RATE, RATE, DetectionSettings(method=method))
    active = curves.envelope > curves.threshold
    onset = RATE + round(trial.pmt * RATE)
    assert active[RATE : onset - 20].mean() < 0.02
    assert active[onset + 20 : onset + 200].mean() > 0.85
    assert abs(curves.profile.argmin() - onset) < 0.02 * RATE


def test_signals_that_cannot_be_timed_are_refused():
    emg, truth, _ = altered()
    with pytest.raises(InputError, match="256 Hz"):
        detect_bursts(emg, 256, truth, DetectionSettings())
    emg["right"][RATE] = np.nan
    with pytest.raises(InputError, match=r"'right' has missing values from 1\.000 s"):
        detect_bursts(emg, RATE, truth, DetectionSettings())
