"""Locks and folder syncs, on a disk and on shares that offer less than a disk does."""

import errno
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import filelock
import pytest

from emgdecomp.files import locked, sync_folder

REFUSALS = [errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP]
HOLDER = """
import pathlib, sys, time
from emgdecomp.files import locked
with locked(pathlib.Path(sys.argv[1]), seconds=1):
    print("held", flush=True)
    time.sleep(60)
"""
needs_flock = pytest.mark.skipif(os.name == "nt", reason="Windows has no flock to refuse")


def refuse(monkeypatch, call, number):
    def refusal(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(call, refusal)


@pytest.fixture
def holder(tmp_path):
    """Another process, which holds the lock on a file system that offers everything."""
    command = [sys.executable, "-c", HOLDER, tmp_path / "lock"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "held\n"
        yield process
        process.kill()


@pytest.mark.parametrize("number", [0, *(pytest.param(n, marks=needs_flock) for n in REFUSALS)])
def test_no_update_is_lost_under_the_lock(tmp_path, monkeypatch, number):
    if number:
        refuse(monkeypatch, "fcntl.flock", number)
    counter = tmp_path / "counter"
    counter.write_text("0")

    def count(_):
        with locked(tmp_path / "lock"):
            before = int(counter.read_text())
            time.sleep(0.002)
            counter.write_text(str(before + 1))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count, range(20)))
    assert counter.read_text() == "20"


@pytest.mark.parametrize("flock", [True, pytest.param(False, marks=needs_flock)])
def test_a_holder_keeps_others_out_until_it_is_killed(tmp_path, monkeypatch, holder, flock):
    if not flock:
        refuse(monkeypatch, "fcntl.flock", errno.ENOLCK)
    waits = []
    with (
        pytest.raises(filelock.Timeout),
        locked(tmp_path / "lock", seconds=1, on_wait=lambda: waits.append(1)),
    ):
        pass
    assert waits == [1]
    holder.kill()
    holder.wait()
    with locked(tmp_path / "lock", seconds=1):
        pass


def test_the_lock_of_a_computer_that_was_switched_off_lapses(tmp_path, holder):
    lease = tmp_path / "lock.lease"
    record = lease.read_text()
    holder.kill()
    holder.wait()
    [host] = [line for line in record.splitlines() if line.startswith("host=")]
    lease.write_text(record.replace(host, "host=elsewhere"), newline="\n")
    waits = []
    with locked(tmp_path / "lock", seconds=1, on_wait=lambda: waits.append(1)):
        assert waits == [1]


@needs_flock
def test_a_fault_of_the_disk_is_not_taken_for_a_missing_lock(tmp_path, monkeypatch):
    refuse(monkeypatch, "fcntl.flock", errno.EIO)
    with pytest.raises(OSError, match=os.strerror(errno.EIO)), locked(tmp_path / "lock"):
        pass


@pytest.mark.skipif(os.name == "nt", reason="Windows opens no folder")
def test_a_folder_is_synced_where_that_is_offered(tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_ino))
    sync_folder(tmp_path)
    assert synced == [tmp_path.stat().st_ino]
    refuse(monkeypatch, "os.fsync", errno.EINVAL)
    sync_folder(tmp_path)
