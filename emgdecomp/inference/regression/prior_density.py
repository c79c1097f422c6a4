"""The log density of all priors, and its gradient.

It equals that of `Model.to_pymc`, but needs neither PyMC's import nor a compilation for each fit,
unless a prior is of a family without a closed form here.
"""

import math
from typing import Any

import numpy as np
from scipy.special import xlog1py, xlogy

from emgdecomp.inference.families.family import Array, Index
from emgdecomp.inference.formulas.priors import Prior
from emgdecomp.inference.regression.layout import Layout
from emgdecomp.wfpt.elementary import compiled


class PriorDensity:
    """Call it with the vector of unknowns, from any thread."""

    def __init__(self, layout: Layout) -> None:
        self._covariance = covariance = layout.covariance
        self._forms = np.array([_form(prior) for prior in layout.priors])
        self._from_pymc: dict[Any, Index] = {
            prior: np.flatnonzero([prior == other for other in layout.priors])
            for prior in layout.priors
            if not prior.has_closed_form
        }
        self.products = effect_products(layout)
        term = np.searchsorted(covariance.positions[: covariance.terms], layout.spread_of)
        self._levels = np.bincount(term, minlength=covariance.terms).astype(float)
        self._constant = -0.5 * math.log(2 * math.pi) * len(term)

    def __call__(self, unknowns: Array) -> tuple[float, Array]:
        values = unknowns[self._covariance.positions]
        precision, logs = self._covariance.precision(values)
        logp, gradient, by_entry = _log_density(unknowns, self._forms, self.products, precision)
        gradient[self._covariance.positions] += self._covariance.pull_back(
            values, by_entry, self._levels
        )
        for prior, at in self._from_pymc.items():
            own, slopes = prior.log_density(unknowns[at])
            logp += own.sum()
            gradient[at] += slopes
        return logp + self._levels @ logs + self._constant, gradient

    def of_population(self, draws: Array) -> Array:
        """That of each unknown with a prior of its own, for draws shaped (draw, unknown)."""
        constant, of_log, of_log_rest, of_x, of_square, centre = self._forms[:, 2:].T
        x = draws[:, : len(self._forms)]
        logp = constant + xlogy(of_log, x) + xlog1py(of_log_rest, -x) + of_x * x
        logp += of_square * (x - centre) ** 2
        for prior, at in self._from_pymc.items():
            logp[:, at] = prior.log_density(x[:, at].ravel())[0].reshape(len(x), -1)
        return logp


def effect_products(layout: Layout) -> Index:
    """Three rows: two effects whose product counts in their prior, and its entry of precision."""
    rows, columns = layout.covariance.entries
    found, first = [np.empty((3, 0), np.intp)], 0
    for group in layout.groups:
        at = layout.positions[group.name]
        own = np.flatnonzero((rows >= first) & (rows < first + at.shape[1]))
        parts = np.broadcast_arrays(at[:, rows[own] - first], at[:, columns[own] - first], own)
        found.append(np.reshape(parts, (3, -1)))
        first += at.shape[1]
    return np.hstack(found)


def _form(prior: Prior) -> list[float]:
    """Its support, and its log density's weights of 1, log x, log(1 - x), x and (x - centre)**2."""
    if not prior.has_closed_form:
        return [*prior.support, *[0.0] * 6]
    first, last = prior.values[0], prior.values[-1]
    constant = of_log = of_log_rest = of_x = of_square = centre = 0.0
    match prior.family:
        case "Normal" | "HalfNormal":
            is_half = prior.family == "HalfNormal"
            constant = math.log((1 + is_half) / (last * math.sqrt(2 * math.pi)))
            of_square, centre = -0.5 / last**2, 0.0 if is_half else first
        case "Gamma":
            shape, rate = (first / last) ** 2, first / last**2
            constant, of_log, of_x = shape * math.log(rate) - math.lgamma(shape), shape - 1, -rate
        case "Beta":
            constant = math.lgamma(first + last) - math.lgamma(first) - math.lgamma(last)
            of_log, of_log_rest = first - 1, last - 1
        case "Uniform":
            constant = -math.log(last - first)
    return [*prior.support, constant, of_log, of_log_rest, of_x, of_square, centre]


@compiled
def _log_density(
    unknowns: Array, forms: Array, products: Index, precision: Array
) -> tuple[float, Array, Array]:
    logp, gradient, by_entry = 0.0, np.zeros(len(unknowns)), np.zeros(len(precision))
    for i in range(len(forms)):
        x, offset = unknowns[i], unknowns[i] - forms[i, 7]
        logp += forms[i, 2] + forms[i, 5] * x + forms[i, 6] * offset * offset
        gradient[i] = forms[i, 5] + 2 * forms[i, 6] * offset
        if not forms[i, 0] <= x <= forms[i, 1]:
            logp = -math.inf
            continue
        if forms[i, 3] != 0:
            logp += forms[i, 3] * math.log(x)
            gradient[i] += forms[i, 3] / x
        if forms[i, 4] != 0:
            logp += forms[i, 4] * math.log1p(-x)
            gradient[i] -= forms[i, 4] / (1 - x)
    for k in range(products.shape[1]):
        one, other, entry = products[0, k], products[1, k], products[2, k]
        half = 0.5 * unknowns[one] * unknowns[other]
        logp -= precision[entry] * half
        gradient[one] -= precision[entry] * unknowns[other]
        by_entry[entry] -= half
    return logp, gradient, by_entry
