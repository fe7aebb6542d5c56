"""The per-sample quality metrics of RNA counts, which become annotations."""

import re
from dataclasses import replace

import numpy as np

from mvcpipe.data.arrays import View
from mvcpipe.data.dataset import Dataset, get_annotations
from mvcpipe.data.missing import count_missing
from mvcpipe.data.modality import RNA
from mvcpipe.io.messages import quote_names

QUALITY_METRIC_NAMES = ("total_counts", "detected_genes", "mito_fraction")

_BLOCK_ROW_COUNT = 1000  # SciPy copies a matrix to sum it in another dtype
_HUMAN_MITOCHONDRIAL_IDS = (
    *(198888, 198763, 198804, 198712, 228253, 198899, 198938, 198840, 212907, 198886, 198786, 198695, 198727),
    *(211459, 210082),
)
"""The Ensembl numbers of the 13 protein-coding genes and the two rRNAs."""
_MITOCHONDRIAL_GENE_PATTERN = re.compile(
    r"(?i)(.+_)?mt[-.:][a-z]"  # a prefix names the genome, or is the gene's ID
    rf"|ENSG00000({'|'.join(map(str, _HUMAN_MITOCHONDRIAL_IDS))})(?!\d)"
    r"|ENSMUSG000000(643(3[6-9]|[45]\d|6\d|7[0-2])|65947)(?!\d)"
)


def add_quality_metrics(data: Dataset) -> Dataset:
    """Annotate the samples from the first RNA view. An existing annotation of the same name is kept."""
    for name, x, feature_names, kind in zip(data.names, data.views, data.features, data.kinds, strict=True):
        if kind == RNA.name and x is not None:
            annotations = get_annotations(data)
            metrics = _compute_metrics(x, feature_names or [])
            metrics = {metric: values for metric, values in metrics.items() if metric not in annotations}
            notes = (
                [f"Annotations from the counts of {name}: {quote_names(list(metrics))}."] if metrics else []
            )
            return replace(data, annotations=annotations.assign(**metrics), notes=[*data.notes, *notes])
    return data


def _compute_metrics(x: View, feature_names: list[str]) -> dict[str, np.ndarray]:
    """The values are NaN for a sample that lacks the view."""
    mitochondrial_indices = [
        i for i, name in enumerate(feature_names) if _MITOCHONDRIAL_GENE_PATTERN.match(name)
    ]
    blocks = []
    for start in range(0, x.shape[0], _BLOCK_ROW_COUNT):
        counts = x[start : start + _BLOCK_ROW_COUNT].astype(np.float64)
        absent_mask = count_missing(counts)[0]
        np.nan_to_num(counts if isinstance(counts, np.ndarray) else counts.data, copy=False)
        sums = [counts.sum(1), (counts > 0).sum(1), counts[:, mitochondrial_indices].sum(1)]
        blocks.append(np.where(absent_mask, np.nan, sums))
    total_counts, detected_genes, mitochondrial_counts = np.hstack(blocks)
    metrics = [total_counts, detected_genes]
    if mitochondrial_indices:
        metrics.append(mitochondrial_counts / np.where(total_counts == 0, 1, total_counts))
    return dict(zip(QUALITY_METRIC_NAMES, metrics, strict=False))
