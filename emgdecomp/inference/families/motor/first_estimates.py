"""Rough parameters of each participant, from which the search for the posterior starts."""

import numpy as np
import pandas as pd

from emgdecomp.inference.families.ddm.first_estimates import first_estimates as of_diffusion

TAIL_PER_QUANTILE = 1.1
"""The skewed part's mean, for each second from the median of MT to its 0.9 quantile."""


def first_estimates(trials: pd.DataFrame, is_dual: bool) -> pd.DataFrame:
    decision = trials.rt if is_dual else trials.rt - trials.mt
    found = of_diffusion(trials.assign(time=decision), "time").drop(columns="st")
    by_participant = trials.mt.groupby(pd.factorize(trials.participant)[0])
    median = by_participant.median()
    tail = (TAIL_PER_QUANTILE * (by_participant.quantile(0.9) - median)).clip(0.005, 0.7 * median)
    mean = median + 0.15 * tail
    if not is_dual:
        return found.assign(mt_tail=tail, mt_mean=mean)
    m = (1 - 2 * np.sqrt(3 * tail) / found.a).clip(0.2, 0.9)
    residual = (mean - ((1 - m) * found.a) ** 2 / 12).clip(lower=0.01)
    return found.assign(m=m, t_motor=residual, t=(found.t - residual).clip(lower=0.05))
