"""Parquet files, and directories that contain the partitions of one table."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pandas as pd

from mvcpipe.errors import InputError
from mvcpipe.io.formats.data_frame import has_default_index, parse_stored_frame
from mvcpipe.io.formats.request import ParseRequest
from mvcpipe.io.inference import names
from mvcpipe.io.limits import check_axis_lengths, check_value_count
from mvcpipe.io.table import Table

SUFFIXES = (".parquet", ".pq")

# The names that Spark, Dask, DuckDB, Arrow and Hugging Face give to partitions.
_PARTITION_NAME_PATTERN = re.compile(r"(part|data|chunk|shard|batch)?[-._]?\d|[0-9a-f]{32}|.*\d-of-\d")
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def list_partitions(directory: Path) -> list[Path]:
    """Return the files of a partitioned table in natural order, or [] if `directory` is not one."""
    file_paths = (path for path in directory.rglob("*") if path.suffix.lower() in SUFFIXES and path.is_file())
    relative_paths = [path.relative_to(directory) for path in file_paths]
    # Writers keep their logs and unfinished files under such names.
    relative_paths = [path for path in relative_paths if not any(part[0] in "_." for part in path.parts)]
    is_partitioned = directory.suffix.lower() in SUFFIXES or all(
        _parse_partition_keys(path) or _PARTITION_NAME_PATTERN.match(str(path)) for path in relative_paths
    )
    relative_paths.sort(key=lambda path: names.get_natural_sort_key(str(path)))
    return [directory / path for path in relative_paths] if is_partitioned else []


def parse_parquet(path: Path, request: ParseRequest) -> list[Table]:
    from pyarrow import parquet

    file_paths = list_partitions(path) if path.is_dir() else [path]
    metadata = list(map(parquet.read_metadata, file_paths))
    shape = (sum(entry.num_rows for entry in metadata), metadata[0].num_columns)
    check_value_count(str(path), shape)
    check_axis_lengths(str(path), shape)
    for file_path, entry in zip(file_paths, metadata, strict=True):
        if entry.schema.names != metadata[0].schema.names:
            raise InputError(
                f"{file_paths[0]} and {file_path} have different columns, so {path} is not one table. "
                "Name the files in it."
            )
        _check_index_is_stored(entry, file_path)
    frame = _read_partitions(path, file_paths) if path.is_dir() else pd.read_parquet(path)
    return parse_stored_frame(frame, str(path), request)


def _read_partitions(directory: Path, file_paths: list[Path]) -> pd.DataFrame:
    """The keys in the directory names are categorical columns, so that they are never features."""
    frames = []
    key_names: set[str] = set()
    for path in file_paths:
        keys = _parse_partition_keys(path.relative_to(directory))
        frames.append(pd.read_parquet(path, partitioning=None).assign(**keys))
        key_names.update(keys)
    # The slices of a default index are ranges too, but they do not identify the samples.
    has_row_numbers = any(map(has_default_index, frames))
    return pd.concat(frames, ignore_index=has_row_numbers).astype(dict.fromkeys(key_names, "category"))


def _parse_partition_keys(relative_path: Path) -> dict[str, str | None]:
    pairs = (part.split("=", 1) for part in relative_path.parent.parts if "=" in part)
    return {unquote(key): None if value == _HIVE_NULL else unquote(value) for key, value in pairs}


def _check_index_is_stored(metadata: Any, path: Path) -> None:
    """pandas stores consecutive IDs as a range, which does not say which of them a partition has."""
    pandas_metadata = metadata.schema.to_arrow_schema().pandas_metadata or {}
    for index in pandas_metadata.get("index_columns", []):
        is_named_range = isinstance(index, dict) and index["name"] is not None
        if is_named_range and len(range(index["start"], index["stop"], index["step"])) != metadata.num_rows:
            raise InputError(
                f"{path} does not store the IDs {index['name']!r} of its rows, only the range of the whole "
                "table. Write it with to_parquet(..., index=True)."
            )
