import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import emgdecomp
from emgdecomp.errors import InputError
from emgdecomp.inference.fitting import check
from emgdecomp.inference.model_files import parse_model
from emgdecomp.posterior import tables
from emgdecomp.posterior.store import read_fit
from emgdecomp.trials.table import load_trials

FORMULA = "1 + sat + (1 + sat | participant)"
SPREADS, CORRELATION = np.array([0.2, 0.1]), -0.7


def model(kind="lmm", formula=FORMULA, **more):
    coding = {"sat": {"accuracy": 0, "speed": 1}}
    return {"kind": kind, "formulas": {"mean": formula}, "coding": coding, **more}


@pytest.fixture(scope="module")
def simulated():
    rng = np.random.default_rng(3)
    covariance = np.outer(SPREADS, SPREADS) * [[1, CORRELATION], [CORRELATION, 1]]
    effects = rng.multivariate_normal([0, 0], covariance, 40)
    who, speed = np.arange(40).repeat(300), rng.integers(0, 2, 12_000)
    own = effects[who, 0] + effects[who, 1] * speed
    trials = pd.DataFrame(
        {
            "participant": [f"S{number}" for number in who],
            "sat": np.where(speed, "speed", "accuracy"),
            "rt": np.exp(np.log(0.6) + np.log(0.75) * speed + own + rng.normal(0, 0.25, len(who))),
            "correct": rng.random(len(who)) < expit(2 - speed + 4 * own),
        }
    )
    return trials, effects


def assert_covered(table, key, truth):
    rows = table.set_index(key).loc[list(truth)]
    assert (abs(rows["mean"] - list(truth.values())) < 3 * rows.sd).all(), rows


def test_the_linear_model_recovers_its_truth_and_survives_storage(simulated, tmp_path):
    trials, effects = simulated
    emgdecomp.fit(trials, model(), tmp_path)
    fit = read_fit(tmp_path)
    assert fit.converged
    assert len(fit.trials) == trials.correct.sum()
    truth = {
        "Intercept": np.log(0.6),
        "sd(Intercept | participant)": 0.2,
        "sd(sat | participant)": 0.1,
        "cor(Intercept, sat | participant)": CORRELATION,
        "": 0.25,
    }
    assert_covered(tables.coefficients(fit), "term", truth)
    assert_covered(tables.effects(fit), "comparison", {"speed - accuracy": -0.15})
    own = tables.participants(fit).query("sat == 'speed'")
    assert own["mean"].to_numpy() == pytest.approx(0.45 * np.exp(effects.sum(1)), rel=0.08)
    quantiles = fit.tables["residual_quantiles"].query("abs(normal) < 2.5")
    assert quantiles.residual.to_numpy() == pytest.approx(quantiles.normal, abs=0.1)
    assert fit.info["residuals"]["sd_ratio"] < 1.1


def test_the_logistic_model_recovers_its_truth(simulated):
    fit = emgdecomp.fit(simulated[0], model("glmm"))
    assert fit.converged
    assert fit.outcome == "correct"
    truth = {"Intercept": 2, "sat": -1, "sd(Intercept | participant)": 0.8}
    assert_covered(tables.coefficients(fit), "term", truth)
    assert_covered(tables.effects(fit), "comparison", {"speed - accuracy": expit(1) - expit(2)})
    assert 0.1 < fit.info["residuals"]["dispersion"] < 1.3


def test_one_participant_gives_least_squares_and_a_seed_repeats(simulated):
    trials = simulated[0].query("participant == 'S0'").copy()
    trials.loc[trials.sat == "speed", "rt"] **= 2
    first, again = (emgdecomp.fit(trials, model(trials="all"), seed=5) for _ in range(2))
    logs = np.log(trials.rt).groupby(trials.sat)
    assert tables.cells(first)["mean"].to_numpy() == pytest.approx(np.exp(logs.mean()), rel=0.01)
    assert first.info["residuals"]["sd_ratio"] == pytest.approx(logs.std().max() / logs.std().min())
    pd.testing.assert_frame_equal(tables.effects(first), tables.effects(again))


def test_a_prior_is_honoured(simulated):
    priors = {"mean": {"terms": {"sat": "Normal(-0.25, 0.0001)"}}}
    fit = emgdecomp.fit(simulated[0], model(priors=priors))
    assert fit.draws("mean")[..., 1].mean() == pytest.approx(-0.25, abs=0.001)
    assert fit.info["priors"]["sat"] == "Normal(-0.25, 0.0001)"


def test_the_published_model_of_rt_is_reproduced(shared):
    fit = emgdecomp.fit(
        shared / "data/weindel2021/trials.csv", shared / "examples/published-lmm.toml"
    )
    intercept, sat, contrast = fit.draws("mean").mean((0, 1))[:3]
    assert fit.converged
    found = 1000 * np.exp(intercept) * np.array([1, np.expm1(sat), np.expm1(contrast)])
    assert found == pytest.approx([468.9, 134.5, -94.0], abs=5)
    effects = tables.effects(fit).query("within == 'correct=true'").set_index("effect")["mean"]
    assert effects[["sat", "contrast"]].to_numpy() == pytest.approx([0.120, -0.105], abs=0.008)


@pytest.mark.parametrize(
    ("given", "change", "message"),
    [
        (model(formula="1 + correct"), {}, 'trials = "all"'),
        (model("glmm", "1 + correct"), {}, "what a glmm explains"),
        (model("glmm"), {"correct": True}, "Every kept trial is correct"),
        (model(), {"correct": False}, "No kept trial is correct"),
        (model(), {"rt": 0.5}, "does not vary"),
        (model(priors={"mean": {"terms": {"sta": "Normal(0, 1)"}}}), {}, "Did you mean 'sat'"),
        (model(formula="1 + (1 | item)"), {"item": range(12_000)}, "has one trial"),
        (model(formula="1 + (1 | site)"), {"site": "here"}, "one level only"),
        (model(formula=FORMULA + " + (1 | item)"), {"item": np.arange(12_000) % 1200}, "limits"),
        (model(formula=0.5), {}, "Give it a formula"),
    ],
)
def test_what_cannot_be_fitted_is_refused_with_a_remedy(simulated, given, change, message):
    with pytest.raises(InputError, match=message):
        check(load_trials(simulated[0].assign(**change)), parse_model(given))
