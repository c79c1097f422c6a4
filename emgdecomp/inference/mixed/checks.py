"""Refusing what a mixed model cannot be fitted to, before anything is compiled."""

import numpy as np
import pandas as pd

from emgdecomp.errors import InputError
from emgdecomp.inference.circular import refuse_copies
from emgdecomp.inference.design import build_designs, formula_columns
from emgdecomp.inference.mixed.layout import lay_out
from emgdecomp.inference.mixed.priors import resolve_priors
from emgdecomp.inference.mixed.settings import MEAN, GlmmModel, LmmModel


def prepare(trials: pd.DataFrame, model: LmmModel | GlmmModel, outcome: str) -> pd.DataFrame:
    named = set(formula_columns(model.free_formulas()))
    if isinstance(model, GlmmModel):
        _check_accuracy(trials, named)
    elif model.trials == "correct":
        if "correct" in named:
            raise InputError(
                "The formula names 'correct', but only correct trials are fitted. "
                'Add trials = "all" to the model file, or remove those terms.'
            )
        trials = trials[trials.correct].reset_index(drop=True)
        if trials.empty:
            raise InputError('No kept trial is correct. Add trials = "all" to the model file.')
    design = build_designs(model.free_formulas(), model.coding, trials)[MEAN]
    refuse_copies(design, trials, "correct" if isinstance(model, GlmmModel) else outcome)
    resolve_priors(model, design)
    for group in design.groups:
        by = ":".join(group.by)
        if len(group.levels) == 1:
            raise InputError(f"'{by}' has one level only in the kept trials. Remove ( | {by}).")
        if isinstance(model, LmmModel) and len(group.levels) == len(trials):
            raise InputError(
                f"Each level of '{by}' has one trial, so its effects cannot be told from the "
                f"residuals. Remove ( | {by})."
            )
    lay_out(design)
    if isinstance(model, LmmModel):
        _check_times(design.population.values, np.log(trials[outcome].to_numpy(float)), outcome)
    return trials


def _check_accuracy(trials: pd.DataFrame, named: set[str]) -> None:
    if "correct" in named:
        raise InputError("The formula names 'correct', which is what a glmm explains. Remove it.")
    if trials.correct.nunique() == 1:
        raise InputError(
            f"Every kept trial is {'correct' if trials.correct.iloc[0] else 'an error'}, so "
            "accuracy cannot be modelled. Check the table, or leave out the glmm."
        )


def _check_times(predictors: np.ndarray, logs: np.ndarray, outcome: str) -> None:
    residuals = logs - predictors @ np.linalg.lstsq(predictors, logs)[0]
    if residuals.std() < 1e-6:
        raise InputError(
            f"{outcome} does not vary once the formula's terms are accounted for. "
            "Check that column, or fit more trials."
        )
