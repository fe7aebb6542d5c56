"""Plain HDF5 files, and the workflow's view store."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy import sparse

from mvcpipe.data import archive, store
from mvcpipe.errors import InputError
from mvcpipe.io.formats.cell_ranger import apply_selector, parse_hdf5_group
from mvcpipe.io.formats.request import ParseRequest
from mvcpipe.io.formats.variables import parse_variables
from mvcpipe.io.limits import check_value_count
from mvcpipe.io.table import Column, Table


def open_hdf5(path: Path) -> h5py.File:
    """Open a file, and check that each array is within the size limit and stored in the file itself."""
    file = h5py.File(path, "r", locking=False)
    try:
        links: list[tuple[str, Any]] = []
        file.visititems_links(lambda key, link: links.append((key, link)))
        for key, link in links:
            node = file[key] if isinstance(link, h5py.HardLink) else None
            has_external_storage = isinstance(node, h5py.Dataset) and (node.external or node.is_virtual)
            if isinstance(link, h5py.ExternalLink) or has_external_storage:
                raise InputError(f"{path}:{key} is stored in another file. Copy it into this one.")
            if isinstance(node, h5py.Dataset):
                check_value_count(f"{path}:{key}", node.shape or ())
    except BaseException:
        file.close()
        raise
    return file


def parse_hdf5(path: Path, request: ParseRequest) -> list[Table]:
    with open_hdf5(path) as file:
        if file.attrs.get("format") == "mvcpipe views":
            return _parse_view_store(path)
        variables = _read_variables(file, "", str(path))
    has_barcode_matrix = any(isinstance(value, Table) for value in variables.values())
    is_variable_selector = any(f"/{request.selector}/" in f"/{key}/" for key in variables)
    matrix_selector = request.selector if has_barcode_matrix and not is_variable_selector else None
    tables = parse_variables(
        variables, str(path), replace(request, selector=None) if matrix_selector else request
    )
    return [apply_selector(table, matrix_selector, path) if table.assay else table for table in tables]


def _read_variables(group: h5py.Group, prefix: str, source: str) -> dict[str, Any]:
    variables: dict[str, Any] = {}
    for key in group:
        if not isinstance(group.get(key, getlink=True), h5py.HardLink):
            continue
        node, name = group[key], prefix + key
        if isinstance(node, h5py.Dataset):
            variables[name] = np.asarray((node.asstr() if h5py.check_string_dtype(node.dtype) else node)[()])
        elif not {"data", "indices", "indptr"} <= set(node):
            variables |= _read_variables(node, f"{name}/", source)
        elif "barcodes" in node:
            variables[name] = parse_hdf5_group(node, _read_sparse_matrix(node), name, source)
        else:
            variables[name] = _read_sparse_matrix(node)
    return variables


def _read_sparse_matrix(group: h5py.Group) -> Any:
    shape = tuple(group["shape"][()] if "shape" in group else group.attrs["shape"])
    data, indices, indptr = (group[key][()] for key in ("data", "indices", "indptr"))
    is_csc = len(indptr) != shape[0] + 1 or "csc" in str(dict(group.attrs))
    is_csc |= "barcodes" in group and len(indptr) == shape[1] + 1
    return (sparse.csc_array if is_csc else sparse.csr_array)((data, indices, indptr), shape)


def _parse_view_store(path: Path) -> list[Table]:
    data, _ = store.load_views(path)
    ids = archive.load(path, "views", ["samples"])["samples"]
    views = [
        Table(name, f"{path}:{name}", x, ids, column_names, has_samples_in_rows=True, kind=kind)
        for name, x, column_names, kind in zip(data.names, data.views, data.features, data.kinds, strict=True)
    ]
    columns = []
    if (labels := store.load_labels(path)[0]) is not None:
        columns.append(Column("labels", np.where(labels < 0, np.nan, labels), is_label=True))
    if (annotations := store.load_annotations(path)) is not None:
        columns += [Column(name, annotations[name].to_numpy()) for name in annotations if name != "labels"]
    return [*views, Table.from_columns(str(path), columns, ids)]
