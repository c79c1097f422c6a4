"""What a review has found so far, and whether going on is likely to matter."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from emgdecomp.onsets.corrections.log import Decision
from emgdecomp.onsets.corrections.sample import needed_change
from emgdecomp.review.participant import Participant
from emgdecomp.review.remaining import Remaining, remaining_errors

RECENT = 50
FEWEST_DRAWS = 10
FEWEST_TO_STOP = 100
"""Trials from the queue. With fewer, a good verdict would rest on the prior."""
TOLERATED = 0.02
"""The share of all trials that may still be wrong, at the upper end of the interval."""
TOLERATED_RECENTLY = 0.05
MOST_PASSED_OVER = 0.2
"""Trials whose lot is long overdue, as a share of those that were drawn."""


@dataclass(frozen=True)
class Advice:
    verdict: Literal["early", "uneven", "continue", "enough", "done"]
    """`uneven` if the random sample has passed over a participant, or many trials were skipped."""
    trials: int
    recent: int
    recent_wrong: int
    remaining: Remaining | None


def findings(person: Participant, decisions: Mapping[int, Decision]) -> pd.DataFrame:
    """A row for each trial that review could affect. `chosen_by` is empty if it is unreviewed."""
    events = person.marks.events.set_index("trial")
    table = pd.DataFrame({"doubt": events["doubt"], "lot": person.lots})
    table = table.assign(chosen_by="", wrong=False, when=0.0)
    if decisions:
        wrong = [
            # Against today's marks, since those are what the unreviewed trials have.
            needed_change(decision, person.automatic(trial), event.response, event.rt)
            for trial, decision in decisions.items()
            for event in [person.event(trial)]
        ]
        table.loc[list(decisions), "wrong"] = wrong
        table.loc[list(decisions), "chosen_by"] = [each.chosen_by for each in decisions.values()]
        table.loc[list(decisions), "when"] = [each.when.timestamp() for each in decisions.values()]
    return table[person.lost == ""]


def advise(trials: pd.DataFrame) -> Advice:
    """From the `findings` of one participant or of several."""
    unreviewed = trials[trials["chosen_by"] == ""]
    recent = trials[trials["chosen_by"] != ""].nlargest(RECENT, "when")["wrong"]
    counts = len(trials), len(recent), int(recent.sum())
    if unreviewed.empty:
        return Advice("done", *counts, None)
    drawn = trials["lot"][trials["chosen_by"] == "lot"]
    if len(drawn) < FEWEST_DRAWS:
        return Advice("early", *counts, None)
    if (unreviewed["lot"] < drawn.median()).sum() > MOST_PASSED_OVER * len(drawn):
        return Advice("uneven", *counts, None)
    # A trial that the reviewer picked out, as from the overview, says nothing about the others.
    queued = trials[trials["chosen_by"].isin(["doubt", "lot"])]
    remaining = remaining_errors(
        queued["doubt"].to_numpy(), queued["wrong"].to_numpy(bool), unreviewed["doubt"].to_numpy()
    )
    enough = (
        len(queued) >= FEWEST_TO_STOP
        and remaining.high <= TOLERATED * len(trials)
        and recent.mean() <= TOLERATED_RECENTLY
    )
    return Advice("enough" if enough else "continue", *counts, remaining)
