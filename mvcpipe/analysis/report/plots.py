"""The geometry of the report's plots. Coordinates are from 0 to 1, and the templates scale them."""

import math
from itertools import pairwise
from typing import Any

import numpy as np

from mvcpipe.analysis.associations import BOX_PERCENTILES, Association
from mvcpipe.analysis.markers import ViewMarkers
from mvcpipe.analysis.report.colours import find_most_frequent_levels
from mvcpipe.analysis.survival import KaplanMeierCurve, Survival, count_at_risk
from mvcpipe.numerics.kernels import compute_rbf_kernel
from mvcpipe.numerics.labels import compute_contingency_table

type PlotData = dict[str, Any]

MAX_DOT_PLOT_COLUMNS, MAX_MARKERS_PER_CLUSTER = 48, 8  # 48 columns fill the page's width
MAX_TABLE_LEVELS = 16
MAX_CURVE_STEPS = 400  # about one per pixel
MAX_TICK_INTERVALS = 8
DENSITY_BANDWIDTH = 0.1  # as a fraction of the 2-D embedding's width
NODE_GAP_FRACTION = 0.08  # the fraction of a Sankey row's width that lies between its nodes
MIN_LINK_WIDTH = 0.001  # about one pixel


def find_density_mode(points: np.ndarray) -> np.ndarray | None:
    """Return the point of highest density. Unlike the centroid, it lies within a non-convex cluster."""
    if not len(points):
        return None
    return points[compute_rbf_kernel(points, points, DENSITY_BANDWIDTH**-2).sum(1).argmax()]


def build_k_score_bars(k_scores: dict[str, Any] | None) -> list[PlotData]:
    if not k_scores:
        return []
    k_values, scores = np.asarray(k_scores["k"]), np.asarray(k_scores["score"])
    k_values, scores = k_values[np.isfinite(scores)], scores[np.isfinite(scores)]
    min_score = scores.min(initial=0)
    heights = (scores - min_score) / (scores.max(initial=0) - min_score or 1)
    return [{"k": int(k_values[i]), "score": scores[i], "height": heights[i]} for i in k_values.argsort()]


def build_sankey_diagram(labels_by_k: dict[int, np.ndarray], primary_k: int) -> PlotData:
    """Return a row of `nodes` per k, and `links` between rows, coloured by the clusters of `primary_k`."""
    k_values, sample_count = sorted(labels_by_k), len(labels_by_k[primary_k])

    def compute_overlaps(first_k: int, second_k: int) -> np.ndarray:
        table = compute_contingency_table(labels_by_k[first_k], labels_by_k[second_k])
        return np.pad(table, ((0, first_k - table.shape[0]), (0, second_k - table.shape[1]))) / sample_count

    colour_clusters_by_k = {k: compute_overlaps(k, primary_k).argmax(1) for k in k_values}
    nodes: list[PlotData] = []
    offsets_by_k: dict[int, np.ndarray] = {}
    for row, k in enumerate(k_values):
        cluster_sizes, order = np.bincount(labels_by_k[k], minlength=k), np.arange(k)
        widths = cluster_sizes / sample_count * (1 - NODE_GAP_FRACTION)
        if row:  # sort by the offset of the largest parent, then by the barycentre of all parents
            overlaps, parent_offsets = compute_overlaps(k_values[row - 1], k), offsets_by_k[k_values[row - 1]]
            barycentres = parent_offsets @ overlaps / np.maximum(overlaps.sum(0), 1e-12)
            order = np.lexsort([barycentres, parent_offsets[overlaps.argmax(0)]])
        offsets = offsets_by_k[k] = np.empty(k)
        offsets[order] = widths[order].cumsum() - widths[order] + NODE_GAP_FRACTION * np.arange(k) / (k - 1)
        nodes += [
            {"row": row, "k": k, "cluster": cluster, "size": cluster_sizes[cluster]}
            | {"x": offsets[cluster], "width": widths[cluster], "colour": colour_clusters_by_k[k][cluster]}
            for cluster in np.flatnonzero(widths)
        ]
    links = []
    for row, (upper_k, lower_k) in enumerate(pairwise(k_values)):
        widths = compute_overlaps(upper_k, lower_k) * (1 - NODE_GAP_FRACTION)
        top_offsets, bottom_offsets = offsets_by_k[upper_k].copy(), offsets_by_k[lower_k].copy()
        pairs = sorted(
            np.argwhere(widths).tolist(), key=lambda pair: (top_offsets[pair[0]], bottom_offsets[pair[1]])
        )
        for source, target in pairs:
            width = widths[source, target]
            colour = (
                colour_clusters_by_k[upper_k][source]
                if upper_k >= primary_k
                else colour_clusters_by_k[lower_k][target]
            )
            if width >= MIN_LINK_WIDTH:
                ends = {"top": top_offsets[source], "bottom": bottom_offsets[target]}
                links.append({"row": row, "width": width, "colour": colour} | ends)
            top_offsets[source] += width
            bottom_offsets[target] += width
    return {"k_values": k_values, "nodes": nodes, "links": links}


