"""Corrections that version 0.1.0 stored still find their recordings."""

import shutil

import numpy as np
import pandas as pd
import pytest

import emgdecomp
from emgdecomp.recordings.formats import open_recording
from emgdecomp.recordings.signals import read_muscles
from tests.recordings.lab import Session

CHANNELS = {"left": ["EXG1", "EXG2"], "right": ["EXG3", "EXG4"]}
# As commit badc8b2 computes them for the files that `sawtooth` gives.
FINGERPRINTS = {
    "bdf": "7e6a18b02e53231ef7efea9847f24f89",
    "bdf+": "7e6a18b02e53231ef7efea9847f24f89",
    "edf": "842fd21b0a572ed7470db4fece3c1770",
    "fif": "b13e7989082bdfe6defe43f8d88d8513",
    "vhdr": "36757d4cf2ddbd9fd45ae1a0cd10da67",
    "set": "36757d4cf2ddbd9fd45ae1a0cd10da67",
}


def sawtooth():
    samples = np.arange(3000)
    channels = {f"EXG{n}": samples * (3 + 2 * n) % 1009 * 1.7 - 300.0 * n for n in range(1, 5)}
    return Session(pd.DataFrame(), channels, 11 * (samples % 1000 == 500), 1000)


@pytest.mark.parametrize("kind", FINGERPRINTS)
def test_each_format_keeps_its_fingerprint(tmp_path, kind):
    path = tmp_path / sawtooth().save_as(tmp_path, kind).format(participant="S1")
    assert read_muscles(open_recording(path), CHANNELS)[1] == FINGERPRINTS[kind]


def test_a_stored_study_keeps_its_corrections(shared, tmp_path):
    for name in ("stored-v1", "thumb-emg"):
        shutil.copytree(shared / "data" / name, tmp_path / name, copy_function=shutil.copyfile)
    emgdecomp.run(tmp_path / "stored-v1/study.toml", until="trials", jobs=1)
    trials = pd.read_csv(tmp_path / "stored-v1/results/trials.csv", index_col="trial")
    assert trials.index[trials["reviewed"]].tolist() == [1, 4, 14]
    np.testing.assert_allclose(trials["pmt"][[1, 14]], [0.27734, 0.31982], atol=1e-5)
