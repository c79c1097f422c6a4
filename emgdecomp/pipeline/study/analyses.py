"""Which fits and comparisons a study asks for, and what each depends on."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

from emgdecomp.errors import InputError
from emgdecomp.inference.model_files import load_models
from emgdecomp.inference.settings import ModelFile
from emgdecomp.pipeline.cache.digests import Inputs, code_digest, digest, own_code_digest
from emgdecomp.pipeline.study.settings import Study
from emgdecomp.posterior.labels import JOINT_CRITERIA
from emgdecomp.tables import name_key
from emgdecomp.trials.columns import SIZES
from emgdecomp.trials.conditions import RECORDED
from emgdecomp.trials.outcomes import FIRST_ONSET, OF_SEVERAL_BURSTS

ALWAYS_READ = (
    "participant",
    "session",
    "run",
    "trial",
    "stimulus",
    "response",
    "correct",
    "excluded",
)


@dataclass(frozen=True)
class Repeat:
    """Under which of the study's `[variants]` a fit is made."""

    name: str
    trials: str
    """The path of its trial table in the results."""
    omitted: tuple[str, ...]


@dataclass(frozen=True)
class PlannedFit:
    analysis: str
    variant: str
    """The member of a set of models; empty for a plain model file."""
    outcome: str
    model: ModelFile
    source: str
    """Where the study file names the model, for messages."""
    repeat: Repeat | None = None

    @property
    def name(self) -> str:
        """Its folder under `fits/`."""
        return _joined(self.analysis, self.variant, self.outcome)

    @property
    def label(self) -> str:
        return f"{self.name} under {self.repeat.name}" if self.repeat else self.name

    @property
    def folder(self) -> str:
        return f"variants/{self.repeat.name}/fits" if self.repeat else "fits"

    @property
    def step(self) -> str:
        """Its path in the results."""
        return f"{self.folder}/{self.name}"

    @property
    def trials(self) -> str:
        return self.repeat.trials if self.repeat else "trials.csv"

    def columns(self, available: list[str]) -> list[str]:
        """All that the fit gets to see, so that a change to any other cannot make it stale."""
        read = {*ALWAYS_READ, self.outcome, *self.model.optional_columns}
        read |= {name.lower() for name in self.model.further_columns()}
        if self.outcome == FIRST_ONSET:
            read.add("first_correct")
        if self.model.has_windows():  # Windows depend on the table, not the model.
            read |= {"rt", "sample", *(name.lower() for name in available if name not in RECORDED)}
        return [name for name in available if name.lower() in read or self._names(name)]

    def inputs(self, trials: dict[str, Any], seed: int) -> Inputs:
        """`trials` holds the facts that `write_trial_tables` returned."""
        # An excluded trial still is the one that came before the next.
        reads_excluded = self._names("previous") or self.outcome in OF_SEVERAL_BURSTS
        digests = trials["columns" if reads_excluded else "kept_columns"]
        if self.model.has_windows():  # Its time shows where a window can begin.
            times = {"rt", "pmt"} & {"rt", self.outcome}
            digests = digests | {name: trials["columns"][name] for name in times}
        inputs = {
            "the model": digest(self.model) + own_code_digest(type(self.model)),
            "the seed": str(seed),
            "the participants who failed": digest(list(trials["failures"])),
            "emgdecomp": code_digest("wfpt", "trials", "inference", "posterior", "simulation"),
            "the kept trials": digest([digests.get(column) for column in ALWAYS_READ]),
        } | {
            f"the trials' {column}": digests[column]
            for column in self.columns(list(digests))
            if column not in ALWAYS_READ
        }
        if not self.model.table.is_empty:  # It can give any column a name that the model reads.
            inputs["the trials"] = digest(trials["columns"])
        return inputs

    def check_formulas(self) -> None:
        from emgdecomp.inference.formulas.design import formula_columns

        try:
            formula_columns(self.model.free_formulas())
        except InputError as error:
            raise InputError(f"{self.source}: {error}") from None

    def _names(self, word: str) -> bool:
        """Errs towards yes; parsing the formulas would cost an unchanged run its speed."""
        text = " ".join([*self.model.free_formulas().values(), *self.model.coding])
        return f"_{name_key(word)}_" in f"_{name_key(text)}_"


def plan_fits(study: Study) -> list[PlannedFit]:
    """Reads, and so checks, every model file."""
    planned = []
    for name, analysis in study.analyses.items():
        for variant, model in load_models(analysis.model, study.folder).items():
            outcomes = dict.fromkeys(map(model.outcome_for, analysis.outcomes))
            source = f"analyses.{name}, model {analysis.model} {variant}".strip()
            planned += [PlannedFit(name, variant, outcome, model, source) for outcome in outcomes]
    for name, count in Counter(fit.name.casefold() for fit in planned).items():
        if count > 1:
            raise InputError(
                f"Two of the study's [analyses] would both be written to fits/{name}. "
                "Rename one, or list each outcome once."
            )
    return planned


def plan_comparisons(fits: list[PlannedFit]) -> dict[str, dict[str, str]]:
    """For each table under `fits/`, the fits in it under their labels."""
    tables: dict[str, dict[str, str]] = defaultdict(dict)
    for fit in fits:
        sizes = "sizes" * (fit.outcome in SIZES)  # Microvolts are never set against seconds.
        # The difference between two shares, or from a time of other trials, would mean nothing.
        if fit.model.explains != "shares" and fit.outcome != "correction_time":
            tables[_joined(fit.analysis, fit.variant, sizes, "comparison")][fit.outcome] = fit.name
        if fit.variant:
            kind = "criteria" if fit.model.is_posterior else "comparison"
            tables[_joined(fit.analysis, fit.outcome, kind)][fit.variant] = fit.name
    tables[JOINT_CRITERIA] = {_joined(fit.analysis, fit.variant): fit.name for fit in _rivals(fits)}
    return {name: members for name, members in tables.items() if len(members) > 1}


def _rivals(fits: list[PlannedFit]) -> list[PlannedFit]:
    """Models of PMT and MT together that will have the same trials, and make different claims."""
    alike = defaultdict(list)
    for fit in fits:
        if "mt" in fit.model.joint_columns:
            alike[fit.model.has_windows(), fit.model.mentions("previous")].append(fit)
    return next((own for own in alike.values() if len({fit.model.claim for fit in own}) > 1), [])


def _joined(*parts: str) -> str:
    return "-".join(filter(None, parts))
