"""Non-decision time across contrasts, against the latency of V1 (Weindel et al., Appendix C)."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from emgdecomp.errors import InputError

UNIT = "mean contrast percent"
FEWEST_CONTRASTS = 3
# Reynaud, Masson and Chavane's (2012) inverted Naka-Rushton curve, as Weindel et al. recovered it.
SHORTEST, SHIFT, HALF_DECAY, EXPONENT = 0.03699, 0.05166, 11.4216, -1.540047


def v1_latency(contrast: ArrayLike) -> NDArray[np.float64]:
    """Seconds until monkey V1 responds to a grating of that contrast, in percent."""
    return SHORTEST + SHIFT / (1 + (np.asarray(contrast, float) / HALF_DECAY) ** -EXPONENT)


def encoding_time(cells: pd.DataFrame, factor: str, others: Sequence[str]) -> pd.DataFrame:
    """The cells of a non-decision time `t`, with the columns `percent`, `v1` and `r_squared` added.

    Within each combination of the `others` factors, `v1` is the curve moved to the mean of `t`,
    and `r_squared` is the share of the variance of `t` that it accounts for. Nothing but that
    mean is fitted, so it is negative where a flat line does better.
    """
    table = cells.reset_index(drop=True)
    percent = pd.to_numeric(table[factor], errors="coerce")
    if not percent.between(0, 100).all() or percent.max() <= 1:
        raise InputError(
            f"'{factor}' is declared as {UNIT}, but its levels are "
            f"{', '.join(table[factor].unique())}. Give them in percent, or change its unit."
        )
    conditions = [table[name] for name in others] or np.zeros(len(table))
    t, v1 = table["mean"], pd.Series(v1_latency(percent))
    t_mean = t.groupby(conditions).transform("mean")
    v1 += t_mean - v1.groupby(conditions).transform("mean")
    squares = pd.DataFrame({"left": t - v1, "all": t - t_mean}).pow(2).groupby(conditions)
    sums = squares.transform("sum")
    enough = squares["all"].transform("size") >= FEWEST_CONTRASTS
    return table.assign(percent=percent, v1=v1, r_squared=1 - sums["left"] / sums["all"])[enough]
