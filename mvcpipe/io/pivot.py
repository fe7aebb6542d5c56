"""Pivots a long table, which has one value per row, to one samples × features table per view."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from mvcpipe.data.strings import format_values
from mvcpipe.errors import InputError
from mvcpipe.io.class_columns import is_integer_valued
from mvcpipe.io.inference import names
from mvcpipe.io.limits import check_value_count
from mvcpipe.io.messages import quote_names
from mvcpipe.io.table import Column, Table

_VIEW_KEY_PATTERN = re.compile(
    r"views?|assay|modality|omics?|layer|block|data ?(type|set)|platform|source|type|panel"
)
_FEATURE_KEY_PATTERN = re.compile(
    r"(name|key|var|parameter|measure(ment)?|test|item|question|wavelength|compound)( name| id)?"
)
_VALUE_COLUMN_PATTERN = re.compile(
    r"values?|counts?|n|expression|expr|abundance|intensity|result|score|level|concentration|tpm|npx"
)
_MAX_COLUMN_COUNT = 32  # assay exports have up to 30 columns of keys, values and quality flags
_MAX_DUPLICATE_FRACTION = 0.1  # more rows with the same keys are not errors in a long table
_MIN_FILLED_FRACTION = 0.5  # unrelated columns that fill so much of a matrix give many duplicates


def pivot_long_table(table: Table, id_columns: list[str], excluded_columns: frozenset[str]) -> list[Table]:
    """Return the views of a long table, then its annotation table. Any other table is returned unchanged."""
    if not table.is_tabular or table.row_names or table.text_rows or not table.annotations:
        return [table]
    if not table.is_view or table.shape[1] + len(table.annotations) > _MAX_COLUMN_COUNT:
        return [table]
    frame, keys, numeric_columns = _build_frame(table, excluded_columns)
    if (sample_key := _find_sample_key(frame, keys, numeric_columns, id_columns, table.source)) is None:
        return [table]
    sample_columns = [
        name for name in frame if name != sample_key and _is_constant_per_group(frame, name, [sample_key])
    ]
    varying_keys = [
        key for key in keys if key not in (sample_key, *sample_columns) and _is_repeated(frame, key)
    ]
    if not varying_keys:
        return [table]
    feature_key, view_key = _find_feature_and_view_keys(frame, sample_key, varying_keys)
    row_keys = [key for key in (sample_key, feature_key, view_key) if key]
    varying_columns = [name for name in numeric_columns if name not in sample_columns]
    value_columns = _find_value_columns(frame, varying_columns, row_keys[1:])
    if not value_columns or not _is_long_table(frame, row_keys, keys, len(value_columns), id_columns):
        return [table]
    if len(value_columns) > 1:
        raise InputError(
            f"{table.source} is a long table, but its value column could be any of "
            f"{quote_names(value_columns)}. Exclude the others with --drop."
        )

    views = []
    for name, rows in frame.groupby(view_key, sort=False) if view_key else [(table.name, frame)]:
        source = f"{table.source}:{name}" if view_key else table.source
        views.append(_pivot_triples(rows[[sample_key, feature_key, *value_columns]], str(name), source))
    key_names = quote_names(row_keys)
    table = table.with_note(f"pivoted a long table: {value_columns[0]!r} by {key_names}")
    views[0] = replace(views[0], notes=table.notes)

    first_rows = frame.drop_duplicates(sample_key)
    tokens_by_name = {name: format_values(first_rows[name]) for name in sample_columns}
    for name in frame:
        if name in excluded_columns:  # one that varies within a sample has no value for that sample
            tokens_by_name.setdefault(name, [""] * len(first_rows))
    columns = [Column(name, np.array(tokens, object), is_raw=True) for name, tokens in tokens_by_name.items()]
    annotations = Table.from_columns(table.source, columns, list(first_rows[sample_key]) if columns else None)
    return [replace(result, input_path=table.input_path) for result in (*views, annotations)]


def _build_frame(table: Table, excluded_columns: frozenset[str]) -> tuple[pd.DataFrame, list[str], list[str]]:
    """Return the rows that have a key, the candidate key columns, and the candidate value columns."""
    annotation_values = {column.name: column.values for column in table.annotations}
    frame = pd.DataFrame(annotation_values, range(table.shape[0]), dtype=object)
    keys = [name for name in frame if name not in excluded_columns]
    numeric_columns: list[str] = []
    for index, name in enumerate(table.list_column_names()):
        is_key = _is_feature_key(name) or names.is_sample_id(name)
        frame[name] = format_values(table.get_column(index)) if is_key else table.get_column(index)
        (keys if is_key else numeric_columns).append(name)
    return frame[(frame[keys] != "").any(axis=1)], keys, numeric_columns


def _find_sample_key(
    frame: pd.DataFrame, keys: list[str], numeric_columns: list[str], id_columns: list[str], source: str
) -> str | None:
    """Return the column in which each sample's ID occurs several times, if there is one."""
    id_keys = [key for key in keys if key in id_columns] or [key for key in keys if names.is_sample_id(key)]
    if id_keys:
        sample_key = max(id_keys, key=lambda key: frame[key].nunique())
        return sample_key if _is_repeated(frame, sample_key) else None
    repeated_keys = [key for key in keys if _is_repeated(frame, key)]
    candidates = [key for key in repeated_keys if not _is_feature_key(key) and not _is_view_key(key)]
    if candidates and any(map(_is_feature_key, repeated_keys)):
        return max(candidates, key=lambda key: frame[key].nunique())
    has_long_shape = len(candidates) >= 2 and len(numeric_columns) == 1 and len(frame) >= 20
    if has_long_shape and not frame.duplicated(repeated_keys).any():
        raise InputError(
            f"{source} is a long table, but its sample IDs could be any of {quote_names(candidates)}. "
            "Name the column with --id (in Python: id=)."
        )
    return None


