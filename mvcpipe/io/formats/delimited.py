"""Delimited text. Each line's field count is validated, then pandas parses the lines in batches."""

import csv
import io
import math
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mvcpipe.errors import InputError
from mvcpipe.io.formats.dialect import DOT_GROUPED_NUMBER_PATTERN, CsvDialect, detect_dialect
from mvcpipe.io.formats.request import ParseRequest
from mvcpipe.io.formats.text_file import open_lines, split_lines
from mvcpipe.io.formats.vector_columns import split_text_vectors
from mvcpipe.io.limits import check_axis_lengths, check_value_count
from mvcpipe.io.table import Column, Table, format_default_name
from mvcpipe.io.tokens import (
    BOOLEAN_VALUES,
    MISSING_NUMBER_TOKENS,
    TYPE_INFERENCE_ROW_COUNT,
    are_mostly_numbers,
    is_number,
    is_text,
)

BATCH_TOKEN_COUNT = 2**19
MIN_TEXT_ROW_TOKEN_COUNT = 3  # fewer text tokens in a row are more probably typos than an annotation
_MIN_LEADING_ROW_COUNT = 12  # a few titles, the header and several rows of data
_LEADING_CHARACTER_COUNT = 2**20  # bounds the time that detection takes on a wide table
_MAX_LEADING_LINE_COUNT = 10_000  # NumPy wraps one vector over up to 250 lines

type Record = tuple[int, str]
"""A row's line number and text."""


def parse_delimited_file(path: Path, request: ParseRequest) -> list[Table]:
    with open_lines(path) as lines:
        table = parse_lines(lines, str(path), request)
    return split_text_vectors(table, request.text_columns) if request.purpose == "views" else [table]


def parse_lines(
    lines: Iterator[str],
    source: str,
    request: ParseRequest,
    separator: str | None = None,
    line_offset: int = 0,
) -> Table:
    """`line_offset` is the number of the file's lines before `lines`, for error messages."""
    leading_lines = _read_leading_lines(lines)
    dialect = detect_dialect(leading_lines, source, request, separator)
    records = _read_records(chain(leading_lines[dialect.data_offset :], lines), dialect, source, line_offset)
    return _build_table(request.name, source, dialect, *_parse_records(records, dialect, source))


def _read_leading_lines(lines: Iterator[str]) -> list[str]:
    """Return the lines of the rows from which the dialect is detected. A quoted line break ends no row."""
    leading_lines: list[str] = []
    row_count = character_count = quote_count = 0
    for line in islice(lines, _MAX_LEADING_LINE_COUNT):
        leading_lines.append(line)
        character_count += len(line)
        quote_count += line.count('"')
        if quote_count % 2 == 0:
            row_count += 1
            is_large = row_count >= _MIN_LEADING_ROW_COUNT and character_count >= _LEADING_CHARACTER_COUNT
            if is_large or row_count >= _MIN_LEADING_ROW_COUNT + TYPE_INFERENCE_ROW_COUNT:
                break
        elif (
            character_count >= 16 * _LEADING_CHARACTER_COUNT and len(leading_lines) >= _MIN_LEADING_ROW_COUNT
        ):
            break  # the quote is unpaired
    return leading_lines


def _read_records(
    lines: Iterator[str], dialect: CsvDialect, source: str, line_offset: int
) -> Iterator[Record]:
    """Validate the field counts, as pandas would silently pad a short row."""
    separator, width = dialect.separator, dialect.width
    line_number = line_offset + dialect.data_offset
    for line in lines:
        line_number += 1
        if line.count(separator) == width - 1 and not line.count('"') % 2 and (width > 1 or line.strip()):
            yield line_number, line
            continue
        reader = split_lines(chain([line.strip(" \n") + "\n"], lines), separator)
        tokens = next(reader)
        if len(tokens) >= width and not "".join(tokens[width:]).strip():
            buffer = io.StringIO()
            csv.writer(buffer, delimiter=separator, lineterminator="\n").writerow(tokens[:width])
            yield line_number, buffer.getvalue()
        elif "".join(tokens).strip() and not line.startswith("#"):
            raise InputError(
                f"{source}, line {line_number}: {len(tokens)} fields, but other rows have {width}. "
                "The file may be truncated, or contain text that is not part of the table."
            )
        line_number += reader.line_num - 1


