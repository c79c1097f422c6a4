"""Formulas against lme4, and the designs of fits that an earlier version stored."""

import itertools
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from emgdecomp.errors import InputError
from emgdecomp.inference.formulas.design import build_designs
from emgdecomp.inference.formulas.stored_designs import stored_designs

LEVELS = {"participant": ["s1", "s2", "s3", "s4", "s5"], "a": "xy", "b": "pqr", "c": "uw"}
TRIALS = pd.DataFrame([*itertools.product(*LEVELS.values())] * 2, columns=[*LEVELS])
TRIALS[["x", "w", "y"]] = np.random.default_rng(0).uniform(1, 4, (len(TRIALS), 3)).round(3)


def design(formula, trials=TRIALS, parameter="mean"):
    return build_designs({parameter: formula}, {}, trials)[parameter]


def random_terms(rng, depth, variables):
    if depth == 0 or rng.random() < 0.2:
        return rng.choice(variables)
    operator = rng.choice(["+", "+", "+", "*", "*", ":", ":", "/", "-", "%in%", "^"])
    left, right = (random_terms(rng, depth - 1, variables) for _ in "lr")
    if operator == "^":
        return f"({left} + {right})^{rng.integers(2, 4)}"
    return rng.choice(["{} {} {}", "({} {} {})"]).format(left, operator, right)


def random_formula(rng):
    numbers = ["x", "center(x)", "log(x)", "I(-x^2)", "I(2^-x^2 * (x - 1))", "sqrt(x + 1)"]
    variables = ["a", rng.choice(["b", "b", "S(b)"]), "c", rng.choice(numbers), "w"]
    ends = ["{}", "{}", "1 + {}", "0 + {}", "{} - 1", "-1 + {}", "{} + 0", "0 + {} + 1"]
    fixed, varying = (rng.choice(ends).format(random_terms(rng, d, variables)) for d in (3, 1))
    grouping = rng.choice(["participant", "participant:c", "participant/c"])
    return f"{fixed} + ({varying} {rng.choice(['|', '|', '||'])} {grouping})"


def span_alike(ours, theirs):
    ranks = {np.linalg.matrix_rank(x, rtol=1e-9) for x in (ours, theirs, np.hstack([ours, theirs]))}
    return ranks == {ours.shape[1]}


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R with lme4")
def test_random_formulas_give_lme4s_design_or_a_refusal(tmp_path, count=150, seed=0):
    if subprocess.run(["Rscript", "-e", "library(lme4)"], capture_output=True).returncode:
        pytest.skip("needs R with lme4")
    rng = np.random.default_rng(seed)
    formulas = [random_formula(rng) for _ in range(count)]
    TRIALS.to_csv(tmp_path / "trials.csv", index=False)
    (tmp_path / "formulas.txt").write_text("\n".join([*formulas, ""]), encoding="utf-8")
    subprocess.run(
        ["Rscript", Path(__file__).with_name("lme4_designs.R")], cwd=tmp_path, check=True
    )
    compared = 0
    for number, formula in enumerate(formulas, 1):
        if not (tmp_path / f"{number}.csv").exists():  # lme4 fails on (a - a || participant)
            continue
        try:
            ours = design(formula)
        except InputError:
            continue
        theirs = pd.read_csv(tmp_path / f"{number}.csv", header=None, index_col=False, dtype=str)
        (_, fixed), *blocks = (
            (int(head.split()[1]), part.iloc[:, 1:].to_numpy(float).T)
            for head, part in theirs.T.groupby(0, sort=False)
        )
        assert span_alike(ours.population.values, fixed), formula
        assert len(ours.groups) == len(blocks), formula
        for group in ours.groups:
            alike = [x for n_levels, x in blocks if n_levels == len(group.levels)]
            assert any(span_alike(group.matrix.values, x) for x in alike), formula
        compared += 1
    assert compared > 0.8 * count


@pytest.mark.parametrize(
    ("formula", "size"),
    [
        *[("0 + a*b", 6), ("a*b - 1", 6), ("0 + a*x", 4), ("0 + a*b*c", 12), ("a*b - a", 6)],
        *[("a/b", 6), ("0 + a/x", 4), ("a*b + b:a", 6), ("a*b - b:a", 4), ("a*b*c - c:b:a", 10)],
        *[("(a+b+c)^2", 10), ("0 + (a+b+c)**2", 10), ("0 + a*S(b)", 6), ("a + a:(b+c)", 8)],
        *[("a:b + a:c", 8), ("x + x:a", 3), ("a:b + a + b", 6), ("a*b*c*x*w", 48)],
    ],
)
def test_a_formula_has_as_many_coefficients_as_in_lme4(formula, size):
    values = design(formula).population.values
    assert values.shape[1] == np.linalg.matrix_rank(values) == size


