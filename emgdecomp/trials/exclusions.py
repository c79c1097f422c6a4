"""Each trial's reason to be left out. The first that applies is the one given."""

import math

import pandas as pd

from emgdecomp.trials.choices import NO_RESPONSE
from emgdecomp.trials.guesses import AT_CHANCE, FAST_GUESS, Guesses, find_guesses
from emgdecomp.trials.named import named_trials, require_column
from emgdecomp.trials.settings import ExclusionSettings, FastGuessSettings

TOO_SLOW = "too slow"
NO_ONSET = "no onset"
MULTIPLE_BURSTS = "multiple bursts"
MEASURABLE = ["", MULTIPLE_BURSTS, FAST_GUESS, AT_CHANCE]
"""Reasons that leave a trial's onsets good."""
MOST_LEVELS = 12
MOST_CONDITIONS = 96


def exclude(
    trials: pd.DataFrame, participant: str, settings: ExclusionSettings
) -> tuple[pd.Series, Guesses]:
    """Reasons for one participant's trials, which bring a `problem` and an `onset_problem`."""
    rules: list[tuple[pd.Series | bool, pd.Series | str]] = []
    if participant in settings.participants:
        why = settings.participants[participant] if isinstance(settings.participants, dict) else ""
        rules.append((True, f"participant excluded: {why}".removesuffix(": ")))
    own = trials.assign(participant=participant)
    rules += [(named_trials(own, rule), rule.reason) for rule in settings.trials]
    rules += [
        (trials["problem"] != "", trials["problem"]),
        (trials["rt"].isna(), NO_RESPONSE),
        (trials["rt"] > (settings.max_rt or math.inf), TOO_SLOW),
        (trials["onset_problem"] != "", trials["onset_problem"]),
        (trials["pmt"].isna(), NO_ONSET),
        ((trials["n_bursts"] > 1) & settings.multiple_bursts, MULTIPLE_BURSTS),
    ]
    reasons = pd.Series("", trials.index, dtype="str")
    for applies, reason in rules:
        reasons = reasons.mask((reasons == "") & applies, reason)

    ewma = settings.fast_guesses or FastGuessSettings()
    for name in ewma.by:
        require_column(trials, name, "exclusions.fast_guesses.by")
    guesses = find_guesses(trials[(reasons == "") & bool(settings.fast_guesses)], ewma)
    reasons[guesses.reasons.index] = guesses.reasons
    return reasons, guesses


def count_reasons(reasons: pd.Series) -> pd.DataFrame:
    """reason, n and share, starting with the trials that are kept."""
    counts = reasons[reasons != ""].value_counts().sort_index()
    table = pd.DataFrame({"reason": ["kept", *counts.index], "n": [sum(reasons == ""), *counts]})
    return table.assign(share=table["n"] / max(len(reasons), 1))


def count_by_condition(trials: pd.DataFrame, factors: list[str]) -> pd.DataFrame:
    """`count_reasons` of everyone's trials: overall, by each factor and by all of them crossed.

    A factor's column is empty where the row pools over it.
    """
    factors = [name for name in factors if 1 < trials[name].nunique() <= MOST_LEVELS]
    levels = trials[factors].astype("str").fillna("").replace("", "(none)")
    splits = [[name] for name in factors]
    if len(factors) > 1 and len(levels.drop_duplicates()) <= MOST_CONDITIONS:
        splits.append(factors)
    parts = [count_reasons(trials["excluded"])] + [
        count_reasons(trials["excluded"][own.index]).assign(**dict(zip(split, key, strict=True)))
        for split in splits
        for key, own in levels.groupby(split)
    ]
    table = pd.concat(parts, ignore_index=True).fillna("")
    return table[[*factors, "reason", "n", "share"]]
