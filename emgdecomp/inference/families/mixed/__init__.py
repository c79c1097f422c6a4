"""Linear and logistic mixed models."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from emgdecomp.inference.families.family import Array, Checks, Family, Index, Observed, Trials
from emgdecomp.inference.formulas.priors import SpreadPriorText
from emgdecomp.inference.parameters import POSITIVE, Parameter
from emgdecomp.inference.settings import Record
from emgdecomp.trials.columns import SIZES
from emgdecomp.trials.outcomes import QUANTITIES

if TYPE_CHECKING:
    from emgdecomp.inference.formulas.design import Design

MEAN = "mean"


class MixedModel(Family):
    lkj: float = Field(2.0, ge=1, le=1000)
    """Shape of the LKJ prior on the correlations between participant effects. At 1 every
    correlation matrix is as likely as any other; higher values favour weak correlations."""

    def correlation_prior(self) -> float:
        return self.lkj

    def _analysed(self, what: str, record: Record, verb: str = "was") -> str:
        text = f"{what} {verb} analysed with a Bayesian {self.title}"
        if prior := record["priors"].get("correlations"):
            text += (
                f" with correlated participant effects, under an {prior} prior (Lewandowski et "
                "al., 2009)"
            )
        return f"{text}."


class Lmm(MixedModel):
    """A linear mixed model of the logarithm of a time in seconds."""

    title: ClassVar = "linear mixed model"
    explains: ClassVar = "times"
    parameters: ClassVar = (
        # Times from 50 ms to 3 s, and effects up to a factor of e.
        Parameter(
            MEAN,
            "typical time",
            "Normal(-1, 1)",
            start=0.4,
            link="log",
            unit="s",
            spread=0.3,
            effect_spread=0.3,
            usual_spread=0.08,
            is_outcome=True,
        ),
        Parameter(
            "sigma",
            "sd of the logarithm",
            "HalfNormal(1)",
            start=0.3,
            usual_spread=0.03,
            limits=POSITIVE,
            has_formula=False,
        ),
    )

    kind: Literal["lmm"] = "lmm"
    trials: Literal["correct", "all"] = "correct"
    """Whether errors are fitted too."""
    sigma: SpreadPriorText = "HalfNormal(1)"
    """The prior of the residuals' standard deviation."""

    def suited_to(self, outcome: str) -> "Lmm":
        suited = LmmOfSizes if outcome in SIZES else Lmm
        return suited.model_construct(self.model_fields_set, **dict(self))

    def methods_opening(self, outcomes: str, record: Record, models: int) -> str:
        return self._analysed(f"The logarithm of {outcomes} in {self.trials} trials", record)

    def select(self, trials: pd.DataFrame, outcome: str) -> pd.DataFrame:
        from emgdecomp.inference.families.mixed.checks import correct_trials

        return correct_trials(trials, self.free_formulas()) if self.trials == "correct" else trials

    def check(self, designs: Mapping[str, "Design"], trials: pd.DataFrame, outcome: str) -> None:
        from emgdecomp.inference.families.mixed.checks import check_times

        check_times(designs[MEAN], trials, outcome)

    def first_estimates(self, trials: pd.DataFrame, outcome: str) -> pd.DataFrame:
        logs = np.log(trials[outcome]).groupby(trials.participant, sort=False)
        sd = (logs.obj - logs.transform("mean")).std() or logs.obj.std()
        return pd.DataFrame({MEAN: np.exp(logs.mean()), "sigma": sd})

    def log_density(self, trials: Trials, parameters: Array) -> tuple[Array, Array]:
        mean, sigma = parameters.T[:, trials.cell]
        standard = np.log(trials.values / mean) / sigma
        logp = -0.5 * standard**2 - np.log(math.sqrt(2 * math.pi) * sigma * trials.values)
        return logp, np.array([standard / (sigma * mean), (standard**2 - 1) / sigma])

    def simulate(self, parameters: Array, cell: Index, rng: np.random.Generator) -> Observed:
        mean, sigma = parameters.T[:, cell]
        return Observed(rng.lognormal(np.log(mean), sigma))

    def residual_checks(
        self, designs: Mapping[str, "Design"], trials: pd.DataFrame, values: Array, linear: Array
    ) -> Checks:
        from emgdecomp.inference.families.mixed.residuals import of_times

        tables, summary = of_times(designs[MEAN], trials, np.log(values), linear[:, 0])
        return tables, {"residuals": summary}


