"""Infers which numeric columns are labels, batches or other annotations instead of features."""

import math
import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from mvcpipe.data.arrays import to_dense
from mvcpipe.io.class_columns import is_class_column, is_integer_valued, is_significant_match
from mvcpipe.io.inference import names
from mvcpipe.io.inference.draft import TableDraft
from mvcpipe.io.messages import quote_names
from mvcpipe.io.read_plan import ColumnPlan
from mvcpipe.io.table import Table

_MIN_VOCABULARY_SIZE = 1000  # among so many columns, 'site' or 'run' is a term of a vocabulary
_SUBSAMPLE_ROW_COUNT = 500
_LABEL_NAME_REASON = "named like labels"
_BATCH_NAME_REASON = "named like a batch"


def exclude_columns(drafts: list[TableDraft], excluded_names: Collection[str]) -> set[str]:
    """Make annotations of `excluded_names`, each 'column' or 'view:column'. Return those that matched."""
    matched_names = set()
    for draft in drafts if excluded_names else ():
        option_by_column = {name.removeprefix(f"{draft.name}:"): name for name in excluded_names}
        if draft.column_names or any(re.fullmatch(r"column \d+", name) for name in option_by_column):
            column_names = draft.list_column_names()
            pending_names = set(option_by_column)
            if not draft.column_names:  # the parser has excluded these, and the later numbers have shifted
                pending_names -= set(draft.annotation_names)
            if column_indices := [i for i, name in enumerate(column_names) if name in pending_names]:
                draft.column_names = column_names  # so that `read_like` excludes the same columns
                draft.move_to_annotations(column_indices)
        matched_names |= {
            option_by_column[name] for name in draft.annotation_names if name in option_by_column
        }
    return matched_names


def infer_roles_from_names(draft: TableDraft, label_name: str | None = None) -> None:
    """Make annotations of the columns that are named like labels or batches, or like `label_name`."""
    draft.annotations = [
        replace(column, is_label=True)
        if names.is_label(column.name) and draft.get_annotation(column).is_raw
        else column
        for column in draft.annotations
    ]
    if draft.shape[1:] == (1,) and names.is_label(draft.name):
        _exclude_features(draft, [0], "its file is named like labels", are_labels=True)
    names_by_reason = defaultdict(list)
    for index, name in enumerate(draft.column_names or () if draft.is_matrix else ()):
        if reason := _get_exclusion_reason(draft, index, label_name):
            names_by_reason[reason].append(name)
    for reason, excluded_names in names_by_reason.items():
        column_indices = [i for i, name in enumerate(draft.list_column_names()) if name in excluded_names]
        _exclude_features(draft, column_indices, reason, are_labels=reason == _LABEL_NAME_REASON)


def can_defer_annotations(views: list[TableDraft]) -> bool:
    """True if `infer_deferred_annotations` applies: to one table, or to dense matrices of several files."""
    if not all(view.is_dense and view.is_matrix and not view.columns_are_samples for view in views):
        return False
    return views[0].is_tabular if len(views) == 1 else len({view.table.input_path for view in views}) > 1


def infer_deferred_annotations(drafts: list[TableDraft], aligned_views: list[Table]) -> None:
    """Infer the roles that depend on the aligned samples. `aligned_views` are the tables of `drafts`."""
    if len(drafts) == 1:
        _infer_last_column_role(drafts[0], aligned_views[0])
    elif len({view.shape[0] for view in aligned_views}) == 1:
        _infer_shared_column_roles(drafts, aligned_views)


def _get_exclusion_reason(draft: TableDraft, column_index: int, label_name: str | None) -> str | None:
    """Return why the column is not a feature, or None if it is one."""
    name, column_names = draft.get_column_name(column_index), draft.column_names or []

    def has_classes() -> bool:
        return is_class_column(draft.get_column(column_index))

    if not draft.is_tabular:  # any word may be a gene symbol
        return (
            _LABEL_NAME_REASON if name in ("label", "labels", "class", label_name) and has_classes() else None
        )
    prefix = _get_variable_prefix(name)
    if (
        prefix
        and (prefix in (label_name, "y") or names.is_label(prefix))
        and _is_one_hot_group(draft, prefix)
    ):
        return "one-hot labels"
    if names.is_label(name):
        return _LABEL_NAME_REASON
    if name in ("y", "Y") and not {"x", "X"} & set(column_names):
        values = draft.get_column(column_index)
        has_few_classes = is_integer_valued(values) and 2 <= pd.Series(values).nunique() <= len(values) // 5
        return _LABEL_NAME_REASON if has_few_classes else None
    if label_name and name.casefold() == label_name.casefold() and not names.is_generic_name(name):
        return "same name as the labels" if has_classes() else None
    if "batch" in name.lower() and names.is_batch(name):
        return _BATCH_NAME_REASON
    is_numbered = name[-1:].isdigit()  # 'rep1' is a measurement
    if len(column_names) < _MIN_VOCABULARY_SIZE and not is_numbered and names.is_batch(name):
        return _BATCH_NAME_REASON if has_classes() else None
    return None


