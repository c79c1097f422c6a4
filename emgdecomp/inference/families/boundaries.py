"""Which boundary each trial reached, and which way its drift points."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from emgdecomp.errors import InputError


@dataclass(frozen=True)
class Boundaries:
    lower_name: str
    upper_name: str
    upper: NDArray[np.bool_]
    """Whether each trial ended at the upper boundary."""
    sign: NDArray[np.float64]
    """1 where the upper boundary is the correct one, else -1: `v * sign` is drift upwards."""

    @property
    def names(self) -> dict[str, str]:
        return {"lower": self.lower_name, "upper": self.upper_name}


def find_boundaries(trials: pd.DataFrame, choice: str = "responses") -> Boundaries:
    """The two responses in sorted order where the table names them, else error and correct."""
    if choice == "correct" or not {"stimulus", "response"} <= set(trials):
        return Boundaries("error", "correct", trials.correct.to_numpy(bool), np.ones(len(trials)))
    names = sorted({*trials.stimulus.unique(), *trials.response.unique()})
    if len(names) != 2:
        raise InputError(
            f"The diffusion model needs two responses, but the kept trials have {len(names)}: "
            f'{", ".join(names[:8])}. Correct the table, or set boundaries = "correct".'
        )
    upper = (trials.response == names[1]).to_numpy(bool)
    return Boundaries(names[0], names[1], upper, np.where(trials.stimulus == names[1], 1.0, -1.0))
