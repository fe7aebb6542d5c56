"""Infers which empty rows are spacers in a table, and which are samples that lack the view."""

import numpy as np

from mvcpipe.data.missing import count_missing
from mvcpipe.io.inference.draft import TableDraft
from mvcpipe.io.inference.special_values import has_empty_triangle


def drop_spacer_rows(views: list[TableDraft]) -> None:
    """In a table without IDs, drop the empty rows, unless they keep its row count equal to the others'."""
    empty_masks = {
        view: count_missing(view.select_values())[0]
        for view in views
        if view.is_tabular and view.row_names is None and not has_empty_triangle(view)
    }
    if len({view.shape[0] for view in views}) == 1:
        if len(empty_masks) < len(views):
            return
        empty_masks = dict.fromkeys(views, np.logical_and.reduce(list(empty_masks.values())))
    for view, spacer_mask in empty_masks.items():
        matches_transposed_view = any(
            view.shape[0] == other.shape[-1] for other in views if other is not view
        )
        if spacer_mask.any() and not matches_transposed_view:
            view.keep_rows(np.flatnonzero(~spacer_mask))
            view.add_note(f"skipped {spacer_mask.sum():,} empty row(s)")


def infer_absent_rows(views: list[TableDraft]) -> None:
    """Set each `absent_mask` to the file's mask, or else to the improbable rows of zeros."""
    for view in views:
        if (file_mask := view.table.absent_mask) is not None:
            view.absent_mask = file_mask if view.row_indices is None else file_mask[view.row_indices]
        elif len(views) > 1 and view.is_dense and view.is_matrix and (view.get_column(0) == 0).any():
            view.absent_mask = _find_improbable_zero_rows(view.select_values())
            if absent_count := view.absent_mask.sum():
                view.add_note(
                    f"treated {absent_count:,} row(s) of zeros as missing, as other rows have few zeros"
                )


def _find_improbable_zero_rows(x: np.ndarray) -> np.ndarray:
    """Return the mask of the all-zero rows, if `x` is continuous and one has a probability below 0.001."""
    zero_mask = x[:, 0] == 0
    subsample = x[:: 1 + x.size // 50_000]
    subsample = subsample[subsample.any(1)]
    if not subsample.size or x.shape[1] < 3:
        return np.zeros_like(zero_mask)
    zero_fraction = ((subsample == 0).sum() + 1) / subsample.size
    is_continuous = (subsample % 1 > 0).mean() > 0.5
    if zero_fraction >= 0.01 or len(x) * zero_fraction ** x.shape[1] >= 1e-3 or not is_continuous:
        return np.zeros_like(zero_mask)
    zero_mask[zero_mask] = ~x[zero_mask].any(1)
    return zero_mask
