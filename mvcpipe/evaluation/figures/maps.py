"""Figure 5 of the DEMVC paper: t-SNE of the embedding, coloured and numbered by class."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from sklearn.manifold import TSNE

from mvcpipe.data import archive
from mvcpipe.data.store import load_labels
from mvcpipe.evaluation.figures.style import create_subplots, get_colour

MAX_POINT_COUNT = 1500


def draw_figure(run_groups: list[dict[str, Any]], table_paths: list[str]) -> Figure:
    figure, axes = create_subplots(len(run_groups), 2.0)
    for axis, group in zip(axes, run_groups, strict=True):
        run = archive.load(group["runs"][0], "run", ["embedding", "labels"])
        classes = load_labels(group["views"])[0]
        sample_indices = np.random.default_rng(0).permutation(len(run["labels"]))[:MAX_POINT_COUNT]
        labels = (run["labels"] if classes is None else classes)[sample_indices]
        tsne = TSNE(perplexity=min(30, (len(labels) - 1) / 3), max_iter=500, angle=0.7, random_state=0)
        points = tsne.fit_transform(run["embedding"][sample_indices])
        axis.scatter(*points.T, c=[get_colour(label) for label in labels], s=2, linewidths=0, rasterized=True)
        for label in np.unique(labels):
            axis.text(
                *np.median(points[labels == label], 0),
                str(label),
                ha="center",
                va="center",
                weight="bold",
                path_effects=[withStroke(linewidth=2, foreground="white")],
            )
        axis.set(title=group["dataset"], xticks=[], yticks=[], xlabel="t-SNE 1", ylabel="t-SNE 2")
    return figure
