"""Whether a design could tell the decision parameters apart, given any number of trials."""

import numpy as np

from emgdecomp.errors import InputError
from emgdecomp.inference.dstarm.decision import Grid
from emgdecomp.inference.dstarm.layout import Layout
from emgdecomp.inference.dstarm.settings import DECISION, DstarmModel
from emgdecomp.inference.dstarm.space import Space, Z

RATES = np.array([0, 0.5, 1, 2, 4, 8, 16, 32, 64])
NEGLIGIBLE = 1e-6


def refuse_unidentified(layout: Layout, model: DstarmModel) -> None:
    """D*M sees only how a group's cells differ: the ratios of their Laplace transforms.

    A change of the parameters that leaves every ratio as it was cannot be detected.
    """
    space = Space.of(layout, model.fixed_values())
    spread = np.random.default_rng(0).uniform(-1, 1, (len(DECISION), len(layout.sign)))
    values = np.array([[1.5], [1.2], [0.5], [1], [0.3]]) + spread * [
        [1],
        [0.3],
        [0.1],
        [0.4],
        [0.1],
    ]
    if "z" in layout.matrices and not np.ptp(layout.matrices["z"], axis=0).any():
        values[Z] = 0.5  # a design must not depend on the participant's having a bias
    parameters = space.unpack(space.vector(values))
    grid = Grid.covering(np.array([0.5, 0.5, 4]))
    decay = np.exp(-np.outer(RATES, grid.step * np.arange(len(grid.masses))))
    transforms, slopes = grid.distributions(parameters, layout.sign).integrals(decay @ grid.masses)
    relative = slopes / transforms[..., None]
    changes = np.concatenate(
        [relative[cells] - relative[cells].mean(0) for cells in layout.members]
    )
    changes = changes.reshape(-1, space.size)
    sizes, directions = np.linalg.eigh(changes.T @ changes)
    unseen = directions[:, sizes < NEGLIGIBLE**2 * max(sizes[-1], 1)]
    if unseen.size:
        moved = np.abs(parameters.jacobian @ unseen).max((1, 2))
        names = [name for name, size in zip(DECISION, moved, strict=True) if size > 1e-3]
        raise InputError(
            f"This design does not identify {' and '.join(names)} under D*M (participant "
            f"{layout.participant}): other values, with another non-decision distribution, fit "
            "equally well. Conditions that share a non-decision distribution must differ in the "
            "shape of their decision times. Let v or a vary with a factor that t does not name, "
            "or fix a parameter with a number."
        )
