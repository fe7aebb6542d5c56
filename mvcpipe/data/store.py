"""The view store: one archive per data set. Separate loaders keep the labels away from training code."""

from typing import TYPE_CHECKING, Any

import numpy as np

from mvcpipe.data import archive
from mvcpipe.data.arrays import View
from mvcpipe.data.dataset import Dataset
from mvcpipe.files import StrPath

if TYPE_CHECKING:
    import pandas as pd


def save_views(
    path: StrPath, data: Dataset, held_out: Dataset | None, n_clusters: int | None, provenance: dict[str, Any]
) -> None:
    """Write `data`, and the views and labels of `held_out` as `fresh_views` and `fresh_labels`."""
    content = vars(data) | {"n_clusters": n_clusters, "provenance": provenance}
    if data.annotations is not None:
        columns = _serialize_frame(data.annotations)
        content |= {"annotations": columns, "batches": data.batch and columns[data.batch]}
    content |= {"fresh_views": held_out and held_out.views, "fresh_labels": held_out and held_out.labels}
    archive.save(path, "views", content)


def load_views(path: StrPath) -> tuple[Dataset, int | None]:
    """Return the data set and `n_clusters`. It has no labels, and no annotations except the batch."""
    keys = ["views", "names", "features", "kinds", "batch", "batches", "dropped", "n_clusters"]
    content = archive.load(path, "views", [*keys, "value_rules"])
    n_clusters, batches = content.pop("n_clusters"), content.pop("batches", None)
    annotations = _deserialize_frame({content["batch"]: batches}) if batches else None
    return Dataset(**content, annotations=annotations), n_clusters


def load_annotations(path: StrPath) -> pd.DataFrame | None:
    """Return all annotations. They may contain the labels, so they are for scoring and reports only."""
    columns = archive.load(path, "views", ["annotations"]).get("annotations")
    return _deserialize_frame(columns) if columns else None


def load_held_out_views(path: StrPath) -> list[View] | None:
    return archive.load(path, "views", ["fresh_views"])["fresh_views"]


def load_labels(path: StrPath) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Return the labels of the training and of the held-out samples, for scoring and figures only."""
    content = archive.load(path, "views", ["labels", "fresh_labels"])
    return content["labels"], content["fresh_labels"]


def _serialize_frame(frame: pd.DataFrame) -> dict[str, list[Any]]:
    """Return each column as a list of numbers, strings and None."""
    object_frame = frame.astype(object).where(frame.notna(), None)
    return {
        str(name): [value if isinstance(value, int | float | None) else str(value) for value in column]
        for name, column in object_frame.items()
    }


def _deserialize_frame(columns: dict[str, list[Any]]) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame(columns)
