"""Writes CSV files in which a spreadsheet cannot interpret a user's string as a formula."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, TextIO

import numpy as np

_FORMULA_PATTERN = re.compile(r"\s*[=+@-](?!\d+(\.\d+)?$)|\s*[=@]|[\t\r]")
_NEEDS_QUOTING_PATTERN = re.compile(r'[,;"\t\r\n]')
BLOCK_SIZE = 2**16  # rows converted to Python objects at a time, which bounds the memory use


def escape_formula(text: str) -> str:
    """Prefix an apostrophe if a spreadsheet would evaluate `text`. Any other string is unchanged."""
    return "'" + text if _FORMULA_PATTERN.match(text) else text


def write_csv(file: TextIO, chunks: Iterable[Mapping[str, Any]], float_format: str = "%.5g") -> None:
    """Write chunks with the same columns as one table, several times faster than pandas.

    A column is a numeric array or a sequence of strings. `float_format` is the %-format of floats,
    and NaN is written as an empty field.
    """
    for chunk_index, chunk in enumerate(chunks):
        if chunk_index == 0:
            file.write(",".join(map(_quote_field, chunk)) + "\n")
        row_count = len(next(iter(chunk.values())))
        for start in range(0, row_count, BLOCK_SIZE):
            converted = [
                _convert_column(column[start : start + BLOCK_SIZE], float_format) for column in chunk.values()
            ]
            column_formats, columns = zip(*converted, strict=True)
            row_format = ",".join(column_formats) + "\n"
            file.writelines(map(row_format.__mod__, zip(*columns, strict=True)))


def _convert_column(column: Any, float_format: str) -> tuple[str, list[Any]]:
    """Return the column's %-format, and its values as Python objects."""
    if not isinstance(column, np.ndarray) or column.dtype.kind not in "iuf":
        return "%s", list(map(_quote_field, column))
    if column.dtype.kind != "f":
        return "%d", column.tolist()
    if np.isnan(column).any():
        return "%s", [float_format % value if value == value else "" for value in column.tolist()]
    return float_format, column.tolist()


@lru_cache(maxsize=2**18)  # markers.csv repeats up to this many feature names for every cluster
def _quote_field(text: str) -> str:
    text = escape_formula(text)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTING_PATTERN.search(text) else text
