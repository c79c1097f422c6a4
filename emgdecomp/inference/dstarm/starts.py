"""Random starting values, spread widely around what the accuracy and the times' scale suggest."""

from collections.abc import Iterator

import numpy as np

from emgdecomp.inference.dstarm.person import Floats, Person
from emgdecomp.inference.dstarm.search_space import LIMITS, SearchSpace


def starts(
    person: Person, space: SearchSpace, count: int, rng: np.random.Generator
) -> Iterator[Floats]:
    lower, upper = np.bincount(person.cell, minlength=len(person.cells)).reshape(-1, 2).T
    log_odds = person.sign * np.log((upper + 0.5) / (lower + 0.5))
    # Without drift, the decision time's interquartile range is about a^2 / 4.
    widest = 2 * np.sqrt(np.subtract(*np.quantile(person.times, [0.75, 0.25])) + 0.01)
    ones = np.ones(len(log_odds))
    for _ in range(count):
        a = widest * rng.uniform(0.5, 1.5) * rng.uniform(0.9, 1.1, len(ones))
        v = log_odds / a * rng.uniform(0.8, 1.8) + rng.normal(0, 0.3, len(ones))
        z, sv, sz = rng.uniform([0.4, 0.1, 0.05], [0.6, 2 / widest, 0.7])
        values = np.array([v, a, z * ones, sv * ones, sz * ones])
        yield space.vector(np.clip(values, LIMITS[:, :1], LIMITS[:, 1:]))
