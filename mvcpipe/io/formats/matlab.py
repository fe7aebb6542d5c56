"""MATLAB files: version 5 through SciPy, version 7.3 as HDF5."""

from contextlib import suppress
from dataclasses import replace
from itertools import batched
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy import sparse

from mvcpipe.data.strings import format_value
from mvcpipe.io.formats.hdf5 import open_hdf5
from mvcpipe.io.formats.request import ParseRequest
from mvcpipe.io.formats.variables import UnsupportedObject, parse_variables
from mvcpipe.io.limits import check_value_count
from mvcpipe.io.table import Table

_IMAGE_ORIENTATION_PRIOR = 2  # MATLAB stacks images along the last axis


def parse_matlab(path: Path, request: ParseRequest) -> list[Table]:
    from scipy import io

    if h5py.is_hdf5(path):
        with open_hdf5(path) as file:
            variables = {key: _read_hdf5_node(file[key]) for key in file if not key.startswith("#")}
    else:
        with suppress(
            TypeError
        ):  # whosmat cannot list an object, such as a string, although loadmat reads it
            for key, shape, matlab_class in io.whosmat(path):
                if matlab_class not in ("sparse", "logical"):
                    check_value_count(f"{path}:{key}", shape)
        content = io.loadmat(path, spmatrix=False)
        variables = {
            key: _convert_v5_value(value) for key, value in content.items() if not key.startswith("__")
        }
    return [
        replace(table, orientation_prior=0 if table.is_matrix else _IMAGE_ORIENTATION_PRIOR)
        for table in parse_variables(variables, str(path), request)
    ]


def _convert_v5_value(value: Any) -> Any:
    """Convert a struct to a dict, a cell array to a list, and a character array to strings."""
    if not isinstance(value, np.ndarray):
        return value
    if "_Class" in (value.dtype.names or ()):
        return UnsupportedObject(str(value["_Class"].item()), "MATLAB")
    if value.dtype.names:
        return (
            {key: _convert_v5_value(value[key].item()) for key in value.dtype.names}
            if value.size == 1
            else None
        )
    if value.dtype == object:
        return [_convert_v5_value(item) for item in value.ravel("F")]
    if value.dtype.kind == "U":
        return value.item() if value.size == 1 else np.char.rstrip(value)
    return value


def _read_hdf5_node(node: Any) -> Any:
    """MATLAB writes in column-major order, so the axes of each HDF5 array are reversed."""
    if isinstance(node, h5py.Group):
        if "MATLAB_sparse" not in node.attrs:
            return {key: _read_hdf5_node(node[key]) for key in node}
        shape = (int(node.attrs["MATLAB_sparse"]), len(node["jc"]) - 1)
        if "data" not in node:
            return sparse.csc_array(shape)
        indices, indptr = (node[key][()].astype(np.int64) for key in ("ir", "jc"))
        return sparse.csc_array((node["data"][()], indices, indptr), shape)
    if node.attrs.get("MATLAB_class") == b"categorical":
        return _read_categorical(node)
    if node.attrs.get("MATLAB_object_decode"):
        return UnsupportedObject(format_value(node.attrs.get("MATLAB_class", "object")), "MATLAB")
    if node.attrs.get("MATLAB_empty"):
        return None
    if h5py.check_ref_dtype(node.dtype):
        return [_read_hdf5_node(node.file[reference]) for reference in node[()].ravel()]
    if node.attrs.get("MATLAB_class") == b"char":
        lines = ["".join(map(chr, code_points)).rstrip() for code_points in node[()].T]
        return lines[0] if len(lines) == 1 else lines
    return node[()].T


def _read_categorical(node: h5py.Dataset) -> np.ndarray:
    """`node` contains only an object ID. The object's `codes` index the categories from 1; 0 is undefined."""
    properties = _read_object_properties(node.file, int(node[()].ravel()[-2]))
    categories = np.array([None, *_read_hdf5_node(properties["categoryNames"])], object)
    return categories[_read_hdf5_node(properties["codes"]).astype(int)]


def _read_object_properties(file: h5py.File, object_id: int) -> dict[str, Any]:
    """The properties are nodes of the MCOS subsystem, whose first node is the metadata that indexes them."""
    nodes = [file[reference] for reference in file["#subsystem#/MCOS"][()].ravel()]
    metadata = nodes[0][()].tobytes()
    offsets = np.frombuffer(metadata, "<u4", 8, offset=8)
    property_names = metadata[40 : offsets[0]].decode().split("\0")
    object_records = np.frombuffer(metadata[offsets[2] : offsets[3]], "<u4").reshape(-1, 6)
    property_lists = np.frombuffer(metadata[offsets[3] : offsets[4]], "<u4").tolist()
    # Each list is a count and that many (name, type, value), padded to 8 bytes. The first list is empty.
    start = 0
    for _ in range(object_records[object_id, 4]):
        start += (2 + 3 * property_lists[start]) // 2 * 2
    entries = batched(property_lists[start + 1 : start + 1 + 3 * property_lists[start]], 3, strict=True)
    return {
        property_names[name_index - 1]: nodes[value_index + 2]
        for name_index, value_type, value_index in entries
        if value_type == 1
    }
