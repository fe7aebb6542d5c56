"""Detects a text table's separator, header, text columns and decimal separator from its first lines."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from mvcpipe.errors import InputError
from mvcpipe.io.formats.header import find_table_start
from mvcpipe.io.formats.request import ParseRequest
from mvcpipe.io.formats.text_file import split_lines
from mvcpipe.io.inference import names
from mvcpipe.io.table import format_default_name
from mvcpipe.io.tokens import (
    are_consecutive_integers,
    are_integers,
    are_mostly_numbers,
    has_digit_strings,
    is_number,
    is_text,
)

DOT_GROUPED_NUMBER_PATTERN = re.compile(r"-?[1-9]\d{0,2}(\.\d{3})+(,\d+)?")
_COMMA_GROUPED_INTEGER_PATTERN = re.compile(r"-?[1-9]\d{0,2}(,\d{3})+")
_MAX_INSPECTED_TOKEN_COUNT = 20_000
_ENCLOSED_FIELD_PATTERN = re.compile(r""""(?<![^\n\t;,| ]")[^"]*(?:""[^"]*)*"|\[[^\[\]\t\n]*\]""")
"""A quoted field or a bracketed list. The separators in it do not count."""


@dataclass
class CsvDialect:
    separator: str
    width: int
    data_offset: int
    """The number of lines before the first data row."""
    title_row_count: int
    header: list[str] | None
    text_indices: list[int]
    """The columns that are not features, and whose tokens are kept unparsed."""
    first_index: int
    """The first column that is not empty."""
    decimal_separator: str = "."
    has_dot_grouping: bool = False
    """Whether dots are thousands separators."""


