"""What the findings need beyond the stored tables: measured motor time, and posterior shapes."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtrit

from emgdecomp.inference.formulas.predictors import as_text
from emgdecomp.inference.result import FitData
from emgdecomp.posterior.contrasts import Contrast, Effects
from emgdecomp.posterior.labels import KEYS, ONLY

GRID = 80


def measured_effects(fit: FitData, shift: str, mt: pd.Series) -> pd.DataFrame:
    """The effects that `shift` has in that fit, taken on the motor times of its trials instead.

    Each participant's mean in each cell counts once, and the interval is Student's over
    participants; with one participant, over trials.
    """
    design = fit.designs[shift]
    effects = Effects(fit, design)
    labels, cells = pd.DataFrame([*effects.weights], columns=KEYS), effects.cells
    weights = np.array([*effects.weights.values()]).T
    cell = np.zeros(len(fit.trials), int)
    if design.factors:
        levels = pd.MultiIndex.from_frame(fit.trials[design.factors].apply(as_text))
        cell = pd.MultiIndex.from_frame(cells).get_indexer(levels)
    unit = fit.trials.participant if fit.trials.participant.nunique() > 1 else fit.trials.index
    means = mt.groupby([np.asarray(unit), cell]).mean().unstack().reindex(columns=range(len(cells)))
    counts = means.count().to_numpy()
    with np.errstate(divide="ignore", invalid="ignore"):
        shares = np.nan_to_num((means - means.mean()).to_numpy() / np.sqrt(counts * (counts - 1)))
    fewest = np.where(weights != 0, counts[:, None], np.inf).min(0)
    estimate = np.where(fewest > 0, means.mean().fillna(0).to_numpy() @ weights, np.nan)
    margin = stdtrit(fewest - 1, 0.975) * np.linalg.norm(shares @ weights, axis=0)
    return labels.assign(mean=estimate, hdi_low=estimate - margin, hdi_high=estimate + margin)


def level_means(fit: FitData, parameter: str, factor: str, moderator: str | None) -> pd.DataFrame:
    """At each level, `within` each of the moderator's, averaged over the other factors."""
    effects = Effects(fit, fit.designs[parameter])
    keys, weights = [], []
    for levels in (
        effects.cells[[factor, *filter(None, [moderator])]].drop_duplicates().to_dict("records")
    ):
        own, confined = effects.weigh(Contrast({}, levels))
        if own is not None:
            keys.append((levels[factor], levels.get(moderator, ""), bool(confined)))
            weights.append(own)
    draws = fit.values_at(parameter, effects.cells) @ np.array(weights).T
    table = pd.DataFrame(keys, columns=["level", "within", "is_confined"])
    return table.join(fit.uncertainty.describe(draws)).assign(factor=factor)


def effect_densities(
    labels: pd.DataFrame, draws: NDArray[np.float64], factor: str, moderator: str | None
) -> pd.DataFrame:
    """Of a factor's last level against its first, from one parameter's `effect_draws`."""
    own = labels[(labels.effect == factor) & ~labels.within.str.contains(f"(?:^|, ){ONLY}")]
    own = own[(own.within == "") | own.within.str.startswith(f"{moderator}=")]
    if own.empty:
        empty = pd.DataFrame(columns=["factor", "within", "comparison", "value", "density"])
        return empty.astype({"value": float, "density": float})
    own = own[own.comparison == own.comparison.iloc[-1]]
    split = own[own.within.str.startswith(f"{moderator}=")]
    curves = {
        within.removeprefix(f"{moderator}="): draws[..., row].ravel()
        for row, within in (split if len(split) else own.head(1)).within.items()
    }
    if len(curves) == 2:
        first, second = curves.values()
        curves["interaction"] = second - first
    table = pd.concat([_density(x).assign(within=within) for within, x in curves.items()])
    return table.assign(factor=factor, comparison=own.comparison.iloc[0].replace(" - ", " − "))


def _density(draws: NDArray[np.float64]) -> pd.DataFrame:
    bandwidth = 1.3 * draws.std() * len(draws) ** -0.2
    low, high = np.quantile(draws, [0.002, 0.998])
    grid = np.linspace(low - 2 * bandwidth, high + 2 * bandwidth, GRID)
    kernels = np.exp(-0.5 * ((grid[:, None] - draws) / bandwidth) ** 2)
    return pd.DataFrame(
        {"value": grid, "density": kernels.mean(1) / bandwidth / np.sqrt(2 * np.pi)}
    )
