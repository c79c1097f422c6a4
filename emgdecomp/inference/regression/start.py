"""Each unknown's role in the hierarchy, and a rough value to start from."""

import math

import numpy as np
import pandas as pd

from emgdecomp.inference.families.family import Array, Family, Flags, Index
from emgdecomp.inference.formulas.absorption import reproduce
from emgdecomp.inference.formulas.term_priors import column_ranges
from emgdecomp.inference.regression.layout import CORRELATION, Layout
from emgdecomp.inference.regression.prior_density import effect_products
from emgdecomp.inference.result import LINKS
from emgdecomp.inference.sampling.bounds import Bounds
from emgdecomp.inference.sampling.whitening import Hierarchy, Point
from emgdecomp.trials.windows import start_late

# Near 0, the density depends on these through their squares.
SQUARED = ("variability", "shift width")
SPREAD_SCALE = 6
"""Spreads are sampled on a nearly logarithmic scale up to this many times their usual size."""
CORRELATION_SCALE = 0.8


def describe_hierarchy(
    model: Family,
    layout: Layout,
    trials: pd.DataFrame,
    outcome: str,
    jumping: Index | tuple[()] = (),
) -> tuple[Hierarchy, Point]:
    guesses = model.first_estimates(trials, outcome)
    typical = {name: p.start for name, p in layout.parameters.items()} | dict(guesses.median())
    value, bounds, prior_sd = _rough_values(layout, typical, trials)
    is_skewed = np.zeros(layout.size, bool)
    for name, parameter in layout.parameters.items():
        if name in layout.positions:
            has_groups = name in layout.designs and layout.designs[name].groups
            is_skewed[layout.positions[name]] = bool(parameter.unlinked) or not has_groups

    spreads, own = layout.covariance.positions, own_effects(layout, trials)
    # The first coordinates move only their own effects, and only their own move the last effects.
    one_sided = [name for name, parameter in layout.parameters.items() if parameter.is_one_sided]
    place = 1 * _are_effects_on(one_sided, layout, own) - np.isin(own, jumping)
    own = np.take_along_axis(own, np.argsort(place, kind="stable"), axis=1)
    mixes = _absorbed(layout, trials, own)
    measured = np.setdiff1d(np.arange(layout.size), [*spreads, *own.ravel(), *mixes])
    shared = np.array([*measured, *mixes])
    hierarchy = Hierarchy(
        covariance=layout.covariance,
        products=effect_products(layout),
        shared=shared,
        own=own,
        jumping=np.isin(own, jumping),
        spread_bounds=Bounds(*bounds[:, spreads].copy()),
        shared_bounds=Bounds(*bounds[:, shared].copy()),
        prior_sd=prior_sd[shared],
        absorbed=np.stack(list(mixes.values()), -1) if mixes else np.zeros((*own.shape, 0)),
        skewed=np.flatnonzero(np.append(np.ones(len(spreads), bool), is_skewed[shared])),
        own_skewed=_own_skewed(layout, own, len(spreads) + len(shared)),
    )
    effects = np.zeros(own.shape)
    for name in [name for name in layout.designs if name in guesses]:
        linear = LINKS[layout.parameters[name].link](guesses[name].to_numpy(float))
        for at in layout.positions[name][layout.designs[name].population.is_level]:
            if at in mixes:
                effects += mixes[at] * (linear[:, None] - value[at])
    start = Point(
        hierarchy.spread_bounds.invert(value[spreads]),
        hierarchy.shared_bounds.invert(value[shared]),
        effects,
    )
    return hierarchy, start


def rough_unknowns(model: Family, layout: Layout, trials: pd.DataFrame, outcome: str) -> Array:
    """The same start, as a vector of unknowns."""
    hierarchy, start = describe_hierarchy(model, layout, trials, outcome)
    unknowns = np.zeros(layout.size + 1)  # The last takes the effects that a participant lacks.
    unknowns[layout.covariance.positions] = hierarchy.spread_bounds.apply(start.spreads)[0]
    unknowns[hierarchy.shared] = hierarchy.shared_bounds.apply(start.shared)[0]
    unknowns[hierarchy.own] = start.own
    return unknowns[:-1]


