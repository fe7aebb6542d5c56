"""Finds the first row of a text table, and detects whether it is a header."""

import re

import numpy as np
import pandas as pd

from mvcpipe.io.formats.request import ParseRequest
from mvcpipe.io.formats.vector_columns import is_vector_text
from mvcpipe.io.inference import names
from mvcpipe.io.tokens import are_consecutive_integers, are_integers, is_number, is_text

type Row = list[str]


def find_table_start(
    rows: list[Row], numeric_mask: list[bool], data_rows: list[Row], request: ParseRequest
) -> tuple[int, bool]:
    """Return the index of the table's first row in `rows`, and whether it is a header.

    `data_rows` are rows from below the start, and `numeric_mask` marks their numeric columns.
    """
    width = len(numeric_mask)
    short_header_index = None

    def is_header(row: Row) -> bool:
        if len(row) < width:
            return False
        has_option_name = any(token in request.text_columns and is_text(token) for token in row)
        return (
            request.purpose == "annotations"
            or has_option_name
            or _is_header(row[:width], numeric_mask, data_rows)
        )

    first_uncommented_row = next((row for row in rows if not row[0].startswith("#")), [])
    for index, row in enumerate(rows):
        next_row = rows[index + 1] if index + 1 < len(rows) else None
        has_full_width = len(row) >= width and not any(row[width:])
        tokens = list(filter(None, row))
        is_title = width > 1 and len(tokens) == 1 and is_text(row[0]) and (has_full_width or width > 2)
        if is_title:
            if short_header_index is None:
                continue
        elif row[0].startswith("#") and is_text(row[0]):
            is_annotation_header = (
                request.purpose == "annotations" and index == 0 and next_row == first_uncommented_row
            )
            if (
                not has_full_width
                or not next_row
                or (not is_annotation_header and is_header(first_uncommented_row))
            ):
                continue
        if (
            has_full_width
            and 2 * len(tokens) <= width
            and _has_text_in_numeric_columns(next_row or [], numeric_mask)
        ):
            continue  # this row only groups the columns of the next
        if has_full_width:
            follows_short_header = short_header_index == index - 1 and request.purpose == "annotations"
            if follows_short_header and not _is_header(row[:width], numeric_mask, data_rows):
                return index - 1, True
            if is_header(row):
                return index, True
            return (index, False) if short_header_index is None else (short_header_index, True)
        # R omits the header field of the row names.
        if len(row) == width - 1 and (not numeric_mask[0] or any(map(is_text, row))):
            short_header_index = index
        elif all(map(is_number, tokens)):
            return index, False
    return 0, False


def _has_text_in_numeric_columns(row: Row, numeric_mask: list[bool]) -> bool:
    tokens = [token for token, is_numeric in zip(row, numeric_mask, strict=False) if is_numeric]
    return bool(tokens) and all(map(is_text, tokens))


def _is_header(row: Row, numeric_mask: list[bool], data_rows: list[Row]) -> bool:
    first_column = [data_row[0] for data_row in data_rows]
    if names.is_id(row[0]) and not any(map(names.is_id, first_column[1:])):
        return True
    has_integer_ids = are_integers(first_column) and len(set(first_column)) == len(first_column)
    if not row[0] and all(row[1:]) and (not numeric_mask[0] or has_integer_ids):
        return True
    if data_rows and any(map(is_vector_text, data_rows[-1])):
        return not any(map(is_vector_text, row)) and all(row[1:])
    if not any(is_number(token) for data_row in data_rows[:5] for token in data_row):
        return _is_text_table_header(row, data_rows)
    numeric_indices = [index for index, token in enumerate(row) if numeric_mask[index] and token]
    text_count = sum(is_text(row[index]) for index in numeric_indices)
    if 2 * text_count > len(numeric_indices):
        return True
    number_indices = [index for index in numeric_indices if is_number(row[index])]
    if len(number_indices) > 5 and row[number_indices[-1]] == row[number_indices[0]]:
        number_indices.pop()  # an appended label column, whose generic name restarts the count
    return bool(number_indices) and _score_numeric_header(row, number_indices, data_rows, text_count > 0) >= 2


def _is_text_table_header(row: Row, data_rows: list[Row]) -> bool:
    """In a table of text, a header has an ID or label name, or is absent from the categorical columns."""
    columns = [[data_row[index] for data_row in data_rows] for index in range(len(row))]
    if any(names.is_id(token) and token not in column for token, column in zip(row, columns, strict=True)):
        return True
    is_new_level = [
        token not in column
        for token, column in zip(row, columns, strict=True)
        if 2 * len(set(column)) < len(column)
    ]
    return (names.is_label(row[-1]) and row[-1] not in columns[-1]) or 2 * sum(is_new_level) > len(
        is_new_level
    )


def _score_numeric_header(row: Row, column_indices: list[int], data_rows: list[Row], has_text: bool) -> int:
    """Count the properties that distinguish the numbers in `row` from data, as for wavelengths or years."""
    column_indices, data_rows = column_indices[:200], data_rows[-30:]
    rows = [row, *(data_row for data_row in data_rows if data_row[: len(row)] != row)]
    token_rows = [[tokens[index] for index in column_indices] for tokens in rows]
    header_tokens, width = token_rows[0], len(column_indices)
    all_tokens = pd.Series(np.ravel(token_rows), dtype=object).str.replace(",", ".")
    x = pd.to_numeric(all_tokens, errors="coerce").to_numpy(float).reshape(len(rows), -1)
    x = np.where(np.isinf(x), np.nan, x)
    header_values, data_values, differences = x[0], pd.DataFrame(x[1:]), np.diff(x)

    monotonic_mask = (differences > 0).all(1) | (differences < 0).all(1)
    is_monotonic = bool(monotonic_mask[0]) and (width >= 3 or has_text)
    is_only_monotonic_row = is_monotonic and 2 * monotonic_mask[1:].sum() < max(1, len(data_values))
    is_only_integer_row = are_integers(header_tokens) and bool((x[1:] % 1 > 0).any())
    is_enumeration = names.are_generic_names(header_tokens) and are_consecutive_integers(header_tokens)
    minima, maxima = data_values.min(), data_values.max()
    outlier_mask = (header_values < 2 * minima - maxima) | (header_values > 2 * maxima - minima)
    is_outlier = len(data_values) >= 3 and outlier_mask.mean() > 0.7
    ids_have_digits = all(re.search(r"\d", data_row[0]) for data_row in data_rows)
    has_name = has_text or (is_text(row[0]) and ids_have_digits and not re.search(r"\d", row[0]))
    return sum(
        (
            is_monotonic and (is_only_monotonic_row or is_outlier or has_name or is_enumeration),
            is_only_monotonic_row and width >= 10,  # improbable by chance at this width
            is_monotonic and width > 5 and np.allclose(differences[0], differences[0, 0]),
            is_only_integer_row and (width > 5 or is_enumeration),
            is_only_integer_row and is_enumeration and width < 3,
            is_outlier and len(set(header_tokens)) == width,
            has_name,
        )
    )
