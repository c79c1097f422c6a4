"""Thumb EMG with known onsets, as arrays or as a BioSemi file."""

from dataclasses import dataclass
from itertools import permutations
from pathlib import Path

import edfio
import numpy as np
import pandas as pd
from scipy.signal import butter, sosfilt

from emgdecomp.errors import InputError, suggest
from emgdecomp.files import replacing

RESPONSE_CODES = {"left": 100, "right": 200}
SHAPES = ("units", "abrupt", "ramp", "slow")
LEAD_IN = 2.0
PAUSE = 1.0
UNANSWERED_WAIT = 1.5
TRIGGER_LENGTH = 0.004
MICROVOLTS_PER_STEP = 1 / 32
CMS_IN_RANGE = 1 << 20


@dataclass(frozen=True)
class Quality:
    """RMS microvolts of a typical response burst and of what lies under it."""

    burst: float
    noise: float
    mains: float
    tonic: float


QUALITIES = {
    "clean": Quality(burst=350, noise=2.5, mains=0.5, tonic=0),
    "noisy": Quality(burst=180, noise=6, mains=12, tonic=0),
    "tonic": Quality(burst=280, noise=3, mains=2, tonic=8),
}


@dataclass(frozen=True)
class SimulatedEmg:
    """Bipolar microvolts per hand, and the truth about them."""

    emg: dict[str, np.ndarray]
    trials: pd.DataFrame
    """trial, sample, code, response, rt, pmt, n_bursts; times are rounded to samples."""
    bursts: pd.DataFrame
    """trial, hand, onset, offset and size of each burst that starts before its response."""


def write_recording(
    trials: pd.DataFrame,
    path: Path,
    *,
    seed: int,
    rate: int = 2048,
    shape: str = "units",
    quality: str | Quality = "clean",
    partial: float = 0.0,
    mains: float = 50.0,
) -> pd.DataFrame:
    """Write `simulate_emg`'s signals as BDF, and return its table of trials.

    The left hand is EXG1 minus EXG2 and the right EXG3 minus EXG4. Status holds each trial's
    `code`, then 100 for a left response or 200 for a right one.
    """
    simulated = simulate_emg(
        trials, seed=seed, rate=rate, shape=shape, quality=quality, partial=partial, mains=mains
    )
    offsets = np.random.default_rng(seed).integers(-600_000, 600_000, (2, 2)).tolist()
    signals: list[edfio.BdfSignal] = []
    for bipolar, (plus, minus) in zip(simulated.emg.values(), offsets, strict=True):
        steps = np.rint(bipolar / MICROVOLTS_PER_STEP).astype(np.int32)
        half = steps >> 1
        for electrode in (plus + steps - half, minus - half):
            signals.append(
                edfio.BdfSignal.from_digital(
                    electrode,
                    rate,
                    label=f"EXG{len(signals) + 1}",
                    physical_dimension="uV",
                    physical_range=(-262144, 262143),
                )
            )
    status = _status(simulated.trials, len(steps), rate)
    signals.append(
        edfio.BdfSignal.from_digital(
            status, rate, label="Status", physical_range=(-(2**23), 2**23 - 1)
        )
    )
    with replacing(path) as unfinished:
        edfio.Bdf(signals).write(unfinished)
    return simulated.trials


