"""Whether bursts begin with a first potential or swell from nothing."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

type Rise = Literal["sudden", "gradual"]

CLEAR_SHAPE = 26
"""Decibels over the baseline below which every burst seems to swell out of the noise."""
CLEARLY = 0.1
"""Log likelihood per burst."""
FEWEST_BURSTS = 20


def choose_rise(evidence: Sequence[float]) -> Rise:
    """`evidence` has, for each of many bursts, how much better a gradual rise explains it.

    One burst cannot show what lies under the noise, so the rule is chosen for all together.
    """
    if len(evidence) < FEWEST_BURSTS:
        return "sudden"
    margin = max(2.5 * np.std(evidence) / len(evidence) ** 0.5, CLEARLY)
    return "gradual" if np.mean(evidence) > margin else "sudden"
