"""Participants who lack trials that have no row, and so appear among no exclusions."""

from collections.abc import Mapping, Sequence

import pandas as pd

FEW = 0.8
"""Of the middle participant's number of trials."""


def incomplete_participants(
    trials: pd.DataFrame, losses: Mapping[str, Sequence[str]]
) -> pd.DataFrame:
    """participant, trials, usual_trials and reason, of those whose kept trials come from too few.

    `losses` holds what each participant's files show to be missing.
    """
    analysed = trials["participant"][trials["excluded"] == ""].unique()
    counts = trials["participant"].value_counts()[analysed]
    usual = int(counts.quantile(0.5, "higher")) if len(counts) else 0
    rows = []
    for name, count in counts.items():
        said = list(losses.get(str(name), ()))
        if count < (usual if said else FEW * usual):
            said.append(f"{count:,} trials were found, where the middle participant has {usual:,}")
        if said:
            rows.append((name, count, usual, "; ".join(said)))
    return pd.DataFrame(rows, columns=["participant", "trials", "usual_trials", "reason"])
