"""Commands and Dask clusters in processes of their own, and their files; also for benchmarks."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

import emgdecomp

HERE = Path(__file__).parent
ENVIRONMENT = os.environ | {
    "PYTHONPATH": os.pathsep.join([str(HERE / "loopback"), str(HERE.parents[1])])
}
PRIVATE = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def start(module, *arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "env": ENVIRONMENT} | options
    command = [sys.executable, "-m", module, *map(str, arguments)]
    return psutil.Popen(command, encoding="utf-8", **options)


def finish(process, status=0, seconds=600):
    """What the process printed, once it has ended as it should."""
    try:
        output, _ = process.communicate(timeout=seconds)
    finally:
        stop(process)
    assert process.returncode == status, output
    return output


def stop(process):
    if process.poll() is None:
        process.kill()
        process.communicate()


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)
    return result


@contextmanager
def dask_cluster(folder, workers=2):
    """Yield a scheduler's address and its worker processes, which nothing restarts."""
    quiet = {"stdout": subprocess.DEVNULL, "cwd": folder}
    about = folder / "scheduler.json"
    arguments = [*PRIVATE, "--port", 0, "--scheduler-file", about]
    started = [start("distributed.cli.dask_scheduler", *arguments, **quiet)]
    try:
        wait_until(lambda: about.exists() and about.read_bytes().endswith(b"}"), 60)
        address = json.loads(about.read_bytes())["address"]
        arguments = [address, *PRIVATE, "--no-nanny", "--nthreads", 1, "--local-directory", folder]
        started += [
            start("distributed.cli.dask_worker", *arguments, **quiet) for _ in range(workers)
        ]
        yield address, started[1:]
    finally:
        for process in started:
            stop(process)


def tables(results):
    """The content of every current table, by its path."""
    found = {path.relative_to(results): path for path in results.rglob("*.csv")}
    return {
        name.as_posix(): path.read_bytes()
        for name, path in found.items()
        if name.parts[0] not in (".cache", "outdated")
    }


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")


def kill_once_busy(worker):
    """An idle worker uses next to no processor time, so this one has a task when it dies."""
    idle = worker.cpu_times().user
    wait_until(lambda: worker.cpu_times().user > idle + 0.5)
    worker.kill()


def study_of_many(folder, participants, trials):
    """Everyone has the same recording, so that it takes the disk space of one."""
    study = emgdecomp.simulate_study(out=folder, participants=1, trials=trials)
    for number in range(2, participants + 1):
        (folder / f"recordings/S{number:02}.bdf").hardlink_to(folder / "recordings/S01.bdf")
    return study


def peak_memory(*arguments):
    """The most bytes that a command and its workers held at once."""
    process = start("emgdecomp", *arguments, stdout=subprocess.DEVNULL)
    peak = 0
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            everyone = [process, *process.children()]
            peak = max(peak, sum(each.memory_info().rss for each in everyone))
        time.sleep(0.03)
    finish(process)
    return peak
