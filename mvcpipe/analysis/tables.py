"""The result tables as dicts of columns, for both CSV files and data frames."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:  # these modules import scipy.stats, which `mvcpipe predict` does not need
    from mvcpipe.analysis.associations import Association
    from mvcpipe.analysis.markers import ViewMarkers
    from mvcpipe.analysis.survival import Survival

type Table = dict[str, Any]

MARKER_COLUMNS = (
    *("view", "cluster", "rank", "feature", "score", "auc", "log2_fold_change"),
    *("mean", "mean_others", "share", "share_others", "p", "p_adjusted"),
)
ASSOCIATION_COLUMNS = ("annotation", "samples", "test", "statistic", "strength", "p", "p_adjusted")


def build_label_table(
    sample_ids: list[str] | None,
    labels: np.ndarray,
    confidence: np.ndarray,
    labels_by_k: dict[int, np.ndarray],
) -> Table:
    table = _build_id_column(sample_ids, len(labels)) | {"cluster": labels, "confidence": confidence}
    if len(labels_by_k) > 1:
        table |= {f"cluster_k{k}": k_labels for k, k_labels in labels_by_k.items()}
    return table


def build_coordinate_table(sample_ids: list[str] | None, points: np.ndarray) -> Table:
    return _build_id_column(sample_ids, len(points)) | {"x": points[:, 0], "y": points[:, 1]}


def iterate_marker_tables(view_markers: list[ViewMarkers]) -> Iterator[Table]:
    """Yield one table per view and cluster, as their concatenation can be larger than the data."""
    if not view_markers:
        yield {name: [] for name in MARKER_COLUMNS}
    for markers in view_markers:
        for cluster in markers.observed_clusters:
            statistics = markers.compute_statistics(cluster)
            order = np.argsort(-statistics["score"], kind="stable")
            yield {
                "view": [markers.view_name] * len(order),
                "cluster": np.full(len(order), cluster),
                "rank": np.arange(1, len(order) + 1),
                "feature": markers.feature_names[order],
            } | {name: values[order] for name, values in statistics.items()}


def build_association_table(associations: list[Association], survival: Survival | None) -> Table:
    rows = [
        (
            *(association.name, association.sample_count, association.test_name, association.statistic),
            *(association.effect_size, association.p_value, association.adjusted_p_value),
        )
        for association in associations
    ]
    if survival:  # the log-rank test is prespecified, so its p-value is not adjusted
        name, sample_count = ",".join(survival.outcomes.columns.names), len(survival.outcomes.rows)
        rows.append((name, sample_count, "log-rank", survival.statistic, np.nan, survival.p, survival.p))
    return {name: np.array([row[i] for row in rows]) for i, name in enumerate(ASSOCIATION_COLUMNS)}


def _build_id_column(sample_ids: list[str] | None, sample_count: int) -> Table:
    return {"sample": sample_ids or np.arange(1, sample_count + 1)}
