"""Seconds for each feature on small and large data: `python -m benchmarks.features [--only CASE ...]`.

The data has two views of 40 and 25 features: noisy, non-linear projections of seven unbalanced clusters.
"""

import argparse
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
from scipy.io import savemat

from benchmarks.clock import time_call
from mvcpipe.analysis.api import analyse
from mvcpipe.analysis.embedding_2d import compute_embedding_2d
from mvcpipe.consensus.estimator import ConsensusMVC
from mvcpipe.errors import RefusedError
from mvcpipe.evaluation.metrics import accuracy
from mvcpipe.io.read import read_views
from mvcpipe.methods.registry import METHODS, resolve_method

CLASS_COUNT = 7
CONFIG = f"""
datasets: {{synthetic: {{files: [a.csv, b.csv], n_clusters: {CLASS_COUNT}}}}}
tables: {{synthetic: {{title: Synthetic, datasets: [synthetic], rows: {{consensus: {{method: consensus}}}}}}}}
figures: {{map: {{draw: maps, caption: Map, datasets: [synthetic], methods: {{consensus: consensus}}}}}}
"""

NamedViews = dict[str, np.ndarray]
Timings = Iterator[tuple[str, float, str]]
"""A description of each timed call, its seconds, and a check of its result."""


def make_views(sample_count: int) -> tuple[NamedViews, np.ndarray]:
    rng = np.random.default_rng(0)
    centroids = 2 * rng.normal(size=(CLASS_COUNT, 8))
    projections = {"a": rng.normal(size=(8, 40)), "b": rng.normal(size=(8, 25))}
    class_weights = np.arange(3, 3 + CLASS_COUNT)
    classes = rng.choice(CLASS_COUNT, sample_count, p=class_weights / class_weights.sum())
    signals = {
        name: np.tanh((centroids[classes] + rng.normal(size=(sample_count, 8))) @ projection / 6)
        for name, projection in projections.items()
    }
    return {name: (x + rng.normal(0, 0.3, x.shape)).round(5) for name, x in signals.items()}, classes


def write_tables(views: NamedViews, suffix: str = ".csv") -> None:
    for name, x in views.items():
        table = pd.DataFrame(x).add_prefix(name).add_prefix("s", axis=0).rename_axis("sample")
        table.to_csv(
            name + suffix, compression={"method": "gzip", "compresslevel": 1} if "gz" in suffix else None
        )


def time_formats(views: NamedViews, classes: np.ndarray) -> Timings:
    write_tables(views)
    write_tables(views, ".csv.gz")
    np.savez("both.npz", **views)  # type: ignore[arg-type]
    savemat("both.mat", views)
    with h5py.File("both.h5", "w") as h5_file, h5py.File("both.h5mu", "w") as h5mu_file:
        h5_file.update(views)
        anndata.io.write_elem(h5mu_file, "mod", {name: anndata.AnnData(x) for name, x in views.items()})
    for name, x in views.items():
        np.save(name, x)
        anndata.AnnData(x).write_h5ad(f"{name}.h5ad")
    for suffix in (".csv", ".csv.gz", ".npy", ".npz", ".h5", ".mat", ".h5ad", ".h5mu"):
        seconds, data = time_call(read_views, sorted(Path().glob(f"*{suffix}")))
        is_equal = all(map(np.allclose, data.views, views.values(), strict=True))
        yield f"read_views, {suffix}", seconds, f"equal: {is_equal}"


def time_python_api(views: NamedViews, classes: np.ndarray) -> Timings:
    np.savez("both.npz", **views)  # type: ignore[arg-type]
    data = read_views("both.npz")
    seconds, model = time_call(ConsensusMVC().fit, data)
    yield "fit, choosing k", seconds, f"k = {model.k}"
    seconds, model = time_call(ConsensusMVC(CLASS_COUNT).fit, data)
    yield "fit", seconds, format_accuracy(classes, model.labels_)
    seconds, labels = time_call(model.predict, data)
    yield "predict", seconds, format_accuracy(classes, labels)
    seconds, study = time_call(analyse, data, CLASS_COUNT)
    yield "analyse: fit, markers, 2-D embedding and checks", seconds, format_accuracy(classes, study.clusters)
    seconds, _ = time_call(compute_embedding_2d, model.embedding_, model.labels_, "tsne")
    yield "2-D embedding only", seconds, ""
    yield "write the output directory and report", time_call(study.save, "study")[0], ""


def time_commands(views: NamedViews, classes: np.ndarray) -> Timings:
    write_tables(views)
    Path("config.yaml").write_text(CONFIG)
    run_command = partial(subprocess.run, check=True, capture_output=True)
    for arguments, labels_path in {
        f"cluster a.csv b.csv -k {CLASS_COUNT}": "out/labels.csv",
        "cluster a.csv b.csv -o chosen": "chosen/labels.csv",
        "predict out a.csv b.csv -o new.csv": "new.csv",
        "run results/synthetic.csv --configfile config.yaml": "",
        "run results/figures/map.pdf --configfile config.yaml": "",
    }.items():
        seconds = time_call(run_command, [sys.executable, "-m", "mvcpipe", *arguments.split()])[0]
        check = labels_path and format_accuracy(classes, pd.read_csv(labels_path)["cluster"].to_numpy())
        yield f"mvcpipe {arguments}", seconds, check


def time_method(name: str, views: NamedViews, classes: np.ndarray) -> Timings:
    model = resolve_method(name)(CLASS_COUNT)
    try:
        seconds, labels = time_call(model.fit_predict, list(views.values())[: model.max_views])
        yield name, seconds, format_accuracy(classes, labels)
    except RefusedError:
        yield name, np.nan, "refused"


def format_accuracy(classes: np.ndarray, labels: np.ndarray) -> str:
    return f"ACC {100 * accuracy(classes, labels):.1f}"


CASES: dict[str, Callable[[NamedViews, np.ndarray], Timings]] = {
    "formats": time_formats,
    "python": time_python_api,
    "commands": time_commands,
} | {name: partial(time_method, name) for name in METHODS if name != "consensus"}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--samples", nargs="+", type=int, default=[200, 200_000])
    options = parser.parse_args()
    warnings.filterwarnings("ignore", ".*clusters empty")
    for sample_count in options.samples:
        for case in options.only:
            with tempfile.TemporaryDirectory() as directory, chdir(directory):
                for description, seconds, check in CASES[case](*make_views(sample_count)):
                    print(f"{sample_count:>9,}  {description:<58}{seconds:7.2f} s  {check}", flush=True)
