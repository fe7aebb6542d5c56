"""Parses a sample sheet: one row per library, with its files and annotations.

The workflow calls it to list a job's inputs, so it imports nothing heavy.
"""

import csv
import os
import re
from dataclasses import dataclass
from pathlib import Path

from mvcpipe.errors import InputError
from mvcpipe.files import StrPath
from mvcpipe.io.messages import quote_names
from mvcpipe.io.paths import split_selector

ANNOTATION_FILE_COLUMN = "annotations"
"""The column with each library's table of per-sample annotations."""

_PATH_HEADING_PATTERN = re.compile(
    r"(?i)(?:(.+?)[ _.-])?(?:file|path|dir|directory)(?:[ _.-]?(?:name|path))?s?"
)
_DATA_PATH_PATTERN = re.compile(
    r"(?i).+(/|\.(csv|tsv|txt|xlsx?|parquet|rds|rda(ta)?|h5(ad|mu)?|mtx|np[yz]|mat)(\.gz|\.bz2|\.xz)?(:.+)?)"
)

type _Columns = dict[str, list[str]]


@dataclass(frozen=True)
class SampleSheet:
    """Each list has one entry per library. A path is empty if the library lacks that file."""

    view_paths: _Columns
    annotation_paths: list[str]
    annotations: _Columns

    @property
    def paths(self) -> list[str]:
        return [
            path for paths in (*self.view_paths.values(), self.annotation_paths) for path in paths if path
        ]


def read_sample_sheet(sheet_path: StrPath) -> SampleSheet:
    """Paths in the sheet are relative to its directory."""
    sheet_path = Path(sheet_path)
    columns = _read_columns(sheet_path)
    annotation_names = columns.pop(ANNOTATION_FILE_COLUMN, [])
    view_columns = _find_view_columns(columns, sheet_path.parent)
    if not view_columns:
        raise InputError(
            f"{sheet_path} has no column of files among {quote_names(list(columns))}. "
            "Name that column 'file', and give its paths relative to the sheet."
        )
    sheet = SampleSheet(
        view_paths={name: _resolve_paths(columns[name], sheet_path) for name in view_columns},
        annotation_paths=_resolve_paths(annotation_names, sheet_path),
        annotations={name: values for name, values in columns.items() if name not in view_columns},
    )
    _check_view_paths(sheet, sheet_path)
    return sheet


def get_view_name(heading: str) -> str | None:
    """Return 'rna' for both 'rna' and 'rna_file', and None for 'file'."""
    match = _PATH_HEADING_PATTERN.fullmatch(heading)
    return match[1] if match else heading


def _read_columns(sheet_path: Path) -> _Columns:
    if not sheet_path.is_file():
        raise InputError(f"{sheet_path}: no such sample sheet.")
    try:
        lines = sheet_path.read_text("utf-8-sig").strip("\n").splitlines(keepends=True) or [""]
        reader = csv.reader(lines, delimiter=max(",\t;", key=lines[0].count), skipinitialspace=True)
        rows = [[field.strip() for field in row] for row in reader]
    except UnicodeDecodeError, csv.Error:
        raise InputError(
            f"{sheet_path} is not a text table. Save the sample sheet as CSV in UTF-8."
        ) from None
    header, *rows = [row for row in rows if any(row)] or [[]]
    if not rows:
        raise InputError(f"{sheet_path} needs a header, and one row per library.")
    if repeated_names := [name for name in header if name and header.count(name) > 1]:
        raise InputError(f"{sheet_path} repeats the column {repeated_names[0]!r}.")
    for row in rows:
        if len(row) != len(header):
            raise InputError(
                f"{sheet_path}: the row of {row[0]!r} has {len(row)} field(s), "
                f"but the header has {len(header)}."
            )
    return {name: [row[index] for row in rows] for index, name in enumerate(header) if name}


def _find_view_columns(columns: _Columns, directory: Path) -> list[str]:
    """A column of plain words counts only if they all exist, and are not parents of other paths.

    A library's name or condition is often the name of its directory too.
    """
    view_columns = [
        name
        for name, values in columns.items()
        if any(values) and (_PATH_HEADING_PATTERN.fullmatch(name) or _are_data_paths(values, directory))
    ]
    for name, values in reversed(columns.items()):  # names usually precede paths
        paths = [directory / value for value in values if value]
        known_paths = [directory / value for other in view_columns for value in columns[other] if value]
        are_unique = len(set(paths)) == len(paths) > 0
        if are_unique and all(
            _exists(path) and not any(known_path.is_relative_to(path) for known_path in known_paths)
            for path in paths
        ):
            view_columns.append(name)
    return [name for name in columns if name in view_columns]


def _are_data_paths(values: list[str], directory: Path) -> bool:
    """True for a data file's suffix, or an existing path with a separator, which a date is not."""
    return any(
        _DATA_PATH_PATTERN.fullmatch(value) or (len(Path(value).parts) > 1 and _exists(directory / value))
        for value in values
    )


def _exists(path: Path) -> bool:
    return split_selector(path)[0].exists()


def _resolve_paths(values: list[str], sheet_path: Path) -> list[str]:
    for value in filter(None, values):
        if not _exists(sheet_path.parent / value):
            raise InputError(
                f"{sheet_path} lists {value}, but {sheet_path.parent / value} does not exist. "
                "Paths are relative to the sheet."
            )
    return [value and os.fspath(sheet_path.parent / value) for value in values]


def _check_view_paths(sheet: SampleSheet, sheet_path: Path) -> None:
    for row_number, paths in enumerate(zip(*sheet.view_paths.values(), strict=True), 1):
        if not any(paths):
            raise InputError(f"{sheet_path}: library {row_number} has no file.")
    all_paths = sheet.paths
    if repeated_paths := [path for path in all_paths if all_paths.count(path) > 1]:
        raise InputError(f"{sheet_path} lists {repeated_paths[0]} more than once.")
