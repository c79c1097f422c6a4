"""DIC, BPIC and PSIS-LOO, a few trials at a time: no draws-by-trials matrix is ever held."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from emgdecomp.errors import InputError
from emgdecomp.inference.regression.scores import likelihood_of, thinned
from emgdecomp.inference.result import FitData
from emgdecomp.phrases import listed
from emgdecomp.posterior.psis import leave_one_out
from emgdecomp.progress import progress_bar
from emgdecomp.trials.windows import LIMITS, is_inside

MAX_DRAWS = 2000
TRIALS_AT_A_TIME = 1500
HIGH_K = 0.7
NOTE = (
    "Lower DIC and BPIC are better, and so is a higher elpd_loo. Each difference is from the model "
    "that is best on that criterion, with a standard error from the paired trials. PSIS-LOO is "
    f"unreliable for trials whose Pareto k exceeds {HIGH_K}."
)


@dataclass(frozen=True)
class Criteria:
    """Each array has one value a trial, in an order that does not depend on the table's."""

    outcome: str
    explained: str
    trials: str
    """A fingerprint of the participants, times, choices and windows that were fitted."""
    converged: bool
    reliable: bool
    participant: NDArray[np.intp]
    mean_deviance: NDArray[np.float64]
    deviance_at_mean: NDArray[np.float64]
    log_predictive: NDArray[np.float64]
    elpd_loo: NDArray[np.float64]
    pareto_k: NDArray[np.float64]


def explained(fit: FitData) -> str:
    """What its likelihood is a density of. Only likelihoods of the same things can be ranked."""
    choices = ["the choices"] * (fit.model.explains == "decisions")
    return listed(dict.fromkeys([fit.outcome, *fit.model.joint_columns, *choices]))


def fingerprint(fit: FitData) -> tuple[str, NDArray[np.intp]]:
    """Of the fitted trials, and the order in which it takes them."""
    modelled = [fit.outcome, *fit.model.joint_columns, "correct"]
    columns = [*dict.fromkeys(["participant", *modelled, *LIMITS])]
    observed = fit.trials.filter(columns)[is_inside(fit.trials)].round(7)
    hashes = pd.util.hash_pandas_object(observed, index=False).to_numpy()
    order = np.argsort(hashes, kind="stable")
    return hashlib.sha256(hashes[order]).hexdigest(), order


def criteria(fit: FitData) -> Criteria:
    if not fit.model.is_posterior:
        raise InputError(
            f"A {fit.model.title} has no likelihood for each trial, and so no criteria."
        )
    likelihood, draws = likelihood_of(fit)
    some_draws, n = thinned(draws, MAX_DRAWS), len(likelihood.counted)
    if not n:
        raise InputError("No trial lies inside a window, so there are too few for criteria.")
    found = np.empty((4, n))
    with progress_bar("Leaving each trial out", n) as show:
        for first in range(0, n, TRIALS_AT_A_TIME):
            some = slice(first, first + TRIALS_AT_A_TIME)
            logp = likelihood.pointwise(some_draws, some)
            found[:, some] = -2 * logp.mean(1), *leave_one_out(logp)
            show(first + len(logp))
    at_mean = -2 * likelihood.pointwise(draws.mean(0)[None])[:, 0]
    trials, order = fingerprint(fit)
    mean_deviance, *loo = found[:, order]
    verdict = fit.converged, fit.reliable
    who = pd.factorize(fit.trials.participant.iloc[likelihood.counted[order]])[0]
    return Criteria(
        fit.outcome, explained(fit), trials, *verdict, who, mean_deviance, at_mean[order], *loo
    )


def refuse_unlike(described: Mapping[str, tuple[str, str]]) -> None:
    """Takes what each fit explains, and its fingerprint."""
    (first, (outcome, trials)), *others = described.items()
    for name, (other_outcome, other_trials) in others:
        if other_outcome != outcome:
            raise InputError(
                f"{first} is a fit of {outcome}, and {name} another model's fit of "
                f"{other_outcome}, so they cannot be ranked. Compare different models on one "
                "outcome, or one model on different outcomes."
            )
        if other_trials != trials:
            raise InputError(
                f"{first} and {name} were fitted to different trials, so they cannot be ranked. "
                "Fit both to the same table, with the same exclusions and `truncation`."
            )


def rank(models: Mapping[str, Criteria]) -> pd.DataFrame:
    """One row a model, from the best by PSIS-LOO to the worst."""
    refuse_unlike({name: (c.explained, c.trials) for name, c in models.items()})
    found = list(models.values())
    table = pd.DataFrame({"model": list(models), "outcome": found[0].outcome})
    pointwise = {
        "dic": np.array([2 * c.mean_deviance - c.deviance_at_mean for c in found]),
        "bpic": np.array([3 * c.mean_deviance - 2 * c.deviance_at_mean for c in found]),
        "elpd_loo": np.array([c.elpd_loo for c in found]),
    }
    for name, values in pointwise.items():
        totals = values.sum(1)
        best = values[totals.argmax() if name == "elpd_loo" else totals.argmin()]
        for column, terms in (name, values), (f"{name}_difference", values - best):
            table[column] = terms.sum(1)
            table[f"{column}_se"] = np.sqrt(terms.shape[1] * terms.var(1))
    own = pd.DataFrame(pointwise["elpd_loo"].T).groupby(found[0].participant).sum()
    behind = own.sub(own[own.sum().idxmax()], axis=0)
    table = table.assign(
        elpd_loo_difference_se_participants=behind.std() * np.sqrt(len(behind)),
        n_participants_ahead=(behind > 0).sum(),
        p_dic=[(c.mean_deviance - c.deviance_at_mean).sum() for c in found],
        p_loo=[(c.log_predictive - c.elpd_loo).sum() for c in found],
        max_pareto_k=[c.pareto_k.max() for c in found],
        n_high_pareto_k=[int((c.pareto_k > HIGH_K).sum()) for c in found],
        n_trials=len(found[0].elpd_loo),
        converged=[c.converged for c in found],
        reliable=[c.reliable for c in found],
    ).sort_values("elpd_loo", ascending=False, kind="stable", ignore_index=True)
    table.insert(1, "rank", table.index + 1)
    return table
