"""The difference between two fits of the same people, with an interval of its true width.

The fits' errors go together, mostly through who took part. So the interval comes from how far each
participant pulls the one fit and not the other: an infinitesimal jackknife. With one participant
the trials take their place.
"""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import stdtr, stdtrit

from emgdecomp.inference.formulas.absorption import reproduce
from emgdecomp.inference.formulas.design import Design, Group
from emgdecomp.inference.formulas.predictors import as_text, varies_within
from emgdecomp.inference.regression.scores import trial_scores
from emgdecomp.inference.result import FitData
from emgdecomp.inference.sampling.mixing import mixing
from emgdecomp.inference.uncertainty import PROBABILITY, Draws
from emgdecomp.posterior.contrasts import effect_draws

type Array = NDArray[np.float64]
type Unit = tuple[str, ...]
"""The columns whose combinations were sampled, such as participants or items."""

PARTICIPANT: Unit = ("participant",)
TRIAL: Unit = ("participant", "trial")


def shared_unit(one: FitData, other: FitData) -> Unit | None:
    """What two sampled fits of one kind can be paired by, if anything."""
    if one.model.kind != other.model.kind or not one.model.is_posterior:
        return None
    first, second = (set(fit.trials.participant) for fit in (one, other))
    if not first & second or (len(first) == 1) != (len(second) == 1):
        return None
    if len(first) > 1:
        return PARTICIPANT
    is_numbered = all("trial" in fit.trials and fit.trials.trial.is_unique for fit in (one, other))
    return TRIAL if is_numbered or one.trials.correct.equals(other.trials.correct) else None


class Influence:
    """How the effects of one fit depend on each of the units that were sampled."""

    def __init__(self, fit: FitData, keys: pd.MultiIndex) -> None:
        self.fit, self._keys, self._scores = fit, keys, trial_scores(fit)
        self._shifts = {
            group.name: _mean_shift(design, group, fit.trials)
            for design in fit.designs.values()
            for group in design.groups
        }
        # The coefficients of these very participants. They have the population's posterior mean,
        # but neither the Monte Carlo error nor the pull of the prior that come with its width.
        self._own = {
            name: fit.draws(name)
            + sum(np.tensordot(fit.draws(g.name), self._shifts[g.name], 2) for g in design.groups)
            for name, design in fit.designs.items()
        }

    @cached_property
    def draws(self) -> Array:
        """Of the effects in these very participants."""
        return self._effects(self._own)

    def of(self, unit: Unit) -> pd.DataFrame:
        """A row for each unit, with its pull on each effect."""
        trials, number = self.fit.trials, len(self.fit.trials)
        which, names = pd.factorize(_labels(trials, unit))
        sums = sparse.csr_array((np.ones(number), (which, np.arange(number))))
        scores = np.hstack(
            [
                sums @ (self._scores[name][:, None] * design.population.values)
                for name, design in self.fit.designs.items()
            ]
        )
        own, population = (
            np.concatenate(list(draws), axis=-1).reshape(-1, scores.shape[1])
            for draws in (self._own.values(), map(self.fit.draws, self._own))
        )
        covariance = (population - population.mean(0)).T @ (own - own.mean(0)) / len(own)
        direct = np.hstack([self._direct(x, unit, names) for x in self.fit.designs.values()])
        return pd.DataFrame((scores @ covariance + direct) @ self._slopes, names)

    @cached_property
    def doubt_at_bounds(self) -> Array:
        """The variance of each effect through coefficients that press against 0, as `sz` may.

        Such an estimate is too high by about its own sd, whoever takes part. Most of that cancels
        between two fits, and a third is allowed for.
        """
        own = np.concatenate(list(self._own.values()), axis=-1)
        sd = own.std((0, 1))
        presses = (own.min((0, 1)) >= 0) & (own.mean((0, 1)) < 3 * sd)
        return (presses * sd / 3) ** 2 @ self._slopes**2

    def _direct(self, design: Design, unit: Unit, names: pd.Index) -> Array:
        """Through a unit's own effects, which pull the population's mean with them."""
        pulls = np.zeros((len(names), len(design.population.terms)))
        for group in (group for group in design.groups if set(unit) <= set(group.by)):
            effects = self.fit.draws(group.name).mean((0, 1))
            by_level = np.einsum("lt,ltc->lc", effects, self._shifts[group.name])
            np.add.at(pulls, names.get_indexer(_labels(group.levels, unit)), by_level)
        return pulls

    @cached_property
    def _slopes(self) -> Array:
        """Of each effect by each coefficient, taken across its posterior's width."""
        own = np.concatenate(list(self._own.values()), axis=-1)
        mean, step = own.mean((0, 1)), 0.1 * own.std((0, 1))
        points = mean + np.array([np.diag(step), -np.diag(step)])
        ends = np.cumsum([draws.shape[-1] for draws in self._own.values()])[:-1]
        high, low = self._effects(dict(zip(self._own, np.split(points, ends, -1), strict=True)))
        return (high - low) / (2 * step[:, None])

    def _effects(self, coefficients: dict[str, Array]) -> Array:
        other = copy.copy(self.fit)
        named = {name: (("chain", "draw", f"{name}_term"), x) for name, x in coefficients.items()}
        other.uncertainty = Draws(xr.Dataset(named))
        labels, draws = effect_draws(other)
        return draws[..., pd.MultiIndex.from_frame(labels).get_indexer(self._keys)]


