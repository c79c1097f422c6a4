"""A few weighted times must stand for each cell's trials, across the whole posterior."""

import numpy as np
import pytest

from emgdecomp.inference.fitting import fit
from emgdecomp.inference.model_files import parse_model
from emgdecomp.inference.regression import backend
from emgdecomp.inference.regression.condensing import condensed, condensing_error
from emgdecomp.inference.regression.replicates import prior_draws
from emgdecomp.inference.regression.sampler_choice import approximate
from tests.inference.studies import ddm, parts, simulated_study

FORMULAS = {"v": "contrast + (1 | participant)", "a": "sat", "t": "1 + (1 | participant)"}


@pytest.mark.parametrize(("outliers", "decimals"), [(0, 9), ("estimate", 9), ("estimate", 2)])
def test_condensed_trials_give_the_likelihood_at_draws_that_they_were_not_made_for(
    outliers, decimals
):
    table = simulated_study(3, 1500).round({"rt": decimals})
    layout, exact, trials = parts(ddm(FORMULAS | {"st": "1"}, outliers=outliers), table, True)
    found = approximate(layout, exact, trials, "rt")
    short = condensed(exact, found.probes())
    assert len(short.weights) < 0.2 * len(exact.weights)
    by_cell = np.bincount(short.trials.cell, short.weights)
    np.testing.assert_allclose(by_cell, exact.count)
    others = np.random.default_rng(5).standard_normal((30, layout.size)) * ~found.posterior.jumping
    differences = [exact(x)[0] - short(x)[0] for x in map(found.values_at, others)]
    assert np.std(differences) < 0.1


@pytest.mark.parametrize("kind", ["lmm", "glmm"])
def test_a_mixed_models_trials_are_condensed_without_any_error(kind):
    model = parse_model({"kind": kind, "formulas": {"mean": "sat + (sat | participant)"}})
    layout, exact, _ = parts(model, simulated_study(3, 200))
    draws = prior_draws(layout, 6, np.random.default_rng(0))
    short = condensed(exact, draws[:3])
    assert len(short.weights) <= 3 * 6
    assert condensing_error(exact, short, draws[3:]) < 1e-6


def test_a_fit_whose_condensed_trials_prove_wrong_is_repeated_on_the_real_ones(monkeypatch):
    def slower(likelihood, draws):
        trials = likelihood.trials
        return likelihood.of_trials(
            trials._replace(values=1.02 * trials.values), likelihood.weights
        )

    monkeypatch.setattr(backend, "condensed", slower)
    trials = simulated_study(2, 2500)
    formulas = {"mean": "1 + (1 | participant)"}
    found = fit(trials, parse_model({"kind": "lmm", "formulas": formulas}))
    assert len(found.trials) > backend.FEWEST_TO_CONDENSE
    assert found.info["condensing_error"] == 0
    typical = found.values_at("mean", found.trials, with_groups=True)
    assert np.log(typical / found.trials.rt.to_numpy()).mean() == pytest.approx(0, abs=0.005)
