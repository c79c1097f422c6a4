"""Effects of fits whose coefficients are known, against what algebra gives."""

import itertools

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import emgdecomp
from emgdecomp.cli import show
from emgdecomp.inference.formulas.design import build_designs
from emgdecomp.inference.model_files import parse_model
from emgdecomp.inference.result import FitData
from emgdecomp.posterior import tables
from emgdecomp.posterior.contrasts import effect_draws

AGES = {"control": [19, 20, 23, 25, 27, 28, 28, 20], "patient": [21, 21, 22, 26, 29, 30, 30, 22]}
PEOPLE = pd.DataFrame(
    [(f"{group}{i}", group, age) for group, own in AGES.items() for i, age in enumerate(own)],
    columns=["participant", "group", "age"],
)


def crossed(**levels):
    table = pd.DataFrame(itertools.product(*levels.values()), columns=[*levels])
    return table.assign(participant="1")


def known_fit(formula, trials, coefficients, link="identity", coding=None):
    model = parse_model({"kind": "lmm", "formulas": {"mean": formula}, "coding": coding or {}})
    terms = build_designs({"mean": formula}, model.coding, trials)["mean"].population.terms
    values = [coefficients.pop(term, 0) for term in terms]
    assert not coefficients
    noise = np.random.default_rng(0).normal(0, 1e-9, (2, 50, len(terms)))
    draws = xr.Dataset({"mean": (("chain", "draw", "mean_term"), values + noise)})
    data = xr.DataTree.from_dict({"posterior": draws.assign_coords(mean_term=terms)})
    info = {"converged": True, "reliable": False, "links": {"mean": link}}
    return FitData(model, "rt", trials, data, info)


def effects(*arguments, **options):
    table = tables.effects(known_fit(*arguments, **options))
    assert table.converged.all()
    assert not table.reliable.any()
    return table.set_index(["effect", "comparison", "within"])["mean"].sort_index()


@pytest.mark.parametrize("age", ["center(age)", "scale(age)", "age", "I(age - 20)"])
def test_groups_that_share_no_age_are_compared_at_the_mean_age(age):
    at_mean = {"age": 24.4375, "I(age - 20)": 4.4375}.get(age, 0)
    unit = PEOPLE.age.std(ddof=0) if age == "scale(age)" else 1
    name = age.replace("20", "20.0")
    truth = {"Intercept": 0.4, "group[patient]": 0.05, name: 0.002, f"group[patient]:{name}": 0.01}
    found = effects(f"group * {age}", PEOPLE, truth)
    assert found["group", "patient - control", ""] == pytest.approx(0.05 + 0.01 * at_mean, 1e-5)
    assert found["age", "per unit"].to_dict() == pytest.approx(
        {"": 0.007 / unit, "group=control": 0.002 / unit, "group=patient": 0.012 / unit}, 1e-5
    )
    assert found["group:age", "(patient - control) x (per unit)", ""] == pytest.approx(0.01 / unit)
    assert len(found) == 8


def test_slopes_are_derivatives_on_the_natural_scale():
    trials = crossed(x=[1, 2, 6], w=[1, 3])
    truth = {"Intercept": -1, "log(x)": 0.5, "center(w)": 0.2, "log(x):center(w)": 0.1}
    found = effects("log(x) * center(w)", trials, truth, "log").droplevel([1, 2])
    value, by_w = np.exp(-1) * 3**0.5, 0.2 + 0.1 * np.log(3)
    expected = {"x": value * 0.5 / 3, "w": value * by_w, "x:w": value * (by_w * 0.5 + 0.1) / 3}
    assert found.to_dict() == pytest.approx({"(mean)": value, **expected}, 1e-4)


