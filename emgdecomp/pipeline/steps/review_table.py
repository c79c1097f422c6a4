"""A participant's rows of `review.csv`: what was done to each trial, and what brought it up."""

import math

import pandas as pd

from emgdecomp.onsets.corrections import Corrections
from emgdecomp.onsets.corrections.in_force import rows
from emgdecomp.onsets.corrections.sample import lots, needed_change, sampled, timing
from emgdecomp.pipeline.steps.onsets import Onsets
from emgdecomp.pipeline.study.settings import Study
from emgdecomp.trials.lost import lost_anyway

UNREVIEWED = {
    "reviewer": "",
    "chosen_by": "",
    "changed": False,
    "needed_change": False,
    "pmt_shift": math.nan,
    "rejected": "",
}


def review_table(
    study: Study, participant: str, onsets: Onsets, log: Corrections, highest_lot: float
) -> pd.DataFrame:
    """Every reviewed trial, and those of the random sample that were skipped."""
    events = onsets.events
    decisions = log.place(participant, events, study.channels_of(participant)).current
    sample: set[int] = set()
    if highest_lot:
        usable = lost_anyway(events, participant, study.exclusions) == ""
        sample = sampled(lots(events)[usable], decisions, highest_lot)
    found = []
    for event in rows(events[events["trial"].isin({*decisions, *sample})]):
        row = {"trial": event.trial, "sampled": event.trial in sample} | UNREVIEWED
        if decision := decisions.get(event.trial):
            response = event.response, event.rt
            shift = timing(decision.bursts, *response)[0] - timing(decision.automatic, *response)[0]
            row |= {
                "reviewer": log.spelling(decision.who),
                "chosen_by": decision.chosen_by,
                "changed": decision.changed,
                "needed_change": needed_change(decision, decision.automatic, *response),
                "pmt_shift": round(shift, 12),
                "rejected": decision.reason,
            }
        found.append({"participant": participant} | row)
    return pd.DataFrame(found, columns=["participant", "trial", "sampled", *UNREVIEWED])
