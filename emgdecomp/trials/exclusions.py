"""Each trial's reason to be left out. The first that applies is the one given."""

import pandas as pd

from emgdecomp.errors import InputError, suggest
from emgdecomp.progress import notice
from emgdecomp.trials.choices import NO_RESPONSE
from emgdecomp.trials.guesses import AT_CHANCE, FAST_GUESS, Guesses, find_guesses
from emgdecomp.trials.settings import ExclusionSettings, FastGuessSettings, NamedTrials

TOO_SLOW = "too slow"
NO_ONSET = "no onset"
MULTIPLE_BURSTS = "multiple bursts"
MEASURABLE = ["", MULTIPLE_BURSTS, FAST_GUESS, AT_CHANCE]
"""Reasons that leave a trial's onsets good."""


def exclude(
    trials: pd.DataFrame, participant: str, settings: ExclusionSettings
) -> tuple[pd.Series, Guesses]:
    """Reasons for one participant's trials, which bring a `problem` and an `onset_problem`."""
    rules: list[tuple[pd.Series | bool, pd.Series | str]] = []
    if participant in settings.participants:
        why = settings.participants[participant] if isinstance(settings.participants, dict) else ""
        rules.append((True, f"participant excluded: {why}".removesuffix(": ")))
    rules += [
        (_named(trials, rule, participant), rule.reason)
        for rule in settings.trials
        if not rule.participants or participant in rule.participants
    ]
    rules += [
        (trials["problem"] != "", trials["problem"]),
        (trials["rt"].isna(), NO_RESPONSE),
        (trials["rt"] > settings.max_rt, TOO_SLOW),
        (trials["onset_problem"] != "", trials["onset_problem"]),
        (trials["pmt"].isna(), NO_ONSET),
        ((trials["n_bursts"] > 1) & settings.multiple_bursts, MULTIPLE_BURSTS),
    ]
    reasons = pd.Series("", trials.index, dtype="str")
    for applies, reason in rules:
        reasons = reasons.mask((reasons == "") & applies, reason)

    ewma = settings.fast_guesses or FastGuessSettings()
    for name in ewma.by:
        _require(trials, name, "exclusions.fast_guesses.by")
    guesses = find_guesses(trials[(reasons == "") & bool(settings.fast_guesses)], ewma)
    reasons[guesses.reasons.index] = guesses.reasons
    return reasons, guesses


def count_reasons(reasons: pd.Series) -> pd.DataFrame:
    """reason, n and share, starting with the trials that are kept."""
    counts = reasons[reasons != ""].value_counts().sort_index()
    table = pd.DataFrame({"reason": ["kept", *counts.index], "n": [sum(reasons == ""), *counts]})
    return table.assign(share=table["n"] / max(len(reasons), 1))


def _named(trials: pd.DataFrame, rule: NamedTrials, participant: str) -> pd.Series:
    chosen = pd.Series(not rule.numbers, trials.index)
    for first, last in rule.numbers:
        chosen |= trials["trial"].between(first, last)
    for name, levels in rule.where.items():
        _require(trials, name, "exclusions.trials.where")
        fits = trials[name].astype("str").str.lower().isin([level.lower() for level in levels])
        if not fits.any():
            notice(f"'exclusions.trials' finds no {name} {' or '.join(levels)} for {participant}.")
        chosen &= fits
    return chosen


def _require(trials: pd.DataFrame, name: str, key: str) -> None:
    if name not in trials:
        raise InputError(
            f"'{key}' in the study file names '{name}', which the trials lack. "
            + suggest(name, trials.columns)
        )
