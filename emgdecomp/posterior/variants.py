"""One model's effects under several choices, and which conclusions depend on the choice."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from emgdecomp.posterior.labels import KEYS, MEAN

NUMBERS = ["mean", "sd", "hdi_low", "hdi_high", "p_sign"]
VERDICT = ["converged", "reliable"]
POSITIVE, NEGATIVE, UNCLEAR = "positive", "negative", "unclear"
MINUS = " - "
"""Between two outcomes, it names the difference of their fits."""


def side_by_side(effects: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """A row for each effect under each variant. The others are judged against the first.

    Each table has `outcome`, `KEYS`, `NUMBERS` and `VERDICT`.
    """
    keys = ["outcome", *KEYS]
    parts = [own[[*keys, *NUMBERS, *VERDICT]].assign(variant=name) for name, own in effects.items()]
    table = pd.concat(parts, ignore_index=True)[[*keys, "variant", *NUMBERS, *VERDICT]]
    # A parameter's own value is no claim about a sign, but its difference between two fits is.
    is_claim = (table.effect != MEAN) | table.outcome.str.contains(MINUS, regex=False)
    signs = np.select([table.hdi_low > 0, table.hdi_high < 0], [POSITIVE, NEGATIVE], UNCLEAR)
    table["conclusion"] = np.where(is_claim & table.hdi_low.notna(), signs, "")
    first = table[keys].merge(table[table.variant == next(iter(effects))], how="left")
    are_judged = (table.conclusion != "") & (first.conclusion.fillna("") != "")
    table["changed"] = are_judged & (table.conclusion != first.conclusion)
    table["shift"] = (table["mean"] - first["mean"]) / first.sd
    order = table.groupby(keys, sort=False).ngroup().argsort(kind="stable")
    columns = [*keys, "variant", *NUMBERS, "conclusion", "changed", "shift", *VERDICT]
    return table.iloc[order][columns].reset_index(drop=True)


def differences(compared: pd.DataFrame, outcomes: list[str]) -> list[pd.DataFrame]:
    """Those between outcomes in a comparison table, as `side_by_side` takes effects."""
    return [
        compared[[*KEYS, *VERDICT]].assign(
            outcome=f"{later}{MINUS}{earlier}",
            **{name: compared[prefix + name] for name in NUMBERS},
        )
        for earlier in outcomes
        for later in outcomes
        if (prefix := f"{later}_minus_{earlier}_") + "mean" in compared
    ]
