"""Stores the results in the `obs` and `obsm` of an AnnData or MuData object or file."""

import re
import shutil
import warnings
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd

from mvcpipe.analysis.base_result import AnalysisResult
from mvcpipe.data.arrays import flatten_features
from mvcpipe.data.dataset import Dataset
from mvcpipe.data.strings import format_values
from mvcpipe.errors import InputError, format_missing_extra
from mvcpipe.files import StrPath
from mvcpipe.io.convert import convert_to_views
from mvcpipe.io.paths import split_selector

DEFAULT_KEY = "mvcpipe"
WRITE_BACK_FILES = ("clustered.h5ad", "clustered.h5mu")

_RESERVED_NAMES = ("", ".", "..", "_index", "__categories")  # by HDF5 and by anndata


def check_write_back(output_directory: StrPath | None) -> None:
    if output_directory is None:
        raise InputError(
            "write_back requires an output directory: pass out. To add results to an object, use annotate."
        )
    if not (find_spec("anndata") and find_spec("mudata")):
        raise InputError(format_missing_extra("--write-back requires anndata and mudata", "singlecell"))


def get_write_back_name(view_paths: list[str], dataset: Dataset) -> str:
    if source_path := _find_source_container(view_paths):
        return f"clustered{source_path.suffix.lower()}"
    return "clustered.h5ad" if len(dataset.views) == 1 else "clustered.h5mu"


def add_results(result: AnalysisResult, container: Any, key: str) -> None:
    """Modify an AnnData or MuData object in place."""
    indexer = _match_obs(result.data, container.obs)
    if indexer is None:
        raise InputError("The object's obs_names do not match the IDs of the clustered samples.")
    stale_columns = _find_stale_columns(container.obs, key)
    container.obs = container.obs.drop(columns=stale_columns).assign(**_build_columns(result, indexer, key))
    container.obsm.update(_build_obsm(result, container.obsm, indexer, key))
    for name in _find_stale_colour_keys(container.uns, key):
        del container.uns[name]


def write_container(result: AnalysisResult, path: Path) -> None:
    """Copy a single .h5ad or .h5mu input, which preserves its other content, or else build a new object."""
    from anndata import settings

    source_path = _find_source_container(result.settings["files"])
    with warnings.catch_warnings(action="ignore"):  # anndata and mudata warn of old encodings and duplicates
        if source_path and _try_copy_with_results(result, source_path, path):
            return
        container = _build_container(result, path.suffix)
        add_results(result, container, DEFAULT_KEY)
        # anndata 0.10 cannot read nullable strings.
        with settings.override(allow_write_nullable_strings=False):
            container.write(path)


def _find_source_container(view_paths: list[str]) -> Path | None:
    """Return the .h5ad or .h5mu file that holds all views, if there is one."""
    path, *other_paths = {split_selector(view_path)[0] for view_path in view_paths} or {Path()}
    return path if not other_paths and path.suffix.lower() in (".h5ad", ".h5mu") else None


def _try_copy_with_results(result: AnalysisResult, source_path: Path, output_path: Path) -> bool:
    """Copy without loading the matrices. Return False if the file's `obs` lacks the clustered samples."""
    from anndata.io import read_elem, write_elem

    with h5py.File(source_path, "r", locking=False) as file:
        obs = read_elem(file["obs"]) if "obs" in file else None
    if not isinstance(obs, pd.DataFrame) or (indexer := _match_obs(result.data, obs)) is None:
        return False
    shutil.copyfile(source_path, output_path)
    with h5py.File(output_path, "r+", locking=False) as file:
        columns = _build_columns(result, indexer, DEFAULT_KEY)
        _replace_columns(file["obs"], _find_stale_columns(obs, DEFAULT_KEY), columns)
        if "obsm" not in file:
            write_elem(file, "obsm", {})
        for name, array in _build_obsm(result, file["obsm"], indexer, DEFAULT_KEY).items():
            write_elem(file["obsm"], name, array)
        for name in _find_stale_colour_keys(file.get("uns", ()), DEFAULT_KEY):
            del file["uns"][name]
    return True


def _replace_columns(obs_group: h5py.Group, stale_columns: list[str], columns: dict[str, Any]) -> None:
    """Leave the other columns as they are stored, so that the anndata that wrote the input reads the copy."""
    from anndata.io import write_elem

    kept_names = [name for name in obs_group.attrs["column-order"] if name not in stale_columns]
    for name in {*stale_columns, *columns} & set(obs_group):
        del obs_group[name]
    for name, values in columns.items():
        if isinstance(values, pd.Categorical) and obs_group.attrs.get("encoding-version") == "0.1.0":
            # anndata 0.7 stored the codes, with a reference to the categories.
            categories_key = f"__categories/{name}"
            write_elem(obs_group.require_group("__categories"), name, values.categories.to_numpy(object))
            obs_group[categories_key].attrs["ordered"] = False
            obs_group.create_dataset(name, data=values.codes).attrs["categories"] = obs_group[
                categories_key
            ].ref
        else:
            write_elem(obs_group, name, values)
    obs_group.attrs["column-order"] = list(dict.fromkeys([*kept_names, *columns]))


