"""Classifies the variables of a MATLAB, NumPy, HDF5 or R file as views, sample IDs, labels or masks."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mvcpipe.data.arrays import flatten_features
from mvcpipe.data.strings import format_values
from mvcpipe.errors import InputError
from mvcpipe.io.class_columns import decode_one_hot, has_real_dtype
from mvcpipe.io.formats.request import ParseRequest
from mvcpipe.io.inference import names
from mvcpipe.io.messages import join_names, quote_names
from mvcpipe.io.table import Column, Table

_VIEW_LIST_NAMES = {"x", "data", "fea", "feature", "features", "views"}
_MASK_OR_INDEX_PATTERN = re.compile(r"missing.*|(.+ )?masks? ?\d*|folds?|index|indices|idx")


@dataclass(frozen=True)
class UnsupportedObject:
    """A variable of a class that cannot be read. Messages name the class."""

    class_name: str
    language: str


def parse_variables(variables: dict[str, Any], source: str, request: ParseRequest) -> list[Table]:
    """The values are arrays, sparse matrices, tables, or lists (MATLAB cell arrays) and dicts of those."""
    variables = dict(
        sorted(_flatten_structs(variables).items(), key=lambda item: names.get_natural_sort_key(item[0]))
    )
    if request.selector:
        variables = _exclude_other_groups(variables, request.selector)
    vectors = _find_vectors(variables)
    _check_objects_are_supported(variables, source, request)
    view_keys = _find_view_keys(
        {key: x for key, x in variables.items() if key not in vectors}, source, request.selector
    )
    views = _build_views({key: variables[key] for key in view_keys}, source, request.name)
    views, one_hot_vectors = _extract_one_hot_vectors(
        views, {key: x for key, x in variables.items() if key not in vectors}
    )
    vectors |= one_hot_vectors
    views, mask_key = _apply_mask_variable(views, variables)
    id_key = next((key for key in vectors if names.is_id(_get_basename(key))), None)
    ids = format_values(vectors.pop(id_key)) if id_key else None
    if ids:
        views = [_assign_ids(view, ids) for view in views]

    # A vector whose length matches an axis of only some views contains names of features or classes.
    axis_lengths = [{view.shape[0], view.shape[-1]} for view in views]
    annotation_tables = [x for x in variables.values() if isinstance(x, Table) and not x.is_view]
    used_keys = {id_key, mask_key, *view_keys}
    for key, values in vectors.items():
        if is_label_key(key) or all(len(values) in lengths for lengths in axis_lengths):
            column = Column(key, values, is_label=is_label_key(key))
            annotation_tables.append(
                Table.from_columns(source, [column], ids if ids and len(ids) == len(values) else None)
            )
            used_keys.add(key)
    unused_keys = [
        f"{key} (class {x.class_name})" if isinstance(x, UnsupportedObject) else key
        for key, x in variables.items()
        if key not in used_keys and not isinstance(x, Table)
    ]
    if unused_keys and views:
        views[0] = replace(
            views[0], notes=[*views[0].notes, f"{source}: not used: {join_names(unused_keys)}."]
        )
    return views + annotation_tables


def _flatten_structs(struct: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    variables: dict[str, Any] = {}
    for key, value in struct.items():
        variables |= (
            _flatten_structs(value, f"{prefix}{key}/") if isinstance(value, dict) else {prefix + key: value}
        )
    return variables


def _exclude_other_groups(variables: dict[str, Any], selector: str) -> dict[str, Any]:
    """Exclude the groups that have only unselected matrices, as their IDs and labels describe those."""
    matrix_keys = [key for key, value in variables.items() if any(map(_is_matrix, _list_items(value)))]
    if not (selected_keys := [key for key in matrix_keys if _is_selected(key, selector)]):
        return variables
    groups = {
        key[: index + 1] for key in matrix_keys for index, character in enumerate(key) if character == "/"
    }
    other_groups = tuple(group for group in groups if not any(key.startswith(group) for key in selected_keys))
    return {key: value for key, value in variables.items() if not key.startswith(other_groups)}


def _check_objects_are_supported(variables: dict[str, Any], source: str, request: ParseRequest) -> None:
    """Raise if the requested variables have no data but objects that cannot be read."""
    items = [
        (key, item)
        for key, value in variables.items()
        if not request.selector or _is_selected(key, request.selector)
        for item in _list_items(value)
    ]
    data_types = (Table,) if request.purpose == "views" else (Table, np.ndarray, str)
    if any(isinstance(item, data_types) or _is_matrix(item) or _is_row_vector(item) for _, item in items):
        return
    for key, item in items:
        if isinstance(item, UnsupportedObject):
            raise InputError(
                f"{source}: {key!r} has the {item.language} class {item.class_name!r}, which cannot be read. "
                f"In {item.language}, extract its numeric matrix and save that."
            )


def _find_vectors(variables: dict[str, Any]) -> dict[str, np.ndarray]:
    """Return the variables that may have one value per sample. Labels may be repeated per view."""
    vectors, has_one_sample = {}, _has_one_sample(variables)
    for key, value in variables.items():
        if isinstance(value, list) and len(value) > 1 and all(isinstance(item, str) for item in value):
            value = np.array(value, object)
        elif isinstance(value, list) and value and is_label_key(key):
            value = value[0]
        if _is_mask_or_index_key(key) or (has_one_sample and _is_row_vector(value) and not is_label_key(key)):
            continue
        if isinstance(value, np.ndarray) and value.size > 1 and value.size in value.shape:
            vectors[key] = np.char.decode(value.ravel()) if value.dtype.kind == "S" else value.ravel()
        elif names.is_label(_get_basename(key)) and (labels := decode_one_hot(value)) is not None:
            vectors[key] = labels
    return vectors


def _find_view_keys(variables: dict[str, Any], source: str, selector: str | None) -> list[str]:
    """Without `selector`: the list that is named like data, or else all lists, or else all matrices."""
    is_view = _is_row_vector if _has_one_sample(variables) else _is_matrix
    candidates = [
        key
        for key, value in variables.items()
        if any(is_view(x) or (isinstance(x, Table) and x.is_view) for x in _list_items(value))
        and all(has_real_dtype(x) or isinstance(x, Table) for x in _list_items(value))
    ]
    if selector:
        keys = [key for key in candidates if _is_selected(key, selector)]
        if not keys:
            raise InputError(
                f"{source} has no matrix {selector!r}. It has {quote_names(candidates, 12) or 'none'}."
            )
        return keys
    keys = [
        key for key in candidates if not _is_mask_or_index_key(key) and not names.is_label(_get_basename(key))
    ]
    list_keys = [key for key in keys if isinstance(variables[key], list)]
    return [key for key in list_keys if key.lower() in _VIEW_LIST_NAMES][:1] or list_keys or keys


def _build_views(variables: dict[str, Any], path: str, file_stem: str) -> list[Table]:
    """The items of a list are numbered from 1. A file's only view is named `file_stem`."""
    named_matrices = [
        (f"{key}{number}" if isinstance(value, list) else key, x)
        for key, value in variables.items()
        for number, x in enumerate(_list_items(value), 1)
    ]
    views = []
    for key, x in named_matrices:
        name, source = (file_stem, path) if len(named_matrices) == 1 and file_stem else (key, f"{path}:{key}")
        views.append(
            replace(x, name=name, source=source)
            if isinstance(x, Table)
            else Table.from_array(name, source, x)
        )
    return views


