"""A results folder, as the report reads it."""

import contextlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from emgdecomp.errors import InputError
from emgdecomp.inference.result import FitData
from emgdecomp.inference.settings import ModelFile
from emgdecomp.inference.verdict import FEWEST_TRIALS
from emgdecomp.posterior.record import mark, model_of, read_record, reasons
from emgdecomp.posterior.store import VERSION, read_fit
from emgdecomp.report.blocks import Unreliable, written
from emgdecomp.report.wording import Quantity, counted, quantity
from emgdecomp.tables import read_written
from emgdecomp.trials.table import natural_order

OUTCOMES = ("correct", "rt", "pmt", "mt")
MOST_MODERATOR_LEVELS = 3


def read(path: Path, numbers_from: str | None = None) -> pd.DataFrame:
    """One of our tables. Columns before `numbers_from` stay text, as levels such as 01 must."""
    table = read_written(path)
    for name in table.columns[table.columns.get_loc(numbers_from) :] if numbers_from else []:
        with contextlib.suppress(ValueError):
            table[name] = table[name].mask(table[name] == "").astype(float)
    return table


def between(table: pd.DataFrame, after: str, before: str) -> list[str]:
    """The columns between two others, which is where our tables keep their factors."""
    names = list(table.columns)
    return names[names.index(after) + 1 : names.index(before)]


def levels_of(values: Iterable[str]) -> list[str]:
    """Numbers by their value, and names as people sort them."""
    levels = [level for level in dict.fromkeys(values) if level]
    try:
        return sorted(levels, key=float)
    except ValueError:
        return sorted(levels, key=natural_order)


def of_measures(model: ModelFile) -> bool:
    """Whether it describes the outcome itself, as a mixed model does."""
    return model.outcome_parameter() is not None


def of_process(model: ModelFile) -> bool:
    """Whether it is a sampled model with parameters of its own, as a diffusion model is."""
    return model.is_posterior and not of_measures(model)


def of_decisions(model: ModelFile) -> bool:
    return of_process(model) and model.explains == "decisions"


@dataclass
class StoredFit:
    folder: Path
    info: dict[str, Any]

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def unreliable(self) -> Unreliable:
        """Its mark if it is unreliable, as tables and figures take it."""
        return [] if self.info["reliable"] else [(self.name, mark([self.info]))]

    @property
    def has_too_few_trials(self) -> bool:
        return any("too few trials:" in caution for caution in self.info["cautions"])

    def table(self, name: str, numbers_from: str) -> pd.DataFrame:
        return read(self.folder / f"{name}.csv", numbers_from)

    @cached_property
    def model(self) -> ModelFile:
        return model_of(self.info, self.folder)

    @cached_property
    def cells(self) -> pd.DataFrame:
        return self.table("cells", "mean")

    @cached_property
    def effects(self) -> pd.DataFrame:
        return self.table("effects", "mean")

    @cached_property
    def whole(self) -> FitData:
        return read_fit(self.folder)

    def factors(self, parameter: str | None = None) -> list[str]:
        """Those on which a parameter, or any, depends."""
        rows = self.cells[self.cells.parameter == parameter] if parameter else self.cells
        return [name for name in between(rows, "parameter", "mean") if (rows[name] != "").any()]

    def levels(self, factor: str) -> list[str]:
        """In the order of the model's coding."""
        return [level for level in self.cells[factor].unique() if level]


def _judged_by_size(info: dict[str, Any]) -> dict[str, Any]:
    """Version 1 passed a fit of any number of trials."""
    if info["version"] > 1 or info["n_trials"] >= FEWEST_TRIALS:
        return info
    caution = f"There are too few trials: {info['n_trials']}, where a fit needs {FEWEST_TRIALS}."
    return info | {"reliable": False, "cautions": [*info["cautions"], caution]}


def with_reasons(fits: Iterable[StoredFit]) -> list[str]:
    """A line for each unreliable one."""
    return [f"{fit.name}: {reasons(fit.info)}" for fit in fits if not fit.info["reliable"]]


