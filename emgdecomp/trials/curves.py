"""Delta plots and conditional accuracy, of observed trials or of a model's replicates of them.

Each participant's curve is found first, so that slow people do not make up the slow bins.
"""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from emgdecomp.trials.conditions import Index, codes
from emgdecomp.trials.congruency import Congruency
from emgdecomp.trials.intervals import Floats, mean_interval, mean_of, rate_interval

type Flags = NDArray[np.bool_]

BINS = 5
QUANTILES = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
FEWEST_FOR_QUANTILES = 10


class _Curve:
    """A curve for each combination of the levels of `by`. A trial without a time is left out."""

    value: str
    step: tuple[str, Sequence[float] | Floats]

    def __init__(self, trials: pd.DataFrame, by: Sequence[str]) -> None:
        grouped = trials.groupby([np.zeros(len(trials)), *by])
        self.labels = grouped.size().index.to_frame(index=False)[list(by)]
        who = codes(trials["participant"])
        self.shape = len(self.labels), int(who.max(initial=-1)) + 1
        self.cell: Index = grouped.ngroup().to_numpy() * self.shape[1] + who

    def of_participants(self, times: Floats, correct: Flags) -> Floats:
        """The time, the value and the number of trials, each shaped (curve, step, participant)."""
        raise NotImplementedError

    def interval(self, values: Floats, trials: Floats) -> Floats:
        return mean_interval(values)

    def observed(self, times: Floats, correct: Flags) -> pd.DataFrame:
        """Means over participants, with 95% confidence intervals."""
        time, values, trials = self.of_participants(times, correct)
        mean, low, high = self.interval(values, trials)
        people = np.isfinite(values).sum(-1)
        return self._table(mean_of(time), mean, low, high, people)

    def predicted(self, replicates: Iterable[tuple[Floats, Flags]]) -> pd.DataFrame:
        """The average and the central 95% of those means in the replicates."""
        each = np.array([self.of_participants(*one)[:2] for one in replicates])
        time, values = (pd.DataFrame(x.reshape(len(x), -1)) for x in mean_of(each).swapaxes(0, 1))
        bands = values.mean().to_numpy(), *values.quantile([0.025, 0.975]).to_numpy()
        people = np.isfinite(each[:, 1]).sum(-1).max(0)
        return self._table(time.mean().to_numpy(), *bands, people)

    def _table(self, *columns: NDArray[np.number]) -> pd.DataFrame:
        names = ["time", self.value, f"{self.value}_low", f"{self.value}_high", "n_participants"]
        rows = self.labels.merge(pd.DataFrame(dict([self.step])), how="cross")
        rows = rows.assign(**{name: x.ravel() for name, x in zip(names, columns, strict=True)})
        return rows[rows[self.value].notna()].reset_index(drop=True)


class Delta(_Curve):
    """The incongruent less the congruent quantiles of the correct trials, against their mean."""

    value = "delta"
    step = "quantile", QUANTILES

    def __init__(self, trials: pd.DataFrame, by: Sequence[str], congruency: Congruency) -> None:
        super().__init__(trials, by)
        levels = congruency.congruent, congruency.incongruent
        self.sides = [(trials[congruency.factor] == level).to_numpy() for level in levels]

    def of_participants(self, times: Floats, correct: Flags) -> Floats:
        used = correct & np.isfinite(times)
        (one, n), (other, m) = (self._quantiles(times, used & side) for side in self.sides)
        found = np.array([(one + other) / 2, other - one, np.broadcast_to(n + m, one.shape)])
        return found.reshape(3, *self.shape, len(QUANTILES)).swapaxes(2, 3)

    def last_slopes(self, times: Floats, correct: Flags) -> pd.DataFrame:
        """Between the last two quantiles. Below 0, the effect of the conflict is fading."""
        time, delta = np.diff(self.of_participants(times, correct)[:2, :, -2:], axis=2)[:, :, 0]
        mean, low, high = mean_interval(delta / np.where(time > 0, time, np.nan))
        return self.labels.assign(slope=mean, slope_low=low, slope_high=high)

    def _quantiles(self, times: Floats, used: Flags) -> tuple[Floats, Index]:
        times, cell = times[used], self.cell[used]
        counts = np.bincount(cell, minlength=self.shape[0] * self.shape[1])[:, None]
        place = counts.cumsum()[:, None] - counts + (counts - 1) * QUANTILES
        ordered = np.append(times[np.lexsort([times, cell])], 0)
        found = np.interp(place, np.arange(len(ordered)), ordered)
        return np.where(counts < FEWEST_FOR_QUANTILES, np.nan, found), counts


class Accuracy(_Curve):
    """The share of correct trials in equally full bins of time."""

    value = "accuracy"
    step = "bin", range(1, BINS + 1)

    def of_participants(self, times: Floats, correct: Flags) -> Floats:
        used = np.isfinite(times)
        found = binned(times[used], correct[used], self.cell[used], self.shape[0] * self.shape[1])
        return found.reshape(3, *self.shape, BINS).swapaxes(2, 3)

    def interval(self, values: Floats, trials: Floats) -> Floats:
        return rate_interval(values, trials)


def binned(times: Floats, correct: Flags, cell: Index, cells: int) -> Floats:
    """The mean time, the accuracy and the number of trials, each shaped (cell, bin).

    Trials that are left over go to the first bins. A cell with fewer trials than bins has none.
    """
    order, counts = np.lexsort([times, cell]), np.bincount(cell, minlength=cells)[:, None]
    sizes = counts // BINS + (np.arange(BINS) < counts % BINS)
    part = np.repeat(np.arange(sizes.size), sizes.ravel())
    n = np.where(counts < BINS, np.nan, sizes)
    sums = (np.bincount(part, x[order], sizes.size).reshape(n.shape) for x in (times, correct))
    return np.array([*(total / n for total in sums), n])


def as_incorrect_activation(accuracy: pd.DataFrame) -> pd.DataFrame:
    """From the accuracy of the first burst, to the share of first bursts on the wrong hand."""
    names = {"accuracy": "wrong", "accuracy_high": "wrong_low", "accuracy_low": "wrong_high"}
    turned = {old: 1 - accuracy[old] for old in names}
    order = [name.replace("accuracy", "wrong") if name in names else name for name in accuracy]
    return accuracy.assign(**turned).rename(columns=names)[order]
