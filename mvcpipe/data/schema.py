"""What a model records of each training view, and requires of new samples."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from mvcpipe.data.arrays import View, convert_to_view
from mvcpipe.data.dataset import Dataset
from mvcpipe.data.missing import should_fill_with_zero
from mvcpipe.data.modality import MODALITIES, Modality
from mvcpipe.data.modality_inference import infer_modality
from mvcpipe.data.value_rules import ValueRules
from mvcpipe.errors import InputError


@dataclass(frozen=True, eq=False)
class ViewSchema:
    """One entry of a model's `layout_`. The field names are stored in model files."""

    name: str
    kind: str
    shape: list[int]
    """The shape of one sample."""
    columns: list[str] | None
    mean: np.ndarray
    """The training mean of each feature, for imputation."""
    zero_filled: bool = False
    """Whether missing values are imputed as zeros instead of `mean`."""
    dropped: list[str] = field(default_factory=list)
    """The columns of the training files that were excluded on request."""
    zeros_are_values: bool = False
    """Whether the model was fitted without applying its files' masks of missing views."""
    value_rules: dict[str, Any] = field(default_factory=dict)
    """The fields of the `ValueRules` with which the training file was read."""

    @property
    def rules(self) -> ValueRules:
        return ValueRules(**self.value_rules)

    @property
    def modality(self) -> Modality:
        if self.kind not in MODALITIES:
            raise InputError(f"{self.name} has the kind {self.kind!r}, which is not in MODALITIES.")
        return MODALITIES[self.kind]


def parse_layout(layout: Iterable[Mapping[str, Any]]) -> list[ViewSchema]:
    return [ViewSchema(**entry) for entry in layout]


def build_layout(schemas: Iterable[ViewSchema]) -> list[dict[str, Any]]:
    """Return the schemas as plain dicts, which is their public and stored form."""
    return [dict(vars(schema)) for schema in schemas]


def infer_schemas(data: Dataset) -> list[ViewSchema]:
    schemas = []
    for name, raw_view, columns, kind in zip(data.names, data.views, data.features, data.kinds, strict=True):
        if kind not in (None, *MODALITIES):
            raise InputError(f"The kind of {name} must be one of {', '.join(MODALITIES)}; not {kind!r}.")
        x = MODALITIES[kind].convert(raw_view, name) if kind else convert_to_view(raw_view, name)
        kind = kind or infer_modality(x, name, columns)
        schemas.append(
            ViewSchema(
                name,
                kind,
                list(x.shape[1:]),
                columns,
                _compute_mean(x),
                zero_filled=should_fill_with_zero(x, kind),
                dropped=data.dropped,
                value_rules=data.value_rules.get(name, {}),
            )
        )
    return schemas


def _compute_mean(x: View) -> np.ndarray:
    """The mean of each feature, ignoring NaN. It is zero for a sparse view, which must stay sparse."""
    mean = np.zeros(x.shape[1:]) if sparse.issparse(x) else x.mean(0, dtype=np.float64)
    if np.isnan(mean).any():
        mean = np.nansum(x, 0, dtype=np.float64) / np.maximum((~np.isnan(x)).sum(0), 1)
    return mean
