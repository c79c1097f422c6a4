"""What stands for a fit's uncertainty: draws from its posterior, or resamples of its estimate.

Tables take any function of the coefficients on each, and then ask for the summary of the results.
"""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from emgdecomp.inference.sampling.mixing import mixing

type Array = NDArray[np.float64]

PROBABILITY = 0.95
SUMMARY = ["mean", "sd", "hdi_low", "hdi_high", "ess_bulk", "r_hat"]
"""The columns that every result table shares."""


class Uncertainty(ABC):
    """Its class methods take values with the axes of `values`, and a last one of quantities."""

    variables: xr.Dataset
    """Its coordinates name the terms and the levels."""

    @abstractmethod
    def values(self, variable: str) -> Array: ...

    @classmethod
    @abstractmethod
    def estimate_and_scatter(cls, values: Array) -> tuple[Array, Array]:
        """Shaped (quantity,) and (draw or resample, quantity)."""

    @classmethod
    @abstractmethod
    def interval(cls, scatter: Array) -> Array: ...

    @classmethod
    def describe(cls, values: Array) -> pd.DataFrame:
        """mean, sd, hdi_low and hdi_high of each quantity."""
        estimate, scatter = cls.estimate_and_scatter(values)
        table = pd.DataFrame({"mean": estimate}).reindex(columns=SUMMARY[:4])
        if len(scatter) > 1:
            table["sd"] = scatter.std(0, ddof=1)
            table[["hdi_low", "hdi_high"]] = cls.interval(scatter)
        return table

    @classmethod
    def summarise(cls, values: Array) -> pd.DataFrame:
        """All of `SUMMARY`."""
        return cls.describe(values).reindex(columns=SUMMARY)

    @classmethod
    def sign_probability(cls, values: Array) -> Array:
        """The share of the scatter that has the sign of the estimate."""
        estimate, scatter = cls.estimate_and_scatter(values)
        if len(scatter) < 2:
            return np.full(len(estimate), np.nan)
        return np.where(np.isnan(scatter).any(0), np.nan, (scatter * estimate > 0).mean(0))

    def labels(self, variable: str) -> list[list[str]]:
        """Along each of that variable's own dimensions."""
        array = self.variables[variable]
        own = (dim for dim in array.dims if dim not in ("chain", "draw"))
        return [array[dim].to_numpy().tolist() for dim in own]


class Draws(Uncertainty):
    """Values are shaped (chain, draw, ...)."""

    def __init__(self, posterior: xr.Dataset) -> None:
        self.variables = posterior

    def values(self, variable: str) -> Array:
        return self.variables[variable].to_numpy()

    @classmethod
    def estimate_and_scatter(cls, values: Array) -> tuple[Array, Array]:
        pooled = values.reshape(-1, values.shape[-1])
        return pooled.mean(0), pooled

    @classmethod
    def interval(cls, scatter: Array) -> Array:
        """ArviZ's highest-density interval, of all columns at once: (quantity, low or high)."""
        ordered, inside = np.sort(scatter.T), int(PROBABILITY * len(scatter))
        first = (ordered[:, inside:] - ordered[:, : len(scatter) - inside]).argmin(1)
        limits = np.take_along_axis(ordered, np.column_stack([first, first + inside]), 1)
        return np.where(np.isnan(ordered[:, -1:]), np.nan, limits)

    @classmethod
    def summarise(cls, values: Array) -> pd.DataFrame:
        ess, r_hat = mixing(values)
        return cls.describe(values).assign(ess_bulk=ess, r_hat=r_hat)


class Resamples(Uncertainty):
    """Values are shaped (replicate, ...): the estimate, and then each resample."""

    def __init__(self, estimate: xr.Dataset, resamples: xr.Dataset) -> None:
        self.variables, self._resamples = estimate, resamples

    @classmethod
    def from_replicates(cls, replicates: xr.Dataset) -> Self:
        """From variables whose first entry along `resample` is the estimate."""
        return cls(replicates.isel(resample=0), replicates.isel(resample=slice(1, None)))

    def groups(self) -> dict[str, xr.Dataset]:
        """As a fit stores them."""
        return {"estimate": self.variables, "resamples": self._resamples}

    def values(self, variable: str) -> Array:
        estimate = self.variables[variable].to_numpy()
        return np.concatenate([estimate[None], self._resamples[variable].to_numpy()])

    @classmethod
    def estimate_and_scatter(cls, values: Array) -> tuple[Array, Array]:
        return values[0], values[1:]

    @classmethod
    def interval(cls, scatter: Array) -> Array:
        """With equal tails: the shortest interval of a few hundred resamples covers too little."""
        return np.quantile(scatter, [0.5 - PROBABILITY / 2, 0.5 + PROBABILITY / 2], axis=0).T


def uncertainty_in(data: xr.DataTree) -> Uncertainty:
    if "resamples" in data.children:
        return Resamples(data["estimate"].to_dataset(), data["resamples"].to_dataset())
    return Draws(data["posterior"].to_dataset())
