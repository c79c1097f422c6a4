"""Find the EMG bursts of every trial of a recording."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from emgdecomp.errors import InputError
from emgdecomp.onsets import adaptive, doubt, published
from emgdecomp.onsets.cross_talk import subtract_cross_talk
from emgdecomp.onsets.filter import condition
from emgdecomp.onsets.hand import Hand, prepare_hands
from emgdecomp.onsets.rise import Evidence, Rise
from emgdecomp.onsets.settings import DetectionSettings
from emgdecomp.onsets.smearing import refuse_smeared

LOWEST_RATE = 500
LEAD_IN = 0.05
"""Seconds of signal that a trial needs before its stimulus."""
EVENT_COLUMNS = ["onset", "offset", "size", "baseline", "belief", "unsure", "begun"]


@dataclass(frozen=True)
class Detection:
    """Times are seconds from the stimulus; sizes are RMS microvolts."""

    bursts: pd.DataFrame
    """trial, hand, onset, offset, size: each burst that ends after the stimulus and begins before
    the response, but for those on the responding hand that begin too late to have caused it."""
    trials: pd.DataFrame
    """trial, doubt (0 to 1), problem ("" or why no onset can be trusted)."""
    quality: pd.DataFrame
    """hand, baseline, mains, mains_frequency, burst, other_hand, snr_db, cross_talk, rise."""
    rise_evidence: Evidence
    """What `choose_rise` needs of this recording, if the setting is `auto`."""


@dataclass(frozen=True)
class Trace:
    """Curves to draw, one value per sample. Activity is where `envelope` passes `threshold`."""

    signal: np.ndarray
    envelope: np.ndarray
    threshold: np.ndarray
    profile: np.ndarray


def detect_bursts(
    emg: Mapping[str, np.ndarray],
    rate: float,
    trials: pd.DataFrame,
    settings: DetectionSettings,
    rise: Rise | None = None,
) -> Detection:
    """Mark the bursts in each hand's unfiltered bipolar microvolts.

    `trials` has `trial`, `sample` (of the stimulus), `rt` (NaN if there was no response) and
    `response` (a key of `emg`). `rise` is what `auto` has come to for the study; without it,
    this recording decides.
    """
    _check(emg, rate)
    trials = trials.reset_index(drop=True).astype({"rt": float})
    trials["response"] = trials["response"].astype(object).where(trials["rt"].notna(), None)
    spans = _spans(trials, rate, min(map(len, emg.values())))
    responded = {name: (trials["response"] == name).to_numpy() for name in emg}
    responses = {name: spans[own, 1] for name, own in responded.items()}
    hands = prepare_hands(emg, rate, responses, settings)

    def in_time(table: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
        """The events that could matter to the response, and the trials that had a later burst."""
        late = doubt.too_late(table, trials, settings.min_motor_time)
        return table[~late], trials.index.isin(table["row"][late & (table["belief"] > 0.5)])

    found, rise, evidence = adaptive.find_events(hands, spans, settings, rise)
    events, late = in_time(_by_trial(found, spans))
    bursts = events[events["belief"] > 0.5]
    main = doubt.response_bursts(bursts, trials)
    for name, own in responded.items():
        onsets = (spans[:, 0] + main["onset"])[own].dropna().to_numpy(float)
        refuse_smeared(name, hands[name], spans[own], onsets)
    faint = np.zeros(len(spans))
    for name, table in found.items():
        explained = table[["onset", "offset"]].to_numpy()
        faint = np.maximum(faint, hands[name].faint_activity(spans, explained))
    doubts = doubt.doubts(events, main, trials, faint, late)
    if settings.method == "published":
        # The published method knows no doubt of its own; the adaptive one is its second opinion.
        second_opinion = bursts
        bursts, late = in_time(_published(emg, hands, rate, spans, responses, settings))
        doubts = (doubts + doubt.disagree(bursts, second_opinion, trials)) / 2
        main = doubt.response_bursts(bursts, trials)
    needed = spans - [LEAD_IN, 0]
    live = np.all([hand.is_live(needed) for hand in hands.values()], axis=0)
    problems = doubt.problems(main, trials, live, late)

    numbers = trials["trial"].to_numpy()
    bursts = bursts.assign(trial=numbers[bursts["row"]])
    return Detection(
        bursts[["trial", "hand", "onset", "offset", "size"]].reset_index(drop=True),
        pd.DataFrame(
            {"trial": numbers, "doubt": np.where(problems == "", doubts, 1), "problem": problems}
        ),
        pd.DataFrame([{"hand": n, **hand.quality(), "rise": rise} for n, hand in hands.items()]),
        evidence,
    )


def trace(raw: np.ndarray, rate: float, stimulus: int, settings: DetectionSettings) -> Trace:
    """What the detector compares, for an unfiltered window with a second either side of a trial.

    The adaptive method whitens by this window alone, so its envelope is close to the one that
    detection used, and not the same.
    """
    signal = condition(raw, rate, settings)
    profile = published.integrated_profile(signal) / rate
    if settings.method == "published":
        level = published.variance_threshold(signal, rate, stimulus, settings)
        return Trace(signal, np.abs(signal), np.full(len(signal), level), profile)
    hand = prepare_hands({"": raw}, rate, {"": np.empty(0)}, settings)[""]
    if (activity := hand.activity) is None:
        return Trace(signal, np.zeros(len(signal)), np.zeros(len(signal)), profile)
    frames = np.arange(len(signal)) // (hand.pooled * activity.step)
    envelope = np.sqrt(activity.smoothed[:-1].clip(0)) * activity.baseline
    threshold = settings.threshold * activity.baseline
    return Trace(
        signal, envelope.take(frames, mode="clip"), threshold.take(frames, mode="clip"), profile
    )


def _check(emg: Mapping[str, np.ndarray], rate: float) -> None:
    if rate < LOWEST_RATE:
        raise InputError(
            f"The EMG is sampled at {rate:g} Hz, too slowly to time its onsets. Use the recording "
            f"as it was before downsampling: at least {LOWEST_RATE} Hz."
        )
    for name, raw in emg.items():
        if len(raw) < rate:
            raise InputError(f"The EMG of '{name}' lasts under a second. Use the whole recording.")
        if not (finite := np.isfinite(raw)).all():
            raise InputError(
                f"The EMG of '{name}' has missing values from {finite.argmin() / rate:.3f} s. Use "
                "the recording as it was before stretches were blanked out."
            )


def _spans(trials: pd.DataFrame, rate: float, samples: int) -> np.ndarray:
    """Each trial's stimulus and response in seconds. Without a response it lasts the paper's
    window, or until the next stimulus or the end of the recording."""
    start = trials["sample"].to_numpy(float) / rate
    stops = np.sort(np.append(start, [(samples - 1) / rate, np.inf]))
    waited = np.minimum(start + published.WINDOW, stops[np.searchsorted(stops, start, "right")])
    return np.column_stack([start, np.where(trials["rt"].isna(), waited, start + trials["rt"])])


def _by_trial(found: Mapping[str, pd.DataFrame], spans: np.ndarray) -> pd.DataFrame:
    """Each event once for every trial that it touches, timed from that trial's stimulus."""
    hands, rows, values = [], [np.empty(0, int)], [np.empty((0, len(EVENT_COLUMNS)))]
    for name, events in found.items():
        low = np.searchsorted(events["offset"], spans[:, 0], "right")
        counts = np.maximum(np.searchsorted(events["onset"], spans[:, 1]) - low, 0)
        row = np.repeat(np.arange(len(spans)), counts)
        chosen = np.arange(len(row)) + (low - np.cumsum(counts) + counts)[row]
        hands += [name] * len(row)
        rows.append(row)
        values.append(events[EVENT_COLUMNS].to_numpy()[chosen])
    table = pd.DataFrame(np.vstack(values), columns=EVENT_COLUMNS)
    table = table.assign(row=np.concatenate(rows), hand=pd.Series(hands, dtype="str"))
    table[["onset", "offset", "begun"]] -= spans[table["row"], :1]
    return table.sort_values(["row", "onset"], ignore_index=True)


