"""Assigns a GPU device to each local job. Snakemake counts GPU resources, but does not assign devices."""

import getpass
import os
import platform
import runpy
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from filelock import FileLock, Timeout

POLL_INTERVAL_SECONDS = 0.5


def list_visible_devices() -> list[str]:
    """Return the GPUs that this process may use, as values for CUDA_VISIBLE_DEVICES."""
    if not shutil.which("nvidia-smi"):
        return []
    command = ["nvidia-smi", "--query-gpu=index", "--format=csv,noheader"]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    installed_devices = process.stdout.split() if process.returncode == 0 else []
    if not installed_devices or (allowed_devices := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return installed_devices
    return [name.strip() for name in allowed_devices.split(",") if name.strip() not in ("", "-1")]


def is_torch_cpu_only() -> bool:
    """Read torch/version.py, as importing PyTorch takes seconds."""
    if not (spec := find_spec("torch")) or not spec.origin:
        return False
    build_info = runpy.run_path(str(Path(spec.origin).with_name("version.py")))
    return not (build_info.get("cuda") or build_info.get("hip"))


def format_no_gpu_warning(requested_count: int | None, is_cpu_only_build: bool) -> str:
    """Explain why no job gets a CUDA device. `requested_count` is the value of `--resources gpu`."""
    if requested_count == 0:
        return "gpu=0: training runs on the CPU."
    if (platform.system(), platform.machine()) == ("Darwin", "arm64"):
        return "Training runs on Apple's GPU (MPS) if PyTorch finds it. Pass --resources gpu=0 for the CPU."
    cause = "This PyTorch is built without CUDA" if is_cpu_only_build else "No GPU found"
    request = f", though gpu={requested_count} was requested" if requested_count else ""
    return f"{cause}{request}: training runs on the CPU."


@contextmanager
def acquire_device(devices: list[str], jobs_per_gpu: int) -> Iterator[str]:
    """Wait for a free slot, and yield its device. Idle devices are preferred.

    A slot is a file lock, which the operating system releases even if the process is killed.
    """
    lock_directory = Path(tempfile.gettempdir(), f"mvcpipe-gpus-{getpass.getuser()}")
    while True:
        for slot_index in range(jobs_per_gpu):
            for device in devices:
                lock_path = lock_directory / f"{device.replace('/', '-')}.{slot_index}.lock"
                try:
                    lock = FileLock(lock_path).acquire(blocking=False)
                except Timeout:
                    continue
                with lock:
                    yield device
                return
        time.sleep(POLL_INTERVAL_SECONDS)
