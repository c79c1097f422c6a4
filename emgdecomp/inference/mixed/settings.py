"""The model files of the mixed models."""

from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from emgdecomp.inference.priors import SpreadPriorText
from emgdecomp.inference.settings import BayesianModel

MEAN = "mean"


class MixedModel(BayesianModel):
    parameters: ClassVar = (MEAN,)
    required: ClassVar = (MEAN,)

    lkj: float = Field(2.0, ge=1, le=1000)
    """Shape of the LKJ prior on the correlations between participant effects. At 1 every
    correlation matrix is as likely as any other; higher values favour weak correlations."""

    @model_validator(mode="after")
    def _check_formula(self) -> Self:
        if not self.free_formulas():
            raise ValueError(
                'mean is fixed at a number. Give it a formula, such as "1 + (1 | participant)".'
            )
        return self


class LmmModel(MixedModel):
    """A linear mixed model of the logarithm of a time in seconds."""

    kind: Literal["lmm"] = "lmm"
    trials: Literal["correct", "all"] = "correct"
    """Whether errors are fitted too."""
    sigma: SpreadPriorText = "HalfNormal(1)"
    """The prior of the residuals' standard deviation."""


class GlmmModel(MixedModel):
    """A logistic mixed model of accuracy."""

    outcome_free: ClassVar = True

    kind: Literal["glmm"] = "glmm"
