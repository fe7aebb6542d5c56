"""Scores stored runs against the true classes, and aggregates the scores over seeds."""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from mvcpipe.data import archive
from mvcpipe.data.store import load_labels
from mvcpipe.errors import InputError
from mvcpipe.evaluation.metrics import compute_scores
from mvcpipe.files import StrPath

METRIC_COLUMNS = ["acc", "nmi", "ari"]
KEY_COLUMNS = ["method", "dataset"]
NUMERIC_COLUMNS = [*METRIC_COLUMNS, "fresh_acc", "seconds", "cpu_seconds", "empty_clusters"]
_RUN_KEYS = ["labels", "view_labels", "fresh_labels", "refused", "provenance", "empty_clusters"]


def score_runs(run_groups: list[dict[str, Any]]) -> pd.DataFrame:
    """Return one row per run. Times include pretraining. A data set without classes gets no scores.

    A run group has a `method`, a `dataset`, a `schedule`, the path of the view file in `views`, and the paths
    of the run files in `runs`. Its `view` is None, or the 1-based number of the view whose labels are scored.
    """
    load_cached_labels = cache(load_labels)
    rows = [
        _score_run(archive.load(run_path, "run", _RUN_KEYS), group, *load_cached_labels(group["views"]))
        for group in run_groups
        for run_path in group["runs"]
    ]
    seed_scores = pd.DataFrame(rows, columns=[*KEY_COLUMNS, "seed", "schedule", *NUMERIC_COLUMNS, "refused"])
    return seed_scores.astype(dict.fromkeys(NUMERIC_COLUMNS, float) | {"empty_clusters": "Int64"})


def load_published_scores(path: StrPath, table_name: str) -> pd.DataFrame:
    """Read the paper's scores. If several of its tables report one, prefer `table_name`, then the last."""
    scores = pd.read_csv(path)
    is_same_table = "table" + scores.pop("table").astype(str) == table_name
    scores = pd.concat([scores[is_same_table], scores[::-1]]).drop_duplicates(KEY_COLUMNS)
    return scores.rename(columns={metric: f"published_{metric}" for metric in METRIC_COLUMNS})


def aggregate_seeds(
    seed_scores: pd.DataFrame, published_scores: pd.DataFrame, detailed: bool
) -> pd.DataFrame:
    """Return one row per method and data set. A refusal has 0 `seeds`, and its message in `schedule`."""
    groups = seed_scores.groupby(KEY_COLUMNS, sort=False)
    columns: dict[str, pd.Series] = {}
    for metric in METRIC_COLUMNS:
        columns |= {metric: groups[metric].mean(), f"{metric}_sd": groups[metric].std()}
    columns["seeds"] = groups["seconds"].count()
    refusals = groups["refused"].first()
    columns["schedule"] = (
        groups["schedule"].first().where(refusals.isna(), "refused: " + refusals.astype(str))
    )
    table = pd.DataFrame(columns).reset_index().merge(published_scores, how="left", on=KEY_COLUMNS)
    if detailed:
        details = groups[["fresh_acc", "seconds", "cpu_seconds"]].mean().assign(worst_acc=groups["acc"].min())
        table = table.merge(details.reset_index(), on=KEY_COLUMNS)
    return table


def score_hub_runs(paths_by_dataset: dict[str, list[str]]) -> pd.DataFrame:
    """Return one row per data set and method of the hub experiment, aggregated over seeds."""
    rows = []
    for dataset, (views_path, runs_path) in paths_by_dataset.items():
        classes, comparison = load_labels(views_path)[0], archive.load(runs_path, "run")
        hubness = {key: comparison["hubness"][key] for key in ("skewness", "projected_skewness")}
        for run in comparison["runs"]:
            scores = dict.fromkeys(METRIC_COLUMNS, np.nan)
            if classes is not None:
                scores = compute_scores(classes, run["labels"])
            rows.append(run | scores | hubness | {"dataset": dataset})
    aggregations: dict[str, tuple[str, str]] = {}
    for metric in ("acc", "nmi"):
        aggregations |= {metric: (metric, "mean"), f"{metric}_sd": (metric, "std")}
    for column in ("iterations", "rounds", "seconds", "objective", "skewness", "projected_skewness"):
        aggregations[column] = (column, "mean")
    groups = pd.DataFrame(rows).groupby(["dataset", "method"], sort=False)
    return groups.agg(**aggregations, seeds=("seed", "count")).reset_index()


def _score_run(
    run: dict[str, Any],
    group: dict[str, Any],
    classes: np.ndarray | None,
    held_out_classes: np.ndarray | None,
) -> dict[str, Any]:
    provenance = run["provenance"]
    row = {key: group[key] for key in (*KEY_COLUMNS, "schedule")}
    row |= {"seed": provenance["seed"], "refused": run.get("refused")}
    if row["refused"]:
        return row
    for key in ("seconds", "cpu_seconds"):
        row[key] = provenance[key] + (provenance["pretraining"] or {}).get(key, 0)
    row["empty_clusters"] = run["empty_clusters"]
    if classes is not None:
        clusters = _select_labels(run, group)
        if group["view"]:  # a sample that lacks the view has the label -1, and is not scored
            classes = np.where(clusters < 0, -1, classes)
        row |= compute_scores(classes, clusters)
    if held_out_classes is not None and "fresh_labels" in run and not group["view"]:
        row["fresh_acc"] = compute_scores(held_out_classes, run["fresh_labels"], ("acc",))["acc"]
    return row


def _select_labels(run: dict[str, Any], group: dict[str, Any]) -> np.ndarray:
    if not (view_number := group["view"]):
        return run["labels"]
    if run["view_labels"] is None or view_number > len(run["view_labels"]):
        raise InputError(
            f"The row {group['method']} has `view: {view_number}`, "
            f"but its run on {group['dataset']} has no labels for that view."
        )
    return run["view_labels"][view_number - 1]
