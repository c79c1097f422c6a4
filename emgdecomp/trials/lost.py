"""The trials that no review can bring back, as far as a blind reviewer may know of them."""

import pandas as pd

from emgdecomp.trials.exclusions import exclude
from emgdecomp.trials.settings import ExclusionSettings

LISTED = "listed in the study file"


def lost_anyway(events: pd.DataFrame, participant: str, settings: ExclusionSettings) -> pd.Series:
    """Why each trial is excluded whatever its marks, or "", by trial number.

    Rules on a factor's levels and the fast-guess filter are left out, since they would show a
    condition or accuracy. So are the study file's own words for a reason, which could name either.
    """
    rules = (rule for rule in settings.trials if not rule.where)
    blind = ExclusionSettings(
        max_rt=settings.max_rt,
        fast_guesses=False,
        participants=tuple(settings.participants),
        trials=tuple(rule.model_copy(update={"reason": LISTED}) for rule in rules),
    )
    well_marked = events.assign(onset_problem="", pmt=0.0, n_bursts=1, correct=True)
    return exclude(well_marked, participant, blind)[0].set_axis(events["trial"].to_numpy())
