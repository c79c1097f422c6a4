"""The full diffusion model."""

from typing import ClassVar, Literal

import numpy as np
import pandas as pd

from emgdecomp.inference.families.choices import ChoiceFamily
from emgdecomp.inference.families.ddm.parameters import ST, SV, SZ, A, T, V, Z
from emgdecomp.inference.families.family import Array, Index, Observed, Trials
from emgdecomp.inference.settings import Record


def diffusion_conventions(record: Record) -> str:
    ends = record["boundaries"]
    return (
        "v is drift towards the correct response, and z above 0.5 favours "
        f"'{ends['upper']}' over '{ends['lower']}'."
    )


class Ddm(ChoiceFamily):
    """A hierarchical Bayesian regression on the parameters of the full diffusion model."""

    title: ClassVar = "diffusion model"
    source: ClassVar = "Ratcliff & McKoon, 2008; diffusion constant 1"
    parameters: ClassVar = (V, A, Z, T, SV, SZ, ST)
    towards_correct: ClassVar = ("v",)
    implied_by_version_1: ClassVar = {"truncation": False}

    kind: Literal["ddm"] = "ddm"

    def conventions(self, record: Record) -> str:
        return diffusion_conventions(record)

    def is_symmetric(self) -> bool:
        return self.fixed_values().get("z") == 0.5

    def first_estimates(self, trials: pd.DataFrame, outcome: str) -> pd.DataFrame:
        from emgdecomp.inference.families.ddm.first_estimates import first_estimates

        return first_estimates(trials, outcome)

    def log_density(self, trials: Trials, parameters: Array) -> tuple[Array, Array]:
        from emgdecomp.wfpt.kernel import evaluate

        out = np.empty((1 + len(self.parameters), len(trials.values)))
        evaluate(trials.values, trials.upper, trials.cell, parameters, out)
        return out[0], out[1:]

    def window_probability(self, limits: Array, parameters: Array) -> Array:
        from emgdecomp.wfpt.window import window_probability

        return window_probability(parameters, limits)

    def simulate(self, parameters: Array, cell: Index, rng: np.random.Generator) -> Observed:
        from emgdecomp import wfpt

        return Observed(*wfpt.simulate(*parameters.T[:, cell], seed=rng))

    @classmethod
    def simulation_rules(cls, table: pd.DataFrame) -> dict[str, pd.Series]:
        v, a, z, t, sv, sz, st = (table[each.name] for each in cls.parameters)
        return {
            "v must be between -50 and 50": v.abs() <= 50,
            "a must be above 0 and at most 20": (a > 0) & (a <= 20),
            "sv, sz and st cannot be negative": (sv >= 0) & (sz >= 0) & (st >= 0),
            "z - sz/2 and z + sz/2 must lie between 0 and 1": (z - 0.5).abs() + sz / 2 < 0.5,
            "t is in seconds, from st/2 to 10": (t >= st / 2) & (t <= 10),
        }
