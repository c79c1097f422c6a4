"""Whether a design could tell the decision parameters apart, given any number of trials."""

from dataclasses import replace

import numpy as np

from emgdecomp.errors import InputError
from emgdecomp.inference.dstarm.decision import Grid
from emgdecomp.inference.dstarm.person import Person
from emgdecomp.inference.dstarm.search_space import SearchSpace, Z
from emgdecomp.inference.dstarm.settings import DECISION, DstarmModel

RATES = np.array([0, 0.5, 1, 2, 4, 8, 16, 32, 64])
NEGLIGIBLE = 1e-12
TYPICAL = np.array([[1.5], [1.2], [0.5], [1], [0.3]])
SPREAD = np.array([[1], [0.3], [0.1], [0.4], [0.1]])
REMEDY = "Let v or a vary with a factor that t does not name, or fix a parameter with a number."


def refuse_unidentified(person: Person, model: DstarmModel) -> None:
    if names := _unidentified(person, model.fixed_values()):
        raise InputError(
            f"This design does not identify {' and '.join(names)} under D*M (participant "
            f"{person.participant}): other values, with another non-decision distribution, fit "
            "equally well. Conditions that share a non-decision distribution must differ in the "
            f"shape of their decision times. {REMEDY}"
        )


def rests_on_errors(person: Person, model: DstarmModel) -> bool:
    """Whether only z, sv and sz, which time errors differently, let the design identify `a`."""
    if "a" not in person.matrices:
        return False
    plain = {"z": 0.5, "sv": 0.0, "sz": 0.0}
    matrices = {name: matrix for name, matrix in person.matrices.items() if name not in plain}
    return "a" in _unidentified(replace(person, matrices=matrices), model.fixed_values() | plain)


def _unidentified(person: Person, fixed: dict[str, float]) -> list[str]:
    """D*M sees only how a group's cells differ: the ratios of their Laplace transforms.

    A change of the parameters that leaves every ratio as it was cannot be detected.
    """
    space = SearchSpace.of(person, fixed)
    values = TYPICAL + SPREAD * np.random.default_rng(0).uniform(-1, 1, (5, len(person.sign)))
    if "z" in person.matrices and not np.ptp(person.matrices["z"], axis=0).any():
        values[Z] = 0.5  # a design must not depend on the participant's having a bias
    parameters = space.unpack(space.vector(values))
    grid = Grid.covering(np.array([0.5, 0.5, 4]))
    decay = np.exp(-np.outer(RATES, grid.step * np.arange(len(grid.masses))))
    transforms, slopes = grid.distributions(parameters, person.sign).integrals(decay @ grid.masses)
    relative = slopes / transforms[..., None]
    changes = np.concatenate([relative[c] - relative[c].mean(0) for c in person.members])
    changes = changes.reshape(-1, space.size)
    sizes, directions = np.linalg.eigh(changes.T @ changes)
    unseen = directions[:, sizes < NEGLIGIBLE * max(sizes[-1], 1)]
    moved = np.abs(parameters.jacobian @ unseen).max((1, 2), initial=0)
    return [name for name, size in zip(DECISION, moved, strict=True) if size > 1e-3]
