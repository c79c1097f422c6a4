"""The parameters that moving drifts and boundaries add to the diffusion model's."""

from emgdecomp.inference.parameters import Parameter

AMPLITUDE = Parameter(
    "amplitude",
    "automatic activation",
    "Normal(0, 0.3)",
    start=0.1,
    spread=0.1,
    effect=0.2,
    usual_spread=0.04,
)
TAU = Parameter(
    "tau",
    "peak time of the activation",
    "Normal(-2.5, 0.8)",
    start=0.08,
    link="log",
    unit="s",
    spread=0.5,
    effect=0.8,
    usual_spread=0.3,
)
COLLAPSE = Parameter(
    "collapse",
    "boundary collapse",
    "Normal(-0.5, 1.2)",
    start=0.4,
    link="logit",
    unit="share",
    spread=0.5,
    effect=1.2,
    usual_spread=0.3,
    left_out=0.0,
)
HALF_TIME = Parameter(
    "half_time",
    "time to half of the collapse",
    "Normal(-0.7, 0.8)",
    start=0.5,
    link="log",
    unit="s",
    spread=0.5,
    effect=0.8,
    usual_spread=0.3,
    left_out=0.5,
)
