"""Figure 6 of the DEMVC paper: each view's NMI during fine-tuning."""

from typing import Any

from matplotlib.figure import Figure

from mvcpipe.data import archive
from mvcpipe.data.store import load_labels
from mvcpipe.errors import InputError
from mvcpipe.evaluation.figures.style import create_subplots, get_colour
from mvcpipe.evaluation.metrics import compute_scores

LINE_STYLES = ["-", "--", ":", "-."]


def draw_figure(run_groups: list[dict[str, Any]], table_paths: list[str]) -> Figure:
    datasets = list(dict.fromkeys(group["dataset"] for group in run_groups))
    methods = list(dict.fromkeys(group["method"] for group in run_groups))
    figure, axes = create_subplots(len(datasets), 2.4, sharey=True)
    lines = {}
    for group in run_groups:
        method, dataset = group["method"], group["dataset"]
        axis, classes = axes[datasets.index(dataset)], load_labels(group["views"])[0]
        history = archive.load(group["runs"][0], "run", ["history"]).get("history") or {}
        if classes is None or "view_labels" not in history:
            raise InputError(f"Curves for {method} on {dataset} need classes and `view_labels` in history_.")
        for view_index, labels_by_step in enumerate(history["view_labels"].swapaxes(0, 1)):
            nmi_by_step = [
                compute_scores(classes[labels >= 0], labels[labels >= 0], ("nmi",))["nmi"]
                for labels in labels_by_step
            ]
            style = {
                "color": get_colour(methods.index(method)),
                "linestyle": LINE_STYLES[view_index % len(LINE_STYLES)],
            }
            (lines[f"{method}, view {view_index + 1}"],) = axis.plot(history["step"], nmi_by_step, **style)
        axis.set(title=dataset, xlabel="batches", ylim=(0, 100))
    axes[0].set_ylabel("NMI (%)")
    figure.legend(list(lines.values()), list(lines), loc="outside lower center", ncols=len(methods))
    return figure
