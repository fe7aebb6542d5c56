"""`consensus` against harmonypy on data with batches: `python -m benchmarks.harmony MIXOLOGY BATCHES`.

The peer is scanpy's path: normalisation, scaling, PCA, harmonypy, and Leiden at the resolution that gives k
clusters. Each method also runs without the batch. The time is CPU time, from views to labels, after a run
that compiles scanpy's code. See requirements-peers.txt for the environment.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import scanpy as sc
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

from mvcpipe import ConsensusMVC, Dataset, ScanpyLeiden, read_views
from mvcpipe.rivals.scanpy_leiden import fit_leiden, run_harmony

type Clusterer = Callable[[Dataset, int, int], np.ndarray]


def read_datasets(mixology_directory: Path, batches_directory: Path) -> dict[str, Dataset]:
    datasets = {
        "mixology": read_views(
            mixology_directory / "data.h5ad", labels=mixology_directory / "truth.csv", batch="batch"
        )
    }
    for prefix in ("", "uneven_"):
        datasets[f"{prefix}protein"] = read_views(
            batches_directory / f"{prefix}protein.csv",
            annotations=batches_directory / f"{prefix}cells.csv",
            kind="protein",
            labels="cell_type",
            batch="batch",
        )
    return datasets


def cluster_with_consensus(data: Dataset, k: int, seed: int) -> np.ndarray:
    return ConsensusMVC(k, random_state=seed).fit_predict(data)


def cluster_with_scanpy(data: Dataset, k: int, seed: int) -> np.ndarray:
    """Proteins are few, so they get a centred log-ratio transform instead of a selection and a PCA."""
    model = ScanpyLeiden(k, random_state=seed)
    if data.kinds != ["protein"]:
        return model.fit_predict(data)
    log_counts = np.log1p(data.views[0])
    x = sc.pp.scale(log_counts - log_counts.mean(1, keepdims=True), max_value=10)
    if data.batch and data.annotations is not None:
        x = run_harmony(x, data.annotations[data.batch].to_numpy(str), seed)
    return fit_leiden(x, k, model.n_neighbours, seed)


CLUSTERERS: dict[str, Clusterer] = {"consensus": cluster_with_consensus, "scanpy": cluster_with_scanpy}


def measure_clusterer(clusterer: Clusterer, data: Dataset, seed: int) -> dict[str, float]:
    classes = np.asarray(data.labels)
    start_time = time.process_time()
    labels = clusterer(replace(data, labels=None), len(np.unique(classes)), seed)
    seconds = time.process_time() - start_time
    return {"ARI": adjusted_rand_score(classes, labels), "CPU s": seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mixology", type=Path, help="a directory with data.h5ad and truth.csv")
    parser.add_argument("batches", type=Path, help="a directory with [uneven_]{protein,cells}.csv")
    parser.add_argument("--methods", nargs="+", choices=CLUSTERERS, default=list(CLUSTERERS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    args = parser.parse_args()
    threadpool_limits(1)
    rows = []
    for name, data in read_datasets(args.mixology, args.batches).items():
        for method in args.methods:
            if method == "scanpy":
                measure_clusterer(cluster_with_scanpy, data, 0)
            for variant in (data, replace(data, batch=None)):
                key = {"set": name, "method": method, "corrected": bool(variant.batch)}
                rows += [key | measure_clusterer(CLUSTERERS[method], variant, seed) for seed in args.seeds]
    groups = pd.DataFrame(rows).groupby(["set", "method", "corrected"], sort=False)
    print(groups.agg({"ARI": ["mean", "min", "max"], "CPU s": "mean"}).round(3).to_string())


if __name__ == "__main__":
    main()
