"""Tests of association between the cluster labels and each sample annotation."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from mvcpipe.analysis.batch_names import is_batch_name
from mvcpipe.analysis.subsampling import group_rows_by_cluster
from mvcpipe.io.quality_metrics import QUALITY_METRIC_NAMES
from mvcpipe.numerics.labels import compute_contingency_table

MAX_ORDINAL_LEVELS = 10  # a column with at most this many distinct integers, such as stages, is categorical
MAX_CATEGORY_LEVELS = 1000
BOX_PERCENTILES = (5, 25, 50, 75, 95)
PERMUTATION_COUNT = 9999
MAX_PERMUTED_TABLE_SIZE = 1000  # in larger tables the statistic is near normal, whatever the expected counts
MIN_BATCH_EFFECT_SIZE = 0.35  # blood cells from four laboratories give 0.12 by cell type, 0.55 uncorrected
BATCH_SIGNIFICANCE_LEVEL = 0.01


@dataclass
class Association:
    name: str
    values: np.ndarray
    """Per sample: a number or NaN; or, if there are `levels`, an index into them or -1."""
    levels: list[str] | None
    cluster_table: np.ndarray
    """Per cluster: the count of each level, or the `BOX_PERCENTILES`."""
    sample_count: int
    test_name: str
    statistic: float
    p_value: float
    effect_size: float
    """From 0 to 1: Cramér's V, or the correlation ratio of the ranks."""
    corrected_effect_size: float
    """`effect_size`, corrected for its expectation under independence."""
    adjusted_p_value: float = np.nan
    """The Benjamini–Hochberg adjustment over all tested annotations."""

    @property
    def is_batch_effect(self) -> bool:
        """Cell types and subtypes are associated with clusters too, so only `name` identifies a batch."""
        return (
            self.levels is not None
            and is_batch_name(self.name)
            and self.corrected_effect_size > MIN_BATCH_EFFECT_SIZE
            and self.p_value < BATCH_SIGNIFICANCE_LEVEL
        )


def compute_associations(
    annotations: pd.DataFrame, labels: np.ndarray, k: int, batch_column: str | None
) -> list[Association]:
    """Test each column but constant and ID columns. Sort by decreasing `corrected_effect_size`."""
    associations = []
    for name, column in annotations.items():
        is_batch = name == batch_column or _is_integer_coded_batch(str(name), column)
        is_metric = name in QUALITY_METRIC_NAMES and column.dtype.kind in "iuf"
        is_continuous = (is_metric or _is_continuous(column)) and not is_batch
        run_test = _run_kruskal_test if is_continuous else _run_chi_square_test
        if association := run_test(str(name), column, labels, k):
            associations.append(association)
    adjusted_p_values = stats.false_discovery_control([association.p_value for association in associations])
    for association, adjusted_p_value in zip(associations, adjusted_p_values, strict=True):
        association.adjusted_p_value = float(adjusted_p_value)
    return sorted(associations, key=lambda association: -association.corrected_effect_size)


def _is_continuous(column: pd.Series) -> bool:
    if column.dtype.kind not in "iuf":
        return False
    unique_values = column.dropna().unique()
    if len(unique_values) > MAX_ORDINAL_LEVELS:
        return True
    return len(unique_values) > 2 and any(value % 1 for value in unique_values)


def _is_integer_coded_batch(name: str, column: pd.Series) -> bool:
    return column.dtype.kind in "iuf" and is_batch_name(name) and bool((column.dropna() % 1 == 0).all())


