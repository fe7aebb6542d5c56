"""The text that describes a parsed data set, for the terminal and the report."""

import numpy as np

from mvcpipe.data.arrays import View
from mvcpipe.data.dataset import Dataset
from mvcpipe.data.modality import IMAGES, MODALITIES


def format_view_summary(x: View, kind: str | None) -> str:
    if x.ndim > 2:
        return f"{' × '.join(map(str, x.shape[1:]))} pixels, kind {kind or IMAGES.name}"
    columns_are_samples = kind in MODALITIES and MODALITIES[kind].columns_are_samples
    descriptors = [f"{x.shape[1]:,} {'samples' if columns_are_samples else 'features'}"]
    if not isinstance(x, np.ndarray):
        descriptors.append("sparse")
    if kind:
        descriptors.append(f"kind {kind}")
    return ", ".join(descriptors)


def format_dataset_summary(dataset: Dataset) -> str:
    """List the sample count, each view's shape and modality, and the reader's notes."""
    views = [
        (name, x, kind)
        for name, x, kind in zip(dataset.names, dataset.views, dataset.kinds, strict=True)
        if x is not None
    ]
    name_width, sample_count = max(len(name) for name, _, _ in views), views[0][1].shape[0]
    lines = [f"Read {sample_count:,} sample(s) in {len(views)} view(s), one sample per row:"]
    for name, x, kind in views:
        lines.append(f"  {name:<{name_width}}  {sample_count:,} × {format_view_summary(x, kind)}")
    if dataset.batch and dataset.annotations is not None:
        lines.append(f"Batches: {dataset.annotations[dataset.batch].nunique():,}, from {dataset.batch!r}.")
    lines += dataset.notes
    if not any(_has_missing_values(x) for _, x, _ in views):
        lines.append("No values are missing.")
    return "\n".join(lines)


def _has_missing_values(x: View) -> bool:
    return bool(np.isnan(x.sum() if isinstance(x, np.ndarray) else x.data.sum()))
