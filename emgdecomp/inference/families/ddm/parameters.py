"""The parameters of the full diffusion model, with HDDM's priors where it has one."""

from emgdecomp.inference.parameters import POSITIVE, Parameter, Unlinked

V = Parameter("v", "drift", "Normal(2, 3)", 2.0, spread=2, effect=4, usual_spread=0.5)
A = Parameter(
    "a",
    "boundary",
    "Gamma(1.5, 0.75)",
    start=1.2,
    spread=2,
    effect=1,
    usual_spread=0.15,
    limits=POSITIVE,
)
Z = Parameter(
    "z", "starting point", "Normal(0, 0.5)", 0.5, "logit", spread=0.5, effect=0.5, left_out=0.5
)
T = Parameter(
    "t",
    "non-decision time",
    "Gamma(0.4, 0.2)",
    start=0.3,
    unit="s",
    spread=1,
    effect=0.3,
    usual_spread=0.04,
    limits=POSITIVE,
    role="shift",
)
SV = Parameter(
    "sv",
    "drift variability",
    "Normal(0, 1)",
    start=0.6,
    link="log",
    spread=0.5,
    usual_spread=0.3,
    left_out=0.0,
    unlinked=Unlinked("HalfNormal(2)", 0.3),
    role="variability",
)
SZ = Parameter(
    "sz",
    "starting-point variability",
    "Normal(-1.2, 1.2)",
    start=0.3,
    link="logit",
    spread=0.75,
    effect=1.5,
    usual_spread=0.3,
    left_out=0.0,
    unlinked=Unlinked("Beta(1, 3)", 0.1),
    role="variability",
)
ST = Parameter(
    "st",
    "non-decision variability",
    "Normal(-2, 1)",
    start=0.1,
    link="log",
    unit="s",
    spread=0.5,
    usual_spread=0.3,
    left_out=0.0,
    unlinked=Unlinked("HalfNormal(0.3)", 0.03, prior_in_windows="HalfNormal(0.15)"),
    role="shift width",
)
