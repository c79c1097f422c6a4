"""How far a group's effects can stand in for the population's coefficients."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from emgdecomp.inference.formulas.design import Group

type Array = NDArray[np.float64]


def reproduce(columns: Array, group: Group, trials: pd.DataFrame) -> tuple[Array, Array]:
    """The effects that come nearest to each column, and the products of what they leave of them.

    The effects are shaped (level, term, column).
    """
    terms, where = group.matrix.values, (group.index(trials), np.arange(len(trials)))
    sums = [sparse.csr_array((term, where)) for term in terms.T]
    gram, overlap = (np.stack([s @ x for s in sums], axis=1) for x in (terms, columns))
    effects = np.linalg.pinv(gram, hermitian=True) @ overlap
    return effects, columns.T @ columns - np.tensordot(effects, overlap, ((0, 1), (0, 1)))
