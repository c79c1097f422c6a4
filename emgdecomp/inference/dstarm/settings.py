"""The model file of a D*M analysis."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar, Literal, Self

from pydantic import Field, model_validator

from emgdecomp.inference.families.ddm.parameters import SV, SZ, A, T, V, Z
from emgdecomp.inference.settings import ModelFile, Record

if TYPE_CHECKING:
    import pandas as pd

    from emgdecomp.inference.result import FitData

DECISION = ("v", "a", "z", "sv", "sz")
MIN_RESAMPLES = 39
EDGE = 0.01
"""No start point comes nearer to a boundary than this share of `a`."""


class DstarmModel(ModelFile):
    """The diffusion model with a non-decision time of any shape, fitted to each participant."""

    title: ClassVar = "D*M analysis"
    explains: ClassVar = "decisions"
    parameters: ClassVar = (V, A, Z, replace(T, left_out="1"), SV, SZ)
    backend: ClassVar = "emgdecomp.inference.dstarm"
    is_posterior: ClassVar = False
    fits_each_participant_alone: ClassVar = True
    optional_columns: ClassVar = ("mt",)

    kind: Literal["dstarm"] = "dstarm"
    boundaries: Literal["responses", "correct"] = "responses"
    """"correct" makes them error and correct even where the table names both responses."""
    resamples: int = Field(239, ge=0, le=2000)
    """Bootstrap resamples of each participant's trials; 0 for none. With one less than a multiple
    of 40, the 95% limits fall exactly on resamples."""
    variance_bound: Literal["pooled", "cells"] = "pooled"
    """Bound the decision time's variance once for each non-decision group, or in every cell as
    Verdonck and Tuerlinckx did, which is biased at real numbers of trials."""
    sparse_cell: int = Field(10, ge=2)
    """With variance_bound = "cells", a cell with fewer trials than this sets no bound."""
    bandwidth: float = Field(1.0, ge=0.05, le=5)
    """Width in seconds of the uniform kernel that smooths the data in the objective."""
    smooth_density: bool = True
    """Penalise the roughness of the non-decision density; false gives the published estimator."""
    penalise_variability: bool = True
    """Penalise extreme sv and sz where the decision has under a third of the variance; false
    gives the published estimator."""
    restarts: int = Field(24, ge=2, le=1000)
    """The most local searches for one participant. Searching ends once six reach the best."""
    traditional: tuple[Literal["ml", "qml"], ...] = ("ml", "qml")
    """Fits with a uniform non-decision time to set beside D*M: maximum and quantile likelihood."""

    @model_validator(mode="after")
    def _check_formulas(self) -> Self:
        if not isinstance(self.formulas.get("t", "1"), str):
            raise ValueError(
                "D*M estimates the non-decision time, so t cannot be fixed. Write "
                't = "1" for one distribution, or t = "0 + sat" for one in each level.'
            )
        for name, text in self.formulas.items():
            if isinstance(text, str) and ("|" in text or not text.strip()):
                raise ValueError(
                    f'The formula {name} = "{text}" does not suit D*M, which fits each '
                    'participant alone. Write it without ( ... | ...), as in "0 + sat".'
                )
        fixed = self.fixed_values()
        z = fixed.get("z", 0.5)
        if fixed.get("sz", 0) / 2 > min(z, 1 - z) - EDGE:
            raise ValueError(
                "the fixed z and sz put start points at or beyond a boundary. Lower sz."
            )
        if len(fixed) == len(DECISION):
            raise ValueError('every decision parameter is fixed. Give one a formula, such as "1".')
        if 0 < self.resamples < MIN_RESAMPLES:
            raise ValueError(
                f"{self.resamples} resamples give no 95% interval. "
                f"Ask for at least {MIN_RESAMPLES}, or 0 for none."
            )
        return self

    def free_formulas(self) -> dict[str, str]:
        """Each participant has coefficients of their own, which the tables read as effects."""
        return {name: f"{x} + ({x} | participant)" for name, x in self.own_formulas().items()}

    def own_formulas(self) -> dict[str, str]:
        """As one participant is fitted."""
        return super().free_formulas()

    @classmethod
    def tables_across(cls, fits: Sequence["FitData"]) -> dict[str, "pd.DataFrame"]:
        from emgdecomp.inference.dstarm.motor_time import motor_time_check

        rt, pmt = ([fit for fit in fits if fit.outcome == outcome] for outcome in ("rt", "pmt"))
        return motor_time_check(rt[0], pmt[0]) if len(rt) == len(pmt) == 1 else {}

    def methods_opening(self, outcomes: str, record: Record, models: int) -> str:
        bound = {"pooled": "once per non-decision distribution", "cells": "in every cell"}
        text = (
            "The diffusion model was fitted to each participant by the D*M method (Verdonck and "
            f"Tuerlinckx, 2016), with a uniform kernel of {self.bandwidth:g} s and the decision "
            f"time's variance bounded by the data's {bound[self.variance_bound]}. Non-decision "
            "densities were then found by deconvolution"
            f"{', with a roughness penalty' * self.smooth_density}."
        )
        if record["model"].get("penalise_variability"):  # Early fits had no such penalty.
            text += (
                " Where the decision had under a third of the variance, the fit was repeated with "
                "a penalty on extreme values of any estimated sv and sz."
            )
        if self.resamples:
            text += (
                f" Participants' intervals are percentiles of {self.resamples} bootstrap "
                "resamples of the trials within each condition."
            )
        if record["n_participants"] > 1:
            text += (
                f" Population values are means over participants (intervals: {record['interval']})."
            )
        return f"{text} This was done for {outcomes}."
