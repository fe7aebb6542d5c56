"""Accuracy against CPU time, for every method of the input tables."""

from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from mvcpipe.evaluation.figures.style import create_subplots, get_colour, get_marker


def draw_figure(run_groups: list[dict[str, Any]], table_paths: list[str]) -> Figure:
    seed_tables = [pd.read_csv(Path(path).with_suffix(".seeds.csv")) for path in table_paths]
    runs = pd.concat(seed_tables).dropna(subset="acc")
    runs = runs[~runs["method"].str.contains(r"-V\d+$")]  # a per-view row repeats the time of its method
    means = runs.groupby(["dataset", "method"], sort=False)[["cpu_seconds", "acc"]].mean().reset_index()
    methods = list(means["method"].unique())
    legend_handles = {}
    figure, axes = create_subplots(means["dataset"].nunique(), 2.4, sharex=True, sharey=True)
    for axis, (dataset, rows) in zip(axes, means.groupby("dataset", sort=False), strict=True):
        for method, seconds, acc in zip(rows["method"], rows["cpu_seconds"], rows["acc"], strict=True):
            method_index = methods.index(method)
            style = {"color": get_colour(method_index), "marker": get_marker(method_index), "s": 30}
            legend_handles[method] = axis.scatter(seconds, acc, edgecolors="black", linewidths=0.3, **style)
        axis.set(title=dataset, xscale="log")
        axis.xaxis.set_major_formatter("{x:g}")
        axis.grid(alpha=0.25)
    figure.supylabel("ACC (%)", fontsize="medium")
    for axis in axes[-4:]:
        axis.set_xlabel("CPU seconds")
    figure.legend(list(legend_handles.values()), list(legend_handles), loc="outside lower center", ncols=6)
    return figure
