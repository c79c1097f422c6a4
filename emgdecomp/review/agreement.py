"""Two people's marks on the same trials, side by side and in summary."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from emgdecomp.onsets.corrections.log import Decision
from emgdecomp.trials.decompose import split_times

CLOSE = (0.002, 0.010)
"""Seconds within which two onsets count as the same, strictly and loosely."""


def marked_trials(
    participant: str, events: pd.DataFrame, decisions: Mapping[int, Decision]
) -> pd.DataFrame:
    """What one opinion makes of each sound trial: its class, as exclusions use it, and its PMT."""
    trials = events[events["trial"].isin(decisions) & (events["problem"] == "")]
    bursts = pd.DataFrame(
        [(trial, b.hand, b.onset) for trial, each in decisions.items() for b in each.bursts],
        columns=["trial", "hand", "onset"],
    )
    times = split_times(trials, bursts.astype({"trial": int, "hand": "str", "onset": float}))
    own = [decisions[trial] for trial in trials["trial"]]
    rejected = np.array([decision.status == "rejected" for decision in own], dtype=bool)
    kinds = [rejected, times["pmt"].isna(), times["n_bursts"] == 1]
    return pd.DataFrame(
        {
            "participant": participant,
            "trial": trials["trial"],
            "who": [decision.who for decision in own],
            "class": np.select(kinds, ["rejected", "no onset", "single"], "several"),
            "pmt": times["pmt"].mask(rejected),
            "changed": np.array([decision.changed for decision in own], dtype=bool),
        }
    )


def pair_up(first: pd.DataFrame, second: pd.DataFrame, *names: str) -> pd.DataFrame:
    both = first.merge(second, on=["participant", "trial"], suffixes=("_first", "_second"))
    both.insert(0, "first", names[0])
    both.insert(1, "second", names[1])
    return both.assign(difference=(both["pmt_second"] - both["pmt_first"]).round(12))


def summarise(both: pd.DataFrame) -> pd.DataFrame:
    """Where both accept the automatic marks they agree for free, so the rest gets its own row."""
    edited = both["changed_first"] | both["changed_second"]
    subsets = {"all": both, "changed by either": both[edited]}
    names = both[["first", "second"]].iloc[0].to_dict()
    return pd.DataFrame(
        names | {"trials": label} | _measures(trials)
        for label, trials in subsets.items()
        if len(trials)
    )


def _measures(both: pd.DataFrame) -> dict[str, float]:
    difference = both["difference"].dropna()
    spread = 1.96 * difference.std()
    return {
        "n": len(both),
        "same_class": (both["class_first"] == both["class_second"]).mean(),
        "kappa": cohens_kappa(both["class_first"], both["class_second"]),
        "n_onsets": len(difference),
        **{f"within_{1000 * near:.0f}ms": (difference.abs() <= near).mean() for near in CLOSE},
        "median_distance": difference.abs().median(),
        "bias": difference.mean(),
        "limit_low": difference.mean() - spread,
        "limit_high": difference.mean() + spread,
    }


def cohens_kappa(first: pd.Series, second: pd.Series) -> float:
    """Undefined where both put every trial in one class."""
    chance = (first.value_counts(normalize=True) * second.value_counts(normalize=True)).sum()
    return ((first == second).mean() - chance) / (1 - chance) if chance < 1 else np.nan
