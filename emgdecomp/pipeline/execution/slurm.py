"""Keeping a number of SLURM jobs in the queue, and stopping where that cannot help.

dask-jobqueue writes the job script. Its own scaling does not notice the end of a job that has
several workers, and only logs what `sbatch` refuses.
"""

import os
import re
import subprocess
import time
from collections.abc import Callable, Iterable

from emgdecomp.errors import InputError
from emgdecomp.pipeline.execution.settings import SlurmSettings
from emgdecomp.progress import notice

WORKER_NAME = "job-$SLURM_JOB_ID"
ASK_EVERY_SECONDS = 10
# Why SLURM holds a job that it has accepted but will never start.
_HOPELESS = re.compile(r"Partition(TimeLimit|NodeLimit|Config)|PerJob|BadConstraints|Invalid")


class Jobs:
    """The jobs of one run. `workers` gives the names of the Dask workers that are connected."""

    def __init__(
        self, settings: SlurmSettings, script: str, workers: Callable[[], Iterable[str]]
    ) -> None:
        self._settings = settings
        self._script = script
        self._workers = workers
        self._queued: set[str] = set()
        self._have_worked: set[str] = set()
        self._where: list[str] = []
        self._asked_at = -float("inf")
        self._ended_without_result = 0
        self._stillborn = 0
        self._refusal = ""

    def keep_up(self, has_new_result: bool = False) -> None:
        """Replace the jobs that have ended. Call it often, as long as there is work."""
        if has_new_result:
            self._ended_without_result = 0
        working = {name.split("-")[1] for name in self._workers()}
        self._have_worked |= working
        is_complete = len(self._queued & working) == self._settings.jobs
        if is_complete or time.monotonic() < self._asked_at + ASK_EVERY_SECONDS:
            return
        self._asked_at = time.monotonic()
        if self._queued - working:
            self._forget_ended(working)
        while len(self._queued) < self._settings.jobs and self._submit():
            pass

    def cancel(self) -> None:
        if self._queued:
            _call("scancel", *self._where, *self._queued)

    def _submit(self) -> bool:
        done = _call("sbatch", "--parsable", script=self._script)
        if found := re.search(r"(?m)^(\d+)(?:;(\S+))?$", done.stdout):
            self._queued.add(found[1])
            self._where = [f"--clusters={found[2]}"] if found[2] else []
            return True
        said = " ".join((done.stderr or done.stdout).split())
        if not self._queued:
            raise InputError(
                f"cluster.slurm: SLURM refused the job ({said}). Correct [cluster.slurm] in the "
                "study file, and run again."
            )
        if said != self._refusal:  # A limit on each user's jobs lets the others go on.
            self._refusal = said
            notice(f"SLURM refused a job ({said}). The run goes on with {len(self._queued)}.")
        return False

    def _forget_ended(self, working: set[str]) -> None:
        own = f"--user={os.getuid()}"
        done = _call("squeue", *self._where, own, "--all", "--noheader", "--format=%i|%T|%r")
        if done.returncode:
            return  # A busy controller fails to answer now and then.
        listed = re.findall(r"(?m)^(\d+)\|(?!COMPLETING)\w+\|(.*)$", done.stdout)
        reasons = {job: reason for job, reason in listed if job in self._queued}
        if hopeless := [reason for reason in reasons.values() if _HOPELESS.search(reason)]:
            raise InputError(
                f"cluster.slurm: SLURM will not start the job ({hopeless[0]}). Ask for a shorter "
                "'walltime', fewer 'cores' or another 'partition', and run again."
            )
        for job in sorted(self._queued - reasons.keys(), key=int):
            self._queued.remove(job)
            if job in self._have_worked:
                self._stillborn = 0
                self._ended_without_result += 1
                notice(f"SLURM job {job} has ended, and another takes its place.")
            else:
                self._stillborn += 1
            if self._stillborn > self._settings.jobs and not working:
                raise InputError(
                    f"cluster.slurm: {self._stillborn} jobs ended before their workers had reached "
                    f"this machine. The output of job {job}, by default slurm-{job}.out, says why. "
                    "Check 'interface', and that the nodes see this installation of emgdecomp."
                )
        # By then each of the jobs has been replaced by one that had all its time for one task.
        if self._ended_without_result > 2 * self._settings.jobs:
            raise InputError(
                f"cluster.slurm: {self._ended_without_result} jobs ended without finishing any "
                f"work. Give a longer 'walltime' than {self._settings.walltime}, and run again."
            )


def _call(*command: str, script: str = "") -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, input=script, capture_output=True, text=True, check=False)
