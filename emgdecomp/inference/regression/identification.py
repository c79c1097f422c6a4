"""The population coefficients about which the trials say little more than the prior did."""

from typing import Any

import numpy as np

from emgdecomp.inference.families.family import Array
from emgdecomp.inference.regression.layout import Layout

WIDEST = 0.5
"""A posterior's sd, as a share of its prior's. Beyond it, the prior has over a quarter of the
weight in the estimate."""


def hardly_identified(layout: Layout, draws: Array) -> list[dict[str, Any]]:
    """For fit.json. `draws` are vectors of unknowns, shaped (chain, draw, unknown).

    Such a posterior is still the right one, so this does not make a fit unreliable.
    """
    found = []
    for name, parameter in layout.parameters.items():
        if name not in layout.positions or parameter.role == "contaminant share":
            continue
        terms = layout.designs[name].population.terms if name in layout.designs else ["Intercept"]
        for term, at in zip(terms, np.ravel(layout.positions[name]), strict=True):
            width = float(draws[..., at].std() / layout.priors[at].moments[1])
            if width > WIDEST:
                found.append({"parameter": name, "term": term, "width": round(width, 3)})
    return found
