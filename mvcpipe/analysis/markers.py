"""Marker features: each cluster against all other samples, by the Wilcoxon rank-sum test."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr
from scipy.stats import false_discovery_control

from mvcpipe.analysis.rank_sums import RankSums, Transform, compute_rank_sums
from mvcpipe.analysis.subsampling import subsample_rows
from mvcpipe.data.arrays import View, to_dense
from mvcpipe.data.dataset import Dataset
from mvcpipe.data.modality import Modality
from mvcpipe.data.views import Views
from mvcpipe.numerics.counts import compute_row_totals

MAX_SAMPLES, MIN_SAMPLES_PER_CLUSTER = 100_000, 200  # more would only change the third digit of an AUC
COUNT_CHECK_ROWS = 1000

LOG_NORMALIZED_SCALE = "log-normalised counts"
CLR_SCALE = "centred log-ratios"
IDENTITY_SCALE = "untransformed values"


@dataclass
class ViewMarkers:
    view_name: str
    feature_names: np.ndarray
    scale: str
    """The scale of the ranked values: one of the `*_SCALE` constants, which the report prints."""
    rank_sums: RankSums

    @property
    def observed_clusters(self) -> list[int]:
        """The clusters with at least one non-missing value in the view."""
        return np.flatnonzero(self.rank_sums.observed_counts.any(1)).tolist()

    @cached_property
    def _column_totals(self) -> list[np.ndarray]:
        sums = self.rank_sums
        return [array.sum(0) for array in (sums.observed_counts, sums.nonzero_counts, sums.value_sums)]

    def compute_statistics(self, cluster: int) -> dict[str, np.ndarray]:
        """Return the numeric columns of markers.csv, in the order of `feature_names`."""
        sums, centred_rank_sum = self.rank_sums, self.rank_sums.centred_rank_sums[cluster]
        total_count, total_nonzero_count, total_sum = self._column_totals
        cluster_count, cluster_nonzero_count = sums.observed_counts[cluster], sums.nonzero_counts[cluster]
        rest_count, rest_nonzero_count = (
            total_count - cluster_count,
            total_nonzero_count - cluster_nonzero_count,
        )
        total_count = total_count.astype(float)  # its cube can overflow int64
        with np.errstate(all="ignore"):
            # As in scanpy, the z-score has no tie correction. The p-value has.
            null_variance = cluster_count * (rest_count * (total_count + 1)) / 12
            z_score = np.nan_to_num(centred_rank_sum / np.sqrt(null_variance))
            tie_correction = 1 - sums.tie_terms / (total_count**3 - total_count)
            p_value = np.where(
                tie_correction > 1e-12, 2 * ndtr(-np.abs(z_score) / np.sqrt(tie_correction)), 1
            )
            cluster_mean = sums.value_sums[cluster] / cluster_count
            rest_mean = (total_sum - sums.value_sums[cluster]) / rest_count
            return {
                "score": z_score,
                "auc": 0.5 + centred_rank_sum / (cluster_count * rest_count),
                "log2_fold_change": self._compute_log2_fold_change(cluster_mean, rest_mean),
                "mean": cluster_mean,
                "mean_others": rest_mean,
                "share": cluster_nonzero_count / cluster_count,
                "share_others": rest_nonzero_count / rest_count,
                "p": p_value,
                "p_adjusted": false_discovery_control(p_value),
            }

    def _compute_log2_fold_change(self, cluster_mean: np.ndarray, rest_mean: np.ndarray) -> np.ndarray:
        if self.scale == LOG_NORMALIZED_SCALE:  # as in scanpy
            return np.log2((np.expm1(cluster_mean) + 1e-9) / (np.expm1(rest_mean) + 1e-9))
        if self.scale == CLR_SCALE:
            return (cluster_mean - rest_mean) / np.log(2)
        return np.full(len(cluster_mean), np.nan)


def find_markers(dataset: Dataset, views: Views, labels: np.ndarray, k: int) -> list[ViewMarkers]:
    """Rank each view whose modality `supports_markers`. `views` is `dataset`, validated and imputed."""
    sampled_rows, view_markers = subsample_rows(labels, MAX_SAMPLES, MIN_SAMPLES_PER_CLUSTER), []
    for view_index, (imputed_view, modality) in enumerate(zip(views.arrays, views.modalities, strict=True)):
        rows = sampled_rows[views.present[sampled_rows, view_index]]
        if not modality.supports_markers or imputed_view.ndim > 2 or not len(rows):
            continue
        scale, transform = _build_normalization(imputed_view, modality, rows)
        changes_zeros = scale == CLR_SCALE
        x = to_dense(dataset.views[view_index]) if changes_zeros else dataset.views[view_index]
        feature_names = dataset.features[view_index] or [f"column {i + 1}" for i in range(x.shape[1])]
        rank_sums = compute_rank_sums(x, rows, labels, k, transform, include_zeros=changes_zeros)
        view_markers.append(
            ViewMarkers(dataset.names[view_index], np.array(feature_names, object), scale, rank_sums)
        )
    return view_markers


def _build_normalization(x: View, modality: Modality, rows: np.ndarray) -> tuple[str, Transform]:
    """Return the scale, and a transform of single entries, which avoids a normalised copy of the view.

    `x` is imputed, so that missing values do not lower the total of a row.
    """
    if modality.normalization == "clr":
        log_means = _reduce_rows(x, lambda block: np.log1p(to_dense(block), dtype=np.float64).mean(1))
        return (
            CLR_SCALE,
            lambda values, entry_rows: np.log1p(values, dtype=np.float64) - log_means[entry_rows],
        )
    if modality.normalization == "total" or (
        modality.normalization == "total_if_counts" and _has_raw_counts(x[rows[:COUNT_CHECK_ROWS]])
    ):
        row_totals = _reduce_rows(x, lambda block: compute_row_totals(block.astype(np.float64)))
        row_totals[row_totals <= 0] = np.nan
        row_scales = np.nan_to_num(np.nanmedian(row_totals[rows]) / row_totals)

        def log_normalize_entries(values: np.ndarray, entry_rows: np.ndarray) -> np.ndarray:
            return np.log1p((values * row_scales[entry_rows]).astype(np.float32))

        return LOG_NORMALIZED_SCALE, log_normalize_entries
    return IDENTITY_SCALE, lambda values, _: values


def _has_raw_counts(x: View) -> bool:
    """False for binary values, and for weights that are already normalised, such as TF-IDF."""
    values = x if isinstance(x, np.ndarray) else x.data
    return bool(values.max(initial=0) > 1 and values.min(initial=0) >= 0 and (values % 1 == 0).all())


def _reduce_rows(x: View, reduce_block: Callable[[View], np.ndarray]) -> np.ndarray:
    return np.concatenate([reduce_block(x[start : start + 4096]) for start in range(0, x.shape[0], 4096)])
