"""Measures the time and peak memory of a child process."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np


def measure_command(command: list[str], working_directory: Path | None = None) -> np.ndarray:
    """Return wall seconds, CPU seconds and peak GiB. The command's output goes to standard error."""
    start_time = time.perf_counter()
    process = subprocess.Popen(command, cwd=working_directory, stdout=sys.stderr)
    _, exit_status, usage = os.wait4(process.pid, 0)
    if exit_status:
        sys.exit(f"Command failed: {' '.join(command)}")
    wall_seconds = time.perf_counter() - start_time
    return np.array([wall_seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20])


def run_in_subprocess[Result](function: Callable[..., Result], *arguments: Any) -> Result:
    """Call `function` in another process, as a measured child inherits this process's peak memory."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()
