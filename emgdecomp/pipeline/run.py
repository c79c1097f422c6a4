"""The main job: bring a study's results up to date."""

import json
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from emgdecomp.errors import InputError
from emgdecomp.onsets.corrections import Corrections, read_corrections
from emgdecomp.pipeline.cache.digests import Inputs, code_digest, digest
from emgdecomp.pipeline.cache.messages import without_absolute_paths
from emgdecomp.pipeline.cache.onsets import StoredOnsets, update_onsets
from emgdecomp.pipeline.cache.results_folder import ResultsFolder, open_results
from emgdecomp.pipeline.execution.workers import Workers, attempt
from emgdecomp.pipeline.steps import follow_ups
from emgdecomp.pipeline.steps.trial_tables import TRIALS, trial_inputs, write_trial_tables
from emgdecomp.pipeline.steps.variants import Branches, repeated_fits
from emgdecomp.pipeline.study.analyses import PlannedFit, plan_fits
from emgdecomp.pipeline.study.settings import Study, StudySource, locate
from emgdecomp.pipeline.summary import Compared, Failure, RunSummary
from emgdecomp.progress import notice, say, say_redoing
from emgdecomp.tables import read_written, write_table

FAILURES = "failures.csv"
NOTICES = "notices.csv"
REPORT = "the report"
MOST_NOTICES = 12


def run(
    study: StudySource,
    out: Path | str | None = None,
    *,
    until: Literal["trials", "fits"] | None = None,
    fitting: bool = True,
    jobs: int | None = None,
    variants: Iterable[str] = (),
) -> RunSummary:
    """Make whichever results are missing or out of date, and take away what no longer holds.

    Parameters
    ----------
    study
        A study file, a shipped study's name, a dictionary of a file's keys, or a `Study`.
    out
        The results folder; by default ``results`` beside the study file.
    until
        Stop after the trial tables (``"trials"``), or the fits and comparisons (``"fits"``).
    fitting
        If false, the comparisons and the report cover only the fits that are already current.
    jobs
        How many cores to use; by default all.
    variants
        Shipped variants to add to the study's own, by name; ``"usual"`` stands for them all.

    Returns
    -------
    RunSummary
        What the folder now holds, and what failed or did not converge.
    """
    if until not in (None, "trials", "fits"):
        raise InputError(f"A run cannot stop at '{until}'. Give 'trials' or 'fits'.")
    study, out = locate(study, out)
    study = study.with_variants(variants)
    planned = plan_fits(study)
    follow_ups.check_questions(study, planned)
    repeated = repeated_fits(study, planned)
    with Workers(study.cluster, jobs) as workers, open_results(out) as results:
        steps = _Steps(study, planned, Branches(repeated, results, workers), results, workers)
        if until != "trials":
            steps.check_new_models()
        everyone = update_onsets(study, out, workers)
        for stored in everyone:
            stored.discard_older()
        redone = say_redoing("Onsets of", {m.participant: m.reason for m in everyone if m.path})
        steps.update_trials(everyone)
        if until != "trials":
            if fitting:
                steps.update_fits()
            steps.update_comparisons()
            steps.update_follow_ups()
        if until is None:
            steps.update_report()
        redone += steps.branches.onsets_redone
        done = steps.summary([f"the onsets of {name}" for name in redone])
    if not done.redone and not done.failures:
        say("Nothing was out of date.")
    return done


