"""One reviewer's work on one study: what the page asks for, and what it saves."""

import math
import threading
import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from emgdecomp.errors import InputError
from emgdecomp.files import replacing
from emgdecomp.onsets.corrections.in_force import (
    Placed,
    delay_of,
    explain_stranded,
    read_corrections,
    transpose,
)
from emgdecomp.onsets.corrections.log import (
    MAIN,
    Blinding,
    Burst,
    Chooser,
    Decision,
    append,
    person_key,
    writing,
)
from emgdecomp.pipeline.cache.digests import digest
from emgdecomp.pipeline.cache.onsets import iter_onsets
from emgdecomp.pipeline.cache.results_folder import CACHE
from emgdecomp.pipeline.study.settings import Study
from emgdecomp.pipeline.study.sources import find_participants
from emgdecomp.progress import notice
from emgdecomp.review.messages import Edit, Mark, View
from emgdecomp.review.participant import Participant, known
from emgdecomp.review.stopping import Advice, advise, findings

LULL = 0.2
"""Stored marks arrive within this many seconds of each other. The page waits for all of those, so
that its first trial is the study's most doubtful, but not for marks that must still be detected."""


class ConflictError(Exception):
    """The trial was edited elsewhere after the page had fetched it."""

    def __init__(self, state: dict[str, Any]) -> None:
        super().__init__(f"{state['who'] or 'Someone'} changed it in another tab or window.")
        self.state = state


class NotReadYetError(Exception):
    """A page that outlived the last server asks for a participant whose turn is still to come."""


