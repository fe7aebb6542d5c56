"""Fits one method to one data set, and collects the contents of its run file. No function reads classes."""

from typing import Any

import numpy as np

from mvcpipe.data.arrays import View
from mvcpipe.data.dataset import Dataset
from mvcpipe.errors import InputError, RefusedError
from mvcpipe.methods.base import Method

RECONSTRUCTION_COUNT = 64
OPTIONAL_ATTRIBUTES = ("embedding", "view_labels", "history", "empty_clusters", "proposal", "k_evidence")
"""Fitted attributes, without their trailing underscore. One that the model lacks is stored as None."""


def fit_model(
    model: Any,
    dataset: Dataset,
    pretrained_weights: dict[str, np.ndarray] | None = None,
    optional_attributes: tuple[str, ...] = OPTIONAL_ATTRIBUTES,
) -> dict[str, Any]:
    """Return the contents of the run file. `model` is any object with `fit(views)` and `labels_`."""
    class_name = type(model).__name__
    fit_kwargs = {"pretrained": pretrained_weights} if pretrained_weights else {}
    if dataset.batch and not isinstance(model, Method):
        return {"refused": f"{class_name} cannot remove batch effects."}
    try:
        model.fit(dataset if isinstance(model, Method) else dataset.views, **fit_kwargs)
    except RefusedError as error:
        return {"refused": str(error)}
    labels = np.asarray(model.labels_)
    if labels.shape != (len(dataset),):
        raise InputError(f"{class_name}.labels_ has shape {labels.shape}; expected ({len(dataset)},).")
    return {"labels": labels} | {name: getattr(model, f"{name}_", None) for name in optional_attributes}


def collect_predictions(model: Any, dataset: Dataset, held_out_views: list[View] | None) -> dict[str, Any]:
    """Return the held-out samples' labels and the first images' reconstructions, if `model` supports them."""
    predictions: dict[str, Any] = {}
    if held_out_views and hasattr(model, "predict"):
        predictions["fresh_labels"] = np.asarray(model.predict(held_out_views))
    if hasattr(model, "reconstruct") and all(view.ndim > 2 for view in dataset.views):
        reconstructions = model.reconstruct([view[:RECONSTRUCTION_COUNT] for view in dataset.views])
        predictions["reconstructions"] = [images.astype(np.float32) for images in reconstructions]
    return predictions