def detect_dialect(
    lines: list[str], source: str, request: ParseRequest, separator: str | None = None
) -> CsvDialect:
    """A given `separator` implies machine-written lines, which have decimal points."""
    is_machine_written = separator is not None
    separator = separator or _detect_separator(lines, bool(re.search(r"(?i)\.[ct]sv(\.\w+)?$", source)))
    rows, line_ranges = _split_non_empty_rows(lines, separator)
    if not rows:
        raise InputError(f"{source} is empty.")
    width = _detect_width(rows)
    inspected_row_count = max(8, _MAX_INSPECTED_TOKEN_COUNT // width)
    # The first third may be titles and comments.
    lower_rows = [row for row in rows[len(rows) // 3 + (len(rows) == 2) :] if len(row) >= width]
    lower_columns = zip(*lower_rows[:inspected_row_count], strict=False)
    numeric_mask = list(map(are_mostly_numbers, lower_columns))[:width] or [True] * width

    start_index, has_header = find_table_start(rows, numeric_mask, lower_rows, request)
    header, data_offset = None, line_ranges[start_index].start if start_index else 0
    if has_header:
        header = [""] * (width - len(rows[start_index])) + rows[start_index][:width]
        header[0] = header[0].removeprefix("#").strip()
        data_offset = line_ranges[start_index].stop
    data_rows = [row[:width] for row in rows[start_index + has_header :] if len(row) >= width]
    if not data_rows:
        raise InputError(f"{source} has no rows of values.")

    first_index = next(i for i in range(width) if (header and header[i]) or any(row[i] for row in data_rows))
    numeric_rows = [row for row in data_rows if any(map(is_number, row))] or data_rows
    column_names = header or list(map(format_default_name, range(width)))
    text_indices = _find_text_columns(column_names, numeric_mask, numeric_rows, first_index, request)
    dialect = CsvDialect(
        separator, width, data_offset, start_index, header, sorted(text_indices), first_index
    )
    if not is_machine_written:
        columns = zip(*data_rows[:inspected_row_count], strict=True)
        numeric_columns = [column for index, column in enumerate(columns) if index not in text_indices]
        dialect.decimal_separator, dialect.has_dot_grouping = _detect_number_format(
            numeric_columns, separator, source, is_strict=request.purpose == "views"
        )
    if request.purpose != "views":
        dialect.text_indices = list(range(width))
    return dialect


def is_numeric_id_column(name: str, column: Iterable[str], is_first: bool, table_width: int) -> bool:
    """True if a numeric column contains IDs or row numbers, judged by its name and its leading tokens."""
    if is_first and names.is_unnamed(name):
        return True
    if table_width >= 1000 and not is_first:  # a vocabulary may contain 'case' or 'name'
        return False
    tokens = [token.removesuffix(".0") for token in column if token]
    if not tokens or not are_integers(tokens) or names.is_label(name):
        return False
    is_mostly_unique = 2 * len(set(tokens)) > len(tokens)
    if is_first and is_mostly_unique and names.is_numeric_gene_id(name):
        return True
    if names.is_id(name) or (name and names.is_unnamed(name)):
        return is_first or is_mostly_unique or names.normalize_name(name).endswith(" id")
    are_row_numbers = is_first and len(tokens) >= 10 and are_consecutive_integers(tokens)
    return are_row_numbers or (has_digit_strings(tokens) and (is_first or is_mostly_unique))


def _split_non_empty_rows(lines: list[str], separator: str) -> tuple[list[list[str]], list[range]]:
    """Return the rows, and the line indices of each. A quoted line break makes a row span several."""
    reader = split_lines(lines, separator)
    rows, line_ranges, start = [], [], 0
    for raw_row in reader:
        if any(row := [token.strip() for token in raw_row]):
            rows.append(row)
            line_ranges.append(range(start, reader.line_num))
        start = reader.line_num
    return rows, line_ranges


def _detect_separator(lines: list[str], has_csv_suffix: bool) -> str:
    """Return the separator that maximises the fraction of numeric tokens."""
    text = _ENCLOSED_FIELD_PATTERN.sub(
        lambda match: "0" if is_number(match[0][1:-1]) else "x", "".join(lines)
    )
    lines = [line for line in text.split("\n") if line.strip(" \t\r,;|")]
    last_lines = lines[-9:]
    if len({line.count("\t") for line in last_lines}) == 1 and last_lines[0].strip().count("\t") > 1:
        return "\t"  # even if its fields contain comma-separated lists
    # A separator that splits the first line like the last ones overrides the spaces or commas inside a field.
    consistent_separators = [
        separator
        for separator in "\t;,|"
        if len(lines) > 1
        and {line.count(separator) for line in last_lines} == {lines[0].count(separator) or -1}
    ]
    last_lines = [line[:4000] for line in last_lines]
    numeric_fractions = {}
    for separator in ["\t", ";", *consistent_separators] if consistent_separators else "\t;,| ":
        rows = [row for line in last_lines for row in split_lines([line.strip(" \r\n")], separator)]
        if 2 * sum(len(row) > 1 for row in rows) > len(rows):
            tokens = [token.strip() for row in rows for token in row]
            numeric_fractions[separator] = 1 - sum(map(is_text, tokens)) / len(tokens)
    if numeric_fractions.get(" ", 0) <= (0.5 if has_csv_suffix else 0):
        numeric_fractions.pop(" ", None)
    return max(numeric_fractions, key=numeric_fractions.__getitem__, default="\t")


def _detect_width(rows: list[list[str]]) -> int:
    """Return the most frequent field count. The last row may be truncated, so it counts only among few."""
    width_counts = Counter(map(len, rows if len(rows) < 4 else rows[:-1]))
    width = max(width_counts, key=lambda length: (width_counts[length], length))
    has_trailing_separator = not any(any(row[width - 1 :]) for row in rows)
    return width - has_trailing_separator


def _find_text_columns(
    header: list[str],
    numeric_mask: list[bool],
    rows: list[list[str]],
    first_index: int,
    request: ParseRequest,
) -> set[int]:
    """Return the indices of the non-numeric columns, and of numeric IDs and genomic coordinates."""
    is_genomic = any(map(names.is_chromosome, header[:12]))
    width = len(header)
    return {
        index
        for index, name in enumerate(header)
        if not numeric_mask[index]
        or name in request.text_columns
        or (is_genomic and index < 12 and names.is_feature_metadata(name))
        or (
            width > 1
            and is_numeric_id_column(name, (row[index] for row in rows), index == first_index, width)
        )
    }


def _detect_number_format(
    columns: list[tuple[str, ...]], separator: str, source: str, is_strict: bool
) -> tuple[str, bool]:
    """Return the decimal separator, and whether dots group thousands. If `is_strict`, ambiguity raises."""
    comma_tokens = [token for column in columns for token in column if "," in token and is_number(token)]
    dot_tokens = [token for column in columns for token in column if "." in token and is_number(token)]

    def reject_ambiguity(character_name: str, token: str) -> None:
        if is_strict:
            raise InputError(
                f"{source}: the {character_name} in {token!r} may be a decimal or a thousands separator. "
                "Save the file without thousands separators, and with other than three decimal places."
            )

    if dot_tokens and all(map(DOT_GROUPED_NUMBER_PATTERN.fullmatch, dot_tokens)):
        if comma_tokens or any(token.count(".") > 1 for token in dot_tokens):
            return ",", True
        # A program that writes 900.000 as 900 also trims the zeros of 1.200, which affects one number in ten.
        is_untrimmed = len(dot_tokens) >= 40 or any(token.endswith("0") for token in dot_tokens)
        # Per column: whether its non-zero numbers have a dot ({True}), have none ({False}), or both.
        dot_usage = [
            {"." in token for token in column if token != "0" and is_number(token)} for column in columns
        ]
        is_mixed = {True, False} in dot_usage
        if separator == ";" and is_mixed and is_untrimmed:
            return ",", True
        if (separator == ";" and (is_mixed or {False} in dot_usage)) or (is_mixed and is_untrimmed):
            reject_ambiguity("dot", dot_tokens[0])
    if len(comma_tokens) <= len(dot_tokens):
        return "," if separator == ";" and not dot_tokens else ".", False
    if separator != ";" and all(map(_COMMA_GROUPED_INTEGER_PATTERN.fullmatch, comma_tokens)):
        reject_ambiguity("comma", comma_tokens[0])
    return ",", False
