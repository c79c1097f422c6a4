import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from emgdecomp.errors import InputError
from emgdecomp.inference.fitting import check
from emgdecomp.inference.formulas.design import build_designs
from emgdecomp.inference.formulas.priors import Prior
from emgdecomp.inference.model_files import load_model, load_models, parse_model
from emgdecomp.inference.regression.layout import lay_out
from tests.inference.studies import simulated_study

TRIALS = simulated_study(3, 60)


def model(formulas=None, **keys):
    return parse_model(
        {"kind": "ddm", "formulas": dict.fromkeys("vat", "1") | (formulas or {}), **keys}
    )


def design(formula, trials=TRIALS, **coding):
    return build_designs({"v": formula}, coding, trials)["v"]


def test_a_coded_factor_is_a_number_alone_and_levels_inside_c():
    coding = {"sat": {"Speed": -0.5, "accuracy": 0.5}, "contrast": {"0.05": 0, "0.10": 1, ".2": 2}}
    found = design("1 + sat * contrast + (0 + C(sat) | participant)", **coding)
    sat = np.where(TRIALS.sat == "speed", -0.5, 0.5)
    contrast = TRIALS.contrast.map({"0.05": 0, "0.1": 1, "0.2": 2})
    assert found.population.terms == ["Intercept", "sat", "contrast", "sat:contrast"]
    np.testing.assert_array_equal(
        found.population.values.T, [sat * 0 + 1, sat, contrast, sat * contrast]
    )
    assert found.groups[0].matrix.terms == ["C(sat)[speed]", "C(sat)[accuracy]"]


def test_numeric_levels_are_ordered_by_number_and_empty_cells_have_no_term():
    trials = TRIALS.assign(contrast=TRIALS.contrast.map({"0.05": "5", "0.1": "10", "0.2": "20"}))
    trials = trials[(trials.sat != "speed") | (trials.contrast != "10")]
    terms = design("0 + sat:C(contrast)", trials).population.terms
    assert [term.split(")")[1] for term in terms] == ["[5]", "[10]", "[20]", "[5]", "[20]"]


def test_a_factor_cannot_take_the_name_of_a_result_column():
    with pytest.raises(InputError, match="their own 'time'"):
        design("1 + time", TRIALS.assign(time=TRIALS.sat))


def test_one_participant_has_no_participant_terms():
    assert design("1 + (1 | participant)", TRIALS[TRIALS.participant == "S1"]).groups == []


@pytest.mark.parametrize(
    "formula",
    [
        "open('{}', 'w')",
        "I(open('{}', 'w'))",
        "C(sat, open('{}', 'w'))",
        "{{open('{}', 'w')}}",
        "1 + (1 | open('{}', 'w'))",
    ],
)
def test_formulas_run_no_code(formula, tmp_path):
    with pytest.raises(InputError):
        check(TRIALS, model({"v": formula.format(tmp_path / "made")}))
    assert not any(tmp_path.iterdir())


@given(st.lists(st.sampled_from([*"01+-*:|()", "**", "sat", "mt", "C(", "log(", "participant"])))
def test_any_formula_gives_a_design_or_a_message(tokens):
    try:
        assert np.isfinite(design(" ".join(tokens)).population.values).all()
    except InputError as error:
        assert "The formula v" in str(error)


@pytest.mark.parametrize(
    ("formulas", "keys", "message"),
    [
        ({"v": "1 + contrst"}, {}, "'contrst'.*Did you mean 'contrast'"),
        ({"v": "1 + sat + C(sat)"}, {}, r"'C\(sat\)\[speed\]' is collinear"),
        ({"v": "1 + sat contrast"}, {}, "operator missing"),
        ({"v": "v ~ 1"}, {}, "only what follows"),
        ({"v": "1 + log(mt - 0.1)"}, {}, "not a number in every trial"),
        ({"v": "1 + I(mt * 9**9**9**9)"}, {}, "The formula v"),
        ({"t": "1 + rt"}, {}, "names the outcome"),
        ({"v": "0 + C(mt):C(pmt)"}, {}, "the limit is 500"),
        ({"z": 1}, {}, "fixes z at 1"),
        ({"t": 0.6}, {"outliers": 0}, "t is fixed at 0.6"),
        ({"ter": "1"}, {}, "unknown key 'ter'"),
        ({}, {"outlier": 0}, "Did you mean 'outliers'"),
        ({}, {"version": 2}, "version"),
        ({"a": "sat"}, {"coding": {"sat": {"speed": 1}}}, "no number for level 'accuracy'"),
        ({}, {"coding": {"sta": {"speed": 1}}}, "names 'sta'"),
        ({}, {"priors": {"v": {"intercept": "Normal(0, -1)"}}}, "not a proper prior"),
        ({}, {"priors": {"v": {"slopes": "Normal(0, 1)"}}}, "the formula has none"),
        ({}, {"priors": {"sv": {"intercept": "HalfNormal(1)"}}}, "has no formula"),
        ({"sv": "1"}, {"priors": {"sv": {"intercept": "Normal(1, 1)"}}}, "cannot take"),
    ],
)
def test_a_bad_model_is_refused_before_sampling(formulas, keys, message):
    with pytest.raises(InputError, match=message):
        check(TRIALS, model(formulas, **keys))


def test_the_users_priors_replace_only_what_they_name():
    priors = {
        "a": {
            "slopes": "Normal(0, 0.1)",
            "spread": "Gamma(0.2, 0.1)",
            "terms": {"contrast": "Uniform(-1, 1)"},
        }
    }
    given = model({"a": "1 + sat + contrast + (1 | participant)"}, priors=priors)
    layout = lay_out(given, build_designs(given.free_formulas(), {}, TRIALS))
    found = dict(zip(layout.names, map(str, layout.priors), strict=True))
    assert found["a: sat[speed]"] == "Normal(0, 0.1)"
    assert found["a: contrast"] == "Uniform(-1, 1)"
    assert found["a: sd(Intercept | participant)"] == "Gamma(0.2, 0.1)"
    assert found["t: Intercept"] == "Gamma(0.4, 0.2)"


@pytest.mark.parametrize(
    ("text", "law"),
    [
        ("Normal(2, 3)", stats.norm(2, 3)),
        ("HalfNormal(2)", stats.halfnorm(scale=2)),
        ("Gamma(0.4, 0.2)", stats.gamma(4, scale=0.1)),
        ("Beta(1, 3)", stats.beta(1, 3)),
        ("Uniform(-1, 2)", stats.uniform(-1, 3)),
    ],
)
def test_priors_are_the_distributions_that_they_name(text, law):
    prior = Prior.parse(text)
    assert prior.moments == pytest.approx((law.mean(), law.std()))
    assert prior.support == law.support()
    assert stats.kstest(prior.draw(5000, np.random.default_rng(0)), law.cdf).pvalue > 0.01


def test_the_shipped_set_is_numbered_as_table_b1():
    def depends(name, parameter):
        formula = models[name].formulas[parameter]
        return "".join(f[0].upper() for f in ("contrast", "sat", "force") if f in formula)

    models = load_models("weindel-selection")
    published = {
        "M1": ["S", "C", ""],
        "M7": ["SF", "CF", ""],
        "M10": ["S", "CS", "F"],
        "M13": ["SF", "C", "F"],
        "M16": ["SF", "CSF", "F"],
    }
    assert len(models) == 16
    assert {name: [depends(name, p) for p in "avz"] for name in published} == published
    assert load_model("weindel-selection:M13") == models["M13"]
    with pytest.raises(InputError, match="a set of 16 models"):
        load_model("weindel-selection")
