"""Fits side by side: their effects where they explain different things, else their criteria."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from emgdecomp.compute import Compute
from emgdecomp.errors import InputError
from emgdecomp.inference.result import FitData
from emgdecomp.inference.uncertainty import Draws, Resamples, Uncertainty
from emgdecomp.posterior import criteria, tables
from emgdecomp.posterior.contrasts import KEYS, effect_draws
from emgdecomp.posterior.paired import PARTICIPANT, TRIAL, Influence, paired_difference, shared_unit
from emgdecomp.posterior.variants import side_by_side
from emgdecomp.trials.columns import SIZES
from emgdecomp.trials.outcomes import FIRST_ONSET

INDEPENDENT = "independent posteriors"
RESAMPLED = "paired resamples"
PAIRED = {PARTICIPANT: "paired participants", TRIAL: "paired trials"}
NOTES = {
    INDEPENDENT: (
        "These fits differ in kind or share no participants, so the interval of a difference takes "
        "them as independent. If they share trials, it is wider than it need be."
    ),
    RESAMPLED: (
        "The fits were resampled alike, so the interval of a difference allows for the trials and "
        "participants that they share."
    ),
} | {
    name: (
        "A difference has a 95% confidence interval, which allows for the "
        f"{name.removeprefix('paired ')} that the fits share."
    )
    for name in PAIRED.values()
}


@dataclass(frozen=True)
class Comparison:
    kind: Literal["effects", "criteria"]
    table: pd.DataFrame
    note: str
    variants: pd.DataFrame | None = None
    """For fits of one model to one outcome, a row for each effect in each, and what changes."""


def compare(fits: Mapping[str, FitData], compute: Compute | None = None) -> Comparison:
    """Criteria for rival accounts of the same observations, and otherwise effects."""
    if len(fits) < 2:
        raise InputError("A comparison needs at least two different fits. Name another.")
    first = next(iter(fits.values()))
    if any(_claims(fit) != _claims(first) for fit in fits.values()):
        return _compare(fits, compute, are_variants=False)
    effects = {name: tables.effects(fit).assign(outcome=fit.outcome) for name, fit in fits.items()}
    return replace(_compare(fits, compute, are_variants=True), variants=side_by_side(effects))


def _claims(fit: FitData) -> tuple[object, ...]:
    """What fits must share for each effect to mean the same in all."""
    model = fit.model
    return fit.outcome, model.kind, model.free_formulas(), model.coding, model.reference


def _compare(
    fits: Mapping[str, FitData], compute: Compute | None, are_variants: bool
) -> Comparison:
    outcomes = [fit.outcome for fit in fits.values()]
    distinct = len(set(outcomes)) == len(outcomes)
    first = next(iter(fits.values())).model
    one_model = all(
        (fit.model.formulas, fit.model.coding) == (first.formulas, first.coding)
        for fit in fits.values()
    )
    observations = {
        name: (criteria.explained(f), criteria.fingerprint(f)[0]) for name, f in fits.items()
    }
    models = [fit.model for fit in fits.values()]
    # Effects on the measures themselves mean the same in any model of any trials.
    of_measures = all(model.outcome_parameter() for model in models)
    if (
        (distinct and one_model)
        or not all(model.is_posterior for model in models)
        or ((of_measures or are_variants) and len(set(observations.values())) > 1)
    ):
        return _effects(dict(zip(outcomes if distinct else fits, fits.values(), strict=True)))
    criteria.refuse_unlike(observations)
    found = (compute or Compute()).map(criteria.criteria, fits.values())
    return Comparison("criteria", criteria.rank(dict(zip(fits, found, strict=True))), criteria.NOTE)


def _effects(fits: Mapping[str, FitData]) -> Comparison:
    """Table 1 of Weindel et al., with each later fit's difference from the first."""
    if len({tuple(fit.info.get("boundaries", {}).values()) for fit in fits.values()} - {()}) > 1:
        raise InputError(
            f"{' and '.join(fits)} name different boundaries, so their parameters mean "
            "different things. Fit them with the same `boundaries`."
        )
    if len({fit.outcome in SIZES for fit in fits.values()}) > 1:
        raise InputError(
            f"Of {' and '.join(fits)}, only some are in microvolts, so their differences would "
            "mean nothing. Compare sizes with sizes."
        )
    found = {name: effect_draws(fit) for name, fit in fits.items()}
    indexes = [pd.MultiIndex.from_frame(labels) for labels, _ in found.values()]
    keys = indexes[0]
    for index in indexes[1:]:
        keys = keys[keys.isin(index)]
    if keys.empty:
        raise InputError(f"{' and '.join(fits)} have no parameter in common to compare.")
    draws = {
        name: values[..., index.get_indexer(keys)]
        for (name, (_, values)), index in zip(found.items(), indexes, strict=True)
    }
    table = keys.to_frame(index=False)[KEYS]
    for name, fit in fits.items():
        table = table.join(_summary(draws[name], type(fit.uncertainty)).add_prefix(f"{name}_"))

    first, *others = fits
    pairs = [(first, name) for name in others]
    if {"pmt", FIRST_ONSET} <= set(others):  # They differ in nothing but the earlier bursts.
        pairs.append(("pmt", FIRST_ONSET))
    units = {shared_unit(fits[first], fits[name]) for name in others}
    if all(_resampled_alike(fits[first], fits[name]) for name in others):
        assumption = RESAMPLED
        differences = [
            _summary(draws[later] - draws[earlier], Resamples) for earlier, later in pairs
        ]
    elif len(units) == 1 and (unit := units.pop()):
        assumption = PAIRED[unit]
        pulls = {name: Influence(fit, keys) for name, fit in fits.items()}
        differences = [paired_difference(pulls[one], pulls[other], unit) for one, other in pairs]
    else:
        assumption = INDEPENDENT
        differences = [
            _summary(
                _shuffled(draws[later], fits[later], False)
                - _shuffled(draws[earlier], fits[earlier], True),
                Draws,
            ).assign(mean=table[f"{later}_mean"] - table[f"{earlier}_mean"])
            for earlier, later in pairs
        ]
    for (earlier, later), difference in zip(pairs, differences, strict=True):
        table = table.join(difference.add_prefix(f"{later}_minus_{earlier}_"))
    table = table.assign(**{f"{name}_interval": fit.info["interval"] for name, fit in fits.items()})
    table = table.assign(
        difference_assumes=assumption,
        converged=all(fit.converged for fit in fits.values()),
        reliable=all(fit.reliable for fit in fits.values()),
    )
    return Comparison("effects", table, NOTES[assumption])


def _summary(values: NDArray[np.float64], kind: type[Uncertainty]) -> pd.DataFrame:
    return kind.describe(values).assign(p_sign=kind.sign_probability(values))


def _resampled_alike(one: FitData, other: FitData) -> bool:
    identity = [name for name in ("participant", "trial", "correct") if name in one.trials]
    return (
        not (one.model.is_posterior or other.model.is_posterior)
        and (one.model, one.info["seed"]) == (other.model, other.info["seed"])
        and one.trials[identity].equals(other.trials.filter(identity))
    )


def _shuffled(draws: NDArray[np.float64], fit: FitData, is_first: bool) -> NDArray[np.float64]:
    """Two fits with one seed share their random numbers, so draws in order are not independent."""
    pooled = fit.uncertainty.estimate_and_scatter(draws)[1]
    if not len(pooled):
        pooled = np.full((1, draws.shape[-1]), np.nan)
    return np.random.default_rng(int(is_first)).choice(pooled, 20_000)[None]