def _extract_one_hot_vectors(
    views: list[Table], variables: dict[str, Any]
) -> tuple[list[Table], dict[str, np.ndarray]]:
    """Decode each one-hot variable, whatever its name. Its view becomes auxiliary, unless it is the last."""
    views, vectors = list(views), {}
    index_by_name = {view.name: index for index, view in enumerate(views)}
    for key, value in variables.items():
        is_last_view = key in index_by_name and sum(not view.is_auxiliary for view in views) == 1
        if is_last_view or _is_mask_or_index_key(key):
            continue
        if (
            labels := decode_one_hot(value[0] if isinstance(value, list) and is_label_key(key) else value)
        ) is not None:
            vectors[key] = labels
            if (index := index_by_name.get(key)) is not None:
                views[index] = replace(views[index], is_auxiliary=True).with_note(
                    "not a view, since it is one-hot"
                )
    return views, vectors


def _apply_mask_variable(views: list[Table], variables: dict[str, Any]) -> tuple[list[Table], str | None]:
    """Apply the samples × views variable that marks blank rows, whatever its name. Also return its key."""
    per_view_masks = [
        x for key, x in variables.items() if _is_mask_or_index_key(key) and isinstance(x, np.ndarray)
    ]
    for key, value in [*variables.items(), ("the masks", per_view_masks)]:
        if isinstance(value, list) and all(isinstance(x, np.ndarray) and x.size in x.shape for x in value):
            value = np.array([x.ravel() for x in value]) if len({x.size for x in value}) == 1 else None
        data_views = [view for view in views if view.name != key and not view.is_auxiliary]
        if not isinstance(value, np.ndarray) or (absent_masks := _match_mask(data_views, value)) is None:
            continue
        masked_views = {
            view: _set_absent_mask(view, mask, key)
            for view, mask in zip(data_views, absent_masks, strict=True)
        }
        return [masked_views.get(view) or replace(view, is_auxiliary=True) for view in views], key
    return views, None


