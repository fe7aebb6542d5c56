"""`Dataset`: views of the same samples, with their names, labels and annotations."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from mvcpipe.data.arrays import View
from mvcpipe.data.strings import format_values
from mvcpipe.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class Dataset:
    """Views of the same samples, as `read_views` returns them and any `fit` accepts them."""

    views: list[View]
    """Arrays or CSR matrices with the samples first. A sample that lacks a view has a row of NaN."""
    names: list[str]
    """One name per view."""
    samples: list[str] | None = None
    """Sample IDs, if the files have them."""
    features: list[list[str] | None] = field(default_factory=list)
    """Column names per view, if the files have them."""
    labels: np.ndarray | None = None
    """Class indices, for scoring only; -1 marks an unlabelled sample."""
    notes: list[str] = field(default_factory=list)
    """The reader's decisions, one sentence each."""
    kinds: list[str | None] = field(default_factory=list)
    """The name of each view's modality. Where it is None, `fit` infers it."""
    annotations: pd.DataFrame | None = None
    """Sample metadata, one row per sample in the same order. It is never used as features."""
    batch: str | None = None
    """The column of `annotations` that holds each sample's batch, if its effect is to be removed."""
    dropped: list[str] = field(default_factory=list)
    """The columns that were excluded on request. A model also skips them in new files."""
    value_rules: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The reader's decisions on values, by view name. A model applies them to new files."""

    def __post_init__(self) -> None:
        self.features = self.features or [None] * len(self.views)
        self.kinds = self.kinds or [None] * len(self.views)

    def __len__(self) -> int:
        view = next(x for x in self.views if x is not None)
        # A modality's raw input may be a ragged list, which has no shape.
        return len(view) if isinstance(view, list | tuple) else int(np.shape(view)[0])


def get_annotations(data: Dataset) -> pd.DataFrame:
    """Return `data.annotations`, or a data frame without columns."""
    import pandas as pd

    if data.annotations is None:
        return pd.DataFrame(index=data.samples or range(len(data)))
    return data.annotations


def list_batch_columns(batch: Any, sample_count: int | None = None) -> list[str]:
    """Return the column names that `batch` gives, or [] if it holds each sample's batch, which repeats."""
    if isinstance(batch, str):
        return [batch]
    are_strings = isinstance(batch, list | tuple) and all(isinstance(entry, str) for entry in batch)
    return list(batch) if are_strings and len(set(batch)) == len(batch) != sample_count else []


def assign_batch(data: Dataset, batch: Any) -> Dataset:
    """Return a copy of `data` whose batch is the annotations that `batch` names, or the array `batch`."""
    if column_names := list_batch_columns(batch, len(data)):
        return assign_batch_columns(data, column_names)
    if np.shape(batch) != (len(data),):
        raise InputError(
            f"The batch needs one value for each of {len(data)} samples, but has shape {np.shape(batch)}."
        )
    annotations = get_annotations(data).assign(batch=np.asarray(batch))
    return assign_batch_columns(replace(data, annotations=annotations), ["batch"])


def assign_batch_columns(data: Dataset, column_names: list[str]) -> Dataset:
    """Several columns give one new annotation, such as 'donor+lane', with a value per combination."""
    if not column_names:
        return data
    annotations = get_annotations(data)
    column_names = sorted(set(column_names))  # so that a model recognises its batches in any order
    for name in column_names:
        if name not in annotations:
            known_names = ", ".join(map(str, annotations.columns[:12])) or "none"
            raise InputError(
                f"The batch {name!r} is not a column of the data or its annotations. Known: {known_names}."
            )
    batch_names = [get_batch_names(annotations[name], len(data)) for name in column_names]
    batch = "+".join(column_names)
    if len(column_names) > 1:
        combinations = ["+".join(values) for values in zip(*batch_names, strict=True)]
        annotations = annotations.assign(**{batch: combinations})
    return replace(data, annotations=annotations, batch=batch)


def get_batch_names(column: pd.Series, sample_count: int) -> np.ndarray:
    """Return `column` as strings. Raise `InputError` unless it has `sample_count` non-missing values."""
    if len(column) != sample_count or column.isna().any():
        raise InputError(
            f"The batch {column.name!r} is known for {column.count():,} of {sample_count:,} samples. "
            "Every sample needs a batch value."
        )
    return np.array(format_values(column))
