"""Which triggers begin a trial, judged by the pace of the trials around them."""

from collections import Counter
from functools import reduce
from operator import or_

import numpy as np
import pandas as pd

from emgdecomp.recordings.triggers import NUMBERED_CODE, Codebook, counted, numbered_codes

_LATEST_REPEAT_S = 1.0
_FEWEST_ANSWERED = 3


def one_trigger_per_stimulus(
    triggers: pd.DataFrame, book: Codebook
) -> tuple[pd.DataFrame, list[str]]:
    """The triggers without repeats, with `unknown` set on stimuli of unknown code; and notes."""
    kept = _without_repeats(triggers, book)
    unknown = _unknown_stimuli(kept, book)
    notes = []
    if repeats := len(triggers) - len(kept):
        other = "last" if book.repeated == "first" else "first"
        notes.append(
            f"repeats a stimulus code within a trial {repeats} times. The {book.repeated} one is "
            f'taken for the stimulus. If it is the {other}, set stimuli.repeated = "{other}"'
        )
    if unknown.any():
        notes.append(
            f"has responses to {counted(Counter(kept['code'][unknown]))}, which are counted as "
            "trials and excluded. Add these codes to 'stimuli.codes' or, if they are no trials, "
            "to 'stimuli.ignore'"
        )
    return kept.assign(unknown=unknown), notes


def _answered(triggers: pd.DataFrame, book: Codebook) -> tuple[np.ndarray, np.ndarray]:
    """When each stimulus came that a response follows directly, and how long that took."""
    hands = book.responses or {}
    known = triggers[triggers["code"].isin([*book.stimuli, *hands])]
    is_response, times = known["code"].isin(hands).to_numpy(), known["time"].to_numpy()
    followed = ~is_response[:-1] & is_response[1:]
    return times[:-1][followed], np.diff(times)[followed]


def _soonest_trial(
    triggers: pd.DataFrame, shown: pd.DataFrame, book: Codebook
) -> tuple[float, float]:
    """Seconds after a stimulus within which no trial begins: if unanswered, and if answered."""
    times, codes = shown["time"].to_numpy(), shown["code"].to_numpy()
    changes = np.flatnonzero(codes[1:] != codes[:-1]) + 1
    answered, _ = _answered(triggers, book)
    shortest = np.inf
    if len(changes) >= max(_FEWEST_ANSWERED, len(shown) / 7):
        # From one new code to the next is at least a whole trial, whatever is repeated between.
        length = np.quantile(np.diff(times[changes]), 0.1)
        gaps = times[changes] - times[changes - 1]
        shortest = gaps[gaps > length / 4].min(initial=np.inf)
    elif len(answered) >= _FEWEST_ANSWERED:
        length = np.quantile(np.diff(answered), 0.1)
    else:
        length = np.quantile(np.diff(times), 0.75) / 2
    soonest = min(0.75 * length, _LATEST_REPEAT_S)
    return soonest, min(soonest, 0.95 * shortest)


def _without_repeats(triggers: pd.DataFrame, book: Codebook) -> pd.DataFrame:
    """A stimulus code that comes too soon to begin a trial repeats the last, or contradicts it."""
    shown = triggers[triggers["code"].isin(book.stimuli)]
    if len(shown) < 2:
        return triggers
    soonest, soonest_after_response = _soonest_trial(triggers, shown, book)
    responses = triggers["code"].isin(book.responses or {}).cumsum()[shown.index].tolist()
    rows, times, codes = shown.index.tolist(), shown["time"].tolist(), shown["code"].tolist()
    repeats, unclear, first = [], [], 0
    for at in range(1, len(rows)):
        waiting = responses[at] == responses[first]
        if times[at] - times[first] >= (soonest if waiting else soonest_after_response):
            first = at
        elif codes[at] != codes[first]:
            unclear += [rows[first], rows[at]] * waiting
            first = at
        else:
            repeats.append(rows[at - 1] if book.repeated == "last" and waiting else rows[at])
    hidden = triggers["hidden"] | triggers.index.isin(unclear)
    return triggers.assign(hidden=hidden).drop(repeats).reset_index(drop=True)


def _unknown_stimuli(triggers: pd.DataFrame, book: Codebook) -> np.ndarray:
    """Unknown codes that responses follow as they follow a stimulus, more often than not.

    Before a run's first known stimulus they are practice, unless they look like a damaged code.
    """
    unknown = np.zeros(len(triggers), bool)
    answered, rts = _answered(triggers, book)
    if len(answered) < _FEWEST_ANSWERED:
        return unknown
    hands, known = book.responses or {}, book.known
    times, codes = triggers["time"].tolist(), triggers["code"].tolist()
    trial_length = np.quantile(np.diff(answered), 0.25)
    fastest, slowest = rts.min() / 2, 2 * np.quantile(rts, 0.95)
    # The unknown codes that came while no trial was under way, and those before each response.
    free: list[int] = []
    before_responses, busy_until, since = [], -np.inf, 0
    for at, (time, code) in enumerate(zip(times, codes, strict=True)):
        if code in hands:
            before_responses.append(
                [row for row in free[since:] if fastest <= time - times[row] <= slowest]
            )
        if code in known:
            busy_until, since = -np.inf if code in hands else time + trial_length, len(free)
        elif time >= busy_until and NUMBERED_CODE.fullmatch(code):
            free.append(at)
    totals = Counter(codes)
    followed = Counter(codes[row] for rows in before_responses for row in rows)
    usually = {code for code, count in followed.items() if 2 * count > totals[code]}
    likely = ([codes[row] for row in rows if codes[row] in usually] for rows in before_responses)
    stimuli = {found[-1] for found in likely if found}
    start = triggers["time"][triggers["code"].isin(book.stimuli)].iloc[0]
    amid = {codes[row] for row in free if times[row] > start}
    stimuli = {code for code in stimuli if code in amid or _is_damaged(code, book)}
    unknown[[row for row in free if codes[row] in stimuli]] = True
    return unknown


def _is_damaged(code: str, book: Codebook) -> bool:
    """Whether it differs from a stimulus code in one line, or only in lines that no code uses."""
    used = reduce(or_, numbered_codes(book.known), 0)
    return code.isdecimal() and any(
        ((int(code) ^ stimulus) & used).bit_count() <= 1
        for stimulus in numbered_codes(book.stimuli)
    )
