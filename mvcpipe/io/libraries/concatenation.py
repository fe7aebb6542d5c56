"""Concatenates the rows of tables, matching their features and annotations by name."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from mvcpipe.data.arrays import View, get_stored_values
from mvcpipe.data.modality import MODALITIES
from mvcpipe.data.modality_inference import infer_modality
from mvcpipe.errors import InputError
from mvcpipe.io.inference import names
from mvcpipe.io.limits import check_value_count
from mvcpipe.io.messages import join_names, quote_names
from mvcpipe.io.table import Column, Table, take_columns

_MAX_TESTED_VALUES = 100_000  # normalised data has a fraction among so many values

type _FeatureKey = tuple[str, str, int]
"""A feature's type, its name, and the number of earlier features with both."""


def concatenate_views(tables: list[Table], name: str) -> Table:
    """Keep the features that all `tables` have. The list is emptied, to free each matrix once copied."""
    source = join_names([table.source for table in tables], 2)
    column_indices, dropped_names = _match_features(tables)
    notes = [note for table in tables for note in table.notes]
    if dropped_names:
        notes.append(
            f"{name}: kept the {len(column_indices[0]):,} features that are in every file, "
            f"and dropped {len(dropped_names):,}: {quote_names(dropped_names, 3)}."
        )
    column_names, feature_types = tables[0].column_names, tables[0].feature_types
    hashtag_mask = tables[0].hashtag_mask
    result = replace(
        tables[0],
        name=name,
        source=source,
        values=None,
        row_names=_concatenate_ids(tables),
        column_names=column_names and [column_names[index] for index in column_indices[0]],
        feature_types=feature_types and [feature_types[index] for index in column_indices[0]],
        hashtag_mask=None if hashtag_mask is None else hashtag_mask[column_indices[0]],
        annotations=_concatenate_annotations(tables),
        absent_mask=_concatenate_masks(tables),
        has_samples_in_rows=True,
        notes=notes,
    )
    matrices = [table.values for table in tables]
    tables.clear()
    if any(map(sparse.issparse, matrices)):
        return replace(result, values=_concatenate_sparse(matrices, column_indices))
    return replace(result, values=_concatenate_dense(matrices, column_indices, source))


def concatenate_annotation_tables(tables: list[Table]) -> Table:
    ids = _concatenate_ids(tables)
    return replace(
        tables[0],
        source=join_names([table.source for table in tables], 2),
        values=np.empty((len(ids), 0)),
        row_names=ids,
        annotations=_concatenate_annotations(tables),
        notes=[note for table in tables for note in table.notes],
    )


def check_same_scale(tables: Sequence[Table]) -> None:
    """Reject raw counts beside transformed values, which would be clustered by file."""
    integer_tables = [table for table in tables if _has_integer_values(table.values)]
    other_tables = [table for table in tables if table not in integer_tables]
    if integer_tables and other_tables and _has_counts(integer_tables[0]):
        for table in other_tables:
            if not _has_counts(table):
                raise InputError(
                    f"{integer_tables[0].source} contains counts, but {table.source} contains transformed "
                    "values. Give counts for every library, as in cells.h5ad:counts; or, if the values "
                    "are comparable, name their modality with --kind."
                )