def simulate_emg(
    trials: pd.DataFrame,
    *,
    seed: int,
    rate: int = 2048,
    shape: str = "units",
    quality: str | Quality = "clean",
    partial: float = 0.0,
    mains: float = 50.0,
    late: float = 0.0,
    cross_talk: float = 0.0,
) -> SimulatedEmg:
    """Simulate self-paced trials from their `code`, `response` (left or right), `rt` and `pmt`.

    A trial without an `rt` has no response. `shape` is `units` for trains of motor-unit
    potentials, or the envelope of band-limited noise: `abrupt`, `ramp` or `slow`. `partial` is the
    chance of a small earlier burst, on either hand, in a trial that has room for one. `mains` is
    the hum's frequency. `late` is the chance that the response burst pauses and a second one begins
    3 to 20 ms before the response, which the truth leaves out. `cross_talk` is the share of each
    hand's signal that the other's electrodes pick up. A trial whose `first_onset` comes before its
    `pmt` has a partial burst at that time, on the other hand; `partial` is then ignored.
    """
    if shape not in SHAPES:
        raise InputError(f"There is no burst shape '{shape}'. {suggest(shape, SHAPES)}")
    if isinstance(quality, str):
        if quality not in QUALITIES:
            raise InputError(f"There is no quality '{quality}'. {suggest(quality, QUALITIES)}")
        quality = QUALITIES[quality]
    rng = np.random.default_rng(seed)
    truth = _schedule(trials, rate)
    first_onsets = trials["first_onset"].to_numpy(float) if "first_onset" in trials else None
    bursts = _plan_bursts(rng, truth, rate, quality.burst, partial, first_onsets)
    if late:
        bursts = _with_late_bursts(rng, bursts, rate, late)
    last = truth.iloc[-1]
    seconds = last["sample"] / rate + np.nan_to_num(last["rt"]) + UNANSWERED_WAIT + PAUSE
    emg = {}
    for hand in RESPONSE_CODES:
        signal = _background(rng, int(seconds) * rate, rate, quality, mains)
        own = bursts[bursts["hand"] == hand]
        if shape == "units":
            _add_unit_bursts(rng, signal, rate, own)
        else:
            _add_noise_bursts(rng, signal, rate, own, shape)
        _add_movements(rng, signal, rate, truth[truth["response"] == hand])
        emg[hand] = signal
    if cross_talk:
        emg = {hand: emg[hand] + cross_talk * emg[other] for hand, other in permutations(emg)}
    counted = bursts[bursts["onset"] <= bursts["pmt"]].sort_values(["trial", "onset"])
    truth["n_bursts"] = np.bincount(counted["trial"], minlength=len(truth) + 1)[1:]
    columns = ["trial", "hand", "onset", "offset", "size"]
    return SimulatedEmg(emg, truth, counted[columns].reset_index(drop=True))


def _schedule(trials: pd.DataFrame, rate: int) -> pd.DataFrame:
    rt, pmt = (np.rint(trials[name].to_numpy(float) * rate) for name in ("rt", "pmt"))
    answered = ~np.isnan(rt)
    possible = (pmt >= 0) & (pmt < rt) & trials["response"].isin(RESPONSE_CODES).to_numpy()
    if len(wrong := np.flatnonzero(answered & ~possible)):
        raise InputError(
            f"Cannot simulate trial {wrong[0] + 1}: it needs a response of left or right, and a "
            "pmt from 0 to just under its rt, in seconds."
        )
    lengths = np.where(answered, rt, UNANSWERED_WAIT * rate) + PAUSE * rate
    return pd.DataFrame(
        {
            "trial": np.arange(1, len(trials) + 1),
            "sample": (LEAD_IN * rate + np.cumsum(lengths) - lengths).astype(int),
            "code": trials["code"].to_numpy(int),
            "response": trials["response"].where(answered).to_numpy(),
            "rt": rt / rate,
            "pmt": np.where(answered, pmt / rate, np.nan),
        }
    )


def _plan_bursts(
    rng: np.random.Generator,
    truth: pd.DataFrame,
    rate: int,
    size: float,
    partial: float,
    first_onsets: np.ndarray | None,
) -> pd.DataFrame:
    """Response bursts, partial bursts before them, and bursts as the key is let go."""
    answered = truth.dropna(subset="rt")
    n, rt, pmt = len(answered), answered["rt"], answered["pmt"]
    presses = answered.assign(
        hand=answered["response"],
        onset=pmt,
        offset=rt + rng.uniform(0.01, 0.06, n),
        size=size * rng.lognormal(0, 0.2, n),
    )
    early = np.rint((pmt - rng.uniform(0.11, 0.22, n)) * rate) / rate
    hands, lengths = rng.choice(list(RESPONSE_CODES), n), rng.uniform(0.03, 0.06, n)
    partials = answered.assign(hand=hands, onset=early, size=size * rng.uniform(0.12, 0.4, n))
    happens = (rng.random(n) < partial) & (early > 0.05)
    if first_onsets is not None:
        first = np.rint(first_onsets[answered.index] * rate) / rate
        other = answered["response"].map({"left": "right", "right": "left"})
        partials, happens = partials.assign(hand=other, onset=first), first < pmt
    partials = partials.assign(offset=partials["onset"] + lengths)[happens]
    late = rt + rng.uniform(0.13, 0.3, n)
    releases = presses.assign(onset=late, offset=late + 0.08, size=0.3 * size)[rng.random(n) < 0.25]
    return _in_samples(pd.concat([presses, partials, releases], ignore_index=True), rate)


