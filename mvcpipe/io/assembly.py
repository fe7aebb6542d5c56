"""Builds a `Dataset` from aligned views and from annotation tables."""

from collections.abc import Collection, Sequence
from itertools import count

import numpy as np
import pandas as pd

from mvcpipe.data.dataset import Dataset
from mvcpipe.data.missing import count_missing, should_fill_with_zero
from mvcpipe.data.modality import MODALITIES
from mvcpipe.data.modality_inference import infer_modality
from mvcpipe.errors import InputError
from mvcpipe.io.alignment import align_annotations
from mvcpipe.io.messages import join_names, quote_names
from mvcpipe.io.table import Table

type AnnotationIndex = tuple[int, int]
"""The index of a table, and of a column in its `annotations`."""

_COPY_BLOCK_WIDTH = 64  # so many columns of a transposed matrix stay in the CPU cache


def resolve_kind(view: Table) -> str:
    """Validate `view.kind` against the shape, or infer the kind if it is None."""
    if not view.kind:
        return infer_modality(view.values, view.assay or view.name, view.column_names)
    if view.columns_are_samples and view.shape != (view.shape[0],) * 2:
        raise InputError(f"{view.source} has shape {view.shape}, but a {view.kind} is samples × samples.")
    if MODALITIES[view.kind].is_image == view.is_matrix:
        raise InputError(f"{view.source} has shape {view.shape}, so its kind cannot be {view.kind}.")
    return view.kind


def describe_missing_values(views: list[Table]) -> list[str]:
    """Return notes on the samples that lack a view, and on the values that will be imputed."""
    absent_masks, missing_counts = zip(*(count_missing(view.values) for view in views), strict=True)
    notes = []
    if (is_incomplete := np.any(absent_masks, axis=0)).any():
        view_summaries = [
            f"{view.name} for {mask.sum():,}"
            for view, mask in zip(views, absent_masks, strict=True)
            if mask.any()
        ]
        notes.append(
            f"{is_incomplete.sum():,} of {len(is_incomplete):,} samples have a missing view: "
            f"{join_names(view_summaries)}."
        )
    for view, missing_count in zip(views, missing_counts, strict=True):
        if missing_count:
            fill_value = "zero" if should_fill_with_zero(view.values, view.kind or "") else "the column mean"
            notes.append(
                f"{view.source}: {missing_count:,} missing value(s) will be imputed with {fill_value}."
            )
    return notes


def build_dataset(
    tables: list[Table],
    ids: list[str] | None,
    label_index: AnnotationIndex | None = None,
    required_indices: Collection[int] = (),
    notes: Sequence[str] = (),
) -> Dataset:
    """Combine `tables`, whose views must be aligned.

    An annotation table that cannot be aligned is skipped with a note, unless it has the labels or its index
    is in `required_indices`.
    """
    views = [table for table in tables if table.is_view]
    label_table_index = label_index[0] if label_index else None
    aligned_tables: dict[int, Table] = {}
    table_notes: list[str] = []
    for index, table in enumerate(tables):
        has_labels = index == label_table_index
        try:
            if table.annotations and not table.is_view:
                table = align_annotations(table, ids, views[0].shape[0], "labels" if has_labels else "rows")
        except InputError as error:
            if has_labels or index in required_indices:
                raise
            skipped_names = quote_names([column.name for column in table.annotations])
            table_notes += [*table.notes, f"Skipped {skipped_names}: {error}"]
        else:
            aligned_tables[index] = table
            table_notes += table.notes
            stray_text_notes = filter(None, (column.describe_stray_text() for column in table.annotations))
            table_notes += [f"{table.source}: {note}." for note in stray_text_notes]

    frame, frame_names = _merge_annotations(aligned_tables, ids, label_table_index)
    data = Dataset(
        [
            _to_row_major(view.values) if isinstance(view.values, np.ndarray) else view.values
            for view in views
        ],
        [view.name for view in views],
        ids,
        [view.column_names for view in views],
        notes=[*table_notes, *notes],
        kinds=[view.kind for view in views],
        annotations=frame,
    )
    if frame is not None:
        label_name = frame_names[label_index] if label_index else None
        if label_index:
            _set_labels(data, frame[label_name], tables[label_index[0]].source)
        if other_names := [name for name in frame if name != label_name]:
            data.notes.append(f"Annotations, which are not features: {quote_names(other_names, 12)}.")
    return data


def _merge_annotations(
    tables: dict[int, Table], ids: list[str] | None, label_table_index: int | None
) -> tuple[pd.DataFrame | None, dict[AnnotationIndex, str]]:
    """Return all annotations as one data frame, and the name of each in it.

    Columns of one name are merged if their values agree. Otherwise the later one gets its table's name as a
    suffix; the table with the labels comes first.
    """
    merged_columns: dict[str, pd.Series] = {}
    frame_names = {}
    for table_index in sorted(tables, key=lambda index: index != label_table_index):
        table = tables[table_index]
        for column_index, column in enumerate(table.annotations):
            name, values = column.name or "unnamed", pd.Series(column.parse_values()).infer_objects()
            if (previous := merged_columns.get(name)) is not None:
                in_both = previous.notna() & values.notna()
                if (previous[in_both].astype(object) == values[in_both].astype(object)).all():
                    values = previous.astype(object).where(previous.notna(), values).infer_objects()
                else:
                    candidates = (f"{name} ({table.name}{f' {i}' * (i > 1)})" for i in count(1))
                    name = next(candidate for candidate in candidates if candidate not in merged_columns)
            merged_columns[name] = values
            frame_names[table_index, column_index] = name
    if not merged_columns:
        return None, frame_names
    frame = pd.DataFrame(merged_columns)
    return frame.set_axis(ids) if ids else frame, frame_names


def _to_row_major(x: np.ndarray) -> np.ndarray:
    """Equal to `np.ascontiguousarray`, but twice as fast on a transposed matrix."""
    if x.flags.c_contiguous:
        return x
    result = np.empty(x.shape, x.dtype)
    for start in range(0, x.shape[1], _COPY_BLOCK_WIDTH):
        result[:, start : start + _COPY_BLOCK_WIDTH] = x[:, start : start + _COPY_BLOCK_WIDTH]
    return result


def _set_labels(data: Dataset, column: pd.Series, source: str) -> None:
    labels, classes = pd.factorize(column, sort=True)
    if len(classes):
        data.labels = labels
    data.notes.append(
        f"Labels, for scoring only: {column.name!r} in {source}, "
        f"with {len(classes):,} classes for {(labels >= 0).sum():,} samples."
    )
