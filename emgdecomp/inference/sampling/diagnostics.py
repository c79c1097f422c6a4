"""Whether Markov chains have converged, in numbers and in plain words."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emgdecomp.inference.sampling.mixing import mixing, split_r_hat
from emgdecomp.inference.settings import MAX_PARTICIPANT_R_HAT, MAX_R_HAT, MIN_ESS


def have_mixed(participants: NDArray[np.float64]) -> bool:
    """With a margin, since tables combine these values in other ways."""
    return not (split_r_hat(participants) > MAX_PARTICIPANT_R_HAT - 0.01).any()


def convergence(population: Mapping[str, NDArray[np.float64]], divergences: int) -> dict[str, Any]:
    """The verdict for fit.json, from the (chain, draw) array of each population parameter."""
    names = list(population)
    ess, r_hat = mixing(np.stack(list(population.values()), axis=-1))
    ess, r_hat = np.nan_to_num(ess, nan=0.0), np.nan_to_num(r_hat, nan=99.0, posinf=99.0)
    problems = []
    if r_hat.max() > MAX_R_HAT:
        problems.append(
            f"The chains disagree about {names[r_hat.argmax()]}: R-hat is {r_hat.max():.3f}, "
            f"above {MAX_R_HAT}."
        )
    if ess.min() < MIN_ESS:
        problems.append(
            f"The draws of {names[ess.argmin()]} are worth {ess.min():.0f} independent ones, "
            f"fewer than {MIN_ESS}."
        )
    if divergences:
        problems.append(f"{divergences} draws diverged, so part of the posterior may be missed.")
    return {
        "converged": not problems,
        "problems": problems,
        "divergences": int(divergences),
        "max_r_hat": float(r_hat.max()),
        "min_ess_bulk": float(ess.min()),
        "interval": "95% highest-density interval of the posterior",
    }
