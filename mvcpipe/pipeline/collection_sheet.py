"""Reads a collection's sheet: a CSV file with one row per labelled data set."""

import csv
import shlex
from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from mvcpipe.errors import InputError
from mvcpipe.io.paths import split_selector

REQUIRED_COLUMNS = ("name", "files", "k")
DEFAULT_GROUP = "ungrouped"
DEFAULT_LABEL_FILE = "truth.csv"


class SheetRow(NamedTuple):
    name: str
    group: str
    n_clusters: int
    files: list[str]
    options: list[str]
    """Command-line arguments. Their paths are not yet resolved."""
    labels: str | None
    """A file, or the name of a column."""
    directories: list[str]
    """Where relative paths are searched, in order: the data set's own directory, then the sheet's."""


@cache
def read_collection_sheet(sheet_path: str) -> dict[str, SheetRow]:
    """Return the rows by name. Columns other than those of `SheetRow` are ignored."""
    try:
        with Path(sheet_path).open(encoding="utf-8-sig", newline="") as file:
            header, *records = [record for record in csv.reader(file) if any(record)] or [[]]
    except (OSError, UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"Cannot read the sheet {sheet_path} as UTF-8 CSV: {error}.") from None
    header = [column.strip().lower() for column in header]
    if missing_columns := [column for column in REQUIRED_COLUMNS if column not in header]:
        raise InputError(f"{sheet_path} lacks the comma-separated columns {', '.join(missing_columns)}.")
    if not records:
        raise InputError(f"{sheet_path} lists no data set.")
    rows = []
    for row_number, record in enumerate(records, 1):
        try:
            rows.append(_parse_row(header, record, Path(sheet_path).parent))
        except ValueError as error:
            raise InputError(f"{sheet_path}, data set {row_number}: {error}.") from None
    name, count = Counter(row.name for row in rows).most_common(1)[0]
    if count > 1:
        raise InputError(f"{sheet_path} has {count} data sets named {name!r}. Names must be unique.")
    return {row.name: row for row in rows}


def resolve_path(name: str, directories: Sequence[str]) -> str:
    """Return `name` joined to the first of `directories` that contains it, or to the last one."""
    candidates = [str(Path(directory, name)) for directory in directories]
    return next((path for path in candidates if split_selector(path)[0].exists()), candidates[-1])


def resolve_labels(labels: str, directories: Sequence[str]) -> str:
    """Return the path of a label file, or else `labels` as the name of a column."""
    path = resolve_path(labels, directories)
    return path if split_selector(path)[0].is_file() else labels


def _parse_row(header: list[str], record: list[str], sheet_directory: Path) -> SheetRow:
    if len(record) > len(header):
        raise ValueError(f"it has {len(record)} fields for {len(header)} columns. Quote fields with commas")
    fields = {column: value.strip() for column, value in zip(header, record, strict=False) if value.strip()}
    if empty_columns := [column for column in REQUIRED_COLUMNS if column not in fields]:
        raise ValueError(f"the column {empty_columns[0]} is empty")
    if fields["name"].startswith("."):
        raise ValueError(f"the name {fields['name']!r} must not start with a dot")
    if not fields["k"].isdecimal() or int(fields["k"]) < 2:
        raise ValueError(f"k must be an integer of at least 2, not {fields['k']!r}")
    directories = [str(sheet_directory / fields["name"]), str(sheet_directory)]
    default_label_path = Path(directories[0], DEFAULT_LABEL_FILE)
    labels = str(default_label_path) if default_label_path.is_file() else None
    return SheetRow(
        name=fields["name"],
        group=fields.get("group", DEFAULT_GROUP),
        n_clusters=int(fields["k"]),
        files=[resolve_path(name, directories) for name in shlex.split(fields["files"])],
        options=shlex.split(fields.get("options", "")),
        labels=resolve_labels(fields["labels"], directories) if "labels" in fields else labels,
        directories=directories,
    )
