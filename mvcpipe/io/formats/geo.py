"""GEO series matrices: lines of sample metadata, then a table of probes × samples."""

import re
from collections import Counter
from dataclasses import replace
from itertools import chain, takewhile
from pathlib import Path

import numpy as np

from mvcpipe.errors import InputError
from mvcpipe.io.formats.delimited import parse_lines
from mvcpipe.io.formats.request import ParseRequest
from mvcpipe.io.formats.text_file import open_lines, split_lines
from mvcpipe.io.table import Column, Table

_BEGIN_MARKER, _END_MARKER = "!series_matrix_table_begin", "!series_matrix_table_end"
_CHARACTERISTIC_PATTERN = re.compile(r"(?P<name>.+?(?=: )|[^\W\d][^:]*):(?!//)(?P<value>.*)")
"""'name: value' or 'name:value', but not a time or a URL."""


def is_series_matrix(path: Path) -> bool:
    with open_lines(path) as lines:
        return next(lines, "").startswith(("!Series_", "!Sample_", _BEGIN_MARKER))


def parse_series_matrix(path: Path, request: ParseRequest) -> list[Table]:
    has_end_marker = False

    def is_table_line(line: str) -> bool:
        nonlocal has_end_marker
        has_end_marker = line.startswith(_END_MARKER)
        return not has_end_marker

    with open_lines(path) as lines:
        preamble = list(takewhile(lambda line: not line.startswith(_BEGIN_MARKER), lines))
        tables = _parse_sample_metadata(preamble, str(path))
        table_lines = takewhile(is_table_line, lines)
        header_line, first_line = next(table_lines, ""), next(table_lines, "")
        if first_line.strip() and request.purpose == "views":  # sequencing studies leave the table empty
            probe_request = ParseRequest(request.name, text_columns=frozenset({"ID_REF"}))
            all_lines = chain([header_line, first_line], table_lines)
            probes = parse_lines(all_lines, str(path), probe_request, "\t", len(preamble) + 1)
            view = replace(probes, row_names=list(probes.annotations[0].values)).transpose()
            tables.insert(0, replace(view, has_samples_in_rows=True, is_tabular=False))
    if request.purpose == "views" and not has_end_marker:
        raise InputError(f"{path} is truncated: it lacks the line {_END_MARKER}.")
    return tables


def _parse_sample_metadata(preamble: list[str], source: str) -> list[Table]:
    """Parse titles, sources and characteristics. A sample's repeated name gets a suffix: .1, .2, ..."""
    sample_lines = (line.removeprefix("!Sample_") for line in preamble if line.startswith("!Sample_"))
    records = [(row[0], row[1:]) for row in split_lines(sample_lines, "\t") if row]
    if not (ids := dict(records).get("geo_accession")):
        return []
    values_by_name: dict[str, np.ndarray] = {}
    name_counts: Counter[tuple[int, str]] = Counter()
    for field_name, tokens in records:
        if field_name.startswith(("title", "source_name", "characteristics")):
            for sample_index, (name, value) in enumerate(_split_names(field_name, tokens[: len(ids)])):
                repeat_count = name_counts[sample_index, name]
                name_counts[sample_index, name] += 1
                if value:
                    name = f"{name}.{repeat_count}" if repeat_count else name
                    values_by_name.setdefault(name, np.full(len(ids), "", object))[sample_index] = value
    columns = [Column(name, values, is_raw=True) for name, values in values_by_name.items()]
    return [Table.from_columns(source, columns, ids)] if columns else []


def _split_names(field_name: str, tokens: list[str]) -> list[tuple[str, str]]:
    """Return a name and a value per token. A characteristic of channel 2 is named like tissue_ch2."""
    if not field_name.startswith("characteristics"):
        return [(field_name, token) for token in tokens]
    channel_suffix = field_name.removeprefix("characteristics").removesuffix("_ch1")
    matches = map(_CHARACTERISTIC_PATTERN.fullmatch, tokens)
    return [
        (match["name"].strip() + channel_suffix, match["value"].strip()) if match else (field_name, token)
        for match, token in zip(matches, tokens, strict=True)
    ]
