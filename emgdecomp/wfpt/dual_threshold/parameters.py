"""The ten parameters of either account, and what they come to for one response.

| Position | Dual-threshold | Independent |
|---|---|---|
| 0 to 4 | `v`, `a`, `z`, `t` and `sv`, as in the diffusion model | The same |
| 5 | `sd_t`, of the encoding time | The same |
| 6 | `m`, the inner threshold as a share of `a / 2` | `tail`, the remainder's mean |
| 7 | `t_motor`, the residual's mean | `mt`, the mean of the whole motor time |
| 8, 9 | `sd_motor` and `sd_onset`, of the residual and of the onset's error | The same |
"""

import numpy as np
from numpy.typing import NDArray

from emgdecomp.wfpt.elementary import inlined

type Array = NDArray[np.float64]

N_PARAMETERS = 10
V, A, Z, T, SV, SD_T, SHAPE, MOTOR, SD_MOTOR, SD_ONSET = range(N_PARAMETERS)
ROUNDING = 0.001
"""Both times carry this much further noise, so that any of the three sds can be 0."""
BEND = 0.1
"""A resting muscle's threshold must lie ahead of the start point. It is held back once it comes
within this share of the way from there to the boundary."""
NO_GAP = 1e-4
"""A last crossing so near the boundary is the first passage, to seven digits."""


@inlined
def is_possible(a: float, z: float, shape: float, least_sd: float, is_dual: bool) -> bool:
    has_shape = (shape >= 0) & (shape < 1 - 1e-5) if is_dual else (shape > 1e-9) & (shape < 1e3)
    return (a > 1e-3) & (a < 1e3) & (z > 1e-3) & (z < 1 - 1e-3) & (least_sd >= 0) & has_shape


@inlined
def gap_of(m: float, distance: float) -> tuple[float, float, float]:
    """From the inner threshold to the boundary, and its derivatives by the two arguments.

    It and `distance`, from the start point to that boundary, are shares of `a`.
    """
    asked = 0.5 * (1 - m) / distance
    held = BEND / max(asked - 1 + 2 * BEND, BEND)
    share = min(asked, 1 - BEND * held)
    return share * distance, -0.5 * held * held, share - asked * held * held
