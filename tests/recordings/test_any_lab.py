"""Whatever else is on the trigger port, and in any format: all stimuli, and no wrong trial."""

import numpy as np
import pytest

from tests.recordings.lab import (
    CODES,
    FORMATS,
    assert_true_trials,
    simulate,
    trials_in,
)

WITH_CHANNEL = list(FORMATS)[:3]


def send(session, rng, stimuli, responses):
    """Replace the triggers: each old code by a new one, as pulses of a random width."""
    session.status[:] = 0
    width = rng.integers(3, 20)
    for row, trial in enumerate(session.truth.itertuples()):
        session.status[trial.sample :][:width] = stimuli[trial.code]
        session.status[session.answered_at(row) :][:width] = responses[trial.response]
    return width


def other_device(session, rng):
    """Whether its line is up at each sample: a light sensor, a clock, or pulses at any time."""
    up = np.zeros(len(session.status), bool)
    match rng.choice(["sensor", "clock", "random"]):
        case "sensor":
            for sample in session.truth["sample"][rng.random(len(session.truth)) < 0.7]:
                up[sample + rng.integers(-6, 12) :][: rng.integers(25, 300)] = True
        case "clock":
            up = np.arange(len(up)) // rng.integers(1, 700) % 2 == 1
        case "random":
            up = np.cumsum(rng.random(len(up)) < rng.choice([1e-4, 1e-3, 2e-2])) % 2 == 1
    return up ^ (rng.random() < 0.3)


def assert_no_wrong_trial(trials, truth):
    """Returns which stimuli are kept."""
    found = truth.merge(trials, on="sample", how="left", suffixes=("_true", ""))
    kept = found[found["excluded"] == ""]
    assert len(kept) == (trials["excluded"] == "").sum()
    assert kept["response"].tolist() == kept["response_true"].tolist()
    for name in ("stimulus", "cue"):
        assert kept[name].tolist() == [CODES[code][name] for code in kept["code_true"]]
    np.testing.assert_allclose(kept["rt"], kept["rt_true"], atol=1e-9)
    errors = (kept["pmt"] - kept["pmt_true"]).abs()
    assert errors.median() < 0.003
    assert errors.max() < 0.03  # A lone potential just before a burst can become its onset.
    return found["excluded"] == ""


@pytest.mark.parametrize("seed", range(60))
def test_every_stimulus_has_a_row_and_no_kept_trial_is_wrong(tmp_path, seed):
    rng = np.random.default_rng(seed)
    kind = rng.choice(WITH_CHANNEL if seed % 3 else list(FORMATS))
    session = simulate(24, rate=int(rng.choice([512, 1000, 2048])), seed=seed)
    *shown, left, right, damaged = rng.permutation(np.arange(1, 1 << rng.integers(3, 9)))[
        :7
    ].tolist()
    stimuli = dict(zip(CODES, shown, strict=True))
    width = send(session, rng, stimuli, {"left": left, "right": right})

    unanswered, unreadable = rng.permutation(np.arange(1, 24))[:2]
    session.status[session.answered_at(unanswered) :][:width] = 0
    session.status[session.truth["sample"][unreadable] :][:width] = damaged
    repeats, lag = rng.choice([0, 0.3, 1]), round(rng.uniform(0.05, 0.6) * session.rate)
    for row, trial in enumerate(session.truth.itertuples()):
        for first in (trial.sample, session.answered_at(row)):
            if rng.random() < repeats and not session.status[first + lag - 3 :][: width + 6].any():
                session.status[first + lag :][:width] = session.status[first] * (row != unreadable)
    if kind in WITH_CHANNEL:
        used = np.bitwise_or.reduce([*shown, left, right, damaged])
        free = [1 << bit for bit in range(16) if not used & 1 << bit]
        for line in rng.permutation(free)[: rng.integers(0, 4)]:
            session.status |= line * other_device(session, rng)

    trials = trials_in(
        tmp_path,
        session.save_as(tmp_path, kind),
        stimuli__codes={str(new): CODES[old] for old, new in stimuli.items()},
        responses__left__code=left,
        responses__right__code=right,
        exclusions__multiple_bursts=False,
    )
    assert trials["sample"].tolist() == session.truth["sample"].tolist()
    kept = assert_no_wrong_trial(trials, session.truth)
    assert set(np.flatnonzero(~kept)) == {unanswered, unreadable}


