"""What EMG labs report: partial bursts, their correction, and accuracy as a function of time."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from emgdecomp.trials.curves import BINS, binned
from emgdecomp.trials.exclusions import MEASURABLE

type Split = Sequence[str]

_MEASURES = [
    "n",
    "error_rate",
    "partial_error_rate",
    "partial_correct_rate",
    "correction_rate",
    "correction_time",
    "mean_rt",
    "mean_pmt",
    "mean_mt",
    "n_single",
    "pmt_mt_pearson",
    "pmt_mt_spearman",
]


def emg_measures(
    trials: pd.DataFrame, factors: Sequence[str], splits: Sequence[Split] | None = None
) -> pd.DataFrame:
    """The measures in each of `splits`: by default overall, by each factor, and by all crossed.

    Rates are over every trial with good onsets, including those with several bursts and fast
    guesses. Mean times and correlations are over the kept, correct trials with one burst.
    """
    trials = trials[trials["excluded"].isin(MEASURABLE)]
    correct = trials["correct"].to_numpy(bool)
    correction = trials["correction_time"].to_numpy(float)
    corrected = ~np.isnan(correction)
    repeated = correct & ~corrected & (trials["burst_pattern"].str.count("C") > 1).to_numpy()
    single = correct & ((trials["n_bursts"] == 1) & (trials["excluded"] == "")).to_numpy()
    times = trials[["rt", "pmt", "mt"]].to_numpy(float)
    rows = []
    for levels, at in _conditions(trials, factors, splits):
        own = times[at[single[at]]]
        errors, partial = (~correct[at]).sum(), corrected[at].sum()
        ranks = pd.DataFrame(own).rank().to_numpy()
        rows.append(
            (
                *levels,
                len(at),
                errors / len(at),
                partial / len(at),
                repeated[at].mean(),
                partial / (partial + errors) if partial + errors else np.nan,
                np.nanmean(correction[at]) if partial else np.nan,
                *(own.mean(axis=0) if len(own) else [np.nan] * 3),
                len(own),
                _correlation(own[:, 1], own[:, 2]),
                _correlation(ranks[:, 1], ranks[:, 2]),
            )
        )
    return pd.DataFrame(rows, columns=[*factors, *_MEASURES])


def conditional_accuracy(trials: pd.DataFrame, factors: Sequence[str]) -> pd.DataFrame:
    """Accuracy in equally full bins of time: of the response by `rt`, of the first burst by
    `first_onset`."""
    trials = trials[trials["excluded"].isin(MEASURABLE)]
    outcomes = {"rt": trials["correct"], "first_onset": trials["burst_pattern"].str.startswith("C")}
    series = {on: (trials[on].to_numpy(), right.to_numpy(bool)) for on, right in outcomes.items()}
    rows = [
        (*levels, on, number, int(n), time, accuracy)
        for levels, at in _conditions(trials, factors)
        if len(at) >= BINS
        for on, (times, right) in series.items()
        for number, (time, accuracy, n) in enumerate(
            binned(times[at], right[at], np.zeros_like(at), 1)[:, 0].T, 1
        )
    ]
    return pd.DataFrame(rows, columns=[*factors, "on", "bin", "n", "time", "accuracy"])


def split_quality(trials: pd.DataFrame, quality: pd.DataFrame) -> pd.DataFrame:
    """The signal's `quality` in each run, and how well each hand's responses could be split."""
    answered = trials[trials["rt"].notna()]
    outcomes = pd.DataFrame(
        {"with_onset": answered["pmt"].notna(), "multiple_bursts": answered["n_bursts"] > 1}
    ).groupby([answered["run"], answered["response"].rename("hand")])
    summary = outcomes.mean().assign(responses=outcomes.size())
    quality = quality.join(
        summary[["responses", "with_onset", "multiple_bursts"]], on=["run", "hand"]
    )
    return quality.fillna({"responses": 0}).astype({"responses": int})


def _conditions(
    trials: pd.DataFrame, factors: Sequence[str], splits: Sequence[Split] | None = None
) -> Iterator[tuple[list[str], np.ndarray]]:
    """Each condition's levels ("" for a factor that is pooled over) and its trials' positions."""
    if trials.empty:
        return
    if splits is None:
        yield [""] * len(factors), np.arange(len(trials))
        splits = [[factor] for factor in factors] + [list(factors)] * (len(factors) > 1)
    for split in splits:
        for key, at in sorted(trials.groupby(list(split)).indices.items()):
            levels = dict(zip(split, key if isinstance(key, tuple) else [key], strict=True))
            if "" not in levels.values():
                yield [levels.get(factor, "") for factor in factors], at


def _correlation(x: np.ndarray, y: np.ndarray) -> float:
    return np.corrcoef(x, y)[0, 1] if len(x) >= 3 and np.ptp(x) and np.ptp(y) else np.nan
