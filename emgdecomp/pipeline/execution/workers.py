"""The one place that decides where work runs: in this process, in local ones, or over Dask."""

import atexit
import itertools
import os
import pickle
import shlex
import signal
import socket
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, as_completed
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

import cloudpickle
import filelock
import loky
import platformdirs
import psutil

from emgdecomp.compute import Compute
from emgdecomp.errors import InputError, is_full_disk
from emgdecomp.files import locked
from emgdecomp.inference.kinds import register_family, registered_families
from emgdecomp.pipeline.execution.settings import ClusterSettings
from emgdecomp.progress import collecting_notices, console, notice

ONE_THREAD = {
    f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMEXPR", "NUMBA")
} | {"VECLIB_MAXIMUM_THREADS": "1"}
BYTES_PER_WORKER = 1_500_000_000
WORKER_DIED = "the process that worked on it died, perhaps for lack of memory. Try fewer --jobs."


@dataclass(frozen=True)
class Attempt:
    """What became of one item: its value or its error, and what was said on the way."""

    value: Any = None
    error: Exception | None = None
    notices: tuple[str, ...] = ()

    @property
    def failure(self) -> str:
        """The error in one line."""
        if isinstance(self.error, InputError):
            return str(self.error)
        return f"{type(self.error).__name__}: {self.error}"


def attempt(function: Callable[[Any], Any], item: Any) -> Attempt:
    """A full disk is no fault of the item, so it alone is raised."""
    with collecting_notices() as notices:
        try:
            return Attempt(value=function(item), notices=tuple(notices))
        except Exception as error:
            return _failed(error, notices)


def _failed(error: Exception, notices: Sequence[str] = ()) -> Attempt:
    if is_full_disk(error):
        raise error
    return Attempt(error=error, notices=tuple(notices))


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Threads change the order of BLAS's sums, and a sampler magnifies the last digit."""
    import scipy.linalg  # noqa: F401  (only a library that is loaded can be limited)
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, user_api="blas"):
        yield


