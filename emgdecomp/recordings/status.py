"""Trigger codes, and BioSemi's flags, from the steps of a trigger channel."""

from collections.abc import Collection
from functools import reduce
from operator import or_

import numpy as np
import pandas as pd

from emgdecomp.recordings.recording import PAUSED, Steps, Stretch

_NEW_EPOCH, _CMS_IN_RANGE, _BATTERY_LOW, _MK2 = 1 << 16, 1 << 20, 1 << 22, 1 << 23
MAX_CHANGES = 500_000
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


def decode(
    steps: Steps, stimuli: Collection[int], responses: Collection[int]
) -> pd.DataFrame | None:
    """One row per trigger: `time`, `label`, and `hidden` if it may be another or have come sooner.

    None if the channel changes too often to hold codes.
    """
    known = {*stimuli, *responses}
    codes = _without_other_devices(steps.with_values(steps.values & 0xFFFF), known)
    if len(codes.starts) > MAX_CHANGES:
        return None
    codes = _settled(codes.with_values(_without_rest(codes, known)))
    values, durations = codes.values.tolist(), (codes.durations / codes.rate).tolist()
    held = _mostly_after(codes, stimuli, responses)
    pulsed = {
        code for kind in (stimuli, responses) if _mostly_after(codes, kind, [0]) for code in kind
    }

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
        after = values[index + 1] if index + 1 < len(values) else 0
        other, covered = _under_another_code(before, value, after, known, pulsed)
        if overlaps and added:
            code, hidden, up = added[0], len(added) > 1, (before, added[0])
        elif covered:
            code, hidden, up = covered[0], len(covered) > 1, (other, covered[0])
        else:
            hidden = value in pulsed and before | value == before
            code, up = value, (value,)
        # A code that is up from the first sample began before the recording did.
        if index:
            rows.append((codes.starts[index] / codes.rate, str(code), hidden))
    return pd.DataFrame(rows, columns=["time", "label", "hidden"])


def _mostly_after(codes: Steps, these: Collection[int], those: Collection[int]) -> bool:
    at = np.flatnonzero(np.isin(codes.values, list(these)))
    return len(at) > 0 and bool(np.isin(codes.values[at - 1], list(those)).mean() > 0.5)


def _under_another_code(
    before: int, value: int, after: int, known: set[int], pulsed: set[int]
) -> tuple[int, list[int]]:
    """Another device's value that outlasts a pulse at either end, and the codes that fit it."""
    other = before or after
    if other and other not in known:
        fitting = [code for code in sorted(pulsed) if code | other == value]
        if not before or after in (other, *fitting):
            return other, fitting if before or value not in known else []
    return other, []


def _while(steps: Steps, flag: int, state: bool) -> list[tuple[float, float]]:
    spans = steps.with_values((steps.values & flag > 0) == state)
    starts = spans.starts[spans.values]
    stops = starts + spans.durations[spans.values]
    return list(zip(starts / steps.rate, stops / steps.rate, strict=True))


def _commonest(steps: Steps) -> int:
    return int(np.bincount(steps.values, steps.durations).argmax())


def _settling(steps: Steps) -> int:
    return max(1, round(_SETTLING_S * steps.rate))


def _without_other_devices(codes: Steps, known: set[int]) -> Steps:
    """Clear the lines that belong to no code of the study and switch in their own time.

    A line that rises and falls together with the study's lines is part of some other code of the
    same program. Without it, a feedback code such as 129 would pass for the stimulus 1.
    """
    used = reduce(or_, known, 0)
    if used in known and _commonest(codes) & 0xFF == 0xFF:
        used |= 0xFF  # From a rest of 255, a code such as 254 shows only in the line that it lacks.
    own = codes.with_values(codes.values & used)
    switches = np.r_[own.starts[1:], np.inf]
    busy = own.values != _commonest(own)
    varying = int(np.bitwise_or.reduce(codes.values ^ codes.values[0]))
    foreign = 0
    for line in (1 << bit for bit in range(16) if known and varying & ~used & 1 << bit):
        level = codes.with_values(codes.values & line)
        idle = _commonest(level)
        active = level.values != idle
        ends = np.array([level.starts, level.starts + level.durations])[:, active]
        nearest = np.searchsorted(switches, ends - _settling(codes))
        together = (switches[nearest] <= ends + _settling(codes)).all(axis=0)
        together &= nearest[0] < nearest[1]
        first, last = (np.searchsorted(own.starts, at, "right") - 1 for at in ends - [[0], [1]])
        apart = (busy[first] | (last > first)) & ~together
        if apart.sum() > together.sum() or (idle and not together.any()):
            foreign |= line
    return codes.with_values(codes.values & ~foreign)


def _without_rest(codes: Steps, known: set[int]) -> np.ndarray:
    """The codes as they were sent, with 0 for rest, though unused lines idle high or strobe."""
    values = codes.values
    idle = int(np.bitwise_and.reduce(values))
    rest = _commonest(codes)
    strobe = int(np.bitwise_and.reduce(values[values != rest])) & ~reduce(or_, known, 0)
    readings = [values & ~(idle & 0xFF00), values, values & ~idle, values & 0xFF, values ^ rest]
    readings.append(values & ~strobe)
    best = max(readings, key=lambda reading: len(known.intersection(np.unique(reading).tolist())))
    # Codes that are held until the next one leave no rest value.
    return best if best[values == rest][0] in known else np.where(values == rest, 0, best)


def _settled(codes: Steps) -> Steps:
    """Drop the values that lines pass through when they do not all switch in the same sample."""
    brief = codes.durations <= _settling(codes)
    values = codes.values.copy()
    lasting = ~brief & (values != 0)
    inner = np.flatnonzero(brief[1:-1] & (values[1:-1] != 0)) + 1
    passing = inner[
        (lasting[inner - 1] | lasting[inner + 1]) & (values[inner - 1] != values[inner + 1])
    ]
    values[passing] = values[passing + 1]
    return codes.with_values(values)
