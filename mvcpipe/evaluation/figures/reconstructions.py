"""Figure 4 of the DEMVC paper: input images above their reconstructions."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from mvcpipe.data import archive
from mvcpipe.data.arrays import move_channels_first
from mvcpipe.data.store import load_labels, load_views
from mvcpipe.errors import InputError
from mvcpipe.evaluation.figures.style import create_subplots

MAX_IMAGE_COUNT = 20


def draw_figure(run_groups: list[dict[str, Any]], table_paths: list[str]) -> Figure:
    panels = []
    for group in run_groups:
        reconstructions = archive.load(group["runs"][0], "run", ["reconstructions"]).get("reconstructions")
        if not reconstructions:
            raise InputError(f"The run of {group['method']} on {group['dataset']} has no reconstructions.")
        sample_indices = _select_samples(load_labels(group["views"])[0], len(reconstructions[0]))
        views = load_views(group["views"])[0].views
        for view_number, (inputs, outputs) in enumerate(zip(views, reconstructions, strict=True), 1):
            title = f"{group['dataset']}, view {view_number}"
            panels.append(
                (title, _tile_images(inputs[sample_indices]), _tile_images(outputs[sample_indices]))
            )
    figure, axes = create_subplots(len(panels), 0.92, max_columns=1)
    for axis, (title, input_row, output_row) in zip(axes, panels, strict=True):
        axis.imshow(
            np.vstack([input_row, output_row]), cmap="gray", vmin=input_row.min(), vmax=input_row.max()
        )
        axis.set(xticks=[], yticks=np.array([0.5, 1.5]) * len(input_row), yticklabels=["input", "rebuilt"])
        axis.set_title(title, loc="left")
    return figure


def _select_samples(classes: np.ndarray | None, candidate_count: int) -> np.ndarray:
    """Select from the first `candidate_count` samples, stratified and sorted by class."""
    if classes is None:
        return np.arange(candidate_count)[:MAX_IMAGE_COUNT]
    rank_within_class = [np.sum(classes[:index] == classes[index]) for index in range(candidate_count)]
    sample_indices = np.argsort(rank_within_class, kind="stable")[:MAX_IMAGE_COUNT]
    return sample_indices[np.argsort(classes[sample_indices], kind="stable")]


def _tile_images(images: np.ndarray) -> np.ndarray:
    """Concatenate the images horizontally, in greyscale."""
    return np.hstack(list(move_channels_first(images).mean(1)))