def _build_container(result: AnalysisResult, suffix: str) -> Any:
    from anndata import AnnData
    from mudata import MuData

    dataset, sample_ids = result.data, _get_sample_ids(result.data)
    if dataset.annotations is None:
        obs = pd.DataFrame(index=sample_ids)
    else:
        obs = _convert_to_hdf5_types(dataset.annotations).set_axis(sample_ids)
    observed_masks = convert_to_views(dataset, result.model.view_schemas).present.T
    adata_by_name = {}
    for name, x, feature_names, observed_mask in zip(
        _sanitize_hdf5_names(dataset.names), dataset.views, dataset.features, observed_masks, strict=True
    ):
        matrix = flatten_features(x if observed_mask.all() else x[observed_mask])
        var_names = feature_names or [f"{name}_{i + 1}" for i in range(matrix.shape[1])]
        adata = AnnData(matrix, pd.DataFrame(index=sample_ids[observed_mask]), pd.DataFrame(index=var_names))
        adata_by_name[name] = adata
    if suffix == ".h5ad" and len(adata_by_name) == 1:
        adata.obs = obs
        return adata
    mdata = MuData(adata_by_name)
    mdata.obs = obs if mdata.obs_names.equals(sample_ids) else obs.loc[mdata.obs_names]
    return mdata


def _convert_to_hdf5_types(table: pd.DataFrame) -> pd.DataFrame:
    """Convert non-numeric columns to string categories, as HDF5 stores neither dates nor mixed objects."""
    object_columns = table.select_dtypes(exclude=["number", "bool"], include=None).columns
    return (
        table.astype(dict.fromkeys(object_columns, str))
        .astype(dict.fromkeys(object_columns, "category"))
        .set_axis(_sanitize_hdf5_names(table.columns), axis="columns")
    )


def _sanitize_hdf5_names(names: Iterable[object]) -> list[str]:
    """Replace HDF5's path separator, and append underscores to a name that is reserved or repeats."""
    sanitized_names: list[str] = []
    for original_name in names:
        name = str(original_name).replace("/", "_")
        while name in _RESERVED_NAMES or name in sanitized_names:
            name += "_"
        sanitized_names.append(name)
    return sanitized_names


def _get_sample_ids(dataset: Dataset) -> pd.Index:
    return pd.Index(dataset.samples or [str(row + 1) for row in range(len(dataset))])


def _match_obs(dataset: Dataset, obs: pd.DataFrame) -> np.ndarray | None:
    """Match the samples to `obs_names`, or else to the column that `--id` made their IDs."""
    if (indexer := _build_indexer(dataset, obs.index)) is not None or not dataset.samples:
        return indexer
    id_columns = (pd.Index(format_values(column)) for _, column in obs.items() if column.is_unique)
    indexers = (_build_indexer(dataset, ids) for ids in id_columns)
    return next((indexer for indexer in indexers if indexer is not None), None)


def _build_indexer(dataset: Dataset, obs_names: pd.Index) -> np.ndarray | None:
    """Map each of `obs_names` to its row in `dataset`, or -1. Return None unless they cover all samples."""
    sample_ids = _get_sample_ids(dataset)
    if sample_ids.tolist() == obs_names.tolist():
        return np.arange(len(sample_ids))
    if sample_ids.is_unique and sample_ids.isin(obs_names).all():
        return sample_ids.get_indexer(obs_names)
    return None


def _build_columns(result: AnalysisResult, indexer: np.ndarray, key: str) -> dict[str, Any]:
    def build_categorical(k: int) -> pd.Categorical:
        labels = np.where(indexer < 0, -1, result.levels[k][indexer])
        return pd.Categorical.from_codes(labels, pd.Index(map(str, range(k)), dtype=object))

    columns = {
        key: build_categorical(result.model.k),
        f"{key}_confidence": _take_or_nan(result.confidence, indexer),
    }
    if len(result.levels) > 1:
        columns |= {f"{key}_k{k}": build_categorical(k) for k in result.levels}
    return columns


def _find_stale_columns(obs: pd.DataFrame, key: str) -> list[str]:
    return [name for name in obs if re.fullmatch(rf"{re.escape(key)}_k\d+", str(name))]


def _build_obsm(result: AnalysisResult, obsm: Any, indexer: np.ndarray, key: str) -> dict[str, np.ndarray]:
    """Also set `X_tsne` or `X_umap`, which scanpy and muon plot, unless `obsm` has a user-supplied one."""
    map_key, scanpy_key = f"X_{key}_map", f"X_{result.settings['map']}"
    arrays = {
        f"X_{key}": _take_or_nan(result.model.embedding_, indexer),
        map_key: _take_or_nan(result.map, indexer),
    }
    if scanpy_key not in obsm or (
        map_key in obsm and np.array_equal(obsm[scanpy_key], obsm[map_key], equal_nan=True)
    ):
        arrays[scanpy_key] = arrays[map_key].copy()
    return arrays


def _find_stale_colour_keys(uns: Any, key: str) -> list[str]:
    return [name for name in uns if re.fullmatch(rf"{re.escape(key)}(_k\d+)?_colors", name)]


def _take_or_nan(values: np.ndarray, indexer: np.ndarray) -> np.ndarray:
    reindexed = values[indexer]
    reindexed[indexer < 0] = np.nan
    return reindexed
