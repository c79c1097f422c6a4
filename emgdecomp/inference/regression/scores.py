"""How each trial pulls on a finished fit."""

import numpy as np

from emgdecomp.inference.families.contaminants import Contaminants
from emgdecomp.inference.families.family import Array, Family
from emgdecomp.inference.regression.layout import lay_out
from emgdecomp.inference.regression.likelihood import Likelihood
from emgdecomp.inference.result import FitData
from emgdecomp.trials.windows import is_inside

SCORE_DRAWS = 300


def likelihood_of(fit: FitData, cell_for_each_trial: bool = False) -> tuple[Likelihood, Array]:
    """As it was fitted, and the draws of its unknowns, shaped (draw, unknown)."""
    assert isinstance(fit.model, Family)
    layout, contaminants = lay_out(fit.model, fit.designs), Contaminants.from_info(fit.info)
    draws = layout.pack({name: fit.draws(name) for name in layout.positions})
    arguments = fit.model, layout, fit.trials, fit.outcome, contaminants, cell_for_each_trial
    return Likelihood(*arguments), draws.reshape(-1, layout.size)


def thinned(draws: Array, most: int) -> Array:
    return draws[np.linspace(0, len(draws) - 1, min(most, len(draws))).astype(int)]


def trial_scores(fit: FitData) -> dict[str, Array]:
    """The slope of each trial's log-likelihood by each parameter.

    The slopes are on the scale of the parameter's link, and averaged over the posterior. With
    several participants, the trials of one cell share their sum equally.
    """
    likelihood, draws = likelihood_of(fit, fit.trials.participant.nunique() == 1)
    cells, likelihood, draws = likelihood.cells, likelihood.blunted(), thinned(draws, SCORE_DRAWS)
    total = np.zeros(cells.rows.shape)
    for unknowns in draws:
        parameters, slopes = cells.parameters(unknowns)
        by_cell = likelihood.by_cell(parameters, with_time_priors=False)
        total += by_cell[:, :-1] * slopes[cells.rows] * cells.multiplier
    each = (total / len(draws) / np.maximum(likelihood.count, 1)[:, None])[cells.cell]
    return dict(zip(fit.model.declared(), each.T * is_inside(fit.trials), strict=True))
