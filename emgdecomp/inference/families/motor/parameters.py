"""The parameters that the accounts of motor time add to those of the diffusion model."""

import math

from emgdecomp.inference.parameters import Parameter, Unlinked


def _mean_time(name: str, meaning: str, mean: float, sd: float, usual_spread: float) -> Parameter:
    return Parameter(
        name,
        meaning,
        f"Gamma({mean}, {sd})",
        start=mean,
        unit="s",
        spread=sd,
        effect=sd,
        usual_spread=usual_spread,
    )


def _standard_deviation(name: str, meaning: str, typical: float) -> Parameter:
    return Parameter(
        name,
        meaning,
        f"Normal({math.log(typical):.1f}, 1)",
        start=typical,
        link="log",
        unit="s",
        spread=0.5,
        usual_spread=0.3,
        left_out="1",
        unlinked=Unlinked(f"HalfNormal({2 * typical:g})", typical / 3),
        role="variability",
    )


# It has no role as a shift: being normal, it leaves no edge before which a trial is impossible.
T = _mean_time("t", "encoding time", 0.25, 0.15, 0.03)
SD_T = _standard_deviation("sd_t", "variability of encoding time", 0.03)
# A widely spread MT presses it against 0, where the logit has a long tail.
M = Parameter(
    "m",
    "threshold of the muscle",
    "Normal(0, 1.5)",
    0.4,
    "logit",
    usual_spread=0.4,
    is_one_sided=True,
)
T_MOTOR = _mean_time("t_motor", "residual motor time", 0.08, 0.05, 0.015)
MT_MEAN = _mean_time("mt_mean", "mean motor time", 0.12, 0.06, 0.02)
MT_TAIL = Parameter(
    "mt_tail",
    "skewed part of motor time",
    "Normal(-3.3, 1)",
    start=0.04,
    link="log",
    unit="s",
    spread=0.5,
    effect=0.7,
    usual_spread=0.3,
)
SD_MOTOR = _standard_deviation("sd_motor", "variability of residual motor time", 0.012)
SD_ONSET = _standard_deviation("sd_onset", "error of onsets", 0.01)
