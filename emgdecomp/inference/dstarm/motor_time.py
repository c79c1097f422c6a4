"""RT's non-decision density against PMT's combined with the measured motor time.

If motor time is non-decision time, and independent of the rest, the two are the same distribution.
"""

import numpy as np
import pandas as pd
from scipy.signal import fftconvolve

from emgdecomp.inference.dstarm.densities import Densities, by_participant, interval_rows, moments
from emgdecomp.inference.dstarm.intervals import (
    bootstrap_interval,
    bootstrap_label,
    group_interval,
    widened_interval,
)
from emgdecomp.inference.dstarm.person import STEP, Floats
from emgdecomp.inference.result import FitData

SOURCES = ("rt", "pmt+mt", "pmt", "mt")
MEASURES = (
    "mean_rt",
    "mean_pmt_mt",
    "mean_difference",
    "sd_rt",
    "sd_pmt_mt",
    "sd_difference",
    "median_difference",
)


def motor_time_check(rt_fit: FitData, pmt_fit: FitData) -> dict[str, pd.DataFrame]:
    """Empty unless these are one D*M model's fits to RT and to PMT, with motor times."""
    is_pair = (rt_fit.outcome, pmt_fit.outcome) == ("rt", "pmt") and rt_fit.model == pmt_fit.model
    if not (is_pair and "motor" in pmt_fit.data["densities"]):
        return {}
    rt, pmt, mt = (
        _read(rt_fit, "nondecision"),
        _read(pmt_fit, "nondecision"),
        _read(pmt_fit, "motor"),
    )
    summaries, curves = [], []
    participants = pmt_fit.data["densities"]["participant"].to_numpy().tolist()
    for group, premotor in pmt.items():
        names = [name for name in premotor if name in rt.get(group, {}) and name in mt[group]]
        if not names:
            continue
        levels = dict(group)
        shares = _side_by_side(
            *(np.array([each[group][name] for name in names]) for each in (rt, pmt, mt))
        )
        measures = np.array([_measures(*own[:2]) for own in shares])
        gaps = (shares[:, 0] - shares[:, 1]).cumsum(-1)
        keys: dict[str, object] = {"participant": "", **levels, "measure": MEASURES}
        time = np.round(STEP * np.arange(shares.shape[-1]), 6)
        summaries += [
            interval_rows(keys, "estimate", *widened_interval(measures)),
            _distance(keys, gaps),
        ]
        for number, source in enumerate(SOURCES):
            limits, kind = group_interval(shares[:, number] / STEP)
            where: dict[str, object] = {"participant": "", **levels, "source": source, "time": time}
            curves.append(interval_rows(where, "density", np.maximum(limits, 0), kind))
        label = bootstrap_label(shares.shape[2] - 1)
        for name, own, values, gap in zip(names, shares, measures, gaps, strict=True):
            who: dict[str, object] = {"participant": name}
            summaries += [
                interval_rows(keys | who, "estimate", bootstrap_interval(values), label),
                _distance(keys | who, gap[None]),
            ]
            for source, each in zip(SOURCES[:2], own, strict=False):
                where = who | levels | {"source": source, "time": time}
                curves.append(
                    interval_rows(where, "density", bootstrap_interval(each / STEP), label)
                )
    if not summaries:
        return {}
    converged = rt_fit.converged and pmt_fit.converged
    reliable = rt_fit.reliable and pmt_fit.reliable
    return {
        name: by_participant(parts, participants).assign(converged=converged, reliable=reliable)
        for name, parts in {"motor_time": summaries, "motor_time_densities": curves}.items()
    }


def _read(fit: FitData, name: str) -> dict[tuple[tuple[str, str], ...], dict[str, Floats]]:
    """Under each group's levels, each participant's probabilities shaped (replicate, step)."""
    array, design = fit.data["densities"][name], fit.designs["t"]
    groups = design.cells(fit.trials, design.conditions)
    densities = Densities(array.participant.to_numpy().tolist(), groups, array.to_numpy())
    return {
        tuple(levels.items()): dict(zip(names, shares, strict=True))
        for levels, names, shares in densities.by_group()
    }


def _side_by_side(rt: Floats, pmt: Floats, mt: Floats) -> Floats:
    """Shaped (participant, source, replicate, step)."""
    sources = [rt, np.maximum(fftconvolve(pmt, mt, axes=-1), 0), pmt, mt]
    steps = max(each.shape[-1] for each in sources)
    return np.stack(
        [np.pad(each, ((0, 0), (0, 0), (0, steps - each.shape[-1]))) for each in sources], 1
    )


def _measures(rt: Floats, combined: Floats) -> Floats:
    (mean, sd, _, median, *_), (mean_2, sd_2, _, median_2, *_) = moments(rt).T, moments(combined).T
    return np.column_stack([mean, mean_2, mean - mean_2, sd, sd_2, sd - sd_2, median - median_2])


def _distance(keys: dict[str, object], gaps: Floats) -> pd.DataFrame:
    """Wasserstein's distance, from gaps in distribution functions: (participant, replicate, step).

    Two estimates never coincide. How far the resamples' gaps stray from the estimated one shows
    what distance estimation error alone would give. Part of that error is the same in everyone,
    so it is measured in each participant and not in their mean.
    """
    distance = STEP * np.abs(gaps[:, 0].mean(0)).sum()
    chance = STEP * np.abs(gaps[:, 1:] - gaps[:, :1]).sum(-1).mean(0)
    p = (1 + (chance >= distance).sum()) / (1 + len(chance)) if len(chance) else np.nan
    typical = np.median(chance) if len(chance) else np.nan
    measures = {"measure": ["distance", "distance_by_chance", "distance_p"]}
    return pd.DataFrame(keys | measures | {"estimate": [distance, typical, p], "interval": "none"})
