"""Tables of the non-decision densities: each participant's, their mean, moments and Q-Q plots."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from emgdecomp.inference.dstarm.intervals import bootstrap_interval, bootstrap_label, group_interval
from emgdecomp.inference.dstarm.person import STEP, Floats

MOMENTS = ("mean", "sd", "skew", "median", "iqr", "quantile_skew")
PROBABILITIES = np.arange(1, 20) / 20
LIMITS = ("low", "high")


def moments(shares: Floats) -> Floats:
    """`MOMENTS` of probabilities at steps of `STEP`, which the last axis holds in and out."""
    times = STEP * np.arange(shares.shape[-1])
    mean = shares @ times
    centred = times - mean[..., None]
    weighted = shares * centred**2
    sd = np.sqrt(weighted.sum(-1))
    skew = (weighted * centred).sum(-1) / np.maximum(sd, 1e-6) ** 3
    levels = np.array([0.1, 0.25, 0.5, 0.75, 0.9])
    first, low, median, high, last = np.moveaxis(quantiles(shares, levels), -1, 0)
    lean = (first + last - 2 * median) / (last - first)
    return np.stack([mean, sd, skew, median, high - low, lean], -1)


def quantiles(shares: Floats, probabilities: Floats) -> Floats:
    """Each probability is spread evenly over its step."""
    below = shares.cumsum(-1)
    index = (below[..., None, :] < probabilities[:, None]).sum(-1)
    excess = np.take_along_axis(below, index, -1) - probabilities
    return STEP * (index + 0.5 - excess / np.take_along_axis(shares, index, -1))


@dataclass(frozen=True)
class Densities:
    """Distributions of every participant's groups, with their resamples."""

    participants: list[str]
    groups: pd.DataFrame
    shares: np.ndarray
    """Probabilities by participant, group, replicate and step; NaN where a group has no trials."""

    @classmethod
    def gather(
        cls, groups: pd.DataFrame, own: Sequence[tuple[str, pd.DataFrame, Floats]]
    ) -> "Densities":
        """From each participant's name, groups and probabilities by replicate, group and step."""
        steps = max(shares.shape[-1] for *_, shares in own)
        found = np.full((len(own), len(groups), len(own[0][2]), steps), np.nan, np.float32)
        places = {tuple(row): number for number, row in enumerate(groups.to_numpy())}
        for row, (_, labels, shares) in zip(found, own, strict=True):
            padded = np.pad(shares, ((0, 0), (0, 0), (0, steps - shares.shape[-1])))
            row[[places[tuple(label)] for label in labels.to_numpy()]] = padded.swapaxes(0, 1)
        return cls([name for name, *_ in own], groups, found)

    def to_array(self, name: str) -> xr.DataArray:
        dims = ("participant", "group", "resample", f"{name}_step")
        return xr.DataArray(self.shares, {"participant": self.participants}, dims, name)

    def by_group(self) -> Iterator[tuple[dict[str, str], list[str], Floats]]:
        """Each group's levels, the participants who have it, and their probabilities."""
        for number, levels in enumerate(self.groups.to_numpy()):
            has = ~np.isnan(self.shares[:, number, 0, 0])
            names = list(itertools.compress(self.participants, has))
            labels = dict(zip(self.groups.columns, levels, strict=True))
            yield labels, names, self.shares[has, number].astype(float)


def density_tables(densities: Densities) -> dict[str, pd.DataFrame]:
    own, means, summaries = [], [], []
    for levels, names, shares in densities.by_group():
        time = {"time": np.round(STEP * np.arange(shares.shape[-1]), 6)}
        label = bootstrap_label(shares.shape[1] - 1)
        summary = np.array([moments(each) for each in shares])
        limits, kind = group_interval(shares / STEP)
        means.append(interval_rows(levels | time, "density", np.maximum(limits, 0), kind))
        keys = {"participant": "", **levels, "moment": MOMENTS}
        summaries.append(interval_rows(keys, "estimate", *group_interval(summary)))
        for name, each, values in zip(names, shares, summary, strict=True):
            who = {"participant": name}
            own.append(
                interval_rows(
                    who | levels | time, "density", bootstrap_interval(each / STEP), label
                )
            )
            summaries.append(
                interval_rows(keys | who, "estimate", bootstrap_interval(values), label)
            )
    tables = {
        "nondecision": by_participant(own, densities.participants),
        "nondecision_mean": pd.concat(means, ignore_index=True),
        "nondecision_moments": by_participant(summaries, densities.participants),
    }
    if comparisons := list(_quantile_comparisons(densities)):
        tables["nondecision_qq"] = pd.concat(comparisons, ignore_index=True)
    return tables


def interval_rows(keys: dict[str, Any], name: str, limits: Floats, kind: str) -> pd.DataFrame:
    return pd.DataFrame(keys | dict(zip((name, *LIMITS), limits, strict=True)) | {"interval": kind})


def by_participant(parts: list[pd.DataFrame], participants: list[str]) -> pd.DataFrame:
    """One table, with the population's rows (no participant) first."""
    place = {name: number for number, name in enumerate(["", *participants])}
    table = pd.concat(parts, ignore_index=True)
    return table.sort_values(
        "participant", key=lambda c: c.map(place), kind="stable", ignore_index=True
    )


def _quantile_comparisons(densities: Densities) -> Iterator[pd.DataFrame]:
    """Each level of each factor against its first, with the other factors held, within people."""
    groups = densities.groups
    has = ~np.isnan(densities.shares[:, :, 0, 0])
    for factor in groups:
        others = [name for name in groups if name != factor]
        for _, rows in groups.groupby(others, sort=False) if others else [((), groups)]:
            first, *rest = rows.index
            for second in rest:
                both = has[:, first] & has[:, second]
                if not both.any():
                    continue
                x, y = (
                    np.array(
                        [
                            quantiles(each.astype(float), PROBABILITIES)
                            for each in densities.shares[both, group]
                        ]
                    )
                    for group in (first, second)
                )
                keys = {
                    "effect": factor,
                    "first": rows[factor][first],
                    "second": rows[factor][second],
                    "within": ", ".join(f"{name}={rows[name][first]}" for name in others),
                    "probability": PROBABILITIES,
                    "first_quantile": x[:, 0].mean(0),
                    "second_quantile": y[:, 0].mean(0),
                }
                yield interval_rows(keys, "difference", *group_interval(y - x))
