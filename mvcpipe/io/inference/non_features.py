"""Finds the columns and rows of an oriented table that are totals, IDs or metadata, by how they differ."""

import re

import numpy as np

from mvcpipe.io.class_columns import is_id_column, is_integer_valued
from mvcpipe.io.inference import names
from mvcpipe.io.inference.draft import TableDraft
from mvcpipe.io.inference.sample_columns import OUTER_COLUMN_COUNT, list_outer_indices
from mvcpipe.io.messages import quote_names

_MIN_TERM_COUNT = 5  # a sum of fewer columns is an ordinary derived variable, such as a total score
_MIN_PANEL_SIZE = 30  # fewer names have no style to deviate from
_SUBSAMPLE_ROW_COUNT, _SUBSAMPLE_COLUMN_COUNT = 500, 2000


def exclude_non_features(view: TableDraft) -> None:
    """Make annotations of the columns that are not features, and drop a row that sums the others."""
    if not (view.is_tabular and view.is_dense) or view.columns_are_samples:
        return
    rules = (
        (_find_id_columns, "IDs"),
        (_find_reserved_names, "a summary, decoy or contaminant"),
        (_find_metadata_among_counts, "unlike the counts"),
        (_find_total_columns, "the sum or mean of the other features"),
    )
    for find_columns, reason in rules:
        column_indices = find_columns(view)
        if 0 < len(column_indices) < view.shape[1]:
            view.column_names = view.list_column_names()  # so that default names keep their numbers
            excluded_names = [view.column_names[index] for index in column_indices]
            if len(column_indices) <= OUTER_COLUMN_COUNT:
                view.move_to_annotations(column_indices)
            else:
                view.drop_columns(column_indices)
            view.record_exclusions(excluded_names)
            view.add_note(f"not a feature: {quote_names(excluded_names)} ({reason})")
    _drop_total_row(view)


def _find_id_columns(view: TableDraft) -> list[int]:
    """A table has few IDs. If many columns pass for IDs, they are ranks or large measurements."""
    if view.transpose:
        return []
    outer_indices = list_outer_indices(view.shape[1])
    x = view.select_values(outer_indices)
    id_indices = [
        index
        for index, values in zip(outer_indices, x.T, strict=True)
        if is_id_column(values, names.has_id_suffix(view.get_column_name(index)), is_first=index == 0)
    ]
    return id_indices if 2 * len(id_indices) < len(outer_indices) else []


def _find_reserved_names(view: TableDraft) -> list[int]:
    """These may be all zero, or resemble any feature, so only the name identifies them."""
    return [index for index, name in enumerate(view.column_names or ()) if names.is_reserved_feature(name)]


def _find_metadata_among_counts(view: TableDraft) -> list[int]:
    """Return the outer columns of a count table that are group numbers, or odd in both name and values."""
    column_names = view.column_names or []
    if len(column_names) < _MIN_PANEL_SIZE:
        return []
    margin = min(OUTER_COLUMN_COUNT, len(column_names) // 4)
    inner_indices = range(margin, len(column_names) - margin)
    inner_styles = {_get_name_style(column_names[index]) for index in inner_indices}
    outer_indices = list_outer_indices(len(column_names))
    outer_columns = dict(zip(outer_indices, view.select_values(outer_indices).T, strict=True))
    group_indices = [index for index in outer_indices if _is_group_number(outer_columns[index])]
    odd_indices = [
        index
        for index in outer_indices
        if _get_name_style(column_names[index]) not in inner_styles
        and not names.is_common_gene(column_names[index])
    ]
    if not (odd_indices or group_indices):
        return []
    counts = view.select_values(inner_indices[:: 1 + len(inner_indices) // _SUBSAMPLE_COLUMN_COUNT])
    counts = np.nan_to_num(counts[:: 1 + len(counts) // _SUBSAMPLE_ROW_COUNT])
    if counts.min() < 0 or counts.max() <= 1 or (counts % 1 > 0).mean() > 0.5:
        return []
    if counts.min() > 0:  # they may have a pseudocount
        group_indices = []
    if not view.transpose and not names.are_feature_names(column_names):
        return []  # in a questionnaire, age beside the items is a feature
    return sorted({*group_indices, *(i for i in odd_indices if _is_unlike_counts(outer_columns[i], counts))})


def _is_group_number(column: np.ndarray) -> bool:
    """True for the number of a field or a slide: each value fills one long run, or they count up from 1."""
    value_counts = np.unique(column, return_counts=True)[1]
    if column.min() == 1 and len(value_counts) > 1 and value_counts[0] >= max(25, value_counts.max() / 2):
        return True  # counts with so many ones have zeros too
    run_starts = np.flatnonzero(np.diff(column, prepend=np.nan))
    run_lengths = np.diff(run_starts, append=len(column))
    min_run_count = 2 if column.min() > 0 else 3  # a gene may be 0 in one group and 1 in the other
    return min_run_count <= len(run_starts) == len(value_counts) and bool(np.median(run_lengths) >= 10)


def _get_name_style(name: str) -> tuple[bool, ...]:
    """Return traits that the identifiers of one database share."""
    return tuple(bool(re.search(pattern, name)) for pattern in ("^[a-z]", "[a-z]", "[_ ]", r"^[\W_]"))


def _is_unlike_counts(column: np.ndarray, counts: np.ndarray) -> bool:
    """True if `column` is fractional, negative, larger than most `counts`, or never 0 as they are."""
    values = column[~np.isnan(column)]
    if not values.size:
        return False
    is_fractional = bool(is_integer_valued(counts).all() and not is_integer_valued(values))
    is_dominant = values.mean() > np.quantile(counts.mean(0), 0.99)
    lacks_zeros = values.min() > 0 and len(values) >= 30 and np.mean((counts == 0).any(0)) > 0.99
    return bool(is_fractional or values.min() < 0 or is_dominant or lacks_zeros)


def _find_total_columns(view: TableDraft) -> list[int]:
    if view.shape[1] <= _MIN_TERM_COUNT or not view.column_names:
        return []
    x = view.select_values()
    return _find_totals(x[:: 1 + len(x) // _SUBSAMPLE_ROW_COUNT], list_outer_indices(x.shape[1]))


def _drop_total_row(view: TableDraft) -> None:
    if view.shape[0] <= _MIN_TERM_COUNT or not view.row_names:
        return
    x = view.select_values(range(0, view.shape[1], 1 + view.shape[1] // 50))
    for row_index in _find_totals(x.T, [0, len(x) - 1])[:1]:
        view.add_note(f"skipped the row {view.row_names[row_index]!r}, the sum or mean of the others")
        view.record_exclusions([view.row_names[row_index]])
        view.keep_rows(np.delete(np.arange(len(x)), row_index))


def _find_totals(x: np.ndarray, column_indices: list[int]) -> list[int]:
    """Return those of `column_indices` that equal the sum or the mean of all other columns, in every row."""
    if np.isinf(x).any():  # alignment rejects it
        return []
    totals = np.nansum(x, 1, dtype=float)
    term_counts = np.maximum(np.count_nonzero(~np.isnan(x), axis=1) - 1, 1)
    total_indices = []
    for index in column_indices:
        column = np.nan_to_num(x[:, index]).astype(float)
        sums = totals - column
        # The tolerance allows for rounding. With few distinct values, a match may be chance.
        tolerance = 1e-3 * column.std()
        is_match = any((abs(column - summary) <= tolerance).all() for summary in (sums, sums / term_counts))
        if is_match and len(np.unique(column)) > 3:
            total_indices.append(index)
    return total_indices if len(total_indices) == 1 else []