class ReviewState:
    def __init__(self, study: Study, out: Path, reviewer: str, independent: bool) -> None:
        if not study.recordings.files:
            raise InputError(
                "This study has markers but no recordings, so there is no signal to review. Add "
                "'recordings.files' to the study file."
            )
        self.loading = True
        self._blind = True
        self._study = study
        self._out = out
        self._opinion = person_key(reviewer) if independent else MAIN
        self._sources = find_participants(study)
        self._log = read_corrections(study.folder / "corrections", self._sources)
        self.reviewer = self._log.spelling(reviewer)
        self._log_lock = threading.Lock()
        self._view_lock = threading.Lock()
        role = [person_key(reviewer), independent]
        self._view_file = out / CACHE / "review" / f"{digest(role)}.json"
        self._identity = digest([role, study.folder.resolve()])
        """By which a page knows the same review again after a restart."""
        self._findings: dict[str, pd.DataFrame] = {}
        self._edits_in_findings = 0
        self._participants: dict[str, Participant] = {}
        self._last_arrival = -math.inf
        self._warnings: list[str] = []

    def load(self) -> None:
        """Read the participants one by one, for as long as `loading` is left set.

        Each can be reviewed as soon as it is there. If all fail, the fault is in the study.
        """
        failures = []
        try:
            for name, marks in iter_onsets(self._study, self._out):
                if not self.loading:
                    return
                if isinstance(marks, InputError):
                    failures.append(marks)
                    # The cause may quote stimulus codes, so it stays off the page.
                    self._warnings.append(f"{name} cannot be reviewed. The terminal says why.")
                    if len(failures) == len(self._sources):
                        raise failures[0]
                    notice(f"Participant {name} failed: {marks}")
                else:
                    self._admit(Participant(self._study, name, self._sources[name], marks))
        finally:
            self.loading = False

    def _admit(self, person: Participant) -> None:
        with self._log_lock:
            placed = self._place(person, self._opinion)
        if placed.stranded:
            notice(warning := f"Note that {explain_stranded(person.name, placed.stranded)}")
            self._warnings.append(warning)
        self._participants[person.name] = person
        self._last_arrival = time.monotonic()

    def _place(self, person: Participant, opinion: str) -> Placed:
        return self._log.place(person.name, person.marks.events, person.channels, opinion)

    def participant(self, name: str) -> Participant:
        if name not in self._participants:
            if self.loading and name in self._sources:
                raise NotReadYetError(f"The recording of {name} is still being read.")
            raise InputError(f"No participant {name} has been read.")
        return self._participants[name]

    def session(self) -> dict[str, Any]:
        while self.loading and time.monotonic() < self._last_arrival + LULL:
            time.sleep(LULL / 10)
        loading = self.loading  # Before the list, so that a finished list is never a short one.
        with self._log_lock:
            self._log.refresh()
            return {
                "study": self._study.folder.name,
                "identity": self._identity,
                "reviewer": self.reviewer,
                "single_bursts_only": self._study.exclusions.multiple_bursts,
                "independent": self._opinion != MAIN,
                "blind": self._blind,
                "loading": loading,
                "expected": len(self._sources),
                "participants": [name for name in self._sources if name in self._participants],
                "warnings": self._warnings,
                "edits": len(self._log.ids),
                "view": self._recall().model_dump(),
            }

    def index(self, name: str) -> dict[str, Any]:
        """Every trial of a participant in brief, for the page to sort and filter."""
        person = self.participant(name)
        with self._log_lock:
            marked = {
                opinion: self._place(person, opinion)
                for opinion in {self._opinion, *self._log.opinions}
            }
        own = marked.pop(self._opinion).current
        others = {trial for placed in marked.values() for trial in placed.current}
        return person.index() | {
            "place": list(self._sources).index(name),
            "others": list(others),
            "decided": {
                trial: {"verdict": _verdict(decision), "bursts": decision.bursts}
                for trial, decision in own.items()
            },
        }

    def advice(self, name: str = "") -> Advice:
        """Whether to go on with one participant or, without a name, with all that are read."""
        people = [self.participant(name)] if name else list(self._participants.values())
        if not people:
            raise NotReadYetError("The recordings are still being read.")
        return advise(pd.concat(map(self._findings_of, people), ignore_index=True))

    def _findings_of(self, person: Participant) -> pd.DataFrame:
        with self._log_lock:
            if self._edits_in_findings != len(self._log.ids):
                self._findings, self._edits_in_findings = {}, len(self._log.ids)
            if person.name not in self._findings:
                decisions = self._place(person, self._opinion).current
                self._findings[person.name] = findings(person, decisions)
            return self._findings[person.name]

    def trial(self, name: str, trial: int) -> dict[str, Any]:
        person = self.participant(name)
        shown = person.display(trial)
        with self._log_lock:
            self._log.refresh()
            shown["state"] = self._state(person, trial)
        if not self._blind:
            shown["condition"] = person.condition(trial)
        return shown

    def save(self, edit: Edit) -> dict[str, Any]:
        """Return the trial's new state once it is on disk."""
        person = self.participant(edit.participant)
        event = person.event(edit.trial)
        if edit.anchor not in (None, person.anchor(edit.trial)):
            raise InputError("The recording or the study file has changed since it was made.")
        automatic = person.automatic(edit.trial)
        unreviewed = edit.status == "unreviewed"
        bursts = automatic if unreviewed else _sized(person, edit.trial, edit.bursts, automatic)
        with self._log_lock, writing(self._log.folder):
            self._log.refresh()
            revision, earlier = self._latest(person, edit.trial)
            if revision == [edit.id]:
                return self._state(person, edit.trial)
            if revision != edit.base:
                raise ConflictError(self._state(person, edit.trial))
            if earlier and not unreviewed and _marks(earlier.bursts) == _marks(bursts):
                automatic = earlier.automatic  # A newer detection makes no edit of old marks.
            chosen_by, lot = self._origin(person, edit)
            decision = Decision(
                **edit.model_dump(exclude={"anchor", "base", "bursts", "blind", "chosen_by"}),
                who=self.reviewer,
                bursts=bursts,
                automatic=automatic,
                blind=self._blind and edit.blind,
                independent=self._opinion != MAIN,
                rt=known(event.rt),
                delay=delay_of(event),
                recording=event.recording,
                trigger=event.trigger,
                channels=person.channels,
                replaces=tuple(revision),
                chosen_by=chosen_by,
                lot=lot,
            )
            append(self._log.folder, self.reviewer, [decision])
            self._log.refresh()
            self._findings.pop(person.name, None)
            self._edits_in_findings += 1
            return self._state(person, edit.trial)

    def _origin(self, person: Participant, edit: Edit) -> tuple[Chooser, float | None]:
        """Coming back to a trial, or undoing and redoing it, does not change what brought it up."""
        event = person.event(edit.trial)
        found = self._log.latest(person.name, event, person.marks.events, self._opinion)
        if found and (found[-1].status != "unreviewed" or edit.chosen_by == "reviewer"):
            return found[-1].chosen_by, found[-1].lot
        return edit.chosen_by, person.lots[edit.trial] if edit.chosen_by == "lot" else None

    def set_blind(self, blind: bool) -> None:
        """Nothing is revealed unless the log has said so first."""
        with self._log_lock, writing(self._log.folder):
            append(self._log.folder, self.reviewer, [Blinding(who=self.reviewer, blind=blind)])
            self._blind = blind

    def remember(self, view: View) -> None:
        with self._view_lock, replacing(self._view_file) as partial:
            partial.write_text(view.model_dump_json(), encoding="utf-8")

    def _recall(self) -> View:
        try:
            with self._view_lock:
                return View.model_validate_json(self._view_file.read_bytes())
        except (OSError, ValueError):
            second = self._opinion != MAIN and set(self._log.opinions) - {self._opinion}
            return View(show="others", order="shuffled") if second else View()

    def _latest(self, person: Participant, trial: int) -> tuple[list[str], Decision | None]:
        """The trial's revision, and the decision in force if it has been reviewed."""
        event = person.event(trial)
        found = self._log.latest(person.name, event, person.marks.events, self._opinion)
        reviewed = found and found[-1].status != "unreviewed"
        decision = transpose(found[-1], event, person.channels) if reviewed else None
        return [each.id for each in found], decision

    def _state(self, person: Participant, trial: int) -> dict[str, Any]:
        revision, decision = self._latest(person, trial)
        return {
            "revision": revision,
            "contested": len(revision) > 1,
            "status": decision.status if decision else "unreviewed",
            "verdict": _verdict(decision),
            "reason": decision.reason if decision else "",
            "who": self._log.spelling(decision.who) if decision else "",
            "bursts": decision.bursts if decision else person.automatic(trial),
        }


def _verdict(decision: Decision | None) -> str:
    if not decision:
        return "unreviewed"
    return "corrected" if decision.status == "accepted" and decision.changed else decision.status


def _marks(bursts: Iterable[Burst]) -> set[tuple[str, float, float | None]]:
    return {burst.marks for burst in bursts}


def _sized(
    person: Participant, trial: int, marks: list[Mark], automatic: tuple[Burst, ...]
) -> tuple[Burst, ...]:
    """The marks as bursts, in the same order. Only those that a person moved are measured anew."""
    bursts = [Burst(**mark.model_dump()) for mark in marks]
    if strangers := {burst.hand for burst in bursts} - set(person.channels):
        raise InputError(f"'{strangers.pop()}' is no response of this study.")
    sizes = {burst.marks: burst.size for burst in automatic}
    if moved := [burst for burst in bursts if burst.marks not in sizes]:
        signals = person.signals(trial)
        sizes |= {burst.marks: signals.size(burst) for burst in moved}
    return tuple(replace(burst, size=sizes[burst.marks]) for burst in bursts)
