"""Execution options. They change results only by rounding, so they are not estimator parameters."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any

from mvcpipe.errors import InputError

PRECISIONS = ("auto", "bf16", "fp32")


@dataclass(frozen=True)
class Runtime:
    device: str = "auto"
    """'cpu', 'mps', 'cuda' or 'cuda:N'. 'auto' selects a GPU if one is available."""
    precision: str = "auto"
    """The precision of training: 'fp32', 'bf16', or 'auto' for bf16 where the hardware supports it."""
    progress: bool = False
    """Whether to show a progress bar with the remaining time, on standard error."""
    checkpoints: Path | None = None
    """The checkpoint directory. None disables checkpoints."""
    stamp: str = ""
    """A cache key. A checkpoint with the same key is resumed; any other is overwritten."""
    checkpoint_seconds: float = 30.0
    """The interval between two checkpoints."""
    phase_counter: Iterator[int] = field(default_factory=count, init=False)

    def __post_init__(self) -> None:
        if self.precision not in PRECISIONS:
            raise InputError(f"precision must be one of {PRECISIONS}, not {self.precision!r}.")
        if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", self.device):
            raise InputError(f"device must be auto, cpu, mps, cuda or cuda:N, not {self.device!r}.")


_current_runtime: ContextVar[Runtime | None] = ContextVar("runtime", default=None)


def get_runtime() -> Runtime:
    return _current_runtime.get() or Runtime()


@contextmanager
def runtime(**changes: Any) -> Iterator[None]:
    """Override fields of `Runtime` in a block: `with runtime(device="cpu", progress=True): ...`."""
    token = _current_runtime.set(replace(get_runtime(), **changes))
    try:
        yield
    finally:
        _current_runtime.reset(token)


def count_usable_cores() -> int:
    """Return the number of cores in this process's CPU affinity, capped by its cgroup's CPU quota."""
    core_count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quota_path = Path("/sys/fs/cgroup/cpu.max")
    if quota_path.exists():
        quota, period = quota_path.read_text().split()
        if quota != "max":
            core_count = min(core_count, max(1, int(quota) // int(period)))
    return core_count
