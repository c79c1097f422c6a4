"""Simulating and fitting some of a plan's studies, and keeping a few numbers of each."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from emgdecomp.compute import Compute
from emgdecomp.errors import InputError
from emgdecomp.inference import fitting
from emgdecomp.inference.families.family import Array
from emgdecomp.inference.regression.estimates import Estimates, population_keys, unknown_keys
from emgdecomp.inference.regression.layout import Layout, lay_out
from emgdecomp.inference.regression.quick_fit import quick_fit
from emgdecomp.inference.uncertainty import Draws
from emgdecomp.progress import collecting_notices
from emgdecomp.simulation.planning.studies import Experiment, StudySimulator
from emgdecomp.simulation.planning.truth import Truth, effect_keys

type Method = Literal["quick", "full"]
type Study = dict[str, Any]
"""As JSON can hold it: its size and number, and either `failure` or `rows` with their `fit`."""


@dataclass(frozen=True)
class Batch:
    participants: int
    trials: int
    is_null: bool
    """Whether every effect is 0 on average. The spreads stay as they are."""
    numbers: range

    @property
    def labels(self) -> dict[str, int]:
        return {"participants": self.participants, "trials": self.trials, "null": self.is_null}

    def failed(self, reason: str) -> list[Study]:
        return [{**self.labels, "study": number, "failure": reason} for number in self.numbers]


def analyse(experiment: Experiment, method: Method, seed: int, batch: Batch) -> list[Study]:
    """A study's trials depend on its size and number alone, and not on the method or the batch."""
    simulator = StudySimulator(experiment, batch.participants, batch.trials)
    truth = dict(experiment.truth)
    if batch.is_null:
        truth |= dict.fromkeys(effect_keys(simulator.layout), 0.0)
    studies = []
    for number in batch.numbers:
        rng = np.random.default_rng([seed, *batch.labels.values(), number])
        try:
            with collecting_notices():
                found = _one_study(simulator, truth, method, rng)
        except InputError as error:
            found = {"failure": str(error)}
        studies.append({**batch.labels, "study": number, **found})
    return studies


def _one_study(
    simulator: StudySimulator, truth: Truth, method: Method, rng: np.random.Generator
) -> Study:
    experiment = simulator.experiment
    table, unknowns = simulator.draw(truth, rng)
    prepared = fitting.prepare(table, experiment.model, experiment.column)
    layout = lay_out(experiment.model, prepared.designs)
    if population_keys(layout) != list(truth):
        raise InputError("So many trials were lost that a term of the model had none.")
    # A participant may have lost every trial, so the unknowns are matched by name.
    true_value = dict(zip(unknown_keys(simulator.layout), unknowns, strict=True))
    unknowns = np.array([true_value[key] for key in unknown_keys(layout)])
    seed, found = int(rng.integers(2**31)), None
    if method == "quick":
        found = quick_fit(
            experiment.model, layout, prepared.trials, prepared.outcome, unknowns, seed
        )
    if found is None:
        fit = fitting.fit_prepared(prepared, seed, Compute(threads=1))
        found, method = Estimates.of_fit(fit, layout), "full"
    rows = pd.DataFrame(list(truth), columns=["parameter", "term"]).assign(truth=[*truth.values()])
    rows = rows.join(Draws.describe(found.population)).to_dict("records")
    for at, recovery in _recovery(layout, unknowns, found.means):
        rows[at] |= recovery
    kept = float((table["excluded"] == "").mean())
    return {"fit": method, "converged": found.converged, "kept": kept, "rows": rows}


def _recovery(layout: Layout, true: Array, means: Array) -> Iterator[tuple[int, dict[str, float]]]:
    """Of participants' own coefficients, with the position of the spread that they belong to."""
    for parameter, design in layout.designs.items():
        shared = dict(zip(design.population.terms, layout.positions[parameter], strict=True))
        for group in (group for group in design.groups if "participant" in group.by):
            spreads, effects = layout.positions[f"{group.name}_sd"], layout.positions[group.name]
            for term, spread, at in zip(group.matrix.terms, spreads, effects.T, strict=True):
                errors = means[at] - true[at]
                if term in shared:
                    errors += means[shared[term]] - true[shared[term]]
                found = {"participant_rmse": float(np.sqrt(np.mean(errors**2)))}
                if np.ptp(true[at]) > 0 and np.ptp(means[at]) > 0:
                    found["participant_correlation"] = float(np.corrcoef(true[at], means[at])[0, 1])
                yield spread, found
