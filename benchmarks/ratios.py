"""Speed ratios, each measured side by side: `python -m benchmarks.ratios VIEWS_DIR [--only ROW ...]`."""

import argparse
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.cluster import SpectralClustering
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors

from benchmarks.clock import time_call
from mvcpipe import datasets
from mvcpipe.consensus.estimator import ConsensusMVC
from mvcpipe.data.store import load_labels, load_views
from mvcpipe.evaluation.metrics import accuracy
from mvcpipe.papers.demvc import DEMVC
from mvcpipe.papers.mflvc import MFLVC
from mvcpipe.papers.numerics.hubness import compute_hubness_scores
from mvcpipe.pipeline.protocols import apply_protocol

BUDGETS: dict[type, dict[str, int]] = {
    ConsensusMVC: {"fit_samples": 5000},
    MFLVC: {name: getattr(MFLVC, name) for name in ("pretrain_steps", "steps", "match_steps")},
    DEMVC: {name: getattr(DEMVC, name) for name in ("pretrain_steps", "steps", "turn")},
}


def compare_methods(views_directory: Path) -> None:
    """Time to 99% ACC on mnist-usps. Each method's budget doubles until it is reached, up to `BUDGETS`."""
    path = views_directory / "mnist-usps.h5"
    (data, k), classes = load_views(path), load_labels(path)[0]
    assert classes is not None
    times = []
    for method, budget in BUDGETS.items():
        for divisor in (16, 8, 4, 2, 1):
            model = method(k, **{name: full_value // divisor for name, full_value in budget.items()})
            seconds, labels = time_call(model.fit_predict, data)
            score = 100 * accuracy(classes, labels)
            print(f"  {method.__name__} at 1/{divisor}: {seconds:.1f} s, ACC {score:.2f}")
            if score >= 99:
                break
        times.append(seconds)
        prefix = "over " * (score < 99)
        ratio = seconds / times[0]
        print(f"{method.__name__} to 99%: {prefix}{seconds:.1f} s; {prefix}{ratio:.1f}x consensus")


def find_sklearn_neighbours(search: NearestNeighbors, x: np.ndarray) -> np.ndarray:
    return search.fit(x).kneighbors()[1]


def compare_hubness(views_directory: Path) -> None:
    pixels = load_views(views_directory / "noisy-rotating.h5")[0].views[1].reshape(70_000, -1)
    pca_scores = PCA(50, svd_solver="covariance_eigh").fit_transform(pixels)
    # scikit-learn's k-d tree is faster only in few dimensions, and takes many minutes in 50.
    for dimension, algorithms in ((9, ("kd_tree", "brute")), (50, ("brute",))):
        x = np.ascontiguousarray(pca_scores[:, :dimension])
        mvcpipe_seconds, scores = time_call(compute_hubness_scores, x)
        searches = (
            NearestNeighbors(n_neighbors=10, algorithm=algorithm, n_jobs=torch.get_num_threads())
            for algorithm in algorithms
        )
        timings = (time_call(find_sklearn_neighbours, search, x) for search in searches)
        peer_seconds, neighbour_indices = min(timings, key=lambda timing: timing[0])
        equal_fraction = np.mean(np.bincount(neighbour_indices.ravel(), minlength=len(x)) == scores)
        print(
            f"hubness, 70,000 x {dimension}: {mvcpipe_seconds:.1f} s; scikit-learn {peer_seconds:.1f} s; "
            f"{peer_seconds / mvcpipe_seconds:.1f}x; {equal_fraction:.2%} equal"
        )


def make_blob_views(sample_count: int) -> tuple[list[np.ndarray], np.ndarray]:
    x, classes = make_blobs(sample_count, 128, centers=10, cluster_std=12, random_state=0)
    return [x[:, :64].astype(np.float32), x[:, 64:].astype(np.float32)], classes


def compare_spectral(views_directory: Path) -> None:
    for sample_count in (30_000, 100_000):
        views, classes = make_blob_views(sample_count)
        mvcpipe_seconds, labels = time_call(ConsensusMVC(10).fit_predict, views)
        # Its default eigensolver factorises the Laplacian, whose fill-in is prohibitive at this size.
        peer = SpectralClustering(10, affinity="nearest_neighbors", eigen_solver="lobpcg", random_state=0)
        peer_seconds, peer_labels = time_call(peer.fit_predict, np.hstack(views))
        score, peer_score = 100 * accuracy(classes, labels), 100 * accuracy(classes, peer_labels)
        print(
            f"{sample_count:,} x 2 x 64: {mvcpipe_seconds:.1f} s, ACC {score:.2f}; "
            f"spectral {peer_seconds:.1f} s, ACC {peer_score:.2f}; {peer_seconds / mvcpipe_seconds:.1f}x"
        )


def compare_k_selection(views_directory: Path) -> None:
    """Time a fit that selects k against a fit with k given, on each data set of the suite."""
    seconds = {}
    for name, entry in datasets.catalogue().items():
        if entry.get("suite", True):
            data = apply_protocol(datasets.load(name), "complete", 0)[0]
            seconds[name] = [time_call(ConsensusMVC(k).fit, data)[0] for k in (entry["n_clusters"], None)]
    times = pd.DataFrame(seconds, ["given", "chosen"]).T
    given_k_seconds, selection_seconds = times.sum()
    ratio = selection_seconds / given_k_seconds
    print(f"choosing k: {selection_seconds:.0f} s; k given: {given_k_seconds:.0f} s; {ratio:.1f}x")
    print((times["chosen"] / times["given"]).sort_values().round(1).to_dict())


def time_startup(views_directory: Path) -> None:
    """Time whole processes on 200 samples, as the minimum of five runs."""
    with tempfile.TemporaryDirectory() as directory:
        for name, x in zip(("a.npy", "b.npy"), make_blob_views(200)[0], strict=True):
            np.save(Path(directory, name), x)
        run_command = partial(subprocess.run, cwd=directory, check=True, capture_output=True)
        for arguments in ("--help", "cluster a.npy b.npy -k 10 --overwrite", "predict out a.npy b.npy"):
            command = [sys.executable, "-m", "mvcpipe", *arguments.split()]
            seconds = min(time_call(run_command, command)[0] for _ in range(5))
            print(f"mvcpipe {arguments}: {seconds:.2f} s")


def time_workflow(views_directory: Path) -> None:
    root = Path(__file__).resolve().parents[1]
    with tempfile.TemporaryDirectory() as directory:
        run_command = partial(subprocess.run, cwd=directory, check=True, capture_output=True)
        snakemake_command = [sys.executable, "-m", "snakemake", "--cores", "all", "-s", root / "Snakefile"]
        print(f"dry run of the full DAG: {time_call(run_command, [*snakemake_command, '-n'])[0]:.1f} s")
        demo_command = [*snakemake_command, "demo/table3.csv", "--configfile", root / "config" / "demo.yaml"]
        first_seconds, rerun_seconds = (time_call(run_command, demo_command)[0] for _ in range(2))
        print(f"demo: {first_seconds:.1f} s; rerun with all outputs up to date: {rerun_seconds:.1f} s")


ROWS = {
    "methods": compare_methods,
    "hubness": compare_hubness,
    "spectral": compare_spectral,
    "choosing": compare_k_selection,
    "start": time_startup,
    "workflow": time_workflow,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("views", type=Path, help="a directory with mnist-usps.h5 and noisy-rotating.h5")
    parser.add_argument("--only", nargs="+", choices=ROWS, default=list(ROWS))
    options = parser.parse_args()
    warnings.filterwarnings("ignore", ".*clusters empty")
    print(f"{torch.get_num_threads()} threads")
    for name in options.only:
        ROWS[name](options.views)
