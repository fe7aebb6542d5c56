"""Wall-clock timing that waits for the GPU."""

import time
from collections.abc import Callable
from typing import Any

import torch


def get_wall_time() -> float:
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


def time_call(function: Callable[..., Any], *args: Any, **kwargs: Any) -> tuple[float, Any]:
    """Return the wall-clock seconds of the call, and its result."""
    start_time = get_wall_time()
    result = function(*args, **kwargs)
    return get_wall_time() - start_time, result
