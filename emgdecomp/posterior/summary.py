"""The summary columns that every result table shares.

Draws are shaped (chain, draw, quantity). Where they are not from a posterior, the first is the
point estimate and the others are its resamples.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from emgdecomp.inference.sampling.mixing import mixing

PROBABILITY = 0.95
SUMMARY = ["mean", "sd", "hdi_low", "hdi_high", "ess_bulk", "r_hat"]


def summarise(draws: NDArray[np.float64], posterior: bool, diagnose: bool = True) -> pd.DataFrame:
    """Resamples get equal tails: the shortest interval of a few hundred covers too little."""
    estimate, spread = _estimate_and_spread(draws, posterior)
    table = pd.DataFrame({"mean": estimate}).reindex(columns=SUMMARY)
    if len(spread) > 1:
        table["sd"] = spread.std(0, ddof=1)
        table[["hdi_low", "hdi_high"]] = (
            shortest_interval(spread)
            if posterior
            else np.quantile(spread, [0.5 - PROBABILITY / 2, 0.5 + PROBABILITY / 2], axis=0).T
        )
    if posterior and diagnose:
        table["ess_bulk"], table["r_hat"] = mixing(draws)
    return table


def sign_probability(draws: NDArray[np.float64], posterior: bool) -> NDArray[np.float64]:
    """The share of draws that have the sign of the estimate."""
    estimate, spread = _estimate_and_spread(draws, posterior)
    if len(spread) < 2:
        return np.full(len(estimate), np.nan)
    return np.where(np.isnan(spread).any(0), np.nan, (spread * estimate > 0).mean(0))


def _estimate_and_spread(
    draws: NDArray[np.float64], posterior: bool
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    pooled = draws.reshape(-1, draws.shape[-1])
    return (pooled.mean(0), pooled) if posterior else (pooled[0], pooled[1:])


def shortest_interval(pooled: NDArray[np.float64]) -> NDArray[np.float64]:
    """ArviZ's highest-density interval, of all columns at once: (quantity, low or high)."""
    ordered, inside = np.sort(pooled.T), int(PROBABILITY * len(pooled))
    first = (ordered[:, inside:] - ordered[:, : len(pooled) - inside]).argmin(1)
    limits = np.take_along_axis(ordered, first[:, None] + [0, inside], 1)
    return np.where(np.isnan(ordered[:, -1:]), np.nan, limits)
