"""The conflict model and collapsing boundaries, as families."""

from dataclasses import asdict, replace

import numpy as np
import pandas as pd
import pytest

import emgdecomp
from emgdecomp.errors import InputError
from emgdecomp.inference.fitting import check
from emgdecomp.inference.model_files import load_model, parse_model
from emgdecomp.progress import collecting_notices
from emgdecomp.report.export.references import cited_in
from emgdecomp.simulation.trials import simulate_trials
from emgdecomp.trials.table import load_trials
from emgdecomp.wfpt import moving
from tests.inference.studies import parts
from tests.wfpt.moving_reference import Conflict, simulate_paths

CODES = {"congruent": 1, "neutral": 0, "incongruent": -1}
TRUTH = Conflict(v=3.5, a=0.9, amplitude=0.15, tau=0.05, st=0.08)
POOLED = dict.fromkeys(["v", "a", "t", "amplitude", "tau", "st"], "1")


def dmc(formulas=POOLED, **keys):
    return parse_model({"kind": "dmc", "formulas": formulas, **keys})


def walked_trials(truth, each, seed=0):
    """From simulated paths, with 'right' as the upper boundary."""
    rng, blocks = np.random.default_rng(seed), []
    for congruency, code in CODES.items():
        for stimulus, sign in {"left": -1, "right": 1}.items():
            own = replace(truth, v=sign * truth.v, amplitude=sign * code * truth.amplitude)
            rt, upper = simulate_paths(own, each, 1e-3, rng)
            block = {"rt": rt, "response": np.where(upper, "right", "left")}
            blocks.append(pd.DataFrame(block).assign(congruency=congruency, stimulus=stimulus))
    return pd.concat(blocks).sample(frac=1, random_state=seed).assign(participant="S1")


@pytest.fixture(scope="module")
def trials():
    return load_trials(walked_trials(TRUTH, 40))


def fitted(model, table):
    fit = emgdecomp.Model(model, table).fit(seed=0, jobs=1)
    assert fit.reliable, fit.info["cautions"]
    return fit, fit.cells.set_index("parameter")


def test_a_fit_recovers_the_parameters_of_simulated_paths():
    fit, cells = fitted(dmc(), walked_trials(TRUTH, 500))
    for name in POOLED:
        assert abs(cells["mean"][name] - getattr(TRUTH, name)) < 3 * cells.sd[name], name
    assert cells.sd["amplitude"] < 0.02
    assert fit.tables["quantiles"].congruency.nunique() == fit.trials.congruency.nunique() > 1
    assert fit.info["hardly_identified"] == []


def test_without_a_pulse_the_fit_says_that_its_time_is_hardly_identified():
    fit, cells = fitted(dmc(), walked_trials(replace(TRUTH, amplitude=0), 150))
    assert cells.hdi_low["amplitude"] < 0 < cells.hdi_high["amplitude"]
    assert [each["parameter"] for each in fit.info["hardly_identified"]] == ["tau"]
    assert "hardly identify tau" in repr(fit)


def test_a_fit_recovers_collapsing_boundaries():
    truth = Conflict(v=1, a=2, collapse=0.6, st=0.1)
    model = {"kind": "collapsing", "formulas": dict.fromkeys(["v", "a", "t", "st"], "1")}
    cells = fitted(model, walked_trials(truth, 300))[1]
    for name in ["v", "a", "t", "collapse"]:
        assert abs(cells["mean"][name] - getattr(truth, name)) < 3 * cells.sd[name], name
    assert cells.hdi_low["collapse"] > 0.2


@pytest.mark.parametrize("z", [0.5, 0.6])
def test_the_pulse_favours_the_side_of_the_irrelevant_feature(trials, z):
    given = {name: getattr(TRUTH, name) for name in POOLED} | {"z": z, "v": "1"}
    _, likelihood, kept = parts(dmc(given, outliers=0, truncation=False), trials)
    sign = np.where(kept.stimulus == "right", 1, -1)
    pulse = TRUTH.amplitude * sign * kept.congruency.map(CODES)
    own = asdict(TRUTH) | {"z": z, "v": 3 * sign, "amplitude": pulse}
    expected = moving.logpdf(kept.rt, kept.response == "right", **own)
    assert likelihood.pointwise(np.array([[3.0]]))[:, 0] == pytest.approx(expected)


