"""Checks of a mixed model's assumptions, at the posterior mean of each trial's prediction."""

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

from emgdecomp.inference.families.family import Array
from emgdecomp.inference.formulas.design import Design
from emgdecomp.inference.formulas.predictors import as_text

type Checks = tuple[dict[str, pd.DataFrame], dict[str, float]]

BINS = 20
QUANTILES = 101


def of_times(design: Design, trials: pd.DataFrame, logs: Array, fitted: Array) -> Checks:
    residuals = logs - fitted
    standard = (residuals - residuals.mean()) / residuals.std()
    edge = -ndtri(max(0.5 / len(logs), 1e-4))
    normal = np.linspace(-edge, edge, QUANTILES)
    ranks = ndtri((np.arange(len(logs)) + 0.5) / len(logs))
    quantiles = pd.DataFrame(
        {"normal": normal, "residual": np.interp(normal, ranks, np.sort(standard))}
    )
    frame = pd.DataFrame({"observed": logs, "fitted": fitted, "residual": residuals})
    bins = _binned(frame, np.exp)
    cells = _by_cell(design, trials, frame, np.exp)
    spreads = cells.residual_sd[cells.n >= 30]
    summary = {
        "skewness": float((standard**3).mean()),
        "excess_kurtosis": float((standard**4).mean() - 3),
        "sd_ratio": float(spreads.max() / spreads.min()) if len(spreads) and spreads.all() else 1.0,
    }
    tables = {"residual_quantiles": quantiles, "residual_bins": bins, "residual_cells": cells}
    return tables, summary


def of_accuracy(design: Design, trials: pd.DataFrame, correct: Array, logits: Array) -> Checks:
    chance = expit(logits)
    frame = pd.DataFrame({"observed": correct, "fitted": chance, "residual": correct - chance})
    keys = [trials[name] for name in dict.fromkeys(["participant", *design.factors])]
    sums = frame.assign(variance=chance * (1 - chance)).groupby(keys).sum()
    tables = {
        "residual_bins": _binned(frame, np.positive),
        "residual_cells": _by_cell(design, trials, frame, np.positive),
    }
    return tables, {"dispersion": float((sums.residual**2 / sums.variance).mean())}


def _binned(frame: pd.DataFrame, back: np.ufunc) -> pd.DataFrame:
    """Equally full bins of the prediction; equal predictions stay together."""
    bins = frame.fitted.round(10).rank(method="min").sub(1) * BINS // len(frame)
    return _summarised(frame, [bins.rename("bin")], back).drop(columns="bin")


def _by_cell(
    design: Design, trials: pd.DataFrame, frame: pd.DataFrame, back: np.ufunc
) -> pd.DataFrame:
    keys = [as_text(trials[name]) for name in design.factors]
    if not keys:
        return _summarised(frame, [pd.Series(0, frame.index, name="all")], back).drop(columns="all")
    return design.cells(trials, design.factors).merge(_summarised(frame, keys, back))


def _summarised(frame: pd.DataFrame, keys: list[pd.Series], back: np.ufunc) -> pd.DataFrame:
    """`observed` and `fitted` are on the natural scale; a linear model's residuals are logs."""
    table = frame.groupby(keys).agg(
        n=("residual", "size"),
        observed=("observed", "mean"),
        fitted=("fitted", "mean"),
        residual_mean=("residual", "mean"),
        residual_sd=("residual", "std"),
    )
    table[["observed", "fitted"]] = back(table[["observed", "fitted"]])
    return table.reset_index()
