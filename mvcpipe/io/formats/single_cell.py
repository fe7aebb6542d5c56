"""AnnData and MuData, as files or objects. Each modality gives a view, and `obs` gives annotations."""

import re
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import pandas as pd

from mvcpipe.data.modality import GRAPH
from mvcpipe.data.strings import format_value, format_values
from mvcpipe.errors import InputError
from mvcpipe.io.formats.cell_ranger import find_hashtags, select_feature_type
from mvcpipe.io.formats.hdf5 import open_hdf5
from mvcpipe.io.formats.request import ParseRequest
from mvcpipe.io.inference import names
from mvcpipe.io.messages import quote_names
from mvcpipe.io.table import Column, Table

type KeyPath = tuple[str, ...]
"""The keys of a matrix in an AnnData group, such as ("layers", "counts")."""

_TAG_MODALITY_PATTERN = re.compile(
    r"hto|cmo|gdo|hash(tags?|ing)?|multiplexing capture|crispr.*|guides?|s?g ?rna"
)


def parse_anndata_file(path: Path, request: ParseRequest) -> list[Table]:
    from anndata import read_h5ad

    with open_hdf5(path) as file:
        if not isinstance(file.get("obs"), h5py.Dataset):
            return parse_anndata_group(file, str(path), request)
    # anndata 0.6 stored `obs` as a record array, which only the reader of whole files converts.
    with warnings.catch_warnings(action="ignore"):
        group = _convert_to_group(read_h5ad(path))
    if request.purpose != "views":
        return [_parse_obs(group["obs"], str(path))]
    return _parse_modality(group, _load_into_memory, request.name, str(path), request.selector)


def parse_anndata_group(root: Any, source: str, request: ParseRequest) -> list[Table]:
    """Parse the HDF5 or Zarr group of an AnnData or MuData object."""
    from anndata.io import read_elem

    # anndata warns about the encodings of its earlier versions.
    with warnings.catch_warnings(action="ignore", category=PendingDeprecationWarning):
        if request.purpose != "views":
            return [_parse_obs(read_elem(root["obs"]), source)]
        if "mod" not in root:
            return _parse_modality(root, read_elem, request.name, source, request.selector)
        keys = root["mod"].attrs.get("mod-order", sorted(root["mod"], key=names.get_natural_sort_key))
        groups = {key: root["mod"][key] for key in keys}
        tables = [_parse_obs(read_elem(root["obs"]), source)] if "obs" in root else []
        selectors = _select_modalities(groups, request.selector, source)
        return _exclude_tag_modalities(tables + _parse_modalities(groups, selectors, read_elem, f"{source}:"))


def parse_anndata_object(data: Any, name: str) -> list[Table]:
    """Return the tables of an AnnData or MuData object. Its matrices are not copied."""
    if not hasattr(data, "mod"):
        return _parse_modality(_convert_to_group(data), _load_into_memory, name, name, None)
    groups = {key: _convert_to_group(adata) for key, adata in data.mod.items()}
    return [
        _parse_obs(data.obs, name),
        *_parse_modalities(groups, dict.fromkeys(groups), _load_into_memory, ""),
    ]


def _convert_to_group(adata: Any) -> dict[str, Any]:
    """Return the elements of an AnnData object under the keys that they have in a file."""
    group = {slot: getattr(adata, slot) for slot in ("X", "obs", "var", "obsm", "obsp")}
    group["layers"] = {name: x for name, x in adata.layers.items() if name}
    return group if adata.raw is None else group | {"raw": {"X": adata.raw.X, "var": adata.raw.var}}


def _parse_modalities(
    groups: dict[str, Any], selectors: dict[str, str | None], load_element: Callable[[Any], Any], prefix: str
) -> list[Table]:
    """A modality without a matrix, such as scirpy's receptors, gives only annotations."""
    view_keys = [key for key, selector in selectors.items() if selector or _has_features(groups[key])]
    tables = []
    for key, selector in selectors.items():
        if key in view_keys or not view_keys:
            tables += _parse_modality(groups[key], load_element, key, prefix + key, selector)
        else:
            obs_table = _parse_obs(load_element(groups[key]["obs"]), prefix + key)
            tables.append(obs_table.with_note("not a view, since it has no matrix"))
    return tables


def _exclude_tag_modalities(tables: list[Table]) -> list[Table]:
    """Hashtags and guides beside other modalities are views only for a model that was fitted on them."""
    views = [table for table in tables if table.is_view]
    tag_views = [view for view in views if _TAG_MODALITY_PATTERN.fullmatch(names.normalize_name(view.name))]
    if not 0 < len(tag_views) < len(views):
        return tables
    first_view = next(view for view in views if view not in tag_views)
    notes = [
        f"Not a view, since it tags the cells. To use it, add {view.source} as an input."
        for view in tag_views
    ]
    replacements = {view: replace(view, is_auxiliary=True) for view in tag_views}
    replacements[first_view] = replace(first_view, notes=[*first_view.notes, *notes])
    return [replacements.get(table, table) for table in tables]