def _with_late_bursts(
    rng: np.random.Generator, bursts: pd.DataFrame, rate: int, chance: float
) -> pd.DataFrame:
    """Cut some response bursts short, where they have room, and go on just before the response."""
    resumed = bursts["rt"] - rng.uniform(0.003, 0.02, len(bursts))
    paused = resumed - rng.uniform(0.03, 0.045, len(bursts))
    split = (bursts["onset"] == bursts["pmt"]) & (paused - bursts["onset"] > 0.035)
    split &= rng.random(len(bursts)) < chance
    first = bursts.assign(offset=bursts["offset"].mask(split, paused))
    second = bursts.assign(onset=resumed, offset=resumed + 0.06)[split]
    return _in_samples(pd.concat([first, second], ignore_index=True), rate)


def _in_samples(bursts: pd.DataFrame, rate: int) -> pd.DataFrame:
    return bursts.assign(
        start=bursts["sample"] + np.rint(bursts["onset"] * rate).astype(int),
        length=np.ceil((bursts["offset"] - bursts["onset"]) * rate).astype(int),
    )


def _background(
    rng: np.random.Generator, n: int, rate: int, quality: Quality, mains: float
) -> np.ndarray:
    """Electrode noise, hum, tonic activity that comes and goes, and lone potentials."""
    # Real resting spectra fall with frequency, down to the amplifier's white floor.
    pole = np.exp(-2 * np.pi * 40 / rate)
    signal = _noise(rng, n, np.array([[1, -0.4 * pole, 0, 1, -pole, 0]]))
    signal *= quality.noise
    by_second = signal.reshape(-1, rate)
    phases = rng.uniform(0, 2 * np.pi) + np.cumsum(rng.normal(0.1, 0.05, len(by_second)))
    within = np.arange(rate) / rate
    drift = np.diff(phases, append=phases[-1]).astype(np.float32)[:, None] * within.astype("f4")
    cycle = (2 * np.pi * mains * within).astype(np.float32)
    start = (phases + 2 * np.pi * mains * np.arange(len(phases))) % (2 * np.pi)
    angle = drift + cycle + start.astype(np.float32)[:, None]
    by_second += quality.mains * (1.35 * np.sin(angle) + 0.42 * np.sin(3 * angle))
    if quality.tonic:
        knots = np.arange(0, n + 2 * rate, 2 * rate)
        tension = np.interp(np.arange(n), knots, np.abs(rng.standard_normal(len(knots))))
        signal += quality.tonic * tension * _noise(rng, n, _muscle_band(rate))
    lone = rng.integers(0, n - rate, rng.poisson(0.1 * n / rate))
    _add_potentials(rng, signal, rate, lone, quality.burst * rng.uniform(0.03, 0.07, len(lone)))
    return signal


def _muscle_band(rate: int) -> np.ndarray:
    return butter(2, [35, min(180, 0.45 * rate)], "bandpass", fs=rate, output="sos")


def _noise(rng: np.random.Generator, n: int, sections: np.ndarray) -> np.ndarray:
    """Filtered Gaussian noise of unit variance."""
    gain = np.linalg.norm(sosfilt(sections, np.eye(1, 8192)[0]))
    noise = sosfilt(sections.astype(np.float32), rng.standard_normal(n, np.float32))
    return noise / np.float32(gain)


