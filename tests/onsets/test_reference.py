"""Detection on the real recording, and on a simulator that is not ours."""

import importlib

import numpy as np
import pandas as pd
import pytest

import emgdecomp

STUDY = """
recordings.files = '{files}'
responses.left = {{ code = 100, emg = ["EXG1", "EXG2"] }}
responses.right = {{ code = 200, emg = ["EXG3", "EXG4"] }}
detection.method = "{method}"
[stimuli.codes]
"""


def trials_of(folder, files, codes, method="adaptive"):
    study = folder / "study.toml"
    lines = "".join(f'{code} = {{ stimulus = "left" }}\n' for code in codes)
    study.write_text(STUDY.format(files=files, method=method) + lines, encoding="utf-8")
    emgdecomp.run(study, folder / "results", until="trials", jobs=1)
    return pd.read_csv(folder / "results/trials.csv")


@pytest.fixture
def real(shared, tmp_path):
    def read(suffix, method="adaptive"):
        files = shared / f"data/thumb-emg/{{participant}}_data.{suffix}"
        return trials_of(tmp_path, files, [11, 12, 21, 22], method)

    return read


@pytest.mark.parametrize("suffix", ["edf", "vhdr"])
def test_copies_of_the_real_recording_give_the_same_trials(real, suffix):
    original, copy = real("bdf"), real(suffix)
    assert copy.rt.equals(original.rt)
    assert copy.n_bursts.equals(original.n_bursts)
    np.testing.assert_allclose(copy.pmt, original.pmt, atol=0.001, rtol=0)


@pytest.mark.parametrize("method", ["adaptive", "published"])
def test_real_onsets_are_near_myonsets(real, shared, method):
    theirs = pd.read_csv(shared / "data/thumb-emg/myonset_trials.csv")
    apart = (real("bdf", method).pmt - theirs.pmt).abs()
    assert apart.median() <= 0.005
    assert (apart <= 0.01).sum() >= 14


def test_few_replayed_trials_need_correcting_and_doubt_finds_them(shared, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(shared / "tools")
    replay = importlib.import_module("replay")
    # Reading all 2,400 segments would take most of the test's time.
    markers = (shared / "data/weindel2021/markers/S15.Markers").read_bytes()
    (tmp_path / "start.txt").write_bytes(b"New Segment".join(markers.split(b"New Segment")[:500]))
    played = replay.read_trials(tmp_path / "start.txt")
    truths = {
        name: replay.replay(played, tmp_path / f"{name}.bdf", quality, seed=15)
        for name, quality in replay.QUALITIES.items()
    }
    table = trials_of(tmp_path, "{participant}.bdf", truths["clean"].code.unique())
    wrong = caught = 0
    for name, truth in truths.items():
        own = table[table.participant == name]
        found = own[["trial", "pmt", "n_bursts"]]
        score = replay.score(found, truth)
        assert score["needs_correcting"] <= 0.03
        assert score["median_error_ms"] <= 2
        tenth = truth[truth.trial.isin(own.nlargest(len(own) // 10, "doubt").trial)]
        wrong += round(score["needs_correcting"] * len(truth))
        caught += round(replay.score(found, tenth)["needs_correcting"] * len(tenth))
    assert caught >= 0.8 * wrong > 0
