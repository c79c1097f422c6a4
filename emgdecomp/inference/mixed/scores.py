"""How each trial pulls on a finished mixed model."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from emgdecomp.inference.mixed.settings import MEAN, LmmModel
from emgdecomp.inference.result import Fit


def trial_scores(fit: Fit) -> dict[str, NDArray[np.float64]]:
    design, trials = fit.designs[MEAN], fit.trials
    fitted = design.population.values @ fit.draws(MEAN).mean((0, 1))
    for group in design.groups:
        effects = fit.draws(group.name).mean((0, 1))
        fitted += np.vecdot(group.matrix.values, effects[group.index(trials)])
    if not isinstance(fit.model, LmmModel):
        return {MEAN: trials.correct.to_numpy(float) - expit(fitted)}
    residuals = np.log(trials[fit.outcome].to_numpy(float)) - fitted
    return {MEAN: residuals * (fit.draws("sigma") ** -2.0).mean()}
