"""The tables that are read off finished fits: the study's questions, and its variants' effects."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from emgdecomp.errors import InputError, blaming, suggest
from emgdecomp.pipeline.cache.digests import Inputs, code_digest, digest
from emgdecomp.pipeline.cache.results_folder import ResultsFolder
from emgdecomp.pipeline.execution.workers import attempt, one_blas_thread
from emgdecomp.pipeline.steps.variants import Branch, Branches
from emgdecomp.pipeline.study.analyses import PlannedFit
from emgdecomp.pipeline.study.settings import Study
from emgdecomp.pipeline.summary import Failure
from emgdecomp.posterior.questions.settings import Correlation, Hypothesis, Question, Reliability
from emgdecomp.posterior.variants import NUMBERS, VERDICT, differences, side_by_side
from emgdecomp.tables import read_written, write_table

HYPOTHESES, INDIVIDUAL = "hypotheses.csv", "individual_differences.csv"
VARIANTS, VARIANT_EFFECTS = "variants.csv", "variant_effects.csv"


@dataclass(frozen=True)
class FollowUp:
    inputs: Inputs
    write: Callable[[Path], list[Failure]]
    """Writes to a staging folder, from whichever fits are current."""


def check_questions(study: Study, planned: list[PlannedFit]) -> None:
    """What can be refused before any recording is read."""
    for name, analysis in study.analyses.items():
        own = [fit for fit in planned if fit.analysis == name]
        outcomes = dict.fromkeys(fit.outcome for fit in own)
        for key, question in analysis.questions().items():
            with blaming(f"analyses.{name}.{key}"):
                for outcome in question.outcomes:
                    if outcome not in outcomes:
                        hint = suggest(outcome, outcomes)
                        raise InputError(f"the analysis has no outcome '{outcome}'. {hint}")
                for fit in own:
                    question.expression(fit.model)


def plan_follow_ups(branches: Branches, results: ResultsFolder) -> dict[str, FollowUp]:
    """By step."""
    main = branches.all[0]
    study = main.study
    shared = {step: digest(inputs) for step, inputs in branches.inputs.items()} | {
        "[variants]": digest(study.variants),
        "the trials": digest(main.facts["columns"]),
        "emgdecomp": code_digest("posterior", "pipeline/steps", "pipeline/study"),
    }
    found = {}
    if any(questions := [analysis.questions() for analysis in study.analyses.values()]):
        inputs = shared | {"the questions": digest(questions)}
        found["the questions' answers"] = FollowUp(inputs, partial(_answers, branches, results))
    if study.variants:
        inputs = shared | {"the study file": digest([study.exclusions, study.detection])}
        found["the variants' tables"] = FollowUp(inputs, partial(_variants, branches, results))
    return found


def _answers(branches: Branches, results: ResultsFolder, into: Path) -> list[Failure]:
    from emgdecomp.posterior.store import read_fit

    study = branches.all[0].study
    failures: dict[tuple[str, str], Failure] = {}
    scores = _scores(study, results.folder / "trials.csv")
    rows = defaultdict(list)
    for step, planned in branches.fits.items():
        asked = study.analyses[planned.analysis].questions()
        if step not in results.steps or not asked:
            continue
        fit = read_fit(results.folder / step)
        for key, question in asked.items():
            if question.outcomes and planned.outcome not in question.outcomes:
                continue
            with one_blas_thread():
                result = attempt(partial(_answer, fit, scores), question)
            if result.error:
                name = f"analyses.{planned.analysis}.{key}"
                failure = Failure("question", f"{name} of {planned.label}", result.failure)
                failures.setdefault((name, result.failure), failure)
                continue
            for place, branch in enumerate(branches.all):
                if branch.fits.get(planned.name) is planned:
                    labels = {"analysis": planned.analysis, "model": planned.variant}
                    labels |= {"name": key.partition(".")[2], "outcome": planned.outcome}
                    table = _labelled(result.value, labels | {"variant": branch.name})
                    order = [[*study.analyses].index(planned.analysis), [*asked].index(key)]
                    order += [[*branches.all[0].fits].index(planned.name), place]
                    file = HYPOTHESES if isinstance(question, Hypothesis) else INDIVIDUAL
                    rows[file].append((order, table))
    for file, parts in rows.items():
        write_table(
            pd.concat([table for _, table in sorted(parts, key=lambda x: x[0])]), into / file
        )
    return list(failures.values())


def _answer(fit: Any, scores: pd.DataFrame, question: Question) -> pd.DataFrame:
    from emgdecomp.posterior.questions import hypothesis, individual

    if isinstance(question, Hypothesis):
        return hypothesis.answer_hypothesis(fit, question)
    if isinstance(question, Reliability):
        return _labelled(individual.answer_reliability(fit, question), {"kind": "reliability"})
    assert isinstance(question, Correlation)
    if question.score not in scores:
        raise InputError(
            f"trials.csv has no column '{question.score}'. Add it to the table under "
            f"[participants]. {suggest(question.score, scores.columns)}"
        )
    found = individual.answer_correlation(fit, question, scores[question.score])
    return _labelled(found, {"kind": "correlation"})


def _scores(study: Study, path: Path) -> pd.DataFrame:
    """The columns between `trial` and `stimulus`, among which are the participants' own."""
    if not any(analysis.correlations for analysis in study.analyses.values()):
        return pd.DataFrame()
    return read_written(path).set_index("participant").loc[:, "trial":"stimulus"].iloc[:, 1:-1]


