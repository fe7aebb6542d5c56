"""The style and layout helpers that all figures share."""

from collections.abc import Callable, Sequence
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

from mvcpipe.files import StrPath, write_file_atomically

FIGURE_WIDTH_INCHES = 7.2
"""Two columns of a paper."""
COLOURS = [
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
    "#000000",
    "#999999",
    "#882255",
    "#F0E442",
]
"""Okabe and Ito's colour-blind safe palette, extended by grey and dark red."""
MARKERS = "osD^vP*X<>h"
RC_PARAMS: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "figure.constrained_layout.use": True,
    "pdf.fonttype": 42,
    "savefig.dpi": 200,
    "text.parse_math": False,
}


def get_colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def get_marker(index: int) -> str:
    return MARKERS[index % len(MARKERS)]


def create_subplots(
    subplot_count: int, row_height_inches: float, max_columns: int = 4, **subplot_kwargs: Any
) -> tuple[Figure, list[Any]]:
    column_count = min(subplot_count, max_columns)
    row_count = -(-subplot_count // column_count)
    figure = Figure((FIGURE_WIDTH_INCHES, row_height_inches * row_count))
    axes = list(figure.subplots(row_count, column_count, squeeze=False, **subplot_kwargs).flat)
    for unused_axis in axes[subplot_count:]:
        unused_axis.remove()
    return figure, axes[:subplot_count]


def save_figure(draw_figure: Callable[[], Figure], output_paths: Sequence[StrPath]) -> None:
    """Call `draw_figure` under `RC_PARAMS`, and save its result to each path."""
    with mpl.rc_context(RC_PARAMS):
        figure = draw_figure()
        for output_path in output_paths:
            with write_file_atomically(output_path) as temporary_path:
                figure.savefig(temporary_path)