def _get_variable_prefix(name: str) -> str:
    """Return 'class' for 'class_a', 'class=a' and 'class1'."""
    if "=" in name:
        return name.partition("=")[0]
    if "_" in name:
        return name.rpartition("_")[0]
    return name.rstrip("0123456789") if name[-1:].isdigit() else ""


def _is_one_hot_group(draft: TableDraft, prefix: str) -> bool:
    """True if the columns with `prefix` indicate at most one class per sample."""
    column_indices = [
        i for i, name in enumerate(draft.list_column_names()) if _get_variable_prefix(name) == prefix
    ]
    x = np.nan_to_num(to_dense(draft.select_values(column_indices)[:_SUBSAMPLE_ROW_COUNT]))
    return bool(len(column_indices) > 1 and np.isin(x, (0, 1)).all() and (x.sum(1) <= 1).all())


def _exclude_features(draft: TableDraft, column_indices: list[int], reason: str, are_labels: bool) -> None:
    columns = [
        replace(column, is_label=are_labels and bool(is_integer_valued(draft.get_annotation(column).values)))
        for column in draft.extract_columns(column_indices)
    ]
    draft.annotations = [*draft.annotations, *columns]
    _report_exclusion(draft, columns, reason)


def _defer_features(
    draft: TableDraft, view: Table, column_indices: list[int], reason: str, are_labels: bool
) -> None:
    draft.deferred_annotations = [
        ColumnPlan(
            view.get_column_name(index),
            index,
            is_matrix_column=True,
            is_label=are_labels and bool(is_integer_valued(view.get_column(index))),
        )
        for index in column_indices
    ]
    _report_exclusion(draft, draft.deferred_annotations, reason)


def _report_exclusion(draft: TableDraft, columns: list[ColumnPlan], reason: str) -> None:
    draft.add_note(f"not a feature: {quote_names([column.name for column in columns])} ({reason})")


def _infer_shared_column_roles(drafts: list[TableDraft], views: list[Table]) -> None:
    """Defer the integer columns that are identical in all views. A single such column has the labels."""
    complete_rows = np.flatnonzero(~np.any([np.isnan(view.values[:, -1]) for view in views], axis=0))
    row_indices = complete_rows[:: max(1, len(complete_rows) // _SUBSAMPLE_ROW_COUNT)]
    numeric_counts = [len(draft.numeric_indices) if draft.one_hot_columns else None for draft in drafts]
    index_maps = [
        _index_integer_columns(view.values[row_indices, :numeric_count])
        for view, numeric_count in zip(views, numeric_counts, strict=True)
    ]
    comparison_count = math.prod(sorted(map(len, index_maps))[:2])
    shared_keys = [
        key
        for key in index_maps[0]
        if all(key in index_map for index_map in index_maps)
        and is_significant_match(np.frombuffer(key), comparison_count)
    ]

    def has_one_name(key: bytes) -> bool:
        column_names = {
            view.get_column_name(index_map[key]) for view, index_map in zip(views, index_maps, strict=True)
        }
        return len(column_names) == 1 and all(view.column_names for view in views)

    if len(shared_keys) > 1:
        shared_keys = list(filter(has_one_name, shared_keys))
    if not shared_keys or 2 * len(shared_keys) > min(view.shape[1] for view in views):
        return
    is_covariate = names.is_covariate(views[0].get_column_name(index_maps[0][shared_keys[0]]))
    are_labels = len(shared_keys) == 1 and is_class_column(np.frombuffer(shared_keys[0])) and not is_covariate
    for draft, view, index_map in zip(drafts, views, index_maps, strict=True):
        column_indices = [index_map[key] for key in shared_keys]
        _defer_features(draft, view, column_indices, "identical integers in every view", are_labels)


def _index_integer_columns(x: np.ndarray) -> dict[bytes, int]:
    """Map the float64 bytes of each non-constant integer column to its index."""
    x = x.astype(np.float64, order="F")
    is_candidate = is_integer_valued(x) & (x != x[:1]).any(0)
    return {x[:, index].tobytes(): int(index) for index in np.flatnonzero(is_candidate)}


def _infer_last_column_role(draft: TableDraft, view: Table) -> None:
    """A single table has no other to compare with, so test whether only its last column has classes."""
    last_index = view.shape[1] - 1
    if not last_index or is_integer_valued(view.values[:_SUBSAMPLE_ROW_COUNT, :last_index]).any():
        return
    values = view.get_column(last_index)
    if not is_class_column(values) or len(np.unique(values)) < 2:
        return
    if view.column_names and view.column_names[last_index] in view.column_names[:last_index]:
        _defer_features(
            draft, view, [last_index], "integers, appended under a duplicate name", are_labels=True
        )
    else:
        draft.add_note(
            "the last column is a feature, but is the only one with integer values. "
            "If they are classes, name it 'label'"
        )
