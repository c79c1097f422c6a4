import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import butter, lfilter, lfilter_zi

from emgdecomp.onsets.filter import condition
from emgdecomp.onsets.published import find_bursts, integrated_profile
from emgdecomp.onsets.settings import DetectionSettings

RATE = 2048
PUBLISHED = DetectionSettings(method="published")


def noise(seconds, size=2.0):
    return np.random.default_rng(0).normal(0, size, round(seconds * RATE))


def test_the_published_filter_is_a_forward_butterworth_in_its_steady_state():
    raw = 40_000 + noise(2)
    b, a = butter(3, 10, "highpass", fs=RATE)
    expected, _ = lfilter(b, a, raw, zi=lfilter_zi(b, a) * raw[0])
    np.testing.assert_allclose(condition(raw, RATE, PUBLISHED), expected, atol=1e-3)


@pytest.mark.parametrize(("method", "microvolts"), [("published", 0), ("adaptive", 0.2)])
def test_a_burst_leaves_the_signal_before_it_alone(method, microvolts):
    rest = noise(4) + 50 * np.sin(2 * np.pi * 50 * np.arange(4 * RATE) / RATE)
    active = rest.copy()
    active[4000:4300] += 500 * noise(1, 1)[:300] + 2000 * np.hanning(300)
    before, after = (condition(x, RATE, DetectionSettings(method=method)) for x in (rest, active))
    assert np.abs(after - before)[:4000].max() <= microvolts


@given(
    nominal=st.sampled_from([50, 60]),
    drift=st.floats(-0.2, 0.2),
    phase=st.floats(0, 6),
    seconds=st.floats(3, 6),
)
def test_hum_and_its_harmonics_are_removed(nominal, drift, phase, seconds):
    rest = noise(seconds)
    angle = 2 * np.pi * (nominal + drift) * np.arange(len(rest)) / RATE + phase
    cleaned = condition(
        rest + 60 * np.sin(angle) + 20 * np.sin(3 * angle), RATE, DetectionSettings()
    )
    assert (cleaned - condition(rest, RATE, PUBLISHED))[RATE // 4 :].std() < 1


def test_the_integrated_profile_turns_where_a_burst_begins_and_ends():
    profile = integrated_profile(np.array([1, -1, 1, 5, -5, 1, -1, 1]))
    assert profile.tolist() == [-1, -2, -3, 0, 3, 2, 1, 0]


def test_the_published_method_keeps_to_its_window_and_parts_bursts():
    signal = np.resize([1.0, -1.5], 4 * RATE)
    for start in (1000, 2500, 2800, RATE + 3100):
        signal[start : start + 100] *= 50
    assert find_bursts(signal, RATE, RATE, PUBLISHED) == [(2500, 2599), (2800, 2899)]
