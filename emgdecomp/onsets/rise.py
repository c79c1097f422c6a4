"""Whether bursts begin with a first potential or swell from nothing."""

from typing import Literal

import numpy as np

type Rise = Literal["sudden", "gradual"]
type Evidence = list[list[float]]
"""For each of many bursts, the log likelihood of a parabola over other swells and over a step."""

CLEAR_SHAPE = 22
"""Decibels over the baseline below which every burst seems to swell out of the noise."""
OVER_SWELLS = 0.18
OVER_STEPS = 1.6
"""In noise, a parabola can beat the other swells on motor-unit bursts too. It then beats a step
by about 1 at most, and on bursts that do swell by more than 2."""
FEWEST_BURSTS = 20


def choose_rise(evidence: Evidence) -> Rise:
    """One burst cannot show what lies under the noise, so the rule is chosen for all together."""
    if len(evidence) < FEWEST_BURSTS:
        return "sudden"
    margins = np.maximum(
        2 * np.std(evidence, axis=0) / len(evidence) ** 0.5, [OVER_SWELLS, OVER_STEPS]
    )
    return "gradual" if (np.mean(evidence, axis=0) > margins).all() else "sudden"
