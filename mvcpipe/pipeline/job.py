"""The context in which each workflow script runs: logging, device, checkpoints, error handling and stamp."""

import io
import json
import logging
import os
import platform
import shutil
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, TextIO
from urllib.parse import unquote

from mvcpipe import __version__
from mvcpipe.errors import MvcpipeError
from mvcpipe.files import write_text
from mvcpipe.pipeline.gpus import acquire_device
from mvcpipe.pipeline.paths import get_checkpoint_directory, get_stamp_path
from mvcpipe.training.runtime import runtime

RECORDED_LIBRARIES = ("numpy", "scipy", "scikit-learn", "torch")
EXIT_TEMPFAIL = 75
"""The suite worker's exit status after an interrupt or an I/O error, which is not the method's failure."""


@dataclass
class JobContext:
    params: dict[str, Any]
    is_resumed: bool = False

    def __post_init__(self) -> None:
        self.reset_timer()

    def reset_timer(self) -> None:
        self.wall_start, self.cpu_start = time.perf_counter(), time.process_time()

    def collect_provenance(self) -> dict[str, Any]:
        """Return the params, times, device and versions. After a resume, the times cover the last attempt."""
        torch = sys.modules.get("torch")
        uses_cuda = torch and torch.cuda.is_initialized()
        return self.params | {
            "seconds": time.perf_counter() - self.wall_start,
            "cpu_seconds": time.process_time() - self.cpu_start,
            "resumed": self.is_resumed,
            "finished": datetime.now(UTC).isoformat(timespec="seconds"),
            "device": torch.cuda.get_device_name() if torch and uses_cuda else f"cpu ({platform.machine()})",
            "versions": _get_versions(),
        }


@contextmanager
def run_job(snakemake: Any) -> Iterator[JobContext]:
    """Set up the job of a script's `snakemake` object. An exception in the block exits the process."""
    config = snakemake.config
    sys.path.insert(0, str(Path.cwd()))
    with ExitStack() as stack:
        log_file = stack.enter_context(Path(snakemake.log[0]).open("ab", buffering=0))
        job_name = " ".join([snakemake.rule, *map(unquote, snakemake.wildcards)])
        stream: Any = _TeeStream(sys.stderr, log_file, job_name)
        stack.enter_context(redirect_stderr(stream))
        configure_logging()
        if not snakemake.resources.get("gpu") and not snakemake.resources.get("gpu_slots"):
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
        elif config["devices"]:
            device = stack.enter_context(acquire_device(config["devices"], config["jobs_per_gpu"]))
            os.environ["CUDA_VISIBLE_DEVICES"] = device
        try:
            with stamp_output(snakemake.output[0], json.loads(snakemake.params.job), config) as job:
                yield job
        except MvcpipeError as error:
            print(f"Error: {error}", file=sys.stderr)
            sys.exit(1)
        except KeyboardInterrupt:
            print("Interrupted. Rerun the same command to resume.", file=sys.stderr)
            sys.exit(130)
        except Exception:
            logging.exception("The job failed.")
            sys.exit(1)


@contextmanager
def stamp_output(
    output_path: str, params: dict[str, Any], config: dict[str, Any], show_progress: bool = True
) -> Iterator[JobContext]:
    """Enable checkpoints for the block that writes `output_path`, and record the stamp if it succeeds."""
    if "stamp" not in params:  # a download is verified by its checksum
        yield JobContext(params)
        return
    stamp_path = get_stamp_path(config["results"], output_path)
    checkpoint_directory = get_checkpoint_directory(config["results"], output_path)
    stamp_path.unlink(missing_ok=True)
    with runtime(
        device=config["device"],
        precision=params.get("precision", "auto"),
        progress=show_progress,
        checkpoints=checkpoint_directory,
        stamp=params["stamp"],
        checkpoint_seconds=config["checkpoint_seconds"],
    ):
        yield JobContext(params, is_resumed=checkpoint_directory.exists())
    write_text(stamp_path, params["stamp"])
    shutil.rmtree(checkpoint_directory, ignore_errors=True)


def is_output_current(results_directory: str, output_path: str, expected_stamp: str) -> bool:
    stamp_path = get_stamp_path(results_directory, output_path)
    return Path(output_path).is_file() and stamp_path.is_file() and stamp_path.read_text() == expected_stamp


def configure_logging() -> None:
    logging.basicConfig(format="%(message)s", stream=sys.stderr, force=True)
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    logging.getLogger("mvcpipe").setLevel(logging.INFO)


@cache
def _get_versions() -> dict[str, str]:
    library_versions = {name: version(name) for name in RECORDED_LIBRARIES}
    return {"mvcpipe": __version__, "python": platform.python_version()} | library_versions


class _TeeStream(io.TextIOBase):
    """Writes each line to the job's log file and, prefixed by `job_name`, to the shared terminal."""

    def __init__(self, terminal: TextIO, log_file: io.RawIOBase, job_name: str) -> None:
        self.terminal, self.log_file, self.job_name = terminal, log_file, job_name

    def write(self, text: str) -> int:
        for line in filter(str.strip, text.splitlines()):
            self.terminal.write(f"[{self.job_name}] {line}\n")
            try:
                self.log_file.write(f"{line}\n".encode())
            except OSError as error:
                self.terminal.write(f"[{self.job_name}] Cannot write the log: {error.strerror}.\n")
        return len(text)
