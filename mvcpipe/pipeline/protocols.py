"""Applies the suite's protocols to a data set. For one seed, every method receives the same data."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from mvcpipe.data.arrays import View
from mvcpipe.data.dataset import Dataset
from mvcpipe.errors import RefusedError
from mvcpipe.io.convert import convert_to_views

NOISE_FEATURE_COUNT = 100


def apply_protocol(data: Dataset, protocol: str, seed: int) -> tuple[Dataset, np.ndarray]:
    """Shuffle the samples, then apply `protocol`. Also return each new sample's row index in `data`."""
    if protocol == "unchanged":  # of collections, whose runs equal those of `mvcpipe cluster`
        return data, np.arange(len(data))
    rng = np.random.default_rng(seed)
    permutation = rng.permutation(len(data))
    data = _permute_samples(data, permutation)
    match protocol.split("-"):
        case ["missing", percent]:
            data = _drop_random_views(data, int(percent) / 100, rng)
        case ["noise"]:
            data = _append_view(data, rng.standard_normal((len(data), NOISE_FEATURE_COUNT)), "noise")
        case ["mispaired"]:
            data = _append_misaligned_view(data, rng)
    return data, permutation


def _is_graph(view: View) -> bool:
    return view.shape == (view.shape[0],) * 2


def _permute_samples(data: Dataset, permutation: np.ndarray) -> Dataset:
    annotations = data.annotations
    return replace(
        data,
        views=[x[permutation][:, permutation] if _is_graph(x) else x[permutation] for x in data.views],
        features=[
            None if _is_graph(view) else feature_names
            for view, feature_names in zip(data.views, data.features, strict=True)
        ],
        annotations=None if annotations is None else annotations.iloc[permutation].reset_index(drop=True),
    )


def _append_view(
    data: Dataset, view: View, name: str, feature_names: list[str] | None = None, kind: str | None = None
) -> Dataset:
    return replace(
        data,
        views=[*data.views, view],
        names=[*data.names, name],
        features=[*data.features, feature_names],
        kinds=[*data.kinds, kind],
    )


def _append_misaligned_view(data: Dataset, rng: np.random.Generator) -> Dataset:
    """Append a copy of the first view in which a random half of the rows are permuted."""
    row_indices = np.arange(len(data))
    misaligned_rows = rng.permutation(len(data))[: len(data) // 2]
    row_indices[misaligned_rows] = rng.permutation(misaligned_rows)
    view = data.views[0][row_indices]
    return _append_view(data, view, f"{data.names[0]} again", data.features[0], data.kinds[0])


def _drop_random_views(data: Dataset, fraction: float, rng: np.random.Generator) -> Dataset:
    """For `fraction` of the samples, drop a uniformly drawn, non-empty, proper subset of their views."""
    if len(data.views) < 2:
        raise RefusedError("A missing-view protocol needs at least 2 views, but the data set has one view.")
    observed_mask = convert_to_views(data).present
    drop_mask = np.zeros_like(observed_mask)
    eligible_rows = np.flatnonzero(observed_mask.sum(1) > 1)
    pending_rows = rng.permutation(eligible_rows)[: round(fraction * len(data))]
    while len(pending_rows):  # rejection sampling
        observed = observed_mask[pending_rows]
        dropped = observed & (rng.random(observed.shape) < 0.5)
        drop_mask[pending_rows] = dropped
        pending_rows = pending_rows[~dropped.any(1) | (dropped == observed).all(1)]
    views = [_mask_samples(view, mask) for view, mask in zip(data.views, drop_mask.T, strict=True)]
    return replace(data, views=views)


def _mask_samples(view: View, drop_mask: np.ndarray) -> View:
    """Mark rows as missing with NaN. In a graph, also zero their columns, which would leak their edges."""
    view = view.astype(np.result_type(view.dtype, np.float32))
    if isinstance(view, np.ndarray):
        if _is_graph(view):
            view[:, drop_mask] *= 0
        view[drop_mask] = np.nan
        return view
    selector = sparse.diags_array(~drop_mask, dtype=view.dtype)
    masked_view = selector @ view @ selector if _is_graph(view) else selector @ view
    dropped_rows = np.flatnonzero(drop_mask)
    nan_values = np.full(len(dropped_rows), np.nan, view.dtype)
    nan_markers = sparse.csr_array((nan_values, (dropped_rows, np.zeros_like(dropped_rows))), view.shape)
    return sparse.csr_array(masked_view + nan_markers)