@pytest.mark.parametrize(
    ("formula", "terms"),
    [
        ("a * x + c", "Intercept|a[y]|x|a[y]:x|c[w]"),
        ("a:c", "Intercept|c[w]|a[y]:c[u]|a[y]:c[w]"),
        ("0 + S(b)", "S(b)[mean]|S(b)[p]|S(b)[q]"),
        ("0 + x + C(a)", "x|C(a)[x]|C(a)[y]"),
        ("{x**2} + log(`w` + .5)", "Intercept|I(x ** 2.0)|log(w + 0.5)"),
    ],
)
def test_coefficients_keep_the_names_that_priors_know_them_by(formula, terms):
    assert design(formula).population.terms == terms.split("|")


def test_arithmetic_has_its_usual_precedence():
    matrix = design("0 + I(-x**2) + I(2^w^2) + I((x - 1) / (w * 2)) + scale(log(x))").population
    x, w = TRIALS.x, TRIALS.w
    expected = [-x * x, 2 ** (w * w), (x - 1) / w / 2, np.log(x) - np.log(x).mean()]
    expected[3] /= np.log(x).std(ddof=0)
    np.testing.assert_allclose(matrix.values.T, expected)
    np.testing.assert_allclose(matrix.at(TRIALS[:3]), matrix.values[:3])
    assert matrix.terms[2] == "I((x - 1.0) / (w * 2.0))"


def test_separate_brackets_are_uncorrelated_in_mixed_models_and_one_set_in_others():
    for formula in ("1 + (x || participant)", "1 + (1 | participant) + (0 + x | participant)"):
        assert [g.matrix.terms for g in design(formula).groups] == [["Intercept"], ["x"]]
        (group,) = design(formula, parameter="v").groups
        assert (group.name, group.matrix.terms) == ("v_by_participant", ["Intercept", "x"])


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("x + x^2", r"write I\(x\^2\)"),
        ("x:y + y:a", "Add 'y'"),
        ("center(a)", "'a' holds text"),
        ("a * (1 | participant)", "can only be added"),
        ("1 + (x | participant) + (w | participant)", "two brackets"),
        ("1 + (a | participant", r"'\)' is missing"),
        ("1 + a +", "ends where a term should be"),
        ("(" * 400 + "a" + ")" * 400, "too many operators"),
        ("-" * 900 + "a", "too many operators"),
    ],
)
def test_what_lme4_would_misread_is_refused(formula, message):
    with pytest.raises(InputError, match=message):
        design(formula)


@pytest.mark.parametrize(
    "formula",
    [
        "*".join(f"I(x+{i})" for i in range(16)),
        f"({'+'.join(f'I(x+{i})' for i in range(60))})^60",
        "*".join(f"f{i}" for i in range(9)),
        f"1 + ({'*'.join(f'f{i}' for i in range(9))} | participant)",
        "C(x):C(w):C(y)",
    ],
)
def test_an_oversize_formula_is_refused_at_once(formula):
    started = time.process_time()
    with pytest.raises(InputError, match="the limit is 500"):
        design(formula, TRIALS.assign(**{f"f{i}": TRIALS.a for i in range(9)}))
    assert time.process_time() - started < 2


def test_a_fit_that_read_its_formula_otherwise_keeps_its_meaning():
    """The names are those under which version 1 stored this formula's draws."""
    formula = "a*c - c:a + I(-x**2) + (1 | participant) + (0 + a | participant)"
    names = {
        "v_term": ["Intercept", "a[y]", "c[w]", "a[y]:c[w]", "I(-x ** 2.0)"],
        "v_by_participant_term": ["Intercept", "a[y]"],
    }
    found = stored_designs({"v": formula}, {}, TRIALS, xr.Dataset(coords=names))["v"]
    a, c = TRIALS.a == "y", TRIALS.c == "w"
    np.testing.assert_allclose(found.population.at(TRIALS).T, [a | ~a, a, c, a & c, TRIALS.x**2])
    assert found.population.terms == names["v_term"]
    np.testing.assert_array_equal(found.groups[0].matrix.values.T, [a | ~a, a])
