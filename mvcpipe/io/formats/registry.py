"""Selects a file's parser by its suffix, and converts the parser's exceptions to `InputError`."""

import os
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path

from mvcpipe.errors import InputError, format_missing_extra
from mvcpipe.files import StrPath
from mvcpipe.io import limits
from mvcpipe.io.formats import (
    arff,
    delimited,
    geo,
    hdf5,
    json_lines,
    matlab,
    matrix_market,
    numpy_files,
    parquet,
    r_files,
    single_cell,
    workbook,
    zarr_store,
)
from mvcpipe.io.formats.id_option import apply_id_columns
from mvcpipe.io.formats.request import ParseRequest, Purpose
from mvcpipe.io.formats.text_file import strip_compression_suffix
from mvcpipe.io.messages import join_names
from mvcpipe.io.paths import split_selector
from mvcpipe.io.table import Table


@dataclass(frozen=True)
class FileFormat:
    suffixes: tuple[str, ...]
    parse: Callable[[Path, ParseRequest], list[Table]]
    _: KW_ONLY
    supports_compression: bool = False
    supports_selector: bool = False


def _parse_text_file(path: Path, request: ParseRequest) -> list[Table]:
    parse = geo.parse_series_matrix if geo.is_series_matrix(path) else delimited.parse_delimited_file
    return parse(path, request)


FORMATS = [
    FileFormat(
        (".csv", ".tsv", ".tab", ".txt", ".dat", ".data", ""), _parse_text_file, supports_compression=True
    ),
    FileFormat((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), workbook.parse_workbook, supports_selector=True),
    FileFormat(parquet.SUFFIXES, parquet.parse_parquet),
    FileFormat((".jsonl", ".ndjson"), json_lines.parse_json_lines, supports_compression=True),
    FileFormat((".arff",), arff.parse_arff, supports_compression=True),
    FileFormat((".rdata", ".rda", ".rds"), r_files.parse_r_file, supports_selector=True),
    FileFormat((".h5", ".hdf5", ".hdf"), hdf5.parse_hdf5, supports_selector=True),
    FileFormat((".h5ad", ".h5mu"), single_cell.parse_anndata_file, supports_selector=True),
    FileFormat(
        (".mtx",), matrix_market.parse_matrix_market, supports_compression=True, supports_selector=True
    ),
    FileFormat((".npy",), numpy_files.parse_npy),
    FileFormat((".npz",), numpy_files.parse_npz, supports_selector=True),
    FileFormat((".mat",), matlab.parse_matlab, supports_selector=True),
]
_CELL_RANGER_OUTPUT_NAMES = ("filtered_", "sample_filtered_", "cell_feature_matrix")
_EXTRA_BY_PACKAGE = {
    **dict.fromkeys(["anndata", "zarr"], "singlecell"),
    **dict.fromkeys(["pyarrow", "python_calamine", "rdata"], "formats"),
}


def parse_file(
    input_path: StrPath,
    text_columns: frozenset[str] = frozenset(),
    purpose: Purpose = "views",
    id_columns: Sequence[str] = (),
) -> list[Table]:
    """Parse a file, or a directory that contains one data set."""
    path, selector = split_selector(input_path)
    path, file_format = _resolve_directory(path) if path.is_dir() else (path, _get_file_format(path))
    if selector and not file_format.supports_selector:
        raise InputError(f"{path} contains one table, so the selector {selector!r} does not apply.")
    name = strip_compression_suffix(path).stem or path.resolve().stem
    try:
        tables = file_format.parse(path, ParseRequest(name, selector, text_columns, purpose))
    except InputError:
        raise
    except Exception as error:  # each library has its own exceptions for a corrupt file
        raise InputError(_format_parser_error(error, path)) from error
    if not any(table.is_view or table.annotations for table in tables):
        raise InputError(f"{path} contains no table or numeric array.")
    return [
        replace(table, input_path=os.fspath(input_path)) for table in apply_id_columns(tables, id_columns)
    ]


def parse_view_files(
    paths: Sequence[StrPath], text_columns: frozenset[str], id_columns: Sequence[str] = ()
) -> list[Table]:
    """Parse `paths`, except the sidecars of a Matrix Market file, which a glob may have matched."""
    sidecar_paths = {sidecar for path in paths for sidecar in matrix_market.find_sidecar_files(Path(path))}
    return [
        table
        for path in paths
        if Path(path) not in sidecar_paths
        for table in parse_file(path, text_columns, "views", id_columns)
    ]


def _resolve_directory(directory: Path) -> tuple[Path, FileFormat]:
    """Return the path to parse, which for Cell Ranger's output is the matrix file, and its format."""
    if zarr_store.is_zarr_store(directory):
        return directory, FileFormat((), zarr_store.parse_zarr_store, supports_selector=True)
    entries = sorted(path for path in directory.iterdir() if not path.name.startswith("."))
    matrix_paths = list(filter(matrix_market.find_sidecar_files, entries))
    if len(matrix_paths) == 1:
        return matrix_paths[0], _get_file_format(matrix_paths[0])
    if not matrix_paths and parquet.list_partitions(directory):
        return directory, FileFormat((), parquet.parse_parquet)
    if matrix_paths:
        file_names = join_names([path.name for path in matrix_paths])
        raise InputError(f"{directory} has several matrices: {file_names}. Name the files in it.")
    examples = [path for path in entries if path.name.startswith(_CELL_RANGER_OUTPUT_NAMES)]
    raise InputError(
        f"{directory} is a directory, but not Cell Ranger output, a Zarr store or partitioned Parquet. "
        f"Name the files in it{f', such as {examples[0]}' if examples else ''}."
    )


def _get_file_format(path: Path) -> FileFormat:
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    if (size := path.stat().st_size) > limits.MAX_FILE_BYTES:
        raise InputError(
            f"{path} has {size / 2**30:.0f} GiB. The limit is {limits.MAX_FILE_BYTES // 2**30} GiB."
        )
    uncompressed_path = strip_compression_suffix(path)
    for file_format in FORMATS:
        is_readable = path == uncompressed_path or file_format.supports_compression
        if is_readable and uncompressed_path.suffix.lower() in file_format.suffixes:
            return file_format
    suffixes = ", ".join(suffix for entry in FORMATS for suffix in entry.suffixes if suffix)
    raise InputError(f"{path}: unknown format. Use one of {suffixes}; only text may be compressed.")


def _format_parser_error(error: Exception, path: Path) -> str:
    match error:
        case ImportError(name=str(module)) if extra := _EXTRA_BY_PACKAGE.get(
            package := module.partition(".")[0]
        ):
            return format_missing_extra(f"{path} needs {package.replace('_', '-')}", extra)
        case UnicodeDecodeError():
            return f"{path} has bytes that the encoding of its first lines lacks. Save it as UTF-8."
        case MemoryError():
            return f"{path} does not fit in memory."
        case PermissionError():
            return f"{path}: no permission to read it."
    return f"Cannot read {path}; it may be corrupt or truncated ({error})."
