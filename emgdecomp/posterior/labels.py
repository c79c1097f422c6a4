"""What the rows of effects.csv are called. The terminal reads this too, so it imports little."""

import pandas as pd

KEYS = ["parameter", "effect", "comparison", "within"]
MEAN = "(mean)"
PER_UNIT, PER_SECOND = "per unit", "per second"
ONLY = "only "
"""In `within`, it starts the levels to which an average had to be confined."""
JOINT_CRITERIA = "motor-accounts-criteria"
"""The table that ranks a study's rival models of PMT and MT together."""


def is_slope(effects: pd.DataFrame) -> pd.Series:
    """Interactions with a slope count too."""
    slope = f"(?:{PER_UNIT}|{PER_SECOND})"
    return effects["comparison"].str.fullmatch(rf"(?s){slope}|.* x \({slope}\)")


def is_overall(effects: pd.DataFrame) -> pd.Series:
    """Averaged over all other factors, or over as many of their levels as the trials allow."""
    return (effects["within"] == "") | effects["within"].str.startswith(ONLY)
