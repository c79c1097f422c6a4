"""Trigger codes, and BioSemi's flags, from the steps of a trigger channel."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from emgdecomp.recordings.recording import PAUSED, Steps, Stretch

_NEW_EPOCH, _CMS_IN_RANGE, _BATTERY_LOW, _MK2 = 1 << 16, 1 << 20, 1 << 22, 1 << 23
_SETTLING_S = 0.0005
_PULSE_S = 0.1


def flagged(steps: Steps) -> tuple[list[Stretch], list[str]]:
    """Pauses and stretches with the common-mode electrode out of range; and notes on the rest."""
    stretches = [Stretch(at, at, PAUSED) for at, _ in _while(steps, _NEW_EPOCH, True) if at > 0]
    notes = []
    if (steps.values & _CMS_IN_RANGE).any():
        lost = _while(steps, _CMS_IN_RANGE, False)
        stretches += [Stretch(start, stop, "CMS out of range") for start, stop in lost]
    elif (steps.values & _MK2).all():
        notes.append("says that CMS was never in range. Look at its signals before you trust them")
    if low := _while(steps, _BATTERY_LOW, True):
        notes.append(f"reports a low battery from {low[0][0]:.0f} s")
    return stretches, notes


def decode(steps: Steps, stimuli: Collection[int], responses: Collection[int]) -> pd.DataFrame:
    """One row per trigger: `time`, `label`, and `hidden` if it may have come sooner, unseen."""
    codes = _merged(steps, steps.starts, steps.values & 0xFFFF)
    codes = _merged(codes, codes.starts, _without_rest(codes, {*stimuli, *responses}))
    codes = _settled(codes)
    values, durations = codes.values.tolist(), (codes.durations / codes.rate).tolist()
    answers = np.flatnonzero(np.isin(codes.values, list(responses)))
    pulsed = len(answers) > 0 and np.mean(codes.values[answers - 1] == 0) > 0.5
    shown = np.flatnonzero(np.isin(codes.values, list(stimuli)))
    held = len(shown) > 0 and np.isin(codes.values[shown - 1], list(responses)).mean() > 0.5

    rows = []
    up: tuple[int, ...] = ()  # The codes that together make the present value.
    for index, value in enumerate(values):
        before = values[index - 1] if index else 0
        interrupted = index > 1 and value == values[index - 2] and durations[index - 1] < _PULSE_S
        if value == 0 or value in up or (before and interrupted):
            up = (value,) if value else ()
            continue
        others = responses if before in stimuli else [*stimuli, *responses]
        added = [code for code in others if value in (before | code, before + code)]
        # Two codes at once can spell a stimulus; but held codes do follow each other directly.
        overlaps = before in stimuli and not held if value in stimuli else value not in responses
        overlaps &= before in stimuli or before in responses
        if overlaps and added:
            code, hidden, up = added[0], len(added) > 1, (before, added[0])
        else:
            hidden = bool(pulsed) and value in responses and before | value == before
            code, up = value, (value,)
        # A code that is up from the first sample began before the recording did.
        if index:
            rows.append((codes.starts[index] / codes.rate, str(code), hidden))
    return pd.DataFrame(rows, columns=["time", "label", "hidden"])


def _while(steps: Steps, flag: int, state: bool) -> list[tuple[float, float]]:
    spans = _merged(steps, steps.starts, (steps.values & flag > 0) == state)
    starts = spans.starts[spans.values]
    stops = starts + spans.durations[spans.values]
    return list(zip(starts / steps.rate, stops / steps.rate, strict=True))


def _merged(steps: Steps, starts: np.ndarray, values: np.ndarray) -> Steps:
    new = np.r_[True, values[1:] != values[:-1]]
    return Steps(starts[new], values[new], steps.length, steps.rate)


def _without_rest(codes: Steps, known: set[int]) -> np.ndarray:
    """The codes as they were sent, with 0 for rest, though unused lines idle high."""
    values = codes.values
    idle = int(np.bitwise_and.reduce(values))
    rest = int(np.bincount(values, codes.durations).argmax())
    readings = [values & ~(idle & 0xFF00), values, values & ~idle, values & 0xFF, values ^ rest]
    best = max(readings, key=lambda reading: len(known.intersection(np.unique(reading).tolist())))
    # Codes that are held until the next one leave no rest value.
    return best if best[values == rest][0] in known else np.where(values == rest, 0, best)


def _settled(codes: Steps) -> Steps:
    """Drop the values that lines pass through when they do not all switch in the same sample."""
    brief = codes.durations <= max(1, round(_SETTLING_S * codes.rate))
    values = codes.values.copy()
    lasting = ~brief & (values != 0)
    inner = np.flatnonzero(brief[1:-1] & (values[1:-1] != 0)) + 1
    passing = inner[
        (lasting[inner - 1] | lasting[inner + 1]) & (values[inner - 1] != values[inner + 1])
    ]
    values[passing] = values[passing + 1]
    return _merged(codes, codes.starts, values)