def _positions(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For groups of these sizes laid end to end, each element's group and its place in it."""
    group = np.repeat(np.arange(len(counts)), counts)
    return group, np.arange(len(group)) - (np.cumsum(counts) - counts)[group]


def _add_noise_bursts(
    rng: np.random.Generator, signal: np.ndarray, rate: int, bursts: pd.DataFrame, shape: str
) -> None:
    if bursts.empty:
        return
    start, length, size = (bursts[name].to_numpy() for name in ("start", "length", "size"))
    burst, at = _positions(length)
    envelope = np.minimum((length[burst] - at) / (0.01 * rate), 1)
    if shape == "ramp":
        rise = np.minimum(rng.uniform(0.02, 0.06, len(length)) * rate, length / 2)
        envelope *= np.minimum(at / rise[burst], 1)
    elif shape == "slow":
        envelope *= 1.6 * np.sin(np.pi * at / length[burst]) ** 2
    carrier = _noise(rng, len(at), _muscle_band(rate))
    np.add.at(signal, start[burst] + at, (size[burst] * envelope * carrier).astype(np.float32))


def _add_unit_bursts(
    rng: np.random.Generator, signal: np.ndarray, rate: int, bursts: pd.DataFrame
) -> None:
    """Potentials at random times, the first at the onset, growing as larger units join in."""
    start, length, size = (bursts[name].to_numpy() for name in ("start", "length", "size"))
    per_second = 500
    burst, order = _positions(np.ceil(length / rate * per_second).astype(int))
    at = np.where(order == 0, 0, rng.random(len(burst)) * length[burst])
    rise = np.minimum(rng.uniform(0.02, 0.06, len(length)) * rate, length / 2)
    growth = 0.12 ** np.maximum(1 - at / rise[burst], 0)
    peaks = size[burst] * growth * rng.uniform(0.4, 1.1, len(burst))
    _add_potentials(rng, signal, rate, start[burst] + at.astype(int), peaks)


def _add_potentials(
    rng: np.random.Generator, signal: np.ndarray, rate: int, starts: np.ndarray, peaks: np.ndarray
) -> None:
    """Two- and three-phase potentials of 7 to 14 ms, each a sine under a half-sine window."""
    time = (np.arange(round(0.014 * rate)) + 0.5) / rate
    progress = np.minimum(time / np.linspace(0.007, 0.014, 8)[:, None], 1)
    waves = np.concatenate(
        [np.sin(phases * np.pi * progress) * np.sin(np.pi * progress) ** 0.5 for phases in (2, 3)]
    )
    waves = np.concatenate([waves, -waves]) / np.abs(waves).max()
    chosen = (waves[rng.integers(len(waves), size=len(starts))] * peaks[:, None]).astype("f4")
    np.add.at(signal, (starts[:, None] + np.arange(len(time))).ravel(), chosen.ravel())


def _add_movements(
    rng: np.random.Generator, signal: np.ndarray, rate: int, presses: pd.DataFrame
) -> None:
    """The slow wave of skin moving under the electrodes, from halfway through the motor time."""
    wave = np.sin(np.linspace(0, np.pi, rate // 2, dtype=np.float32)) ** 2
    starts = presses["sample"] + ((presses["pmt"] + presses["rt"]) / 2 * rate).astype(int)
    for start, height in zip(starts, rng.uniform(300, 1500, len(starts)), strict=True):
        signal[start : start + len(wave)] += height * wave


def _status(truth: pd.DataFrame, n: int, rate: int) -> np.ndarray:
    status = np.full(n, CMS_IN_RANGE, np.int32)
    answered = truth.dropna(subset="rt")
    presses = answered["sample"] + np.rint(answered["rt"] * rate).astype(int)
    pulse = np.arange(max(round(TRIGGER_LENGTH * rate), 3))
    for samples, codes in (
        (truth["sample"], truth["code"]),
        (presses, answered["response"].map(RESPONSE_CODES)),
    ):
        status[samples.to_numpy()[:, None] + pulse] = CMS_IN_RANGE + codes.to_numpy(int)[:, None]
    return status
