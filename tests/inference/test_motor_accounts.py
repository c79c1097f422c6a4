import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import emgdecomp
from emgdecomp.errors import InputError
from emgdecomp.inference.families.family import Trials
from emgdecomp.inference.fitting import check
from emgdecomp.inference.model_files import parse_model
from emgdecomp.inference.regression.motor_checks import motor_checks
from emgdecomp.posterior.criteria import fingerprint
from emgdecomp.simulation.trials import simulate_trials
from emgdecomp.trials.table import load_trials
from tests.inference.studies import parts

SHARED = {"a": 1.2, "z": 0.55, "t": 0.22, "sv": 1.0, "sd_t": 0.025}
NOISE = {"sd_motor": 0.008, "sd_onset": 0.015}
TRUTH = {
    "dual-threshold": SHARED | {"m": 0.3, "t_motor": 0.07} | NOISE,
    "independent-motor": SHARED | {"mt_tail": 0.04, "mt_mean": 0.12} | NOISE,
}
DRIFTS = {"easy": 4.5, "hard": 0.8}
both_kinds = pytest.mark.parametrize("kind", list(TRUTH))


def model_of(kind, formulas=None, **keys):
    given = {"v": "0 + level"} | dict.fromkeys(TRUTH[kind], "1") | (formulas or {})
    return parse_model({"kind": kind, "formulas": given, **keys})


def simulated(kind, participants, trials):
    rng = np.random.default_rng(5)
    who = np.repeat(np.arange(participants), trials)
    levels = {"level": list(DRIFTS), "stimulus": ["left", "right"]}
    table = pd.DataFrame({name: rng.choice(own, len(who)) for name, own in levels.items()})
    table = table.assign(participant=who, v=table.level.map(DRIFTS), **TRUTH[kind])
    table = simulate_trials(table, rng, family=model_of(kind))
    return load_trials(table.drop(columns=["v", *TRUTH[kind]]))


def true_unknowns(kind, layout):
    values = TRUTH[kind] | {"outliers": 0.02}
    links = {"identity": np.positive, "log": np.log, "logit": lambda p: np.log(p / (1 - p))}
    unknowns = np.zeros(layout.size)
    unknowns[layout.positions["v"]] = list(DRIFTS.values())
    for name in values.keys() & layout.positions.keys():
        unknowns[layout.positions[name][0]] = links[layout.parameters[name].link](values[name])
    return unknowns


@both_kinds
def test_the_gradient_holds_with_contaminants_windows_and_a_motor_time_for_each_hand(kind):
    motor = list(TRUTH[kind])[6]
    model = model_of(kind, {motor: "response"})
    layout, likelihood, _ = parts(model, simulated(kind, 2, 150), windows=True)
    unknowns = true_unknowns(kind, layout)
    steps = 1e-7 * np.eye(layout.size)
    slopes = [(likelihood(unknowns + h)[0] - likelihood(unknowns - h)[0]) / 2e-7 for h in steps]
    assert likelihood(unknowns)[1] == pytest.approx(slopes, rel=1e-5, abs=1e-3)


def test_a_contaminants_motor_time_is_drawn_from_its_density():
    model, mt = model_of("dual-threshold"), np.linspace(0, 0.3, 3001)
    at = Trials(np.full(len(mt), 0.3), mt > 0, mt[None], np.zeros(len(mt), int), np.zeros(1, int))
    below = integrate.cumulative_trapezoid(model.stray_others_density(at), mt, initial=0)
    drawn = model.draw_stray_others(np.full(20_000, 0.3), np.random.default_rng(0))["mt"]
    assert below[-1] == pytest.approx(1, abs=1e-5)
    assert stats.kstest(drawn, lambda x: np.interp(x, mt, below)).pvalue > 0.01


@both_kinds
def test_an_error_in_the_onsets_is_not_taken_for_a_dependence(kind):
    table = simulated(kind, 8, 1000)
    layout, likelihood, trials = parts(model_of(kind, outliers=0.0), table)
    truth = true_unknowns(kind, layout)
    tables, info = motor_checks(layout, likelihood, trials, truth[None, None], 0)
    found = tables["dependence"].set_index(["measure", "source"])

    times = trials.assign(pmt=trials.rt - trials.mt).round(7)
    cells = times.groupby(["participant", "level", "response"])[["pmt", "mt"]]
    ranks = (cells.rank() - 0.5) / cells.transform("count") - 0.5
    spearman = ranks.groupby(times.participant).corr().pmt.xs("mt", level=1).mean()
    means = times.groupby(["level", "participant"]).mt.mean()
    assert found["mean"]["correlation", "observed"] == pytest.approx(spearman, abs=1e-6)
    effect = (means["hard"] - means["easy"]).mean()
    assert found["mean"]["hard_minus_easy", "observed"] == pytest.approx(effect, abs=1e-7)

    assert found.high["correlation", "observed"] < 0 < found.high["correlation", "corrected"]
    for measure, own in found.groupby("measure"):
        assert own.low[measure, "predicted"] < own["mean"][measure, "observed"]
        assert own.high[measure, "predicted"] > own["mean"][measure, "observed"]
    assert (found.low["hard_minus_easy", "predicted"] > 0) == (kind == "dual-threshold")
    assert info["mt_misfit"]["distance"] == 0
    slower = truth + 0.015 * np.isin(range(layout.size), layout.positions[list(TRUTH[kind])[6]])
    missed = motor_checks(layout, likelihood, trials, slower[None, None], 0)[1]["mt_misfit"]
    assert missed["distance"] > 0.05


def test_the_true_account_is_recovered_and_ranked_first():
    kind, sampler = "dual-threshold", {"chains": 2, "tune": 50, "draws": 100, "max_draws": 100}
    table = simulated(kind, 1, 3000)
    fixed = {"z": 0.55, "sv": 1.0}
    fits = {
        name: emgdecomp.fit(table, model_of(name, fixed, sampler=sampler), jobs=1) for name in TRUTH
    }
    cells = fits[kind].cells.set_index("parameter")
    for name in TRUTH[kind].keys() - fixed.keys():
        assert cells["mean"][name] == pytest.approx(TRUTH[kind][name], abs=3.5 * cells.sd[name])
    ranked = emgdecomp.compare(fits).table
    assert ranked.model[0] == kind
    assert ranked.elpd_loo_difference[1] < -2 * ranked.elpd_loo_difference_se[1]

    before = fingerprint(fits[kind])[0]
    fits[kind].trials["mt"] += 0.001
    assert fingerprint(fits[kind])[0] != before


@pytest.mark.parametrize(
    ("formulas", "change", "message"),
    [
        ({"t_motor": "mt"}, {}, "names mt, which a dual-threshold"),
        ({"t": "force"}, {"force": lambda t: 3 * t.mt}, "restates `mt`"),
        ({"a": "response"}, {}, "tells which response"),
        ({}, {"mt": lambda t: t.rt + 0.1}, "motor times between 0 and RT"),
    ],
)
def test_what_cannot_be_fitted_is_refused(formulas, change, message):
    trials = simulated("dual-threshold", 2, 100)
    with pytest.raises(InputError, match=message):
        check(trials.assign(**change), model_of("dual-threshold", formulas))


def test_a_table_without_motor_times_is_refused():
    trials = simulated("dual-threshold", 1, 50).drop(columns=["mt", "pmt"], errors="ignore")
    with pytest.raises(InputError, match="needs the column 'mt'"):
        check(trials, model_of("independent-motor"))