def _find_feature_and_view_keys(
    frame: pd.DataFrame, sample_key: str, keys: list[str]
) -> tuple[str, str | None]:
    """A view key must group the features. Olink's `Assay` is named like one, but is the feature key."""
    level_counts = {key: frame[key].nunique() for key in keys}

    def is_unique(*row_keys: str) -> bool:
        return not frame.duplicated([sample_key, *row_keys]).any()

    def is_grouping(key: str) -> bool:
        other_keys = [other for other in keys if other != key and not _is_view_key(other)]
        finest_key = max(other_keys or keys, key=level_counts.__getitem__)
        return 2 * level_counts[key] <= level_counts[finest_key] or (finest_key != key and not is_unique(key))

    view_keys = [key for key in keys if _is_view_key(key) and is_grouping(key)]
    view_key = min(view_keys, key=level_counts.__getitem__, default=None)

    def rank_feature_key(key: str) -> tuple[bool, bool, bool, int]:
        is_complete = is_unique(key, *filter(None, [view_key]))
        return _is_feature_key(key), is_complete, is_complete and _is_view_key(key), level_counts[key]

    candidates = [key for key in keys if key != view_key]
    feature_key, *other_keys = sorted(candidates, key=rank_feature_key, reverse=True)
    if view_key is None and not is_unique(feature_key):
        view_key = next((key for key in other_keys if is_unique(feature_key, key)), None)
    return feature_key, view_key


def _find_value_columns(frame: pd.DataFrame, columns: list[str], feature_keys: list[str]) -> list[str]:
    """A column that is constant for each feature, such as a limit of detection, is not the value."""
    if len(columns) > 1:
        columns = [
            name for name in columns if not _is_constant_per_group(frame, name, feature_keys)
        ] or columns
    return [name for name in columns if _is_value_column(name)] or columns


def _is_long_table(
    frame: pd.DataFrame, row_keys: list[str], keys: list[str], value_column_count: int, id_columns: list[str]
) -> bool:
    """`row_keys` are the sample, feature and view keys. Columns of an ordinary table repeat too."""
    sample_key, feature_key, *view_keys = row_keys
    duplicate_fraction = frame.duplicated(row_keys).mean()
    has_one_value_column = value_column_count == 1
    if not _is_feature_key(feature_key):
        tolerance = _MAX_DUPLICATE_FRACTION if _is_view_key(feature_key) else 0
        return has_one_value_column and duplicate_fraction <= tolerance
    if sample_key in id_columns:
        return True
    has_row_ids = any(frame[key].is_unique for key in keys)
    if names.is_sample_id(sample_key) and not has_row_ids:
        return True
    if duplicate_fraction > _MAX_DUPLICATE_FRACTION:
        return False
    matrix_size = frame[sample_key].nunique() * len(frame.drop_duplicates([feature_key, *view_keys]))
    is_mostly_filled = len(frame) >= _MIN_FILLED_FRACTION * matrix_size
    return (
        (is_mostly_filled and has_one_value_column)
        if has_row_ids
        else (is_mostly_filled or has_one_value_column)
    )


def _pivot_triples(triples: pd.DataFrame, name: str, source: str) -> Table:
    sample_key, feature_key, value_column = triples.columns
    if len(duplicates := triples[triples.duplicated([sample_key, feature_key])]):
        sample, feature, _ = duplicates.iloc[0]
        raise InputError(f"{source} has two values of {feature!r} for the sample {sample!r}. Remove one.")
    row_indices, samples = pd.factorize(triples[sample_key])
    column_indices, features = pd.factorize(triples[feature_key])
    shape, values = (len(samples), len(features)), triples[value_column].to_numpy(float)
    are_positive_counts = is_integer_valued(values) and (values > 0).all() and values.min() == 1
    omits_zeros = are_positive_counts and len(values) < 0.9 * shape[0] * shape[1]
    if omits_zeros:
        x = sparse.csr_array((values, (row_indices, column_indices)), shape)
    else:
        check_value_count(source, shape)
        x = np.full(shape, np.nan)
        x[row_indices, column_indices] = values
    view = Table(name, source, x, list(samples), list(features))
    view = replace(view, index_name=sample_key, is_tabular=True, has_samples_in_rows=True)
    return view.with_note("counts that are not listed are zero") if omits_zeros else view


def _is_feature_key(name: str) -> bool:
    return names.is_feature_axis_name(name) or bool(
        _FEATURE_KEY_PATTERN.fullmatch(names.normalize_name(name))
    )


def _is_view_key(name: str) -> bool:
    return bool(_VIEW_KEY_PATTERN.fullmatch(names.normalize_name(name)))


def _is_value_column(name: str) -> bool:
    return bool(_VALUE_COLUMN_PATTERN.fullmatch(names.normalize_name(name)))


def _is_repeated(frame: pd.DataFrame, key: str) -> bool:
    return bool(frame[key].nunique() <= len(frame) / 2)


def _is_constant_per_group(frame: pd.DataFrame, name: str, group_keys: list[str]) -> bool:
    return bool(frame.groupby(group_keys, sort=False)[name].nunique().max() <= 1)