def _parse_records(
    records: Iterator[Record], dialect: CsvDialect, source: str
) -> tuple[np.ndarray, dict[int, list[str]], list[Column]]:
    """Return the numeric matrix, the tokens of each text column, and the text rows."""
    numeric_indices = np.delete(np.arange(dialect.width), dialect.text_indices)
    values = np.empty((0, len(numeric_indices)))
    text_columns: dict[int, list[str]] = {index: [] for index in dialect.text_indices}
    text_rows: list[Column] = []
    while batch := list(islice(records, max(256, BATCH_TOKEN_COUNT // dialect.width))):
        frame = _parse_batch(batch, dialect)
        if len(_find_unparsed_columns(frame, dialect)) >= MIN_TEXT_ROW_TOKEN_COUNT:
            row_by_record = {
                record: row for record in batch if (row := _parse_text_row(record, dialect, numeric_indices))
            }
            text_rows += row_by_record.values()
            if not (batch := [record for record in batch if record not in row_by_record]):
                continue
            frame = _parse_batch(batch, dialect)
        shape = (len(values) + len(batch), len(numeric_indices))
        check_value_count(source, shape)
        check_axis_lengths(source, shape)
        for index in _find_unparsed_columns(frame, dialect):
            frame[index] = [
                _parse_number(token, dialect, _format_location(source, line_number, index, dialect))
                for token, (line_number, _) in zip(frame[index], batch, strict=True)
            ]
        for index, tokens in text_columns.items():
            tokens += [sys.intern(token[1:]) for token in frame[index].tolist()]  # long tables repeat them
            frame[index] = 0.0  # deleting the column would rebuild all the others
        values.resize(shape, refcheck=False)  # in place, as concatenation would double the peak memory
        values[-len(batch) :] = frame.to_numpy(np.float64)[:, numeric_indices]
        if (is_infinite := np.isinf(values[-len(batch) :])).any():
            row_index, column_index = np.argwhere(is_infinite)[0].tolist()
            location = _format_location(
                source, batch[row_index][0], int(numeric_indices[column_index]), dialect
            )
            raise InputError(f"{location}: the value is infinite.")
    return values, text_columns, text_rows


def _parse_batch(batch: list[Record], dialect: CsvDialect) -> pd.DataFrame:
    return pd.read_csv(
        io.BytesIO("".join([line for _, line in batch]).encode()),
        sep=dialect.separator,
        decimal=dialect.decimal_separator,
        names=range(dialect.width),
        converters=dict.fromkeys(dialect.text_indices, _escape_token),
        na_values=MISSING_NUMBER_TOKENS,
        keep_default_na=False,
        skipinitialspace=True,
        skip_blank_lines=False,
        low_memory=False,
    )


def _escape_token(token: str) -> str:
    """Add a prefix, so that pandas does not parse an ID such as 'NA' as a missing value."""
    return "=" + token.strip()


def _find_unparsed_columns(frame: pd.DataFrame, dialect: CsvDialect) -> list[int]:
    """Return the indices of the numeric columns that pandas left as objects."""
    object_indices = {index for index, dtype in enumerate(frame.dtypes.tolist()) if dtype.kind == "O"}
    return sorted(object_indices - set(dialect.text_indices))


def _parse_text_row(record: Record, dialect: CsvDialect, numeric_indices: np.ndarray) -> Column | None:
    """Return a row with text and no number, such as subtypes below the header. A repeated header is None."""
    line_number, line = record
    row = next(split_lines([line], dialect.separator))
    if any(is_number(row[index].strip()) for index in numeric_indices if index != dialect.first_index):
        return None
    tokens = [row[index].strip() for index in numeric_indices]
    column_names = {dialect.header[index] for index in numeric_indices} if dialect.header else set()
    if (
        sum(map(is_text, tokens)) < MIN_TEXT_ROW_TOKEN_COUNT
        or are_mostly_numbers(tokens)
        or column_names == set(tokens)
    ):
        return None
    name = row[dialect.first_index].strip() if dialect.first_index in dialect.text_indices else ""
    return Column(name or f"row {line_number}", np.array(tokens, object), is_raw=True)


def _format_location(source: str, line_number: int, column_index: int, dialect: CsvDialect) -> str:
    name_suffix = f" ({dialect.header[column_index]})" if dialect.header else ""
    return f"{source}, row {line_number}, column {column_index + 1}{name_suffix}"


def _parse_number(token: Any, dialect: CsvDialect, location: str) -> float:
    """Parse one value of a numeric column that pandas left as objects."""
    if not isinstance(token, str):
        return float(token)
    if (token := token.strip()) in MISSING_NUMBER_TOKENS:
        return math.nan
    if token.lower() in BOOLEAN_VALUES:
        return BOOLEAN_VALUES[token.lower()]
    has_decimal_point = dialect.decimal_separator == "."
    if "_" not in token and (has_decimal_point or "." not in token or _is_dot_grouped(token, dialect)):
        with suppress(ValueError):
            return float(_normalize_number(token, dialect))
    raise InputError(
        f"{location}: {token[:40]!r} is not a number. Write an unformatted number with a decimal "
        f"{'point' if has_decimal_point else 'comma'}, or NA; or exclude the column with --drop."
    )


def _is_dot_grouped(token: str, dialect: CsvDialect) -> bool:
    return dialect.has_dot_grouping and bool(DOT_GROUPED_NUMBER_PATTERN.fullmatch(token))


def _normalize_number(token: str, dialect: CsvDialect) -> str:
    """Return `token` in the syntax of `float`."""
    token = token.replace("−", "-")
    if _is_dot_grouped(token, dialect):
        token = token.replace(".", "")
    return token.replace(dialect.decimal_separator, ".")


def _build_table(
    name: str,
    source: str,
    dialect: CsvDialect,
    values: np.ndarray,
    text_columns: dict[int, list[str]],
    text_rows: list[Column],
) -> Table:
    header = dialect.header or list(map(format_default_name, range(dialect.width)))
    annotations = []
    for index, tokens in text_columns.items():
        is_first = index == dialect.first_index
        if not is_first and are_mostly_numbers(tokens[:TYPE_INFERENCE_ROW_COUNT]):
            tokens = [_normalize_number(token, dialect) if is_number(token) else token for token in tokens]
        if any(tokens) or (dialect.header and header[index]):
            annotations.append(
                Column(header[index], np.array(tokens, object), is_raw=True, is_first=is_first)
            )
    column_names = dialect.header and [
        header[index] for index in range(len(header)) if index not in text_columns
    ]
    table = Table(
        name,
        source,
        values,
        None,
        column_names,
        annotations=annotations,
        text_rows=text_rows,
        is_tabular=True,
    )
    unnamed_indices = [index for index, column_name in enumerate(column_names or ()) if not column_name]
    table = table.drop_columns([index for index in unnamed_indices if np.isnan(values[:, index]).all()])
    if dialect.title_row_count:
        table = table.with_note(f"skipped {dialect.title_row_count} line(s) above the table")
    if dialect.has_dot_grouping:
        table = table.with_note("dots are thousands separators, so 1.200 is read as 1200")
    return table