def _variants(branches: Branches, results: ResultsFolder, into: Path) -> list[Failure]:
    main = branches.all[0]
    parts = []
    for analysis, model in dict.fromkeys((fit.analysis, fit.variant) for fit in main.fits.values()):
        found = {
            branch.name: pd.concat(tables)
            for branch in branches.all
            if (tables := list(_effects(branch, analysis, model, branches, results)))
        }
        if main.name in found and len(found) > 1:
            parts.append(_labelled(side_by_side(found), {"analysis": analysis, "model": model}))
    effects = pd.concat(parts) if parts else pd.DataFrame(columns=["variant", "conclusion"])
    if parts:
        write_table(effects, into / VARIANT_EFFECTS)
    rows = []
    for branch in branches.all:
        judged = effects[(effects.variant == branch.name) & (effects.conclusion != "")]
        fits = [fit.step for fit in branch.fits.values()]
        rows.append(
            {
                "variant": branch.name,
                "changes": "; ".join(_changes(main.study, branch)),
                "participants": branch.facts["participants"],
                "kept": branch.facts["kept"],
                "conclusions": len(judged),
                "changed": int(judged.changed.sum()) if parts else 0,
                "same_as": _same_as(branch, branches),
                "trials": branch.trials,
                "fits": "; ".join(step for step in fits if step in results.steps),
                "missing_fits": sum(step not in results.steps for step in fits),
            }
        )
    write_table(pd.DataFrame(rows), into / VARIANTS)
    return []


def _effects(
    branch: Branch, analysis: str, model: str, branches: Branches, results: ResultsFolder
) -> Iterator[pd.DataFrame]:
    """Of each outcome, and of the differences between outcomes."""
    own = [fit for fit in branch.fits.values() if (fit.analysis, fit.variant) == (analysis, model)]
    steps = {fit.step: fit.outcome for fit in own if fit.step in results.steps}
    for step, outcome in steps.items():
        yield _typed(read_written(results.folder / step / "effects.csv")).assign(outcome=outcome)
    for step in branch.comparisons.values():
        if step in results.steps and set(branches.comparisons[step].values()) <= steps.keys():
            compared = read_written(results.folder / step)
            yield from map(_typed, differences(compared, [*steps.values()]))


def _typed(table: pd.DataFrame) -> pd.DataFrame:
    numbers = {name: table[name].mask(table[name] == "").astype(float) for name in NUMBERS}
    return table.assign(**numbers, **{name: table[name] == "True" for name in VERDICT})


def _same_as(branch: Branch, branches: Branches) -> str:
    """The first branch before it that has all of its fits or, without analyses, its trials."""
    for earlier in branches.all[: branches.all.index(branch)]:
        are_shared = all(earlier.fits.get(name) is fit for name, fit in branch.fits.items())
        if are_shared and (branch.fits or earlier.trials == branch.trials):
            return earlier.name
    return ""


def _changes(study: Study, branch: Branch) -> Iterator[str]:
    """As a study file would have them, or why they change nothing."""
    if not (variant := study.variants.get(branch.name)):
        return
    for table in ("exclusions", "detection"):
        before, after = (getattr(s, table).model_dump(mode="json") for s in (study, branch.study))
        if getattr(variant, table) and before == after:
            is_marked = table == "detection" and study.recordings.markers
            yield "the onsets come from marker files" if is_marked else f"the study's own {table}"
        for key in (key for key in after if after[key] != before[key]):
            yield f"{key} = {_written(after[key])}"
    if not variant.corrections:
        yield "without corrections"
    if variant.prior_width != 1:
        yield f"prior_width = {variant.prior_width:g}"
    for name, priors in variant.priors.items():
        yield f"priors.{name} = {_written(priors.model_dump())}"


def _written(value: Any) -> str:
    if isinstance(value, dict):
        given = {key: x for key, x in value.items() if x not in (None, [], {})}
        return f"{{ {', '.join(f'{key} = {_written(x)}' for key, x in given.items())} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_written, value))}]"
    return json.dumps(False if value is None else value, ensure_ascii=False)


def _labelled(table: pd.DataFrame, labels: dict[str, str]) -> pd.DataFrame:
    return table.assign(**labels)[[*labels, *table.columns]]
