"""Runs small array jobs in parallel threads.

NumPy, SciPy and scikit-learn each have a thread pool that busy-waits. Code that alternates between them
rapidly is slower on several threads than on one, so each job is single-threaded and jobs run concurrently.
"""

import warnings
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from contextvars import copy_context
from functools import cache, partial

import scipy.linalg  # noqa: F401  (loads its thread pool before `_get_controller` lists the pools)
from threadpoolctl import ThreadpoolController


@cache
def _get_controller() -> ThreadpoolController:
    return ThreadpoolController()


def get_thread_count() -> int:
    """Return the BLAS thread limit, which is 1 inside `parallel_map` and `limit_to_one_thread`."""
    blas_pools = _get_controller().select(user_api="blas").info()
    return min((pool["num_threads"] for pool in blas_pools), default=1)


def limit_to_one_thread() -> AbstractContextManager[object]:
    """Return a context manager that limits BLAS and OpenMP to one thread."""
    return _get_controller().limit(limits=1)


def parallel_map[Item, Result](function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Return `list(map(function, items))`, computed concurrently.

    Each call is limited to one thread, so its result does not depend on the core count. It inherits the
    caller's context variables, which include `runtime`.
    """
    item_list = list(items)
    worker_count = min(get_thread_count(), len(item_list))
    with limit_to_one_thread():
        if worker_count <= 1:
            return list(map(function, item_list))
        # OpenMP's limit is thread-local, so each worker must set it.
        limit_openmp = partial(_get_controller().select(user_api="openmp").limit, limits=1)
        context = copy_context()
        # scikit-learn swaps the warning filters, which racing threads may fail to restore.
        with warnings.catch_warnings(), ThreadPoolExecutor(worker_count, initializer=limit_openmp) as pool:
            return list(pool.map(lambda item: context.copy().run(function, item), item_list))
