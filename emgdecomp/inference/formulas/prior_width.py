"""A prior made wider or narrower, to see whether a result depends on it."""

from emgdecomp.inference.formulas.priors import Prior

SCALES = {"Cauchy": "beta", "HalfCauchy": "beta", "Laplace": "b", "Logistic": "s", "Gumbel": "beta"}
"""The argument that sets the width, where it is not `sigma`."""


def widened(prior: Prior, factor: float) -> Prior:
    """One that has no scale of its own, such as a uniform, stays as it is."""
    arguments, scale = prior.arguments, SCALES.get(prior.family, "sigma")
    if factor == 1:
        return prior
    if prior.family == "Beta" and prior.has_closed_form and min(prior.values) >= 1:
        # A power keeps the peak. From an edge, the density falls like an exponential.
        power = factor ** (-1 if min(prior.values) == 1 else -2)
        return Prior("Beta", tuple(_rounded(1 + (x - 1) * power) for x in prior.values))
    if scale not in arguments:
        return prior
    width = arguments[scale] * factor
    if prior.family == "Gamma":  # Wider than its mean, it would pile up at 0.
        width = min(width, max(arguments["mu"], arguments[scale]))
    arguments = arguments | {scale: _rounded(width)}
    if prior.has_closed_form:
        return Prior(prior.family, tuple(arguments.values()))
    return Prior.parse(f"{prior.family}({', '.join(f'{k}={x!r}' for k, x in arguments.items())})")


def _rounded(value: float) -> float:
    """As fit.json writes it."""
    return float(f"{value:g}")
