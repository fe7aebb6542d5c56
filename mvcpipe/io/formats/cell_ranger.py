"""Cell Ranger's feature-barcode matrix: its feature metadata, its selectors and its HDF5 group."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy import sparse

from mvcpipe.data.modality import PROTEIN, RNA
from mvcpipe.data.strings import format_values
from mvcpipe.errors import InputError
from mvcpipe.io.inference import names
from mvcpipe.io.messages import quote_names
from mvcpipe.io.table import HASHTAG_TYPE, Table

_UNFILTERED_SELECTOR = "raw"
_HASHTAG_NAME_PATTERN = re.compile(r"\b(hto|hash ?tag|hash|hashing|cmo)( ?[a-z]?\d+)?\b")
_MAX_EMPTY_BARCODE_TOTAL = 100  # emptyDrops' default bound on the counts of ambient RNA
_MIN_CELL_TO_EMPTY_RATIO = 15  # Cell Ranger's own cell call admits a tenfold range of totals


def parse_hdf5_group(group: h5py.Group, x: Any, name: str, source: str) -> Table:
    """Cell Ranger 3 and later store the features in a subgroup; earlier versions have `genes`."""
    keys = ("features/id", "features/name", "features/feature_type", "genes", "gene_names")
    feature_columns = [format_values(group[key][()]) for key in keys if key in group]
    barcodes = format_values(group["barcodes"][()])
    table = build_table(
        name, source, x.T if x.shape[1] == len(barcodes) else x, barcodes, *feature_columns[:3]
    )
    if "features/hashtag" in group:
        flags = format_values(group["features/hashtag"][()])
        return replace(table, hashtag_mask=np.array([flag.lower() in ("true", "1") for flag in flags]))
    return table


def build_table(
    name: str,
    source: str,
    x: Any,
    barcodes: list[str] | None,
    feature_ids: Sequence[str] = (),
    symbols: Sequence[str] = (),
    feature_types: Sequence[str] = (),
) -> Table:
    """`x` is barcodes × features. A feature's name is its symbol, with the ID appended to a duplicate."""
    if sparse.issparse(x) and x.dtype == np.int64 and abs(x.data).max(initial=0) < 2**31:
        x.data = x.data.astype(np.int32)  # all libraries of a study are in memory at once
    symbol_counts = Counter(symbols)
    feature_names = [
        symbol if symbol_counts[symbol] == 1 else f"{symbol} ({feature_id})"
        for feature_id, symbol in zip(feature_ids, symbols, strict=False)
    ]
    return replace(
        Table.from_array(name, source, x, barcodes, feature_names or list(feature_ids) or None),
        has_samples_in_rows=True,
        assay=RNA.name,
        feature_types=list(feature_types) or None,
        hashtag_mask=find_hashtags(feature_names, feature_types),
    )


def find_hashtags(feature_names: Sequence[str], feature_types: Sequence[str]) -> np.ndarray | None:
    """Return the mask of the antibodies that are named like hashtags, for files that do not flag them."""
    tag_types = {
        name for name in set(feature_types) if name == "Custom" or names.get_assay(name) == PROTEIN.name
    }
    if not tag_types:
        return None
    return np.array(
        [
            feature_type in tag_types and bool(_HASHTAG_NAME_PATTERN.search(names.normalize_name(name)))
            for name, feature_type in zip(feature_names, feature_types, strict=True)
        ]
    )


def apply_selector(table: Table, selector: str | None, path: Path) -> Table:
    """`selector` names a feature type, or is 'raw' to accept empty barcodes."""
    if selector == _UNFILTERED_SELECTOR:
        return table
    _check_barcodes_are_cells(table, path)
    if selector is None:
        return table
    if selected_table := select_feature_type(table, selector):
        return selected_table
    type_names = [names.normalize_name(name).replace(" ", "_") for name in _list_feature_types(table)]
    type_list = quote_names(list(dict.fromkeys(type_names)), 12) or "none"
    raise InputError(f"{table.source} has no feature type {selector!r}. It has {type_list}.")


def select_feature_type(table: Table, selector: str) -> Table | None:
    """Return the features whose type or assay is `selector`, or None if there are none."""
    feature_types = np.array(_list_feature_types(table), object)
    for feature_type in dict.fromkeys(feature_types):
        assay, normalized_type = names.get_assay(feature_type), names.normalize_name(feature_type)
        if names.normalize_name(selector) in (assay, normalized_type):
            name = assay or normalized_type.replace(" ", "_")
            return replace(
                table.drop_columns(np.flatnonzero(feature_types != feature_type).tolist()),
                name=name,
                source=f"{table.source}:{name}",
                assay=assay,
                feature_types=None,
                hashtag_mask=None,
            )
    return None


def _list_feature_types(table: Table) -> list[str]:
    feature_types = table.feature_types or []
    if table.hashtag_mask is None:
        return feature_types
    return np.where(table.hashtag_mask, HASHTAG_TYPE, feature_types).tolist()


def _check_barcodes_are_cells(table: Table, path: Path) -> None:
    """Reject a matrix in which most barcodes have a negligible fraction of a cell's counts."""
    if not table.row_names or table.values.min() < 0:
        return
    totals = np.sort(np.ravel(table.values.sum(axis=1)))
    # The barcodes with the last quarter of all counts are cells, however many others are empty.
    cumulative_totals = np.cumsum(totals, dtype=float)
    cell_total = totals[np.searchsorted(cumulative_totals, 0.75 * cumulative_totals[-1])]
    empty_count = int((totals < min(_MAX_EMPTY_BARCODE_TOTAL, cell_total / _MIN_CELL_TO_EMPTY_RATIO)).sum())
    if 2 * empty_count > len(totals):
        raise InputError(
            f"{table.source} is an unfiltered matrix: {empty_count:,} of its {len(totals):,} barcodes are "
            "nearly empty. Use the filtered matrix, which Cell Ranger names filtered_feature_bc_matrix; "
            f"or read all barcodes with {path}:{_UNFILTERED_SELECTOR}."
        )
