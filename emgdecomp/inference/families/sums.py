"""From each trial's derivatives to each cell's."""

import numpy as np

from emgdecomp.inference.families.family import Array, Index
from emgdecomp.wfpt.elementary import compiled


@compiled
def sum_by_cell(slopes: Array, weights: Array, starts: Index, shift: int, steepest: float) -> Array:
    """No trial adds more than `steepest` to the slope by the parameter at `shift`."""
    capped = np.empty(len(weights))
    for i in range(len(weights)):
        size = abs(slopes[shift, i])
        capped[i] = steepest / size if weights[i] * size > steepest else weights[i]
    sums = np.empty((len(starts) - 1, len(slopes)))
    for k in range(len(slopes)):
        for cell in range(len(sums)):
            total = 0.0
            for i in range(np.uint64(starts[cell]), np.uint64(starts[cell + 1])):
                total += capped[i] * slopes[k, i]
            sums[cell, k] = total
    return sums
