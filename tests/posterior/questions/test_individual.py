"""Correlations and reliabilities, against known truth and exact posteriors."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import emgdecomp
from emgdecomp.errors import InputError
from emgdecomp.posterior.questions.expression import parse_expression
from emgdecomp.posterior.questions.latent_correlation import latent_population
from emgdecomp.posterior.questions.participant_values import measure
from tests.posterior.questions.exact import normal_hierarchy, true_pairs


@pytest.mark.parametrize("sessions", ["a", "ab"])
def test_each_participants_own_estimate_and_noise_are_recovered_from_shrunken_draws(sessions):
    rng = np.random.default_rng(0)
    fit, seen, noise = normal_hierarchy(rng, true_pairs(rng, 30, 0.6)[: len(sessions)], 0.5)
    occasions = [{"session": name} for name in sessions] if sessions == "ab" else [{}]
    found = measure(fit, parse_expression("v").sum, occasions)
    assert np.std((found.estimates.T - seen) / np.sqrt(noise)) < 0.15
    assert np.median(found.noise[:, 0, 0] / noise) == pytest.approx(1, abs=0.07)


@pytest.mark.parametrize("count", [25, 400])
def test_without_noise_the_interval_is_fishers(count):
    pairs = true_pairs(np.random.default_rng(1), count, 0.5).T
    found = latent_population(pairs, np.zeros((count, 2, 2)), pairs.std(0)).correlation
    exact = stats.pearsonr(*pairs.T).confidence_interval()
    assert np.quantile(found, [0.025, 0.975]) == pytest.approx(exact, abs=1.5 / count + 0.003)


def test_intervals_cover_where_the_correlation_of_estimates_falls_short():
    rng = np.random.default_rng(2)
    rows = []
    for _ in range(12):
        value, score = true_pairs(rng, 80, 0.7)
        fit, _, _ = normal_hierarchy(rng, value[None], 0.35, draws=1000)
        rows.append(fit.correlation("v", dict(zip(fit.trials.participant, score, strict=True))))
    true, estimates = (pd.concat(rows).loc[row] for row in (0, 1))
    assert ((true.hdi_low < 0.7) & (true.hdi_high > 0.7)).sum() >= 10
    assert true["mean"].mean() == pytest.approx(0.7, abs=0.08)
    assert estimates["mean"].mean() == pytest.approx(0.7 * 0.35**0.5, abs=0.06)


@pytest.fixture(scope="module")
def two_sessions():
    """Each one's effect of conflict is measured with noise as large as its spread."""
    rng = np.random.default_rng(3)
    effects = 0.1 + 0.06 * true_pairs(rng, 50, 0.8)
    cells = pd.MultiIndex.from_product([range(50), [1, 2], [0, 1], range(20)])
    who, session, conflict, _ = (cells.get_level_values(i).to_numpy() for i in range(4))
    logs = rng.normal(-0.7, 0.2, 50)[who] + effects[session - 1, who] * (conflict - 0.5)
    trials = pd.DataFrame({"participant": who, "session": session, "conflict": conflict - 0.5})
    trials = trials.assign(rt=rng.lognormal(logs, 0.19), correct=True)
    own = "(1 + conflict | participant) + (0 + conflict | participant:session)"
    model = {"kind": "lmm", "formulas": {"mean": f"1 + conflict + {own}"}}
    # The last participant never came back.
    return emgdecomp.fit(trials[(who < 49) | (session == 1)], model, jobs=1), trials


def test_a_contrast_between_sessions_from_a_real_fit(two_sessions):
    fit, trials = two_sessions
    found = fit.reliability("mean[conflict=0.5] - mean[conflict=-0.5]").set_index("of")
    logs = np.log(trials.rt).groupby([trials.conflict, trials.participant, trials.session]).mean()
    plain = (logs[0.5] - logs[-0.5]).unstack()[:49]
    assert found.loc["estimates", "mean"] == pytest.approx(plain[1].corr(plain[2]), abs=0.1)
    assert found.loc["true values", "hdi_low"] < 0.8 < found.loc["true values", "hdi_high"]
    assert found.n_participants.tolist() == [49, 49]
    assert found.signal_share.iloc[0] == pytest.approx(0.5, abs=0.15)


def test_what_cannot_be_answered(two_sessions):
    fit, _ = two_sessions
    scores = pd.Series(np.arange(50.0))
    assert fit.correlation("mean", scores.mask(scores < 8)).n_participants.tolist() == [42, 42]
    for ask, message in [
        (lambda: fit.reliability("mean"), "own in each session"),
        (lambda: fit.reliability("mean", "day"), "no factor 'day'"),
        (lambda: fit.reliability("mean[session=1]"), "Name none"),
        (lambda: fit.correlation("coef(mean, conflict)", scores), "without coef"),
        (lambda: fit.correlation("mean", scores[:4]), "at least 5"),
        (lambda: fit.correlation("mean", scores * 0), "the same"),
        (lambda: fit.correlation("mean", {"3": "n.a."}), "participant 3 is 'n.a.'"),
        (lambda: fit.correlation("mean", pd.Series([1, 2], ["3", "3"])), "more than one"),
    ]:
        with pytest.raises(InputError, match=message):
            ask()
