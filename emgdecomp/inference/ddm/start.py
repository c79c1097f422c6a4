"""Each unknown's role in the hierarchy, and a rough value to start from."""

import math

import numpy as np
import pandas as pd

from emgdecomp.inference.ddm.bounds import Bounds
from emgdecomp.inference.ddm.layout import Index, Layout
from emgdecomp.inference.ddm.priors import column_ranges, defaults_of, link_of
from emgdecomp.inference.ddm.transport import Hierarchy, Point
from emgdecomp.inference.result import LINKS

# Near 0, the density depends on these through their squares.
VARIABILITIES = ("sv", "sz", "st")
SPREAD_SCALE = 6
"""Spreads are sampled on a nearly logarithmic scale up to this many times their usual size."""


def describe_hierarchy(
    layout: Layout, trials: pd.DataFrame, outcome: str
) -> tuple[Hierarchy, Point]:
    n = len(layout.priors)
    value, scale, power = np.zeros(layout.size), np.ones(layout.size), np.ones(layout.size)
    owner, is_skewed = np.full(layout.size, -1), np.zeros(layout.size, bool)
    participants = pd.Index(trials.participant.unique())
    guesses = _guesses(trials, outcome)
    for name, design in layout.designs.items():
        at, usual, link = layout.positions[name], defaults_of(design).usual_spread, link_of(design)
        value[at] = LINKS[link](guesses[name]) * design.population.is_level
        scale[at] = usual / column_ranges(design.population)
        power[at] = 2 if name in VARIABILITIES and link == "identity" else 1
        is_skewed[at] = name in (*VARIABILITIES, "outliers") or not design.groups
        for group in design.groups:
            at = layout.positions[f"{group.name}_sd"]
            value[at] = usual / column_ranges(group.matrix)
            scale[at] = SPREAD_SCALE * value[at]
            if "participant" in group.by:
                whose = participants.get_indexer(group.levels.participant)
                owner[layout.positions[group.name]] = whose[:, None]

    low, high = np.full(layout.size, -math.inf), np.full(layout.size, math.inf)
    low[:n], high[:n] = np.transpose([prior.support for prior in layout.priors])
    spread_of = np.append(np.full(n, -1), layout.spread_of)
    mean, sd = np.transpose([prior.moments for prior in layout.priors])
    # A narrow prior of the user's overrules our guess.
    near = np.clip(value[:n], mean - 3 * sd, mean + 3 * sd)
    value[:n] = np.where((near > low[:n]) & (near < high[:n]), near, mean)
    scale[:n] = np.minimum(scale[:n], sd)
    widest = np.append(
        np.where(np.isfinite(low[:n]), 2 * sd / scale[:n], sd), 30 * value[layout.spread_of]
    )

    spreads = np.unique(layout.spread_of)
    shared = np.setdiff1d(np.flatnonzero(owner < 0), spreads)
    own = _by_owner(owner)
    spread_number = np.where(spread_of < 0, len(spreads), np.searchsorted(spreads, spread_of))
    hierarchy = Hierarchy(
        spreads=spreads,
        shared=shared,
        own=own,
        shared_spread=spread_number[shared],
        own_spread=np.where(own < 0, len(spreads), spread_number[own]),
        spread_bounds=Bounds(low[spreads], high[spreads], scale[spreads]),
        shared_bounds=Bounds(low[shared], high[shared], scale[shared]),
        power=power[shared],
        widest=widest[shared],
        skewed=np.flatnonzero(np.append(np.ones(len(spreads), bool), is_skewed[shared])),
    )
    start = Point(
        hierarchy.spread_bounds.invert(value[spreads]),
        hierarchy.shared_bounds.invert(value[shared]),
        np.zeros(own.shape),
    )
    return hierarchy, start


def _guesses(trials: pd.DataFrame, outcome: str) -> dict[str, float]:
    """`t` starts low: from above, it could settle on calling the fast trials contaminants."""
    t = 0.8 * trials.groupby("participant")[outcome].quantile(0.05).min()
    a = 2.4 * math.sqrt(trials[outcome].median() - t)
    accuracy = min(max(trials.correct.mean(), 0.05), 0.95)
    v = math.log(accuracy / (1 - accuracy)) / a
    return {"v": v, "a": a, "z": 0.5, "t": t, "sv": 0.6, "sz": 0.3, "st": 0.3 * t, "outliers": 0.01}


def _by_owner(owner: Index) -> Index:
    positions = np.flatnonzero(owner >= 0)
    place = pd.Series(positions).groupby(owner[positions]).cumcount().to_numpy()
    own = np.full((owner.max() + 1, place.max(initial=-1) + 1), -1)
    own[owner[positions], place] = positions
    return own
