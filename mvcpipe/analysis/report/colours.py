"""The report's palettes, and the colourings of its 2-D embedding."""

from dataclasses import dataclass

import numpy as np

from mvcpipe.analysis.associations import Association
from mvcpipe.analysis.base_result import AnalysisResult

_PALETTE_HEX_CODES = (
    "#3b6fd4 #ee8a2e #2fa272 #dc4b5c #8d62c9 #1fa9c4 #d9ae1c #de6fb4 #8a6a4b #6f7f90 "
    "#1c3f8f #a5500a #86bb3c #8f1f3f #5a2d91 #0c6b6b #7aa5f0 #f0a08a #5c6b12 #b9a0e0"
)
PALETTE = _PALETTE_HEX_CODES.split()
VIRIDIS = ["#440154", "#46327e", "#365c8d", "#277f8e", "#1fa187", "#4ac16d", "#a0da39", "#f0d51f"]
LOW_AUC_RGB, NEUTRAL_AUC_RGB, HIGH_AUC_RGB = (33, 102, 172), (232, 234, 238), (190, 24, 43)
MAX_ANNOTATION_COLOURINGS = 20  # each adds about 10 kB to the page
COLOUR_RANGE_PERCENTILES = (2, 98)  # so that a few outliers do not determine the range


@dataclass
class Colouring:
    name: str
    colour_indices: np.ndarray
    """Each plotted sample's index in `colours`, or -1 for grey."""
    colours: list[str]
    legend: list[str]
    """A label per colour or, if `is_continuous`, the two limits of the scale."""
    is_continuous: bool = False


def build_colourings(result: AnalysisResult, rows: np.ndarray) -> list[Colouring]:
    """Colour by the clusters for each k, the confidence, the batch and the most associated annotations."""
    colourings = [
        Colouring(
            f"k = {k}" if len(result.levels) > 1 else "cluster", labels[rows] % len(PALETTE), PALETTE[:k], []
        )
        for k, labels in result.levels.items()
    ]
    colourings.append(_build_continuous_colouring("confidence", result.confidence[rows], 0, 1))
    associations = sorted(  # batches first
        result.association_tests,
        key=lambda association: not (association.name == result.data.batch or association.is_batch_effect),
    )
    for association in associations[:MAX_ANNOTATION_COLOURINGS]:
        colourings.append(_build_annotation_colouring(association, rows))
    return colourings


def compute_auc_colour(auc: float) -> str:
    """Return blue below 0.5 and red above, saturated at 0.1 and 0.9."""
    saturation, end_rgb = min(abs(auc - 0.5) / 0.4, 1), HIGH_AUC_RGB if auc > 0.5 else LOW_AUC_RGB
    channel_ranges = zip(NEUTRAL_AUC_RGB, end_rgb, strict=True)
    return "#" + bytes(round(start + saturation * (end - start)) for start, end in channel_ranges).hex()


def find_most_frequent_levels(association: Association, max_count: int) -> np.ndarray:
    """Return at most `max_count` indices into `association.levels`, sorted."""
    return np.sort(np.argsort(-association.cluster_table.sum(0), kind="stable")[:max_count])


def _build_annotation_colouring(association: Association, rows: np.ndarray) -> Colouring:
    values = association.values
    if association.levels is None:
        min_value, max_value = np.nanpercentile(values, COLOUR_RANGE_PERCENTILES)
        return _build_continuous_colouring(association.name, values[rows], min_value, max_value)
    level_indices = find_most_frequent_levels(association, len(PALETTE))
    colour_by_level = np.full(len(association.levels) + 1, -1)  # the extra entry serves the missing level -1
    colour_by_level[level_indices] = np.arange(len(level_indices))
    legend = [association.levels[index] for index in level_indices]
    return Colouring(association.name, colour_by_level[values[rows]], PALETTE[: len(legend)], legend)


def _build_continuous_colouring(
    name: str, values: np.ndarray, min_value: float, max_value: float
) -> Colouring:
    bins = np.clip((values - min_value) / (max_value - min_value or 1) * len(VIRIDIS), 0, len(VIRIDIS) - 1)
    legend = [f"{min_value:.4g}", f"{max_value:.4g}"]
    return Colouring(name, np.nan_to_num(bins, nan=-1).astype(int), VIRIDIS, legend, is_continuous=True)
