"""Reaching Dask workers, through a scheduler's address or through SLURM."""

import shutil
import socket
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from typing import Any

import platformdirs
import psutil

from emgdecomp.errors import InputError, suggest
from emgdecomp.pipeline.cache.digests import code_digest
from emgdecomp.pipeline.execution.settings import ClusterSettings, SlurmSettings
from emgdecomp.pipeline.execution.slurm import WORKER_NAME, Jobs
from emgdecomp.progress import notice


@contextmanager
def connect(settings: ClusterSettings) -> Iterator[tuple[Executor, Callable[[bool], None]]]:
    """Yield the executor, and what to call while waiting for it, as `Jobs.keep_up` describes."""
    if not find_spec("dask_jobqueue"):
        raise InputError(
            "The study's [cluster] table needs Dask, which is not installed. In emgdecomp's "
            'folder, run: pip install ".[cluster]"'
        )
    from distributed import Client

    with ExitStack() as stack:
        jobs = None
        if settings.slurm:
            cluster = stack.enter_context(_scheduler(settings.slurm))
            for secret in "key", "cert", "ca_file":  # Else they stay on disk until Python ends.
                stack.enter_context(getattr(cluster, f"_job_{secret}"))
            client = stack.enter_context(Client(cluster, set_as_default=False))
            jobs = Jobs(settings.slurm, cluster.job_script(), lambda: _names(cluster))
            stack.callback(jobs.cancel)
        else:
            try:
                client = stack.enter_context(Client(settings.scheduler, set_as_default=False))
            except (OSError, ValueError) as error:
                raise InputError(
                    f"cluster.scheduler: no Dask scheduler answers at '{settings.scheduler}' "
                    f"({error}). Start it, or correct the address in the study file."
                ) from None
        keep_up = jobs.keep_up if jobs else lambda _: None
        if not client.nthreads():
            notice("Waiting for the first Dask worker.")
        while not client.nthreads():
            keep_up(False)
            time.sleep(0.2)
        _check_workers(client)
        yield client.get_executor(pure=False), keep_up


def _names(cluster: Any) -> list[str]:
    return [worker.name for worker in list(cluster.scheduler.workers.values())]


def _check_workers(client: Any) -> None:
    for address, digest in client.run(code_digest, on_error="return").items():
        if digest != code_digest():
            raise InputError(
                f"The Dask worker at {address} lacks emgdecomp, or has another version of it. "
                "Start the workers from the same environment as this command."
            )
    if max(client.nthreads().values(), default=1) > 1:
        notice("Each Dask worker uses one core. Start them with --nthreads 1 --nworkers auto.")


def _scheduler(slurm: SlurmSettings) -> Any:
    """A cluster without jobs, which knows the script that starts one."""
    from dask_jobqueue import SLURMCluster

    if not shutil.which("sbatch"):
        raise InputError(
            "cluster.slurm: there is no sbatch command on this machine. Run on the cluster's "
            "login node, or remove [cluster.slurm] from the study file."
        )
    network = {"interface": slurm.interface} if slurm.interface else {"host": socket.gethostname()}
    if slurm.interface and slurm.interface not in (known := psutil.net_if_addrs()):
        raise InputError(
            f"cluster.slurm.interface: this machine has no network interface '{slurm.interface}'. "
            + suggest(slurm.interface, known)
        )
    private = "127.0.0.1:0"
    return SLURMCluster(
        job_name="emgdecomp",
        cores=slurm.cores,
        processes=slurm.cores,
        memory=f"{slurm.memory_per_core * slurm.cores}GB",
        walltime=slurm.walltime,
        queue=slurm.partition,
        account=slurm.account,
        interface=slurm.interface,
        job_extra_directives=slurm.directives,
        worker_extra_args=["--no-dashboard", "--dashboard-address", private, "--name", WORKER_NAME],
        scheduler_options={"dashboard": False, "dashboard_address": private, **network},
        # Without TLS, anyone on the cluster could run code as this user through the scheduler.
        security=True,
        shared_temp_directory=platformdirs.user_cache_dir("emgdecomp", ensure_exists=True),
    )