def _match_mask(views: list[Table], mask: np.ndarray) -> np.ndarray | None:
    """Return views × samples: the zeros or else the ones of `mask`, if all the rows they mark are blank."""
    if mask.ndim != 2 or len(views) not in mask.shape or not has_real_dtype(mask) or len(views) < 2:
        return None
    mask = mask if mask.shape[0] == len(views) else mask.T
    sample_count = mask.shape[1]
    if (
        not all(sample_count in (view.shape[0], view.shape[-1]) for view in views)
        or not np.isin(mask, (0, 1)).all()
    ):
        return None
    blank_masks = np.array(
        [_find_blank_rows(view.values if view.shape[0] == sample_count else view.values.T) for view in views]
    )
    for absent_masks in (mask == 0, mask == 1):
        if absent_masks.any() and not absent_masks.all(0).any() and blank_masks[absent_masks].all():
            return absent_masks
    return None


def _find_blank_rows(x: Any) -> np.ndarray:
    """Return the mask of the rows that contain only zeros and NaN."""
    return np.asarray((abs(flatten_features(x)) > 0).sum(1)) == 0


def _set_absent_mask(view: Table, absent_mask: np.ndarray, mask_key: str) -> Table:
    view = view if view.shape[0] == len(absent_mask) else view.transpose()
    view = replace(view, absent_mask=absent_mask, has_samples_in_rows=True)
    return (
        view.with_note(f"{mask_key} marks {absent_mask.sum():,} blank row(s) as missing")
        if absent_mask.any()
        else view
    )


def _assign_ids(view: Table, ids: list[str]) -> Table:
    if view.row_names or view.is_tabular or len(ids) not in (view.shape[0], view.shape[-1]):
        return view
    if not view.has_samples_in_rows and len(ids) != view.shape[0]:
        view = view.transpose()
    return replace(view, row_names=ids, has_samples_in_rows=True)


def _is_selected(key: str, selector: str) -> bool:
    """`selector` is a variable or a group, with or without the groups that contain it."""
    return f"/{selector}/" in f"/{key}/"


def _get_basename(key: str) -> str:
    return key.rpartition("/")[2]


def _list_items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def is_label_key(key: str) -> bool:
    return names.is_label(_get_basename(key)) or _get_basename(key).lower() in ("y", "ys")


def _is_mask_or_index_key(key: str) -> bool:
    return bool(_MASK_OR_INDEX_PATTERN.fullmatch(names.normalize_name(_get_basename(key))))


def _is_matrix(value: Any) -> bool:
    if isinstance(value, Table):
        return value.is_view
    return (
        hasattr(value, "dtype") and value.dtype.kind in "biufc" and sum(size > 1 for size in value.shape) > 1
    )


def _is_row_vector(value: Any) -> bool:
    return has_real_dtype(value) and value.ndim > 1 and value.shape[0] == 1 < value.shape[1]


def _has_one_sample(variables: dict[str, Any]) -> bool:
    return not any(
        _is_matrix(x) and x.shape[0] > 1 for value in variables.values() for x in _list_items(value)
    )
