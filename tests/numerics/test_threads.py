import threading

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from mvcpipe.numerics import threads
from mvcpipe.training.runtime import get_runtime, runtime


def test_parallel_map_runs_single_threaded_jobs_concurrently():
    barrier = threading.Barrier(2, timeout=20)

    def run_job(item):
        barrier.wait()
        nested_thread_ids = threads.parallel_map(lambda _: threading.get_ident(), "ab")
        return item, threads.get_thread_count(), nested_thread_ids == [threading.get_ident()] * 2

    with threadpool_limits(2):
        assert threads.parallel_map(run_job, range(4)) == [(item, 1, True) for item in range(4)]
        assert threads.get_thread_count() == 2


def test_parallel_map_propagates_exception_and_restores_thread_limits():
    with threadpool_limits(2):
        initial_info = threadpool_info()
        with pytest.raises(ZeroDivisionError):
            threads.parallel_map(lambda x: 1 / x, [1, 0, 2])
        assert threadpool_info() == initial_info


def test_parallel_map_propagates_runtime_context():
    with threadpool_limits(2), runtime(device="cpu"):
        assert threads.parallel_map(lambda _: get_runtime().device, range(4)) == ["cpu"] * 4
