import os
import shutil
import socket
import time

import pytest

import emgdecomp
from emgdecomp.pipeline.execution.settings import ClusterSettings
from emgdecomp.pipeline.execution.workers import Workers
from tests.pipeline.helpers import (
    ENVIRONMENT,
    dask_cluster,
    edit,
    finish,
    kill_once_busy,
    start,
    tables,
)

pytest.importorskip("dask_jobqueue")

SBATCH = """#!/bin/sh
cat > "$0.job"
setsid bash -c 'SLURM_JOB_ID=$$ exec bash "$0"' "$0.job" > "$0.log" 2>&1 < /dev/null &
echo "$!" | tee -a "$0.ids"
"""
SQUEUE = """#!/bin/bash
for job in $(cat "$(dirname "$0")/sbatch.ids"); do
    grep -qs "^State:.[^Z]" "/proc/$job/status" && echo "$job|RUNNING|None"
done
exit 0
"""
SCANCEL = """#!/bin/bash
echo "$1" >> "$0.log"
kill -KILL -- "-$1"
"""


def on_cluster(study, settings):
    edit(study, "[exclusions]", f"{settings}\n[exclusions]")
    shutil.rmtree(study.parent / "results")


def test_dask_gives_the_local_tables_although_a_worker_is_killed(study, finished, tmp_path):
    with dask_cluster(tmp_path) as (address, workers):
        on_cluster(study, f'[cluster]\nscheduler = "{address}"')
        process = start("emgdecomp", "run", study, "--until", "fits")
        for line in process.stdout:
            if line.startswith("Fitting"):
                break
        kill_once_busy(workers[1])
        finish(process)
    assert tables(study.parent / "results") == tables(finished / "results")


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    """Puts mocks of SLURM's commands on the path. `benchmarks.slurm` uses the real ones."""
    if not shutil.which("setsid"):
        pytest.skip("the mock of SLURM needs Linux")

    def install(**scripts):
        for name, script in scripts.items():
            (tmp_path / name).write_text(script, encoding="utf-8")
            (tmp_path / name).chmod(0o700)

    install(sbatch=SBATCH, squeue=SQUEUE, scancel=SCANCEL)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", ENVIRONMENT["PYTHONPATH"])
    monkeypatch.setattr("emgdecomp.pipeline.execution.slurm.ASK_EVERY_SECONDS", 0.2)
    return install


def on_slurm(function, items, **settings):
    settings = {"jobs": 1, "cores": 1, "interface": "lo"} | settings
    with Workers(ClusterSettings(slurm=settings)) as workers:
        return list(workers.map(function, items))


def test_a_job_of_several_workers_that_ends_is_replaced(slurm, tmp_path):
    def end_the_first_job(item):
        job = os.environ["SLURM_JOB_ID"]
        if item == 2 and (tmp_path / "sbatch.ids").read_text().split() == [job]:
            os.killpg(int(job), 9)
        return job

    jobs = on_slurm(end_the_first_job, range(4), cores=2)
    assert jobs[2] == (tmp_path / "sbatch.ids").read_text().split()[1]


@pytest.mark.parametrize(
    ("scripts", "message"),
    [
        ({"sbatch": "echo 'sbatch: error: invalid account' >&2; exit 1"}, "invalid account"),
        ({"sbatch": "echo 7", "squeue": "echo '7|PENDING|PartitionTimeLimit'"}, "'walltime'"),
        ({"sbatch": "echo 7", "squeue": ""}, r"2 jobs ended before.*slurm-7\.out"),
    ],
)
def test_jobs_that_cannot_start_stop_the_run(slurm, scripts, message):
    slurm(**{name: f"#!/bin/sh\n{line}" for name, line in (scripts | {"scancel": ""}).items()})
    with pytest.raises(emgdecomp.InputError, match=message):
        on_slurm(abs, [1])


def test_work_that_outlasts_every_job_stops_the_run(slurm):
    def end_the_job(_):
        time.sleep(1.5)
        os.killpg(int(os.environ["SLURM_JOB_ID"]), 9)

    with pytest.raises(emgdecomp.InputError, match=r"3 jobs ended without.*longer 'walltime'"):
        on_slurm(end_the_job, [1])


def test_slurm_jobs_do_the_work_over_tls_and_are_cancelled(study, finished, tmp_path, slurm):
    on_cluster(study, '[cluster.slurm]\njobs = 1\ncores = 1\npartition = "quick"\ninterface = "lo"')
    environment = ENVIRONMENT | {"PATH": os.environ["PATH"]}
    finish(start("emgdecomp", "run", study, "--until", "trials", env=environment, cwd=tmp_path))
    assert (
        tables(study.parent / "results")["trials.csv"] == tables(finished / "results")["trials.csv"]
    )
    job = (tmp_path / "sbatch.job").read_text(encoding="utf-8")
    for expected in "#SBATCH -p quick", "--cpus-per-task=1", "--nthreads 1", "tls://127.0.0.1":
        assert expected in job
    assert (tmp_path / "scancel.log").exists()


def test_an_absent_scheduler_is_named(study):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        on_cluster(study, f'[cluster]\nscheduler = "{address}"')
        environment = ENVIRONMENT | {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "1s"}
        output = finish(start("emgdecomp", "run", study, env=environment), status=2)
    assert f"no Dask scheduler answers at '{address}'" in output


def test_slurm_without_sbatch_says_so(study, monkeypatch, tmp_path):
    on_cluster(study, '[cluster.slurm]\ninterface = "lo"')
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(emgdecomp.InputError, match="no sbatch command"):
        emgdecomp.run(study)
