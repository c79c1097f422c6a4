import numpy as np
import pytest
from scipy import stats

from emgdecomp import wfpt


@pytest.mark.parametrize(
    ("v", "a", "z"), [(0, 1, 0.5), (1.5, 1.2, 0.3), (-6, 3, 0.9), (0.2, 0.5, 0.03)]
)
def test_choices_and_mean_times_match_their_closed_forms(v, a, z):
    n = 400_000
    rt, upper = wfpt.simulate(v, a, z, 0, size=n, seed=1)
    chance = np.expm1(-2 * v * a * z) / np.expm1(-2 * v * a) if v else z
    mean = a * (chance - z) / v if v else a**2 * z * (1 - z)
    assert upper.mean() == pytest.approx(chance, abs=4 * np.sqrt(chance * (1 - chance) / n))
    assert rt.mean() == pytest.approx(mean, abs=4 * rt.std() / np.sqrt(n))


@pytest.mark.parametrize("sz", [0.5, 1.1])
def test_draws_follow_the_density(sz):
    parameters = {"v": 1.0, "a": 1.1, "z": 0.55, "t": 0.3, "sv": 1.2, "sz": sz, "st": 0.12}
    rt, upper = wfpt.simulate(**parameters, size=200_000, seed=3)
    edges = np.linspace(-6, 6, 120_001)
    middles = (edges[1:] + edges[:-1]) / 2
    cumulative = np.exp(wfpt.logpdf(abs(middles), middles > 0, **parameters)).cumsum() * 1e-4
    signed = np.where(upper, rt, -rt)
    assert stats.kstest(signed, lambda x: np.interp(x, edges[1:], cumulative)).pvalue > 0.01


def test_impossible_parameters_are_refused():
    with pytest.raises(ValueError, match="a must be positive"):
        wfpt.simulate(1, [1, -1], 0.5, 0.3)
