"""Which of people's decisions are in force, and what they make of the automatic marks.

A decision belongs to a trigger's sample in a recording known by its content, and each burst to
its channels. So it outlives renumbered trials, renamed hands, moved files and a new screen delay.
If the trigger is later read a little elsewhere, the marks keep their place in the signal.
"""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic_core import to_json

from emgdecomp.errors import InputError
from emgdecomp.onsets.corrections.log import (
    MAIN,
    Blinding,
    Burst,
    Decision,
    Line,
    LogFile,
    Release,
    log_files,
    person_key,
)
from emgdecomp.progress import notice

type Anchor = tuple[str, int]
"""A recording's fingerprint and the sample of a stimulus trigger in it."""
type Trials = dict[Anchor, dict[Path, Decision]]
"""The last decision on each trial in each file."""
type Channels = Mapping[str, tuple[str, ...]]
"""The EMG channels of each hand."""

TRIGGER_SHIFT = 0.2
"""Seconds by which another source of triggers, such as corrected events, can move a stimulus."""


@dataclass(frozen=True)
class Reviewed:
    bursts: pd.DataFrame
    """trial, hand, onset, offset, size"""
    trials: pd.DataFrame
    """One row per stimulus: trial, reviewed, changed, reviewer, rejected (the reason, or empty)."""


@dataclass(frozen=True)
class Placed:
    """One participant's decisions, set against the recording as it is now."""

    current: dict[int, Decision]
    """By today's trial number, with today's names of hands and today's stimulus times."""
    stranded: list[Decision]
    """Made on a recording or on channels that the participant no longer has."""


class Corrections:
    """The latest decisions in a `corrections/` folder, which need not exist yet."""

    def __init__(self, folder: Path, participants: Collection[str]) -> None:
        self.folder = folder
        self._participants = set(participants)
        self._forget()
        self.refresh()

    def _forget(self) -> None:
        self.blindings: list[Blinding] = []
        self.ids: set[str] = set()
        self._spellings: dict[str, str] = {}
        self._files: dict[Path, LogFile] = {}
        self._replaced: set[str] = set()
        self._released: set[str] = set()
        # By opinion, then by participant.
        self._last: dict[str, dict[str, Trials]] = defaultdict(lambda: defaultdict(dict))

    def refresh(self) -> None:
        """Take in whatever has been written since, by this process or another."""
        paths = log_files(self.folder)
        if self._files.keys() - paths:
            self._forget()
        for path in paths:
            try:
                entries = self._files.setdefault(path, LogFile(path)).news()
            except OSError as error:
                raise InputError(f"Cannot read {path}: {error.strerror}. Check it.") from None
            if entries is None:
                self._forget()
                return self.refresh()
            for entry in entries:
                self._take(entry, path)

    def _take(self, entry: Line, path: Path) -> None:
        self._spellings.setdefault(person_key(entry.who), entry.who)
        match entry:
            case Decision():
                trials = self._last[entry.opinion][entry.participant]
                trials.setdefault((entry.recording, entry.trigger), {})[path] = entry
                self.ids.add(entry.id)
                self._replaced.update(entry.replaces)
            case Release():
                self._released.update(entry.decisions)
            case Blinding():
                self.blindings.append(entry)

    @property
    def opinions(self) -> list[str]:
        return sorted(opinion for opinion, marked in self._last.items() if any(marked.values()))

    def spelling(self, name: str) -> str:
        """A person's name as the log first has it."""
        return self._spellings.get(person_key(name), name)

    def highest_lot(self) -> float:
        """How far the random sample has been drawn, in the marks that `run` uses."""
        drawn = (
            decision.lot or 0
            for trials in self._last[MAIN].values()
            for by_file in trials.values()
            for decision in by_file.values()
            if decision.status != "unreviewed" and decision.id not in self._replaced
        )
        return max(drawn, default=0)

    def latest(
        self, participant: str, event: Any, events: pd.DataFrame, opinion: str = MAIN
    ) -> list[Decision]:
        """The decisions on one of `events` that nothing replaces, the one in force last.

        There are several only after copies of the folder were edited apart and then merged.
        """
        tables = self._tables(participant, opinion)
        moved = _moved_anchors(set().union(*tables), events)
        anchor = event.recording, event.trigger
        return self._standing(tables, anchor, *(old for old in moved if moved[old] == anchor))

    def _tables(self, participant: str, opinion: str) -> list[Trials]:
        """A name that left the study may be this participant's old one: the recording tells."""
        return [
            trials
            for name, trials in self._last[opinion].items()
            if name == participant or name not in self._participants
        ]

    def _standing(self, tables: list[Trials], *anchors: Anchor) -> list[Decision]:
        found = {
            decision.id: decision
            for trials in tables
            for anchor in anchors
            for decision in trials.get(anchor, {}).values()
            if decision.id not in self._replaced
        }
        return sorted(found.values(), key=attrgetter("when", "id"))

    def _decided(self, participant: str, opinion: str) -> list[list[Decision]]:
        tables = self._tables(participant, opinion)
        decided = (self._standing(tables, anchor) for anchor in sorted(set().union(*tables)))
        return [found for found in decided if found and found[-1].status != "unreviewed"]

    def digest(self, participant: str) -> str:
        """Changes when, and only when, something that `run` reads does."""
        read = attrgetter(
            *("who", "status", "reason", "bursts", "automatic"),
            *("delay", "channels", "recording", "trigger", "chosen_by", "lot"),
        )
        in_force = (found[-1] for found in self._decided(participant, MAIN))
        content = [(read(decision), decision.id in self._released) for decision in in_force]
        return hashlib.sha256(to_json(content)).hexdigest()

    def place(
        self, participant: str, events: pd.DataFrame, channels: Channels, opinion: str = MAIN
    ) -> Placed:
        decided = self._decided(participant, opinion)
        trials = {(each.recording, each.trigger): each for each in rows(events)} if decided else {}
        recordings = {recording for recording, _ in trials}
        placed = Placed({}, [])
        in_force = sorted((found[-1] for found in decided), key=attrgetter("when", "id"))
        moved = _moved_anchors({(each.recording, each.trigger) for each in in_force}, events)
        for decision in in_force:
            anchor = decision.recording, decision.trigger
            event = trials.get(moved.get(anchor, anchor))
            current = event and transpose(decision, event, channels)
            if event and current:
                placed.current[event.trial] = current
            elif decision.id not in self._released and (
                event
                or (decision.participant == participant and decision.recording not in recordings)
            ):
                placed.stranded.append(decision)
        return placed

    def apply(
        self, participant: str, events: pd.DataFrame, bursts: pd.DataFrame, channels: Channels
    ) -> Reviewed:
        """A reviewed trial keeps the marks that its reviewer saw, whatever is detected later."""
        placed = self.place(participant, events, channels)
        if placed.stranded:
            raise InputError(
                f"{self.folder.name}/: {explain_stranded(participant, placed.stranded)}"
            )
        self._tell_of_rivals(participant)
        marked = [
            (trial, burst.hand, burst.onset, burst.offset, burst.size)
            for trial, decision in placed.current.items()
            for burst in decision.bursts
        ]
        corrected = bursts[~bursts["trial"].isin(placed.current)]
        if marked:
            added = pd.DataFrame(marked, columns=["trial", "hand", "onset", "offset", "size"])
            corrected = pd.concat([corrected, added.astype({"offset": float, "size": float})])
        decisions = [placed.current.get(trial) for trial in events["trial"]]
        trials = {
            "trial": events["trial"].to_numpy(),
            "reviewed": [d is not None for d in decisions],
            "changed": [d is not None and d.changed for d in decisions],
            "reviewer": [self.spelling(d.who) if d else "" for d in decisions],
            "rejected": [d.reason if d and d.status == "rejected" else "" for d in decisions],
        }
        return Reviewed(
            corrected.sort_values(["trial", "onset"], ignore_index=True), pd.DataFrame(trials)
        )

    def _tell_of_rivals(self, participant: str) -> None:
        contested = [
            found[-1].trial
            for found in self._decided(participant, MAIN)
            if len({(decision.status, decision.bursts) for decision in found}) > 1
        ]
        if contested:
            notice(
                f"{participant}: trials {_few(contested)} were marked differently in separate "
                f"copies of {self.folder.name}/. The later marks count. Accept them in "
                "`emgdecomp review` to settle it."
            )


