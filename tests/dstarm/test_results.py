"""What a study of several participants gets: tables, the motor-time check and figures."""

import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import emgdecomp
from benchmarks.dstarm_data import STUDY, STUDY_MODEL, draw_participant, study_trials
from emgdecomp.cli import main
from emgdecomp.inference.dstarm.motor_time import motor_time_check
from emgdecomp.posterior import tables
from emgdecomp.posterior.record import model_of
from emgdecomp.posterior.store import read_fit
from emgdecomp.report.figures import dstarm as dstarm_figures
from emgdecomp.report.figures import style
from emgdecomp.tables import write_table

FORMULAS = {"v": "0 + C(contrast)", "a": "1 + sat", "t": "0 + sat", "sv": 0.9, "sz": 0.4}
MODEL = {"kind": "dstarm", "formulas": FORMULAS, "resamples": 39, "traditional": ["qml"]}
NAMES = ["2", "007", "10", "NA"]


@pytest.fixture(scope="module")
def trials():
    """Motor time is independent of PMT under accuracy, and grows with it under speed."""
    rng = np.random.default_rng(0)
    table = pd.concat(
        [study_trials(draw_participant(rng), "skewed", 150, rng, name) for name in NAMES],
        ignore_index=True,
    )
    mt = rng.lognormal(np.log(0.1), 0.3, len(table)) + 0.6 * table.rt * (table.sat == "speed")
    return table.assign(pmt=table.rt, mt=mt, rt=table.rt + mt)


