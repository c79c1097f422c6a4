import json

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.special import expit

from emgdecomp.errors import InputError
from emgdecomp.inference.fitting import check
from emgdecomp.inference.formulas.design import build_designs
from emgdecomp.inference.model_files import parse_model
from emgdecomp.inference.regression.layout import lay_out
from emgdecomp.inference.regression.likelihood import Likelihood
from emgdecomp.inference.result import FitData
from emgdecomp.posterior import criteria, tables
from emgdecomp.posterior.comparison import compare
from emgdecomp.posterior.psis import leave_one_out
from emgdecomp.posterior.store import VERSION, read_fit, write_fit
from tests.inference.studies import simulated_study

TRIALS = simulated_study(2, 150)
FORMULAS = {"v": "1", "a": "1 + sat * contrast", "z": "1 + sat", "t": "1 + (1 | participant)"}
CODING = {"sat": {"accuracy": 0, "speed": 1}, "contrast": {"0.05": -0.5, "0.1": 0, "0.2": 0.5}}
MEANS = {
    "v": [1.6],
    "a": [1.4, -0.4, 0.2, 0.1],
    "z": [0.2, 0.4],
    "t": [0.25],
    "t_by_participant_sd": [0.05],
    "t_by_participant": [[0.01], [-0.02]],
    "outliers": [0.05],
}


def made_up_fit(formulas=FORMULAS, outcome="rt", trials=TRIALS, sd=0.005, **means):
    """Independent normal draws around known values, the same noise for every fit."""
    model = parse_model({"kind": "ddm", "formulas": formulas, "coding": CODING})
    trials = check(trials, model, outcome).trials
    layout = lay_out(model, build_designs(model.free_formulas(), CODING, trials))
    rng, posterior = np.random.default_rng(0), xr.Dataset()
    for name, labels in layout.coordinates().items():
        centre = (MEANS | means)[name]
        values = rng.normal(centre, sd, (2, 500, *np.shape(centre)))
        posterior[name] = xr.DataArray(values, labels, ("chain", "draw", *labels))
    info = {
        "converged": True,
        "reliable": True,
        "problems": [],
        "cautions": [],
        "interval": "HDI",
        "links": {name: layout.parameters[name].link for name in layout.designs},
        "outcome": outcome,
        "model": model.model_dump(mode="json"),
    }
    return FitData(model, outcome, trials, xr.DataTree.from_dict({"posterior": posterior}), info)


def test_effects_are_the_differences_that_appendix_a_defines():
    found = tables.effects(made_up_fit()).set_index(["parameter", "effect", "within"])
    expected = {
        ("a", "(mean)", "sat=accuracy"): 1.4,
        ("a", "sat", ""): -0.4,
        ("a", "sat", "contrast=0.2"): -0.35,
        ("a", "contrast", ""): 0.25,
        ("a", "contrast", "sat=speed"): 0.3,
        ("a", "sat:contrast", ""): 0.1,
        ("z", "sat", ""): expit(0.6) - expit(0.2),
    }
    assert found["mean"][list(expected)].tolist() == pytest.approx(
        list(expected.values()), abs=1e-3
    )
    assert found.comparison["a", "sat:contrast", ""] == "(speed - accuracy) x (0.2 - 0.05)"
    sat = found.loc["a", "sat", ""]
    assert sat.hdi_high - sat.hdi_low == pytest.approx(2 * 1.96 * 0.005, rel=0.1)
    assert sat.p_sign == 1


def test_cells_and_participants_are_on_the_natural_scale():
    fit = made_up_fit()
    cells = tables.cells(fit).set_index(["parameter", "sat", "contrast"])["mean"]
    assert cells["a", "speed", "0.05"] == pytest.approx(1.4 - 0.4 - 0.1 - 0.05, abs=1e-3)
    assert cells["z", "speed", ""] == pytest.approx(expit(0.6), abs=1e-3)
    own = tables.participants(fit).query("parameter == 't'")
    assert own.set_index("participant")["mean"].to_dict() == pytest.approx(
        {"S1": 0.26, "S2": 0.23}, abs=1e-3
    )


