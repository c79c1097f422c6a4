"""Refusing what a mixed model cannot be fitted to."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from emgdecomp.errors import InputError
from emgdecomp.inference.formulas.circular import refuse_copies
from emgdecomp.inference.formulas.design import Design, formula_columns

MAX_TERMS = 40


def correct_trials(trials: pd.DataFrame, formulas: Mapping[str, str]) -> pd.DataFrame:
    if "correct" in formula_columns(formulas):
        raise InputError(
            "The formula names 'correct', but only correct trials are fitted. "
            'Add trials = "all" to the model file, or remove those terms.'
        )
    if not trials.correct.any():
        raise InputError('No kept trial is correct. Add trials = "all" to the model file.')
    return trials[trials.correct].reset_index(drop=True)


def check_shares(trials: pd.DataFrame, formulas: Mapping[str, str], outcome: str) -> None:
    if outcome in formula_columns(formulas):
        raise InputError(
            f"The formula names '{outcome}', which is what a glmm explains. Remove it."
        )
    if trials[outcome].nunique() == 1:
        is_true = trials[outcome].iloc[0]
        alike = f"has {outcome} {'true' if is_true else 'false'}, so that"
        if outcome == "correct":
            alike = f"is {'correct' if is_true else 'an error'}, so accuracy"
        raise InputError(
            f"Every kept trial {alike} cannot be modelled. Check the table, or leave out the glmm."
        )


def check_groups(design: Design, trials: pd.DataFrame, outcome: str) -> None:
    refuse_copies(design, trials, outcome)
    for group in design.groups:
        if len(group.levels) == 1:
            by = ":".join(group.by)
            raise InputError(f"'{by}' has one level only in the kept trials. Remove ( | {by}).")
    if (terms := sum(len(group.matrix.terms) for group in design.groups)) > MAX_TERMS:
        raise InputError(
            f'The formula mean = "{design.formula.text}" has {terms} terms before a "|"; the '
            f"limit is {MAX_TERMS}. Remove some."
        )


def check_times(design: Design, trials: pd.DataFrame, outcome: str) -> None:
    check_groups(design, trials, outcome)
    for group in design.groups:
        if len(group.levels) == len(trials):
            by = ":".join(group.by)
            raise InputError(
                f"Each level of '{by}' has one trial, so its effects cannot be told from the "
                f"residuals. Remove ( | {by})."
            )
    predictors, logs = design.population.values, np.log(trials[outcome].to_numpy(float))
    residuals = logs - predictors @ np.linalg.lstsq(predictors, logs)[0]
    if residuals.std() < 1e-6:
        raise InputError(
            f"{outcome} does not vary once the formula's terms are accounted for. "
            "Check that column, or fit more trials."
        )
