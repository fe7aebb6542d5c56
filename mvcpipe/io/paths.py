"""Splits an input such as `cells.h5ad:counts` into a path and a selector. It imports nothing heavy."""

import os
from pathlib import Path

from mvcpipe.files import StrPath


def split_selector(input_path: StrPath) -> tuple[Path, str | None]:
    """Return the path, and the selector after its last colon. An `input_path` that exists is not split."""
    file_name, _, selector = os.fspath(input_path).rpartition(":")
    if selector and file_name and not Path(input_path).exists() and Path(file_name).exists():
        return Path(file_name), selector
    return Path(input_path), None


def is_among_paths(input_path: StrPath, other_paths: list[StrPath]) -> bool:
    """True if one of `other_paths` has the same file and selector as `input_path`."""
    path, selector = split_selector(input_path)
    return any(
        other_path.exists() and path.samefile(other_path) and selector == other_selector
        for other_path, other_selector in map(split_selector, other_paths)
    )
