import itertools
import os
import shutil
import signal
from pathlib import Path

import psutil
import pytest

import emgdecomp
from emgdecomp.pipeline.cache.results_folder import UNFINISHED, open_results
from tests.pipeline.helpers import edit, finish, start, stop, tables, wait_until

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


def run_command(study, *options, **popen):
    return start("emgdecomp", "run", study, "--until", "fits", *options, **popen)


def test_stopped_before_any_one_move_old_and_new_files_never_mix(study, tmp_path, monkeypatch):
    old = tables(study.parent / "results")
    edit(study, "max_rt = 4", "max_rt = 0.8")
    emgdecomp.run(study, tmp_path / "reference", until="trials")
    new = tables(tmp_path / "reference")
    assert old["trials.csv"] != new["trials.csv"]

    for allowed in itertools.count():
        out = shutil.copytree(study.parent / "results", tmp_path / str(allowed))
        moves = itertools.count()

        def rename(source, target, moves=moves, allowed=allowed):
            if next(moves) == allowed:
                raise KeyboardInterrupt
            source.replace(target)

        with monkeypatch.context() as patch:
            patch.setattr(Path, "rename", rename)
            try:
                emgdecomp.run(study, out, until="trials")
                break
            except KeyboardInterrupt:
                left = tables(out).items()
        assert left <= old.items() or left <= new.items()
        assert (out / UNFINISHED).exists()
        if allowed % 4 == 0:
            emgdecomp.run(study, out, until="trials")
            assert tables(out) == new
            assert not (out / UNFINISHED).exists()
    assert allowed > len(new)


def test_killed_at_each_stage_a_study_ends_with_the_same_tables(study, finished):
    results = study.parent / "results"
    shutil.rmtree(results)
    expected = tables(finished / "results")
    for sign in (".cache/marks/*/*.zip", "exclusions.csv", "fits/*"):
        process = run_command(study, "--jobs", 1)
        try:
            wait_until(lambda sign=sign: any(results.glob(sign)))
        finally:
            stop(process)
        assert tables(results).items() <= expected.items()
    assert "the onsets of S01" not in emgdecomp.run(study, until="fits", jobs=1).redone
    assert tables(results) == expected


@posix
@pytest.mark.skipif((os.cpu_count() or 1) < 2, reason="needs two cores")
@pytest.mark.parametrize(("how", "status"), [("SIGINT", 130), ("SIGKILL", -9)])
def test_no_worker_outlives_an_interrupted_run(study, how, status):
    shutil.rmtree(study.parent / "results/fits")
    process = run_command(study, "--jobs", 2)

    def workers():
        return [child for child in process.children() if "popen_loky" in " ".join(child.cmdline())]

    wait_until(lambda: len(workers()) == 2)
    started = workers()
    process.send_signal(getattr(signal, how))
    assert "Traceback" not in finish(process, status, seconds=60)
    _, alive = psutil.wait_procs(started, timeout=5)
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in alive)


@posix
def test_after_a_full_disk_the_next_run_carries_on(study, finished):
    import resource

    results = study.parent / "results"
    (results / "trials.csv").unlink()

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    output = finish(run_command(study, preexec_fn=fill_disk), status=2)
    assert "free space" in output
    assert "Traceback" not in output
    assert not (results / "trials.csv").exists()
    assert emgdecomp.run(study, until="fits").redone == ["the trial tables"]
    assert tables(results) == tables(finished / "results")


def test_a_second_run_waits_for_the_first(study, finished):
    results = study.parent / "results"
    (results / "trials.csv").unlink()
    with open_results(results):
        second = run_command(study)
        assert "Waiting" in second.stdout.readline()
        assert not (results / "trials.csv").exists()
    finish(second)
    assert tables(results) == tables(finished / "results")
