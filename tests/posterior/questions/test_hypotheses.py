"""Hypotheses, against closed forms and against the fit's own tables."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import emgdecomp
from emgdecomp.errors import InputError
from emgdecomp.inference.formulas.priors import Prior
from emgdecomp.posterior.questions.expression import Cell, Coefficient, parse_expression
from emgdecomp.posterior.questions.savage_dickey import bayes_factor
from tests.posterior.questions.exact import two_conditions

TRIALS = pd.DataFrame(
    {"sat": np.tile(["accuracy", "speed"], 300), "load": np.tile(["high", "low", "mid"], 200)}
).assign(participant="1", correct=True, age=np.random.default_rng(0).uniform(20, 60, 600))
TRIALS["rt"] = np.random.default_rng(1).lognormal(-0.7 - 0.2 * (TRIALS.sat == "speed"), 0.3)
MODEL = {"kind": "lmm", "formulas": {"mean": "1 + sat * load + center(age)"}}


@pytest.fixture(scope="module")
def fit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fit")
    emgdecomp.fit(TRIALS, MODEL | {"reference": {"load": "Mid"}}, folder, jobs=1)
    return emgdecomp.read_fit(folder)


def ask(fit, *arguments):
    return fit.hypothesis(*arguments).iloc[0]


@pytest.mark.parametrize("z", [0, 1.5])
def test_bayes_factors_agree_with_the_ratio_of_evidences(z):
    fit, exact = two_conditions(z)
    for relation, expected in exact.items():
        found = ask(fit, f"mean[load=two] {relation} mean[load=one]")
        assert found.bayes_factor_error < 0.08
        assert found.bayes_factor == pytest.approx(expected, rel=3 * found.bayes_factor_error)
        assert found.prior.startswith("Normal(0, 0.2), from mean: load[two] ~ Normal(0, 0.2)")
        assert found.prior.endswith("on the log scale")


@pytest.mark.parametrize("successes", [12, 20, 26])
def test_a_skewed_posterior_under_a_prior_that_is_not_normal(successes):
    """A binomial rate, tested against 0.4."""
    draws = np.random.default_rng(0).beta(2 + successes, 5 + 50 - successes, (4, 5000))
    found = bayes_factor(draws - 0.4, {"rate": (1.0, Prior.parse("Beta(2, 5)"))}, -0.4)
    exact = stats.betabinom.pmf(successes, 50, 2, 5) / stats.binom.pmf(successes, 50, 0.4)
    assert found.value == pytest.approx(exact, rel=0.1)


@pytest.mark.parametrize("tail", [stats.norm(), stats.t(6)])
@pytest.mark.parametrize("distance", [3.5, 5, 10])
def test_far_in_a_tail_it_is_a_bound_and_holds(tail, distance):
    mean = tail.isf(stats.norm.sf(min(distance, 5))) + (distance == 10) * 5
    draws = mean + tail.rvs((4, 700), random_state=1)
    found = bayes_factor(draws, {"x": (1.0, Prior.parse("Normal(0, 10)"))}, 0.0)
    assert found.is_lower_bound
    assert 3 < found.value < stats.norm.pdf(0, 0, 10) / tail.pdf(mean)


def test_contrasts_equal_the_rows_of_the_fits_tables(fit):
    effects = fit.effects.set_index(["effect", "comparison", "within"]).sort_index()
    for text, key in {
        "mean[sat=speed] - mean[sat=accuracy]": ("sat", "speed - accuracy", ""),
        "mean[load=low, sat=speed] > mean[sat=speed, load=mid]": ("load", "low - mid", "sat=speed"),
        "mean": ("(mean)", "", ""),
    }.items():
        columns = ["mean", "hdi_low", "hdi_high", "p_sign"]
        assert ask(fit, text)[columns].tolist() == pytest.approx(effects.loc[key, columns].tolist())
    coefficients = fit.coefficients.set_index("term")["mean"]
    assert ask(fit, "10 * coef(mean, center(age))")["mean"] == pytest.approx(
        10 * coefficients["center(age)"]
    )
    assert ask(fit, "mean[age=50] = mean[age=40]").bayes_factor == pytest.approx(
        ask(fit, "coef(mean, center(age))").bayes_factor
    )


def test_the_shares_of_a_sign_and_of_a_region(fit):
    found = ask(fit, "coef(mean, sat[speed]) < -0.2", (-0.01, 0.05))
    normal = stats.norm(found["mean"], found.sd)
    assert found.p_true == pytest.approx(normal.cdf(0), abs=0.03)
    assert found.in_rope == pytest.approx(normal.cdf(0.05) - normal.cdf(-0.01), abs=0.03)
    assert (found.unit, ask(fit, "mean = 0.45", 0.01).unit) == ("", "s")


def test_there_is_no_bayes_factor_without_a_null_on_the_link(fit):
    for text in ("mean[sat=speed] - mean[sat=accuracy] = -0.05", "mean = 0"):
        found = ask(fit, text)
        assert np.isnan(found.bayes_factor)
        assert "log link" in found.note
    edge = bayes_factor(np.ones((2, 9)), {"x": (1.0, Prior.parse("HalfNormal(1)"))}, 0.0)
    assert np.isnan(edge.value)
    assert "edge" in edge.note


def test_the_reference_level_is_the_intercept(fit):
    coefficients = fit.coefficients.set_index("term")["mean"]
    assert {"load[high]", "load[low]"} < set(coefficients.index)
    logs = np.log(TRIALS.rt[(TRIALS.load == "mid") & (TRIALS.sat == "accuracy")])
    assert coefficients["Intercept"] == pytest.approx(logs.mean(), abs=0.006)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"reference": {"load": "middle"}}, "no level 'middle'. Did you mean 'mid'"),
        ({"reference": {"lod": "mid"}}, "no factor of the formulas. Did you mean 'load'"),
        (
            {"reference": {"sat": "speed"}, "coding": {"sat": {"accuracy": 0, "speed": 1}}},
            "enters the formulas as numbers",
        ),
    ],
)
def test_a_reference_that_cannot_be_honoured_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        emgdecomp.fit(TRIALS, MODEL | keys, jobs=1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("__import__('os').getcwd()", "was expected at"),
        ("mean.real", "was expected at '.real'"),
        ("mean[sat=speed] / mean[sat=accuracy]", "only by a number"),
        ("mean / 0", "divides by 0"),
        ("1e999 * mean", "too large"),
        ("(" * 100 + "mean" + ")" * 100, "nest"),
        ("mean - mean", "cancel"),
        ("0 < mean < 1", "a single"),
        ("maen", "Did you mean 'mean'"),
        ("mean[sat=sped]", "Did you mean 'speed'"),
        ("mean[force=high]", "does not depend on 'force'"),
        ("mean[age=old]", "give it a number"),
        ("coef(mean, sat)", r"no coefficient 'sat'. Choose from: Intercept, sat\[speed\]"),
        ("2 * mean - mean[sat=speed] - mean[sat=accuracy]", "formulas fix its value"),
    ],
)
def test_what_is_refused(fit, text, message):
    with pytest.raises(InputError, match=message):
        fit.hypothesis(text)


def test_arithmetic_and_awkward_names():
    parsed = parse_expression("-(x[a='1,]'] + 3 * x[b=very hard]) / 2 > coef(y, C(a)[1]:b) - 1")
    assert (parsed.relation, parsed.sum.constant) == (">", 1)
    assert parsed.sum.weights == {
        Cell("x", (("a", "1,]"),)): -0.5,
        Cell("x", (("b", "very hard"),)): -1.5,
        Coefficient("y", "C(a)[1]:b"): -1,
    }


@given(st.lists(st.sampled_from([*"x[]=,()+-*/<'1. ", "coef(", "x[a=b]"])).map("".join))
def test_any_text_is_read_or_refused_with_a_reason(text):
    try:
        assert parse_expression(text).sum.weights
    except InputError as error:
        assert str(error).endswith(".")
