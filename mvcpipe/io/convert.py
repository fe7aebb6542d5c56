"""Converts what `fit` and `predict` accept. pandas and the parsers load only for objects that need them."""

from collections.abc import Sequence
from numbers import Number
from typing import Any

import numpy as np

from mvcpipe.data.dataset import Dataset, assign_batch, list_batch_columns
from mvcpipe.data.schema import ViewSchema, infer_schemas
from mvcpipe.data.views import Views, build_views
from mvcpipe.errors import InputError


def convert_to_dataset(data: Any, batch: Any = None) -> Dataset:
    """Convert anything that `fit` accepts to a data set.

    Parameters
    ----------
    data : Dataset, AnnData, MuData, or a list of arrays, sparse matrices, data frames or AnnData objects
        A data frame's labels, batches, IDs and text become annotations. A single view needs no list.
    batch : str, list of str or array, optional
        The names of one or several annotations, or each sample's batch.
    """
    if not isinstance(data, Dataset):
        views = _list_views(data)
        if all(map(_is_anndata, views)):
            from mvcpipe.io.objects import convert_anndata_objects

            data = convert_anndata_objects(views)
        elif any(map(_is_data_frame, views)):
            from mvcpipe.io.objects import convert_data_frames

            data = convert_data_frames(views, list_batch_columns(batch))
        else:
            data = Dataset(views, [f"view{index + 1}" for index in range(len(views))])
    return data if batch is None else assign_batch(data, batch)


def convert_to_views(data: Any, schemas: Sequence[ViewSchema] | None = None) -> Views:
    """Validate and impute anything that `predict` accepts. Without `schemas`, they are inferred."""
    if schemas is None:
        data = convert_to_dataset(data)
        return build_views(data, infer_schemas(data))
    views = [] if isinstance(data, Dataset) else _list_views(data)
    if any(_is_data_frame(x) or _is_anndata(x) for x in views):
        from mvcpipe.io.objects import convert_to_schemas

        data = convert_to_schemas(views, schemas)
    return build_views(convert_to_dataset(data), schemas)


def _is_data_frame(x: Any) -> bool:
    return hasattr(x, "columns") and hasattr(x, "iloc")


def _is_anndata(x: Any) -> bool:
    return hasattr(x, "obs")


def _list_views(data: Any) -> list[Any]:
    """Return a list of views. Nested lists of numbers are the rows of one view."""
    if hasattr(data, "shape") or hasattr(data, "__array__"):
        return [data]
    if not isinstance(data, list | tuple) or not data:
        raise InputError("Pass a list of views, each with one row per sample.")
    starts_with_row = isinstance(data[0], list | tuple) and all(
        isinstance(value, Number | np.bool) for value in data[0]
    )
    return [data] if starts_with_row else list(data)
