"""A regression's posterior from some hundred evaluations of its likelihood, for planned studies.

Quadratics stand in for each cell's likelihood and each coefficient's prior. Given the spreads, the
rest is then Gaussian. The spreads are integrated out by importance sampling, so that a small
sample keeps its heavy tails. The search is local, and needs a start near the posterior.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from emgdecomp.inference.families.family import Array, Family, Index
from emgdecomp.inference.formulas.term_priors import column_ranges
from emgdecomp.inference.parameters import POSITIVE, SHARE
from emgdecomp.inference.regression.cell_quadratics import CellQuadratics, Scales, Sites
from emgdecomp.inference.regression.estimates import Estimates
from emgdecomp.inference.regression.layout import CORRELATION, Layout
from emgdecomp.inference.regression.likelihood import Likelihood
from emgdecomp.inference.regression.prior_density import PriorDensity
from emgdecomp.inference.regression.start import own_effects
from emgdecomp.inference.sampling.gaussian import GaussianHierarchy, Gaussians, Quadratic
from emgdecomp.inference.sampling.importance import KNOTS, Profiles

MOST_ROUNDS, UNDAMPED_ROUNDS = 30, 2
SETTLED = 0.15
"""In posterior sds: the largest step of a shared unknown, and the typical one of a cell."""
FIRST_WIDTH = 0.05
"""The first quadratics span this share of a parameter's usual spread."""
PROPOSALS, MOST_PROPOSALS, FEWEST_EFFECTIVE = 256, 4096, 150
DRAWS = 4000
DAMPINGS = np.append(0, 2.0 ** np.arange(-1, 30))
RELINKED_REACH, WIDEST_RELINKED = 0.8, 1.5
"""The longest step and the largest sd of a parameter's logarithm, where it is fitted without one.
A posterior that falls away from 0 as an exponential has an sd of 1.3 there."""
LARGEST_ARRAY = 4_000_000
PRIOR_GRID = np.linspace(-6, 6, 97)[:, None]
_LINKS = {POSITIVE: "log", SHARE: "logit"}


def quick_fit(
    model: Family, layout: Layout, trials: pd.DataFrame, outcome: str, start: Array, seed: int
) -> Estimates | None:
    """None where the approximation does not settle. `start` is a vector of unknowns."""
    try:
        with np.errstate(all="ignore"):
            search = _Search(model, layout, trials, outcome, start, np.random.default_rng(seed))
            return search.estimates() if search.settle() else None
    except np.linalg.LinAlgError:
        return None


