"""Pair a recording's trials with another account of them, without ever being one off."""

from dataclasses import dataclass

import numpy as np

ABSENT, UNCERTAIN = -1, -2
_MAX_LAG_S = 0.15
_PROBE_TRIALS = 40
_FEWEST_PRACTICE_ROWS = 4


@dataclass(frozen=True)
class Account:
    """What is known of each trial: a key such as its code, and its response time or NaN."""

    keys: np.ndarray
    rts: np.ndarray

    def __len__(self) -> int:
        return len(self.keys)

    def reversed(self) -> "Account":
        return Account(self.keys[::-1], self.rts[::-1])

    def from_row(self, row: int) -> "Account":
        return Account(self.keys[row:], self.rts[row:])


class MisalignedError(Exception):
    """The accounts agree up to this trial and row, counted from 0, and no further."""

    def __init__(self, trial: int, row: int) -> None:
        super().__init__(trial, row)
        self.trial, self.row = trial, row


def align(trials: Account, rows: Account, tolerance: float) -> np.ndarray:
    """Each trial's row, or `ABSENT`, or `UNCERTAIN` where more than one fits.

    Either account may have trials that the other lacks, but not both. The shorter is matched to
    the longer as early as can be, then as late as can be; a pair is certain if the two agree.
    """
    swapped = len(trials) > len(rows)
    short, long = (rows, trials) if swapped else (trials, rows)
    if len(short) == 0:
        raise MisalignedError(0, 0)
    offset, lag = _likeliest_start(short, long)
    long = Account(long.keys, long.rts - lag)
    # A time that only one account has is a late response or a lost trigger; try first without.
    for lenient in (False, True):
        early = _earliest(short, long, tolerance, lenient)
        if early is not None:
            late = _earliest(short.reversed(), long.reversed(), tolerance, lenient)
            assert late is not None
            late = len(long) - 1 - late[::-1]
            if not swapped and late[0] > _FEWEST_PRACTICE_ROWS and _timed(short, long, late):
                # Those rows are practice, though one may resemble the first trial by chance.
                rest = long.from_row(late[0] - 1)
                again = _earliest(short, rest, tolerance, lenient)
                assert again is not None
                early = again + late[0] - 1
            break
    else:
        at = _first_disagreement(short, long, offset, tolerance)
        raise MisalignedError(*((at + offset, at) if swapped else (at, at + offset)))
    if not swapped:
        return np.where(early == late, early, UNCERTAIN)
    paired = np.full(len(trials), ABSENT)
    for row, (first, last) in enumerate(zip(early, late, strict=True)):
        paired[first : last + 1] = row if first == last else UNCERTAIN
    return paired


def _timed(short: Account, long: Account, rows: np.ndarray) -> bool:
    return bool(np.mean(~np.isnan(short.rts + long.rts[rows])) > 0.5)


def _likeliest_start(short: Account, long: Account) -> tuple[int, float]:
    """Where in `long` the other seems to begin, and by how much its clock lags."""
    count = min(len(short), _PROBE_TRIALS)
    starts = min(len(long) - count, len(long) - len(short) + 5 * _PROBE_TRIALS) + 1
    at = np.arange(starts)[:, None] + np.arange(count)
    lags = long.rts[at] - short.rts[:count]
    alike = long.keys[at] == short.keys[:count]
    steady = np.abs(np.diff(lags, axis=1)) < 0.02
    offset = int((alike.sum(axis=1) + steady.sum(axis=1)).argmax())
    known = lags[offset, 1:][steady[offset] & alike[offset, 1:]]
    lag = float(np.median(known)) if len(known) else 0.0
    return offset, lag if abs(lag) <= _MAX_LAG_S else 0.0


def _earliest(short: Account, long: Account, tolerance: float, lenient: bool) -> np.ndarray | None:
    rows = enumerate(zip(long.keys.tolist(), long.rts.tolist(), strict=True))
    found = []
    for key, rt in zip(short.keys.tolist(), short.rts.tolist(), strict=True):
        for row, (other_key, other_rt) in rows:
            unknown = (rt != rt) + (other_rt != other_rt)
            if key == other_key and (abs(rt - other_rt) <= tolerance or unknown >= 2 - lenient):
                found.append(row)
                break
        else:
            return None
    return np.array(found)


def _first_disagreement(short: Account, long: Account, offset: int, tolerance: float) -> int:
    count = min(len(short), len(long) - offset)
    span = slice(offset, offset + count)
    differs = short.keys[:count] != long.keys[span]
    differs |= np.abs(short.rts[:count] - long.rts[span]) > tolerance
    return int(differs.argmax()) if differs.any() else count - 1
