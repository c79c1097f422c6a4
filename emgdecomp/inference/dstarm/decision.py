"""Decision-time distributions as short vectors, which every later step uses linearly.

A cell's density is evaluated at `NODES` times that are evenly spaced in the fourth root of time,
where it is smooth even with a start point beside a boundary. A cubic spline joins them.
"""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.sparse import coo_array

from emgdecomp import wfpt
from emgdecomp.inference.dstarm.person import STEP, Floats
from emgdecomp.inference.dstarm.search_space import Parameters

NODES = 40
POWER = 4
SUBSTEPS = 2
UPPER = np.array([False, True])[:, None]


@dataclass(frozen=True)
class Grid:
    step: float
    nodes: Floats
    stretch: Floats
    """Turns a density over time at the nodes into one over the spline's variable."""
    masses: Floats
    """Shaped (step, node): from a cell's vector to its probability at each multiple of `step`."""
    moments: Floats
    """Shaped (3, node): from a cell's vector to the integrals of 1, time and time squared."""

    @classmethod
    def covering(cls, times: Floats) -> "Grid":
        """10 ms steps, and a multiple of that where the median is over a second."""
        step = STEP * np.ceil(np.median(times))
        steps = int(np.ceil(1.5 * times.max() / step))
        horizon = steps * step
        knots = np.linspace(0, 1, NODES + 1)
        spline = CubicSpline(knots, np.eye(NODES + 1)[:, 1:])
        fine = max(4000, SUBSTEPS * POWER * steps)
        points = (np.arange(fine) + 0.5) / fine
        weights = spline(points) / fine
        at = horizon * points**POWER
        return cls(
            step=step,
            nodes=horizon * knots[1:] ** POWER,
            stretch=POWER * horizon * knots[1:] ** (POWER - 1),
            masses=binning(at, step, steps + 1) @ weights,
            moments=at ** np.arange(3)[:, None] @ weights,
        )

    def distributions(self, parameters: Parameters, sign: Floats) -> "Distributions":
        v, a, z, sv, sz = parameters.values[:, :, None, None]
        shape = (len(sign), 2, NODES)
        v = v * sign[:, None, None]
        log, gradient = wfpt.logpdf_and_gradient(self.nodes, UPPER, v, a, z, 0.0, sv, sz, 0.0)
        vectors = np.exp(log).reshape(shape) * self.stretch + 1e-300
        slopes = gradient.reshape(7, *shape)[[0, 1, 2, 4, 5]] * vectors
        slopes[0] *= sign[:, None, None]
        # Otherwise a search could bring both sides of the identity to 0, by moving the
        # probability past the horizon.
        total = (vectors @ self.moments[0]).sum(1)[:, None, None]
        vectors /= total
        slopes -= (slopes @ self.moments[0]).sum(2)[..., None, None] * vectors
        slopes /= total
        return Distributions(
            vectors.reshape(-1, NODES),
            slopes.reshape(5, -1, NODES),
            parameters.jacobian.repeat(2, 1),
        )


@dataclass(frozen=True)
class Distributions:
    vectors: Floats
    """Shaped (cell, node)."""
    slopes: Floats
    """Shaped (parameter, cell, node)."""
    jacobian: Floats
    """Of each cell's parameters by the searched vector."""

    def gradient(self, by_vectors: Floats) -> Floats:
        """From a gradient by `vectors` to one by the searched vector."""
        by_parameters = np.einsum("pcn,cn->pc", self.slopes, by_vectors)
        return by_parameters.ravel() @ self.jacobian.reshape(by_parameters.size, -1)

    def integrals(self, weights: Floats) -> tuple[Floats, Floats]:
        """`vectors @ weights.T`, shaped (cell, weight), and its derivatives."""
        by_parameters = (self.slopes @ weights.T).transpose(1, 2, 0)
        return self.vectors @ weights.T, by_parameters @ self.jacobian.transpose(1, 0, 2)


def binning(times: Floats, step: float, size: int, offset: np.ndarray | int = 0) -> coo_array:
    """Shares each time between the two nearest multiples of `step`, which keeps its mean.

    Shaped (size, time). `offset` moves a time's two rows down.
    """
    below, share = np.divmod(times / step, 1)
    rows = below.astype(np.intp) + offset
    columns = np.tile(np.arange(len(times)), 2)
    entries = np.concatenate([1 - share, share]), (np.concatenate([rows, rows + 1]), columns)
    return coo_array(entries, shape=(size, len(times)))
