"""AnnData and MuData in a Zarr directory."""

from pathlib import Path

from mvcpipe.errors import InputError
from mvcpipe.io.formats.request import ParseRequest
from mvcpipe.io.formats.single_cell import parse_anndata_group
from mvcpipe.io.limits import check_value_count
from mvcpipe.io.table import Table


def is_zarr_store(directory: Path) -> bool:
    return any((directory / name).is_file() for name in ("zarr.json", ".zgroup"))


def parse_zarr_store(path: Path, request: ParseRequest) -> list[Table]:
    import zarr

    # Consolidated metadata is a cache, which may be stale.
    root = zarr.open(path.resolve(), mode="r", use_consolidated=False)
    if not isinstance(root, zarr.Group) or not ("obs" in root or "mod" in root):
        raise InputError(f"{path} is a Zarr store, but not AnnData or MuData. Name such a group inside it.")
    for key, node in root.members(max_depth=None, use_consolidated_for_children=False):
        if isinstance(node, zarr.Array):
            check_value_count(f"{path}:{key}", node.shape)
            metadata = node.metadata.to_dict()
            if "pickle" in str([metadata.get(name) for name in ("codecs", "filters", "compressor")]).lower():
                raise InputError(f"{path}:{key} is pickled, and reading it could run code. Save it as .h5ad.")
    return parse_anndata_group(root, str(path), request)