def _has_features(group: Mapping[str, Any]) -> bool:
    x = group.get("X")
    shape = getattr(x, "attrs", {}).get("shape", getattr(x, "shape", ()))
    return bool(len(group.get("layers", ()))) or ("X" in _list_matrices(group) and 0 not in shape)


def _load_into_memory(element: Any) -> Any:
    """Read the matrix of a backed object from its file."""
    return element if hasattr(element, "ndim") and hasattr(element, "T") else element[:]


def _select_modalities(groups: dict[str, Any], selector: str | None, path: str) -> dict[str, str | None]:
    """Return a selector per modality. 'rna' and 'rna/counts' select one; 'counts' any that has it."""
    modality_key, _, matrix_key = (selector or "").partition("/")
    if modality_key in groups:
        return {modality_key: matrix_key or None}
    selectors = {
        key: selector if selector in _list_matrices(group) else None for key, group in groups.items()
    }
    if selector and not any(selectors.values()):
        valid_selectors = [
            f"{key}/{name}"
            for key, group in groups.items()
            for name in _list_matrices(group)
            if "/" not in name
        ]
        raise InputError(
            f"{path} has no modality or matrix {selector!r}. It has {quote_names(valid_selectors, 12)}."
        )
    return selectors


def _list_matrices(group: Mapping[str, Any]) -> dict[str, KeyPath]:
    """Return the key path of each matrix, by both its short and its full selector."""
    key_paths: dict[str, KeyPath] = {}
    if (x := group.get("X")) is not None and getattr(x, "attrs", {}).get("encoding-type") != "null":
        key_paths["X"] = ("X",)
    if "X" in getattr(group.get("raw"), "keys", tuple)():
        key_paths["raw"] = ("raw", "X")
    for slot in ("layers", "obsm", "obsp"):
        for key in group.get(slot, ()):
            key_paths[f"{slot}/{key}"] = (slot, key)
            key_paths.setdefault(key, (slot, key))
    return key_paths


def _resolve_selector(group: Mapping[str, Any], source: str, selector: str | None) -> KeyPath:
    """The default is X, or else the layer 'counts', or else the only layer."""
    key_paths, layers = _list_matrices(group), list(group.get("layers", ()))
    default_selectors = ["X", "layers/counts", *(f"layers/{key}" for key in layers if len(layers) == 1)]
    for candidate in [selector] if selector else default_selectors:
        if candidate in key_paths:
            return key_paths[candidate]
    hint = ""
    if short_selectors := [key for key in key_paths if "/" not in key]:
        example = source + ("/" if ":" in source[2:] else ":") + short_selectors[0]
        hint = f" Select one of {quote_names(short_selectors, 12)}, as in {example}."
    raise InputError(f"{source} has no matrix {selector or 'X'!r}.{hint}")


def _parse_modality(
    group: Mapping[str, Any], load_element: Callable[[Any], Any], name: str, source: str, selector: str | None
) -> list[Table]:
    if selector and selector not in (matrices := _list_matrices(group)) and "X" in matrices:
        view, obs_table = _parse_modality(group, load_element, name, source, None)
        if selected_view := select_feature_type(view, selector):
            return [selected_view, obs_table]
    slot, *subkeys = key_path = _resolve_selector(group, source, selector)
    x = load_element(group[slot][subkeys[0]] if subkeys else group[slot])
    obs = load_element(group["obs"])
    feature_names, feature_types, hashtag_mask = getattr(x, "columns", None), [], None
    if slot in ("obsm", "obsp"):
        name = subkeys[0]
        feature_names = obs.index if slot == "obsp" else feature_names
    elif "var" in (var_parent := group["raw"] if slot == "raw" else group):
        var = load_element(var_parent["var"])
        feature_names = var.index
        feature_types = format_values(var.get("feature_types", var.get("feature_type", [])))
        hashtag_mask = find_hashtags(format_values(var.index), feature_types)
        if hashtag_mask is not None and "hashtag" in var:  # scanpy copies Cell Ranger's flag
            hashtag_mask |= var["hashtag"].astype(str).eq("True").to_numpy()
    x = x.to_numpy() if isinstance(x, pd.DataFrame) else x
    has_assay_types = any(map(names.get_assay, set(feature_types)))  # the column may contain gene biotypes
    view = replace(
        Table.from_array(name, source, x, obs.index, feature_names),
        has_samples_in_rows=True,
        assay=names.get_assay(name),
        kind=GRAPH.name if slot == "obsp" else None,
        feature_types=feature_types if has_assay_types else None,
        hashtag_mask=hashtag_mask if has_assay_types else None,
        index_name=format_value(obs.index.name),
    )
    return [view if slot == "X" else view.with_note(f"read {'/'.join(key_path)}"), _parse_obs(obs, source)]


def _parse_obs(obs: pd.DataFrame, source: str) -> Table:
    columns = [Column(str(key), obs[key].to_numpy(), is_label=names.is_label(str(key))) for key in obs]
    return Table.from_columns(source, columns, format_values(obs.index) if columns else None)
