"""The delta plots and conditional accuracy that a fit predicts, beside those observed."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from emgdecomp.inference.families.family import Array, Observed
from emgdecomp.inference.regression.predictive import REPLICATES, times_and_accuracy
from emgdecomp.inference.regression.replicates import counted, replicate
from emgdecomp.inference.regression.scores import likelihood_of, thinned
from emgdecomp.inference.result import FitData
from emgdecomp.trials.congruency import Congruency
from emgdecomp.trials.curves import Accuracy, Delta


def predicted_curves(
    fit: FitData, levels: pd.DataFrame, by: Sequence[str], congruency: Congruency
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Delta plots of every time that the fit explains, and accuracy as a function of its outcome.

    `levels` has a row for each of the fit's trials, with the participant and the factors, which
    the model need not name. Both sources cover the trials inside the fit's windows.
    """
    likelihood, draws = likelihood_of(fit)
    rng = np.random.default_rng([fit.info["seed"], 2])
    some = thinned(draws, REPLICATES["posterior"])
    seen, *copies = (
        (_times(fit, trials), times_and_accuracy(likelihood, trials)[1])
        for trials in [counted(likelihood), *(replicate(likelihood, x, rng) for x in some)]
    )

    def beside(curve: Accuracy | Delta, on: str) -> pd.DataFrame:
        sources = {
            "observed": curve.observed(seen[0][on], seen[1]),
            "posterior": curve.predicted((times[on], correct) for times, correct in copies),
        }
        table = pd.concat([own.assign(source=source, on=on) for source, own in sources.items()])
        return table[["source", "on", *sources["observed"]]]

    delta, accuracy = Delta(levels, by, congruency), Accuracy(levels, [*by, congruency.factor])
    deltas = pd.concat([beside(delta, on) for on in seen[0]], ignore_index=True)
    return deltas, beside(accuracy, fit.outcome).reset_index(drop=True)


def _times(fit: FitData, trials: Observed) -> dict[str, Array]:
    """A model of RT and MT together predicts PMT too."""
    if fit.outcome != "rt" or "mt" not in trials.others:
        return {fit.outcome: trials.values}
    rt, mt = trials.values, np.where(np.isfinite(trials.values), trials.others["mt"], np.nan)
    return {"rt": rt, "pmt": rt - mt, "mt": mt}
