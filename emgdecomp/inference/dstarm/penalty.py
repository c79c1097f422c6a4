"""A penalty on extreme `sv` and `sz`, which keeps a fit of few trials off a ridge.

With start points next to the boundaries and a huge drift, a decision takes no time and any accuracy
is possible. D*M's objective is nearly flat towards there, so noise sends some participants all the
way, and their `v` and `t` then dominate the means. The penalty is slight at ordinary values.
It does not grow with the number of trials, as the objective does, so enough trials overrule it.
"""

import numpy as np

from emgdecomp.inference.dstarm.person import Floats
from emgdecomp.inference.dstarm.search import Function, ObjectiveValue
from emgdecomp.inference.dstarm.search_space import SV, SZ, A, SearchSpace

EXTREME = np.array([4.0, 0.9])
"""Where sv times a, and sz, each add 1. Neither has a unit, so slow and fast tasks fare alike."""
POWER = 4
PENALISED_BELOW = 1 / 3
"""The decision's share of the variance under which a participant is fitted again with the penalty.
Elsewhere it would only add to D*M's underestimate of sv, and with it of v."""


def penalised(objective: Function, space: SearchSpace) -> Function:
    """A value that the model file fixes has no penalty."""
    weights = np.isnan(space.fixed[[SV, SZ]]) / EXTREME**POWER

    def evaluate(vector: Floats) -> ObjectiveValue:
        found, parameters = objective(vector), space.unpack(vector)
        values, slopes = parameters.values[..., None], parameters.jacobian
        sizes = np.array([values[SV] * values[A], values[SZ]])
        changes = np.array([slopes[SV] * values[A] + values[SV] * slopes[A], slopes[SZ]])
        return found._replace(
            value=found.value + weights @ (sizes**POWER).mean((1, 2)),
            gradient=found.gradient + weights @ (POWER * sizes ** (POWER - 1) * changes).mean(1),
        )

    return evaluate
