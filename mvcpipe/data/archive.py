"""Versioned HDF5 files of plain values: the format of views, weights, runs, models and checkpoints.

A value is None, a bool, a number, a string, an array, a CSR matrix, or a list or dict of values. Nothing
is pickled, so opening a file runs no code. Arrays have Fletcher-32 checksums, which detect corruption.
"""

import io
import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy import sparse

from mvcpipe.errors import InputError
from mvcpipe.files import StrPath, write_file_atomically

VERSIONS = {"views": 2, "weights": 1, "run": 1, "model": 2, "checkpoint": 1}
"""The current format version of each kind of archive."""


class _DeferredErrorFile(io.FileIO):
    """Raises a write error, such as a full disk, only on exit, as HDF5 cannot recover from one."""

    write_error: OSError | None = None

    def write(self, data: Any) -> int:
        remaining_bytes = all_bytes = memoryview(data).cast("B")
        try:
            while remaining_bytes and not self.write_error:
                remaining_bytes = remaining_bytes[super().write(remaining_bytes) :]
        except OSError as error:
            self.write_error = error
        return len(all_bytes)

    def truncate(self, size: int | None = None) -> int:
        return 0 if self.write_error else super().truncate(size)

    def __exit__(self, *exc_info: Any) -> None:
        self.close()
        if self.write_error:
            raise self.write_error


def save(path: StrPath, kind: str, content: dict[str, Any]) -> None:
    """Write `content` atomically, as an archive of `kind` (a key of `VERSIONS`)."""
    with (
        write_file_atomically(path) as temporary_path,
        _DeferredErrorFile(temporary_path, "w+") as raw_file,
        h5py.File(raw_file, "w", libver="v110") as file,
    ):
        file.attrs.update(format=f"mvcpipe {kind}", format_version=VERSIONS[kind])
        for key, value in content.items():
            _write_value(file, key, value)


def load(path: StrPath, kind: str, keys: Collection[str] | None = None) -> dict[str, Any]:
    """Read all entries of an archive of `kind`, or only those in `keys`."""
    if not Path(path).is_file():
        raise InputError(f"{path}: no such file.")
    try:
        with h5py.File(path, "r", locking=False) as file:
            if file.attrs.get("format") != f"mvcpipe {kind}":
                raise InputError(f"{path} is not an mvcpipe {kind} file.")
            if (version := file.attrs["format_version"]) > VERSIONS[kind]:
                raise InputError(f"{path} has format version {version}. Upgrade mvcpipe to open it.")
            return {key: _read_value(file, key) for key in file if keys is None or key in keys}
    except InputError:
        raise
    except (OSError, KeyError, RuntimeError, ValueError) as error:
        raise InputError(f"{path} is damaged ({error}). Delete the file and regenerate it.") from error


def _write_value(parent: h5py.Group, key: str, value: Any) -> None:
    """Write an array as a dataset, a value without arrays as JSON, and any other value as a group."""
    if isinstance(value, np.ndarray):
        parent.create_dataset(key, data=value, fletcher32=bool(value.ndim and value.size))
        return
    if not _contains_arrays(value):
        json_bytes = json.dumps(value, default=np.generic.item).encode()
        _write_value(parent, key, np.frombuffer(json_bytes, np.uint8))
        parent[key].attrs["type"] = "json"
        return
    group = parent.create_group(key)
    if sparse.issparse(value):
        group.attrs["type"] = "csr"
        children = {name: np.asarray(getattr(value, name)) for name in ("data", "indices", "indptr", "shape")}
    elif isinstance(value, dict):
        group.attrs["type"], children = "dict", value
    else:
        group.attrs["type"], children = "list", {str(index): item for index, item in enumerate(value)}
    for name, child in children.items():
        _write_value(group, name, child)


def _contains_arrays(value: Any) -> bool:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return any(not isinstance(item, str) and _contains_arrays(item) for item in value)
    return isinstance(value, np.ndarray) or sparse.issparse(value)


def _read_value(parent: h5py.Group, key: str) -> Any:
    """Invert `_write_value`. Links and external storage are rejected, as they can read other files."""
    if not isinstance(parent.get(key, getlink=True), h5py.HardLink):
        raise ValueError(f"{key} is a link")
    node = parent[key]
    value_type = node.attrs.get("type")
    if isinstance(node, h5py.Dataset):
        if node.external or node.is_virtual:
            raise ValueError(f"{key} is stored in another file")
        return json.loads(node[()].tobytes()) if value_type == "json" else node[...]
    children = {name: _read_value(node, name) for name in node}
    if value_type == "csr":
        csr_arrays = children["data"], children["indices"], children["indptr"]
        matrix = sparse.csr_array(csr_arrays, tuple(children["shape"]))
        matrix.check_format()
        return matrix
    return [children[str(index)] for index in range(len(children))] if value_type == "list" else children
