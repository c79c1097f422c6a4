import os
import shutil
import socket

import pytest

import emgdecomp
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
cp "$1" "$0.job"
setsid bash "$0.job" > "$0.log" 2>&1 < /dev/null &
echo "Submitted batch job $!"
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


@pytest.mark.skipif(not shutil.which("setsid"), reason="the mock of SLURM needs Linux")
def test_slurm_jobs_do_the_work_over_tls_and_are_cancelled(study, finished, tmp_path):
    for name, script in {"sbatch": SBATCH, "scancel": SCANCEL}.items():
        (tmp_path / name).write_text(script, encoding="utf-8")
        (tmp_path / name).chmod(0o700)
    on_cluster(study, '[cluster.slurm]\njobs = 1\ncores = 1\npartition = "quick"\ninterface = "lo"')
    environment = ENVIRONMENT | {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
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