def paired_difference(earlier: Influence, later: Influence, unit: Unit) -> pd.DataFrame:
    """mean, sd, hdi_low, hdi_high and p_sign of the later fit's effects less the earlier's."""
    mean = later.draws.mean((0, 1)) - earlier.draws.mean((0, 1))
    parts = [_monte_carlo(earlier.draws), _monte_carlo(later.draws)]
    parts.append(_Variance(earlier.doubt_at_bounds + later.doubt_at_bounds, np.inf))
    for each in [unit, *_crossed_units(earlier.fit, later.fit)]:
        pulls = later.of(each).sub(earlier.of(each), fill_value=0)
        parts += _scatter(pulls, later.fit if each == PARTICIPANT else None)
    variance = np.maximum(sum(part.variance for part in parts), 1e-30)
    # Welch's degrees of freedom, which allow for few participants and for unequal groups.
    freedom = 1 / np.maximum(sum((x.variance / variance) ** 2 / x.freedom for x in parts), 1e-6)
    sd = np.sqrt(variance)
    margin = stdtrit(freedom, 0.5 + PROBABILITY / 2) * sd
    columns = {"mean": mean, "sd": sd, "hdi_low": mean - margin, "hdi_high": mean + margin}
    return pd.DataFrame(columns | {"p_sign": stdtr(freedom, np.abs(mean) / sd)})


@dataclass(frozen=True)
class _Variance:
    variance: Array
    freedom: float


def _monte_carlo(draws: Array) -> _Variance:
    return _Variance(np.nan_to_num(draws.var((0, 1)) / mixing(draws)[0]), np.inf)


def _scatter(pulls: pd.DataFrame, of_people: FitData | None) -> Iterator[_Variance]:
    """Within each group of participants, since groups and traits have coefficients of their own."""
    strata, fitted = pd.Series(0, pulls.index), 0
    if of_people:
        trials = of_people.trials
        predictors = {n: p for d in of_people.designs.values() for n, p in d.predictors.items()}
        between = [
            name
            for name in predictors
            if name != "participant" and not varies_within(trials[name], trials.participant)
        ]
        factors = [name for name in between if predictors[name].mean is None]
        people = trials.drop_duplicates("participant").set_index("participant")
        groups = people.assign(everyone=0).groupby(["everyone", *factors]).ngroup()
        groups = groups.reindex(pulls.index, fill_value=0)
        if groups.value_counts().min() > 1:
            strata = groups
        fitted = len(between) - len(factors) + groups.nunique() - strata.nunique()
    free = len(pulls) - strata.nunique()
    left = max(free - fitted, 1) / free
    for _, own in pulls.groupby(strata):
        yield _Variance(len(own) * own.var().to_numpy() / left, (len(own) - 1) * left)


def _crossed_units(*fits: FitData) -> list[Unit]:
    """Groups such as items, which are a sample too."""
    found = [
        {g.by for d in fit.designs.values() for g in d.groups if len(g.levels) > 1} for fit in fits
    ]
    return sorted(by for by in set.intersection(*found) if "participant" not in by)


def _labels(rows: pd.DataFrame, unit: Unit) -> pd.Index:
    if unit == TRIAL and not ("trial" in rows and rows.trial.is_unique):
        return pd.Index(np.arange(len(rows)).astype(str))
    first, *others = (as_text(rows[name]) for name in unit)
    return pd.Index(first.str.cat(others, sep="\0") if others else first)


def _mean_shift(design: Design, group: Group, trials: pd.DataFrame) -> Array:
    """From a group's effects to the change in the coefficients that their mean amounts to.

    Shaped (level, term, coefficient).
    """
    scale = np.linalg.norm(design.population.values, axis=0)
    mixes, unexplained = reproduce(design.population.values / scale, group, trials)
    left, directions = np.linalg.eigh(unexplained)
    absorbed = directions[:, left < 1e-9]
    shift = absorbed @ np.linalg.pinv(mixes.reshape(-1, len(scale)) @ absorbed)
    return (shift.T / scale).reshape(mixes.shape)
