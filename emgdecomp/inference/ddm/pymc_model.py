"""The diffusion regression as a PyMC model."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from emgdecomp.inference.ddm.layout import Layout
from emgdecomp.inference.priors import FAMILIES
from emgdecomp.inference.pymc_target import LogDensity, add_likelihood, compile_log_density


def posterior_density(layout: Layout, likelihood: LogDensity) -> LogDensity:
    """The log posterior of the unknowns, on their natural scales.

    There is one variable for each family of prior, and all numbers are data. Every regression is
    then the same graph, which PyTensor compiles once and keeps on disk.
    """
    sizes, variables = [], []
    with pm.Model(check_bounds=False) as model:
        for family, names in FAMILIES.items():
            priors = [prior for prior in layout.priors if prior.family == family]
            arguments = {
                name: pm.Data(f"{family}_{name}", np.array([p.arguments[name] for p in priors]))
                for name in names
            }
            variables.append(getattr(pm, family)(family, **arguments, default_transform=None))
            sizes.append(len(priors))
        population = pt.concatenate(variables)
        effects = pm.Normal("effects", 0, population[pm.Data("spread_of", layout.spread_of)])
        add_likelihood("trials", likelihood, pt.concatenate([population, effects]))
    return compile_log_density(model, [*sizes, len(layout.spread_of)])
