"""Finds the columns of a features × samples table that describe the features instead of being samples."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from mvcpipe.io.class_columns import is_integer_valued
from mvcpipe.io.inference import names
from mvcpipe.io.inference.draft import TableDraft

OUTER_COLUMN_COUNT = 12
"""Metadata is within so many columns of either end."""
_MIN_REFERENCE_COUNT = 3
_MIN_FEATURE_COUNT = 10  # fewer values have no distribution to compare
_SUBSAMPLE_ROW_COUNT, _SUBSAMPLE_COLUMN_COUNT = 1000, 100
_MIN_SPREAD_RATIO = 3  # beyond the range of the samples' own spreads
_MAX_DEPTH_RATIO = 100  # the same for a column with the samples' profile, as a library may be shallow
_MIN_PROFILE_CORRELATION = 0.5  # below it, samples have no common profile to deviate from


def list_outer_indices(column_count: int) -> list[int]:
    indices = range(column_count)
    return sorted({*indices[:OUTER_COLUMN_COUNT], *indices[-OUTER_COLUMN_COUNT:]})


def find_named_metadata(view: TableDraft) -> list[int]:
    """Return the indices of the outer columns that are named like a gene's length or a peak's mass."""
    column_names = view.column_names if view.is_tabular and view.column_names else []
    indices = [i for i in list_outer_indices(len(column_names)) if names.is_feature_metadata(column_names[i])]
    return indices if len(indices) < len(column_names) else []


def find_non_sample_columns(view: TableDraft) -> list[int]:
    """Return the indices of the metadata, of the statistics, and of all quantities but the preferred one."""
    if not (view.is_tabular and view.column_names):
        return []
    sample_indices = names.find_preferred_quantity(view.column_names) or list(range(view.shape[1]))
    sample_indices = sorted(set(sample_indices) - set(find_named_metadata(view)))
    if view.is_dense and view.shape[0] >= _MIN_FEATURE_COUNT:
        sample_indices = sorted(set(sample_indices) - set(_find_statistics(view, sample_indices)))
    return sorted(set(range(view.shape[1])) - set(sample_indices))


def _find_statistics(view: TableDraft, column_indices: list[int]) -> list[int]:
    """Compare each column whose name is not part of a series with those whose name is.

    A column in a series is a sample whatever its values, as a failed library is. Without a series, the outer
    columns are compared with the inner ones, and must differ in two respects.
    """
    series_mask = _find_series([view.get_column_name(index) for index in column_indices])
    min_difference_count = 1
    if series_mask.sum() < max(_MIN_REFERENCE_COUNT, len(series_mask) / 2):
        margin = min(OUTER_COLUMN_COUNT, len(series_mask) // 4)
        series_mask[margin : len(series_mask) - margin] = True
        min_difference_count = 2
    if series_mask.all() or series_mask.sum() < _MIN_REFERENCE_COUNT:
        return []
    indices = np.array(column_indices)
    x = view.select_values(column_indices)[:: 1 + view.shape[0] // _SUBSAMPLE_ROW_COUNT]
    if np.isinf(x).any():  # alignment rejects it
        return []
    references = x[:, series_mask][:, :: 1 + series_mask.sum() // _SUBSAMPLE_COLUMN_COUNT]
    difference_counts = _count_differences(pd.DataFrame(x[:, ~series_mask]), pd.DataFrame(references))
    is_statistic = np.zeros(len(indices), bool)
    is_statistic[~series_mask] = difference_counts >= min_difference_count

    outer_positions = [
        i for i in list_outer_indices(len(indices)) if not series_mask[i] and not is_statistic[i]
    ]
    for position in outer_positions:
        other_mask = ~is_statistic & (np.arange(len(indices)) != position)
        is_statistic[position] = any(
            _is_row_summary(x[:, position], x[:, mask]) for mask in (series_mask, other_mask)
        )
    return indices[is_statistic].tolist()


def _is_row_summary(column: np.ndarray, x: np.ndarray) -> bool:
    """True if `column` is the sum, mean, median, deviation or an extreme of each row of `x`."""
    frame = pd.DataFrame(x, dtype=float)
    deviations = frame.std(axis=1).to_numpy()
    rounding_error = 0.5 if is_integer_valued(column) else 0.005
    # A sample differs from a summary by about the deviation within a row.
    tolerances = np.minimum(0.05 * deviations, rounding_error + 0.01 * abs(column))
    for summarize in (frame.sum, frame.mean, frame.median, frame.std, frame.var, frame.min, frame.max):
        summary = summarize(axis=1).to_numpy()
        is_informative = (deviations > 0) & ((column != 0) | (summary != 0)) & ~np.isnan(column)
        is_match = is_informative & (abs(summary - column) <= tolerances)
        # Among a few levels, a sample equals the median or an extreme by chance.
        if (
            len(np.unique(column[is_match])) >= _MIN_FEATURE_COUNT
            and is_match.sum() > 0.9 * is_informative.sum()
        ):
            return True
    return False


def _find_series(column_names: list[str]) -> np.ndarray:
    """Return the mask of the accessions, and of the names that differ from others only in digits.

    A pair beside one long series, such as 'q25' and 'q75', is not a series.
    """
    stems = [re.sub(r"\d+", "#", name) for name in column_names]
    stem_counts = Counter(stems)
    min_length = 3 if max(stem_counts.values()) > 0.8 * len(stems) else 2
    return np.array(
        [
            stem_counts[stem] >= min_length or names.are_sample_names([name])
            for name, stem in zip(column_names, stems, strict=True)
        ]
    )


def _count_differences(candidates: pd.DataFrame, references: pd.DataFrame) -> np.ndarray:
    """Count in how many of type, sign, spread, location and profile each candidate is an outlier."""
    candidates, references = candidates.astype(float), references.astype(float)
    is_integer, is_integer_reference = (~(frame % 1 > 0).any() for frame in (candidates, references))
    differs_in_type = ~is_integer.isin(set(is_integer_reference))

    differs_in_sign = ((references < 0).mean() > 0.1).all() & ~(candidates < 0).any()

    profile = references.median(axis=1).rank()
    with np.errstate(all="ignore"):  # a constant column has no correlation
        correlations, reference_correlations = (
            frame.rank().corrwith(profile) for frame in (candidates, references)
        )
    has_profile = reference_correlations.min() > _MIN_PROFILE_CORRELATION
    follows_profile = has_profile & (correlations > 0.8 * reference_correlations.min())
    differs_in_profile = has_profile & (correlations < reference_correlations.min() / 2)

    spread_ratio = np.where(follows_profile, _MAX_DEPTH_RATIO, _MIN_SPREAD_RATIO)
    spreads, reference_spreads = candidates.std(), references.std()
    differs_in_spread = ~spreads.between(
        reference_spreads.min() / spread_ratio, reference_spreads.max() * spread_ratio
    )

    reference_means, margin = references.mean(), 2 * reference_spreads.max()
    differs_in_location = ~candidates.mean().between(
        reference_means.min() - margin, reference_means.max() + margin
    )

    return np.sum(
        [differs_in_type, differs_in_sign, differs_in_spread, differs_in_location, differs_in_profile], 0
    )
