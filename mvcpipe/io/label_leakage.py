"""Rejects features that are copies of the labels."""

import numpy as np
import pandas as pd

from mvcpipe.data.arrays import to_dense
from mvcpipe.data.modality import MODALITIES
from mvcpipe.errors import InputError
from mvcpipe.io.class_columns import is_class_column, is_significant_match
from mvcpipe.io.messages import quote_names
from mvcpipe.io.table import Table, format_default_name

_MAX_BLOCK_SIZE = 2**22  # values that are dense at a time


def check_label_leakage(view: Table, labels: np.ndarray, label_name: str) -> None:
    """Raise if a feature is a one-to-one recoding of `labels`, or several features are their one-hot code."""
    labelled_rows = np.flatnonzero(labels >= 0)
    if not view.is_matrix or view.columns_are_samples or not is_class_column(labels[labelled_rows]):
        return
    if not is_significant_match(labels[labelled_rows], view.shape[1]):
        return
    column_indices, class_values = _find_class_constant_columns(view, labelled_rows, labels)
    class_count = len(class_values)
    distinct_counts = np.array([len(np.unique(column)) for column in class_values.T], int)
    is_recoding = (distinct_counts == class_count) & (distinct_counts > 1)
    is_indicator = (distinct_counts == 2) & ((class_values == class_values.max(0)).sum(0) == 1)
    is_one_hot = len(set(class_values.argmax(0)[is_indicator])) >= max(2, class_count - 1)
    leaked_indices = column_indices[is_recoding | (is_indicator & is_one_hot)]
    if not leaked_indices.size:
        return
    leaked_names = [
        view.get_column_name(index) if view.column_names else f"{view.name}:{format_default_name(index)}"
        for index in leaked_indices
    ]
    if view.kind and MODALITIES[view.kind].is_one_hot:
        leaked_names = list(dict.fromkeys(name.partition("=")[0] for name in leaked_names))
    drop_arguments = [view.name] if len(leaked_indices) == view.shape[1] else leaked_names[:30]
    raise InputError(
        f"{view.source}: the features contain a copy of the labels {label_name!r}, in "
        f"{quote_names(leaked_names)}. Exclude it with --drop {' '.join(map(repr, drop_arguments))} "
        "(in Python: drop=)."
    )


def _find_class_constant_columns(
    view: Table, labelled_rows: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of the columns that are constant within each class, and their values by class.

    Each block of rows eliminates columns, so a large matrix is never copied.
    """
    class_indices = pd.factorize(labels[labelled_rows])[0]
    # A leaked column is non-zero in some class. Two rows per class eliminate most of a sparse view.
    rows_by_class = pd.Series(labelled_rows).groupby(class_indices)
    probe_rows = view.values[np.union1d(rows_by_class.first(), rows_by_class.last())]
    column_indices = np.flatnonzero((probe_rows != 0).sum(0))

    dtype = np.result_type(view.values.dtype, np.float32)
    class_values = np.full((class_indices.max() + 1, len(column_indices)), np.nan, dtype)
    order, start = np.argsort(class_indices, kind="stable"), 0
    while start < len(order) and column_indices.size:
        block_indices = order[start : start + max(4, min(4 + start, _MAX_BLOCK_SIZE // view.shape[1]))]
        block = to_dense(view.values[labelled_rows[block_indices]][:, column_indices])
        block_classes = class_indices[block_indices]
        for k in np.unique(block_classes):
            block_maxima = np.fmax.reduce(block[block_classes == k])
            class_values[k] = np.where(np.isnan(class_values[k]), block_maxima, class_values[k])
        is_constant = ((block == class_values[block_classes]) | np.isnan(block)).all(0)
        column_indices, class_values = column_indices[is_constant], class_values[:, is_constant]
        start += len(block_indices)
    is_complete = ~np.isnan(class_values).any(0)
    return column_indices[is_complete], class_values[:, is_complete]
