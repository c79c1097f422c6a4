import mne
import numpy as np
import pandas as pd
import pytest

from emgdecomp.errors import InputError
from emgdecomp.simulation.recordings import SHAPES, Quality, simulate_emg, write_recording

TRIALS = pd.DataFrame(
    {
        "code": [11, 12, 11, 12],
        "response": ["left", "right", None, "left"],
        "rt": [0.5, 0.62, np.nan, 0.71],
        "pmt": [0.4, 0.5, np.nan, 0.55],
    }
)


def test_mne_reads_the_signals_and_triggers_back(tmp_path):
    truth = write_recording(TRIALS, tmp_path / "p.bdf", seed=3)
    raw = mne.io.read_raw_bdf(tmp_path / "p.bdf", verbose="error")
    events = mne.find_events(raw, verbose="error")
    assert events[:, 2].tolist() == [11, 100, 12, 200, 11, 12, 100]
    assert events[[0, 2, 4, 5], 0].tolist() == truth["sample"].tolist()
    rts = np.diff(events[:, 0])[[0, 2, 5]] / 2048
    np.testing.assert_allclose(rts, TRIALS.rt.dropna(), atol=0.5 / 2048)
    electrodes = raw.get_data(["EXG1", "EXG2", "EXG3", "EXG4"]) * 1e6
    expected = list(simulate_emg(TRIALS, seed=3).emg.values())
    offsets = electrodes[::2] - electrodes[1::2] - expected
    assert np.ptp(offsets, axis=1).max() < 0.05


@pytest.mark.parametrize("shape", SHAPES)
def test_bursts_begin_at_their_stated_onsets(shape):
    silent = Quality(burst=300, noise=0, mains=0, tonic=0)
    recording = simulate_emg(TRIALS, seed=2, shape=shape, quality=silent, partial=1)
    assert recording.trials.n_bursts.tolist() == [2, 2, 0, 2]
    for burst in recording.bursts.merge(recording.trials).itertuples():
        onset = burst.sample + round(burst.onset * 2048)
        signal = recording.emg[burst.hand]
        assert not signal[onset - 20 : onset].any()
        assert signal[onset : onset + 2].any()


def test_impossible_trials_and_unknown_choices_are_refused():
    with pytest.raises(InputError, match="trial 2"):
        simulate_emg(TRIALS.assign(pmt=[0.4, 0.7, np.nan, 0.5]), seed=0)
    with pytest.raises(InputError, match="Did you mean 'noisy'"):
        simulate_emg(TRIALS, seed=0, quality="noisey")
