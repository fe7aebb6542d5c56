"""NumPy's .npy and .npz files, and SciPy's sparse .npz. Pickled objects are rejected."""

from pathlib import Path
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy
from scipy import sparse

from mvcpipe.io.formats.request import ParseRequest
from mvcpipe.io.formats.variables import parse_variables
from mvcpipe.io.inference import names
from mvcpipe.io.limits import check_value_count
from mvcpipe.io.table import Column, Table


def parse_npy(path: Path, request: ParseRequest) -> list[Table]:
    check_value_count(str(path), npy.open_memmap(path, "r").shape)
    x = np.load(path, allow_pickle=False)
    is_label = names.is_label(request.name) or request.name.lower() == "y"
    if x.ndim == 1 and (is_label or x.dtype.kind in "SU"):
        return [Table.from_columns(str(path), [Column(request.name, x, is_label=is_label)])]
    return [Table.from_array(request.name, str(path), x[:, None] if x.ndim == 1 else x)]


def parse_npz(path: Path, request: ParseRequest) -> list[Table]:
    with ZipFile(path) as zip_file:
        for member in zip_file.namelist():
            with zip_file.open(member) as file:
                is_version_1 = npy.read_magic(file) == (1, 0)
                read_header = npy.read_array_header_1_0 if is_version_1 else npy.read_array_header_2_0
                check_value_count(f"{path}:{member}", read_header(file)[0])
    with np.load(path, allow_pickle=False) as arrays:
        if {"format", "shape", "data"} <= set(arrays.files):
            return [Table.from_array(request.name, str(path), sparse.load_npz(path))]
        return parse_variables(dict(arrays), str(path), request)
