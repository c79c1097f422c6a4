"""From each trial's derivatives to each cell's."""

import numpy as np

from emgdecomp.inference.families.family import Array, Index
from emgdecomp.wfpt.elementary import compiled


@compiled
def sum_by_cell(slopes: Array, weights: Array, starts: Index, shift: int, steepest: float) -> Array:
    """A weight above 1 stands for several trials. No trial adds more than `steepest` to the
    slope by the parameter at `shift`.
    """
    capped = np.empty(len(weights))
    for i in range(len(weights)):
        size = abs(slopes[shift, i])
        is_steep = min(weights[i], 1.0) * size > steepest
        capped[i] = max(weights[i], 1.0) * steepest / size if is_steep else weights[i]
    sums = np.empty((len(starts) - 1, len(slopes)))
    for k in range(len(slopes)):
        for cell in range(len(sums)):
            total = 0.0
            for i in range(np.uint64(starts[cell]), np.uint64(starts[cell + 1])):
                total += capped[i] * slopes[k, i]
            sums[cell, k] = total
    return sums
