"""Everything that is estimated from one participant's trials."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.signal import fftconvolve, upfirdn

from emgdecomp.inference.dstarm import faster_rival
from emgdecomp.inference.dstarm.decision import binning
from emgdecomp.inference.dstarm.deconvolve import deconvolve
from emgdecomp.inference.dstarm.intervals import bootstrap_interval
from emgdecomp.inference.dstarm.objective import Objective, Problem, Sample
from emgdecomp.inference.dstarm.penalty import PENALISED_BELOW, penalised
from emgdecomp.inference.dstarm.person import STEP, Floats, Person
from emgdecomp.inference.dstarm.search import (
    Function,
    Optimum,
    curvature,
    descend,
    search,
    whitening,
)
from emgdecomp.inference.dstarm.search_space import A
from emgdecomp.inference.dstarm.settings import DECISION, MIN_RESAMPLES, DstarmModel
from emgdecomp.inference.dstarm.starts import starts
from emgdecomp.inference.dstarm.traditional import fit_traditional

RESAMPLE_TOLERANCE = 1e-4
LONGEST = 1.5
"""The density's range in seconds, unless twice the median time is longer."""


@dataclass(frozen=True)
class Estimates:
    """Replicates are the estimate and then its resamples. Histograms have steps of `STEP`."""

    parameters: Floats
    """Shaped (replicate, parameter, condition)."""
    nondecision: Floats
    """Probabilities, shaped (replicate, group, step)."""
    motor: Floats | None
    """Likewise, of the measured motor times."""
    observed: Floats
    """Numbers of trials, shaped (cell, step)."""
    fitted: Floats
    optima: dict[str, Optimum]
    """Of "dstarm" and each traditional method."""
    traditional: dict[str, dict[str, Floats]]
    """For each method, each parameter's values by condition (t and st by group)."""
    decision_share: Floats
    """For each group, the decision time's variance as a share of the fitted times'."""
    a_ratio: float
    """The upper limit of `a` over its lower, in the condition where that is greatest."""
    rival_share: float
    """The estimate of `a` from trials with a much smaller one, as a share of that from these."""
    failed_resamples: int


def fit_participant(person: Person, model: DstarmModel, seed: int) -> Estimates:
    """The random numbers depend on the seed and the participant's name alone."""
    name = zlib.crc32(person.participant.encode())
    searching, resampling = np.random.default_rng([seed, name]).spawn(2)
    problem = Problem(person, model)
    space, grid = problem.space, problem.grid

    def from_starts(objective: Function) -> Optimum:
        return search(
            objective,
            starts(person, space, model.restarts, searching),
            space.rows,
            space.limits,
            alike=1e-3,
            enough=6,
        )

    for objective_of in (Objective, _penalised_objective):
        objective = objective_of(problem, problem.observed)
        best = from_starts(objective)
        decision, density = _densities(problem, problem.observed, best.vector, None)
        fitted = _expected(person, decision, density)
        shares = np.array([_variance(decision[c]) / _variance(fitted[c]) for c in problem.members])
        if not model.penalise_variability or shares.min() >= PENALISED_BELOW:
            break
    optima = {"dstarm": best}
    traditional: dict[str, dict[str, Floats]] = {}
    vectors, densities, failed = [best.vector], [density], 0
    motor = _MotorTimes(person)
    motor_histograms = [motor.histograms(np.ones(len(person.times)))]

    axes = whitening(curvature(objective, best.vector))
    # Even where no intervals are wanted, resamples must show whether the trials identify `a`.
    for _ in range(model.resamples or MIN_RESAMPLES):
        counts = _resample(person, resampling)
        sample = problem.sample(counts)
        again = objective_of(problem, sample)
        optimum = descend(again, best.vector, axes, space.rows, space.limits, RESAMPLE_TOLERANCE)
        if optimum.value == np.inf:
            optimum = from_starts(again)
        failed += optimum.value == np.inf
        vectors.append(optimum.vector)
        if model.resamples:
            densities.append(_densities(problem, sample, optimum.vector, density)[1])
            motor_histograms.append(motor.histograms(counts))
    parameters = np.array([space.unpack(vector).values for vector in vectors])
    _, low, high = bootstrap_interval(parameters[:, A])

    for method in dict.fromkeys(model.traditional):
        optima[method] = fit_traditional(problem, method, np.random.default_rng([seed, name, 1]))
        vector = optima[method].vector
        t, st = vector[space.size :].reshape(2, -1)
        values = dict(zip(DECISION, space.unpack(vector[: space.size]).values, strict=True))
        traditional[method] = {p: values[p] for p in person.matrices} | {"t": t, "st": st}

    return Estimates(
        parameters=parameters[: 1 + model.resamples],
        nondecision=_refine(np.array(densities), grid.step),
        motor=np.array(motor_histograms) if person.motor_times is not None else None,
        observed=_refine(problem.observed.histograms, grid.step),
        fitted=_refine(fitted, grid.step),
        optima=optima,
        traditional=traditional,
        decision_share=shares,
        a_ratio=float((high / low).max()),
        rival_share=_rival_share(problem, objective_of, best.vector, axes, resampling),
        failed_resamples=failed if model.resamples else 0,
    )


