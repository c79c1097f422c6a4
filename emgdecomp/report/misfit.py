"""How far a fit's predictions miss each condition and participant, beyond what chance would.

A miss counts by the number of trials behind it, so the quantiles of a few errors cannot decide.
"""

import numpy as np
import pandas as pd

from emgdecomp.report.stored import between

INTERVAL_IN_SDS = 3.92
MEAN_MISS, SD_OF_MISS = np.sqrt(2 / np.pi), np.sqrt(1 - 2 / np.pi)
"""Of the size of a standard normal error."""
BEYOND_CHANCE = 3.0
"""How many of its own sds a mean miss must lie above what chance gives."""
LEAST = {"time": 0.010, "proportion": 0.03}
"""Smaller misses do not matter, however many trials show them. In seconds, and as a share."""


def misfits(quantiles: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """From the rows of a quantiles.csv, one for each combination of `by`, the worst first.

    It has `n` and, for "time" and for "proportion", the mean `_miss`, the mean miss by `_chance`,
    the mean signed miss `_bias` (predicted less observed), and whether that `_is_bad`.
    """
    cell = between(quantiles, "source", "correct")
    seen, predicted = (
        quantiles[quantiles.source == source].set_index([*cell, "correct", "quantile"])
        for source in ("observed", "posterior")
    )
    predicted = predicted.filter(regex="^(time|proportion)").rename(
        columns={x: f"{x}_predicted" for x in LEAST}
    )
    rows = seen[["n", *LEAST]].join(predicted).reset_index()
    keys = by or [rows.columns[0]]  # Pooled rows have an empty participant.
    sets = rows.drop_duplicates([*cell, "correct"])
    trials = sets.groupby(cell).n.transform("sum")
    table = sets.groupby(keys, sort=False).n.sum().to_frame()
    table = table.join(_misses(rows, "time", keys, [*cell, "correct"]))
    table = table.join(
        _misses(sets.assign(n=trials)[sets.correct == "True"], "proportion", keys, cell)
    )
    excess = [(table[f"{x}_miss"] - table[f"{x}_chance"]) / least for x, least in LEAST.items()]
    flags = [f"{measure}_is_bad" for measure in LEAST]
    table[flags] = table[flags].eq(True)
    table = table.assign(is_bad=table[flags].any(axis=1), excess=np.fmax(*excess))
    table = table[table.n > 0].sort_values(["is_bad", "excess"], ascending=False, kind="stable")
    return table.drop(columns="excess").reset_index()


def _misses(rows: pd.DataFrame, measure: str, by: list[str], sets: list[str]) -> pd.DataFrame:
    """The quantiles of one set of trials err together, so each set counts as one observation."""
    gap = rows[f"{measure}_predicted"] - rows[measure]
    sd = (rows[f"{measure}_high"] - rows[f"{measure}_low"]) / INTERVAL_IN_SDS
    if measure == "proportion":  # One error is no misfit, though no replicate had any.
        sd = np.fmax(sd, 0.5 / rows.n.clip(lower=1))
    own = rows[sets].assign(n=rows.n, miss=gap.abs(), bias=gap, sd=sd).dropna()
    own = own[own.n > 0].groupby(sets).mean().reset_index()
    groups = [own[name] for name in by]
    weighted = own[["miss", "bias", "sd"]].mul(
        own.n / own.n.groupby(groups).transform("sum"), axis=0
    )
    means = weighted.groupby(groups).sum()
    chance = MEAN_MISS * means.sd
    doubt = SD_OF_MISS * np.sqrt((weighted.sd**2).groupby(groups).sum())
    is_bad = (means.miss > chance + BEYOND_CHANCE * doubt) & (means.miss >= LEAST[measure])
    return means[["miss", "bias"]].assign(chance=chance, is_bad=is_bad).add_prefix(f"{measure}_")
