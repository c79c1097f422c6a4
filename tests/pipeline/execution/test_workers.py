import os
import subprocess
import sys
import time

import pytest

from emgdecomp.errors import InputError
from emgdecomp.pipeline.execution.settings import ClusterSettings
from emgdecomp.pipeline.execution.workers import Workers
from emgdecomp.progress import notice

pytestmark = pytest.mark.skipif(Workers(ClusterSettings()).jobs < 2, reason="needs two cores")


@pytest.fixture(scope="module")
def workers():
    with Workers(ClusterSettings(), 2) as pool:
        yield pool


def test_map_keeps_the_order_and_passes_on_notices(workers, caplog):
    def slow_first(number):
        time.sleep(0.3 * (number == 0))
        notice(f"item {number}")
        return number**2, os.getpid()

    squares, processes = zip(*workers.compute.map(slow_first, range(5)), strict=True)
    assert squares == (0, 1, 4, 9, 16)
    assert os.getpid() not in processes
    assert caplog.messages == [f"item {number}" for number in range(5)]


def test_map_raises_a_workers_error_as_it_was(workers):
    def refuse(number):
        raise InputError(f"bad {number}")

    with pytest.raises(InputError, match="bad 1"):
        list(workers.map(refuse, [1, 2]))


def test_workers_share_neither_cores_nor_compile_caches(workers, tmp_path):
    def surroundings(_):
        import numba
        import pytensor
        from threadpoolctl import threadpool_info

        (tmp_path / str(os.getpid())).touch()
        while len(list(tmp_path.iterdir())) < 2:
            time.sleep(0.01)
        threads = {numba.get_num_threads(), *(pool["num_threads"] for pool in threadpool_info())}
        return numba.config.CACHE_DIR, pytensor.config.base_compiledir, threads

    first, second = workers.map(surroundings, range(2))
    assert first[0] != second[0]
    assert first[1] != second[1]
    assert first[2] == second[2] == {1}


def test_an_item_that_kills_its_process_fails_alone(workers):
    def die_on_one(number):
        if number == 1:
            os._exit(1)
        return number

    attempts = dict(workers.each(die_on_one, range(4)))
    assert [attempts[number].value for number in range(4)] == [0, None, 2, 3]
    assert "memory" in attempts[1].failure


def test_one_job_starts_no_process():
    with Workers(ClusterSettings(), 1) as alone:
        assert set(alone.map(lambda _: os.getpid(), range(3))) == {os.getpid()}


def test_a_worker_that_ends_by_itself_gives_up_its_caches_quietly(tmp_path, monkeypatch):
    # loky replaces a worker that has grown, as one does while it compiles.
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    code = "from emgdecomp.pipeline.execution.workers import _settle_in; _settle_in(False)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stderr == ""
    assert not list(tmp_path.glob("*/lock.lease"))