@pytest.mark.parametrize("seed", range(12))
def test_a_device_on_a_line_that_the_codes_use_makes_no_wrong_trial(tmp_path, seed):
    rng = np.random.default_rng(seed)
    session = simulate(24, seed=seed)
    line = [128, 32, 1][seed % 3]
    for sample in session.truth["sample"][rng.random(24) < 0.4]:
        start = sample + rng.choice([-40, -5, 0, 4])
        session.status[start : sample + rng.choice([6, 30, 100])] |= line
    trials = trials_in(tmp_path, session.save_as(tmp_path, "bdf"))
    apart = np.subtract.outer(session.truth["sample"].to_numpy(), trials["sample"].to_numpy())
    assert np.abs(apart).min(axis=1).max() < 8
    assert assert_no_wrong_trial(trials, session.truth).mean() > 0.6


@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_gives_the_same_trials(session, tmp_path, kind):
    assert_true_trials(trials_in(tmp_path, session.save_as(tmp_path, kind)), session.truth)


def test_a_code_of_the_same_program_is_not_taken_for_the_stimulus_in_its_low_lines(
    session, tmp_path
):
    for row in session.truth.index:
        session.status[session.answered_at(row) + 300 :][:8] = 256 + 11
    assert_true_trials(trials_in(tmp_path, session.save_as(tmp_path, "bdf")), session.truth)


def test_a_strobe_line_on_every_code_is_ignored(session, tmp_path):
    session.status[session.status > 0] |= 1 << 9
    assert_true_trials(trials_in(tmp_path, session.save_as(tmp_path, "bdf")), session.truth)


@pytest.mark.parametrize("row", [0, 5, 13])
def test_a_stimulus_that_cannot_be_read_has_its_row(session, tmp_path, caplog, row):
    session.status[session.truth["sample"][row] :][:8] |= 512
    trials = trials_in(tmp_path, session.save_as(tmp_path, "bdf"))
    assert trials.loc[row, ["excluded", "stimulus"]].tolist() == ["unknown stimulus code", ""]
    assert assert_no_wrong_trial(trials, session.truth).sum() == 13
    assert "'stimuli.ignore'" in caplog.text
    ignored = trials_in(tmp_path, stimuli__ignore=trials["code"][row])
    assert ignored["sample"].tolist() == session.truth["sample"].drop(row).tolist()


def test_an_unanswered_trial_does_not_take_the_response_to_an_unknown_stimulus(session, tmp_path):
    row = session.truth["rt"][:-1].idxmax()
    session.status[session.answered_at(row) :][:8] = 0
    session.status[session.truth["sample"][row + 1] :][:8] = 99
    trials = trials_in(tmp_path, session.save_as(tmp_path, "bdf"))
    assert trials["excluded"][row : row + 2].tolist() == ["no response", "unknown stimulus code"]


def test_practice_under_codes_of_its_own_makes_no_rows(session, tmp_path):
    for sample in session.truth["sample"][:4]:
        session.status[sample:][:8] = 99
    assert_true_trials(trials_in(tmp_path, session.save_as(tmp_path, "bdf")), session.truth[4:])


def test_a_code_sent_before_the_stimulus_too_can_be_named_so(session, tmp_path, caplog):
    for trial in session.truth.itertuples():
        session.status[trial.sample - 300 :][:8] = trial.code
    pattern = session.save_as(tmp_path, "bdf")
    assert len(trials_in(tmp_path, pattern)) == len(session.truth)
    assert 'stimuli.repeated = "last"' in caplog.text
    assert_true_trials(trials_in(tmp_path, pattern, stimuli__repeated="last"), session.truth)


def test_two_stimulus_codes_in_one_trial_are_not_kept(session, tmp_path):
    session.status[session.truth["sample"][3] + 100 :][:8] = 33 - session.truth["code"][3]
    trials = trials_in(tmp_path, session.save_as(tmp_path, "bdf"))
    assert trials["excluded"][3:5].tolist() == ["unclear stimulus trigger"] * 2
    assert assert_no_wrong_trial(trials, session.truth).sum() == 13
