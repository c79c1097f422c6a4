"""The solver for moving drifts and boundaries, against methods that share nothing with it."""

from dataclasses import asdict, replace

import numpy as np
import pytest
from scipy.stats import ks_2samp

from emgdecomp import wfpt
from emgdecomp.wfpt import moving
from emgdecomp.wfpt.moving.density import evaluate_cells
from emgdecomp.wfpt.moving.process import PARAMETERS
from tests.wfpt.moving_reference import (
    Conflict,
    late_log_densities,
    response_densities,
    simulate_paths,
)

BOTH = [[0], [1]]
SIMON = Conflict(v=4.5, a=0.85, amplitude=-0.13, tau=0.05, sz=0.5, st=0.1)
COLLAPSING = Conflict(v=1, a=1.6, amplitude=0.2, z=0.4, sz=0.2, st=0.08, collapse=0.7)


def logpdf(model, rt):
    return moving.logpdf(rt, BOTH, **asdict(model))


def random_model(rng):
    a = rng.uniform(0.6, 2)
    return Conflict(
        v=rng.uniform(-1, 6),
        a=a,
        amplitude=rng.uniform(-1, 1) * a / 3,
        tau=np.exp(rng.uniform(np.log(0.02), np.log(0.3))),
        z=rng.uniform(0.4, 0.6),
        sz=rng.uniform(0.01, 0.4),
        st=rng.uniform(0.05, 0.3),
        collapse=rng.uniform(0.01, 0.6),
        half_time=rng.uniform(0.2, 1),
    )


def evaluate(rows, rt, limits):
    """Each row with the same trials at both boundaries, and the same window."""
    times, upper = np.tile(rt, 2 * len(rows)), np.tile(np.repeat([False, True], len(rt)), len(rows))
    starts = 2 * len(rt) * np.arange(len(rows) + 1)
    limits = np.tile(np.array(limits, float), (len(rows), 1, 1))
    trials, windows = evaluate_cells(times, upper, starts, np.array(rows), limits)
    return trials.reshape(len(trials), len(rows), 2 * len(rt)), windows


def row_of(model):
    return np.array([getattr(model, name) for name in PARAMETERS], float)


@pytest.mark.parametrize(
    "model",
    [
        SIMON,
        COLLAPSING,
        replace(SIMON, st=0, sz=0),
        Conflict(v=4.5, a=2, amplitude=-2 / 3, tau=0.02, st=0.05),
        Conflict(v=0, a=2, amplitude=2 / 3, tau=0.3, st=0.05),
        Conflict(v=0, a=0.6, amplitude=0.2, tau=0.3, st=0.05),
        Conflict(v=2, a=0.6, amplitude=-0.2, tau=0.02, st=0.05),
        *(random_model(np.random.default_rng(seed)) for seed in range(5)),
    ],
)
def test_the_density_matches_the_usual_integral_equation_on_a_fine_grid(model):
    rt = model.t - model.st / 2 + np.geomspace(1e-3, min(model.a**2, 1), 120)
    expected = response_densities(model, rt, 500)
    counts = expected > 0.01
    assert counts.sum() > 30
    assert logpdf(model, rt)[counts] == pytest.approx(np.log(expected[counts]), abs=2e-3)


@pytest.mark.parametrize("sz, st", [(0, 0), (0.4, 0.15)])
def test_without_a_pulse_it_is_the_plain_model_however_late(sz, st):
    rt = 0.3 + np.geomspace(0.02, 12, 60)
    expected = wfpt.logpdf(rt, BOTH, 2, 0.9, 0.45, 0.3, 0, sz, st)
    assert expected.min() < -90
    found = logpdf(Conflict(v=2, a=0.9, z=0.45, sz=sz, st=st), rt)
    assert found == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    "model", [Conflict(4, 0.6, 0.2, 0.3), Conflict(1, 2, -0.3, 0.3, collapse=0.8, half_time=0.3)]
)
def test_far_tails_match_the_forward_equation(model):
    times = np.array([0.5, 1, 2, 5, 8])
    expected = late_log_densities(model, times)
    assert expected.min() < -100
    assert logpdf(model, model.t + times) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("model", [SIMON, replace(COLLAPSING, a=1)])
def test_draws_are_distributed_as_simulated_paths_are(model):
    walked = simulate_paths(model, 30_000, 1e-3, np.random.default_rng(0))
    drawn = moving.simulate(size=200_000, seed=1, **asdict(model))
    # Signed times hold both the choice and its time.
    assert ks_2samp(*(np.where(upper, rt, -rt) for rt, upper in (walked, drawn))).pvalue > 0.01
    assert ks_2samp(*(rt[~upper] for rt, upper in (walked, drawn))).pvalue > 0.01


def test_each_draw_has_its_own_parameters():
    drift = np.tile([6.0, -6.0], 500)
    rt, upper = moving.simulate(v=drift, a=2, t=np.where(drift > 0, 0.2, 2), seed=0)
    assert (upper == (drift > 0)).all()
    assert ((rt < 2) == (drift > 0)).all()


