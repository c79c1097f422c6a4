"""A regression as a PyMC model, with the density that our own sampler draws from."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

from emgdecomp.errors import InputError, suggest
from emgdecomp.inference.export.observations import OBSERVATION, Observations
from emgdecomp.inference.export.ops import Computed
from emgdecomp.inference.export.pymc_unknowns import add_unknowns
from emgdecomp.inference.families.family import Array, Family, Index
from emgdecomp.inference.fitting import Prepared
from emgdecomp.inference.formulas.design import Design
from emgdecomp.inference.regression.layout import Layout, lay_out
from emgdecomp.inference.regression.likelihood import Likelihood
from emgdecomp.inference.regression.start import rough_unknowns
from emgdecomp.inference.regression.time_priors import TimePriors
from emgdecomp.inference.regression.truncation import Truncation

type Term = Callable[[pd.DataFrame], Any]

INVERSE_LINKS = {"identity": lambda value: value, "log": pt.exp, "logit": pt.sigmoid}
MOST_SHORTENINGS = 30


def pymc_model(
    prepared: Prepared, add: Mapping[str, Term], columns: Sequence[str], centred: bool
) -> pm.Model:
    """As `Model.to_pymc` describes. `prepared` has kept the `columns`."""
    family, trials = prepared.model, prepared.trials
    if not isinstance(family, Family):
        raise InputError(f"A {family.title} has no priors and no likelihood, so no PyMC model.")
    for name in add:
        if name not in prepared.designs:
            raise InputError(
                f"`add` names '{name}', which has no formula. {suggest(name, prepared.designs)}"
            )
    layout = lay_out(family, prepared.designs)
    likelihood = Likelihood(family, layout, trials, prepared.outcome, apart_by=columns)
    if add and (windows := likelihood.truncation):  # Cells may now differ in any way.
        cells = np.arange(len(windows.bin))
        likelihood.truncation = Truncation(cells, windows.count, windows.limits[windows.bin])
    first = np.unique(likelihood.cells.cell, return_index=True)[1]
    rows = trials.iloc[first].reset_index(drop=True)
    readable = rows[list(dict.fromkeys(["participant", *columns]))]

    with pm.Model() as model:
        values = family.fixed_values() | (
            unknowns := add_unknowns(layout, _start(likelihood, layout, prepared), centred)
        )
        for name, design in layout.designs.items():
            linear = _linear(design, unknowns, rows, first)
            if name in add:
                linear += _own_term(name, add[name], readable)
            values[name] = INVERSE_LINKS[layout.parameters[name].link](linear)
        multiplier = likelihood.cells.multiplier
        by_name = zip(layout.parameters, multiplier.T, strict=True)
        parameters = pt.stack([pt.as_tensor(x) * values[name] for name, x in by_name], axis=1)
        parameters = pt.specify_shape(parameters, multiplier.shape)
        if priors := likelihood.time_priors:
            prior = Computed(partial(_time_prior, priors), (), partial(_time_slopes, priors))
            pm.Potential(f"{family.name_of('shift')}_range", prior(parameters))
        _observe(Observations(likelihood, prepared.outcome), parameters)
    return model


def _linear(design: Design, unknowns: Mapping[str, Any], rows: pd.DataFrame, first: Index) -> Any:
    """Of each cell. `rows` are the cells' first trials, and `first` their positions."""
    linear = (unknowns[design.parameter] * design.population.values[first]).sum(1)
    for group in design.groups:
        linear += (unknowns[group.name][group.index(rows)] * group.matrix.values[first]).sum(1)
    return linear


def _own_term(name: str, term: Term, rows: pd.DataFrame) -> Any:
    try:
        found = pt.as_tensor(term(rows.copy()))
    except KeyError as error:
        raise InputError(
            f"The function added to {name} asks for {error}. It is given the columns "
            f"{', '.join(rows)}; name any others in `columns`."
        ) from error
    if found.ndim > 1 or set(found.type.shape) - {None, 1, len(rows)}:
        raise InputError(
            f"The function added to {name} must return one value for each of the {len(rows):,} "
            "rows that it is given, or one for all."
        )
    return found


def _observe(observations: Observations, parameters: Any) -> None:
    """With further columns, a trial is a vector, whose density is that of all of them."""
    model, (outcome, *others) = pm.modelcontext(None), observations.columns
    coordinates: dict[str, Any] = {OBSERVATION: observations.rows}
    coordinates |= {f"{outcome}_column": observations.columns} if others else {}
    model.add_coords(coordinates)
    values = observations.values if others else observations.values[:, 0]
    simulate = Computed(partial(_simulate, observations), values.shape)
    logp = Computed(observations.log_likelihood, values.shape[:1], observations.gradient)
    shape = parameters.type.shape
    pm.CustomDist(
        outcome,
        parameters,
        dist=lambda own, size: simulate(_seed(), own),
        logp=lambda value, own: logp(value, pt.specify_shape(own, shape)),
        support_point=lambda *_: pt.as_tensor(values),
        signature=f"(cell,parameter)->({'column' * bool(others)})",
        observed=values,
        dims=tuple(coordinates),
    )


def _seed() -> Any:
    rng = pt.random.shared_rng(seed=None)
    return pt.random.integers(0, 2**62, rng=rng, return_next_rng=True)[1]


def _simulate(observations: Observations, seed: Index, parameters: Array) -> Array:
    return observations.simulate(parameters, np.random.default_rng(int(seed)))


def _time_prior(priors: TimePriors, parameters: Array) -> float:
    return float(_by_cell(priors, parameters)[:, -1].sum())


def _time_slopes(priors: TimePriors, parameters: Array, weight: Array) -> Array:
    return weight * _by_cell(priors, parameters)[:, :-1]


def _by_cell(priors: TimePriors, parameters: Array) -> Array:
    priors.add_to(by_cell := np.zeros((len(parameters), parameters.shape[1] + 1)), parameters)
    return by_cell


def _start(likelihood: Likelihood, layout: Layout, prepared: Prepared) -> Array:
    """Without contaminants, the shift must also be shorter than every trial, with room to spare."""
    start = rough_unknowns(likelihood.model, layout, prepared.trials, prepared.outcome)
    design = layout.designs.get(likelihood.model.name_of("shift") or "")
    if design and not likelihood.has_contaminants:
        names = [design.parameter, *(group.name for group in design.groups)]
        at = np.concatenate([layout.positions[name].ravel() for name in names])
        for _ in range(MOST_SHORTENINGS):
            with np.errstate(all="ignore"):
                is_possible = np.isfinite(likelihood(start)[0])
            start[at] *= 0.9
            if is_possible:
                break
        for position in layout.positions[design.parameter]:
            if not (support := layout.priors[position].support)[0] < start[position] < support[1]:
                start[position] = support[0] + 0.01 * layout.priors[position].moments[1]
    return start
