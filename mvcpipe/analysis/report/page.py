"""Renders report.html. The page has no scripts and no external resources, and all text is escaped."""

from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from mvcpipe.analysis import diagnostics, embedding_2d, markers, result_summary
from mvcpipe.analysis.base_result import AnalysisResult
from mvcpipe.analysis.dataset_summary import format_view_summary
from mvcpipe.analysis.report import colours, plots
from mvcpipe.analysis.report.images import build_thumbnails
from mvcpipe.analysis.subsampling import subsample_rows
from mvcpipe.data.arrays import move_channels_first
from mvcpipe.io.quality_metrics import QUALITY_METRIC_NAMES

# These limits bound the page's size.
MAX_LISTED_CLUSTERS = 120
MAX_PLOTTED_CLUSTERS = 40
MAX_SURVIVAL_CURVES = 20
MAX_ANNOTATIONS = 40
MAX_LOW_CONFIDENCE_SAMPLES = 10


def render_report(result: AnalysisResult) -> str:
    sample_ids, k = result.data.samples, result.model.k
    plotted_clusters = _find_largest_clusters(result, MAX_PLOTTED_CLUSTERS)
    survival_clusters = _find_largest_clusters(result, MAX_SURVIVAL_CURVES)
    template = _create_environment().get_template("report.html.j2")
    return template.render(
        result=result,
        diagnostics=result.diagnostics,
        settings=result.settings,
        sample_count=len(result.clusters),
        k=k,
        summary=result_summary,
        format_view_summary=format_view_summary,
        get_sample_id=lambda row: sample_ids[row] if sample_ids else f"row {row + 1}",
        palette=colours.PALETTE,
        max_baseline_columns=diagnostics.MAX_COLUMNS,
        max_marker_samples=markers.MAX_SAMPLES,
        clusters=_summarize_clusters(result),
        plotted_clusters=plotted_clusters,
        scatter_plot=_build_scatter_plot(result, plotted_clusters),
        k_score_bars=plots.build_k_score_bars(getattr(result.model, "k_evidence_", None)),
        sankey=len(result.levels) > 1 and plots.build_sankey_diagram(result.levels, k),
        dot_plots=[
            plots.build_dot_plot(view_markers, plotted_clusters) for view_markers in result.view_markers
        ],
        thumbnails_by_view=_build_view_thumbnails(result),
        quality_plots=[
            (association, plots.build_annotation_plot(association))
            for name in QUALITY_METRIC_NAMES
            for association in result.association_tests
            if association.name == name and association.levels is None
        ],
        annotation_plots=[
            (association, plots.build_annotation_plot(association))
            for association in result.association_tests[:MAX_ANNOTATIONS]
        ],
        survival_plot=result.survival and plots.build_survival_plot(result.survival, survival_clusters),
        low_confidence_rows=np.argsort(result.confidence, kind="stable")[:MAX_LOW_CONFIDENCE_SAMPLES],
    )


def _create_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        optimized=False,  # each template is rendered once
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "thousands": "{:,}".format,
        "fixed": _format_fixed_point,
        "percent": lambda fraction: f"{100 * min(max(fraction or 0, 0), 1):.1f}%",
        "colour_class": lambda cluster: f"c{cluster % len(colours.PALETTE)}",
        "auc_colour": colours.compute_auc_colour,
    }
    return environment


def _format_fixed_point(value: float | None, decimals: int = 2) -> str:
    return "–" if value is None else f"{value:z.{decimals}f}"


def _find_largest_clusters(result: AnalysisResult, max_count: int) -> list[int]:
    return sorted(np.argsort(-result.sizes, kind="stable")[:max_count].tolist())


def _summarize_clusters(result: AnalysisResult) -> list[dict[str, Any]]:
    confidence_sums = np.bincount(result.clusters, result.confidence, len(result.sizes))
    refits = result.diagnostics.refits
    jaccard_indices = [refit.jaccard_indices for refit in refits if refit.jaccard_indices is not None]
    mean_jaccard = np.mean(jaccard_indices, axis=0) if jaccard_indices else None
    return [
        {
            "label": cluster,
            "size": (size := result.sizes[cluster]),
            "confidence": confidence_sums[cluster] / size if size else None,
            "stability": mean_jaccard[cluster] if mean_jaccard is not None and size else None,
        }
        for cluster in _find_largest_clusters(result, MAX_LISTED_CLUSTERS)
    ]


def _build_scatter_plot(result: AnalysisResult, labelled_clusters: list[int]) -> plots.PlotData:
    rows = embedding_2d.select_landmarks(result.clusters, "tsne")
    rows = np.random.default_rng(0).permutation(rows)  # in input order, the last batch would hide the others
    points = result.map[rows] - result.map[rows].min(0)
    points /= np.maximum(points.max(0), 1e-30)
    colourings = colours.build_colourings(result, rows)
    css_classes = [
        " ".join(f"m{i}-{colour_index}" for i, colour_index in enumerate(colour_indices) if colour_index >= 0)
        for colour_indices in np.column_stack([colouring.colour_indices for colouring in colourings]).tolist()
    ]
    labels = result.clusters[rows]
    return {
        "method_name": embedding_2d.DISPLAY_NAMES[result.settings["map"]],
        "points": list(zip(rows.tolist(), points.tolist(), css_classes, strict=True)),
        "label_positions": {
            cluster: plots.find_density_mode(points[labels == cluster]) for cluster in labelled_clusters
        },
        "colourings": colourings,
    }


def _build_view_thumbnails(result: AnalysisResult) -> dict[str, dict[int, list[str]]]:
    thumbnails_by_view, clusters = {}, _find_largest_clusters(result, MAX_LISTED_CLUSTERS)
    for name, x in zip(result.data.names, result.data.views, strict=True):
        if x.ndim > 2:
            rows = subsample_rows(result.clusters, diagnostics.MAX_SAMPLES)
            rows = rows[[not np.isnan(x[row]).all() for row in rows]]
            images, embedding = move_channels_first(np.nan_to_num(x[rows])), result.model.embedding_[rows]
            thumbnails_by_view[name] = build_thumbnails(images, embedding, result.clusters[rows], clusters)
    return thumbnails_by_view
