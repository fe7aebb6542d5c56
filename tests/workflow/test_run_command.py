import signal
import subprocess
import sys
import time

import pytest

from mvcpipe.cli import run


@pytest.mark.parametrize(
    "arguments", [["-c2"], ["--cores", "2"], ["--jobs=3"], ["-nj", "4"], ["--profile", "p"]]
)
def test_run_command_preserves_explicit_core_count(arguments):
    expected = ["--snakefile", str(run.find_snakefile()), "table", *arguments]
    assert run.build_snakemake_arguments(["table", *arguments]) == expected


def test_run_command_defaults_to_all_cores():
    assert run.build_snakemake_arguments(["table", "-n", "--config", "a=1"])[:2] == ["--cores", "all"]


def test_sigterm_stops_snakemake_and_releases_directory_lock(create_checkout):
    directory = create_checkout().directory
    command = [sys.executable, "-m", "mvcpipe", "run", "results/own.csv", "-c1", "--configfile", "mine.yaml"]
    with subprocess.Popen(command, cwd=directory, stderr=subprocess.PIPE, text=True) as process:
        while not (directory / "results/logs/views/mine.log").exists():
            assert process.poll() is None
            time.sleep(0.02)
        process.send_signal(signal.SIGTERM)
        assert "Will exit after finishing currently running jobs" in process.communicate()[1]
    assert process.returncode and not list(directory.glob(".snakemake/locks/*"))
    assert not (directory / "results/own.csv").exists()
