"""Trials in which the decision starts a burst, and a wrong one may still be caught."""

import numpy as np
import pandas as pd

PARAMETERS = ["caught", "correction_time"]
CORRECTION_LOG_SD = 0.2
"""From trial to trial, the time of a correction is lognormal with this sd of its logarithm."""


def rules(table: pd.DataFrame) -> dict[str, pd.Series]:
    """Which rows of a table of parameters keep to each rule."""
    if "caught" not in table:
        return {}
    return {
        "caught is a probability, from 0 to 1": table["caught"].between(0, 1),
        "correction_time is in seconds, from 0.02 to 1": table["correction_time"].between(0.02, 1),
    }


def with_corrections(
    decided: pd.DataFrame, design: pd.DataFrame, rng: np.random.Generator
) -> pd.DataFrame:
    """The `rt` and the side that were decided become the first burst's, and `rt` the last one's."""
    n, was_wrong = len(decided), ~decided["correct"]
    is_caught = was_wrong & (rng.random(n) < design["caught"])
    scatter = rng.lognormal(-(CORRECTION_LOG_SD**2) / 2, CORRECTION_LOG_SD, n)
    correction = (design["correction_time"] * scatter).where(is_caught)
    return decided.assign(
        response=decided["response"].mask(is_caught, decided["stimulus"]),
        correct=decided["correct"] | is_caught,
        rt=decided["rt"] + correction.fillna(0),
        first_onset=decided["rt"],
        correction_time=correction,
        first_correct=decided["correct"],
        partial_error=is_caught,
        error_caught=is_caught.astype("boolean").where(was_wrong),
    )