class _Search:
    """Every unknown is on a scale without limits."""

    def __init__(
        self,
        model: Family,
        layout: Layout,
        trials: pd.DataFrame,
        outcome: str,
        start: Array,
        rng: np.random.Generator,
    ) -> None:
        self._layout, self._rng, self._prior = layout, rng, PriorDensity(layout)
        self._supports = np.transpose([prior.support for prior in layout.priors])
        links, self._scales, self._start = _free_scales(layout, start)
        self._spreads, own = layout.covariance.positions, own_effects(layout, trials)
        own = own if own.size else np.zeros((trials.participant.nunique(), 0), np.intp)
        shared = np.setdiff1d(np.arange(layout.size), [*self._spreads, *own.ravel()])
        self._coefficients: Index = shared[shared < len(layout.priors)]
        """Those of the shared unknowns that have priors of their own. They come first."""
        self._is_relinked = (self._scales.is_log | self._scales.is_logit)[self._coefficients]
        self._reach = _reach(layout)
        self._reach[self._coefficients[self._is_relinked]] = RELINKED_REACH
        levels = np.array([len(g.levels) for g in layout.groups for _ in g.matrix.terms], float)
        self._hierarchy = GaussianHierarchy(
            layout.covariance, self._prior.products, shared, own, levels
        )
        likelihood = Likelihood(model, layout, trials, outcome)
        likelihood = likelihood.blunted() if likelihood.has_contaminants else likelihood
        owner = np.empty(len(likelihood.count), np.intp)
        owner[likelihood.cells.cell] = pd.factorize(trials.participant)[0]
        self._cells = CellQuadratics(layout, likelihood, links, self._hierarchy, owner, rng)
        self._widths = FIRST_WIDTH * np.array([layout.parameters[n].usual_spread for n in links])
        self._quadratic: Quadratic
        self._profiles: Profiles

    def settle(self) -> bool:
        """Fit the quadratics over the posterior that they give, until that stays where it is."""
        centre = (self._cells.matrix @ self._start).reshape(-1, len(self._widths))
        covariance = np.tile(np.diag(self._widths**2), (len(centre), 1, 1))
        sites = self._cells.fit(centre, covariance, None)
        shared, n = self._start[self._hierarchy.shared], len(self._coefficients)
        priors = self._first_priors()
        spreads, scale = self._start[self._spreads], np.full(len(self._spreads), 0.35)
        for done in range(MOST_ROUNDS):
            is_held = self._combine(sites, priors, shared, spreads, scale)
            self._profiles = Profiles.measure(self._log_marginal, spreads, scale)
            moved, wider = self._profiles.moments()
            steps = [abs(moved - spreads) / wider / 3, abs(np.log(wider / scale)) / 3]
            spreads, scale = moved, wider
            typical = self._natural_spreads(spreads[None])
            posterior = self._hierarchy.given(self._quadratic, typical)
            mean, covariance = self._cells.marginals(posterior)
            sd = np.sqrt(np.linalg.inv(posterior.shared_precision[0]).diagonal())
            step = (mean - centre) / np.sqrt(covariance.diagonal(0, 1, 2) + 1e-14)
            steps += [abs(posterior.shared_mean[0] - shared) / sd, np.sqrt((step**2).mean(0))]
            if not np.isfinite(largest := np.concatenate(steps).max()):
                return False
            if done > 1 and largest < SETTLED and not is_held:
                return True
            # A quadratic says little about what lies many standard deviations away.
            centre += (mean - centre) / np.maximum(abs(step).max(1, keepdims=True) / (2 + done), 1)
            shared, share = (
                posterior.shared_mean[0],
                1.0 if done < UNDAMPED_ROUNDS else 2 / (2 + 0.25 * done),
            )
            sites = sites.towards(
                self._cells.fit(centre, covariance, sites if done else None), share
            )
            priors = priors.towards(self._fit_priors(priors, shared[:n], sd[:n]), share)
        return False

    def estimates(self) -> Estimates | None:
        """None if the spreads' posterior is too unlike the product of its profiles."""
        rng, parts = self._rng, []
        for _ in range(MOST_PROPOSALS // PROPOSALS):
            free, proposed = self._profiles.draw(PROPOSALS, rng)
            log_weight = self._log_spread_prior(free) - proposed
            found = [
                (g.log_evidence, g.shared_mean, g.shared_precision, g.own_mean)
                for g in self._given(free)
            ]
            evidence, *gaussians = map(np.concatenate, zip(*found, strict=True))
            parts.append((log_weight + evidence, free, *gaussians))
            log_weights = np.concatenate([part[0] for part in parts])
            weights = np.exp(log_weights - log_weights.max())
            weights /= weights.sum()
            if 1 / (weights**2).sum() >= FEWEST_EFFECTIVE:
                break
        else:
            return None
        _, free, shared, precision, own = map(np.concatenate, zip(*parts, strict=True))
        layout, h, n = self._layout, self._hierarchy, len(self._coefficients)
        chosen = np.searchsorted(
            weights.cumsum()[:-1], (np.arange(DRAWS // 2) + 0.5) / (DRAWS // 2)
        )
        factors = np.linalg.cholesky(np.linalg.inv(precision)[:, :n, :n])
        noise = np.matvec(factors[chosen], rng.standard_normal((len(chosen), n)))
        draws = np.empty((2, len(chosen), len(layout.priors)))
        draws[..., self._coefficients] = shared[chosen, :n] + np.array([noise, -noise])
        draws[..., self._spreads] = free[chosen]
        population = self._scales.natural(draws.reshape(DRAWS, -1))[0]
        means = np.zeros(layout.size + 1)  # The last takes the effects that a participant lacks.
        means[h.shared], means[h.own] = weights @ shared, np.tensordot(weights, own, 1)
        means[: len(layout.priors)] = population.mean(0)
        return Estimates(layout.as_reported(population), means[:-1])

    def _combine(
        self, sites: Sites, priors: Sites, shared: Array, spreads: Array, scale: Array
    ) -> bool:
        """Whether the quadratics had to be held near `shared`, to keep the next step in reach."""
        total, n = self._cells.total(sites), len(self._coefficients)
        total.shared[:n, :n] += np.diag(priors.precision)
        total.shared_pull[:n] += priors.pull
        widest = np.where(self._scales.is_logit[self._spreads], 0.0, spreads + KNOTS[-1] * scale)
        found = self._hierarchy.given(
            total, self._natural_spreads(np.array([spreads, widest])), False
        )
        least = np.zeros(len(shared))
        least[:n] = np.maximum(priors.precision / 2, self._is_relinked / WIDEST_RELINKED**2)
        holding = _lacking(found.shared_precision[1], least)
        precision = found.shared_precision[0]
        slope, reach = (
            precision @ (found.shared_mean[0] - shared),
            self._reach[self._hierarchy.shared],
        )
        for damping in DAMPINGS:
            held = holding + np.diag(damping / reach**2)
            if (abs(np.linalg.solve(precision + held, slope)) <= reach).all():
                break
        self._quadratic = replace(
            total, shared=total.shared + held, shared_pull=total.shared_pull + held @ shared
        )
        return damping > 0

    def _given(self, free: Array) -> Iterator[Gaussians]:
        q = self._quadratic
        count = -(-len(free) * (q.own.size + q.cross.size + q.shared.size) // LARGEST_ARRAY)
        for some in np.array_split(self._natural_spreads(free), min(count, len(free))):
            yield self._hierarchy.given(q, some)

    def _log_marginal(self, free: Array) -> Array:
        evidence = np.concatenate([each.log_evidence for each in self._given(free)])
        return evidence + self._log_spread_prior(free)

    def _natural_spreads(self, free: Array) -> Array:
        return self._scales.natural(self._among_all(free, self._spreads))[0][:, self._spreads]

    def _log_spread_prior(self, free: Array) -> Array:
        return self._log_prior(free, self._spreads).sum(1)

    def _among_all(self, free: Array, at: Index) -> Array:
        population = np.tile(self._start[: len(self._layout.priors)], (len(free), 1))
        population[:, at] = free
        return population

    def _log_prior(self, free: Array, at: Index) -> Array:
        """Of each of the unknowns at those positions, for each row of their values."""
        values, slopes = self._scales.natural(self._among_all(free, at))
        is_inside = (values > self._supports[0]) & (values < self._supports[1])
        logp = self._prior.of_population(values) + np.log(slopes)
        return np.where(is_inside, logp, -np.inf)[:, at]

    def _first_priors(self) -> Sites:
        at = self._coefficients
        mean, sd = np.transpose([self._layout.priors[i].moments for i in at])
        is_linked = self._is_relinked
        precision = np.where(is_linked, 1.0, sd**-2.0)
        return Sites(precision, precision * np.where(is_linked, self._start[at], mean))

    def _fit_priors(self, last: Sites, mean: Array, sd: Array) -> Sites:
        """Quadratics that give each coefficient the mean and variance that its prior would."""
        grid = mean + sd * PRIOR_GRID
        logp = self._log_prior(grid, self._coefficients) - PRIOR_GRID**2 / 2
        logp -= grid * (last.pull - last.precision * grid / 2)
        if (is_outside := np.isneginf(logp).all(0)).any():
            raise np.linalg.LinAlgError(f"{is_outside.sum()} coefficients have left their priors.")
        mass = np.exp(logp - logp.max(0))
        mass /= mass.sum(0)
        middle = (mass * grid).sum(0)
        variance = np.maximum((mass * (grid - middle) ** 2).sum(0), (sd / 8) ** 2)
        others = sd**-2.0 - last.precision
        precision = np.maximum(1 / variance - others, 1e-6 / variance)
        return Sites(precision, middle * (others + precision) - (mean / sd**2 - last.pull))


def _lacking(precision: Array, least: Array) -> Array:
    """What turns the directions in which it is below the diagonal `least` the other way round."""
    excess = precision - np.diag(least)
    size = np.sqrt(abs(excess.diagonal()) + least)
    values, vectors = np.linalg.eigh(excess / np.outer(size, size))
    return (vectors * (-2 * values).clip(0)) @ vectors.T * np.outer(size, size)


def _reach(layout: Layout) -> Array:
    """How far each unknown may move in one round."""
    reach = np.full(layout.size, np.inf)
    for name, design in layout.designs.items():
        usual = layout.parameters[name].usual_spread
        reach[layout.positions[name]] = 2 * usual / column_ranges(design.population)
    return reach


def _free_scales(layout: Layout, start: Array) -> tuple[dict[str, str], Scales, Array]:
    """Each estimated parameter's link, the scales of the population's unknowns, and the start.

    A parameter that is fitted without its link, since each cell has one unknown, gets it back.
    """
    n, start = len(layout.priors), start.copy()
    links: dict[str, str] = {}
    of_unknowns = np.full(n, "identity")
    for name, parameter in layout.parameters.items():
        if (at := layout.positions.get(name)) is None:
            continue
        links[name] = parameter.link
        if parameter.link == "identity" and (parameter.unlinked or not parameter.has_formula):
            links[name] = of_unknowns[at] = _LINKS.get(parameter.range, "identity")
            if parameter.range in _LINKS:
                start[at] = np.clip(start[at], parameter.start / 30, 0.98 * parameter.range[1])
        for group in layout.designs[name].groups if name in layout.designs else []:
            at = layout.positions[f"{group.name}_sd"]
            least = parameter.usual_spread / 10 / column_ranges(group.matrix)
            of_unknowns[at], start[at] = "log", np.maximum(start[at], least)
    of_unknowns[layout.positions.get(CORRELATION, [])] = "logit"
    scales = Scales.of(of_unknowns)
    start[:n] = scales.free(start[:n])
    return links, scales, start
