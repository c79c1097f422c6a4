"""A D*M fit of a whole trial table."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from emgdecomp.compute import Compute
from emgdecomp.inference.dstarm import cautions, intervals, summaries
from emgdecomp.inference.dstarm.densities import Densities, density_tables
from emgdecomp.inference.dstarm.estimation import Estimates, fit_participant
from emgdecomp.inference.dstarm.person import STEP, Floats, Person, split_into_people
from emgdecomp.inference.dstarm.population import BIASED, coefficient_replicates
from emgdecomp.inference.dstarm.search_space import Z
from emgdecomp.inference.dstarm.settings import DECISION, DstarmModel
from emgdecomp.inference.families.boundaries import find_boundaries
from emgdecomp.inference.formulas.design import Design
from emgdecomp.inference.result import FitData
from emgdecomp.inference.uncertainty import Resamples
from emgdecomp.progress import notice, progress_bar


def fit(
    trials: pd.DataFrame,
    designs: dict[str, Design],
    model: DstarmModel,
    outcome: str,
    seed: int,
    compute: Compute,
) -> FitData:
    people = split_into_people(trials, model, designs, outcome)
    results: list[Estimates] = []
    with progress_bar(f"D*M on {outcome}", len(people)) as show:
        for result in compute.map(partial(fit_participant, model=model, seed=seed), people):
            results.append(result)
            show(len(results))

    values = [_replicates(person, each) for person, each in zip(people, results, strict=True)]
    methods = [
        {"dstarm": {name: replicates[0] for name, replicates in own.items()}, **each.traditional}
        for own, each in zip(values, results, strict=True)
    ]
    densities = _densities(designs["t"], people, results)
    estimates = summaries.estimates_table(designs, people, methods)
    checks = pd.concat(map(cautions.group_checks, people, results), ignore_index=True)
    tables = {
        **density_tables(densities["nondecision"]),
        "group_checks": checks,
        "estimates": estimates,
        "sign_tests": summaries.sign_tests(designs, estimates),
        **summaries.fitted_tables(designs, people, results),
        "searches": _searches(people, results),
    }
    data = {
        **Resamples.from_replicates(coefficient_replicates(designs, people, values, seed)).groups(),
        "densities": xr.Dataset({name: each.to_array(name) for name, each in densities.items()}),
    }
    problems = [
        f"For participant {person.participant}, {problem}."
        for person, each in zip(people, results, strict=True)
        for problem in cautions.problems(person, each)
    ]
    notes = list(cautions.notes(people, results, checks))
    for note in notes:
        notice(note)
    bootstrap = intervals.bootstrap_label(model.resamples)
    student = intervals.STUDENT
    if biased := [name for name in BIASED if name in designs]:
        student += f", for {' and '.join(biased)} {intervals.WIDENED}"
    info = {
        "converged": not problems,
        "divergences": 0,
        "problems": problems,
        "cautions": list(cautions.cautions(model, people, results, checks)),
        "notes": notes,
        "links": {name: "logit" if name == "z" else "identity" for name in designs},
        "interval": student if len(people) > 1 else bootstrap,
        "participant_interval": bootstrap,
        "boundaries": find_boundaries(trials, model.boundaries).names,
    }
    tables = {name: table for name, table in tables.items() if len(table)}
    return FitData(model, outcome, trials, xr.DataTree.from_dict(data), info, tables)


def _replicates(person: Person, estimates: Estimates) -> dict[str, Floats]:
    shares = estimates.nondecision
    decision = {name: estimates.parameters[:, DECISION.index(name)] for name in person.matrices}
    if "sz" in decision:
        decision["sz"] = intervals.open_unresolved(decision["sz"], estimates.parameters[0, Z])
    return decision | {"t": shares @ (STEP * np.arange(shares.shape[-1]))}


def _densities(
    t: Design, people: Sequence[Person], results: Sequence[Estimates]
) -> dict[str, Densities]:
    groups = t.cells(pd.concat([person.groups for person in people]), t.conditions)
    found = {}
    for name in ("nondecision", "motor"):
        own = [
            (person.participant, person.groups, getattr(each, name))
            for person, each in zip(people, results, strict=True)
        ]
        if own[0][2] is not None:
            found[name] = Densities.gather(groups, own)
    return found


def _searches(people: Sequence[Person], results: Sequence[Estimates]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "participant": person.participant,
            "method": method,
            "objective": optimum.value,
            "searches": optimum.searches,
            "recurrences": optimum.recurrences,
            "failed_resamples": each.failed_resamples if method == "dstarm" else 0,
        }
        for person, each in zip(people, results, strict=True)
        for method, optimum in each.optima.items()
    )