def _rough_values(
    layout: Layout, typical: dict[str, float], trials: pd.DataFrame
) -> tuple[Array, Array, Array]:
    """Of every unknown: a start, the four fields of `Bounds`, and the prior's sd before those."""
    value, bounds = (
        np.zeros(layout.size),
        np.repeat([[-math.inf], [math.inf], [1], [1]], layout.size, 1),
    )
    n = len(layout.priors)
    low, high, scale, power = bounds[:, :n]
    for name, parameter in layout.parameters.items():
        if not parameter.has_formula:
            value[layout.positions[name]] = typical[name]
            scale[layout.positions[name]] = min(parameter.usual_spread, typical[name] / 10)
    if CORRELATION in layout.positions:
        value[layout.positions[CORRELATION]] = 0.5
    for name, design in layout.designs.items():
        parameter, at = layout.parameters[name], layout.positions[name]
        usual, role, is_unlinked = (
            parameter.usual_spread,
            parameter.role,
            parameter.link == "identity",
        )
        value[at] = LINKS[parameter.link](typical[name]) * design.population.is_level
        scale[at] = usual / column_ranges(design.population)
        # Where the start of the times is hidden, the shift's width may be large, and the share of
        # contaminants is known less well.
        is_squared = role in SQUARED and not (role == "shift width" and start_late(trials))
        power[at] = 2 if is_squared and is_unlinked else 1
        if role == "contaminant share" and is_unlinked:
            scale[at] = 0.01 if start_late(trials) else 3 / len(trials)  # its posterior's width
        for group in design.groups:
            at = layout.positions[f"{group.name}_sd"]
            value[at] = usual / column_ranges(group.matrix)
            scale[at] = SPREAD_SCALE * value[at]
    low[:], high[:] = np.transpose([prior.support for prior in layout.priors])
    mean, sd = np.transpose([prior.moments for prior in layout.priors])
    # A narrow prior of the user's overrules our guess.
    near = np.clip(value[:n], mean - 3 * sd, mean + 3 * sd)
    value[:n] = np.where((near > low) & (near < high), near, mean)
    scale[:] = power * np.minimum(scale, sd) ** power
    scale[layout.positions.get(CORRELATION, [])] = CORRELATION_SCALE
    sd *= (2 * abs(mean) + sd) ** (power - 1)
    prior_sd = np.append(np.where(np.isfinite(low), sd / scale, sd), 30 * value[layout.spread_of])
    return value, bounds, prior_sd


def own_effects(layout: Layout, trials: pd.DataFrame) -> Index:
    owner, participants = np.full(layout.size, -1), pd.Index(trials.participant.unique())
    for group in layout.groups:
        if "participant" in group.by:
            whose = participants.get_indexer(group.levels.participant)
            owner[layout.positions[group.name]] = whose[:, None]
    positions = np.flatnonzero(owner >= 0)
    place = pd.Series(positions).groupby(owner[positions]).cumcount().to_numpy()
    own = np.full((owner.max() + 1, place.max(initial=-1) + 1), -1)
    own[owner[positions], place] = positions
    return own


def _are_effects_on(parameters: list[str], layout: Layout, own: Index) -> Flags:
    groups = [g for name, d in layout.designs.items() if name in parameters for g in d.groups]
    return np.isin(own, [at for group in groups for at in layout.positions[group.name].flat])


def _own_skewed(layout: Layout, own: Index, first: int) -> list[Index]:
    """The effects on the shift, which fast trials press against from one side, and their like."""
    names = [name for name, p in layout.parameters.items() if p.role == "shift" or p.is_one_sided]
    marked = _are_effects_on(names, layout, own)
    coordinates = first + (own >= 0).cumsum().reshape(own.shape) - 1
    return [
        column[chosen]
        for column, chosen in zip(coordinates.T, marked.T, strict=True)
        if chosen.any()
    ]


def _absorbed(layout: Layout, trials: pd.DataFrame, own: Index) -> dict[int, Array]:
    """For each population column that a participant term can reproduce, the effects that do so."""
    mixes: dict[int, Array] = {}
    for name, design in layout.designs.items():
        columns = design.population.values
        for group in (group for group in design.groups if "participant" in group.by):
            weights, left = reproduce(columns, group, trials)
            for column in np.flatnonzero(left.diagonal() < 1e-9 * (columns**2).sum(0)):
                effects = np.zeros(layout.size + 1)
                effects[layout.positions[group.name]] = weights[..., column]
                mixes.setdefault(layout.positions[name][column], effects[own])
    return mixes