@dataclass
class Analysis:
    """One model, fitted to each of some outcomes."""

    study_name: str
    variant: str
    fits: dict[str, StoredFit]
    factor_order: Sequence[str]

    @property
    def name(self) -> str:
        return "-".join(filter(None, [self.study_name, self.variant]))

    @property
    def first(self) -> StoredFit:
        return next(iter(self.fits.values()))

    @property
    def model(self) -> ModelFile:
        return self.first.model

    @property
    def parameters(self) -> list[str]:
        """As its family declares them, but with the non-decision time first."""
        return sorted(self.model.declared(), key=lambda name: name != self.shift)

    @property
    def main_parameters(self) -> list[str]:
        return [name for name in self.parameters if self.model.declared()[name].is_main]

    @property
    def shift(self) -> str:
        """The name of its non-decision time; empty if it has none."""
        return self.model.name_of("shift") or ""

    def quantity(self, parameter: str, series: str = "") -> Quantity:
        """How a parameter is shown. A series that is no outcome is shown like the last that is."""
        fit = self.fits.get(series) or [*self.fits.values()][-1]
        return quantity(fit.model.declared()[parameter], fit.info["outcome"])

    def quantities(self) -> dict[str, Quantity]:
        """Of each parameter or, in a model of the measures themselves, of each outcome."""
        if name := self.model.outcome_parameter():
            return {outcome: self.quantity(name, outcome) for outcome in self.fits}
        return {name: self.quantity(name) for name in self.parameters}

    @property
    def unreliable(self) -> Unreliable:
        return [each for fit in self.fits.values() for each in fit.unreliable]

    @property
    def has_too_few_trials(self) -> bool:
        return any(fit.has_too_few_trials for fit in self.fits.values())

    @property
    def is_one_person(self) -> bool:
        return self.first.info["n_participants"] == 1

    @property
    def whose(self) -> str:
        """Whose values its estimates are, to begin a sentence with."""
        return "The participant's" if self.is_one_person else "Population"

    @property
    def converged(self) -> bool:
        return all(fit.info["converged"] for fit in self.fits.values())

    def factors(self, parameter: str | None = None) -> list[str]:
        """In the order of the study's columns."""
        order = [*self.factor_order, *self.first.factors()]
        return sorted(self.first.factors(parameter), key=order.index)

    def covariates(self) -> list[str]:
        """Those on which any parameter has a slope."""
        designs = self.first.whole.designs.values()
        return list(dict.fromkeys(name for design in designs for name in design.covariates))

    @property
    def moderator(self) -> str | None:
        """The factor within whose levels the others' effects are shown, as SAT is in the paper."""
        few = (f for f in self.factors() if len(self.first.levels(f)) <= MOST_MODERATOR_LEVELS)
        return next(few, None)


class StoredResults:
    def __init__(self, folder: Path, settings: Mapping[str, Any]) -> None:
        self.folder, self.settings = Path(folder), settings
        if not (self.folder / "trials.csv").is_file():
            raise InputError(f"{folder} has no trials.csv to report on. Run the study first.")
        self.trials = read(self.folder / "trials.csv")
        self.kept = self.trials[self.trials.excluded == ""]
        self.factors = between(self.trials, "trial", "stimulus")
        self.participants = list(self.trials.participant.unique())
        self.quoted: dict[str, float] = {}
        """The numbers that `quote` has written into the present section."""
        self.analyses = self._find_analyses()
        self.fits = [fit for analysis in self.analyses for fit in analysis.fits.values()]

    @property
    def is_one_person(self) -> bool:
        return self.kept.participant.nunique() == 1

    def quote(self, name: str, value: float, digits: int = 0) -> str:
        """Write a number for a sentence, and keep it for the exports."""
        self.quoted[name] = value
        return written(value, digits)

    def count(self, number: int, noun: str, name: str = "") -> str:
        """As `quote`, with the noun."""
        self.quote(name or f"{noun}s", number)
        return counted(number, noun)

    def table(self, name: str, numbers_from: str | None = None) -> pd.DataFrame:
        """Empty if it has not been made."""
        path = self.folder / f"{name}.csv"
        return read(path, numbers_from) if path.is_file() else pd.DataFrame()

    @cached_property
    def criteria(self) -> dict[str, pd.DataFrame]:
        """Of each set of models, for all its outcomes."""
        found = {}
        for name in dict.fromkeys(a.study_name for a in self.analyses if a.variant):
            outcomes = {o: 0 for a in self.analyses if a.study_name == name for o in a.fits}
            tables = [self.table(f"fits/{name}-{o}-criteria", "rank") for o in outcomes]
            if tables := [table for table in tables if not table.empty]:
                found[name] = pd.concat(tables, ignore_index=True)
        return found

    def featured(self, wanted: Callable[[ModelFile], bool]) -> list[Analysis]:
        """Every analysis with such a model; but of a ranked set only the best, and that last."""
        chosen = [a for a in self.analyses if wanted(a.model) and a.study_name not in self.criteria]
        for name, table in self.criteria.items():
            members = [a for a in self.analyses if a.study_name == name and wanted(a.model)]
            bpic = table.groupby("model").bpic.sum()
            if members := [a for a in members if a.variant in bpic]:
                chosen.append(min(members, key=lambda a: (not a.converged, bpic[a.variant])))
        return chosen

    def _find_analyses(self) -> list[Analysis]:
        found: dict[tuple[str, str], dict[str, StoredFit]] = {}
        for path in sorted(self.folder.glob("fits/*/fit.json")):
            info = _judged_by_size(read_record(path.parent))
            if info["version"] > VERSION:
                raise InputError(f"{path} was written by a newer emgdecomp. Upgrade to read it.")
            # A fit that `emgdecomp fit` wrote here belongs to no analysis of the study.
            key = info.get("analysis", path.parent.name), info.get("variant", "")
            found.setdefault(key, {})[info["outcome"]] = StoredFit(path.parent, info)
        order = [*self.settings["analyses"], *(name for name, _ in found)]
        return [
            Analysis(*key, {o: fits[o] for o in (*OUTCOMES, *fits) if o in fits}, self.factors)
            for key, fits in sorted(
                found.items(), key=lambda item: (order.index(item[0][0]), natural_order(item[0][1]))
            )
        ]
