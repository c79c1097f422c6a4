"""Studies whose answers are known exactly; also for benchmarks."""

from typing import ClassVar

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats

import emgdecomp
from emgdecomp.inference.families.mixed import Lmm
from emgdecomp.inference.model_files import parse_model

SIGMA, INTERCEPT_SD, SLOPE_SD = 0.3, 1.0, 0.2


class KnownSigma(Lmm):
    """A linear model with normal priors and a fixed sigma: its evidence is a normal density."""

    kind: str = "known-sigma"
    parameters: ClassVar = (
        Lmm.parameters[0],
        emgdecomp.Parameter("noise", "sd", "HalfNormal(1)", SIGMA, left_out=SIGMA),
    )

    def suited_to(self, outcome):
        return self


def two_conditions(z, seed=0, draws=700, each=60):
    """A fit whose effect lies `z` standard errors from 0, and the exact Bayes factors."""
    rng = np.random.default_rng(seed)
    noise = rng.normal(0, SIGMA, (2, each))
    effect = z * SIGMA * np.sqrt(2 / each)
    logs = (noise - noise.mean(1, keepdims=True) + [[-0.7], [-0.7 + effect]]).ravel()
    x = np.repeat([0.0, 1.0], each)
    trials = pd.DataFrame({"participant": "1", "correct": True, "rt": np.exp(logs)})
    priors = {"intercept": f"Normal(0, {INTERCEPT_SD})", "slopes": f"Normal(0, {SLOPE_SD})"}
    model = KnownSigma(
        formulas={"mean": "1 + load"}, priors={"mean": priors}, sampler={"draws": draws}
    )
    fit = emgdecomp.fit(trials.assign(load=np.where(x, "two", "one")), model, seed=seed, jobs=1)
    assert list(fit.data["posterior"].data_vars) == ["mean"], "the closed form needs a fixed sigma"
    null = SIGMA**2 * np.eye(len(x)) + INTERCEPT_SD**2
    alternative = null + SLOPE_SD**2 * np.outer(x, x)
    evidence = [stats.multivariate_normal(cov=each).logpdf(logs) for each in (null, alternative)]
    weights = SLOPE_SD**2 * np.linalg.solve(alternative, x)
    positive = stats.norm.cdf(weights @ logs / np.sqrt(SLOPE_SD**2 * (1 - weights @ x)))
    either = np.exp(evidence[1] - evidence[0])
    return fit, {"=": either, ">": 2 * either * positive, "<": 2 * either * (1 - positive)}


def true_pairs(rng, count, correlation):
    return rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], count).T


def normal_hierarchy(rng, truth, signal, draws=2000, grid=150):
    """An exact posterior for `truth`, shaped (session, participant), seen through normal noise.

    `signal` is the share of an estimate's variance that is not noise, for a usual participant. The
    model has independent effects for each participant and, with two sessions, each of those.
    """
    sessions, count = truth.shape
    noise = (1 / signal - 1) * np.exp(rng.normal(0, 0.3, count))
    seen = truth + np.sqrt(noise) * rng.standard_normal(truth.shape)
    mean = seen.mean(0)
    sds = (np.arange(grid) + 0.5) / grid * 4
    sd, sd_within = (x.ravel() for x in np.meshgrid(sds, sds if sessions > 1 else [0.0]))
    within = sd_within[:, None] ** 2 + noise
    weight = 1 / (sd[:, None] ** 2 + within / sessions)
    centre = weight @ mean / weight.sum(1)
    logp = (np.log(weight) - weight * (mean - centre[:, None]) ** 2).sum(1) - np.log(weight.sum(1))
    logp -= ((sessions - 1) * np.log(within) + sessions * seen.var(0) / within).sum(1)
    mass = np.exp((logp - logp.max() - (sd**2 + sd_within**2) / 4) / 2)
    at = rng.choice(len(sd), draws, p=mass / mass.sum())
    sd, sd_within, within, weight = sd[at, None], sd_within[at, None], within[at], weight[at]
    intercept = rng.normal(centre[at], weight.sum(1) ** -0.5)[:, None]
    share = sd**2 * weight
    own = rng.normal(share * (mean - intercept), sd * np.sqrt(1 - share))
    variables = {"v": intercept, "v_by_participant": own[..., None], "v_by_participant_sd": sd}
    formula = "1 + (1 | participant)"
    if sessions > 1:
        formula += " + (1 | participant:session)"
        share = (sd_within**2 / within)[..., None]
        left = seen.T - (intercept + own)[..., None]
        each = rng.normal(share * left, sd_within[..., None] * np.sqrt(1 - share))
        variables["v_by_participant_session"] = each.reshape(draws, -1, 1)
        variables["v_by_participant_session_sd"] = sd_within
    names = [f"S{number:03}" for number in range(count)]
    trials = pd.MultiIndex.from_product([names, list("ab"[:sessions])]).to_frame(
        index=False, name=["participant", "session"]
    )
    posterior = xr.Dataset()
    for name, values in variables.items():
        group = name.removesuffix("_sd")
        dims = ["chain", "draw", *[f"{group}_level"] * (values.ndim - 2), f"{group}_term"]
        posterior[name] = xr.DataArray(values[None], {f"{group}_term": ["Intercept"]}, dims)
    model = parse_model(
        {"kind": "ddm", "formulas": {"v": formula, "a": 1.0, "t": 0.3}, "outliers": 0}
    )
    info = {"converged": True, "reliable": True, "links": {"v": "identity"}}
    fit = emgdecomp.Fit(model, "rt", trials, xr.DataTree.from_dict({"posterior": posterior}), info)
    return fit, seen, noise