def test_a_curve_has_its_bend_among_the_effects():
    trials = crossed(x=[1, 2, 6])
    found = effects("x + I(x^2)", trials, {"x": 2, "I(x ** 2.0)": 0.5}).droplevel([1, 2])
    assert found.to_dict() == pytest.approx({"(mean)": 10.5, "x": 5, "x:x": 1}, 1e-5)
    found = effects("I(center(x)^2)", trials, {"I(center(x) ** 2.0)": 0.5}).droplevel([1, 2])
    assert found.to_dict() == pytest.approx({"(mean)": 0, "x:x": 1}, abs=1e-5)
    coding = {"x": {"1": -1, "2": 0, "6": 1}}
    found = effects("I(x^2)", trials, {"I(x ** 2.0)": 0.5}, coding=coding)
    assert found["x", "2 - 1", ""] == pytest.approx(-0.5)


def test_a_cell_without_trials_counts_where_the_formula_implies_its_value():
    trials = crossed(a="xy", dose=[0, 1, 2]).query("not (a == 'y' and dose == 2)")
    found = effects("a * dose", trials, {"a[y]": 1, "a[y]:dose": 3})
    assert found["a", "y - x", ""] == pytest.approx(1 + 3 * 1)
    assert found["dose", "2 - 0", ""] == pytest.approx(3)


def test_an_average_that_lacks_a_cell_is_empty_and_its_part_is_named():
    trials = crossed(a="xy", b="pqr").query("not (a == 'y' and b == 'r')")
    truth = {"a[y]:b[p]": 1, "a[y]:b[q]": 3, "a[x]:b[r]": 50}
    found = effects("0 + a:b", trials, dict(truth))
    expected = {"": np.nan, "only b=p or q": 2, "b=p": 1, "b=q": 3, "b=r": np.nan}
    assert found["a", "y - x"].to_dict() == pytest.approx(expected, nan_ok=True)
    assert found["(mean)", "", "only 5 of the 6 combinations of a and b"] == pytest.approx(54 / 5)
    assert np.isnan(found["a:b", "(y - x) x (r - p)", ""])
    assert np.isfinite(effect_draws(known_fit("0 + a:b", trials, truth))[1]).all()


def test_a_missing_cell_spares_the_effects_that_do_not_depend_on_it():
    trials = crossed(a="xy", b="pq", age=[20, 30]).query("not (a == 'y' and b == 'q')")
    found = effects("0 + a:b + center(age)", trials, {"center(age)": 0.1})
    assert found["age", "per unit"].to_dict() == pytest.approx({"": 0.1})
    found = effects("0 + a:b + center(age)", trials, {"center(age)": 0.1}, "log")
    assert np.isnan(found["age", "per unit", ""])


def test_an_interaction_of_four_factors_is_listed():
    trials = crossed(a="xy", b="xy", c="xy", d="xy")
    found = effects("a*b*c*d", trials, {"a[y]:b[y]:c[y]:d[y]": 2})
    assert found["a:b:c:d"].tolist() == pytest.approx([2])


def test_a_fit_finds_no_group_effect_where_only_the_slopes_differ(tmp_path, capsys):
    rng = np.random.default_rng(1)
    slope = 0.03 * (PEOPLE.group == "patient")
    level = np.log(0.4) + slope * (PEOPLE.age - 24.5) + rng.normal(0, 0.01, len(PEOPLE))
    trials = PEOPLE.loc[PEOPLE.index.repeat(100)].assign(correct=1)
    trials["rt"] = np.exp(level[trials.index] + rng.normal(0, 0.1, len(trials)))
    trials.to_csv(tmp_path / "trials.csv", index=False)
    formula = "1 + group * center(age) + (1 | participant)"
    model = tmp_path / "model.toml"
    model.write_text(f'kind = "lmm"\n[formulas]\nmean = "{formula}"', encoding="utf-8")
    emgdecomp.fit(tmp_path / "trials.csv", model, out=tmp_path / "fit", jobs=1)
    found = pd.read_csv(tmp_path / "fit/effects.csv").fillna({"within": ""})
    found = found.set_index(["effect", "within"])["mean"]
    assert found["group", ""] == pytest.approx(0, abs=0.008)
    assert found["age", "group=patient"] == pytest.approx(0.03 * 0.4, abs=0.002)
    show.fit(tmp_path / "fit")
    (line,) = (x for x in capsys.readouterr().out.splitlines() if "group:age" in x)
    assert f"{1000 * found['group:age', '']:.4g} [" in line
