"""`Model.to_pymc` is the model that `fit` samples."""

import subprocess
import sys

import arviz as az
import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from pytensor.graph import graph_replace
from scipy import stats

import emgdecomp
from emgdecomp.inference.formulas.priors import Prior
from emgdecomp.inference.regression.layout import lay_out
from emgdecomp.inference.regression.likelihood import Likelihood
from emgdecomp.inference.regression.prior_density import PriorDensity
from emgdecomp.inference.regression.start import rough_unknowns
from tests.inference.studies import simulated_study

TRIALS = simulated_study(participants=3, trials=80)
TRIALS = TRIALS.assign(excluded=np.where(TRIALS.rt.between(0.37, 1.3), "", "trimmed"))
UNCOMPILED = {"mode": "FAST_COMPILE"}
MODELS = {
    "windows, contaminants and a covariate": {
        "kind": "ddm",
        "formulas": {
            "v": "1 + contrast + (1 | participant)",
            "a": "1 + sat",
            "z": "1",
            "t": "1 + mt + (1 | participant)",
            "st": "1",
        },
        "priors": {"a": {"slopes": "StudentT(nu=3, mu=0, sigma=0.5)"}},
    },
    "the plain likelihood": {
        "kind": "ddm",
        "formulas": {"v": "1", "a": "0 + sat", "t": "1"},
        "truncation": False,
        "outliers": 0.0,
    },
    "a further column": {
        "kind": "dual-threshold",
        "formulas": dict.fromkeys(["v", "a", "t", "m", "t_motor"], "1"),
    },
    "correlated effects": {
        "kind": "lmm",
        "formulas": {"mean": "1 + sat + (1 + sat + contrast | participant)"},
    },
    "accuracy": {"kind": "glmm", "formulas": {"mean": "1 + sat + (1 | participant)"}},
}


class Ours:
    def __init__(self, model):
        prepared = model._prepared
        self.layout = lay_out(prepared.model, prepared.designs)
        parts = prepared.model, self.layout, prepared.trials, prepared.outcome
        self.likelihood, self.prior = Likelihood(*parts), PriorDensity(self.layout)
        self.start = rough_unknowns(*parts)

    def __call__(self, unknowns):
        return [a + b for a, b in zip(self.prior(unknowns), self.likelihood(unknowns), strict=True)]

    def near_start(self, seed, shift=0.6):
        rng, unknowns = np.random.default_rng(seed), self.start.copy()
        unknowns += rng.normal(0, 0.004 + 0.05 * abs(unknowns))
        for name in {"t", "t_by_participant"} & set(self.layout.positions):
            unknowns[self.layout.positions[name]] *= shift
        return unknowns

    def positions(self, variable, model):
        """Of a free variable of the PyMC model, among the unknowns."""
        name = variable.name.removeprefix("partial_").removesuffix("_standard")
        if name in self.layout.positions:
            return self.layout.positions[name]
        whole = name.rpartition("_")[0]
        terms = [model.coords[f"{whole}_term"].index(x) for x in model.coords[f"{name}_term"]]
        return self.layout.positions[whole][terms]


def natural_density(model):
    """From the values of its free variables to its log density, and the gradients by them."""
    values = [variable.type() for variable in model.free_RVs]
    given = dict(zip(model.free_RVs, values, strict=True))
    seen = {variable: model.rvs_to_values[variable] for variable in model.observed_RVs}
    terms = [*pm.logprob.conditional_logp(given | seen).values()]
    terms += pm.logprob.utils.replace_rvs_by_values(model.potentials, rvs_to_values=given)
    logp = sum(term.sum() for term in terms)
    return pm.compile(values, [logp, *pt.grad(logp, values)], **UNCOMPILED)


