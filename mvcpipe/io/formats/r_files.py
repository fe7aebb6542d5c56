"""R's .RData and .rds files: data frames, matrices, the Matrix package's classes, and lists of those."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from mvcpipe.io.formats.data_frame import parse_data_frame
from mvcpipe.io.formats.r_objects import ATOMIC_TYPES, RObject
from mvcpipe.io.formats.request import ParseRequest
from mvcpipe.io.formats.variables import UnsupportedObject, is_label_key, parse_variables
from mvcpipe.io.inference import names
from mvcpipe.io.table import Column, Table


def parse_r_file(path: Path, request: ParseRequest) -> list[Table]:
    from rdata import parser

    with warnings.catch_warnings(action="ignore"):  # rdata warns if the suffix does not match the content
        content = parser.parse_file(path)
    root = RObject(content.object, content.extra.encoding or "utf_8")
    variables = _convert_object(root, request.name, str(path), request)
    if not isinstance(variables, dict):
        variables = {request.name: variables}
    return parse_variables(variables, str(path), request)


def _convert_object(value: RObject, key: str, path: str, request: ParseRequest) -> Any:
    """Return `value` as `parse_variables` expects it. An object with named axes becomes a `Table`."""
    source = f"{path}:{key}"
    if value.type_name == "LIST":
        return _convert_named_items(value.iterate_pairs(), path, request)
    if value.type_name == "VEC" and "data.frame" in value.classes:
        frame = value.to_data_frame()
        return parse_data_frame(frame, key, source, request.list_text_columns(frame.columns))
    if value.type_name == "VEC":
        if item_names := value.get_strings("names"):
            return _convert_named_items(zip(item_names, value.list_items(), strict=True), path, request)
        return [_convert_object(item, key, path, request) for item in value.list_items()]
    if value.type_name in ATOMIC_TYPES and "dist" not in value.classes:
        return _convert_array(value, key, source)
    if value.type_name == "S4" and (x := value.to_matrix(source)) is not None:
        row_names, column_names = value.list_axis_names("Dimnames")
        if "uplo" in value.attributes:  # a symmetric matrix may name only one axis
            row_names, column_names = row_names or column_names, column_names or row_names
        return Table.from_array(key, source, x, row_names, column_names)
    return UnsupportedObject(value.classes[0], "R") if value.classes else None


def _convert_named_items(
    items: Iterable[tuple[str, RObject]], path: str, request: ParseRequest
) -> dict[str, Any]:
    """An item whose name is empty or repeats gets its number as a suffix."""
    variables: dict[str, Any] = {}
    for number, (name, item) in enumerate(items, 1):
        key = name if name and name not in variables else f"{name}{number}"
        variables[key] = _convert_object(item, key, path, request)
    return variables


def _convert_array(value: RObject, key: str, source: str) -> Any:
    x = value.to_array()
    if x.ndim == 1:
        ids = value.get_strings("names") or value.list_axis_names()[0]
        if not ids or names.is_id(key) or len(set(ids)) < len(ids):
            return x
        return Table.from_columns(source, [Column(key, x, is_label=is_label_key(key))], ids)
    if x.dtype == object or "Surv" in value.classes:
        return UnsupportedObject(value.classes[0] if value.classes else "character matrix", "R")
    if x.ndim > 2 or not x.size or "dimnames" not in value.attributes:
        return x
    return replace(Table.from_array(key, source, x, *value.list_axis_names()), is_tabular=True)
