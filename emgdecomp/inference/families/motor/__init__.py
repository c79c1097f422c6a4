"""Response, premotor time and motor time together, under two accounts of motor time."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np
import pandas as pd

from emgdecomp.errors import InputError
from emgdecomp.inference.families.choices import ChoiceFamily
from emgdecomp.inference.families.ddm import diffusion_conventions
from emgdecomp.inference.families.ddm.parameters import SV, A, V, Z
from emgdecomp.inference.families.family import Array, Index, Observed, Trials
from emgdecomp.inference.families.motor.parameters import (
    MT_MEAN,
    MT_TAIL,
    SD_MOTOR,
    SD_ONSET,
    SD_T,
    T_MOTOR,
    M,
    T,
)
from emgdecomp.inference.settings import Record
from emgdecomp.progress import notice

if TYPE_CHECKING:
    from emgdecomp.inference.formulas.design import Design

STRAY_MT = 0.12
"""A contaminant's MT is log-logistic with this median and a shape of 2, and shorter than its RT.
That is broad enough for an onset that was marked on the wrong burst."""


class MotorFamily(ChoiceFamily):
    """It observes RT and MT, since trials are lost by their RT. PMT is their difference."""

    joint_columns: ClassVar = ("mt",)
    measurement_error: ClassVar = SD_ONSET.name
    towards_correct: ClassVar = ("v",)
    is_dual: ClassVar[bool]
    account: ClassVar[str]
    """Its sentence for the methods."""

    def own_outcome(self) -> str:
        return "rt"

    def methods_opening(self, outcomes: str, record: Record, models: int) -> str:
        opening = super().methods_opening("responses, PMT and MT together", record, models)
        return f"{opening} {self.account}"

    def methods_details(self, records: Sequence[Record]) -> list[str]:
        said = "Encoding time and residual motor time were normal."
        if self.fixed_values().get(SD_ONSET.name) != 0:
            said += " A normal error of each onset was added to its PMT and taken from its MT."
        return [said, *super().methods_details(records)]

    def conventions(self, record: Record) -> str:
        return diffusion_conventions(record)

    def is_symmetric(self) -> bool:
        return self.fixed_values().get("z") == 0.5

    def after_decision(self) -> tuple[str, ...]:
        return tuple(p.name for p in self.parameters if p not in (V, A, Z, SV))

    def select(self, trials: pd.DataFrame, outcome: str) -> pd.DataFrame:
        is_split = (trials.mt > 0) & (trials.mt < trials.rt)
        if is_split.mean() < 0.5:
            raise InputError(
                f"A {self.title} needs motor times between 0 and RT, and most trials have none. "
                "Check that the table's mt and rt are in the same unit."
            )
        if not is_split.all():
            notice(
                f"{(~is_split).sum():,} trials are left out of the fit: their mt is not between "
                "0 and their rt."
            )
        return super().select(trials[is_split].reset_index(drop=True), outcome)

    def check(self, designs: Mapping[str, "Design"], trials: pd.DataFrame, outcome: str) -> None:
        from emgdecomp.inference.formulas.circular import refuse_copies

        for name, design in designs.items():
            if "mt" in design.formula.columns:
                raise InputError(
                    f"The formula of {name} names mt, which a {self.title} is to explain. "
                    "Remove it; `previous_mt` may be a predictor."
                )
            refuse_copies(design, trials, "mt")
        super().check(designs, trials, outcome)

    def first_estimates(self, trials: pd.DataFrame, outcome: str) -> pd.DataFrame:
        from emgdecomp.inference.families.motor.first_estimates import first_estimates

        return first_estimates(trials, self.is_dual)

    def log_density(self, trials: Trials, parameters: Array) -> tuple[Array, Array]:
        from emgdecomp.wfpt.dual_threshold.density import evaluate

        out = np.empty((1 + len(self.parameters), len(trials.values)))
        if len(trials.values):
            (mt,) = trials.others
            pmt = trials.values - mt
            evaluate(pmt, mt, trials.upper, trials.cell, parameters, self.is_dual, out)
        return out[0], out[1:]

    def window_probability(self, limits: Array, parameters: Array) -> Array:
        from emgdecomp.wfpt.dual_threshold.window import window_probability

        return window_probability(parameters, limits, self.is_dual)

    def simulate(self, parameters: Array, cell: Index, rng: np.random.Generator) -> Observed:
        from emgdecomp.wfpt.dual_threshold.simulator import draw

        pmt, mt, upper = draw(parameters[cell], self.is_dual, rng)
        return Observed(pmt + mt, upper, {"mt": mt})

    def stray_others_density(self, trials: Trials) -> Array:
        (mt,) = trials.others
        return 2 * mt * (STRAY_MT / (STRAY_MT**2 + mt**2)) ** 2 / _stray_share(trials.values)

    def draw_stray_others(self, times: Array, rng: np.random.Generator) -> dict[str, Array]:
        share = rng.random(len(times)) * _stray_share(times)
        return {"mt": STRAY_MT * np.sqrt(share / (1 - share))}


def _stray_share(below: Array) -> Array:
    return below**2 / (STRAY_MT**2 + below**2)


class DualThreshold(MotorFamily):
    """The muscle starts at an inner threshold, and the decision goes on until the response."""

    title: ClassVar = "dual-threshold diffusion model"
    source: ClassVar = "Servant et al., 2021; diffusion constant 1"
    claim: ClassVar = "the decision goes on during motor time"
    parameters: ClassVar = (V, A, Z, T, SV, SD_T, M, T_MOTOR, SD_MOTOR, SD_ONSET)
    is_dual: ClassVar = True
    account: ClassVar = (
        "In it, the muscle starts when the evidence last passes a share m of the boundary, and MT "
        "is the rest of the way plus a residual."
    )

    kind: Literal["dual-threshold"] = "dual-threshold"


class IndependentMotor(MotorFamily):
    """The decision ends when the muscle starts, and motor time is independent of it."""

    title: ClassVar = "premotor diffusion model"
    source: ClassVar = "Weindel et al., 2021; diffusion constant 1"
    claim: ClassVar = "the decision ends when the muscle starts"
    parameters: ClassVar = (V, A, Z, T, SV, SD_T, MT_TAIL, MT_MEAN, SD_MOTOR, SD_ONSET)
    is_dual: ClassVar = False
    account: ClassVar = (
        "In it, the muscle starts when the evidence reaches a boundary, and MT is an independent "
        "skewed time plus a residual."
    )

    kind: Literal["independent-motor"] = "independent-motor"
