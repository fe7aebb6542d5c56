"""The suite's mean scores against the percentage of samples with missing views."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from mvcpipe.errors import InputError
from mvcpipe.evaluation.figures.style import create_subplots, get_colour, get_marker
from mvcpipe.evaluation.suite.ranks import select_comparable
from mvcpipe.evaluation.suite.scoring import ORACLE_SUFFIX, average_seeds, load_scores, mark_oracle_methods


def draw_figure(run_groups: list[dict[str, Any]], table_paths: list[str]) -> Figure:
    scores = mark_oracle_methods(load_scores(table_paths[0]))
    missing_rates = {"complete": 0} | {
        protocol: int(protocol.removeprefix("missing-"))
        for protocol in scores["protocol"]
        if protocol.startswith("missing-")
    }
    accuracies = pd.concat(average_seeds(scores, protocol) for protocol in missing_rates)
    comparable = select_comparable(accuracies.groupby(level=0).mean(skipna=False))
    if comparable.empty:
        raise InputError("No data set has scores under every missing-view protocol.")
    figure, axes = create_subplots(2, 3.0, sharex=True)
    for axis, metric in zip(axes, ("acc", "ari"), strict=True):
        means_by_rate = {
            rate: average_seeds(scores, protocol, metric).loc[comparable.index].mean()
            for protocol, rate in missing_rates.items()
        }
        curves = pd.DataFrame(means_by_rate).sort_index(axis=1)
        for method_index, method in enumerate(comparable.columns):
            axis.plot(
                curves.columns,
                curves.loc[method],
                linestyle="--" if method.endswith(ORACLE_SUFFIX) else "-",
                label=method.replace(ORACLE_SUFFIX, " (chosen with labels)"),
                color=get_colour(method_index),
                marker=get_marker(method_index),
                markersize=4,
            )
        axis.set(xlabel="samples that lack views (%)", xticks=curves.columns)
        axis.set_ylabel(f"mean {metric.upper()} on {len(comparable)} data sets (%)")
        axis.grid(alpha=0.25)
    figure.legend(handles=list(axes[0].lines), loc="outside lower center", ncols=3)
    return figure