@pytest.mark.parametrize("seed", range(8))
def test_gradients_are_those_of_the_values(seed):
    model = random_model(np.random.default_rng(seed))
    row = row_of(model if seed % 4 else replace(model, st=2e-6))
    steps = 1e-6 * np.eye(len(row))
    rt, limits = np.array([0.31, 0.35, 0.45, 0.7, 1.5, 5]), [[0.33, 0.9], [0.2, np.inf]]
    trials, windows = evaluate([row, *(row + steps), *(row - steps)], rt, limits)
    for found in (trials, windows):
        above, below = np.split(found[0, 1:], 2)
        assert found[1:, 0] == pytest.approx((above - below) / 2e-6, rel=1e-4, abs=1e-4)


@pytest.mark.parametrize("name, low, high", [("a", 0.7, 1.4), ("tau", 0.03, 0.1), ("t", 0.2, 0.3)])
@pytest.mark.parametrize("st", [0, 0.1])
def test_values_have_no_jumps(name, low, high, st):
    grid = np.linspace(low, high, 3000)
    given = asdict(replace(COLLAPSING, st=st)) | {name: grid}
    values, slopes = moving.logpdf_and_gradient([[0.36], [0.5], [1.1]], True, **given)
    expected = np.diff(grid) * (slopes[name][:, 1:] + slopes[name][:, :-1]) / 2
    assert np.diff(values) == pytest.approx(expected, abs=2e-6)


@pytest.mark.parametrize("model", [SIMON, COLLAPSING, replace(SIMON, st=0)])
@pytest.mark.parametrize(
    "limits", [[[0.3, 0.5], [0.34, 0.9]], [[0, 0.33], [1, 0.5]], [[3, 3.5], [3.1, 3.2]]]
)
def test_a_window_holds_the_integral_of_the_density(model, limits):
    expected = 0
    for upper, (first, last) in enumerate(limits):
        rt = np.linspace(first, max(first, last), 4000)
        expected += np.trapezoid(np.exp(logpdf(model, rt)[upper]), rt)
    found = evaluate([row_of(model)], np.empty(0), limits)[1][0, 0]
    assert found == pytest.approx(expected, rel=5e-4, abs=0)


def test_an_open_window_holds_everything():
    rows = [row_of(random_model(np.random.default_rng(seed))) for seed in range(50)]
    windows = evaluate(rows, np.empty(0), [[-np.inf, np.inf]] * 2)[1]
    assert windows[0] == pytest.approx(1, abs=5e-4)


def wild_parameters(n, largest_pulse, collapses):
    rng = np.random.default_rng(0)
    a = np.exp(rng.uniform(-1.5, 1.2, n))
    return {
        "v": rng.normal(0, 6, n),
        "a": a,
        "z": rng.uniform(0.2, 0.8, n),
        "t": np.full(n, 0.3),
        "sz": rng.uniform(0, 1, n),
        "st": rng.choice([0, 1e-4, 0.1, 0.5], n),
        "amplitude": rng.uniform(-1, 1, n) * a * largest_pulse,
        "tau": np.exp(rng.uniform(-4.5, 0.5, n)),
        "collapse": rng.choice(collapses, n),
        "half_time": np.exp(rng.uniform(-2, 1, n)),
    }


def test_wild_parameters_give_finite_densities_that_fall_in_the_end():
    given = wild_parameters(1500, 1 / 3, [0, 0.5, 0.8])
    values, slopes = moving.logpdf_and_gradient([[0.3001], [0.4], [5], [500]], True, **given)
    assert np.isfinite(values).all()
    assert all(np.isfinite(slope).all() for slope in slopes.values())
    assert values[-1].max() < -50


def test_what_the_grid_cannot_resolve_gains_no_probability():
    given = wild_parameters(1500, 2, [0, 0.99])
    rows = np.column_stack([given[name] for name in PARAMETERS])
    trials, windows = evaluate(rows, np.array([0.4]), [[0, np.inf]] * 2)
    assert np.isfinite(windows).all()
    assert not np.isnan(trials).any()
    assert 1.001 < windows[0].max() < 1.02
    assert (trials[0, windows[0] == 0] == -np.inf).all()


@pytest.mark.parametrize(
    "wrong", [{"a": 0}, {"tau": -1}, {"z": 1}, {"collapse": 1}, {"st": -0.1}, {"v": np.nan}]
)
def test_impossible_parameters_have_no_density_and_no_draws(wrong):
    given = asdict(SIMON) | wrong
    values, slopes = moving.logpdf_and_gradient(0.5, True, **given)
    assert values == -np.inf
    assert not np.any(list(slopes.values()))
    with pytest.raises(ValueError, match="must be positive"):
        moving.simulate(**given)


def test_impossible_times_have_no_density_and_spoil_no_other():
    found = logpdf(SIMON, [0.25, np.nan, np.inf, 0.4])
    assert (found[:, :3] == -np.inf).all()
    assert found[:, 3:] == pytest.approx(logpdf(SIMON, [0.4]), abs=1e-9)


def test_an_unknown_parameter_is_named():
    with pytest.raises(TypeError, match="sv"):
        moving.logpdf(0.5, True, sv=1, **asdict(SIMON))