def test_a_fit_is_read_back_whole_and_opens_in_arviz(tmp_path):
    names = TRIALS.participant.map({"S1": "=1+1", "S2": "NA"})
    fit = made_up_fit(trials=TRIALS.assign(participant=names))
    fit.tables["extra"] = pd.DataFrame({"a/b": ["é", ""], "x": [0.5, np.nan]})
    write_fit(fit, tmp_path)
    again = read_fit(tmp_path)
    pd.testing.assert_frame_equal(again.trials, fit.trials)
    pd.testing.assert_frame_equal(again.tables["extra"], fit.tables["extra"])
    pd.testing.assert_frame_equal(tables.participants(again), tables.participants(fit))
    summary = az.summary(
        az.from_netcdf(tmp_path / "posterior.nc"),
        var_names="a",
        ci_prob=0.95,
        ci_kind="hdi",
        round_to="none",
    )
    ours = pd.read_csv(tmp_path / "coefficients.csv").query("parameter == 'a'")
    np.testing.assert_allclose(
        ours[["mean", "sd", "hdi_low", "hdi_high", "ess_bulk", "r_hat"]],
        summary[["mean", "sd", "hdi95_lb", "hdi95_ub", "ess_bulk", "r_hat"]].astype(float),
    )
    assert json.loads((tmp_path / "fit.json").read_text())["version"] == VERSION
    write_fit(made_up_fit(), tmp_path)
    assert not (tmp_path / "extra.csv").exists()


def test_fits_that_share_no_trials_are_taken_as_independent():
    others = TRIALS.assign(participant="other " + TRIALS.participant)
    two = made_up_fit(outcome="pmt", trials=others, t=[0.13])
    found = compare({"one": made_up_fit(), "two": two})
    row = found.table.query("parameter == 't'").iloc[0]
    assert row.pmt_minus_rt_mean == pytest.approx(-0.12)
    width = row.pmt_minus_rt_hdi_high - row.pmt_minus_rt_hdi_low
    assert width == pytest.approx(2 * 1.96 * 0.005 * np.sqrt(2), rel=0.1)
    assert "independent" in found.note


def test_criteria_match_their_definitions_and_arviz(monkeypatch):
    monkeypatch.setattr(criteria, "TRIALS_AT_A_TIME", 70)
    good, poor = made_up_fit(), made_up_fit(FORMULAS | {"a": "1"}, trials=TRIALS[::-1], a=[2.0])
    table = compare({"poor": poor, "good": good}).table.set_index("model")
    layout = lay_out(good.model, good.designs)
    draws = layout.pack({name: good.draws(name) for name in layout.positions}).reshape(1000, -1)
    likelihood = Likelihood(good.model, layout, good.trials, "rt")
    deviance = np.mean([-2 * likelihood(draw)[0] for draw in draws])
    at_mean = -2 * likelihood(draws.mean(0))[0]
    pointwise = likelihood.pointwise(draws).T.reshape(2, 500, -1)
    data = az.from_dict({"posterior": {"a": good.draws("a")}, "log_likelihood": {"rt": pointwise}})
    theirs = az.loo(data, reff=1, pointwise=True)
    row = table.loc["good"]
    assert (row.dic, row.bpic) == pytest.approx(
        (2 * deviance - at_mean, 3 * deviance - 2 * at_mean)
    )
    assert (row.elpd_loo, row.p_loo) == pytest.approx((theirs.elpd, theirs.p))
    assert row.elpd_loo_se == pytest.approx(theirs.se, rel=0.01)
    assert row.max_pareto_k == pytest.approx(float(theirs.pareto_k.max()))
    assert table["rank"].to_dict() == {"good": 1, "poor": 2}
    assert 0 < table.elpd_loo_difference_se["poor"] < -table.elpd_loo_difference["poor"] / 2


def test_psis_flags_heavy_tails_and_takes_constant_likelihoods():
    noise = np.random.default_rng(0).exponential(size=2000)
    _, elpd, k = leave_one_out(np.array([-0.2 * noise, -1.2 * noise, 0 * noise - 3]))
    assert k == pytest.approx([0.2, 1.2, 0], abs=0.25)
    assert elpd[[0, 2]] == pytest.approx([np.log(0.8), -3], abs=0.02)


def test_fits_of_different_trials_or_outcomes_are_not_ranked():
    simpler = {"formulas": FORMULAS | {"a": "1"}, "a": [1.2]}
    cases = {
        "different trials": {"trials": TRIALS[1:]},
        "another model's fit of pmt": {"outcome": "pmt"},
    }
    for message, changed in cases.items():
        with pytest.raises(InputError, match=message):
            compare({"one": made_up_fit(), "two": made_up_fit(**simpler, **changed)})