def _run_kruskal_test(name: str, column: pd.Series, labels: np.ndarray, k: int) -> Association | None:
    values = column.to_numpy(float, na_value=np.nan)
    observed_mask = np.isfinite(values)
    observed_values = values[observed_mask]
    values_by_cluster = {
        cluster: observed_values[rows]
        for cluster, rows in enumerate(group_rows_by_cluster(labels[observed_mask]))
        if len(rows)
    }
    if len(values_by_cluster) < 2 or observed_values.min() == observed_values.max():
        return None
    degrees_of_freedom, sample_count = len(values_by_cluster) - 1, len(observed_values)
    statistic = max(float(stats.kruskal(*values_by_cluster.values()).statistic), 0.0)  # can round below 0
    explained_rank_variance = statistic / (sample_count - 1)
    percentiles = np.full((k, len(BOX_PERCENTILES)), np.nan)
    for cluster, cluster_values in values_by_cluster.items():
        percentiles[cluster] = np.percentile(cluster_values, BOX_PERCENTILES)
    return Association(
        name=name,
        values=np.where(observed_mask, values, np.nan),
        levels=None,
        cluster_table=percentiles,
        sample_count=sample_count,
        test_name="Kruskal-Wallis",
        statistic=statistic,
        p_value=float(stats.chi2.sf(statistic, degrees_of_freedom)),
        effect_size=explained_rank_variance**0.5,
        corrected_effect_size=(max(statistic - degrees_of_freedom, 0) / (sample_count - 1)) ** 0.5,
    )


def _run_chi_square_test(name: str, column: pd.Series, labels: np.ndarray, k: int) -> Association | None:
    level_indices, levels = pd.factorize(column, sort=True)
    observed_mask = level_indices >= 0
    sample_count = int(observed_mask.sum())
    if not 2 <= len(levels) <= min(MAX_CATEGORY_LEVELS, sample_count / 2):
        return None
    table = compute_contingency_table(labels[observed_mask], level_indices[observed_mask])
    counts = table[table.any(1)]
    if len(counts) < 2:
        return None
    statistic, p_value, degrees_of_freedom, expected = stats.chi2_contingency(counts, correction=False)
    test_name = "chi-square"
    violates_cochran_rule = expected.min() < 1 or (expected < 5).mean() > 0.2
    if violates_cochran_rule and counts.size <= MAX_PERMUTED_TABLE_SIZE:
        test_name = "chi-square by permutation"
        p_value = _compute_permutation_p_value(counts, expected, statistic)
    max_statistic = sample_count * (min(counts.shape) - 1)
    corrected_ratio = max(statistic - degrees_of_freedom, 0) / max(max_statistic - degrees_of_freedom, 1)
    return Association(
        name=name,
        values=level_indices,
        levels=[_format_level(level) for level in levels],
        cluster_table=np.pad(table, ((0, k - len(table)), (0, 0))),
        sample_count=sample_count,
        test_name=test_name,
        statistic=float(statistic),
        p_value=float(p_value),
        effect_size=float(statistic / max_statistic) ** 0.5,
        corrected_effect_size=float(corrected_ratio) ** 0.5,
    )


def _format_level(level: object) -> str:
    return str(int(level) if isinstance(level, float) and level % 1 == 0 else level)


def _compute_permutation_p_value(counts: np.ndarray, expected: np.ndarray, statistic: float) -> float:
    """Sample tables with the margins of `counts` entry by entry, at a cost independent of their total."""
    is_small_table = counts.size <= MAX_PERMUTED_TABLE_SIZE // 10
    table_count = PERMUTATION_COUNT if is_small_table else PERMUTATION_COUNT // 10
    rng, null_statistics = np.random.default_rng(0), np.zeros(table_count)
    column_remainders = np.repeat(counts.sum(0)[:, None], table_count, axis=1)
    for row_total, expected_row in zip(counts.sum(1), expected, strict=True):
        row_remainder, later_columns_total = np.full(table_count, row_total), column_remainders.sum(0)
        for column_remainder, expected_count in zip(column_remainders, expected_row, strict=True):
            later_columns_total -= column_remainder
            sampled_count = rng.hypergeometric(column_remainder, later_columns_total, row_remainder)
            column_remainder -= sampled_count
            row_remainder -= sampled_count
            null_statistics += (sampled_count - expected_count) ** 2 / expected_count
    return float(1 + (null_statistics >= statistic * (1 - 1e-9)).sum()) / (1 + table_count)
