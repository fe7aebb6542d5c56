"""The validated, imputed arrays that an estimator's `_fit` receives."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from mvcpipe.data.arrays import View, move_channels_first
from mvcpipe.data.dataset import Dataset, get_batch_names
from mvcpipe.data.missing import find_missing_values, impute_missing
from mvcpipe.data.modality import MODALITIES, Modality
from mvcpipe.data.schema import ViewSchema
from mvcpipe.errors import InputError


@dataclass
class Views:
    """Finite views: matrices, or images as samples × channels × height × width.

    Missing values, and the rows of samples that lack a view, hold the training mean of their column (zero
    if the view is sparse). The arrays may be the caller's own, so never write to them.
    """

    arrays: list[View]
    present: np.ndarray
    """Samples × views: whether the sample has the view."""
    kinds: list[str] = field(default_factory=list)
    batches: np.ndarray | None = None
    """Each sample's batch name, if batch effects are to be removed."""
    missing_masks: dict[int, np.ndarray] = field(default_factory=dict)
    """By view index, for dense matrices with partly observed rows: which of their values are imputed."""

    @property
    def n(self) -> int:
        """The number of samples."""
        return len(self.present)

    @property
    def modalities(self) -> list[Modality]:
        """The traits of each view's kind."""
        return [MODALITIES[kind] for kind in self.kinds]

    def take(self, rows: np.ndarray | slice) -> Views:
        """Select the samples at `rows`. A graph keeps all its columns."""
        batches = None if self.batches is None else self.batches[rows]
        missing_masks = {index: mask[rows] for index, mask in self.missing_masks.items()}
        return Views([x[rows] for x in self.arrays], self.present[rows], self.kinds, batches, missing_masks)


def build_views(data: Dataset, schemas: Sequence[ViewSchema]) -> Views:
    """Validate `data` against `schemas`, and impute it. A view of None is one that all samples lack."""
    if len(data.views) != len(schemas):
        raise InputError(
            f"The model has {len(schemas)} views, but got {len(data.views)}. Pass None for one you lack."
        )
    arrays = {
        index: _align_columns(schema.modality.convert(x, schema.name), data.features[index], schema)
        for index, (x, schema) in enumerate(zip(data.views, schemas, strict=True))
        if x is not None
    }
    row_counts = {x.shape[0] for x in arrays.values()}
    if len(row_counts) != 1:
        summary = ", ".join(f"{schemas[index].name} has {x.shape[0]}" for index, x in arrays.items())
        raise InputError(f"Views must have one row per sample, but {summary or 'none was given'}.")
    sample_count = row_counts.pop()
    views = Views([], np.zeros((sample_count, len(schemas)), bool), [schema.kind for schema in schemas])
    if data.batch and data.annotations is not None:
        views.batches = get_batch_names(data.annotations[data.batch], sample_count)
    for index, schema in enumerate(schemas):
        x = np.broadcast_to(schema.mean, (sample_count, *schema.shape))
        if index in arrays:
            x, observed_mask = impute_missing(arrays[index], schema.name, schema.mean, schema.zero_filled)
            views.present[:, index] = observed_mask
            if (missing_mask := find_missing_values(arrays[index])) is not None:
                views.missing_masks[index] = missing_mask
        views.arrays.append(move_channels_first(x) if x.ndim > 2 else x)
    if not (has_any_view := views.present.any(1)).all():
        raise InputError(f"Row {has_any_view.argmin() + 1} has no value in any view.")
    return views


def _align_columns(x: View, columns: list[str] | None, schema: ViewSchema) -> View:
    """Reorder the named `columns` of `x` to the order of `schema.columns`."""
    if list(x.shape[1:]) != schema.shape:
        actual, expected = ("×".join(map(str, shape)) for shape in (x.shape[1:], schema.shape))
        raise InputError(
            f"{schema.name} has {actual} features per sample, but the model was fitted on {expected}."
        )
    if columns is None or schema.columns is None or columns == schema.columns:
        return x
    index_by_column = {column: index for index, column in enumerate(columns)}
    if missing_columns := [column for column in schema.columns if column not in index_by_column]:
        raise InputError(
            f"{schema.name} lacks the column {missing_columns[0]!r}, which the model was fitted on."
        )
    if len(index_by_column) < len(columns):
        raise InputError(f"{schema.name} repeats a column name, so its columns must be in the fitted order.")
    return x[:, [index_by_column[column] for column in schema.columns]]
