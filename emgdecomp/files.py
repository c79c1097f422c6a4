"""Reading text, writing files whole or not at all, locks, and the files that we ship."""

import errno
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import filelock
from bs4 import UnicodeDammit

from emgdecomp.errors import InputError

ENCODINGS = ["utf-8", "windows-1252"]
MAX_TEXT_BYTES = 500_000_000
LEASE_SECONDS = 30.0
# What network file systems answer to a call that they do not offer.
NOT_OFFERED = {errno.EINVAL, errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP}


def read_bytes(path: Path) -> bytes:
    """The whole of a table, marker or settings file."""
    try:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise InputError(
                f"{path} is larger than the limit of {MAX_TEXT_BYTES // 10**6} MB. "
                "Check that it is the right file, or split it."
            )
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def read_text(path: Path) -> str:
    text = UnicodeDammit(read_bytes(path), user_encodings=ENCODINGS).unicode_markup
    if text is None or "\0" in text:
        raise InputError(f"{path} is not a text file. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` once the block has succeeded."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{os.getpid()}-{path.name}")
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):
            error.filename, error.filename2 = str(path), None  # The name that the user knows.
        raise
    finally:
        partial.unlink(missing_ok=True)


def sync_folder(folder: Path) -> None:
    """Put the names of a folder's files on disk, so that a new file survives a power cut.

    Windows and many network shares refuse this, each with an error of its own. The files are
    written all the same, so a refusal is no failure.
    """
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def locked(
    path: Path, *, seconds: float = -1, on_wait: Callable[[], None] = lambda: None
) -> Iterator[None]:
    """Keep out other threads, processes and computers that lock the same path.

    This calls `on_wait` if it has to wait, and raises `filelock.Timeout` after `seconds`, if they
    are given. All who lock one path must give the same `seconds`.

    Two locks are held. The system's own is never taken from a process that is only suspended, but
    some shares do not offer it, or not to every computer. A lease works wherever files can be
    made, and lapses when its holder has died: at once on the same computer, and within
    `LEASE_SECONDS` on another.
    """
    # Whoever may write in the folder must be able to take the lock, whatever their login.
    system = filelock.FileLock(path, mode=0o666, thread_local=False, fallback_to_soft=False)
    lapse = LEASE_SECONDS if seconds <= 0 else min(LEASE_SECONDS, seconds / 2)
    lease = filelock.SoftFileLease(f"{path}.lease", thread_local=False, lease_duration=lapse)

    def acquire(lock: filelock.BaseFileLock) -> filelock.AcquireReturnProxy:
        with suppress(filelock.Timeout):
            return lock.acquire(blocking=False)
        on_wait()
        return lock.acquire(timeout=seconds)

    with ExitStack() as held:
        try:
            held.enter_context(acquire(system))
        except OSError as error:
            if error.errno not in NOT_OFFERED:
                raise
        held.enter_context(acquire(lease))
        yield


def shipped(folder: str) -> Path:
    """`models` or `pipelines`: inside the package once installed, beside it in a checkout."""
    package = Path(__file__).parent
    beside = package.parent
    return (beside if (beside / "pyproject.toml").exists() else package) / folder
