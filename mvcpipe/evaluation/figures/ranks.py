"""The critical-difference diagram of the suite (Demšar 2006)."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from mvcpipe.errors import InputError
from mvcpipe.evaluation.figures.style import FIGURE_WIDTH_INCHES
from mvcpipe.evaluation.suite import ranks
from mvcpipe.evaluation.suite.scoring import ORACLE_SUFFIX, average_seeds, load_scores, mark_oracle_methods

ROW_HEIGHT_INCHES = 0.2
"""The height of one method label, and one unit of the vertical axis."""


def draw_figure(run_groups: list[dict[str, Any]], table_paths: list[str]) -> Figure:
    scores = mark_oracle_methods(load_scores(table_paths[0]))
    protocol = scores["protocol"].iloc[0]
    accuracies = ranks.select_comparable(average_seeds(scores, protocol))
    if min(accuracies.shape) < 2:
        raise InputError("The rank diagram needs at least 2 methods with scores on the same 2 data sets.")
    dataset_count, method_count = accuracies.shape
    mean_ranks = ranks.compute_mean_ranks(accuracies)
    critical_difference = ranks.compute_critical_difference(accuracies)
    cliques = find_cliques(mean_ranks.to_numpy(), critical_difference)
    left_label_count = (method_count + 1) // 2
    first_label_y = 0.5 * len(cliques) + 1.2  # the labels start below the cliques' bars

    figure = Figure((FIGURE_WIDTH_INCHES, ROW_HEIGHT_INCHES * (first_label_y + left_label_count) + 0.9))
    axis = figure.subplots()
    axis.set(xlim=(1, method_count), xticks=range(1, method_count + 1))
    axis.set(ylim=(first_label_y + left_label_count - 0.5, 0), yticks=[])
    axis.spines[["left", "bottom"]].set_visible(False)
    axis.spines["top"].set_visible(True)
    axis.xaxis.tick_top()
    axis.set_title(
        f"Mean rank by ACC on {dataset_count} data sets, {protocol}. "
        f"Critical difference: {critical_difference:.2f}"
    )
    for index, (method, rank) in enumerate(mean_ranks.items()):
        is_left = index < left_label_count
        x = 1 if is_left else method_count
        y = first_label_y + index if is_left else first_label_y + method_count - 1 - index
        axis.plot([rank, rank, x], [0, y, y], color="0.4", linewidth=0.8, clip_on=False)
        axis.annotate(
            f"{method}  {rank:.2f}",
            (x, y),
            (-4 if is_left else 4, 0),
            ha="right" if is_left else "left",
            va="center",
            textcoords="offset points",
        )
    for index, rank_range in enumerate(cliques):
        axis.plot(rank_range, [0.6 + 0.5 * index] * 2, color="black", linewidth=3, clip_on=False)
    caption = f"A bar joins methods that Nemenyi's test cannot tell apart at {ranks.SIGNIFICANCE_LEVEL:.0%}."
    if any(method.endswith(ORACLE_SUFFIX) for method in mean_ranks.index):
        caption += f"{ORACLE_SUFFIX} Chosen with labels."
    axis.set_xlabel(caption)
    return figure


def find_cliques(sorted_ranks: np.ndarray, critical_difference: float) -> list[tuple[float, float]]:
    """Return the lowest and highest rank of each maximal group that spans at most `critical_difference`."""
    end_indices = np.searchsorted(sorted_ranks, sorted_ranks + critical_difference, side="right") - 1
    is_maximal = np.diff(end_indices, prepend=-1) > 0
    return [
        (sorted_ranks[start], sorted_ranks[end])
        for start, end in enumerate(end_indices)
        if is_maximal[start] and end > start
    ]
