"""Each hand's bipolar EMG, and what is wrong with its electrodes."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from emgdecomp.errors import InputError
from emgdecomp.recordings import bids
from emgdecomp.recordings.recording import Recording, Stretch

_BLOCK_S = 0.05
_CLIPPED_BLOCKS = 5
_ZERO = 0.02
"""An electrode that stays below this share of its partner's usual swing has been set to zero."""


@dataclass
class Muscle:
    """One hand's signal in microvolts, unfiltered."""

    signal: np.ndarray
    dead: list[Stretch] = field(default_factory=list)
    """Where an electrode is flat, stuck at its limit or without values."""
    clipped: list[Stretch] = field(default_factory=list)
    """Where an electrode touches its limit."""
    notes: list[str] = field(default_factory=list)


def emg_rate(recording: Recording, channels: Mapping[str, Sequence[str]]) -> float:
    rates = {
        name: recording.rate(recording.find(name)) for pair in channels.values() for name in pair
    }
    listed = ", ".join(f"{name} at {rate:g} Hz" for name, rate in rates.items())
    if len(set(rates.values())) > 1:
        raise InputError(
            f"{recording.name} has {listed}. EMG channels need one rate. "
            "Check 'emg' in the study file, or export the recording again."
        )
    return next(iter(rates.values()))


def read_span(recording: Recording, channels: Sequence[str], start: int, stop: int) -> np.ndarray:
    """One channel or the difference of two, holding the first and last values beyond the ends."""
    names = [recording.find(name) for name in channels]
    length = recording.length(names[0])
    inside = np.clip(np.arange(start, stop), 0, length - 1)
    signal = _bipolar(recording.read(names, int(inside[0]), int(inside[-1]) + 1))
    return np.nan_to_num(signal[inside - inside[0]])


def read_muscles(
    recording: Recording, channels: Mapping[str, Sequence[str]], triggers: str | None = None
) -> tuple[dict[str, Muscle], str]:
    """Read the EMG channels, and no others, in one pass; with a fingerprint of all their samples.

    The fingerprint is the same whatever the file's path or header, and whichever hand is which.
    `triggers` is the study's trigger channel, which the recording takes in during the same pass.
    """
    rate = emg_rate(recording, channels)
    names = [recording.find(name) for pair in channels.values() for name in pair]
    names = list(dict.fromkeys(names))
    rows = {hand: [names.index(recording.find(n)) for n in pair] for hand, pair in channels.items()}
    block = max(round(_BLOCK_S * rate), 2)
    _note_marks(recording, names)
    muscles = {hand: Muscle(np.empty(recording.length(names[0]), np.float32)) for hand in channels}
    lows, highs, sums = [], [], [0] * len(names)
    for span, electrodes in recording.scan(names, block, recording.trigger_channels(triggers)):
        sums = [zlib.crc32(row, so_far) for row, so_far in zip(electrodes, sums, strict=True)]
        edges = np.arange(0, electrodes.shape[1], block)
        lows.append(np.minimum.reduceat(electrodes, edges, axis=1))
        highs.append(np.maximum.reduceat(electrodes, edges, axis=1))
        for hand, muscle in muscles.items():
            muscle.signal[span] = _bipolar([electrodes[row] for row in rows[hand]])
    low, high = np.hstack(lows), np.hstack(highs)
    for hand, muscle in muscles.items():
        own = rows[hand]
        for row, partner in zip(own, reversed(own), strict=True):
            resting = np.median(np.nan_to_num(high[partner] - low[partner]))
            if row != partner and np.abs([low[row], high[row]]).max() < _ZERO * resting:
                muscle.notes.append(f"has {names[row]} flat at zero; it is taken for the reference")
            else:
                _inspect(muscle, names[row], low[row], high[row], block / rate)
        if np.isnan(low[own]).any():
            np.nan_to_num(muscle.signal, copy=False)
        if not muscle.dead and muscle.signal.min() == muscle.signal.max():
            pair = " minus ".join(names[row] for row in own)
            muscle.dead.append(Stretch(0, np.inf, f"{pair} is flat"))
    return muscles, "".join(
        f"{checksum:08x}" for _, checksum in sorted(zip(names, sums, strict=True))
    )


def _note_marks(recording: Recording, names: list[str]) -> None:
    """Tell what the file says against its EMG channels."""
    bad = {*recording.raw.info["bads"], *bids.bad_channels(Path(recording.name))}
    if marked := [name for name in names if name in bad]:
        recording.notes.append(
            f"has {', '.join(marked)} marked as bad. Look at the signal in review, and if it is "
            "unusable, list the participant in 'exclusions.participants'"
        )
    units = {name: unit for name in names if (unit := recording.unknown_unit(name)) is not None}
    if units:
        stated = ", ".join(dict.fromkeys(map(repr, units.values())))
        recording.notes.append(
            f"has {', '.join(units)} in the unknown unit {stated}, so sizes may not be in "
            "microvolts. Onsets do not depend on the unit"
        )


def _bipolar(electrodes: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    return electrodes[0] - electrodes[1] if len(electrodes) == 2 else electrodes[0]


def _inspect(muscle: Muscle, name: str, low: np.ndarray, high: np.ndarray, seconds: float) -> None:
    """Judge an electrode by its lowest and highest value in each block of `seconds`."""
    still = ~(high > low)
    # A quiet signal on a coarse converter can hold one value for a block, but hardly for two.
    dead = (still & (np.roll(still, 1) | np.roll(still, -1))) | np.isnan(low)
    muscle.dead += _stretches(dead, seconds, f"{name} is flat or saturated")
    for extremes in (high, -low):
        # A free signal reaches its extreme once. One that meets a limit reaches it again and again.
        at_limit = (extremes == np.fmax.reduce(extremes)) & ~dead
        if at_limit.sum() >= _CLIPPED_BLOCKS:
            muscle.clipped += _stretches(at_limit, seconds, f"{name} is saturated")


def _stretches(blocks: np.ndarray, seconds: float, reason: str) -> list[Stretch]:
    edges = np.flatnonzero(np.diff(blocks, prepend=False, append=False)) * seconds
    return [Stretch(start, stop, reason) for start, stop in edges.reshape(-1, 2).tolist()]
