"""Splits a single-cell matrix into one view per feature type."""

import re
from collections.abc import Set
from dataclasses import replace

import numpy as np
import pandas as pd

from mvcpipe.io.inference import names
from mvcpipe.io.inference.draft import TableDraft
from mvcpipe.io.messages import join_names
from mvcpipe.io.table import HASHTAG_TYPE

_TECHNICAL_TYPE_PATTERN = re.compile(
    r"\b(multiplexing|hashtag|crispr|guide|antigen|control|negative|codeword|blank)\b"
)
"""Tags of a sample or perturbation, and negative controls. They do not describe the cell."""


def split_by_feature_type(draft: TableDraft, fitted_names: Set[str] = frozenset()) -> list[TableDraft]:
    """Technical features are excluded, unless they are in `fitted_names`, the features of a fitted model."""
    if not draft.table.feature_types:
        return [draft]
    type_by_column = np.array(draft.table.feature_types, object)
    fitted_mask = np.array([name in fitted_names for name in draft.list_column_names()])
    if draft.table.hashtag_mask is not None:
        type_by_column[draft.table.hashtag_mask & ~fitted_mask] = HASHTAG_TYPE
    feature_types = list(pd.unique(type_by_column))
    if len(feature_types) == 1:
        draft.assay = names.get_assay(feature_types[0]) or draft.assay
        return [draft]

    kept_types = [
        feature_type
        for feature_type in feature_types
        if not _TECHNICAL_TYPE_PATTERN.search(names.normalize_name(feature_type))
        or fitted_mask[type_by_column == feature_type].all()
    ] or feature_types
    views = []
    for feature_type in kept_types:
        assay = names.get_assay(feature_type)
        name = assay or _format_selector(feature_type)
        view = replace(
            draft, name=name, source=f"{draft.source}:{name}", assay=assay, annotations=[], notes=[]
        )
        view.keep_columns(np.flatnonzero(type_by_column == feature_type))
        views.append(view)
    draft.add_note(f"one view per feature type: {join_names(kept_types)}")
    if excluded_types := [feature_type for feature_type in feature_types if feature_type not in kept_types]:
        draft.add_note(
            f"excluded the features of type {join_names(excluded_types)}. "
            f"To use a type, repeat the input with a selector such as :{_format_selector(excluded_types[0])}"
        )
    views[0].notes = draft.notes
    return views


def _format_selector(feature_type: str) -> str:
    return names.normalize_name(feature_type).replace(" ", "_")
