"""How each trial pulls on a finished diffusion fit."""

import numpy as np

from emgdecomp.inference.ddm.contaminants import Contaminants
from emgdecomp.inference.ddm.layout import lay_out
from emgdecomp.inference.ddm.likelihood import Likelihood
from emgdecomp.inference.ddm.regression import Array
from emgdecomp.inference.ddm.settings import PARAMETERS, DdmModel
from emgdecomp.inference.result import Fit
from emgdecomp.trials.windows import is_inside

SCORE_DRAWS = 300


def likelihood_of(fit: Fit, cell_for_each_trial: bool = False) -> tuple[Likelihood, Array]:
    """As it was fitted, and the draws of its unknowns, shaped (draw, unknown)."""
    assert isinstance(fit.model, DdmModel)
    layout, contaminants = lay_out(fit.model, fit.designs), Contaminants.from_info(fit.info)
    draws = layout.pack({name: fit.draws(name) for name in layout.positions})
    arguments = fit.model, layout, fit.trials, fit.outcome, contaminants, cell_for_each_trial
    return Likelihood(*arguments), draws.reshape(-1, layout.size)


def thinned(draws: Array, most: int) -> Array:
    return draws[np.linspace(0, len(draws) - 1, min(most, len(draws))).astype(int)]


def trial_scores(fit: Fit) -> dict[str, Array]:
    """With several participants, the trials of one cell share their sum equally."""
    likelihood, draws = likelihood_of(fit, fit.trials.participant.nunique() == 1)
    regression, likelihood, draws = (
        likelihood.regression,
        likelihood.blunted(),
        thinned(draws, SCORE_DRAWS),
    )
    total = np.zeros(regression.rows.shape)
    for unknowns in draws:
        parameters, slopes = regression.parameters(unknowns)
        total += likelihood.by_cell(parameters)[:, :-1] * slopes[regression.rows]
    total[:, 0] *= regression.sign
    each = (total / len(draws) / np.maximum(likelihood.count, 1)[:, None])[regression.cell]
    return dict(zip(PARAMETERS, each.T * is_inside(fit.trials), strict=True))
