"""Subsamples, which bound the cost of analysing a clustering of many samples."""

from dataclasses import replace

import numpy as np

from mvcpipe.data.dataset import Dataset
from mvcpipe.data.modality import MODALITIES


def subsample_rows(labels: np.ndarray, sample_count: int, min_per_cluster: int = 10) -> np.ndarray:
    """Return `sample_count` random rows, sorted, plus those needed for `min_per_cluster` per cluster."""
    if len(labels) <= sample_count:
        return np.arange(len(labels))
    permutation = np.random.default_rng(0).permutation(len(labels))
    required_rows = [
        permutation[rows[:min_per_cluster]] for rows in group_rows_by_cluster(labels[permutation])
    ]
    return np.unique(np.concatenate([permutation[:sample_count], *required_rows]))


def group_rows_by_cluster(labels: np.ndarray) -> list[np.ndarray]:
    """Return each cluster's row indices, sorted."""
    return np.split(labels.argsort(kind="stable"), np.bincount(labels).cumsum()[:-1])


def take_samples(dataset: Dataset, rows: np.ndarray) -> Dataset:
    """Select `rows`, without IDs and labels. A graph view is reduced to the induced subgraph."""
    if len(rows) == len(dataset):
        return replace(dataset, labels=None)
    views, features = [], []
    for x, feature_names, kind in zip(dataset.views, dataset.features, dataset.kinds, strict=True):
        columns_are_samples = kind is not None and MODALITIES[kind].columns_are_samples
        views.append(x[rows][:, rows] if columns_are_samples else x[rows])
        features.append(None if columns_are_samples else feature_names)
    annotations = None if dataset.annotations is None else dataset.annotations.iloc[rows]
    return replace(
        dataset, views=views, features=features, samples=None, labels=None, annotations=annotations
    )