def _penalised_objective(problem: Problem, sample: Sample) -> Function:
    return penalised(Objective(problem, sample), problem.space)


def _expected(person: Person, decision: Floats, density: Floats) -> Floats:
    """Numbers of trials, shaped (cell, step)."""
    counts = np.maximum(fftconvolve(decision, density[person.group], axes=1), 0)
    return counts * (person.group >= 0)[:, None]


def _rival_share(
    problem: Problem,
    objective_of: Callable[[Problem, Sample], Function],
    best: Floats,
    axes: Floats,
    rng: np.random.Generator,
) -> float:
    """In the condition where it is highest."""
    person, space = problem.person, problem.space
    if "a" not in person.matrices:
        return 0.0
    start = faster_rival.rival_vector(space, best)
    expected = _expected(person, *_densities(problem, problem.observed, start, None))
    found = []
    for _ in range(faster_rival.REPEATS):
        again = Problem(
            faster_rival.simulated(person, expected, problem.grid.step, rng), problem.model
        )
        objective = objective_of(again, again.observed)
        optimum = descend(objective, start, axes, space.rows, space.limits, RESAMPLE_TOLERANCE)
        found.append(space.unpack(optimum.vector).values[A])
    return float((np.median(found, axis=0) / space.unpack(best).values[A]).max())


def _resample(person: Person, rng: np.random.Generator) -> Floats:
    """How often each trial is drawn, with replacement, from among its condition's."""
    condition = person.cell // 2
    order = np.argsort(condition, kind="stable")
    sizes = np.bincount(condition)
    first = sizes.cumsum() - sizes
    drawn = order[first[condition] + rng.integers(sizes[condition])]
    return np.bincount(drawn, minlength=len(condition)).astype(float)


def _densities(
    problem: Problem, sample: Sample, vector: Floats, start: Floats | None
) -> tuple[Floats, Floats]:
    """Each cell's expected numbers of decision times, and each group's non-decision density."""
    person, grid = problem.person, problem.grid
    vectors = grid.distributions(problem.space.unpack(vector), person.sign).vectors
    decision = problem.sizes[:, None] * vectors @ grid.masses.T
    size = min(problem.steps, round(max(LONGEST, 2 * np.median(person.times)) / grid.step) + 1)
    densities = []
    for group, cells in enumerate(problem.members):
        counts = sample.histograms[cells].sum(0)
        if not counts.any():  # a group of errors alone can drop out of a resample
            counts = problem.observed.histograms[cells].sum(0)
        previous = None if start is None else start[group]
        densities.append(
            deconvolve(counts, decision[cells].sum(0), size, problem.model.smooth_density, previous)
        )
    return decision, np.array(densities)


def _variance(histograms: Floats) -> float:
    """Of cells taken together, in steps."""
    counts = np.maximum(histograms.sum(0), 0)
    return max(float(np.cov(np.arange(len(counts)), aweights=counts, ddof=0)), 1e-6)


def _refine(histograms: Floats, step: float) -> Floats:
    """From a grid's step to `STEP`, by linear interpolation."""
    ratio = round(step / STEP)
    hat = np.bartlett(2 * ratio + 1)[1:-1] / ratio
    fine = upfirdn(hat, histograms, ratio)
    fine[..., ratio - 1] = fine[..., :ratio].sum(-1)
    return fine[..., ratio - 1 :]


class _MotorTimes:
    """Each group's distribution of measured motor times, in the trials or in a resample."""

    def __init__(self, person: Person) -> None:
        times = (
            np.full(len(person.times), np.nan) if person.motor_times is None else person.motor_times
        )
        self._known = (times >= 0) & (times <= 2 * LONGEST)
        times, group = times[self._known], person.group[person.cell][self._known]
        self._steps = int(times.max(initial=0) / STEP) + 2
        self._binning = binning(times, STEP, len(person.groups) * self._steps, group * self._steps)

    def histograms(self, counts: Floats) -> Floats:
        found = (self._binning @ counts[self._known]).reshape(-1, self._steps)
        total = found.sum(1, keepdims=True)
        return found / np.where(total > 0, total, np.nan)