@pytest.mark.parametrize("name", MODELS)
def test_the_log_densities_and_their_gradients_are_equal(name):
    model = emgdecomp.Model(MODELS[name], TRIALS)
    ours, theirs = Ours(model), model.to_pymc(centred=True)
    density = natural_density(theirs)
    places = [ours.positions(variable, theirs) for variable in theirs.free_RVs]
    assert sum(at.size for at in places) == ours.layout.size
    # With the shortest shift, the prior that keeps it above 0 counts too.
    for seed, shift in enumerate([0.6, 0.4, 0.1]):
        unknowns = ours.near_start(seed, shift)
        logp, gradient = ours(unknowns)
        found, *slopes = density(*(unknowns[at] for at in places))
        assert np.isfinite(logp) and found == pytest.approx(logp, rel=1e-8)
        for at, own in zip(places, slopes, strict=True):
            np.testing.assert_allclose(own, gradient[at], rtol=1e-6, atol=1e-6)


def test_effects_in_units_of_their_spread_differ_only_by_the_jacobian():
    model = emgdecomp.Model(MODELS["correlated effects"], TRIALS)
    ours, theirs = Ours(model), model.to_pymc()
    unknowns, layout = ours.near_start(0), ours.layout
    factor = layout.covariance.factor(unknowns[layout.covariance.positions])
    standard, at = unknowns.copy(), layout.positions["mean_by_participant"]
    standard[at] = np.linalg.solve(factor, unknowns[at].T).T
    values = [standard[ours.positions(variable, theirs)] for variable in theirs.free_RVs]
    expected = ours(unknowns)[0] + len(at) * np.log(factor.diagonal()).sum()
    assert natural_density(theirs)(*values)[0] == pytest.approx(expected, rel=1e-8)
    reported = theirs["correlation"].eval(
        {"partial_correlation": unknowns[layout.positions["correlation"]]}, **UNCOMPILED
    )
    assert reported == pytest.approx(layout.as_reported(unknowns)[layout.positions["correlation"]])


def test_a_term_of_ones_own_gives_the_likelihood_of_the_same_term_in_a_formula():
    def by_sat(rows):
        return pm.Normal("own", 0, 1) * (rows.sat == "speed").to_numpy(float)

    formulas = {"v": "1", "a": "1 + sat", "t": "1"}
    priors = {"a": {"slopes": "Normal(0, 1)"}}
    ours = Ours(emgdecomp.Model({"kind": "ddm", "formulas": formulas, "priors": priors}, TRIALS))
    plain = emgdecomp.Model({"kind": "ddm", "formulas": formulas | {"a": "1"}}, TRIALS)
    theirs = plain.to_pymc({"a": by_sat}, columns=["sat"])
    unknowns, at = ours.near_start(0), ours.layout.positions
    at = at | {"a": at["a"][:1], "own": at["a"][1]}
    found = natural_density(theirs)(*(unknowns[at[x.name]] for x in theirs.free_RVs))[0]
    assert found == pytest.approx(ours(unknowns)[0], rel=1e-8)
    with pytest.raises(emgdecomp.InputError, match="name any others in `columns`"):
        plain.to_pymc({"a": lambda rows: rows["sat"]})
    with pytest.raises(emgdecomp.InputError, match="'z', which has no formula"):
        plain.to_pymc({"z": by_sat})


def test_pymcs_sampler_agrees_with_ours():
    trials = simulated_study(participants=1, trials=150)
    model = emgdecomp.Model({"kind": "ddm", "formulas": {"v": "1", "a": "1", "t": "1"}}, trials)
    ours = model.fit(jobs=1).data
    settings = {"tune": 300, "chains": 2, "cores": 1, "random_seed": 0, "progressbar": False}
    theirs = pm.sample(500, model=model.to_pymc(), nuts_sampler="nutpie", **settings)
    one, other = (
        az.summary(x, ["v", "a", "t", "outliers"], round_to="none") for x in (ours, theirs)
    )
    assert other.ess_bulk.min() > 100
    for column in "mean", "sd":
        error = np.hypot(one[f"mcse_{column}"], other[f"mcse_{column}"])
        assert ((one[column] - other[column]).abs() < 4 * error).all()


