import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from mvcpipe.data import archive
from mvcpipe.errors import InputError, MvcpipeError
from mvcpipe.files import lock_directory, write_files_atomically, write_text

SIGNAL_SCRIPT = """
import signal, sys
from pathlib import Path
from mvcpipe.files import lock_directory, write_file_atomically, write_files_atomically
signal.signal(signal.SIGHUP, getattr(signal, sys.argv[2]))
with lock_directory(Path("new")), write_files_atomically(["new/a[1]", "new/b"]) as (first_path, second_path):
    with write_file_atomically(second_path) as nested_path:
        first_path.write_text("first"), nested_path.write_text("second")
        signal.raise_signal(int(sys.argv[1]))
"""
WRITER_SCRIPT = """
from pathlib import Path
from mvcpipe.files import lock_directory, write_file_atomically
with lock_directory(Path()), write_file_atomically("a") as path:
    path.write_text("slow writer")
    input("ready\\n")
"""


def signal_during_write(directory, signal_number, sighup_action="SIG_DFL"):
    command = [sys.executable, "-c", SIGNAL_SCRIPT, str(signal_number), sighup_action]
    return subprocess.run(command, cwd=directory).returncode


def list_names(directory):
    return sorted(path.name for path in directory.iterdir())


@pytest.fixture
def live_writer(tmp_path):
    """A process that holds the lock of `tmp_path`, and writes the file `a` until it reads a line."""
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", WRITER_SCRIPT], cwd=tmp_path, **pipes) as process:
        assert process.stdout.readline() == b"ready\n"
        yield process
        process.kill()


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGHUP])
def test_termination_signal_leaves_no_file(tmp_path, signal_number):
    assert signal_during_write(tmp_path, signal_number) == -signal_number
    assert not list_names(tmp_path)


def test_ignored_sighup_does_not_stop_write(tmp_path):
    assert signal_during_write(tmp_path, signal.SIGHUP, "SIG_IGN") == 0
    assert list_names(tmp_path / "new") == ["a[1]", "b"]


def test_rerun_after_sigkill_acquires_lock_and_removes_stale_files(tmp_path):
    directory = tmp_path / "new"
    assert signal_during_write(tmp_path, signal.SIGKILL) == -signal.SIGKILL
    assert list(directory.glob(".partial-*"))
    (directory / ".partial-123-a[1]").write_text("a stale file without a lock")
    with lock_directory(directory):
        write_text(directory / "a[1]", "rerun")
    assert list_names(directory) == ["a[1]"]


def test_write_keeps_temporary_files_of_live_process(tmp_path, live_writer):
    write_text(tmp_path / "a", "fast writer")
    live_writer.communicate(b"\n")
    assert live_writer.returncode == 0
    assert list_names(tmp_path) == ["a"] and (tmp_path / "a").read_text() == "slow writer"


def test_locked_directory_is_refused_until_its_holder_ends(tmp_path, live_writer):
    for _ in range(2):  # a refusal must not remove the holder's lock
        with pytest.raises(InputError, match="Another run is writing"), lock_directory(tmp_path):
            pass
    live_writer.communicate(b"\n")
    with lock_directory(tmp_path):
        assert list_names(tmp_path) == [".mvcpipe.lock", "a"]


def test_directory_lock_is_reentrant_but_excludes_other_threads(tmp_path):
    with lock_directory(tmp_path), ThreadPoolExecutor() as executor:
        with lock_directory(tmp_path):
            pass
        assert isinstance(executor.submit(lock_directory(tmp_path).__enter__).exception(), InputError)
    assert not list_names(tmp_path)


def test_sigint_in_hdf5_callback_raises_keyboard_interrupt_only(tmp_path, monkeypatch, capfd):
    original_write = archive._DeferredErrorFile.write

    def interrupt_and_write(file, data):
        signal.raise_signal(signal.SIGINT)
        return original_write(file, data)

    monkeypatch.setattr(archive._DeferredErrorFile, "write", interrupt_and_write)
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt) as raised:
        archive.save(tmp_path / "run.h5", "run", {"labels": np.arange(10)})
    assert signal.signal(signal.SIGINT, previous_handler) is signal.default_int_handler
    assert raised.value.__context__ is None and not capfd.readouterr().err
    assert not list_names(tmp_path)


def test_failed_atomic_write_preserves_existing_files(tmp_path):
    (tmp_path / "a").write_text("original")
    original_handler = signal.getsignal(signal.SIGTERM)
    with (
        pytest.raises(MvcpipeError, match="Cannot write"),
        write_files_atomically([tmp_path / "a", tmp_path / "b"]) as (temporary_path, _),
    ):
        temporary_path.write_text("replacement")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "original"}
    assert signal.getsignal(signal.SIGTERM) is original_handler
