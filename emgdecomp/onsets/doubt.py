"""How much each trial needs a look, and whether its onset can be trusted at all."""

import numpy as np
import pandas as pd
from scipy.special import expit

from emgdecomp.onsets.settings import AGREEMENT, TOO_LATE

LONGEST_SILENCE = 0.15
"""A burst that ended longer ago than this did not press the key."""
WAKE = 0.05
"""Seconds after a burst in which the signal has not yet come back to rest."""
FURTHEST_PULL = 0.4
"""As a share of the least motor time, so that a real response burst in a wake is kept."""
WEAKEST_BURST = 2.5
"""In baselines: below this, no onset of a response can be placed."""
FAINT_BURST = 2.6
"""Power, in baselines, that noise seldom keeps up for as long as a partial burst."""
HIDING_BASELINE = 0.12
"""A baseline of this share of the response burst can hide its first potentials."""


def above(value: np.ndarray, limit: float, sharpness: float) -> np.ndarray:
    """A soft comparison: a half at the limit, and nearer 0 or 1 the further from it in ratio."""
    return expit(sharpness * np.log(np.maximum(value / limit, 1e-9)))


def response_bursts(bursts: pd.DataFrame, trials: pd.DataFrame) -> pd.DataFrame:
    """The last burst on each trial's responding hand, by `row` of `trials`; NaN if it has none."""
    own = bursts[bursts["hand"].to_numpy() == trials["response"].to_numpy()[bursts["row"]]]
    last = own.reset_index(names="event").drop_duplicates("row", keep="last")
    return last.set_index("row").reindex(trials.index)


def too_late(bursts: pd.DataFrame, trials: pd.DataFrame, min_motor_time: float) -> np.ndarray:
    """Which bursts begin on the responding hand too late to have caused the response."""
    of_trial = trials.loc[bursts["row"]]
    responding = bursts["hand"].to_numpy() == of_trial["response"].to_numpy()
    # The wake of a burst pulls the next onset forward, so that one counts from its sure beginning.
    ended = bursts["offset"].where(bursts["belief"] > 0.5)
    keys = [bursts["row"], bursts["hand"]]
    in_wake = bursts["onset"] - ended.groupby(keys).shift().groupby(keys).ffill() < WAKE
    pulled = (bursts["begun"] - bursts["onset"]).clip(0, FURTHEST_PULL * min_motor_time)
    onsets = bursts["onset"] + pulled * in_wake
    return responding & (onsets.to_numpy() > of_trial["rt"].to_numpy() - min_motor_time)


def problems(
    main: pd.DataFrame, trials: pd.DataFrame, live: np.ndarray, late: np.ndarray
) -> np.ndarray:
    """Why no onset can be trusted, or "", given each trial's response burst.

    `late` marks the trials that had a burst too late to be it.
    """
    missing = trials["rt"].notna() & ~(main["offset"] > trials["rt"] - LONGEST_SILENCE)
    reasons = {
        "no signal": ~live,
        TOO_LATE: missing & late,
        "no burst": missing,
        "onset before stimulus": main["onset"] <= 0,
        "unclear onset": main["size"] < WEAKEST_BURST * main["baseline"],
    }
    return np.select(list(reasons.values()), list(reasons), "")


def doubts(
    events: pd.DataFrame,
    main: pd.DataFrame,
    trials: pd.DataFrame,
    faint: np.ndarray,
    late: np.ndarray,
) -> np.ndarray:
    """The chance that any of several things went wrong. It ranks trials; it is not calibrated.

    `faint` is each trial's strongest activity that stayed under the threshold.
    """
    others = events[~events.index.isin(main["event"]) & (events["onset"] > 0)]
    alone = np.ones(len(trials))
    np.multiply.at(alone, others["row"].to_numpy(int), 1 - others["belief"].to_numpy())
    several = trials.index.isin(others.loc[others["belief"] > 0.5, "row"])
    risks = [
        np.where(several, alone, 1 - alone),
        1 - main["belief"],
        main["unsure"],
        0.1 * above((main["baseline"] / main["size"]).to_numpy(), HIDING_BASELINE, 3),
        0.3 * above(faint, FAINT_BURST, 12) * ~several,
        0.3 * late,
        0.3 * _unusual(np.log((trials["rt"] - main["onset"]).to_numpy())),
    ]
    return 1 - np.prod(1 - np.nan_to_num(np.array(risks, float)), axis=0)


def disagree(ours: pd.DataFrame, theirs: pd.DataFrame, trials: pd.DataFrame) -> np.ndarray:
    """Whether two sets of bursts give a trial another class or another premotor time."""
    single, onsets = [], []
    for bursts in (ours, theirs):
        rows = bursts.loc[bursts["onset"] > 0, "row"].to_numpy(int)
        single.append(np.bincount(rows, minlength=len(trials)) == 1)
        onsets.append(response_bursts(bursts, trials)["onset"].fillna(-1).to_numpy())
    return (single[0] != single[1]) | (np.abs(onsets[0] - onsets[1]) > AGREEMENT)


def _unusual(values: np.ndarray) -> np.ndarray:
    """Near 1 for values more than four robust standard deviations from the recording's median."""
    if np.isnan(values).all():
        return values
    distance = np.abs(values - np.nanmedian(values))
    return above(distance, 4 * max(1.48 * float(np.nanmedian(distance)), 0.1), 8)
