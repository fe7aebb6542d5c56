"""The hub experiment: the accuracy and iteration count of each initialisation on each data set."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from mvcpipe.evaluation.figures.style import create_subplots, get_colour

MARKERS = "os^vDP*X"


def draw_figure(run_groups: list[dict[str, Any]], table_paths: list[str]) -> Figure:
    table = pd.read_csv(table_paths[0], dtype={"dataset": str})
    hubness = table.groupby("dataset", sort=False)["skewness"].first()
    dataset_count = len(hubness)
    figure, (accuracy_axis, iteration_axis) = create_subplots(2, 1.4 + 0.3 * dataset_count, sharey=True)
    method_groups = table.groupby("method", sort=False)
    for method_index, (method, rows) in enumerate(method_groups):
        y = np.arange(len(rows)) + 0.7 * (method_index / len(method_groups) - 0.45)
        style = {
            "color": get_colour(method_index),
            "marker": MARKERS[method_index % len(MARKERS)],
            "markersize": 3,
            "linestyle": "",
        }
        accuracy_axis.errorbar(rows["acc"], y, xerr=rows["acc_sd"], elinewidth=0.5, label=method, **style)
        iteration_axis.plot(rows["iterations"], y, **style)
    for axis in (accuracy_axis, iteration_axis):
        for row_index in range(0, dataset_count, 2):
            axis.axhspan(row_index - 0.5, row_index + 0.5, color="0.95", zorder=0)
    tick_labels = [f"{dataset} ({skewness:.1f})" for dataset, skewness in hubness.items()]
    accuracy_axis.set_yticks(range(dataset_count), tick_labels)
    accuracy_axis.set(
        xlabel="ACC (%), mean ± s.d. over seeds",
        ylabel="data set (hubness)",
        ylim=(dataset_count - 0.5, -0.5),
    )
    iteration_axis.set_xlabel("iterations, start included")
    figure.legend(loc="outside lower center", ncols=3)
    return figure