def _has_integer_values(x: View) -> bool:
    values = get_stored_values(x)
    return x.dtype.kind != "f" or not (values.flat[:: 1 + values.size // _MAX_TESTED_VALUES] % 1 > 0).any()


def _has_counts(table: Table) -> bool:
    kind = infer_modality(table.values, table.assay or table.name, table.column_names)
    return MODALITIES[kind].normalization in ("total", "clr")


def _match_features(tables: Sequence[Table]) -> tuple[list[np.ndarray], list[str]]:
    """Return each table's indices of the common features, and the names of the other features."""
    first_table = tables[0]
    if not first_table.column_names or names.are_generic_names(first_table.column_names):
        for table in tables:
            if table.shape[1:] != first_table.shape[1:]:
                raise InputError(
                    f"{first_table.source} has shape {first_table.shape} and {table.source} {table.shape}. "
                    "Without feature names, libraries must have the same number of features."
                )
        if any(table.column_names is None for table in tables) or not first_table.is_matrix:
            return [np.arange(first_table.shape[1])] * len(tables), []

    has_types = all(table.feature_types for table in tables)
    index_maps = [_index_features(table, has_types) for table in tables]
    common_keys = [key for key in index_maps[0] if all(key in index_map for index_map in index_maps)]
    # Peaks that are called per library coincide only by chance, so the few common ones are not a view.
    common_counts = Counter(key[0] for key in common_keys)
    total_counts = Counter(key[0] for key in index_maps[0])
    kept_types = {entry for entry, count in common_counts.items() if 2 * count > total_counts[entry]}
    kept_types.add(next(iter(total_counts)))
    common_keys = [key for key in common_keys if key[0] in kept_types]
    if not common_keys:
        raise InputError(f"No feature is in all of {join_names([table.source for table in tables])}.")
    dropped_keys = {key for index_map in index_maps for key in index_map}.difference(common_keys)
    column_indices = [np.array([index_map[key] for key in common_keys]) for index_map in index_maps]
    return column_indices, sorted(key[1] for key in dropped_keys)


def _index_features(table: Table, has_types: bool) -> dict[_FeatureKey, int]:
    types = table.feature_types if has_types and table.feature_types else [""] * table.shape[1]
    counts: Counter[tuple[str, str]] = Counter()
    index_map = {}
    for index, key in enumerate(zip(types, table.list_column_names(), strict=True)):
        index_map[*key, counts[key]] = index
        counts[key] += 1
    return index_map


def _select_features(x: View, column_indices: np.ndarray) -> View:
    return x if np.array_equal(column_indices, np.arange(x.shape[1])) else take_columns(x, column_indices)


def _concatenate_dense(matrices: list[View], column_indices: list[np.ndarray], source: str) -> np.ndarray:
    shape = (sum(x.shape[0] for x in matrices), len(column_indices[0]), *matrices[0].shape[2:])
    check_value_count(source, shape)
    result, start = np.empty(shape, np.result_type(*(x.dtype for x in matrices))), 0
    for indices in column_indices:
        x = _select_features(matrices.pop(0), indices)
        result[start : start + len(x)] = x
        start += len(x)
    return result


def _concatenate_sparse(matrices: list[View], column_indices: list[np.ndarray]) -> sparse.csr_array:
    """Unlike `sparse.vstack`, it never holds two copies of all libraries."""
    data, indices = np.empty(0, np.result_type(*(x.dtype for x in matrices))), np.empty(0, np.int32)
    row_lengths = []
    for selected_indices in column_indices:
        x = sparse.csr_array(_select_features(matrices.pop(0), selected_indices))
        x.sort_indices()
        for result, part in ((data, x.data), (indices, x.indices)):
            start = len(result)
            result.resize(start + len(part), refcheck=False)
            result[start:] = part
        row_lengths.append(np.diff(x.indptr))
    indptr = np.append(0, np.concatenate(row_lengths).cumsum())
    indptr = indptr.astype(np.int32) if indptr[-1] < 2**31 else indptr
    return sparse.csr_array((data, indices, indptr), (len(indptr) - 1, len(column_indices[0])))


def _concatenate_ids(tables: Sequence[Table]) -> list[str]:
    return [sample_id for table in tables for sample_id in table.row_names or ()]


def _concatenate_masks(tables: Sequence[Table]) -> np.ndarray | None:
    if all(table.absent_mask is None for table in tables):
        return None
    masks = [
        np.zeros(table.shape[0], bool) if table.absent_mask is None else table.absent_mask for table in tables
    ]
    return np.concatenate(masks)


def _concatenate_annotations(tables: Sequence[Table]) -> list[Column]:
    """A table that lacks a column gets missing values. Repeated names are matched in order."""
    parts_by_key: dict[tuple[str, int], dict[int, Column]] = {}
    for table_index, table in enumerate(tables):
        name_counts: Counter[str] = Counter()
        for column in table.annotations:
            parts_by_key.setdefault((column.name, name_counts[column.name]), {})[table_index] = column
            name_counts[column.name] += 1
    offsets = np.cumsum([0, *(len(table.row_names or ()) for table in tables)])
    columns = []
    for parts in parts_by_key.values():
        is_raw = all(part.is_raw for part in parts.values())
        values = np.full(offsets[-1], "" if is_raw else math.nan, object)
        for table_index, part in parts.items():
            part_values = part.values if is_raw else part.parse_values()
            values[offsets[table_index] : offsets[table_index + 1]] = list(part_values)
        columns.append(replace(next(iter(parts.values())), values=values, is_raw=is_raw))
    return columns
