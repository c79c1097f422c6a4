"""The tables of one fit. Every row says whether the fit converged, and is reliable."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from emgdecomp.inference.result import FitData
from emgdecomp.posterior.contrasts import all_effects, effect_draws
from emgdecomp.posterior.labels import KEYS

type Part = tuple[pd.DataFrame, NDArray[np.float64]]


def coefficients(fit: FitData) -> pd.DataFrame:
    """Population coefficients and spreads, on the scale of each parameter's link."""
    found = fit.uncertainty
    parts: list[Part] = []
    known = set()
    for parameter, design in fit.designs.items():
        named = {parameter: design.population.terms}
        for group in design.groups:
            named[f"{group.name}_sd"] = group.spread_terms
            known.add(group.name)
        known |= set(named)
        parts += [
            (pd.DataFrame({"parameter": parameter, "term": terms}), found.values(variable))
            for variable, terms in named.items()
            if variable in found.variables
        ]
    for variable in map(str, found.variables):
        if variable not in known and len(own := found.labels(variable)) <= 1:
            labels = pd.DataFrame({"parameter": variable, "term": own[0] if own else [""]})
            parts.append(
                (labels, found.values(variable) if own else found.values(variable)[..., None])
            )
    table = _table(fit, parts)
    return table.assign(link=table.parameter.map(fit.info["links"]).fillna("identity"))


def cells(fit: FitData) -> pd.DataFrame:
    """Population values on the natural scale, with covariates at their means."""
    parts = []
    for parameter, design in fit.designs.items():
        rows = design.cells(fit.trials, design.factors)
        parts.append((_labelled(parameter, rows), fit.values_at(parameter, rows)))
    return _table(fit, parts)


def effects(fit: FitData) -> pd.DataFrame:
    """Means, differences between levels and slopes on the natural scale, taken draw by draw.

    An effect that lacks the trials that it needs has a row without numbers.
    """
    labels, draws = effect_draws(fit)
    table = _table(fit, [(labels, draws)])
    p_sign = fit.uncertainty.sign_probability(draws)
    table.insert(table.columns.get_loc("r_hat") + 1, "p_sign", p_sign)
    listed = pd.DataFrame([key for each in all_effects(fit) for key in each.listed], columns=KEYS)
    return _marked(fit, listed.merge(table, how="left"))


def participants(fit: FitData) -> pd.DataFrame:
    """As `cells`, for each participant."""
    parts = []
    for parameter in fit.designs:
        rows = fit.participant_cells(parameter)
        draws = fit.values_at(parameter, rows, with_groups=True)
        parts.append((_labelled(parameter, rows), draws))
    return _table(fit, parts, "participant_interval")


def _labelled(parameter: str, rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(parameter=parameter)[["parameter", *rows.columns]]


def _table(fit: FitData, parts: list[Part], interval: str = "interval") -> pd.DataFrame:
    labels = pd.concat([labels for labels, _ in parts], ignore_index=True).fillna("")
    summaries = [fit.uncertainty.summarise(draws) for _, draws in parts]
    table = pd.concat([labels, pd.concat(summaries, ignore_index=True)], axis=1)
    return _marked(fit, table, interval)


def _marked(fit: FitData, table: pd.DataFrame, interval: str = "interval") -> pd.DataFrame:
    if not fit.model.is_posterior:
        table["interval"] = fit.info[interval]
    return table.assign(converged=fit.converged, reliable=fit.reliable)
