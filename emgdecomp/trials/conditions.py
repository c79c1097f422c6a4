"""Which columns of a table divide a participant's trials into sets with limits of their own."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from emgdecomp.trials.columns import FLAGS, SIZES

type Index = NDArray[np.intp]

# What is recorded of a trial, as against what the experimenter set before it.
RECORDED = frozenset(
    {"participant", "trial", "response", "correct", "excluded", "rt", "pmt", "mt", "n_bursts"}
    | {"doubt", "burst_pattern", "first_onset", "correction_time", "automatic_pmt"}
    | {*FLAGS, *SIZES}
    | {"reviewed", "changed", "reviewer", "rejected", "problem", "onset_problem", "sample", "code"}
)
FEWEST_TRIALS = 8
"""Sets are not divided so far that the middle one has fewer trials than this."""
MOST_LEVELS = 40
EVIDENCE = 2.0
"""In standard normal units. A needless division costs a little precision, and a missed one bias."""


def condition_codes(trials: pd.DataFrame, outcome: str) -> dict[str, Index]:
    """The level of each trial, in every column that may be a condition of the experiment."""
    participant = codes(trials["participant"])
    found = {}
    for name in sorted(set(trials.columns) - RECORDED - {outcome}):
        levels = codes(trials[name])
        if 1 < levels.max(initial=0) + 1 <= MOST_LEVELS and not name.startswith("previous_"):
            found[name] = levels
    correct = trials["correct"].to_numpy(bool)
    return {name: x for name, x in found.items() if _was_set_beforehand(x, participant, correct)}


def divide(
    times: NDArray[np.float64], sets: Index, conditions: dict[str, Index]
) -> tuple[Index, list[str]]:
    """The sets, divided by each condition in whose levels the times end at different points.

    Negate the times to divide by where they begin. Returns the names of those conditions too.
    """
    chosen: list[str] = []
    while True:
        finer = {name: crossed(sets, x) for name, x in conditions.items() if name not in chosen}
        evidence = {
            name: _unequal_ends(times, sets, parts)
            for name, parts in finer.items()
            if parts.max() > sets.max() and np.median(np.bincount(parts)) >= FEWEST_TRIALS
        }
        best = max(evidence, key=evidence.__getitem__, default=None)
        if best is None or evidence[best] < EVIDENCE:
            return sets, chosen
        sets = finer[best]
        chosen.append(best)


def codes(column: pd.Series) -> Index:
    return pd.factorize(column, use_na_sentinel=False)[0]


def crossed(first: Index, second: Index) -> Index:
    return pd.factorize(first * (second.max(initial=0) + 1) + second)[0]


def _unequal_ends(times: NDArray[np.float64], sets: Index, parts: Index) -> float:
    """How many trials of a set outlast the slowest of each of its parts, against chance.

    By chance each part's count is nearly exponential, so that their scaled sum is nearly a gamma.
    """
    rank = pd.Series(times).groupby(sets).rank(method="max").to_numpy()
    in_part = np.bincount(parts)
    in_set, highest = np.zeros((2, len(in_part)))
    in_set[parts] = np.bincount(sets)[sets]
    np.maximum.at(highest, parts, rank)
    divided = in_part < in_set
    scaled = ((in_set - highest) * (in_part + 1))[divided] / (in_set - in_part)[divided]
    shape = len(scaled)
    # Wilson and Hilferty's cube root makes a gamma normal.
    return float((np.cbrt(scaled.mean()) - 1 + 1 / (9 * shape)) * np.sqrt(9 * shape))


def _was_set_beforehand(levels: Index, participant: Index, correct: NDArray[np.bool_]) -> bool:
    """A rating or a feedback follows the response, and dividing by it would distort a fit.

    A condition comes in blocks, or else everyone has the same shares of its levels and no level
    is the errors' own.
    """
    counts = np.zeros((participant.max() + 1, levels.max() + 1))
    np.add.at(counts, (participant, levels), 1)
    totals, shares = counts.sum(1, keepdims=True), counts / counts.sum(1, keepdims=True)
    order = np.argsort(participant, kind="stable")
    changes = (np.diff(levels[order]) != 0) & (np.diff(participant[order]) == 0)
    if changes.sum() < 0.3 * (totals * shares * (1 - shares)).sum():
        return True
    accuracy = np.bincount(levels, correct) / counts.sum(0)
    if ((accuracy < 0.1) & (counts.sum(0) > 0.5 * (~correct).sum())).any():
        return False
    usual = counts.sum(0) / counts.sum()
    # Trials that a cut has taken make the shares differ a little beyond chance.
    allowed = usual * (1 - usual) * (1 / totals + 0.01)
    return bool(((shares - usual) ** 2 / allowed).mean() < 2.5)