class _Steps:
    """Each step's files leave the results before anything that they were made from changes."""

    def __init__(
        self,
        study: Study,
        planned: list[PlannedFit],
        branches: Branches,
        results: ResultsFolder,
        workers: Workers,
    ) -> None:
        self.study = study
        self.results = results
        self.workers = workers
        self.settings = study.model_dump(mode="json")
        self.planned, self.branches = planned, branches
        # By step. They are filled once the trials show which fits the variants can share.
        self.fits, self.comparisons = branches.fits, branches.comparisons
        self.follow_ups: dict[str, follow_ups.FollowUp] = {}
        self.inputs: dict[str, Inputs] = {}
        self.trials: dict[str, Any] = {}
        self.failures: list[Failure] = []

    def check_new_models(self) -> None:
        """A model that was fitted needs no check, and the parser is slow to import."""
        fitted = {step.inputs.get("the model") for step in self.results.steps.values()}
        for fit in self.planned:
            if digest(fit.model) not in fitted:
                fit.check_formulas()

    def update_trials(self, everyone: list[StoredOnsets]) -> None:
        results = self.results
        log = read_corrections(self.study.folder / "corrections", [m.participant for m in everyone])
        inputs = self.inputs[TRIALS] = trial_inputs(self.study, everyone, log, results.cache)
        staged = None
        if say_redoing("Making", {TRIALS: results.why(TRIALS, inputs)}):
            staged, self.trials = self._stage_trials(self.study, everyone, log)
        else:
            self.trials = results.steps[TRIALS].facts
        self.failures = [Failure("participant", *each) for each in self.trials["failures"].items()]
        self.branches.add_main(self.study, self.planned, inputs, self.trials)
        self.branches.add_variants(everyone, log, self._stage_trials)
        self.failures += self.branches.failures()
        self._retire_stale()
        self._list_failures()
        if staged:
            notices = self.trials["notices"]
            for message in notices[:MOST_NOTICES]:
                notice(message)
            if notices[MOST_NOTICES:]:
                notice(f"{len(notices) - MOST_NOTICES} more notes are in {NOTICES}.")
            results.publish(TRIALS, inputs, staged, facts=self.trials)
        self.branches.publish_trials()

    def update_fits(self) -> None:
        reasons = {step: self.results.why(step, self.inputs[step]) for step in self.fits}
        if not any(reasons.values()):
            return
        from emgdecomp.pipeline.steps.fits import check_planned, fit_planned

        todo = [fit for step, fit in self.fits.items() if reasons[step]]
        snapshots = check_planned(todo, self.results)
        say_redoing("Fitting", {fit.label: reasons[fit.step] for fit in todo})
        omitted = list(self.trials["failures"])
        for fit, staged, result in fit_planned(
            todo, snapshots, self.study.seed, omitted, self.results, self.workers
        ):
            step = fit.step
            for message in result.notices:
                notice(f"{fit.label}: {message}")
            self.results.retire(REPORT, f"{fit.label} was fitted")
            if result.error:
                self._fail(Failure("fit", fit.label, result.failure))
            else:
                self.results.publish(step, self.inputs[step], staged, under=fit.folder, costly=True)
                say(f"Fitted {fit.label}.")

    def update_comparisons(self) -> None:
        for step, members in self.comparisons.items():
            ready = all(member in self.results.steps for member in members.values())
            if ready and say_redoing("Making", {step: self.results.why(step, self.inputs[step])}):
                from emgdecomp.pipeline.steps.comparisons import write_planned

                staged = self.results.staging()
                folders = {label: self.results.folder / fit for label, fit in members.items()}
                write = partial(write_planned, Path(step).stem, folders, self.results, self.workers)
                result = attempt(write, staged)
                self.results.retire(REPORT, f"{step} was made")
                if result.error:
                    self._fail(
                        Failure(
                            "comparison",
                            step.removeprefix("fits/").removesuffix(".csv"),
                            result.failure,
                        )
                    )
                else:
                    facts, under = {"note": result.value}, step.rpartition("/")[0]
                    self.results.publish(step, self.inputs[step], staged, under=under, facts=facts)

    def update_follow_ups(self) -> None:
        """They cover whichever fits are current, so they are made again when more are."""
        results = self.results
        covers = [step for step in self.branches.inputs if step in results.steps]
        for step, each in self.follow_ups.items():
            reason = results.why(step, each.inputs)
            if not reason and results.steps[step].facts["covers"] != covers:
                reason = "the fits changed"
            if say_redoing("Making", {step: reason}):
                failures = each.write(staged := results.staging())
                results.retire(REPORT, f"{step} were made")
                facts = {"covers": covers, "failures": failures}
                results.publish(step, each.inputs, staged, facts=facts)
            for failure in results.steps[step].facts["failures"]:
                self._fail(Failure(*failure))

    def update_report(self) -> None:
        if say_redoing("Making", {REPORT: self.results.why(REPORT, self.inputs[REPORT])}):
            staged = self.results.staging()
            result = attempt(self._write_report, staged)
            if result.error:
                self._fail(Failure("report", "report.html", result.failure))
            else:
                self.results.publish(REPORT, self.inputs[REPORT], staged)

    def summary(self, redone: list[str]) -> RunSummary:
        folder, steps = self.results.folder, self.results.steps
        fits = {fit.label: folder / step for step, fit in self.fits.items() if step in steps}
        main = self.branches.all[0]
        made = [name for step in self.follow_ups if step in steps for name in steps[step].outputs]
        return RunSummary(
            folder=folder,
            participants=self.trials["participants"],
            trials=self.trials["trials"],
            kept=self.trials["kept"],
            incomplete=self.trials["incomplete"],
            fits={name: path for name, path in fits.items() if name in main.fits},
            variant_fits={name: path for name, path in fits.items() if name not in main.fits},
            tables={Path(name).stem: folder / name for name in made},
            comparisons={
                Path(step).stem: Compared(
                    folder / step,
                    steps[step].facts["note"],
                    [self.fits[f].name for f in own.values()],
                )
                for step, own in self.comparisons.items()
                if step in steps and step in main.comparisons.values()
            },
            report=folder / "report.html" if REPORT in steps else None,
            unconverged=[
                name
                for name, path in fits.items()
                if not json.loads((path / "fit.json").read_bytes())["converged"]
            ],
            failures=self.failures,
            redone=redone + self.results.published,
        )

    def _retire_stale(self) -> None:
        """Once the new trials are known, so are the inputs of every later step."""
        results, inputs = self.results, self.inputs
        self.follow_ups = follow_ups.plan_follow_ups(self.branches, results)
        inputs |= self.branches.inputs | {step: x.inputs for step, x in self.follow_ups.items()}
        inputs[REPORT] = {step: digest(own) for step, own in inputs.items()} | {
            "the study file": digest(self.settings | {"cluster": None}),
            "emgdecomp": code_digest(),
        }
        inputs[FAILURES] = {"failures": digest(self.failures)}
        reasons = {
            step: results.why(step, inputs[step]) if step in inputs else f"{step} was removed"
            for step in results.steps
        }
        # A report can have no newer files beside it than those it was written from.
        stale = {step: reason for step, reason in reasons.items() if reason}
        if stale:
            results.retire(REPORT, stale.get(REPORT) or next(iter(stale.values())))
        for step in sorted(stale, key=self._leaving_order):
            results.retire(step, stale[step])

    def _leaving_order(self, step: str) -> int:
        """The report has left. Trial tables go last, and fits before them."""
        made = self.results.steps.get(step)
        return 2 if step.startswith(TRIALS) else int(bool(made and made.costly))

    def _shorten(self, message: str) -> str:
        study = self.study
        read = [study.folder / "corrections", self.results.cache, study.participants.table]
        return without_absolute_paths(message, study.folder, filter(None, read))

    def _stage_trials(
        self, study: Study, everyone: list[StoredOnsets], log: Corrections
    ) -> tuple[Path, dict[str, Any]]:
        """The folder with the new trial tables, and their facts. No message has a whole path."""
        facts = write_trial_tables(study, everyone, log, staged := self.results.staging())
        facts["notices"] = list(map(self._shorten, facts["notices"]))
        facts["failures"] = {name: self._shorten(why) for name, why in facts["failures"].items()}
        write_table(read_written(staged / NOTICES).map(self._shorten), staged / NOTICES)
        return staged, facts

    def _fail(self, failure: Failure) -> None:
        self.failures.append(failure._replace(reason=self._shorten(failure.reason)))
        self._list_failures()

    def _list_failures(self) -> None:
        inputs = {"failures": digest(self.failures)}
        if self.failures and self.results.why(FAILURES, inputs):
            staged = self.results.staging()
            write_table(pd.DataFrame(self.failures), staged / FAILURES)
            self.results.publish(FAILURES, inputs, staged)

    def _write_report(self, into: Path) -> None:
        from emgdecomp.report.page import write_report

        write_report(self.results.folder, self.settings, into, self.workers.compute)
