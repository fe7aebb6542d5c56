"""Scores the suite's runs against the true classes.

An oracle method selects its view or grid point by the classes. That happens only here, and is recorded in the
column `chosen_with_labels`.
"""

import json
import logging
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mvcpipe.data import archive
from mvcpipe.data.store import load_labels
from mvcpipe.evaluation import metrics
from mvcpipe.files import StrPath

KEY_COLUMNS = ["dataset", "method", "protocol", "seed"]
NUMERIC_COLUMNS = [*metrics.METRICS, "k", "true_k", "cpu_seconds", "confidence", "confidence_auc"]
TEXT_COLUMNS = ["chosen_with_labels", "status", "message"]
ORACLE_SUFFIX = " †"
"""Appended to an oracle method's name in pages and figures."""


def load_run_specs(manifests: list[tuple[str, str]]) -> list[dict[str, Any]]:
    """`manifests` has pairs of a method's name and the JSON file that lists a shard of its runs."""
    return [
        spec | {"method": method}
        for method, manifest_path in manifests
        for spec in json.loads(Path(manifest_path).read_text())
    ]


def score_suite_runs(
    run_specs: list[dict[str, Any]], best_view_methods: list[str], grids: dict[str, list[str]]
) -> pd.DataFrame:
    """Return one row per run, and for each of `grids` the rows of its best point on each data set.

    A method in `best_view_methods` is scored by the labels of its most accurate view.
    """
    load_cached_labels = cache(load_labels)
    rows = [
        _score_run(spec, load_cached_labels(spec["views"])[0], spec["method"] in best_view_methods)
        for spec in run_specs
    ]
    scores = pd.DataFrame(rows, columns=[*KEY_COLUMNS, *NUMERIC_COLUMNS, *TEXT_COLUMNS, "current"])
    scores = scores.astype(dict.fromkeys(NUMERIC_COLUMNS, float) | {"k": "Int64", "true_k": "Int64"})
    best_point_scores = [
        _select_best_grid_point(scores[scores["method"].isin(points)], name) for name, points in grids.items()
    ]
    return pd.concat([scores, *best_point_scores], ignore_index=True).round(3)


def log_failure_count(scores: pd.DataFrame, page_path: str) -> None:
    if failure_count := (scores["status"] == "failed").sum():
        logging.getLogger("mvcpipe").warning("%d fits failed. %s lists the errors.", failure_count, page_path)


def load_scores(path: StrPath) -> pd.DataFrame:
    """Read the CSV form of `score_suite_runs`. Names such as NA and 1 remain strings."""
    dtypes = dict.fromkeys(["dataset", "method", *TEXT_COLUMNS], "str")
    return pd.read_csv(path, dtype=dtypes, keep_default_na=False, na_values=[""])


def mark_oracle_methods(scores: pd.DataFrame) -> pd.DataFrame:
    oracle_methods = scores.loc[scores["chosen_with_labels"].notna(), "method"].unique()
    marked_names = {method: method + ORACLE_SUFFIX for method in oracle_methods}
    return scores.assign(method=scores["method"].replace(marked_names))


def average_seeds(scores: pd.DataFrame, protocol: str, column: str = "acc") -> pd.DataFrame:
    """Return data sets × methods: the mean of `column` over seeds, or NaN if any seed failed or refused."""
    protocol_scores = scores[scores["protocol"] == protocol].astype({column: float})
    means = protocol_scores.groupby(["dataset", "method"])[column].mean(skipna=False).unstack()
    return means.reindex(index=scores["dataset"].unique(), columns=scores["method"].unique())


def _score_run(spec: dict[str, Any], classes: np.ndarray | None, use_best_view: bool) -> dict[str, Any]:
    run = archive.load(spec["output"], "run")
    row = {key: spec[key] for key in KEY_COLUMNS} | {"current": run["provenance"]["stamp"] == spec["stamp"]}
    for status in ("refused", "failed"):
        if status in run:
            return row | {"status": status, "message": run[status]}
    if use_best_view and "view_labels" not in run:
        return row | {"status": "failed", "message": "`best_view` needs a method that sets view_labels_."}
    row |= {"status": "ok", "cpu_seconds": run["provenance"]["cpu_seconds"]}
    clusters = run["labels"]
    if classes is None:
        return row | {"k": len(np.unique(clusters))}
    is_labelled = classes >= 0
    if use_best_view:
        accuracies = [
            metrics.accuracy(classes[is_labelled], labels[is_labelled]) for labels in run["view_labels"]
        ]
        view_index = np.argmax(accuracies)
        clusters, row["chosen_with_labels"] = run["view_labels"][view_index], f"view {view_index + 1}"
    elif "confidence" in run:
        confidence = run["confidence"][is_labelled]
        is_correct = metrics.compute_correct_mask(classes[is_labelled], clusters[is_labelled])
        row["confidence"] = 100 * confidence.mean()
        row["confidence_auc"] = metrics.compute_confidence_auc(is_correct, confidence)
    row |= {"k": len(np.unique(clusters)), "true_k": len(np.unique(classes[is_labelled]))}
    return row | metrics.compute_scores(classes, clusters, tuple(metrics.METRICS))


def _select_best_grid_point(grid_scores: pd.DataFrame, method: str) -> pd.DataFrame:
    """Select the point with the highest mean ACC per protocol and data set. Its time is the whole grid's."""
    selections = []
    for _, rows in grid_scores.groupby(["protocol", "dataset"], sort=False):
        best_point = rows.groupby("method", sort=False)["acc"].mean(skipna=False).fillna(-1).idxmax()
        best_rows = rows[rows["method"] == best_point]
        total_seconds = best_rows["seed"].map(rows.groupby("seed")["cpu_seconds"].sum(min_count=1))
        selections.append(
            best_rows.assign(
                method=f"{method} (best of grid)", chosen_with_labels=best_point, cpu_seconds=total_seconds
            )
        )
    return pd.concat(selections)
