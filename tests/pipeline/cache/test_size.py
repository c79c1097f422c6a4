import pytest

import emgdecomp
from emgdecomp.pipeline.cache.onsets import MAX_PARTICIPANTS
from tests.pipeline.helpers import peak_memory, study_of_many


def test_ten_times_the_participants_take_no_more_memory(tmp_path):
    few, many = (
        peak_memory(
            "run", study_of_many(tmp_path / str(n), n, 200), "--until", "trials", "--jobs", 1
        )
        for n in (2, 20)
    )
    recording = (tmp_path / "2/recordings/S01.bdf").stat().st_size
    assert many - few < 4 * recording


def test_too_many_participants_are_refused_before_any_is_read(study):
    for number in range(MAX_PARTICIPANTS):
        (study.parent / f"recordings/{number}.bdf").touch()
    with pytest.raises(emgdecomp.InputError, match="limit is 2,000"):
        emgdecomp.run(study)


def test_too_many_trials_are_refused(study, monkeypatch):
    monkeypatch.setattr("emgdecomp.pipeline.cache.onsets.MAX_ROWS", 100)
    with pytest.raises(emgdecomp.InputError, match="more than the limit of 100 trials"):
        emgdecomp.run(study)
