"""What the triggers and channels of unfamiliar recordings appear to be."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np
import pandas as pd

from emgdecomp.errors import InputError
from emgdecomp.recordings.recording import Recording
from emgdecomp.recordings.signals import read_span
from emgdecomp.recordings.triggers import Codebook, read_triggers

_EMG_NAME = re.compile(r"(?i)emg|exg|^ex\d|bip|aux|fpb|fdi|apb|thumb")
_RT_RANGE_S = (0.1, 3.0)
_MOST_CODES = 300
_PROBES = 12


@dataclass(frozen=True)
class Response:
    code: str
    """Empty if none was recognised."""
    emg: tuple[str, ...]
    rise: float
    """How many times larger the channel is just before this response than earlier."""


@dataclass(frozen=True)
class Survey:
    channels: list[str]
    counts: dict[str, int]
    responses: list[Response]
    stimuli: dict[str, tuple[int, int]]
    """How often each code was followed by either response."""
    blocks: dict[str, str]
    """A letter for each set of stimulus codes that are shown together; empty if all are mixed."""


def survey(recordings: Sequence[Recording]) -> Survey:
    runs = [read_triggers(recording, Codebook())[0] for recording in recordings]
    runs = [run[~run["code"].str.match(r"(?i)comment|new segment|bad|edge|$")] for run in runs]
    triggers = pd.concat(runs, keys=range(len(runs)), names=["run", None]).reset_index(level=0)
    counts = Counter(triggers["code"].tolist())
    if not 0 < len(counts) <= _MOST_CODES:
        raise InputError(
            f"{recordings[0].name} has {len(counts) or 'no'} trigger codes. A study needs one for "
            "each kind of stimulus, on a trigger channel or as annotations."
        )
    steps = triggers.assign(
        next=triggers.groupby("run")["code"].shift(-1), gap=-triggers["time"].diff(-1)
    )
    steps = steps[steps["gap"].between(*_RT_RANGE_S) & steps["next"].notna()]
    pair = _response_codes(steps, counts)

    first = max(range(len(runs)), key=lambda run: len(runs[run]))
    candidates = _emg_candidates(recordings[first])
    rises = np.zeros((2, len(candidates)))
    for row, code in zip(rises, pair, strict=False):
        times = runs[first]["time"][runs[first]["code"] == code].to_numpy()
        row[:] = [_rise(recordings[first], channels, times) for channels in candidates]
    chosen = _two_muscles(rises, candidates)
    codes = pair or ("", "")
    responses = [
        Response(code, candidates[at], rise[at])
        for code, at, rise in zip(codes, chosen, rises, strict=True)
    ]
    responses.sort(key=lambda response: _side(response.emg, candidates))

    answers = Counter(zip(steps["code"], steps["next"], strict=True))
    ordered = sorted(counts, key=lambda code: (len(code), code))
    stimuli = {
        code: (answers[code, responses[0].code], answers[code, responses[1].code])
        for code in ordered
        if code not in pair
    }
    stimuli = {code: n for code, n in stimuli.items() if not pair or sum(n) > counts[code] / 2}
    shown = triggers["code"][triggers["code"].isin(stimuli)].tolist()
    counted = {code: counts[code] for code in ordered}
    return Survey(recordings[first].channels, counted, responses, stimuli, _blocks(shown))


def _response_codes(steps: pd.DataFrame, counts: Counter[str]) -> tuple[str, ...]:
    """The two codes that most often end a short wait of varying length."""
    waits = steps.groupby(["code", "next"])["gap"]
    spread = waits.transform("std").fillna(0)
    # A program's own waits are fixed, or else longer.
    likely = steps[(spread > 0.015) & (steps["code"] != steps["next"])]
    weight = (1 / likely["gap"].clip(lower=0.5)).groupby(likely["next"]).sum()
    followed = likely.groupby("next")["code"].agg(set)
    best = sorted(weight.index, key=weight.get, reverse=True)[:6]
    pairs = [
        (first, second)
        for first, second in combinations(best, 2)
        if not {first, second} & (followed[first] | followed[second])
        and 3 * len(likely[likely["next"].isin([first, second])]) > counts[first] + counts[second]
    ]
    return tuple(sorted(max(pairs, key=lambda pair: weight[list(pair)].sum(), default=())))


def _emg_candidates(recording: Recording) -> list[tuple[str, ...]]:
    """BioSemi's external electrodes come in pairs. Other EMG channels are bipolar already."""
    signals = [name for name in recording.channels if name not in recording.trigger_channels()]
    named = [name for name in signals if _EMG_NAME.search(name)]
    names = named if len(named) >= 2 else signals[-16:]
    if len(names) < 2:
        raise InputError(f"{recording.name} has fewer than two signals, and each hand needs one.")
    external = [name for name in names if re.match(r"(?i)exg?\d", name)]
    if len(external) < 4:
        return [(name,) for name in names]
    pairs = list(zip(external[::2], external[1::2], strict=False))
    return [*pairs, *((name,) for name in names if name not in external)]


def _rise(recording: Recording, channels: tuple[str, ...], times: np.ndarray) -> float:
    """Differences between samples stand for the signal without its drift."""
    rate = recording.rate(channels[0])
    ratios = []
    for time in times[:: max(len(times) // _PROBES, 1)]:
        span = read_span(recording, channels, round((time - 0.8) * rate), round(time * rate) + 16)
        tenths = [part.std() for part in np.array_split(np.diff(span), 8)]
        ratios.append(tenths[-1] / rest if (rest := np.median(tenths[:5])) else 0)
    return float(np.median(ratios)) if ratios else 0.0


def _two_muscles(rises: np.ndarray, candidates: list[tuple[str, ...]]) -> tuple[int, int]:
    options = [(a, b) for a in range(len(candidates)) for b in range(len(candidates)) if a != b]
    return max(options, key=lambda option: rises[0, option[0]] * rises[1, option[1]])


def _side(channels: tuple[str, ...], candidates: list[tuple[str, ...]]) -> tuple[bool, int]:
    """Sorts the left hand first: by its name if that tells, else by the order of the channels."""
    right = re.search(r"(?i)right|(?<![a-z])r(?![a-z])", channels[0])
    return bool(right), candidates.index(channels)


def _blocks(shown: list[str]) -> dict[str, str]:
    """Join codes that follow each other more often than mixing all of them would give."""
    counts = Counter(shown)
    if len(shown) < 10 * len(counts):
        return {}
    together = Counter(map(frozenset, pairwise(shown)))
    sets = {code: {code} for code in counts}
    for first, second in combinations(counts, 2):
        expected = 2 * counts[first] * counts[second] / len(shown)
        if together[frozenset((first, second))] > max(expected, 2):
            joined = sets[first] | sets[second]
            sets |= dict.fromkeys(joined, joined)
    groups = list(dict.fromkeys(frozenset(sets[code]) for code in sorted(counts)))
    group_of = {code: index for index, group in enumerate(groups) for code in group}
    switches = sum(group_of[a] != group_of[b] for a, b in pairwise(shown))
    if not 1 < len(groups) <= 8 or switches > len(shown) / 15:
        return {}
    return {code: "ABCDEFGH"[index] for code, index in group_of.items()}