def read_corrections(folder: Path, participants: Collection[str]) -> Corrections:
    return Corrections(folder, participants)


def rows(frame: pd.DataFrame) -> list[Any]:
    return list(frame.itertuples(index=False))


def _moved_anchors(stored: set[Anchor], events: pd.DataFrame) -> dict[Anchor, Anchor]:
    """For each stored trigger that is no stimulus now, the trial that it lies near or within."""
    moved = {}
    for recording, trigger in stored.difference(
        zip(events["recording"].tolist(), events["trigger"].tolist(), strict=True)
    ):
        own = events[events["recording"] == recording]
        since = (trigger - own["trigger"]) / own["rate"]
        near = since[(since.abs() <= TRIGGER_SHIFT) | ((since > 0) & (since < own["rt"]))]
        if len(near):
            moved[recording, trigger] = recording, int(own["trigger"][near.abs().idxmin()])
    return moved


def delay_of(event: Any) -> float:
    return (event.sample - event.trigger) / event.rate


def transpose(decision: Decision, event: Any, channels: Channels) -> Decision | None:
    """The same marks in today's terms; None if they were made on other channels."""
    shift = decision.delay - delay_of(event)
    if decision.recording == event.recording and decision.trigger != event.trigger:
        shift += (decision.trigger - event.trigger) / event.rate
        decision = replace(decision, trigger=event.trigger)
    if not shift and decision.channels == channels:
        return decision
    hand_of = {frozenset(names): hand for hand, names in channels.items()}
    hands = {hand: hand_of.get(frozenset(names)) for hand, names in decision.channels.items()}
    if set(hands.values()) != set(channels):
        return None

    def moved(bursts: Iterable[Burst]) -> tuple[Burst, ...]:
        return tuple(
            Burst(
                hand=hands.get(burst.hand) or burst.hand,
                onset=burst.onset + shift,
                offset=None if burst.offset is None else burst.offset + shift,
                size=burst.size,
            )
            for burst in bursts
        )

    return replace(
        decision,
        bursts=moved(decision.bursts),
        automatic=moved(decision.automatic),
        rt=None if decision.rt is None else decision.rt + shift,
        delay=delay_of(event),
        channels=dict(channels),
    )


def explain_stranded(participant: str, stranded: Sequence[Decision]) -> str:
    return (
        f"the recording or EMG channels of {participant} changed after trials "
        f"{_few(decision.trial for decision in stranded)} were reviewed, so those decisions were "
        "not applied. Put the earlier recording back; or, if it is the same signal saved again, "
        f"run `emgdecomp corrections STUDY --carry-over {participant}`; or review afresh after "
        f"`emgdecomp corrections STUDY --set-aside {participant}`."
    )


def _few(trials: Iterable[int]) -> str:
    numbers = sorted(trials)
    more = f" and {len(numbers) - 5} more" if len(numbers) > 5 else ""
    return ", ".join(map(str, numbers[:5])) + more
