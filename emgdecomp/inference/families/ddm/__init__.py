"""The full diffusion model."""

from typing import ClassVar, Literal

import numpy as np
import pandas as pd

from emgdecomp.inference.families.choices import ChoiceFamily
from emgdecomp.inference.families.ddm.parameters import ST, SV, SZ, A, T, V, Z
from emgdecomp.inference.families.family import Array, Index, Observed, Trials


class Ddm(ChoiceFamily):
    """A hierarchical Bayesian regression on the parameters of the full diffusion model."""

    title: ClassVar = "diffusion model"
    source: ClassVar = "Ratcliff & McKoon, 2008; diffusion constant 1"
    parameters: ClassVar = (V, A, Z, T, SV, SZ, ST)
    towards_correct: ClassVar = ("v",)

    kind: Literal["ddm"] = "ddm"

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
