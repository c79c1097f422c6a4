"""Trials and bursts from onsets that were marked elsewhere."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from emgdecomp.errors import InputError
from emgdecomp.recordings.align import ABSENT, Account, MisalignedError, align
from emgdecomp.recordings.marker_files import Markers
from emgdecomp.recordings.runs import WINDOW_S, Run, on_screen
from emgdecomp.recordings.sequence import one_trigger_per_stimulus
from emgdecomp.recordings.settings import ResponseSettings
from emgdecomp.recordings.triggers import Codebook, find_trials, with_codes
from emgdecomp.tables import name_key

_RATE_OF_BARE_TIMES = 1e6
_SAME_TIME_S = 0.005


def marked_run(markers: Markers, book: Codebook, delay: float, path: Path) -> Run:
    """The trials that the markers hold. `doubt` is 1 if the response follows another stimulus."""
    triggers = with_codes(markers.events, book, path)
    notes: list[str] = []
    if not len(markers.zeros):
        triggers, notes = one_trigger_per_stimulus(triggers, book)
    # A segment is one trial, though it often ends with the next trial's stimulus.
    repeated = triggers["code"].isin(book.stimuli) & ~triggers["time"].isin(markers.zeros)
    repeated &= len(markers.zeros) > 0
    repeats = triggers["time"][repeated].to_numpy()
    trials = find_trials(triggers[~repeated], book, markers.breaks)
    following = np.r_[repeats, np.inf][np.searchsorted(repeats, trials["time"], "right")]
    trials["doubt"] = (following < trials["time"] + trials["rt"]).astype(float)
    timing = np.nan_to_num(trials[["time", "rt"]].to_numpy()).astype("<f8")
    fingerprint = hashlib.sha256(timing.tobytes()).hexdigest()[:32]
    trials = on_screen(trials, np.full(len(trials), delay), markers.rate or _RATE_OF_BARE_TIMES)
    segments = np.searchsorted(markers.breaks, triggers["time"], "right")
    surplus = repeated.groupby(segments).cummax()
    return Run(trials.assign(recording=fingerprint), triggers[~surplus], notes)


def onset_times(
    markers: Markers,
    responses: Mapping[str, ResponseSettings],
    onset_marker: str | None,
    path: Path,
) -> np.ndarray:
    return _marks(markers, responses, onset_marker, path)[0]["time"].to_numpy()


def place_in_markers(
    trials: pd.DataFrame, markers: Markers, book: Codebook, path: Path
) -> pd.DataFrame:
    """A recording's trials, with `time` and `end` on the clock of its marker file."""
    own = marked_run(markers, book, 0, path).trials
    if own.empty:
        if not markers.from_start:
            raise InputError(
                f"{path} has no stimulus markers by which to place its onsets in the recording. "
                "Export them too."
            )
        return trials
    times = trials["time"].to_numpy()
    rows = np.searchsorted(own["time"], times - _SAME_TIME_S).clip(max=len(own) - 1)
    same = np.abs(own["time"].to_numpy()[rows] - times) <= _SAME_TIME_S
    same &= own["code"].to_numpy()[rows] == trials["code"].to_numpy()
    if markers.from_start and same.sum() > 0.9 * min(len(own), len(trials)):
        rows = np.where(same, rows, ABSENT)
    else:
        shift = (trials["sample"] - trials["trigger"]) / trials["rate"]
        recorded = Account(trials["code"].to_numpy(), (trials["rt"] + shift).to_numpy())
        try:
            rows = align(
                recorded, Account(own["code"].to_numpy(), own["rt"].to_numpy()), _SAME_TIME_S
            )
        except MisalignedError as failure:
            raise InputError(
                f"{path}: its stimulus number {failure.row + 1} differs in code or response time "
                f"from trial {failure.trial + 1} of the recording. Check that they belong together."
            ) from None
    placed = {
        name: np.where(rows >= 0, own[name].to_numpy()[rows.clip(0)], np.nan)
        for name in ("time", "end")
    }
    lost = (rows < 0) & (trials["problem"] == "")
    return trials.assign(**placed, problem=trials["problem"].mask(lost, "not in the markers"))


