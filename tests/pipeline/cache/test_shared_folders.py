"""Results on a network drive, where others read them and the disk may offer little, or be full."""

import errno
import os
import shutil

import pandas as pd
import pytest

import emgdecomp
from emgdecomp.cli import main
from emgdecomp.pipeline.execution.settings import ClusterSettings
from emgdecomp.pipeline.execution.workers import Workers
from tests.pipeline.helpers import edit, tables


def refusal(number):
    def refuse(*_, **__):
        raise OSError(number, os.strerror(number))

    return refuse


@pytest.mark.skipif(os.name == "nt", reason="Windows has no flock to refuse")
@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP])
def test_a_run_needs_no_flock_fsync_chmod_or_links(study, finished, tmp_path, monkeypatch, number):
    for call in "fcntl.flock", "os.fsync", "os.fchmod", "os.chmod", "os.link", "os.symlink":
        monkeypatch.setattr(call, refusal(number))
    emgdecomp.run(study, tmp_path / "share", until="trials", jobs=1)
    assert tables(tmp_path / "share")["trials.csv"] == tables(finished / "results")["trials.csv"]


def test_nothing_is_made_for_its_owner_alone(study, tmp_path, monkeypatch):
    """Windows turns such a mode into an access list, which files keep when they are moved."""
    modes, mkdir = [], os.mkdir
    monkeypatch.setattr(os, "mkdir", lambda path, mode: (modes.append(mode), mkdir(path, mode)))
    before = os.umask(0o022)
    try:
        emgdecomp.run(study, tmp_path / "new", until="trials", jobs=1)
    finally:
        os.umask(before)
    assert set(modes) == {0o777}
    assert all(path.stat().st_mode & 0o044 == 0o044 for path in (tmp_path / "new").rglob("*"))


@pytest.mark.parametrize("elsewhere", [False, True])
def test_results_name_no_folder_of_this_computer(study, tmp_path, monkeypatch, elsewhere):
    recordings = study.parent / "recordings"
    if elsewhere:
        recordings = shutil.move(recordings, tmp_path / "raw data")
        edit(study, "recordings/{", f"{recordings.as_posix()}/{{")
    (recordings / "S02.bdf").write_bytes(b"not a recording")
    (recordings / "S03.bdf").write_bytes((recordings / "S03.bdf").read_bytes()[:-5000])
    people = "participant,group\nS01,old\nS02,old\nS03,OLD\nS04,new\n"
    (study.parent / "people.csv").write_text(people, encoding="utf-8")
    edit(study, "[exclusions]", '[participants]\ntable = "people.csv"\n[exclusions]')
    monkeypatch.setattr("pyarrow.parquet.read_schema", lambda path: path.with_stem("x").open())
    results = emgdecomp.run(study, tmp_path / "new", jobs=1).folder
    assert "FileNotFoundError" in pd.read_csv(results / "failures.csv")["reason"][1]
    assert "S02.bdf" in pd.read_csv(results / "failures.csv")["reason"][0]
    assert "people.csv" in (results / "notices.csv").read_text(encoding="utf-8")
    assert "people.csv" in (results / "report.html").read_text(encoding="utf-8")
    files = [path for path in results.rglob("*") if path.is_file()]
    assert [path.name for path in files if tmp_path.name.encode() in path.read_bytes()] == []


@pytest.mark.parametrize(
    ("writer", "lost"),
    [
        ("emgdecomp.pipeline.cache.onsets.find_onsets", ".cache/marks"),
        ("emgdecomp.pipeline.steps.fits.write_fit", "fits"),
        ("emgdecomp.report.page.write_report", "outdated"),
    ],
)
@pytest.mark.parametrize("number", [errno.ENOSPC, errno.EDQUOT])
def test_a_full_disk_is_no_failure_of_a_part(study, monkeypatch, capsys, writer, lost, number):
    shutil.rmtree(study.parent / "results" / lost, ignore_errors=True)
    monkeypatch.setattr(writer, refusal(number))
    assert main(["run", str(study), "--jobs", "1"]) == 2
    assert "not enough free space" in capsys.readouterr().err
    assert not (study.parent / "results/failures.csv").exists()


def test_a_full_disk_in_a_worker_stops_the_run(monkeypatch):
    monkeypatch.setattr("loky.cpu_count", lambda: 2)
    with Workers(ClusterSettings(), 2) as workers, pytest.raises(OSError) as raised:
        list(workers.each(refusal(errno.ENOSPC), [1, 2]))
    assert raised.value.errno == errno.ENOSPC