def build_dot_plot(markers: ViewMarkers, clusters: list[int]) -> PlotData:
    """Return each cluster's top markers, with their AUC and non-zero fraction in every cluster."""
    clusters = sorted(set(clusters) & set(markers.observed_clusters))
    markers_per_cluster = min(MAX_DOT_PLOT_COLUMNS // max(len(clusters), 1), MAX_MARKERS_PER_CLUSTER)
    candidates = []
    for cluster in clusters:
        statistics = markers.compute_statistics(cluster)
        for feature in np.argsort(-statistics["score"], kind="stable")[:markers_per_cluster]:
            if statistics["score"][feature] > 0:
                candidates.append((-statistics["auc"][feature], cluster, feature))
    cluster_by_feature: dict[int, int] = {}
    for _, cluster, feature in sorted(candidates):  # a shared marker goes to the cluster of highest AUC
        cluster_by_feature.setdefault(feature, cluster)
    features = sorted(cluster_by_feature, key=cluster_by_feature.__getitem__)
    rows = {}
    for cluster in clusters:  # recomputed, as all clusters' statistics can be larger than the data
        statistics = markers.compute_statistics(cluster)
        auc_values, nonzero_fractions = statistics["auc"][features], statistics["share"][features]
        rows[cluster] = np.nan_to_num(auc_values, nan=0.5), np.nan_to_num(nonzero_fractions)
    return {
        "view_name": markers.view_name,
        "scale": markers.scale,
        "features": [(markers.feature_names[feature], cluster_by_feature[feature]) for feature in features],
        "rows": rows,
        "is_heat_map": all((fractions > 0.9).all() for _, fractions in rows.values()),  # dots of equal size
    }


def build_annotation_plot(association: Association) -> PlotData:
    """Return a box plot per cluster, or a contingency table that pools the infrequent levels."""
    table = association.cluster_table
    if association.levels is None:
        min_value, max_value = np.nanmin(table), np.nanmax(table)
        boxes = (table - min_value) / (max_value - min_value or 1)
        return {"boxes": boxes, "medians": table[:, BOX_PERCENTILES.index(50)]}
    level_indices = find_most_frequent_levels(association, MAX_TABLE_LEVELS)
    counts, level_names = table[:, level_indices], [association.levels[index] for index in level_indices]
    if pooled_level_count := table.shape[1] - len(level_indices):
        counts = np.column_stack([counts, table.sum(1) - counts.sum(1)])
        level_names.append(f"{pooled_level_count:,} more")
    row_fractions = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    return {"level_names": level_names, "counts": counts, "row_fractions": row_fractions}


def build_survival_plot(survival: Survival, clusters: list[int]) -> PlotData:
    max_time = survival.outcomes.times.max() or 1.0
    min_interval = max_time / MAX_TICK_INTERVALS
    magnitude = 10 ** math.floor(math.log10(min_interval))
    interval = next(magnitude * factor for factor in (1, 2, 5, 10) if magnitude * factor >= min_interval)
    ticks = interval * np.arange(max_time // interval + 1)
    curves = [
        _build_step_curve(survival.curves[cluster], max_time, ticks) | {"cluster": cluster}
        for cluster in clusters
        if cluster in survival.curves
    ]
    return {"ticks": [(tick / max_time, f"{tick:g}") for tick in ticks], "curves": curves}


def _build_step_curve(curve: KaplanMeierCurve, max_time: float, ticks: np.ndarray) -> PlotData:
    """Keep the last step in each pixel."""
    pixels = np.round(curve.times / max_time * MAX_CURVE_STEPS)
    step_indices = np.flatnonzero(np.diff(pixels, append=np.inf))
    is_censored = np.diff(curve.censored.cumsum()[step_indices], prepend=0) > 0
    x, y = curve.times[step_indices] / max_time, curve.survival[step_indices]
    return {
        "steps": list(zip(x, y, is_censored, strict=True)),
        "at_risk": count_at_risk(curve, ticks),
        "event_count": curve.events.sum(),
        "median": curve.median,
    }
