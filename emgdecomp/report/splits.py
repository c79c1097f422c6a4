"""The trials behind the tables and figures of EMG, and the groups and sessions that split them."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import pandas as pd

from emgdecomp.errors import InputError, suggest
from emgdecomp.report.stored import StoredResults, between, levels_of
from emgdecomp.report.wording import condition
from emgdecomp.trials.congruency import Congruency, recognise_congruency
from emgdecomp.trials.exclusions import MEASURABLE
from emgdecomp.trials.settings import SummarySettings

MOST_PARTS, MOST_PARTS_ASKED = 8, 24
NUMBERS = ("rt", "pmt", "mt", "n_bursts", "first_onset", "correction_time")


class Splits:
    def __init__(self, results: StoredResults) -> None:
        self.results = results
        self.settings = SummarySettings.model_validate(results.settings.get("summaries", {}))

    @cached_property
    def trials(self) -> pd.DataFrame:
        """Those with usable onsets, with their times as numbers."""
        trials = self.results.trials[self.results.trials.excluded.isin(MEASURABLE)]
        numbers = {name: trials[name].mask(trials[name] == "").astype(float) for name in NUMBERS}
        return trials.assign(correct=trials.correct == "True", **numbers).reset_index(drop=True)

    @cached_property
    def by(self) -> list[str]:
        """The groups and the session, unless the study names other factors."""
        if self.settings.by is not None:
            by = [self._factor(name, "by") for name in self.settings.by]
            if self._count(by) > MOST_PARTS_ASKED:
                raise InputError(
                    f"summaries.by makes {self._count(by)} parts, and a figure has room for "
                    f"{MOST_PARTS_ASKED}. Name fewer factors."
                )
            return [name for name in by if not self.congruency or name != self.congruency.factor]
        sessions = [name for name in self.results.factors if name == "session"]
        by = []
        for name in [*self._groups(), *sessions]:
            if self._count([name]) > 1 and self._count([*by, name]) <= MOST_PARTS:
                by.append(name)
        return by

    @cached_property
    def conditions(self) -> list[str]:
        """The other factors of the measures, with the congruency first."""
        measures = self.results.table("emg_measures")
        named = between(measures, "participant", "n") if len(measures) else []
        first = [self.congruency.factor] if self.congruency else []
        return [name for name in dict.fromkeys([*first, *named]) if name not in self.by]

    @cached_property
    def congruency(self) -> Congruency | None:
        given = self.settings
        if given.congruency is None:
            return recognise_congruency(self.trials, self.results.factors) or self._as_coded()
        factor = self._factor(given.congruency, "congruency")
        levels = levels_of(self.results.trials[factor])
        for key, level in ("congruent", given.congruent), ("incongruent", given.incongruent):
            if level not in levels:
                raise InputError(
                    f"summaries.{key}: '{factor}' has no level '{level}'. {suggest(level, levels)}"
                )
        return Congruency(factor, given.congruent, given.incongruent)

    def in_order(self, table: pd.DataFrame, *further: str) -> pd.DataFrame:
        """Its rows in the order of the levels, without those that lack one."""
        if not (factors := [*self.by, *further]):
            return table
        table = table[(table[factors] != "").all(axis=1)]
        return table.sort_values(factors, key=_places, kind="stable", ignore_index=True)

    def _as_coded(self) -> Congruency | None:
        """A factor that a family itself reads, with one level coded as 1 and one as -1."""
        for model in (analysis.model for analysis in self.results.analyses):
            for factor in set(model.further_columns()) & set(self.results.factors):
                coding, levels = model.coding.get(factor, {}), self.trials[factor].unique()
                one, other = ([x for x in levels if coding.get(x) == code] for code in (1, -1))
                if len(one) == len(other) == 1:
                    return Congruency(factor, one[0], other[0])
        return None

    def _groups(self) -> Iterator[str]:
        """Factors between participants: those called group or named by a model, or else all."""
        people = self.trials.groupby("participant")
        groups = []
        for name in self.results.factors:
            if name != "session" and (people[name].nunique() == 1).all():
                sizes = people[name].first().value_counts().drop("", errors="ignore")
                is_number = pd.to_numeric(sizes.index, errors="coerce").notna().all()
                # An age, a score or a name makes no groups.
                if len(sizes) == 2 or (sizes.min() if is_number else sizes.max()) > 1:
                    groups.append(name)
        modelled = {name for analysis in self.results.analyses for name in analysis.factors()}
        called = [name for name in groups if "group" in name.casefold()]
        yield from dict.fromkeys([*called, *(n for n in groups if n in modelled)] or groups)

    def _count(self, factors: list[str]) -> int:
        return max(len(self.trials[factors].drop_duplicates()), 1) if factors else 1

    def _factor(self, name: str, key: str) -> str:
        if name not in self.results.factors:
            hint = suggest(name, self.results.factors)
            raise InputError(f"summaries.{key}: '{name}' is no factor of the trials. {hint}")
        return name


def labels(table: pd.DataFrame, factors: Sequence[str]) -> pd.Series:
    """Each row's levels in words; empty without factors."""
    rows = table[list(factors)].to_numpy()
    return pd.Series([condition(zip(factors, row, strict=True)) for row in rows], table.index, str)


def _places(column: pd.Series) -> pd.Series:
    return column.map(levels_of(column).index)
