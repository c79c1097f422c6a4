"""The vector that is searched over, and the decision parameters that it stands for."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import orth
from scipy.special import expit, logit

from emgdecomp.inference.dstarm.person import Floats, Person
from emgdecomp.inference.dstarm.settings import DECISION, EDGE

V, A, Z, SV, SZ = range(5)
LIMITS = np.array([(-100, 100), (0.05, 10), (0.05, 0.95), (1e-3, 20), (1e-3, 0.98)])
"""Of the search, in the order of `DECISION`."""


@dataclass(frozen=True)
class SearchSpace:
    """Each parameter is linear in the vector, on the scale that `to_linear` gives."""

    linear: Floats
    """Shaped (parameter, condition, vector)."""
    fixed: Floats
    """The value of each parameter that has no formula, else NaN."""
    squared: np.ndarray
    """Which parameters are searched by their square, as the density depends on sv and sz."""
    rows: Floats
    limits: Floats
    """`rows @ vector >= limits` keeps every condition within `LIMITS`."""

    @classmethod
    def of(cls, person: Person, fixed: dict[str, float]) -> "SearchSpace":
        bases, squared = {}, np.zeros(len(DECISION), bool)
        for name, matrix in person.matrices.items():
            index = DECISION.index(name)
            distinct, which = np.unique(matrix, axis=0, return_inverse=True)
            basis = orth(distinct)
            has_value_per_cell = basis.shape[1] == len(distinct)
            bases[index] = (np.eye(len(distinct)) if has_value_per_cell else basis)[which]
            squared[index] = has_value_per_cell and index in (SV, SZ)
        ends = np.cumsum([basis.shape[1] for basis in bases.values()])
        linear = np.zeros((len(DECISION), len(person.sign), ends[-1]))
        for (index, basis), end in zip(bases.items(), ends, strict=True):
            linear[index, :, end - basis.shape[1] : end] = basis
        bounds = _to_linear(LIMITS, squared)
        rows, limits = [], []
        for index in bases:
            distinct = np.unique(linear[index], axis=0)
            distinct = distinct[distinct.any(1)]
            rows += [distinct, -distinct]
            limits += [np.repeat(bounds[index] * (1, -1), len(distinct))]
        values = np.array([fixed.get(name, np.nan) for name in DECISION])
        return cls(linear, values, squared, np.vstack(rows), np.concatenate(limits))

    @property
    def size(self) -> int:
        return self.linear.shape[-1]

    def vector(self, values: Floats) -> Floats:
        """The nearest vector to parameters shaped (parameter, condition)."""
        target = np.where(np.isnan(self.fixed)[:, None], _to_linear(values, self.squared), 0)
        return np.linalg.lstsq(self.linear.reshape(-1, self.size), target.ravel())[0]

    def unpack(self, vector: Floats) -> "Parameters":
        bounds = _to_linear(LIMITS, self.squared)
        values = np.clip(self.linear @ vector, bounds[:, :1], bounds[:, 1:])
        slopes = np.ones_like(values)
        values[Z] = expit(values[Z])
        slopes[Z] = values[Z] * (1 - values[Z])
        values[self.squared] **= 0.5
        slopes[self.squared] = 0.5 / values[self.squared]
        is_fixed = ~np.isnan(self.fixed)
        values[is_fixed] = self.fixed[is_fixed, None]
        jacobian = self.linear * slopes[..., None]

        # sz's limit is squared on both sides so that it is smooth where sz is 0.
        side = np.where(values[Z] < 0.5, 1.0, -1.0)
        widest = 2 * (0.5 - np.abs(values[Z] - 0.5) - EDGE)
        room = widest**2 - values[SZ] ** 2
        widest_slope = 2 * side[:, None] * jacobian[Z]
        room_slope = 2 * (widest[:, None] * widest_slope - values[SZ, :, None] * jacobian[SZ])
        # A search may step past that limit on its way; the density needs a start inside.
        beyond = values[SZ] > widest + EDGE
        values[SZ, beyond] = widest[beyond] + EDGE
        jacobian[SZ, beyond] = widest_slope[beyond]
        return Parameters(values, jacobian, room, room_slope)


@dataclass(frozen=True)
class Parameters:
    values: Floats
    """Shaped (parameter, condition), on the natural scale."""
    jacobian: Floats
    """Their derivatives by the vector."""
    room: Floats
    """Negative where the start points do not fit between the boundaries."""
    room_slope: Floats


def _to_linear(values: Floats, squared: np.ndarray) -> Floats:
    linear = np.array(values, float)
    linear[Z] = logit(linear[Z])
    linear[squared] **= 2
    return linear