def marked_bursts(
    trials: pd.DataFrame,
    markers: Markers,
    responses: Mapping[str, ResponseSettings],
    onset_marker: str | None,
    path: Path,
) -> tuple[pd.DataFrame, list[str]]:
    """Bursts (trial, hand, onset, offset, size) between each stimulus and response; and notes."""
    onsets, offsets, notes = _marks(markers, responses, onset_marker, path)
    trials = trials[trials["time"].notna()]
    shown = (trials["time"] + (trials["sample"] - trials["trigger"]) / trials["rate"]).to_numpy()
    last = trials["rt"].fillna(np.minimum(trials["end"] - shown, WINDOW_S)).to_numpy()
    frames = []
    for hand in responses if len(trials) else ():
        own = onsets[onsets["hand"] == hand].sort_values("time")
        starts = own["time"].to_numpy()
        stops = np.r_[np.sort(offsets["time"][offsets["hand"] == hand]), np.inf]
        stops = stops[np.searchsorted(stops, starts, "right")]
        stops = np.where(stops < np.r_[starts[1:], np.inf], stops, np.nan)
        stops = np.where(own["duration"] > 0, starts + own["duration"].to_numpy(float), stops)
        # A burst that is under way at the stimulus belongs to that trial, with a negative onset.
        at = (np.searchsorted(shown, np.fmax(starts, stops), "right") - 1).clip(0)
        before = (np.searchsorted(shown, starts, "right") - 1).clip(0)
        at = np.where(
            (starts >= shown[before]) & (starts - shown[before] < last[before]), before, at
        )
        rate = markers.rate or trials["rate"].iloc[0]
        onset, offset = (
            np.round(np.rint((t - shown[at]) * rate) / rate, 12) for t in (starts, stops)
        )
        inside = (np.fmax(onset, offset) >= 0) & (onset < last[at])
        found = {"trial": trials["trial"].to_numpy()[at], "hand": hand, "onset": onset}
        frames.append(pd.DataFrame(found | {"offset": offset, "size": np.nan})[inside])
    if not frames:
        return pd.DataFrame(columns=["trial", "hand", "onset", "offset", "size"]), notes
    return pd.concat(frames).sort_values(["trial", "onset"], ignore_index=True), notes


def _marks(
    markers: Markers,
    responses: Mapping[str, ResponseSettings],
    onset_marker: str | None,
    path: Path,
) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """Onsets and offsets, known by their description whatever their type, with their `hand`."""
    events = markers.events
    split = {label: label.partition("/") for label in events["label"].unique()}
    kinds = events["label"].map({label: name_key(parts[0]) for label, parts in split.items()})
    suffixes = events["label"].map({label: parts[2] for label, parts in split.items()})
    channels = events["channel"].where(events["channel"] != "", suffixes)
    wanted = [name_key(onset_marker)] if onset_marker else ["emg_onset", "onset"]
    is_onset = kinds.isin(wanted)
    if not is_onset.any():
        labels = [label for label in split if label and not label.isdecimal()]
        raise InputError(
            f"{path} has no marker described as '{onset_marker or 'EMG_Onset'}'. Name the right "
            f"one in 'recordings.onset_marker'. It has: {', '.join(labels[:12]) or 'only codes'}."
        )
    hand_of = {}
    for index, (hand, response) in enumerate(responses.items()):
        names = [hand, *response.emg, "-".join(response.emg), str(index)]
        for name in [response.marker_channel] if response.marker_channel else names:
            hand_of[name.casefold()] = hand
    events = events.assign(hand=channels.astype("str").str.casefold().map(hand_of))
    for hand in responses:
        if not (events["hand"][is_onset] == hand).any():
            raise InputError(
                f"{path} has no onset on the channel of the response '{hand}'. Its onsets are on "
                f"{', '.join(map(repr, channels[is_onset].unique()))}. Name the right one in "
                f"'responses.{hand}.marker_channel'."
            )
    stray = channels[is_onset & events["hand"].isna()].value_counts()
    notes = [
        f"{path} has {count} onsets on {channel!r}, which is no response's channel. They are "
        "left out."
        for channel, count in stray.items()
    ]
    is_offset = kinds.isin([name.replace("onset", "offset") for name in wanted]) & ~is_onset
    return events[is_onset], events[is_offset], notes
