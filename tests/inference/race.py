"""A family from outside the package: a race between two lognormal finishing times."""

from typing import ClassVar

import numpy as np
from scipy.special import log_ndtr

from emgdecomp import ChoiceFamily, Observed, Parameter, register_family

LOG_ROOT = 0.5 * np.log(2 * np.pi)


@register_family
class Race(ChoiceFamily):
    kind: str = "race"
    title: ClassVar = "lognormal race model"
    towards_correct: ClassVar = ("lead",)
    parameters: ClassVar = (
        Parameter("lead", "advantage", "Normal(0.5, 1)", 0.5, spread=0.3, usual_spread=0.1),
        Parameter("pace", "finishing time", "Normal(-1, 1)", 0.3, "log", "s", spread=0.3),
        Parameter("noise", "width", "Normal(-0.7, 0.5)", 0.5, "log", left_out="1"),
        Parameter(
            "delay",
            "non-decision time",
            "Gamma(0.3, 0.15)",
            start=0.2,
            unit="s",
            effect=0.2,
            usual_spread=0.03,
            limits=(0, np.inf),
            role="shift",
        ),
    )

    def log_density(self, trials, parameters):
        lead, pace, noise, delay = parameters.T[:, trials.cell]
        side = np.where(trials.upper, 0.5, -0.5)
        is_possible = trials.values > delay
        time = np.where(is_possible, trials.values - delay, 1)
        winner, loser = ((np.log(time / pace) + x * lead) / noise for x in (side, -side))
        logp = log_ndtr(-loser) - winner**2 / 2 - np.log(noise * time) - LOG_ROOT
        hazard = np.exp(-(loser**2) / 2 - LOG_ROOT - log_ndtr(-loser))
        slopes = [
            side * (hazard - winner) / noise,
            (winner + hazard) / (noise * pace),
            (winner**2 + hazard * loser - 1) / noise,
            (1 + (winner + hazard) / noise) / time,
        ]
        return np.where(is_possible, logp, -np.inf), np.array(slopes) * is_possible

    def simulate(self, parameters, cell, rng):
        lead, pace, noise, delay = parameters.T[:, cell]
        lower, upper = (pace * rng.lognormal(x * lead, noise) for x in (0.5, -0.5))
        return Observed(delay + np.minimum(lower, upper), upper < lower)
