"""Time and memory of `mvcpipe cluster` on two views of N × 64: `python -m benchmarks.scaling [N ...]`."""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.processes import measure_command, run_in_subprocess
from mvcpipe.evaluation.metrics import accuracy


def write_views(directory: Path, sample_count: int) -> np.ndarray:
    """Write a.npy and b.npy, and return the classes."""
    rng = np.random.default_rng(0)
    classes = rng.integers(10, size=sample_count)
    for name in ("a.npy", "b.npy"):
        np.save(directory / name, rng.normal(0, 0.5, (10, 64))[classes] + rng.normal(size=(sample_count, 64)))
    return classes


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sample_counts", nargs="*", type=int, default=[200, 100_000, 1_000_000], metavar="N")
    for sample_count in parser.parse_args().sample_counts:
        with tempfile.TemporaryDirectory() as temporary_directory:
            classes = run_in_subprocess(write_views, directory := Path(temporary_directory), sample_count)
            command = [sys.executable, "-m", "mvcpipe", "cluster", "a.npy", "b.npy", "-k", "10"]
            seconds, _, peak_gib = measure_command(command, directory)
            labels_path = directory / "out" / "labels.csv"
            labels = np.loadtxt(labels_path, int, delimiter=",", skiprows=1, usecols=1)
        score = 100 * accuracy(classes, labels)
        print(f"{sample_count:,} samples: {seconds:.1f} s, {peak_gib:.2f} GiB, ACC {score:.2f}")
