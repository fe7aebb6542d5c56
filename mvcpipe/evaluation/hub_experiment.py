"""Compares HPKM and k-means initialisation of the linear DEC. It reads no ground-truth labels."""

import time
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from mvcpipe.data.dataset import Dataset
from mvcpipe.numerics.partition import Partition
from mvcpipe.numerics.scaling import concatenate_scaled_views, fit_standard_scaling
from mvcpipe.papers.hub_dec import HubDEC
from mvcpipe.papers.numerics.discriminative import fit_linear_dec, fit_pca
from mvcpipe.papers.numerics.hubness import compute_hubness_scores, fit_prototypes, summarize_hubness

DISPLAY_NAMES = {"kmeans": "k-means", "khubs": "K-hubs", "hpkm": "HPKM"}


def compare(
    dataset: Dataset, k: int, seeds: Iterable[int], restarts: int = 1, candidates: int = HubDEC.candidates
) -> dict[str, Any]:
    """Run eight methods per seed on the standardised, concatenated views, with `restarts` initialisations.

    A run's `seconds` is CPU time, and includes the full cost of the PCA and the hubness scores that it
    needs, though they are computed once. `objective` is J for the linear DEC (higher is better), and
    otherwise the inertia in the clustered space. `iterations` counts those of the best initialisation,
    plus the linear DEC's `rounds`.
    """
    model = HubDEC(k)
    views = model._validate_input(dataset)
    x, n_components = concatenate_scaled_views(views, fit_standard_scaling(views)), k - 1
    (_, pca_scores), pca_seconds = _time_call(fit_pca, x, k, n_components, model.max_axes, 0)
    y = pca_scores[:, :n_components].astype(np.float32)
    x_hubness, x_hubness_seconds = _time_call(compute_hubness_scores, x)
    y_hubness, y_hubness_seconds = _time_call(compute_hubness_scores, y)

    def run_clustering(
        points: np.ndarray, variant: str, hubness_scores: np.ndarray, setup_seconds: float, seed: int
    ) -> dict[str, Any]:
        rng = np.random.default_rng(seed)
        result, seconds = _time_call(
            lambda: fit_prototypes(Partition(points, k), variant, hubness_scores, rng, restarts)
        )
        return {
            "seed": int(seed),
            "labels": result.labels.astype(np.int32),
            "seconds": setup_seconds + seconds,
            "iterations": len(result.inertias),
            "rounds": 0,
            "objective": float(result.inertias[-1]),
        }

    def run_linear_dec(initial_run: dict[str, Any], rule: str) -> dict[str, Any]:
        rng = np.random.default_rng(initial_run["seed"])
        rng.spawn(restarts)  # as `fit_prototypes` does, so that the run equals HubDEC's with this seed
        labels = initial_run["labels"]
        result, seconds = _time_call(
            fit_linear_dec, pca_scores, labels, n_components, rng, model.balance, rule, candidates
        )
        iteration_count = len(result.objectives) - 1
        return initial_run | {
            "labels": result.labels.astype(np.int32),
            "iterations": initial_run["iterations"] + iteration_count,
            "rounds": iteration_count,
            "seconds": initial_run["seconds"] + seconds,
            "objective": float(result.objectives[-1]),
        }

    runs: list[dict[str, Any]] = []
    for seed in seeds:
        for variant, name in DISPLAY_NAMES.items():
            setup_seconds = 0 if variant == "kmeans" else x_hubness_seconds
            runs.append({"method": name} | run_clustering(x, variant, x_hubness, setup_seconds, seed))
        initial_runs = {
            "k-means": run_clustering(y, "kmeans", y_hubness, pca_seconds, seed),
            "HPKM": run_clustering(y, "hpkm", y_hubness, pca_seconds + y_hubness_seconds, seed),
        }
        runs.append({"method": "PCA + k-means"} | initial_runs["k-means"])
        for rule in (model.rule, "fixed"):
            for name, initial_run in initial_runs.items():
                method = f"linear DEC, {name} start, {rule} rule"
                runs.append({"method": method} | run_linear_dec(initial_run, rule))
    projected_summary = {f"projected_{name}": value for name, value in summarize_hubness(y_hubness).items()}
    return {"hubness": summarize_hubness(x_hubness) | projected_summary, "runs": runs}


def _time_call(function: Callable, *arguments: Any) -> tuple[Any, float]:
    """Return the result of `function(*arguments)` and its CPU time in seconds."""
    start_time = time.process_time()
    return function(*arguments), time.process_time() - start_time
