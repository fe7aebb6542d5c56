"""Parses all input files of one call to `read_views` or `read_like`."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from mvcpipe.data.strings import format_values
from mvcpipe.errors import InputError
from mvcpipe.files import StrPath
from mvcpipe.io.formats.registry import parse_file, parse_view_files
from mvcpipe.io.limits import MAX_ANNOTATION_COUNT
from mvcpipe.io.options import ReadOptions, to_list
from mvcpipe.io.paths import is_among_paths
from mvcpipe.io.pivot import pivot_long_table
from mvcpipe.io.sample_sheet import SampleSheet, read_sample_sheet
from mvcpipe.io.table import Column, ParsedInputs, Table


def list_input_paths(view_paths: list[str], read_options: dict[str, Any]) -> list[str]:
    """Return every path that may be read, so that no output replaces one."""
    paths = [*view_paths, *to_list(read_options.get("labels")), *to_list(read_options.get("annotations"))]
    if sheet_path := read_options.get("sample_sheet"):
        paths += [sheet_path, *read_sample_sheet(sheet_path).paths]
    return [os.fspath(path) for path in paths if isinstance(path, str | os.PathLike)]


def resolve_paths(
    paths: Any, annotations: Any, sheet_path: StrPath | None, options: ReadOptions
) -> tuple[list[Any], list[StrPath], SampleSheet | None]:
    """Return the paths of the views and of the annotations, including those that a sample sheet lists."""
    view_paths, annotation_paths = to_list(paths), to_list(annotations)
    if sheet_path is None:
        if not any(view_paths):
            raise InputError("No input. Name the files, or pass --sample-sheet (in Python: sample_sheet=).")
        return view_paths, annotation_paths, None
    if view_paths:
        raise InputError(f"Pass either files or --sample-sheet, not both. Add {view_paths[0]} to the sheet.")
    if options.combine == "views":
        raise InputError("--combine views does not apply to a sample sheet, whose views are its columns.")
    sheet = read_sample_sheet(sheet_path)
    view_paths = [path for paths in sheet.view_paths.values() for path in paths if path]
    return view_paths, [*dict.fromkeys(filter(None, sheet.annotation_paths)), *annotation_paths], sheet


def parse_inputs(
    view_paths: list[StrPath],
    annotation_paths: list[StrPath],
    label_path: StrPath | None,
    options: ReadOptions,
) -> ParsedInputs:
    id_columns = frozenset(options.id_columns)
    text_columns = options.excluded_columns | id_columns | frozenset(options.categorical_columns)
    # A glob such as *.csv may have matched the annotation files too.
    view_tables = [
        table
        for table in parse_view_files(view_paths, text_columns, options.id_columns)
        if not (table.is_tabular and is_among_paths(table.input_path, annotation_paths))
    ]
    annotation_tables = [
        _convert_to_annotations(table)
        for path in annotation_paths
        for table in parse_file(path, id_columns, "annotations", options.id_columns)
    ]
    view_tables = [
        wide_table
        for table in view_tables
        for wide_table in pivot_long_table(table, options.id_columns, options.excluded_columns)
    ]
    label_tables = parse_file(label_path, id_columns, "labels", options.id_columns) if label_path else []
    return ParsedInputs(view_tables, annotation_tables, label_tables)


def _convert_to_annotations(table: Table) -> Table:
    """Make each matrix column a raw annotation, as it would be in a text file."""
    if not table.is_matrix or table.shape[1] > MAX_ANNOTATION_COUNT:
        raise InputError(f"{table.source} has shape {table.shape}, so it is not a table of annotations.")
    has_first_column = any(column.is_first for column in table.annotations)
    columns = list(table.annotations)
    for index, name in enumerate(table.list_column_names()):
        tokens = np.array(format_values(table.get_column(index)), object)
        columns.append(Column(name, tokens, is_raw=True, is_first=index == 0 and not has_first_column))
    return replace(table.drop_columns(range(table.shape[1])), annotations=columns)
