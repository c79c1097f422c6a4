"""Whether trials from a much faster decision would have given the same estimate of `a`.

Where the decision has little of the variance, noise pushes `a` up to a floor that depends on the
non-decision time. Resamples land on the same floor, so they cannot reveal it. New trials can.
"""

from dataclasses import replace

import numpy as np

from emgdecomp.inference.dstarm.person import Floats, Person
from emgdecomp.inference.dstarm.search_space import LIMITS, SV, A, SearchSpace, V

SHRINKAGE = 0.7
"""The rival's `a`, as a share of the estimate."""
REPEATS = 5


def rival_vector(space: SearchSpace, vector: Floats) -> Floats:
    """The same accuracy in about half the decision time."""
    values = space.unpack(vector).values
    values[A] *= SHRINKAGE
    values[[V, SV]] /= SHRINKAGE
    return space.vector(np.clip(values, LIMITS[:, :1], LIMITS[:, 1:]))


def simulated(person: Person, expected: Floats, step: float, rng: np.random.Generator) -> Person:
    """As many trials in each condition, from numbers of trials shaped (cell, step)."""
    cells, times = [], []
    for condition, size in enumerate(np.bincount(person.cell // 2)):
        own = expected[2 * condition : 2 * condition + 2]
        drawn = rng.choice(own.size, size, p=own.ravel() / own.sum())
        side, at = np.unravel_index(drawn, own.shape)
        cells.append(2 * condition + side)
        times.append(step * np.abs(at + rng.uniform(-0.5, 0.5, size)))
    return replace(person, cell=np.concatenate(cells), times=np.concatenate(times))
