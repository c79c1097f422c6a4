"""The `[cluster]` table of a study file."""

from typing import Self

from pydantic import Field, model_validator

from emgdecomp.settings import Settings


class SlurmSettings(Settings):
    """Jobs to submit to SLURM. They are cancelled when the run ends."""

    jobs: int = Field(4, ge=1, le=1000)
    """How many jobs to submit."""
    cores: int = Field(4, ge=1, le=1024)
    """Cores per job. Each core runs one worker."""
    memory_per_core: float = Field(2.5, gt=0)
    """Gigabytes for each worker."""
    walltime: str = Field("02:00:00", pattern=r"^(\d+-)?\d+(:\d\d){0,2}$")
    """Time limit of each job, as `sbatch --time` takes it."""
    partition: str | None = None
    """Partition to submit to; the cluster's default if left out."""
    account: str | None = None
    """Account to charge; your default if left out."""
    interface: str | None = None
    """Network interface that joins the nodes, such as "ib0". By default, this host's name."""
    directives: list[str] = Field(default_factory=list)
    """Further `sbatch` options, such as "--qos=short"."""


class ClusterSettings(Settings):
    """Where the work runs: on this machine's cores, unless `scheduler` or `slurm` is given."""

    scheduler: str | None = None
    """Address of a running Dask scheduler, such as "tcp://node1:8786"."""
    slurm: SlurmSettings | None = None
    """Start Dask workers through SLURM."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if self.scheduler and self.slurm:
            raise ValueError("both 'scheduler' and 'slurm' are given. Keep one of them.")
        return self
