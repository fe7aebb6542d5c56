"""Runs the built wheel outside the checkout. Nothing is downloaded."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from mvcpipe.evaluation.metrics import accuracy

ROOT = Path(__file__).resolve().parents[1]
LAUNCHER_SCRIPT = """
import sys
from importlib.metadata import distribution
sys.exit(distribution("mvcpipe").entry_points["mvcpipe"].load()())
"""
MVCPIPE_ARGUMENTS = ["-c", LAUNCHER_SCRIPT]


def run_python(*arguments, **options):
    process = subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, text=True, **options
    )
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout + process.stderr


@pytest.fixture(scope="module")
def site_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheel")
    run_python("-m", "build", "--wheel", "--no-isolation", "--outdir", directory, ROOT)
    (wheel_path,) = directory.glob("*.whl")
    # Extracting a wheel installs it, except for the console script that LAUNCHER_SCRIPT replaces.
    zipfile.ZipFile(wheel_path).extractall(directory / "site")
    return directory / "site"


@pytest.fixture
def process_options(site_directory, tmp_path):
    return {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site_directory)}}


def test_installed_package_finds_bundled_snakefile(site_directory, process_options):
    script = "from mvcpipe.cli.run import find_snakefile; print(find_snakefile())"
    output = run_python("-c", script, **process_options)
    assert Path(output.strip()) == site_directory.resolve() / "mvcpipe/workflow/Snakefile"


def test_installed_cluster_command_writes_labels_and_report(process_options, tmp_path, blobs):
    views, classes = blobs()
    np.savez(tmp_path / "views.npz", *views)
    run_python(
        *MVCPIPE_ARGUMENTS, "cluster", "views.npz", "-k", 3, "--refits", 0, "-o", "out", **process_options
    )
    clusters = np.loadtxt(tmp_path / "out/labels.csv", delimiter=",", skiprows=1, usecols=1)
    assert accuracy(classes, clusters) == 1
    assert "3 clusters in 300 samples" in (tmp_path / "out/report.html").read_text()


def test_installed_run_command_plans_workflow_in_working_directory(process_options, tmp_path):
    output = run_python(
        *MVCPIPE_ARGUMENTS, "run", "results/table3.csv", "results/suite.csv", "-n", **process_options
    )
    assert "results/table3.csv" in output and "dry-run" in output
    assert (tmp_path / ".snakemake").is_dir()
