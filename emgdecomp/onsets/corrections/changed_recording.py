"""What a person may do about decisions made on a recording that has since changed."""

import math
from dataclasses import replace
from typing import Any

import pandas as pd

from emgdecomp.errors import InputError
from emgdecomp.onsets.corrections.in_force import Channels, Corrections, rows, transpose
from emgdecomp.onsets.corrections.log import Decision, Release, append, new_id, writing

SAME_RT = 0.003
"""Seconds: a sample and a half at 512 Hz, which resampling can move a trigger by."""


def set_aside(
    log: Corrections, participant: str, events: pd.DataFrame, channels: Channels, who: str
) -> int:
    """Go on without the stranded decisions, until their recording is back. Returns how many."""
    with writing(log.folder):
        log.refresh()
        stranded = [
            decision
            for opinion in log.opinions
            for decision in log.place(participant, events, channels, opinion).stranded
        ]
        _settle(log, participant, who, stranded, [])
    return len(stranded)


def carry_over(
    log: Corrections, participant: str, events: pd.DataFrame, channels: Channels, who: str
) -> int:
    """Copy stranded decisions to the trials that match them now. Returns how many."""
    by_number = {event.trial: event for event in rows(events)}
    by_trigger = {(event.recording, event.trigger): event for event in by_number.values()}
    with writing(log.folder):
        log.refresh()
        stranded, matched, copies = 0, [], []
        for opinion in log.opinions:
            placed = log.place(participant, events, channels, opinion)
            stranded += len(placed.stranded)
            for decision in placed.stranded:
                anchor = decision.recording, decision.trigger
                event = by_trigger.get(anchor) or by_number.get(decision.trial)
                if not event or not (moved := _on_same_trial(decision, event, channels)):
                    continue
                matched.append(decision)
                since = placed.current.get(event.trial)
                if not since or since.when < decision.when:
                    earlier = log.latest(participant, event, events, opinion)
                    copies.append(_copy(moved, event, earlier, who))
        if 2 * len(matched) < stranded:
            raise InputError(
                f"Only {len(matched)} of the {stranded} reviewed trials of {participant} have the "
                "same number and reaction time in the present recording, so nothing was carried "
                f"over. Put the earlier recording back, or use --set-aside {participant}."
            )
        _settle(log, participant, who, matched, copies)
    return len(matched)


def _on_same_trial(decision: Decision, event: Any, channels: Channels) -> Decision | None:
    """The decision in the event's terms, provided that both have the same reaction time."""
    moved = transpose(decision, event, channels)
    if not moved and decision.channels.keys() == channels.keys():
        moved = transpose(replace(decision, channels=dict(channels)), event, channels)
    if not moved:
        return None
    same = math.isnan(event.rt) if moved.rt is None else abs(moved.rt - event.rt) <= SAME_RT
    return moved if same else None


def _copy(decision: Decision, event: Any, earlier: list[Decision], who: str) -> Decision:
    return replace(
        decision,
        id=new_id(),
        action=f"carried over by {who}",
        trial=event.trial,
        recording=event.recording,
        trigger=event.trigger,
        replaces=tuple(other.id for other in earlier),
    )


def _settle(
    log: Corrections, participant: str, who: str, released: list[Decision], copies: list[Decision]
) -> None:
    if released:
        ids = tuple(decision.id for decision in released)
        release = Release(who=who, participant=participant, decisions=ids)
        append(log.folder, who, [*copies, release])
        log.refresh()
