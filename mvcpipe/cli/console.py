"""Console output of the commands: log messages, warnings, progress bars and closed pipes."""

import io
import logging
import os
import sys
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any, TextIO

logger = logging.getLogger("mvcpipe")


def use_thread_lock_in_tqdm() -> None:
    """Replace tqdm's multiprocessing lock, which would start a resource tracker process."""
    from tqdm import tqdm

    tqdm.set_lock(threading.RLock())


def escape_unencodable_output() -> None:
    """Print a character that the encoding of standard output lacks as an escape sequence."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


@contextmanager
def log_to_stderr() -> Iterator[None]:
    """Print the library's log records and warnings to standard error, without source locations."""
    handler, previous_level = logging.StreamHandler(), logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: logger.warning("Warning: %s", message)
            yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(previous_level)


@contextmanager
def ignore_broken_pipe() -> Iterator[None]:
    """Keep running if a downstream process, such as `head`, closes standard output or standard error."""
    stdout, stderr = _BrokenPipeSafeStream(sys.stdout), _BrokenPipeSafeStream(sys.stderr)
    with redirect_stdout(stdout), redirect_stderr(stderr):
        yield
        stdout.flush()


class _BrokenPipeSafeStream:
    """Wraps a stream, and redirects its file descriptor to `os.devnull` on `BrokenPipeError`."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)

    def write(self, text: str) -> int:
        self._call_method("write", text)
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        self._call_method("writelines", lines)

    def flush(self) -> None:
        self._call_method("flush")

    def _call_method(self, method_name: str, *arguments: Any) -> None:
        try:
            getattr(self.stream, method_name)(*arguments)
        except BrokenPipeError:
            with Path(os.devnull).open("w") as null_device:
                os.dup2(null_device.fileno(), self.stream.fileno())