class Workers:
    """Processes start when work first needs them, and stop when the `with` block ends."""

    def __init__(self, cluster: ClusterSettings, jobs: int | None = None) -> None:
        if jobs is not None and jobs < 1:
            raise InputError(f"--jobs is {jobs}. Give 1 or more, or leave it out for all cores.")
        room = max(1, psutil.virtual_memory().total // BYTES_PER_WORKER)
        self.jobs = min(jobs or room, loky.cpu_count())
        self.remote = bool(cluster.scheduler or cluster.slurm)
        self._cluster = cluster
        self._executor: Executor | None = None
        self._keep_up: Callable[[bool], None] = lambda _: None
        self._size = 0
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    @property
    def compute(self) -> Compute:
        """For a stage that runs in this process and spreads its own work."""
        return Compute(threads=self.jobs, map=self.map)

    def threads_each(self, items: int) -> int:
        """How many threads each of so many items can use without taking another's core."""
        return 1 if self.remote else max(1, self.jobs // items)

    def each(
        self, function: Callable[[Any], Any], items: Sequence[Any]
    ) -> Iterator[tuple[int, Attempt]]:
        """Yield each item's index and attempt as it finishes. One failure stops no other item."""
        if not items or (not self.remote and min(self.jobs, len(items)) == 1):
            yield from enumerate(attempt(function, item) for item in items)
            return
        interrupted = []
        for index, result in self._spread(function, items):
            if result is None:
                interrupted.append(index)
            else:
                yield index, result
        # A dying process takes the whole local pool with it; run alone, the culprit shows.
        for index in sorted(interrupted):
            [(_, result)] = self._spread(function, [items[index]])
            yield index, result or Attempt(error=RuntimeError(WORKER_DIED))

    def map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        """Like the built-in `map`."""
        early: dict[int, Attempt] = {}
        turn = 0
        for index, result in self.each(function, list(items)):
            early[index] = result
            while turn in early:
                result = early.pop(turn)
                turn += 1
                for message in result.notices:
                    notice(message)
                if result.error:
                    raise result.error
                yield result.value

    def _spread(
        self, function: Callable[[Any], Any], items: Sequence[Any]
    ) -> Iterator[tuple[int, Attempt | None]]:
        """None stands for an item that was lost when a local process died."""
        executor = self._start(min(self.jobs, len(items)))
        futures = {}
        for index, item in enumerate(items):
            task = cloudpickle.dumps((registered_families(), function, item))
            try:
                futures[executor.submit(_work, task, self.remote)] = index
            except BrokenExecutor:
                self._size = 0
                yield index, None
        for future in self._as_completed(set(futures)):
            index = futures.pop(future)
            try:
                result = pickle.loads(future.result())
            except BrokenExecutor:
                self._size, result = 0, None
            except CancelledError:
                raise InputError(
                    "The connection to the Dask scheduler was lost. Run again to carry on."
                ) from None
            except Exception as error:  # Dask gives up on an item that keeps killing workers.
                result = _failed(error)
            yield index, result

    def _as_completed(self, waiting: set[Future]) -> Iterator[Future]:
        """Meanwhile, see to it that there are workers."""
        while waiting:
            before = len(waiting)
            with suppress(TimeoutError):
                for future in as_completed(waiting, timeout=1):
                    waiting.remove(future)
                    yield future
            self._keep_up(len(waiting) < before)

    def _start(self, size: int) -> Executor:
        if self._executor and (self.remote or self._size >= size):
            return self._executor
        self._stop()
        if self.remote:
            from emgdecomp.pipeline.execution.remote import connect

            self._executor, self._keep_up = self._cleanup.enter_context(connect(self._cluster))
        else:
            # loky takes the memory that a fit needs for a leak, and restarts the worker.
            warnings.filterwarnings("ignore", "A worker was restarted", UserWarning)
            pool = loky.ProcessPoolExecutor(
                size, initializer=_follow, initargs=(os.getpid(),), env=ONE_THREAD
            )
            self._cleanup.callback(pool.shutdown, kill_workers=True)
            self._executor = pool
        self._size = size
        return self._executor

    def _stop(self) -> None:
        self._cleanup.close()
        self._executor = None


# PyTensor and HDF5 are not thread-safe, and a Dask worker may have been given several threads.
_one_at_a_time = threading.Lock()


def _work(task: bytes, remote: bool) -> bytes:
    """Runs in a worker. The task stays pickled until the compile caches have been chosen."""
    with _one_at_a_time:
        _settle_in(remote)
        families, function, item = pickle.loads(task)
        for family in families:
            register_family(family)
        result = attempt(function, item)
    if result.error:
        result.error.add_note("".join(traceback.format_tb(result.error.__traceback__)))
    return cloudpickle.dumps(result)


@cache
def _settle_in(remote: bool) -> ExitStack:
    """Claim compile caches that no other living worker has, and that later workers inherit.

    numba, and PyTensor through it, update a cache's index without a lock: two writers can file
    one's machine code under the other's signature or processor. The claim lasts as long as the
    returned stack, which `cache` keeps for the life of the process.
    """
    console.quiet = True
    os.environ.update(ONE_THREAD)
    root = Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_path("emgdecomp"))
    claim = ExitStack()
    # Left to the interpreter's teardown, releasing the lock would fail and print a traceback.
    atexit.register(claim.close)
    for number in itertools.count(int(remote)):
        folder = root / f"{socket.gethostname()}-worker-{number}"
        folder.mkdir(parents=True, exist_ok=True)
        with suppress(filelock.Timeout):
            claim.enter_context(locked(folder / "lock", seconds=0))
            break
    # Local worker 0 keeps the usual caches, which the waiting main process has no use for.
    if number:
        flags = [os.environ.get("PYTENSOR_FLAGS"), f"base_compiledir={shlex.quote(str(folder))}"]
        os.environ["PYTENSOR_FLAGS"] = ",".join(filter(None, flags))
        os.environ["NUMBA_CACHE_DIR"] = str(folder)
    return claim


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the main process, and never outlive it."""

    def exit_with_parent() -> None:
        with suppress(psutil.NoSuchProcess):
            main = psutil.Process(parent)
            while main.is_running() and main.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()