def test_simulated_trials_follow_the_parameters():
    theirs = emgdecomp.Model(MODELS["the plain likelihood"], TRIALS).to_pymc()
    values = {theirs["v"]: [1.0], theirs["a"]: [1.5, 1.5], theirs["t"]: [0.3]}
    known = {x: pt.as_tensor(np.array(value)) for x, value in values.items()}
    trials = graph_replace(theirs["rt"], known, strict=False)
    drawn = pm.draw(trials, 60, random_seed=0, **UNCOMPILED)
    assert not np.array_equal(drawn[0], drawn[1])
    # The closed forms of accuracy and mean time for a start in the middle.
    assert (drawn > 0).mean() == pytest.approx(1 / (1 + np.exp(-1.5)), abs=0.012)
    assert abs(drawn).mean() == pytest.approx(0.3 + 0.75 * np.tanh(0.75), abs=0.012)


def test_dstarm_has_no_pymc_model():
    model = {"kind": "dstarm", "formulas": {"v": "0 + sat", "a": "1"}}
    with pytest.raises(emgdecomp.InputError, match="no PyMC model"):
        emgdecomp.Model(model, TRIALS).to_pymc()


@pytest.mark.parametrize(
    ("text", "law"),
    [
        ("StudentT(nu=3, mu=0, sigma=0.5)", stats.t(3, 0, 0.5)),
        ("TruncatedNormal(mu=0.3, sigma=0.1, lower=0)", stats.truncnorm(-3, np.inf, 0.3, 0.1)),
        ("LogNormal(-1, 0.5)", stats.lognorm(0.5, scale=np.exp(-1))),
        ("Exponential(lam=2)", stats.expon(scale=0.5)),
        ("Gamma(alpha=2, beta=3)", stats.gamma(2, scale=1 / 3)),
        ("Gamma(0.4, sigma=0.2)", stats.gamma(4, scale=0.1)),
        ("Normal(sigma=2, mu=-1)", stats.norm(-1, 2)),
        ("Normal(mu=0, tau=4)", stats.norm(0, 0.5)),
    ],
)
def test_priors_in_pymcs_notation_are_the_distributions_that_they_name(text, law):
    prior = Prior.parse(text)
    assert str(prior) == text and prior.support == pytest.approx(law.support())
    assert stats.kstest(prior.draw(3000, np.random.default_rng(0)), law.cdf).pvalue > 0.01
    variable = getattr(pm, prior.family).dist(**prior.arguments)
    assert pm.logp(variable, 0.4).eval(**UNCOMPILED) == pytest.approx(law.logpdf(0.4), abs=1e-5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("StudentT(nu=-1, mu=0, sigma=1)", "not a proper prior"),
        ("StudentT(nu=3, mean=0)", "from among nu, mu"),
        ("Exponential(1, shape=3)", "from among lam"),
        ("Gamma(2, beta=3)", "name every argument"),
        ("Normal(0, print(1))", "plain numbers"),
        ("pm.Normal(0, 1)", "not a prior"),
        ("Studentt(3)", "Did you mean 'StudentT'"),
        ("TruncatedNormal(mu=0, sigma=1, upper=0)", "Add a far lower one"),
    ],
)
def test_a_bad_prior_is_refused_with_its_remedy(text, message):
    with pytest.raises(ValueError, match=message):
        Prior.parse(text)


def test_the_default_path_never_imports_pymc():
    script = (
        "import sys, emgdecomp\n"
        "model = {'kind': 'lmm', 'formulas': {'mean': '1'}, 'sigma': 'Gamma(alpha=2, beta=3)'}\n"
        "emgdecomp.fit(emgdecomp.simulate(participants=1, trials=60).trials, model, jobs=1)\n"
        "sys.exit(bool({'pymc', 'pytensor'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", script], timeout=300).returncode == 0
