"""Atomic file writes and directory locks.

A write stages its files in a directory `.partial-TOKEN-NAME`, and holds the lock `.partial-TOKEN-NAME.lock`.
The operating system releases the locks of a killed process, which identifies its staging directory as stale.
"""

import glob
import os
import shutil
import signal
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path

from mvcpipe.errors import InputError, MvcpipeError
from mvcpipe.signals import TERMINATION_SIGNALS, defer_signals, ensure_cleanup

StrPath = str | os.PathLike[str]

STAGING_PREFIX = ".partial-"
LOCK_SUFFIX = ".lock"
DIRECTORY_LOCK_NAME = ".mvcpipe.lock"


@contextmanager
def write_files_atomically(
    paths: Sequence[StrPath], keep_directories: bool = False, interruptible: bool = False
) -> Iterator[list[Path]]:
    """Yield temporary paths with the same names as `paths`, and rename them to `paths` on success.

    All `paths` must be in one directory. On failure, the directories that this call created are removed,
    unless `keep_directories` is true. Unless `interruptible` is true, SIGINT takes effect at the end of the
    block, before any rename: HDF5's callbacks cannot propagate a `KeyboardInterrupt`.
    """
    output_paths = [Path(path) for path in paths]
    output_directory = output_paths[0].parent
    with (
        _report_write_error(output_paths[0] if len(output_paths) == 1 else output_directory),
        _create_directory(output_directory, keep_directories),
        _create_staging_directory(output_paths) as staging_directory,
    ):
        temporary_paths = [staging_directory / path.name for path in output_paths]
        with nullcontext() if interruptible else defer_signals(signal.SIGINT):
            yield temporary_paths
        for temporary_path in temporary_paths:
            with temporary_path.open("rb+") as file:
                os.fsync(file.fileno())
        with defer_signals(signal.SIGINT, *TERMINATION_SIGNALS):
            for temporary_path, output_path in zip(temporary_paths, output_paths, strict=True):
                temporary_path.replace(output_path)


@contextmanager
def write_file_atomically(path: StrPath, interruptible: bool = False) -> Iterator[Path]:
    """`write_files_atomically` for one file. New directories are kept, as other jobs may write to them."""
    with write_files_atomically([path], keep_directories=True, interruptible=interruptible) as (
        temporary_path,
    ):
        yield temporary_path


def write_text(path: StrPath, text: str) -> None:
    """Write `text` atomically, as UTF-8."""
    with write_file_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8")


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Create and lock `directory`, or raise `InputError` if another process or thread holds its lock.

    The lock is reentrant. The directories that this call created are removed if they stay empty.
    """
    with ExitStack() as stack:
        with _report_write_error(directory):
            stack.enter_context(_create_directory(directory, keep=False))
            try:
                stack.enter_context(_hold_lock(directory.resolve() / DIRECTORY_LOCK_NAME, reentrant=True))
            except TimeoutError:
                raise InputError(
                    f"Another run is writing to {directory}. Choose another -o, or wait until it ends."
                ) from None
        yield


@contextmanager
def _create_staging_directory(output_paths: Sequence[Path]) -> Iterator[Path]:
    for path in output_paths:
        _remove_stale_staging_paths(path)
    directory = output_paths[0].with_name(f"{STAGING_PREFIX}{os.urandom(4).hex()}-{output_paths[0].name}")
    lock_path = Path(f"{directory}{LOCK_SUFFIX}")
    with _hold_lock(lock_path, blocking=True), ensure_cleanup(lambda: _remove_path(directory)):
        directory.mkdir()
        yield directory


def _remove_stale_staging_paths(output_path: Path) -> None:
    """Remove what killed writes of `output_path` left. The lock of a write in progress cannot be acquired."""
    pattern = f"{STAGING_PREFIX}*-{glob.escape(output_path.name)}"
    lock_paths = output_path.parent.glob(pattern + LOCK_SUFFIX)
    for path in {*output_path.parent.glob(pattern), *(lock_path.with_suffix("") for lock_path in lock_paths)}:
        with suppress(OSError), _hold_lock(Path(f"{path}{LOCK_SUFFIX}")):
            _remove_path(path)


@contextmanager
def _hold_lock(lock_path: Path, blocking: bool = False, reentrant: bool = False) -> Iterator[None]:
    """Unless `blocking`, raise `TimeoutError` if the lock is held. The outermost block removes its file."""
    from filelock import FileLock

    def release_lock() -> None:
        if lock.lock_counter == 1:
            _remove_path(lock_path)
        lock.release()

    lock = FileLock(lock_path, blocking=blocking, is_singleton=reentrant)
    with ExitStack() as stack:
        with defer_signals(signal.SIGINT):
            lock.acquire()
            stack.enter_context(ensure_cleanup(release_lock))
        yield


@contextmanager
def _create_directory(directory: Path, keep: bool) -> Iterator[None]:
    """Unless `keep` is true, the new directories that are empty after the block are removed."""
    new_directories = [path for path in (directory, *directory.parents) if not (keep or path.exists())]

    def remove_empty_directories() -> None:
        for path in new_directories:
            with suppress(OSError):
                path.rmdir()

    with ensure_cleanup(remove_empty_directories):
        directory.mkdir(parents=True, exist_ok=True)
        yield


@contextmanager
def _report_write_error(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise MvcpipeError(f"Cannot write {path}: {cause}.") from error


def _remove_path(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()
