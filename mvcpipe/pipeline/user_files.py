"""Finds the user's data files that a job reads, and computes their signatures for its stamp."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from mvcpipe.errors import InputError
from mvcpipe.io.paths import split_selector
from mvcpipe.io.sample_sheet import read_sample_sheet
from mvcpipe.pipeline.fingerprint import compute_digest

MAX_HASHED_BYTES = 32 * 2**20
"""Every workflow invocation computes the signatures, so hashing larger files would slow down dry runs."""


def compute_file_signature(path: Path) -> str:
    """Return the content hash of a small file, or the size and modification time of a large one."""
    stat = path.stat()
    if stat.st_size < MAX_HASHED_BYTES:
        return compute_digest(path.read_bytes())
    return f"{stat.st_size}@{stat.st_mtime_ns}"


def list_user_files(
    entry: dict[str, Any], entry_name: str, download_paths: Collection[str] = ()
) -> list[Path]:
    """Return the data, annotation and label files of an entry and of its sheet, except `download_paths`.

    `labels` need not exist as a file, as it may name a column.
    """
    annotations = entry.get("annotations") or []
    input_names = [*entry["files"], *([annotations] if isinstance(annotations, str) else annotations)]
    if sheet_path := entry.get("sample_sheet"):
        input_names += [sheet_path, *read_sample_sheet(sheet_path).paths]
    for name in input_names:
        if name not in download_paths and not _expand_input(name):
            raise InputError(f"{entry_name} needs the file {name}, which does not exist.")
    if (labels := entry.get("labels")) and not Path(labels).is_dir():
        input_names.append(labels)
    return [path for name in input_names if name not in download_paths for path in _expand_input(name)]


def _expand_input(input_name: str) -> list[Path]:
    """`input_name` may be a directory, or end in a selector, as in `cells.h5ad:counts`."""
    input_path = split_selector(input_name)[0]
    candidates = sorted(input_path.rglob("*")) if input_path.is_dir() else [input_path]
    if ".mtx" in input_path.name.lower():
        from mvcpipe.io.formats.matrix_market import find_sidecar_files  # imports pandas

        candidates += find_sidecar_files(input_path)
    return [path for path in candidates if path.is_file()]
