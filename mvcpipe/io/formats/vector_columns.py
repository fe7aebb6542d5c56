"""Columns with one vector per row, such as embeddings: lists, or text like '[0.1, 0.2, 0.3]'."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mvcpipe.data.strings import format_values
from mvcpipe.errors import InputError
from mvcpipe.io.inference import names
from mvcpipe.io.limits import check_value_count
from mvcpipe.io.table import Column, Table
from mvcpipe.io.tokens import MISSING_TOKENS, are_integers, is_number

_MIN_VECTOR_LENGTH = 3  # a pair is more probably an interval or a location
_INSPECTED_ROW_COUNT = 20  # enough to tell vectors from lists of varying length
_BRACKETED_PATTERN = re.compile(r"(?s)(?:array\(|tensor\()?[\[({]+(.*?)[\])}]+(?:,\s*\w+=[^\]]*\))?")
_DELIMITER_PATTERN = re.compile(r"[\s,;|]+")
_SCALAR_WRAPPER_PATTERN = re.compile(r"np\.\w+\(|\)")  # NumPy 2 prints np.float32(0.5)
_MISSING_ELEMENT_PATTERN = re.compile(r"None|null|NULL|NA\b")
_ELLIPSIS = "..."


def parse_vectors(values: np.ndarray, column_name: str, source: str) -> np.ndarray | None:
    """Return the matrix of a column of vectors, with NaN in its empty rows; or None for any other column."""
    location = f"{source}, column {column_name!r}"
    observed_rows = (index for index, value in enumerate(values) if not _is_missing(value))
    leading_rows = [index for index, _ in zip(observed_rows, range(_INSPECTED_ROW_COUNT), strict=False)]
    lengths = Counter(len(_parse_vector(values[index], location)) for index in leading_rows)
    width, width_count = lengths.most_common(1)[0] if lengths else (0, 0)
    if width < _MIN_VECTOR_LENGTH or width_count < 0.8 * len(leading_rows):
        return None
    check_value_count(location, (len(values), width))
    x = np.full((len(values), width), np.nan)
    for index, value in enumerate(values):
        if _is_missing(value):
            continue
        if len(vector := _parse_vector(value, location)) != width or np.isinf(vector).any():
            raise InputError(
                f"{location}: the value in row {index + 1} is not a vector of {width} finite numbers, as the "
                "others are. Correct it, or exclude the column with --drop."
            )
        x[index] = vector
    return x


def split_text_vectors(table: Table, text_columns: frozenset[str]) -> list[Table]:
    """Return `table`, and a view for each of its annotations that contains vectors as text."""
    matrices = {
        column.name: x
        for column in table.annotations
        if column.name not in text_columns
        and (x := parse_vectors(column.values, column.name, table.source)) is not None
    }
    annotations = [column for column in table.annotations if column.name not in matrices]
    return add_vector_views(replace(table, annotations=annotations), matrices, text_columns)


def add_vector_views(
    table: Table, matrices: dict[str, np.ndarray], text_columns: frozenset[str]
) -> list[Table]:
    """Return `table` and one view per matrix. Each view gets the annotations that may be the IDs."""
    if not matrices:
        return [table]
    table = replace(_extract_integer_ids(table, text_columns), has_samples_in_rows=True)
    id_candidates = list(filter(_is_mostly_unique, table.annotations))
    views = [
        replace(
            table,
            name=name,
            source=f"{table.source}:{name}",
            values=x,
            column_names=format_element_names(name, x.shape[1]),
            annotations=id_candidates,
            text_rows=(),
            notes=[f"{table.source}: the column {name!r} is a view of vectors of length {x.shape[1]:,}."],
        )
        for name, x in matrices.items()
    ]
    if table.is_view:
        return [table, *views]
    views[0] = replace(views[0], annotations=table.annotations, notes=[*table.notes, *views[0].notes])
    return views


def is_vector_text(token: str) -> bool:
    elements = _split_elements(token)
    return len(elements) >= _MIN_VECTOR_LENGTH and all(map(is_number, elements[:_MIN_VECTOR_LENGTH]))


def format_element_names(column_name: str, length: int) -> list[str]:
    return [f"{column_name}[{index}]" for index in range(length)]


def _extract_integer_ids(table: Table, text_columns: frozenset[str]) -> Table:
    """Make a first column of unique integers the IDs, so that the vectors are joined by them too."""
    has_other_ids = any(
        column.is_first
        or (_is_mostly_unique(column) and (names.is_id(column.name) or column.name in text_columns))
        for column in table.annotations
    )
    if not table.is_view or has_other_ids:
        return table
    ids, name = format_values(table.get_column(0)), table.get_column_name(0)
    if not are_integers(ids) or len(set(ids)) < len(ids):
        return table
    table = replace(table.drop_columns([0]), row_names=ids, index_name=name)
    return table.with_note(f"the IDs are the column {name!r}")


def _is_mostly_unique(column: Column) -> bool:
    return 2 * len(set(column.values)) > len(column.values)


def _is_missing(value: Any) -> bool:
    if isinstance(value, str):
        return value in MISSING_TOKENS or value == "[]"
    if isinstance(value, (list, tuple, np.ndarray)):
        return len(value) == 0
    return value is None or str(value) in MISSING_TOKENS


def _parse_vector(value: Any, location: str) -> np.ndarray:
    """Return an empty array if `value` is not a vector of numbers."""
    elements: Sequence[Any] | np.ndarray = []
    if isinstance(value, str):
        elements = _split_elements(value)
    elif isinstance(value, (list, tuple, np.ndarray)) and not _has_string_codes(value):
        elements = value[0] if len(value) == 1 and np.ndim(value[0]) == 1 else value
    is_abbreviated = isinstance(value, str) and _ELLIPSIS in elements
    try:
        vector = np.array([x for x in elements if x != _ELLIPSIS] if is_abbreviated else elements, float)
    except TypeError, ValueError:
        return np.empty(0)
    if is_abbreviated and len(vector) >= _MIN_VECTOR_LENGTH:
        raise InputError(
            f"{location}: the vectors were abbreviated with '...' when the file was written. Write them as "
            "lists, or exclude the column with --drop."
        )
    return vector if vector.ndim == 1 else np.empty(0)


def _has_string_codes(elements: Sequence[Any] | np.ndarray) -> bool:
    """True for a list like ['12', '7'], but not for decimal numbers that were stored as strings."""
    return any(isinstance(x, str) for x in elements[:1]) and not any("." in str(x) for x in elements)


def _split_elements(text: str) -> list[str]:
    """Without brackets, only decimal numbers are a vector: integers may be dates, codes or phone numbers."""
    if match := _BRACKETED_PATTERN.fullmatch(text):
        text = _MISSING_ELEMENT_PATTERN.sub("nan", _SCALAR_WRAPPER_PATTERN.sub("", match[1]))
    elif text.count(".") < _MIN_VECTOR_LENGTH:
        return []
    return _DELIMITER_PATTERN.split(text.strip())
