"""Checks against a real SLURM: a run, jobs that reach their time limit, and jobs that are refused.

    sudo apt-get install slurm-wlm munge
    sudo .venv/bin/python -m benchmarks.slurm

It starts a cluster of one node in a temporary folder, inside a network namespace that has only the
loopback interface, and stops it again. It takes about three minutes, most of it waiting, since
SLURM's shortest time limit is a minute.
"""

import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import emgdecomp
from emgdecomp.pipeline.execution.settings import ClusterSettings
from emgdecomp.pipeline.execution.workers import Workers
from tests.pipeline.helpers import finish, start, wait_until

CONFIGURATION = """
ClusterName=check
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
KillWait=5
NodeName={host} NodeAddr=127.0.0.1 CPUs=4 RealMemory=16000
PartitionName=short Nodes={host} Default=YES MaxTime=10 State=UP
"""


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()


@contextmanager
def slurm(folder):
    host = socket.gethostname().partition(".")[0]
    (folder / "slurm.conf").write_text(CONFIGURATION.format(host=host, folder=folder))
    os.environ["SLURM_CONF"] = str(folder / "slurm.conf")
    (folder / "spool").mkdir()
    subprocess.run(["mungekey", f"--keyfile={folder}/munge.key"], check=True)
    files = {"key-file": "key", "socket": "socket", "pid-file": "pid", "seed-file": "seed"}
    munge = [f"--{option}={folder}/munge.{ending}" for option, ending in files.items()]
    with ExitStack() as daemons:
        for command in ["munged", "--foreground", *munge], ["slurmctld", "-D"], ["slurmd", "-D"]:
            log = daemons.enter_context((folder / f"{command[0]}.log").open("w"))
            daemon = daemons.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
            daemons.callback(daemon.terminate)
            wait_until((folder / "munge.socket").exists, 20)
        wait_until(lambda: output("sinfo", "--noheader", "--format=%T") == "idle", 60)
        try:
            yield
        finally:
            output("scancel", "--me")
            wait_until(queue_is_empty, 60)


def queue_is_empty():
    time.sleep(0.5)
    return not output("squeue", "--noheader")


def run_on_slurm(study, lines, status):
    """What the command printed, and how long it took."""
    copy = study.with_name("on-slurm.toml")
    settings = f'\n[cluster.slurm]\ninterface = "lo"\njobs = 1\n{lines}\n'
    copy.write_text(study.read_text(encoding="utf-8") + settings, encoding="utf-8")
    started = time.monotonic()
    out = study.parent / f"status-{status}"
    options = ["--until", "trials", "--out", out]
    said = finish(start("emgdecomp", "run", copy, *options, env=os.environ), status, 180)
    seconds = time.monotonic() - started
    wait_until(queue_is_empty, 60)
    return said, seconds


def check_runs(folder):
    study = emgdecomp.simulate_study(out=folder / "study", participants=2, trials=48, jobs=1)
    local = emgdecomp.run(study, until="trials", jobs=1).folder / "trials.csv"
    _, seconds = run_on_slurm(study, 'cores = 2\nwalltime = "5"', 0)
    assert (study.parent / "status-0/trials.csv").read_bytes() == local.read_bytes()
    print(f"A run gives the local trials.csv and leaves no job: {seconds:.0f} s")
    for lines, expected in {
        'partition = "absent"': "invalid partition",
        'walltime = "5"\nmemory_per_core = 100': "Memory specification can not be satisfied",
        'walltime = "02:00:00"': "PartitionTimeLimit",
        'walltime = "5"\ndirectives = ["--output=/absent/job.out"]': "ended before their workers",
    }.items():
        said, seconds = run_on_slurm(study, lines, 2)
        assert expected in said and "Traceback" not in said, said
        print(f"Status 2 after {seconds:.0f} s: {said.splitlines()[-1]}")


def check_time_limit():
    def nap(number):
        time.sleep(5)
        return number, os.environ["SLURM_JOB_ID"]

    # Two workers need 110 s for these, and SLURM ends a job of a minute within 90 s.
    settings = {"jobs": 1, "cores": 2, "walltime": "1", "interface": "lo"}
    started = time.monotonic()
    with Workers(ClusterSettings(slurm=settings)) as workers:
        numbers, jobs = zip(*workers.map(nap, range(44)), strict=True)
    assert numbers == tuple(range(44))
    assert len(set(jobs)) > 1
    assert "JobState=TIMEOUT" in output("scontrol", "show", "job", jobs[0])
    wait_until(queue_is_empty, 60)
    seconds = time.monotonic() - started
    print(f"44 tasks outlive a job's time limit, on {len(set(jobs))} jobs: {seconds:.0f} s")


def main():
    if sys.argv[1:] != ["inside"]:
        again = [sys.executable, "-u", "-m", "benchmarks.slurm", "inside"]
        os.execvp("unshare", ["unshare", "--net", *again])
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    # SLURM resolves no name on a machine whose only address is 127.0.0.1.
    subprocess.run(["ip", "address", "add", "127.0.0.2/8", "dev", "lo"], check=True)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        folder.chmod(0o755)  # munged wants its socket within everyone's reach.
        os.chdir(folder)
        with slurm(folder):
            print(output("sbatch", "--version"))
            check_runs(folder)
            check_time_limit()


if __name__ == "__main__":
    main()
