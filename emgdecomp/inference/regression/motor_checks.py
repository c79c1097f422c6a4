"""For a model of RT and MT together: what it predicts of each part, and of their dependence."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from emgdecomp.inference.families.choices import ChoiceFamily
from emgdecomp.inference.families.family import Array, Checks, Index, Observed
from emgdecomp.inference.regression.cells import distinct
from emgdecomp.inference.regression.layout import Layout
from emgdecomp.inference.regression.likelihood import Likelihood
from emgdecomp.inference.regression.misfit import worst_misfit
from emgdecomp.inference.regression.predictive import Quantiles, conditions, times_and_accuracy
from emgdecomp.inference.regression.replicates import counted, replicate

REPLICATES, WITHOUT_ERROR = 60, 20
MEASURES = ("correlation", "correlation_when_slow", "hard_minus_easy")
EXTREME = 0.2
"""The share of the levels of drift that count as hard, and as easy; at least one of each."""
MT_BLUR = 0.004
"""Seconds of noise, so that motor times rounded to a keyboard's rate are no misfit."""


def motor_checks(
    layout: Layout, likelihood: Likelihood, trials: pd.DataFrame, draws: Array, seed: int
) -> Checks:
    rng = np.random.default_rng([seed, 2])
    pooled = draws.reshape(-1, layout.size)
    some, seen = pooled[rng.integers(len(pooled), size=REPLICATES)], counted(likelihood)
    dependence = _Dependence(layout, likelihood, trials, pooled.mean(0))
    factors = conditions(layout)
    quantiles = Quantiles(trials, factors)
    measured: dict[str, list[Array]] = {"pmt": [], "mt": [], "dependence": []}

    def measure(one: Observed) -> Array:
        """Notes its summaries, and gives its blurred motor times."""
        rt, correct = times_and_accuracy(likelihood, one)
        mt = np.where(np.isfinite(rt), one.others["mt"], np.nan)
        measured["pmt"].append(quantiles.measure(rt - mt, correct))
        measured["mt"].append(quantiles.measure(mt, correct))
        measured["dependence"].append(dependence.of_participants(one))
        return mt + rng.normal(0, MT_BLUR, len(mt))

    def copy(number: int, exactly: bool = False) -> Observed:
        """`exactly` leaves out the onsets' error and the windows, from much the same trials."""
        own = np.random.default_rng([seed, 3, number])
        return replicate(likelihood, some[number], own, not exactly, without_error=exactly)

    copies = (measure(copy(number)) for number in range(REPLICATES))
    misfit = worst_misfit(layout, likelihood, trials, measure(seen), copies, rng)
    exact = np.array([dependence.of_participants(copy(k, True)) for k in range(WITHOUT_ERROR)])
    observed, *predicted = measured.pop("dependence")
    tables = {"dependence": _dependence_table(observed, np.array(predicted), exact)}
    for name, values in measured.items():
        sources = {"observed": values[:1], "posterior": values[1:]}
        table = pd.concat(
            {(source, ""): quantiles.table(np.array(own)) for source, own in sources.items()},
            names=["source", "participant", "row"],
        )
        tables[f"{name}_quantiles"] = table.droplevel("row").reset_index()
    return tables, {"mt_misfit": misfit}


class _Dependence:
    """Of MT on PMT within each participant's conditions and responses, and on difficulty."""

    def __init__(
        self, layout: Layout, likelihood: Likelihood, trials: pd.DataFrame, unknowns: Array
    ) -> None:
        model = likelihood.model
        assert isinstance(model, ChoiceFamily)
        self.who: Index = pd.factorize(trials.participant)[0]
        self.condition = distinct(trials, ["participant", *conditions(layout)])
        self.stratum, self.difficulty = self.who, np.zeros(len(trials), np.intp)
        if not (design := layout.designs.get(drift := model.towards_correct[0])):
            return
        ease = pd.Series(design.population.values @ unknowns[layout.positions[drift]]).round(9)
        # Caution and bias are held constant, unless drift never changes without them.
        others = set(layout.designs) - {drift, *model.after_decision()}
        held = {factor for name in others for factor in layout.designs[name].factors}
        for stratum in distinct(trials, sorted({"participant", *held})), self.who:
            level = ease.groupby(stratum).rank(method="dense")
            levels = level.groupby(stratum).transform("max")
            if (levels > 1).any():
                ends = np.maximum(np.floor(EXTREME * levels), 1)
                self.stratum = stratum
                self.difficulty = (1 * (level <= ends) - (level > levels - ends)).to_numpy()
                break

    def of_participants(self, trials: Observed) -> Array:
        """Shaped (measure, participant), and NaN where there are too few trials."""
        at = np.flatnonzero(np.isfinite(trials.values))
        mt, group = trials.others["mt"][at], (2 * self.condition + np.asarray(trials.upper))[at]
        pmt = trials.values[at] - mt
        pmt_rank = _centred_ranks(pmt, group)
        slow = pmt_rank > 0
        slow_ranks = (_centred_ranks(times[slow], group[slow]) for times in (pmt, mt))
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.array(
                [
                    self._correlation(at, pmt_rank, _centred_ranks(mt, group)),
                    self._correlation(at[slow], *slow_ranks),
                    self._hard_minus_easy(at, mt),
                ]
            )

    def _total(self, at: Index, values: Array) -> Array:
        return np.bincount(self.who[at], values, self.who.max() + 1)

    def _correlation(self, at: Index, x: Array, y: Array) -> Array:
        return self._total(at, x * y) / np.sqrt(self._total(at, x * x) * self._total(at, y * y))

    def _hard_minus_easy(self, at: Index, mt: Array) -> Array:
        stratum, difficulty = self.stratum[at], self.difficulty[at]
        share = np.bincount(stratum, difficulty > 0) / np.bincount(stratum, difficulty != 0)
        centred = np.where(difficulty != 0, (difficulty > 0) - share[stratum], 0)
        return self._total(at, centred * mt) / self._total(at, centred**2)


def _centred_ranks(times: Array, group: Index) -> Array:
    """Within each group, as shares of its size. Equal times share a rank."""
    spaced = times.round(7) + group * (np.ptp(times) + 1 if len(times) else 0)
    _, which, ties = np.unique(spaced, return_inverse=True, return_counts=True)
    sizes = np.bincount(group)
    return ((ties.cumsum() - ties / 2)[which] - (sizes.cumsum() - sizes / 2)[group]) / sizes[group]


def _dependence_table(observed: Array, predicted: Array, exact: Array) -> pd.DataFrame:
    """The last two are replicates, as measured and without the onsets' error or any cut."""
    rows = []
    for k, measure in enumerate(MEASURES):
        known = np.isfinite(observed[k])
        if not (n := known.sum()):
            continue
        copies = pd.DataFrame(predicted[:, k, known])
        by_error = copies[: len(exact)] - exact[:, k, known]
        chance = 1.96 * copies.mean(axis=1).std()
        sources = {
            "observed": (observed[k, known], 0.0),
            "corrected": (observed[k, known] - by_error.mean(), 1.96 * by_error.mean(axis=1).std()),
        }
        for source, (values, doubt) in sources.items():
            among = stdtrit(n - 1, 0.975) * np.std(values, ddof=1) / n**0.5 if n > 1 else chance
            rows.append((measure, source, np.mean(values), np.hypot(among, doubt)))
        rows.append((measure, "predicted", copies.mean(axis=1).mean(), chance))
    table = pd.DataFrame(rows, columns=["measure", "source", "mean", "margin"])
    margin = table.pop("margin")
    return table.assign(low=table["mean"] - margin, high=table["mean"] + margin)
