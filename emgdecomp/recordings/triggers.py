"""From a recording's triggers, wherever it keeps them, to one row per stimulus."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from emgdecomp.errors import InputError
from emgdecomp.recordings import bids, status
from emgdecomp.recordings.recording import PAUSED, Recording, Stretch
from emgdecomp.recordings.settings import ResponseSettings, StimulusSettings, code_text

HIDDEN_RESPONSE = "response trigger overlaps the stimulus trigger"
UNKNOWN_STIMULUS = "unknown stimulus code"
NUMBERED_CODE = re.compile(r"[SR]?\d+")
_NUMBERED = re.compile(r"(?:.*/)?(?:([SR])|(?i:trigger|event|code|marker|t|e)[-_#: ]*)? *(\d+)")
_PAUSE_LABEL = r"(?i)new segment/?.*|(?:edge |bad )?boundary"
# As in MNE, whatever starts with "bad" counts. The eyes do not disturb a thumb.
_BAD_LABEL = r"(?i)bad(?![\W_]*(?:interval[\W_]*)?(?:blink|eog|eye))"


@dataclass(frozen=True)
class Codebook:
    stimuli: Collection[str] = ()
    responses: Mapping[str, str] | None = None
    """The name of the response for each code."""
    ignored: Collection[str] = ()
    repeated: str = "first"
    """Which trigger is the stimulus, where its code is sent again."""

    @classmethod
    def of(cls, stimuli: StimulusSettings, responses: Mapping[str, ResponseSettings]) -> "Codebook":
        hands = {code: hand for hand, response in responses.items() for code in response.code}
        return cls(tuple(stimuli.codes), hands, stimuli.ignore, stimuli.repeated)

    @property
    def known(self) -> set[str]:
        return {*self.stimuli, *(self.responses or ()), *self.ignored}


def read_triggers(
    recording: Recording, book: Codebook, channel: str | None = None
) -> tuple[pd.DataFrame, list[Stretch]]:
    """Triggers (time, code, hidden) from the source that has most of the codes; bad stretches.

    Among equals, the events of a BIDS data set come first, then trigger channels.
    """

    def fit(triggers: pd.DataFrame) -> int:
        codes = triggers["code"]
        if not book.known:
            return int(codes.str.fullmatch(r"[SR]?\d{1,5}").sum())
        return len(book.known.intersection(codes.unique()))

    annotations, events = recording.annotations(), bids.events(Path(recording.name))
    stretches = [each for table in (annotations, *events) for each in _marked_stretches(table)]
    shown = numbered_codes([*book.stimuli, *book.ignored])
    sources = []
    for name in recording.trigger_channels(channel):
        readings = [
            (with_codes(decoded, book, recording.name), steps)
            for steps in recording.steps(name)
            if (decoded := status.decode(steps, shown, numbered_codes(book.responses or ())))
            is not None
        ]
        if not readings:
            recording.notes.append(f"changes too often on '{name}' for that to hold trigger codes")
            continue
        triggers, steps = max(readings, key=lambda reading: fit(reading[0]))
        sources.append(triggers)
        if name.lower() == "status" and triggers["code"].isin(book.known).any():
            flagged, notes = status.flagged(steps)
            stretches += flagged
            recording.notes += notes
    if channel and sources:
        return sources[0], stretches
    own = max([*sources, with_codes(annotations, book, recording.name)], key=fit)
    if not events:
        return own, stretches
    listed = max((with_codes(table, book, recording.name) for table in events), key=fit)
    if book.known and fit(own) and fit(listed) and _differ(own, listed, book):
        recording.notes.append(
            "has other triggers than its events.tsv, "
            + (
                "which lacks some of the codes and is not used"
                if fit(listed) < fit(own)
                else "which is used. To use a trigger channel, name it in 'recordings.triggers'"
            )
        )
    return max(listed, own, key=fit), stretches


def _marked_stretches(annotations: pd.DataFrame) -> list[Stretch]:
    labels = annotations["label"].astype("str")
    pauses = annotations["time"][labels.str.fullmatch(_PAUSE_LABEL) & (annotations["time"] > 0)]
    bad = annotations[labels.str.match(_BAD_LABEL)]
    return [Stretch(time, time, PAUSED) for time in pauses] + [
        Stretch(time, time + duration, f"annotated {label.removesuffix('/')}")
        for time, duration, label in zip(bad["time"], bad["duration"], bad["label"], strict=True)
    ]


def _differ(first: pd.DataFrame, second: pd.DataFrame, book: Codebook) -> bool:
    one, other = (each[each["code"].isin(book.known)] for each in (first, second))
    same_codes = one["code"].tolist() == other["code"].tolist()
    return not (same_codes and np.allclose(one["time"], other["time"], rtol=0, atol=0.001))


def with_codes(events: pd.DataFrame, book: Codebook, source: object) -> pd.DataFrame:
    """Labels such as `Stimulus/S 22` as codes, in order of time and without doubles."""
    spellings = {label: _spellings(label) for label in events["label"].unique()}
    known = book.known
    codes = {
        label: next((code for code in options if code in known), options[-1])
        for label, options in spellings.items()
    }
    lettered = {code for options in spellings.values() for code in options}
    for code in set(codes.values()):
        if {f"S{code}", f"R{code}"} <= lettered - known:
            if code in known:
                raise InputError(
                    f"{source} has both a Stimulus and a Response marker numbered {code}. "
                    f'In the study file, write that code as "S{code}" or "R{code}".'
                )
            codes |= {label: opts[-2] for label, opts in spellings.items() if len(opts) > 2}
    triggers = pd.DataFrame(
        {
            "time": events["time"].to_numpy(float),
            "code": events["label"].map(codes).astype("str").array,
            "hidden": events["hidden"].to_numpy(bool) if "hidden" in events else False,
        }
    )
    return triggers.drop_duplicates().sort_values("time", kind="stable", ignore_index=True)


def find_trials(
    triggers: pd.DataFrame, book: Codebook, breaks: Iterable[float] = ()
) -> pd.DataFrame:
    """One row per stimulus: time, code, end (when the next begins), response, rt and problem.

    The first response counts, if it comes before the next stimulus or any of `breaks`.
    """
    hands = book.responses or {}
    shown = triggers[triggers["code"].isin(book.stimuli) | triggers.get("unknown", False)]
    times = shown["time"].to_numpy()
    ignored = triggers["time"][triggers["code"].isin(book.ignored)]
    limits = np.sort(np.r_[times, ignored, list(breaks), np.inf])
    ends = limits[np.searchsorted(limits, times, "right")]

    answers = triggers[triggers["code"].isin(hands)]
    answer_times = np.r_[answers["time"], np.inf, np.inf]
    answer_hands = np.array([*answers["code"].map(hands), "", ""])
    first = np.searchsorted(answer_times, times, "right")
    answered = answer_times[first] < ends
    together = (answer_times[first] == answer_times[first + 1]) & (
        answer_hands[first] != answer_hands[first + 1]
    )
    problem = np.select(
        [
            ~shown["code"].isin(book.stimuli).to_numpy(),
            shown["hidden"].to_numpy() | shown["time"].duplicated(keep=False).to_numpy(),
            answered & np.r_[answers["hidden"], False][first].astype(bool),
            answered & together,
        ],
        [UNKNOWN_STIMULUS, "unclear stimulus trigger", HIDDEN_RESPONSE, "both responses at once"],
        "",
    )
    trials = {
        "time": times,
        "code": shown["code"].array,
        "end": ends,
        "response": np.where(answered, answer_hands[first], ""),
        "rt": np.where(answered, answer_times[first] - times, np.nan),
        "problem": problem,
    }
    return pd.DataFrame(trials).astype({"response": "str", "problem": "str"})


def check_codes(runs: list[pd.DataFrame], book: Codebook, source: object) -> list[str]:
    """Refuse codes that cannot be the right ones for a participant; note those passed over."""
    hands, known = book.responses or {}, book.known
    counts = Counter(code for run in runs for code in run["code"].tolist())
    others = {code: n for code, n in counts.most_common() if code not in known}
    numbered = {code: n for code, n in others.items() if NUMBERED_CODE.fullmatch(code)}
    found = f"Other codes in it: {counted(numbered or others)}." if others else "It has no others."
    if not any(code in counts for code in book.stimuli):
        raise InputError(
            f"{source} has none of the stimulus codes. {found} "
            "Correct 'stimuli' in the study file, or name the channel in 'recordings.triggers'."
        )
    for hand in dict.fromkeys(hands.values()):
        own = [code for code in hands if hands[code] == hand]
        if not any(code in counts for code in own):
            raise InputError(
                f"{source} never has the code {', '.join(own)} of the response '{hand}'. {found} "
                f"Correct 'responses.{hand}.code' in the study file."
            )
    absent = [code for code in book.stimuli if code not in counts]
    answered = Counter(
        code for run in runs if "unknown" in run for code in run["code"][run["unknown"]]
    )
    likely = [code for code, count in answered.items() if count > 1]
    if absent and likely:
        raise InputError(
            f"{source} never has the stimulus code {', '.join(absent[:8])}, while responses follow "
            f"{', '.join(likely)}, which the study file lacks. Correct 'stimuli' or, if those are "
            "no trials, list them in 'stimuli.ignore'."
        )
    return [f"has codes that the study file does not name: {counted(numbered)}"] * bool(numbered)


def counted(counts: Mapping[str, int]) -> str:
    listed = [f"{code} ({count}×)" for code, count in counts.items()]
    return ", ".join(listed[:25]) + (", ..." if len(listed) > 25 else "")


def _spellings(label: str) -> list[str]:
    """The codes that a label may stand for, the most specific first."""
    label = code_text(label)
    if found := _NUMBERED.fullmatch(label):
        number = code_text(found[2])
        return [label, *([found[1] + number] if found[1] else []), number]
    return [label.rpartition("/")[2], label]


def numbered_codes(codes: Iterable[str]) -> list[int]:
    return [int(code) for code in codes if code.isdecimal()]
