"""ArviZ's checks and comparisons, on fits that are read from disk."""

import arviz as az
import numpy as np
import pytest
from matplotlib import pyplot
from scipy import stats

import emgdecomp
from emgdecomp.inference.export import arviz_data
from emgdecomp.progress import collecting_notices
from tests.inference.studies import simulated_study

# ArviZ itself still uses that name.
pytestmark = pytest.mark.filterwarnings("ignore:DataTree.ds is deprecated")
TRIALS = simulated_study(participants=3, trials=70)
SHORT = {"sampler": {"chains": 2, "draws": 400, "max_draws": 400}}
MODELS = {
    "ddm": ("a", {"v": "1 + (1 | participant)", "t": "1"}),
    "lmm": ("mean", {}),
    "glmm": ("mean", {}),
}


@pytest.fixture(scope="module", params=MODELS)
def fits(request, tmp_path_factory):
    """With and without the effect of `sat`."""
    parameter, others = MODELS[request.param]
    own = "" if others else " + (1 | participant)"
    found = {}
    for name, formula in {"with": "1 + sat", "without": "1"}.items():
        model = {"kind": request.param, "formulas": others | {parameter: formula + own}} | SHORT
        emgdecomp.fit(TRIALS, model, folder := tmp_path_factory.mktemp(name), jobs=1)
        found[name] = emgdecomp.read_fit(folder)
    return found


@pytest.fixture(scope="module")
def data(fits):
    return {name: fit.to_arviz(predictive_draws=60) for name, fit in fits.items()}


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
def test_loo_and_compare_give_our_own_criteria(fits, data):
    ours = emgdecomp.compare(fits).table.set_index("model")
    theirs = az.compare(data, round_to="none")
    assert list(theirs.index) == list(ours.index)
    for name, tree in data.items():
        assert az.loo(tree).elpd == pytest.approx(ours.elpd_loo[name], abs=0.15)
    assert theirs.dse.iloc[1] == pytest.approx(ours.elpd_loo_difference_se.iloc[1], rel=0.05)


@pytest.mark.filterwarnings("ignore:Variables correct in")
def test_the_plots_are_drawn(fits, data):
    fit, tree = fits["with"], data["with"]
    plots = az.plot_ppc_dist(tree, num_samples=5), az.plot_prior_posterior(tree)
    figures = [plot.viz["figure"].item() for plot in plots]
    pyplot.close("all")
    assert len(figures[0].axes[0].lines) == 6
    unknowns = sum(x[0, 0].size for x in fit.data["posterior"].data_vars.values())
    assert sum(len(ax.lines) == 2 for ax in figures[1].axes) == unknowns


def test_simulated_trials_resemble_the_observed_ones(fits, data):
    outcome, tree = fits["with"].outcome, data["with"]
    seen, simulated = tree["observed_data"][outcome], tree["posterior_predictive"][outcome]
    is_correct = fits["with"].trials.correct.to_numpy()[seen.observation]
    assert ((seen > 0) == is_correct).all()
    assert stats.ks_2samp(seen, simulated.to_numpy().ravel()).pvalue > 0.01


@pytest.mark.filterwarnings("ignore:Reference value")
def test_the_bayes_factor_is_the_ratio_of_the_densities(fits, data):
    fit, parameter = fits["with"], MODELS[fits["with"].model.kind][0]
    slope = {f"{parameter}_term": "sat[speed]"}
    draws = data["with"]["posterior"][parameter].sel(slope).to_numpy().ravel()
    found = az.bayes_factor(data["with"], parameter, float(draws.mean()))[parameter].sel(slope)
    prior = next(text for name, text in fit.info["priors"].items() if name.endswith("sat[speed]"))
    width = float(prior.removeprefix("Normal(0, ").removesuffix(")"))
    expected = stats.norm(0, width).pdf(draws.mean()) / stats.norm(0, draws.std()).pdf(0)
    assert float(found.sel(bf_type="BF10")) == pytest.approx(expected, rel=0.25)
    logp = data["with"]["log_prior"][parameter].sel(slope).to_numpy().ravel()
    np.testing.assert_allclose(logp, stats.norm(0, width).logpdf(draws))


def test_participants_values_are_those_of_the_table(fits, data):
    fit, tree = fits["with"], data["with"]
    for row in fit.participants.itertuples():
        values = tree["participants"][row.parameter].sel(participant=row.participant)
        if row.sat:
            values = values.sel({f"{row.parameter}_condition": f"sat={row.sat}"})
        assert float(values.mean()) == pytest.approx(row.mean)
    assert set(tree["cells"].data_vars) == set(fit.cells.parameter)


def test_a_large_table_gets_fewer_draws_in_every_group(fits, monkeypatch):
    fit = fits["with"]
    monkeypatch.setattr(arviz_data, "MOST_VALUES", 100 * len(fit.trials))
    with collecting_notices() as notices:
        tree = fit.to_arviz(predictive_draws=4)
    assert "100 of the 800 draws" in notices[0]
    assert tree["log_likelihood"].sizes["draw"] == tree["posterior"].sizes["draw"] == 50
    assert len(az.psense_summary(tree, var_names=list(fit.designs))) > 1


def test_psense_finds_a_prior_that_conflicts_with_the_trials():
    def diagnosis(prior):
        model = {"kind": "lmm", "formulas": {"mean": "1"}, "priors": {"mean": {"intercept": prior}}}
        fit = emgdecomp.fit(TRIALS, model | SHORT, jobs=1)
        return az.psense_summary(fit.to_arviz(predictive_draws=2), var_names="mean").diagnosis.iloc[
            0
        ]

    assert diagnosis("Normal(-0.8, 0.03)") == "potential prior-data conflict"
    assert diagnosis("StudentT(nu=3, mu=-0.8, sigma=1)") == "✓"
