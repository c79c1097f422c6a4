"""The summary columns that every result table shares."""

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from numpy.typing import NDArray

from emgdecomp.inference.diagnostics import mixing

PROBABILITY = 0.95
SUMMARY = ["mean", "sd", "hdi_low", "hdi_high", "ess_bulk", "r_hat"]


def summarise(draws: NDArray[np.float64], markov_chains: bool) -> pd.DataFrame:
    """One row for each quantity of draws shaped (chain, draw, quantity)."""
    pooled = draws.reshape(-1, draws.shape[-1])
    table = pd.DataFrame(np.nan, index=range(pooled.shape[1]), columns=SUMMARY)
    table["mean"] = pooled.mean(0)
    if len(pooled) > 1:
        table["sd"] = pooled.std(0, ddof=1)
        table[["hdi_low", "hdi_high"]] = array_stats.hdi(pooled, PROBABILITY, axis=0)
    if markov_chains:
        table["ess_bulk"], table["r_hat"] = mixing(draws)
    return table


def sign_probability(draws: NDArray[np.float64]) -> NDArray[np.float64]:
    """The share of draws that have the sign of the mean."""
    if draws[..., 0].size == 1:
        return np.full(draws.shape[-1], np.nan)
    return (draws * draws.mean((0, 1)) > 0).mean((0, 1))
