"""What a person may do about decisions made on a recording that has since changed."""

import math
from typing import Any

import pandas as pd

from emgdecomp.errors import InputError
from emgdecomp.onsets.corrections import Channels, Corrections, rows, transpose
from emgdecomp.onsets.corrections_log import Decision, append, writing

SAME_RT = 0.003
"""Seconds: a sample and a half at 512 Hz, which resampling can move a trigger by."""


def set_aside(
    log: Corrections, participant: str, events: pd.DataFrame, channels: Channels, who: str
) -> int:
    """Withdraw the stranded decisions, whose lines stay in the log. Returns how many."""
    with writing(log.folder):
        log.refresh()
        withdrawn = [
            _withdrawn(log, decision, f"set aside by {who}")
            for opinion in log.opinions
            for decision in log.place(participant, events, channels, opinion).stranded
        ]
        _store(log, who, withdrawn)
    return len(withdrawn)


def carry_over(
    log: Corrections, participant: str, events: pd.DataFrame, channels: Channels, who: str
) -> int:
    """Move stranded decisions to the trials that match them now. Returns how many."""
    action = f"carried over by {who}"
    by_number = {event.trial: event for event in rows(events)}
    by_trigger = {(event.recording, event.trigger): event for event in by_number.values()}
    with writing(log.folder):
        log.refresh()
        entries, stranded, matched = [], 0, 0
        for opinion in log.opinions:
            placed = log.place(participant, events, channels, opinion)
            stranded += len(placed.stranded)
            for decision in placed.stranded:
                in_place = by_trigger.get((decision.recording, decision.trigger))
                event = in_place or by_number.get(decision.trial)
                moved = event and _on_same_trial(decision, event, channels)
                if not event or not moved:
                    continue
                matched += 1
                if event.trial not in placed.current:  # A review of the new recording stands.
                    now = {"recording": event.recording, "trigger": event.trigger}
                    entries.append(_successor(log, moved, action, trial=event.trial, **now))
                if not in_place:
                    entries.append(_withdrawn(log, decision, action))
        if 2 * matched < stranded:
            raise InputError(
                f"Only {matched} of the {stranded} reviewed trials of {participant} have the same "
                "number and reaction time in the present recording, so nothing was carried over. "
                f"Put the earlier recording back, or use --set-aside {participant}."
            )
        _store(log, who, entries)
    return matched


def _on_same_trial(decision: Decision, event: Any, channels: Channels) -> Decision | None:
    """The decision in the event's terms, provided that both have the same reaction time."""
    moved = transpose(decision, event, channels)
    if not moved and decision.channels.keys() == channels.keys():
        renamed = {hand: tuple(names) for hand, names in channels.items()}
        moved = transpose(decision.model_copy(update={"channels": renamed}), event, channels)
    if not moved:
        return None
    same = math.isnan(event.rt) if moved.rt is None else abs(moved.rt - event.rt) <= SAME_RT
    return moved if same else None


def _withdrawn(log: Corrections, decision: Decision, action: str) -> Decision:
    cleared = {"status": "unreviewed", "reason": "", "bursts": decision.automatic}
    return _successor(log, decision, action, **cleared)


def _successor(log: Corrections, decision: Decision, action: str, **changes: Any) -> Decision:
    fields = decision.model_dump(exclude={"id", "when", "replaces"})
    fields.update(changes, action=action)
    anchor = fields["recording"], fields["trigger"]
    earlier = log.latest(decision.participant, anchor, decision.opinion)
    return Decision(**fields, replaces=tuple(other.id for other in earlier))


def _store(log: Corrections, who: str, entries: list[Decision]) -> None:
    if entries:
        append(log.folder, who, entries)
        log.refresh()
