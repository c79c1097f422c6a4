"""The trials that a study file lists under `exclusions.trials`."""

from collections.abc import Collection, Iterator

import pandas as pd

from emgdecomp.errors import InputError, suggest
from emgdecomp.trials.settings import NamedTrials

type Key = tuple[pd.Series, dict[str, pd.Series]]
"""The column that a key of a rule tests, and the rows that meet each of its items."""


def named_trials(trials: pd.DataFrame, rule: NamedTrials) -> pd.Series:
    """Which rows, of one participant or of many, meet every key of the rule."""
    chosen = pd.Series(True, trials.index)
    for _, items in _keys(trials, rule):
        chosen &= pd.concat(items.values(), axis=1).any(axis=1)
    return chosen


def refuse_unmatched(
    trials: pd.DataFrame, rules: Collection[NamedTrials], unread: Collection[str]
) -> None:
    """A slip of the pen would leave the practice in. `unread` participants may hold any trial."""
    for number, rule in enumerate(rules, 1):
        if set(unread) & set(rule.participants or unread):
            continue
        place = f"Entry {number} of 'exclusions.trials' in the study file"
        for column, items in _keys(trials, rule):
            for item, rows in items.items():
                if not rows.any():
                    found = f"The last is {column.max()}."
                    if column.dtype == "str":
                        found = suggest(item, column.dropna().unique())
                    raise InputError(
                        f"{place} names {column.name} {item}, which no trial has. Correct or "
                        f"remove it. {found}"
                    )
        if not named_trials(trials, rule).any():
            raise InputError(f"{place} matches no trial: none meets all its keys. Correct it.")


def require_column(trials: pd.DataFrame, name: str, key: str) -> None:
    if name not in trials:
        raise InputError(
            f"'{key}' in the study file names '{name}', which the trials lack. "
            + suggest(name, trials.columns)
        )


def _keys(trials: pd.DataFrame, rule: NamedTrials) -> Iterator[Key]:
    if rule.participants:
        names = trials["participant"].astype("str")
        yield names, {name: names == name for name in rule.participants}
    for name, levels in [*rule.where.items(), *[("session", rule.sessions)] * bool(rule.sessions)]:
        require_column(trials, name, "exclusions.trials")
        text = trials[name].astype("str")
        yield text, {level: text.str.lower() == level.lower() for level in levels}
    if rule.runs:
        yield _in_spans(trials["run"], rule.runs)
    if rule.numbers:
        yield _in_spans(_trial_numbers(trials, rule), rule.numbers)


def _trial_numbers(trials: pd.DataFrame, rule: NamedTrials) -> pd.Series:
    within = rule.within or ("run" if rule.runs else "session" if rule.sessions else "participant")
    if within == "participant":
        return trials["trial"]
    require_column(trials, within, "exclusions.trials.within")
    first = trials.groupby(["participant", within])["trial"].transform("min")
    return (trials["trial"] - first + 1).rename("trial")


def _in_spans(column: pd.Series, spans: Collection[tuple[int, int]]) -> Key:
    return column, {
        f"{first}-{last}" if last > first else str(first): column.between(first, last)
        for first, last in spans
    }