@pytest.fixture(scope="module")
def folder(trials, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fits")
    for outcome in ("rt", "pmt"):
        emgdecomp.fit(trials, MODEL, folder / outcome, outcome=outcome, jobs=1)
    return folder


@pytest.fixture(scope="module")
def fit(folder):
    return read_fit(folder / "pmt")


def own(fit, parameter):
    table = fit.tables["estimates"].query("method == 'dstarm' and parameter == @parameter")
    return table.pivot(index="participant", columns="sat", values="estimate")


def test_t_is_the_mean_of_the_density(fit):
    table = fit.tables["nondecision"]
    sums = table.assign(t=table.time * table.density).groupby(["participant", "sat"])
    assert sums.density.sum().to_numpy() * 0.01 == pytest.approx(1, abs=1e-5)
    listed = tables.participants(fit).query("parameter == 't'").set_index(["participant", "sat"])
    assert listed["mean"].sort_index().to_numpy() == pytest.approx(sums.t.sum() * 0.01, abs=1e-5)
    summary = fit.tables["nondecision_moments"].query("moment == 'mean' and participant != ''")
    assert listed.hdi_low.to_numpy() == pytest.approx(summary.low.to_numpy(), abs=1e-5)


def test_resamples_that_were_stored_as_a_posterior_open_whole(fit, folder, tmp_path):
    data = xr.load_datatree((folder / "pmt/posterior.nc").read_bytes(), engine="h5netcdf")
    assert "posterior" not in data
    parts = data["estimate"].to_dataset().expand_dims("resample"), data["resamples"].to_dataset()
    chain = xr.concat(parts, "resample").rename(resample="draw").expand_dims(chain=[0])
    data = data.drop_nodes(["estimate", "resamples"])
    data["posterior"] = chain.assign_coords(draw=range(chain.sizes["draw"]))
    data.attrs["emgdecomp"] = json.dumps(json.loads(data.attrs["emgdecomp"]) | {"version": 2})
    data.to_netcdf(tmp_path / "posterior.nc", engine="h5netcdf")
    old = emgdecomp.read_fit(tmp_path)
    for name in "cells", "effects", "coefficients", "participants":
        pd.testing.assert_frame_equal(getattr(old, name), getattr(tables, name)(fit))
    with pytest.raises(emgdecomp.InputError, match="no posterior for ArviZ"):
        old.to_arviz()


def test_population_intervals_are_students(fit):
    a = own(fit, "a")
    cells = tables.cells(fit).query("parameter == 'a'").set_index("sat")
    effect = tables.effects(fit).query("parameter == 'a' and effect == 'sat'").iloc[0]
    for row, values in [(cells.loc["speed"], a.speed), (effect, a.speed - a.accuracy)]:
        low, high = stats.ttest_1samp(values, 0).confidence_interval()
        assert row["mean"] == pytest.approx(values.mean())
        assert [row.hdi_low, row.hdi_high] == pytest.approx([low, high], abs=0.04 * (high - low))
    assert cells.r_hat.isna().all() and "Student" in fit.info["interval"]
    assert "bootstrap" in fit.info["participant_interval"]
    assert fit.info["boundaries"] == {"lower": "left", "upper": "right"}


def test_error_in_sv_is_not_averaged_away(trials):
    model = MODEL | {"formulas": FORMULAS | {"sv": "1"}, "traditional": []}
    fit = emgdecomp.fit(trials, model, outcome="pmt", jobs=1)
    own, cell = (
        table(fit).query("parameter == 'sv'") for table in (tables.participants, tables.cells)
    )
    assert cell["mean"].item() == pytest.approx(own["mean"].mean(), abs=1e-5)
    assert cell.hdi_low.item() >= 0 and cell.hdi_high.item() > own.hdi_high.mean()
    assert "for sv widened" in fit.info["interval"]


def test_sign_tests_are_binomial_tests(fit):
    t = own(fit, "t")
    faster = int((t.speed < t.accuracy).sum())
    row = fit.tables["sign_tests"].query("method == 'dstarm' and parameter == 't'").iloc[0]
    assert (row.comparison, row.n, row.negative) == ("speed - accuracy", 4, faster)
    assert row.p == pytest.approx(stats.binomtest(faster, 4).pvalue)


def test_quantiles_of_shifted_densities_differ_by_the_shift(fit):
    t = own(fit, "t")
    middle = fit.tables["nondecision_qq"].query("0.2 < probability < 0.8")
    assert middle.difference.to_numpy() == pytest.approx((t.speed - t.accuracy).mean(), abs=0.02)


def test_fitted_distributions_match_the_observed(fit, trials):
    table = fit.tables["fitted_quantiles"]
    assert table.query("probability == 0.5").n.sum() == len(trials)
    full = table[table.n > 100]
    assert (full.observed - full.fitted).abs().mean() < 0.015
    assert (full.share_observed - full.share_fitted).abs().mean() < 0.03


def test_a_participant_gets_the_same_alone_as_in_a_group(fit, trials):
    alone = emgdecomp.fit(trials[trials.participant == "007"], MODEL, outcome="pmt", jobs=1)
    columns = ["mean", "hdi_low", "hdi_high"]
    together = tables.participants(fit).query("participant == '007'")[columns].to_numpy()
    assert tables.cells(alone)[columns].to_numpy() == pytest.approx(together, abs=1e-4)
    assert "bootstrap" in alone.info["interval"]


def test_groups_of_participants_and_a_missing_condition(trials):
    trials = trials.assign(age=np.where(trials.participant.isin(NAMES[:2]), "old", "young"))
    trials = trials[(trials.participant != "10") | (trials.contrast != "0.07")]
    formulas = FORMULAS | {"t": "0 + sat:age"}
    fit = emgdecomp.fit(trials, MODEL | {"formulas": formulas, "resamples": 0}, jobs=1)
    estimates = fit.tables["estimates"].query("method == 'dstarm'")
    keys = ["parameter", "contrast", "sat", "age"]
    cells = tables.cells(fit).set_index(keys)["mean"].sort_index()
    assert cells.to_numpy() == pytest.approx(estimates.groupby(keys).estimate.mean().to_numpy())
    assert tables.participants(fit).hdi_low.isna().all()


def test_motor_time_check_passes_only_where_motor_time_is_independent(folder, fit):
    table = motor_time_check(read_fit(folder / "rt"), fit)["motor_time"]
    found = table[table.participant == ""].pivot(index="measure", columns="sat", values="estimate")
    assert found.accuracy.distance < 0.015 and found.speed.distance > 0.04
    assert found.accuracy.distance_p > 0.05 > found.speed.distance_p
    assert motor_time_check(fit, fit) == {}


def test_figures_show_the_tables_in_milliseconds(folder, fit, tmp_path):
    for name, table in motor_time_check(read_fit(folder / "rt"), fit).items():
        write_table(table, tmp_path / f"{name}.csv")
    paths = tmp_path / "motor_time.csv", tmp_path / "motor_time_densities.csv"
    drawn = dstarm_figures.figures(folder / "pmt") + dstarm_figures.motor_time_figures(*paths)
    figures = {name: figure for name, figure, _ in drawn}
    assert list(figures) == ["nondecision", "qq", "methods", "fitted", "motor-time"]
    time, density = figures["nondecision"].axes[0].lines[0].get_data()
    assert np.average(time, weights=density) == pytest.approx(1000 * own(fit, "t").accuracy.mean())
    style.save(figures["motor-time"], tmp_path / "figure")
    assert "Measured MT" in (tmp_path / "figure.svg").read_text(encoding="utf-8")
    info = json.loads((folder / "pmt" / "fit.json").read_text(encoding="utf-8"))
    assert "39 bootstrap resamples" in model_of(info).methods_opening("RT", info, 1)


def test_compare_writes_effects_and_the_motor_time_check(folder, tmp_path):
    assert main(["compare", str(folder / "rt"), str(folder / "pmt"), "--out", str(tmp_path)]) == 0
    assert {"comparison.csv", "motor_time.csv"} <= {path.name for path in tmp_path.iterdir()}


def test_a_participant_who_never_errs_is_marked():
    rng = np.random.default_rng(1)
    trials = study_trials(STUDY, "uniform", 40, rng)
    trials = trials.assign(response=trials.stimulus, correct=True, rt=rng.normal(0.5, 0.05, 400))
    fit = emgdecomp.fit(trials, STUDY_MODEL | {"resamples": 0, "traditional": []}, jobs=1)
    assert any("Without any error" in text for text in fit.info["cautions"])
