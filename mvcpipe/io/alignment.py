"""Aligns the rows of views and of annotation tables, by ID or by position."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from mvcpipe.data.arrays import View, take_columns_or_zeros
from mvcpipe.data.missing import check_no_infinity, count_missing
from mvcpipe.data.strings import format_values
from mvcpipe.errors import InputError
from mvcpipe.io.id_matching import match_ids
from mvcpipe.io.limits import check_value_count
from mvcpipe.io.messages import ORIENTATION_HINT, join_names
from mvcpipe.io.table import Column, Table

_ID_HINT = "If another column contains the IDs, name it with --id."


def align_views(views: list[Table], sample_order: list[str] | None = None) -> tuple[list[Table], list[str]]:
    """Return `views` with identical rows and `row_names`, and notes.

    The samples follow `sample_order`, or else their order of first appearance.
    """
    for view in views:
        check_no_infinity(view.values, view.source)
        if view.row_names:
            _check_unique_ids(view.row_names, view.source)
    ids = next((view.row_names for view in views if view.row_names), None)
    notes = []
    if not all(view.row_names for view in views):
        _check_positional_join(views)
        if len(views) > 1:
            notes.append(f"Matched {views[0].shape[0]:,} samples by position.")
    elif len(views) > 1 or sample_order:
        views, ids, note = _join_by_id(views, sample_order)
        notes.append(note)

    empty_mask = np.logical_and.reduce([count_missing(view.values)[0] for view in views])
    if empty_mask.any():
        if ids is None or sample_order or empty_mask.all():
            sources = join_names([view.source for view in views])
            raise InputError(f"Sample {empty_mask.argmax() + 1} has no value in any view ({sources}).")
        empty_ids = [ids[index] for index in np.flatnonzero(empty_mask)]
        notes.append(f"Excluded, with no value in any view: {join_names(empty_ids)}.")
        kept_indices = np.flatnonzero(~empty_mask)
        ids = [ids[index] for index in kept_indices]
        views = [_reindex_view(view, kept_indices) for view in views]
    return [
        replace(view, row_names=ids, column_names=ids if view.columns_are_samples else view.column_names)
        for view in views
    ], notes


def align_annotations(table: Table, ids: list[str] | None, sample_count: int, row_noun: str) -> Table:
    """Return `table` with one annotation value per sample. Messages call its rows `row_noun`."""
    if not table.row_names or not ids:
        if len(table.annotations[0].values) == sample_count:
            return table
        tokens = np.array([format_values(column.values) for column in table.annotations], object)
        indexer = np.flatnonzero((tokens != "").any(0))
        if len(indexer) != sample_count:
            hint = " It has IDs, but the views have none." if table.row_names else ""
            raise InputError(
                f"{table.source} has {len(indexer)} {row_noun}, but there are {sample_count} samples.{hint}"
            )
        return replace(table, annotations=_reindex_annotations(table, indexer))
    if table.row_names == ids:
        return table

    row_names = pd.Index(table.row_names, dtype=object)
    first_indices = np.flatnonzero(~row_names.duplicated())
    sources = f"{table.source} and the views"
    indexer = match_ids(ids, list(row_names[first_indices]), sources, is_one_to_one=False)
    is_matched = indexer >= 0
    if not is_matched.any():
        raise InputError(
            f"The {row_noun} in {table.source} share no ID with the views: "
            f"they start with {table.row_names[0]!r} and {ids[0]!r}. {_ID_HINT}"
        )
    indexer = np.where(is_matched, first_indices[indexer], -1)
    _check_unique_ids(list(row_names[row_names.isin(row_names[indexer[is_matched]])]), table.source)
    matched_names = [table.row_names[index] if index >= 0 else None for index in indexer]
    table = _report_inexact_matches(table, matched_names, ids)
    if table.is_tabular:
        table = table.with_note(f"joined by ID; it has {is_matched.sum():,} of the {sample_count:,} samples")
    return replace(table, annotations=_reindex_annotations(table, indexer))


def reindex_rows(x: View, indexer: np.ndarray, source: str) -> View:
    """Return `x[indexer]`, with a missing row for each index of -1."""
    absent_mask = indexer < 0
    if not absent_mask.any():
        return x[indexer]
    dtype = np.result_type(x.dtype, np.float32)
    if isinstance(x, np.ndarray):
        check_value_count(source, (len(indexer), *x.shape[1:]))
        result = x[indexer].astype(dtype, copy=False)
        result[absent_mask] = np.nan
        return result
    if not np.array_equal(indexer[~absent_mask], np.arange(x.shape[0])):
        x = x[indexer[~absent_mask]]
    # A missing sparse row is one stored NaN in column 0.
    row_lengths = np.ones(len(indexer), np.int64)
    row_lengths[~absent_mask] = np.diff(x.indptr)
    indptr = np.append(0, row_lengths.cumsum())
    indptr = indptr.astype(x.indices.dtype) if indptr[-1] < 2**31 else indptr
    insert_offsets = x.indptr[np.cumsum(~absent_mask)[absent_mask]]
    data = np.insert(x.data.astype(dtype, copy=False), insert_offsets, np.nan)
    indices = np.insert(x.indices, insert_offsets, 0)
    return sparse.csr_array((data, indices, indptr), (len(indexer), x.shape[1]))


def _check_unique_ids(ids: list[str], source: str) -> None:
    index = pd.Index(ids, dtype=object)
    if not index.is_unique:
        duplicate_id = index[index.duplicated()][0]
        raise InputError(f"{source} repeats the ID {duplicate_id!r}. IDs must be unique. {_ID_HINT}")


def _check_positional_join(views: list[Table]) -> None:
    if len({view.shape[0] for view in views}) > 1:
        row_counts = ", ".join(f"{view.source} has {view.shape[0]}" for view in views)
        raise InputError(
            f"The row counts differ, and not all files have IDs to join by: {row_counts}. "
            f"Add an ID column to each, or name it with --id. A file may be transposed. {ORIENTATION_HINT}"
        )
    indexed_views = [view for view in views if view.row_names]
    for view in indexed_views:
        if view.row_names != indexed_views[0].row_names:
            unindexed_view = next(other for other in views if not other.row_names)
            raise InputError(
                f"{unindexed_view.source} has no IDs, and those of {indexed_views[0].source} and "
                f"{view.source} differ in content or order. Add an ID column to it."
            )


def _join_by_id(views: list[Table], sample_order: list[str] | None) -> tuple[list[Table], list[str], str]:
    """Outer-join `views`. Return the reindexed views, the IDs and a note."""
    ids = list(sample_order or ())
    matched_views, sample_indices = [], []
    for view in views:
        row_names = view.row_names or []
        indices = match_ids(row_names, ids, f"{view.source} and {views[0].source}")
        matched_ids = [ids[index] if index >= 0 else None for index in indices]
        matched_views.append(_report_inexact_matches(view, row_names, matched_ids))
        new_rows = np.flatnonzero(indices < 0)
        indices[new_rows] = len(ids) + np.arange(len(new_rows))
        ids += [row_names[row] for row in new_rows]
        sample_indices.append(indices)

    view_counts = np.bincount(np.concatenate(sample_indices), minlength=len(ids))
    for view, indices in zip(views, sample_indices, strict=True):
        if view_counts[indices].max() == 1 and not sample_order:
            other_view = views[1] if view is views[0] else views[0]
            examples = " and ".join(repr((table.row_names or [])[0]) for table in (view, other_view))
            raise InputError(
                f"{view.source} shares no ID with {other_view.source}: they start with {examples}. "
                f"{_ID_HINT} A file may be transposed. {ORIENTATION_HINT}"
            )

    aligned_views = []
    for view, indices in zip(matched_views, sample_indices, strict=True):
        indexer = np.full(len(ids), -1)
        indexer[indices] = np.arange(len(indices))
        is_aligned = np.array_equal(indexer, np.arange(len(ids)))
        aligned_views.append(view if is_aligned else _reindex_view(view, indexer))
    complete_count = (view_counts == len(views)).sum()
    return aligned_views, ids, f"Matched {len(ids):,} samples by ID; {complete_count:,} are in every view."


def _report_inexact_matches(
    table: Table, table_ids: Sequence[str | None], sample_ids: Sequence[str | None]
) -> Table:
    id_pairs = [pair for pair in zip(table_ids, sample_ids, strict=True) if all(pair) and pair[0] != pair[1]]
    if not id_pairs:
        return table
    example = " to ".join(map(repr, id_pairs[0]))
    return table.with_note(f"matched {len(id_pairs):,} ID(s) after normalisation, such as {example}")


def _reindex_view(view: Table, indexer: np.ndarray) -> Table:
    x = take_columns_or_zeros(view.values, indexer) if view.columns_are_samples else view.values
    annotations = _reindex_annotations(view, indexer)
    return replace(view, values=reindex_rows(x, indexer, view.source), annotations=annotations)


def _reindex_annotations(table: Table, indexer: np.ndarray) -> list[Column]:
    columns = []
    for column in table.annotations:
        values = column.values.astype(object) if column.values.dtype.kind in "SU" else column.values
        fill_value = "" if column.is_raw else np.nan
        values = pd.api.extensions.take(values, indexer, allow_fill=True, fill_value=fill_value)
        columns.append(replace(column, values=values))
    return columns