def test_the_gradient_holds_with_windows_and_contaminants(trials):
    formulas = POOLED | {"z": "1", "sz": "1", "collapse": "1", "half_time": "1"}
    layout, likelihood, _ = parts(dmc(formulas), trials, windows=True)
    at = {"v": 3, "a": 1, "t": 0.29, "amplitude": 0.1, "tau": -2.5, "sz": 0.3, "st": 0.1}
    x = np.array([(at | {"outliers": 0.02}).get(name.split(":")[0], 0.1) for name in layout.names])
    slopes = [(likelihood(x + d)[0] - likelihood(x - d)[0]) / 2e-6 for d in 1e-6 * np.eye(len(x))]
    assert likelihood(x)[1] == pytest.approx(slopes, rel=1e-4, abs=1e-4)


def test_simulated_trials_follow_their_congruency():
    design = pd.DataFrame({"congruency": [*CODES] * 8000, "stimulus": ["left", "right"] * 12_000})
    means = simulate_trials(design.assign(**asdict(TRUTH)), family=dmc()).groupby("congruency")
    walked = load_trials(walked_trials(TRUTH, 4000)).groupby("congruency")
    for column, tolerance in {"rt": 0.005, "correct": 0.015}.items():
        assert means[column].mean().to_dict() == pytest.approx(
            walked[column].mean().to_dict(), abs=tolerance
        )
    with pytest.raises(InputError, match="cannot be simulated"):
        simulate_trials(design.assign(**asdict(replace(TRUTH, tau=0))), family=dmc())


@pytest.mark.parametrize(
    "levels, coding",
    [
        (["comp", "neutral", "incomp"], {}),
        (["Congruent", "Neutral", "Incongruent"], {}),
        ([1, 0, -1], {}),
        (["same", "none", "other"], {"congruency": {"same": 1, "none": 0, "other": -1}}),
    ],
)
def test_congruency_is_read_from_names_numbers_or_coding(trials, levels, coding):
    renamed = trials.assign(congruency=trials.congruency.map(dict(zip(CODES, levels, strict=True))))
    pulse = dmc(coding=coding).observe(renamed, "rt").multipliers["amplitude"]
    assert (pulse == trials.congruency.map(CODES)).all()


@pytest.mark.parametrize(
    "levels, message",
    [
        (["x", "y", "z"], "not known which of x, y and z"),
        ([1, 0, 0], "'congruency' has 0 and 1"),
        ([2, 0, -1], "has -1, 0 and 2"),
        (["congruent", "odd", "incongruent"], "no number for level 'odd'"),
    ],
)
def test_unclear_congruency_is_refused(trials, levels, message):
    renamed = trials.assign(congruency=trials.congruency.map(dict(zip(CODES, levels, strict=True))))
    with pytest.raises(InputError, match=message):
        check(renamed, dmc())


def test_a_missing_column_of_congruency_is_named(trials):
    with pytest.raises(InputError, match="needs the column 'congruency'"):
        check(trials.drop(columns="congruency"), load_model("conflict"))


@pytest.mark.parametrize("formulas", [{"half_time": "1"}, {"amplitude": 0.0}])
def test_a_time_course_of_nothing_is_refused(formulas):
    with pytest.raises(InputError, match="has no effect while"):
        dmc(POOLED | formulas)


def test_the_methods_cite_the_model():
    assert [each.year for each in cited_in(dmc().source)] == [2015]


def test_the_methods_state_a_collapse_only_if_there_is_one():
    def methods(**formulas):
        return " ".join(dmc(POOLED | formulas).methods_details([{}]))

    assert "hyperbola" not in methods()
    assert "hyperbola" in methods(collapse="1")


def test_a_predictor_that_changes_with_every_trial_is_announced_as_slow(trials):
    table, model = trials.assign(x=np.arange(len(trials))), dmc(POOLED | {"v": "1 + x"})
    with collecting_notices() as said:
        check(table.assign(x=table.x % 5), model)
        assert not said
        check(table, model)
    assert "240 combinations" in str(said)
