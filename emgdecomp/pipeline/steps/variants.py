"""The steps of a study's variants. One whose inputs equal an earlier step's is not done again."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from emgdecomp.errors import InputError, blaming, suggest
from emgdecomp.onsets.corrections import Corrections, read_corrections
from emgdecomp.pipeline.cache.digests import Inputs, digest
from emgdecomp.pipeline.cache.onsets import StoredOnsets, update_onsets
from emgdecomp.pipeline.cache.results_folder import ResultsFolder
from emgdecomp.pipeline.execution.workers import Workers
from emgdecomp.pipeline.steps.trial_tables import TRIALS, trial_inputs
from emgdecomp.pipeline.study.analyses import PlannedFit, Repeat, plan_comparisons
from emgdecomp.pipeline.study.settings import Study
from emgdecomp.pipeline.study.variants import MAIN
from emgdecomp.pipeline.summary import Failure
from emgdecomp.progress import say_redoing

FOLDER = "variants"

type Facts = dict[str, Any]
type Stage = Callable[[Study, list[StoredOnsets], Corrections], tuple[Path, Facts]]
"""Writes the trial tables to a staging folder."""


@dataclass(eq=False)
class Branch:
    """The study itself or one variant, with the steps that hold its results, its own or shared."""

    name: str
    study: Study
    trials: str
    """The path of its trials.csv in the results."""
    facts: Facts
    fits: dict[str, PlannedFit] = field(default_factory=dict)
    """By name."""
    comparisons: dict[str, str] = field(default_factory=dict)
    """The step of each, by name."""


def repeated_fits(study: Study, planned: list[PlannedFit]) -> dict[str, list[PlannedFit]]:
    """Each variant's fits, checked before any recording is read."""
    found = {}
    for name, variant in study.variants.items():
        found[name] = [
            replace(fit, model=variant.model_from(fit.model, source), source=source)
            for fit in planned
            if fit.analysis in (variant.analyses or study.analyses)
            and (source := f"variants.{name}, {fit.source}")
        ]
        models = [fit.model for fit in found[name] if fit.model.is_posterior]
        free = dict.fromkeys(parameter for model in models for parameter in model.free_formulas())
        for parameter in variant.priors:
            if parameter not in free:
                raise InputError(
                    f"variants.{name}.priors: none of its analyses has a prior for '{parameter}'. "
                    + (suggest(parameter, free) if free else "Remove it.")
                )
    return found


class Branches:
    """Finds which steps the study and its variants need between them."""

    def __init__(
        self, fits: dict[str, list[PlannedFit]], results: ResultsFolder, workers: Workers
    ) -> None:
        self._repeated, self._results, self._workers = fits, results, workers
        self.all: list[Branch] = []
        self.inputs: dict[str, Inputs] = {}
        self.fits: dict[str, PlannedFit] = {}
        self.comparisons: dict[str, dict[str, str]] = {}
        """These three are by step. A comparison has the steps of its fits, under their labels."""
        self.onsets_redone: list[str] = []
        self._onsets: dict[str, list[StoredOnsets]] = {}
        self._trials: dict[str, Branch] = {}
        self._alike: dict[str, str] = {}
        self._staged: dict[str, tuple[Path, Branch]] = {}

    def add_main(
        self, study: Study, planned: list[PlannedFit], inputs: Inputs, facts: Facts
    ) -> None:
        self._trials[digest(inputs)] = main = Branch(MAIN, study, "trials.csv", facts)
        self._add(main, planned)

    def add_variants(self, everyone: list[StoredOnsets], log: Corrections, stage: Stage) -> None:
        """Their new trial tables wait in staging folders until `publish_trials`."""
        main = self.all[0].study
        nobody = read_corrections(self._results.cache / "no-corrections", [])
        for name, planned in self._repeated.items():
            study = main.under(name)
            with blaming(f"variants.{name}"):
                onsets = everyone if study.detection == main.detection else self._find(name, study)
                own_log = log if main.variants[name].corrections else nobody
                branch = self._with_trials(name, study, onsets, own_log, stage)
            repeat = Repeat(name, branch.trials, tuple(branch.facts["failures"]))
            self._add(branch, [replace(fit, repeat=repeat) for fit in planned])
        for folder in (self._results.cache / FOLDER).glob("*"):
            if folder.name not in self._onsets:
                shutil.rmtree(folder, ignore_errors=True)

    def publish_trials(self) -> None:
        for step, (staged, branch) in self._staged.items():
            under = f"{FOLDER}/{branch.name}"
            self._results.publish(step, self.inputs[step], staged, under=under, facts=branch.facts)
        for folder in sorted(self._results.folder.glob(f"{FOLDER}/**/"), reverse=True):
            if not any(folder.iterdir()):
                folder.rmdir()

    def failures(self) -> Iterator[Failure]:
        """Of the participants who fail under a variant only."""
        main, *variants = self.all
        for branch in variants:
            for participant, reason in branch.facts["failures"].items():
                if participant not in main.facts["failures"]:
                    yield Failure("variant", branch.name, f"it lacks {participant}: {reason}")

    def _find(self, name: str, study: Study) -> list[StoredOnsets]:
        """In a cache of their own, so that the study's onsets and their rule stay as they are."""
        key = digest(study.detection)[:8]
        if key not in self._onsets:
            found = update_onsets(study, self._results.cache / FOLDER / key, self._workers)
            for stored in found:
                stored.discard_older()
            reasons = {
                f"{each.participant} under {name}": each.reason for each in found if each.path
            }
            self.onsets_redone += say_redoing("Onsets of", reasons)
            self._onsets[key] = found
        return self._onsets[key]

    def _with_trials(
        self, name: str, study: Study, everyone: list[StoredOnsets], log: Corrections, stage: Stage
    ) -> Branch:
        inputs = trial_inputs(study, everyone, log, self._results.cache)
        if earlier := self._trials.get(digest(inputs)):
            return Branch(name, study, earlier.trials, earlier.facts)
        step, path = f"{TRIALS} of {name}", f"{FOLDER}/{name}/trials.csv"
        self.inputs[step] = inputs
        if say_redoing("Making", {step: self._results.why(step, inputs)}):
            staged, facts = stage(study, everyone, log)
            self._staged[step] = staged, (branch := Branch(name, study, path, facts))
        else:
            branch = Branch(name, study, path, self._results.steps[step].facts)
        self._trials[digest(inputs)] = branch
        return branch

    def _add(self, branch: Branch, planned: list[PlannedFit]) -> None:
        for fit in planned:
            inputs = fit.inputs(branch.facts, branch.study.seed)
            if (step := self._step(fit.name, fit.step, inputs)) == fit.step:
                self.fits[step] = fit
            branch.fits[fit.name] = self.fits[step]
        for name, members in plan_comparisons(planned).items():
            steps = {label: branch.fits[fit].step for label, fit in members.items()}
            inputs = {step: digest(self.inputs[step]) for step in steps.values()}
            step = branch.comparisons[name] = self._step(
                name, f"{planned[0].folder}/{name}.csv", inputs
            )
            self.comparisons[step] = steps
        self.all.append(branch)

    def _step(self, name: str, step: str, inputs: Inputs) -> str:
        """The first step to have that name and those inputs."""
        step = self._alike.setdefault(digest([name, inputs]), step)
        self.inputs[step] = inputs
        return step
