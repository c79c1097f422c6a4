"""Small simulated trial tables with known truth, and models of them."""

from operator import attrgetter

import numpy as np
import pandas as pd

from emgdecomp.inference.fitting import check
from emgdecomp.inference.model_files import parse_model
from emgdecomp.inference.regression.layout import lay_out
from emgdecomp.inference.regression.likelihood import Likelihood
from emgdecomp.inference.regression.prior_density import PriorDensity
from emgdecomp.inference.regression.sampler_choice import approximate
from emgdecomp.simulation.trials import simulate_trials
from emgdecomp.trials.table import load_trials
from emgdecomp.trials.windows import find_windows


def ddm(formulas, **keys):
    return parse_model({"kind": "ddm", "formulas": formulas, **keys})


def parts(model, trials, windows=False):
    if windows:
        trials = trials.join(find_windows(trials, "rt")[0])
    checked = check(trials, model)
    layout, trials = lay_out(model, checked.designs), checked.trials
    return layout, Likelihood(model, layout, trials, checked.outcome), trials


def simulated_study(participants=5, trials=240, seed=0):
    """Speed lowers `a` from 1.4 to 1.0; `t` is 0.3 and rises by half of `mt`'s deviation."""
    rng = np.random.default_rng(seed)
    who = np.repeat(np.arange(participants), trials)
    table = pd.DataFrame(
        {
            "participant": [f"S{number + 1}" for number in who],
            "sat": rng.choice(["accuracy", "speed"], len(who)),
            "contrast": rng.choice([0.05, 0.1, 0.2], len(who)),
            "stimulus": rng.choice(["left", "right"], len(who)),
            "mt": rng.uniform(0.06, 0.18, len(who)),
        }
    )
    truth = {
        "v": 0.5 + 10 * table.contrast + rng.normal(0, 0.3, participants)[who],
        "a": np.where(table.sat == "speed", 1.0, 1.4) + rng.normal(0, 0.08, participants)[who],
        "z": 0.58,
        "t": 0.3 + 0.5 * (table.mt - 0.12) + rng.normal(0, 0.02, participants)[who],
    }
    table = simulate_trials(table.assign(**truth), rng).drop(columns=list(truth))
    return load_trials(table.assign(pmt=table.rt - table.mt))


def exact_sampler(layout, likelihood, trials, outcome="rt"):
    """On the trials themselves, and not condensed ones."""
    return approximate(layout, likelihood, trials, outcome).sampler(likelihood)


def evaluator(sampler):
    """From coordinates to the log density, its gradient and the unknowns."""
    if sampler.name == "nuts":
        return lambda x: (*sampler.logp_and_gradient(x), sampler.expand(x))
    return lambda x: attrgetter("logp", "gradient", "values")(sampler.posterior.at(x))


def assert_participants_are_separate(posterior, size):
    """Each one's part changes as the whole density does when only their coordinates move."""
    rng, first = np.random.default_rng(1), size - len(posterior.owner)
    x, new = rng.standard_normal(size), rng.standard_normal(len(posterior.owner))
    whole = posterior.at(x)
    before, after = (posterior.own_at(whole, own) for own in (x[first:], new))
    np.testing.assert_allclose(before.gradient, whole.gradient[first:], atol=1e-8)
    for participant, change in enumerate(after.logp - before.logp):
        joined = posterior.joined(whole, before, after, np.arange(len(after.logp)) == participant)
        fresh = posterior.at(joined.position)
        np.testing.assert_allclose([fresh.logp, joined.logp], whole.logp + change)
        np.testing.assert_allclose(joined.gradient, fresh.gradient, atol=1e-7)


def assert_keeps_posterior(sampler, layout, likelihood):
    """Its density is the posterior's times its map's Jacobian, and has the stated gradient."""
    prior, at = PriorDensity(layout), evaluator(sampler)
    if sampler.name != "nuts":
        assert_participants_are_separate(sampler.posterior, layout.size)
    constants = []
    for x in np.random.default_rng(0).standard_normal((3, layout.size)):
        logp, gradient, unknowns = at(x)
        above, below = ([at(x + d) for d in side * np.eye(len(x))] for side in (1e-6, -1e-6))
        slopes, jacobian = (
            np.array([high[k] - low[k] for high, low in zip(above, below, strict=True)]) / 2e-6
            for k in (0, 2)
        )
        np.testing.assert_allclose(gradient, slopes, atol=1e-4, rtol=1e-5)
        exact = prior(unknowns)[0] + likelihood(unknowns)[0]
        constants.append(logp - exact - np.linalg.slogdet(jacobian)[1])
    assert np.ptp(constants) < 1e-4, constants