def _published(
    emg: Mapping[str, np.ndarray],
    hands: Mapping[str, Hand],
    rate: float,
    spans: np.ndarray,
    responses: Mapping[str, np.ndarray],
    settings: DetectionSettings,
) -> pd.DataFrame:
    signals = {name: condition(raw, rate, settings) for name, raw in emg.items()}
    if any(hand.cross_talk for hand in hands.values()):
        subtract_cross_talk(signals, rate, responses)
    rows = []
    for name, signal in signals.items():
        for row, (stimulus, end) in enumerate(np.rint(spans * rate).astype(int)):
            if not 0 <= stimulus < len(signal):
                continue
            for first, last in published.find_bursts(signal, rate, stimulus, settings):
                if last > stimulus and first < end:
                    size = np.sqrt(np.mean(signal[first : last + 1] ** 2))
                    times = (first - stimulus) / rate, (last - stimulus) / rate
                    rows.append((row, name, *times, size, hands[name].baseline))
    kinds = {"row": int, "hand": "str"} | dict.fromkeys(EVENT_COLUMNS[:4], float)
    table = pd.DataFrame(rows, columns=list(kinds)).astype(kinds)
    table = table.assign(belief=1.0, begun=table["onset"])
    return table.sort_values(["row", "onset"], ignore_index=True)