class LmmOfSizes(Lmm):
    """The same model of the logarithm of a burst's microvolts."""

    # From 5 µV to 2 mV. Electrodes and skin make people differ far more than their times do.
    parameters: ClassVar = (
        replace(
            Lmm.parameters[0],
            meaning="typical size",
            prior="Normal(4.6, 1.5)",
            start=100,
            unit="µV",
            spread=1.0,
            usual_spread=0.3,
        ),
        *Lmm.parameters[1:],
    )


class Glmm(MixedModel):
    """A logistic mixed model of accuracy, or of another yes-or-no column."""

    title: ClassVar = "logistic mixed model"
    explains: ClassVar = "shares"
    parameters: ClassVar = (
        # Accuracies from 5% to 99.9%.
        Parameter(
            MEAN,
            "accuracy",
            "Normal(1.5, 2.5)",
            start=0.8,
            link="logit",
            unit="share",
            effect=2.5,
            effect_spread=1.0,
            usual_spread=0.4,
            is_outcome=True,
        ),
    )

    kind: Literal["glmm"] = "glmm"

    def outcome_for(self, asked: str) -> str:
        return "correct" if asked in QUANTITIES else asked

    def suited_to(self, outcome: str) -> "Glmm":
        suited = Glmm if outcome == "correct" else GlmmOfEvents
        return suited.model_construct(self.model_fields_set, **dict(self))

    def methods_opening(self, outcomes: str, record: Record, models: int) -> str:
        verb = "were each" if " and " in outcomes else "was"
        return self._analysed(outcomes[:1].upper() + outcomes[1:], record, verb)

    def select(self, trials: pd.DataFrame, outcome: str) -> pd.DataFrame:
        from emgdecomp.inference.families.mixed.checks import check_shares

        check_shares(trials, self.free_formulas(), outcome)
        return trials

    def check(self, designs: Mapping[str, "Design"], trials: pd.DataFrame, outcome: str) -> None:
        from emgdecomp.inference.families.mixed.checks import check_groups

        check_groups(designs[MEAN], trials, outcome)

    def first_estimates(self, trials: pd.DataFrame, outcome: str) -> pd.DataFrame:
        hits = trials[outcome].astype(float).groupby(trials.participant, sort=False)
        return pd.DataFrame({MEAN: (hits.sum() + 4 * hits.obj.mean()) / (hits.size() + 4)})

    def log_density(self, trials: Trials, parameters: Array) -> tuple[Array, Array]:
        sign = 2 * trials.values - 1
        chance = 1 - trials.values + sign * parameters[trials.cell, 0]
        return np.log(chance), (sign / chance)[None]

    def simulate(self, parameters: Array, cell: Index, rng: np.random.Generator) -> Observed:
        return Observed((rng.random(len(cell)) < parameters[cell, 0]).astype(float))

    def residual_checks(
        self, designs: Mapping[str, "Design"], trials: pd.DataFrame, values: Array, linear: Array
    ) -> Checks:
        from emgdecomp.inference.families.mixed.residuals import of_accuracy

        tables, summary = of_accuracy(designs[MEAN], trials, values, linear[:, 0])
        return tables, {"residuals": summary}


class GlmmOfEvents(Glmm):
    """The same model of something that may as well be rare as common, such as a partial error."""

    parameters: ClassVar = (
        replace(Glmm.parameters[0], meaning="share of trials", prior="Normal(0, 2.5)", start=0.5),
    )
