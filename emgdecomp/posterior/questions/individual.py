"""Individual differences: a value's relation to a score, and its reliability between sessions."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from emgdecomp.errors import InputError
from emgdecomp.inference.formulas.predictors import as_text
from emgdecomp.inference.result import FitData
from emgdecomp.inference.uncertainty import Draws
from emgdecomp.posterior.questions.expression import Cell, Sum
from emgdecomp.posterior.questions.latent_correlation import Population, latent_population
from emgdecomp.posterior.questions.participant_values import measure, own_predictors
from emgdecomp.posterior.questions.settings import Correlation, OfParticipants, Reliability

type Array = NDArray[np.float64]

TRUE_VALUES, ESTIMATES = "true values", "estimates"
FEWEST_PARTICIPANTS, MOST_OCCASIONS = 5, 6
LEAST_SIGNAL = 0.3


def answer_correlation(
    fit: FitData, asked: Correlation, scores: Mapping[Any, Any] | pd.Series
) -> pd.DataFrame:
    """A row for the true values and one for the estimates. `scores` are by participant."""
    measured = measure(fit, _value(fit, asked))
    known = _numbers(scores, asked.score).reindex(measured.participants).to_numpy()
    used = np.isfinite(known)
    _refuse_few(int(used.sum()), f"a number for {asked.score}")
    if not np.ptp(known[used]):
        raise InputError(f"everyone has the same {asked.score}. Check that column.")
    estimates = np.column_stack([measured.estimates, known])[used]
    noise = np.pad(measured.noise[used], [(0, 0), (0, 1), (0, 1)])
    population = latent_population(estimates, noise, np.append(measured.spread, known[used].std()))
    return _rows(fit, asked, asked.score, population, noise)


def answer_reliability(fit: FitData, asked: Reliability) -> pd.DataFrame:
    """Those two rows for each pair of occasions."""
    total, factor = _value(fit, asked), asked.between
    [parameter] = total.parameters
    predictor = own_predictors(fit.designs[parameter]).get(factor)
    if predictor is None or predictor.mean is not None:
        raise InputError(
            f"the formula of {parameter} has no factor '{factor}'. Add the terms (1 | participant) "
            f"+ (1 | participant:{factor}) to it, or name another factor as 'between'."
        )
    if any(factor in dict(cell.levels) for cell in total.weights if isinstance(cell, Cell)):
        raise InputError(f"the value is compared between the levels of {factor}. Name none in it.")
    if not 1 < len(predictor.levels) <= MOST_OCCASIONS:
        raise InputError(
            f"'{factor}' has {len(predictor.levels)} levels, and a reliability takes from 2 to "
            f"{MOST_OCCASIONS}. Name another factor as 'between'."
        )
    tables = []
    for pair in itertools.combinations(predictor.levels, 2):
        measured = measure(fit, total, [{factor: level} for level in pair])
        label = f"{factor} {pair[0]} and {pair[1]}"
        _refuse_few(len(measured.participants), f"trials in both of {label}")
        population = latent_population(measured.estimates, measured.noise, measured.spread)
        tables.append(_rows(fit, asked, label, population, measured.noise))
    return pd.concat(tables, ignore_index=True)


def _value(fit: FitData, asked: OfParticipants) -> Sum:
    if not fit.model.is_posterior:
        raise InputError(
            f"a {fit.model.title} has no posterior to carry each participant's uncertainty. Ask "
            "this of a hierarchical model."
        )
    return asked.expression(fit.model).sum


def _numbers(scores: Mapping[Any, Any] | pd.Series, name: str) -> pd.Series:
    given = pd.Series(scores)
    given = given[given.notna() & (given.astype("str").str.strip() != "")]
    given.index = pd.Index(as_text(given.index.to_series()))
    numbers = pd.to_numeric(given, errors="coerce").astype(float)
    if len(odd := given[~np.isfinite(numbers)]):
        raise InputError(
            f"the {name} of participant {odd.index[0]} is '{odd.iloc[0]}', which is no number. "
            "Correct it, or leave it empty."
        )
    if len(several := (counts := numbers.groupby(level=0).nunique())[counts > 1]):
        raise InputError(
            f"participant {several.index[0]} has more than one {name}. Give each a single score."
        )
    return numbers.groupby(level=0).first()


def _refuse_few(count: int, what: str) -> None:
    if count < FEWEST_PARTICIPANTS:
        raise InputError(
            f"{count} of the fitted participants have {what}, and a correlation needs at least "
            f"{FEWEST_PARTICIPANTS}. Check their names and the table."
        )


def _rows(
    fit: FitData, asked: OfParticipants, other: str, population: Population, noise: Array
) -> pd.DataFrame:
    """The estimates are those of a participant whose noise is the median."""
    usual = np.median(noise, axis=0)
    variances = population.sd**2 + np.diag(usual)[:, None]
    covariance = population.correlation * population.sd.prod(0) + usual[0, 1]
    observed = np.clip(covariance / np.sqrt(variances.prod(0)), -1, 1)
    draws = np.column_stack([population.correlation, observed])[None]
    signal = float((population.sd**2 / variances).mean(1)[np.diag(usual) > 0].mean())
    note = "The trials hardly tell the participants apart. Read the interval, and not the mean."
    table = pd.DataFrame({"value": asked.value, "with": other, "of": [TRUE_VALUES, ESTIMATES]})
    summary = Draws.describe(draws)
    return table.join(summary).assign(
        p_sign=Draws.sign_probability(draws),
        n_participants=len(noise),
        signal_share=signal,
        link=fit.info["links"][asked.expression(fit.model).sum.parameters[0]],
        note=note * (signal < LEAST_SIGNAL),
        converged=fit.converged,
        reliable=fit.reliable,
    )
