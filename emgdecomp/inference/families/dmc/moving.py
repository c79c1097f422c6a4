"""What the families share whose drift or boundaries change in time, and the simplest of them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from pydantic import model_validator

from emgdecomp.inference.families.choices import ChoiceFamily
from emgdecomp.inference.families.ddm import diffusion_conventions
from emgdecomp.inference.families.ddm.parameters import ST, SZ, A, T, V, Z
from emgdecomp.inference.families.dmc.parameters import COLLAPSE, HALF_TIME
from emgdecomp.inference.families.family import Array, Evaluation, Index, Observed, Trials
from emgdecomp.inference.settings import Record
from emgdecomp.progress import notice

if TYPE_CHECKING:
    from emgdecomp.inference.formulas.design import Design

MANY_CELLS_EACH = 50


class Moving(ChoiceFamily):
    """Its parameters are any of those of `wfpt.moving`, under their names there."""

    towards_correct: ClassVar[tuple[str, ...]] = ("v",)
    time_courses: ClassVar[dict[str, str]] = {"half_time": "collapse"}
    """Each time, and the size without which it has no effect."""

    @model_validator(mode="after")
    def _check_time_courses(self) -> Self:
        for time, size in self.time_courses.items():
            if time in self.free_formulas() and self.fixed_values().get(size) == 0:
                raise ValueError(
                    f"{time} has no effect while {size} is 0, so it cannot be estimated. Give "
                    f'{size} a formula, such as "1", or fix {time} at a number.'
                )
        return self

    def check(self, designs: Mapping[str, "Design"], trials: pd.DataFrame, outcome: str) -> None:
        super().check(designs, trials, outcome)
        columns = {"participant"}.union(*(design.formula.columns for design in designs.values()))
        cells = trials.groupby(sorted(columns)).ngroups
        if cells > MANY_CELLS_EACH * trials.participant.nunique():
            notice(
                f"A {self.title} is solved anew for each of the {cells:,} combinations of "
                "participant and predictors, so this fit will be slow. Round a predictor that "
                "changes with every trial to a few values."
            )

    def methods_details(self, records: Sequence[Record]) -> list[str]:
        collapses = self.fixed_values().get("collapse") != 0
        said = ["The boundaries collapsed along a hyperbola."] * collapses
        return [*said, *super().methods_details(records)]

    def conventions(self, record: Record) -> str:
        said = diffusion_conventions(record)
        if self.fixed_values().get("collapse") == 0:
            return said
        return (
            f"{said} After s seconds of deciding, the boundaries are "
            "a (1 - collapse s / (s + half_time)) apart."
        )

    def is_symmetric(self) -> bool:
        return self.fixed_values().get("z") == 0.5

    def first_estimates(self, trials: pd.DataFrame, outcome: str) -> pd.DataFrame:
        from emgdecomp.inference.families.ddm.first_estimates import first_estimates

        return first_estimates(trials, outcome)

    def evaluate(self, trials: Trials, parameters: Array, limits: Array | None) -> Evaluation:
        from emgdecomp.wfpt.moving.density import evaluate_cells

        rows, columns = self._for_solver(parameters)
        found, windows = evaluate_cells(trials.values, trials.upper, trials.starts, rows, limits)
        own = np.append(0, 1 + columns)
        window = None if limits is None else windows[own].T
        return self.evaluation(trials, found[0], found[own[1:]], window)

    def log_density(self, trials: Trials, parameters: Array) -> tuple[Array, Array]:
        from emgdecomp.wfpt.moving.density import evaluate_cells

        rows, columns = self._for_solver(parameters)
        found = evaluate_cells(trials.values, trials.upper, trials.starts, rows)[0]
        return found[0], found[1 + columns]

    def simulate(self, parameters: Array, cell: Index, rng: np.random.Generator) -> Observed:
        from emgdecomp.wfpt.moving.simulator import draw

        distinct, row = np.unique(parameters, axis=0, return_inverse=True)
        return Observed(*draw(self._for_solver(distinct)[0], row[cell], rng))

    def _for_solver(self, parameters: Array) -> tuple[Array, Index]:
        """The solver's rows, and which of their columns are this family's."""
        defaults, columns = _solver_columns(tuple(each.name for each in self.parameters))
        rows = np.tile(defaults, (len(parameters), 1))
        rows[:, columns] = parameters
        return rows, columns


@cache
def _solver_columns(names: tuple[str, ...]) -> tuple[Array, Index]:
    from emgdecomp.wfpt.moving.density import DEFAULTS
    from emgdecomp.wfpt.moving.process import PARAMETERS

    defaults = np.array([DEFAULTS.get(name, np.nan) for name in PARAMETERS])
    return defaults, np.array([PARAMETERS.index(name) for name in names])


class Collapsing(Moving):
    """A hierarchical Bayesian regression on a diffusion model whose boundaries close in time."""

    title: ClassVar = "collapsing-boundary diffusion model"
    source: ClassVar = "diffusion constant 1"
    parameters: ClassVar = (V, A, Z, T, replace(COLLAPSE, left_out="1"), HALF_TIME, SZ, ST)

    kind: Literal["collapsing"] = "collapsing"
