"""Infers a view's modality from its values. No other module infers it."""

import re
from collections.abc import Sequence

import numpy as np

from mvcpipe.data.arrays import View, get_stored_values, to_dense
from mvcpipe.data.modality import ATAC, BINARY, GRAPH, IMAGES, MEASUREMENTS, PROTEIN, RNA, WORDS, Modality

SUBSAMPLE_VALUE_COUNT = 2_000_000
"""The approximate number of values, in random rows, from which the modality is inferred."""
MAX_TESTED_COLUMNS = 500
"""Enough columns to estimate the fraction that are overdispersed to within a few percent."""
MIN_ASSAY_FEATURE_COUNT = 5
"""A narrower view is never counts, as normalising by each sample's total would remove most of its signal."""
MIN_WIDE_FEATURE_COUNT = 32
"""A narrower view is a table of unrelated variables, however sparse it is."""
MAX_SPARSE_DENSITY = 0.1
"""Documents use a few percent of a vocabulary. Pixels and histograms have a density of 0.2 or more."""
MIN_RNA_FEATURE_COUNT = 64
"""Narrower dense counts are genes only if names say so."""
MAX_EXCLUSIVE_CORRELATION = -0.35
"""The lowest correlation of two log counts is -0.41 to -0.87 in four antibody panels, and -0.21 in sales."""
MIN_ANTIBODY_DISPERSION = 10
"""The variance of each antibody in those panels is 39 or more times its mean."""
MIN_INTEGER_FRACTION = 0.3
"""Of estimated counts, at least this fraction of the non-zero ones are integers; of rounded reals, 0.1."""
MIN_UNLOGGED_MAXIMUM = 1000
"""Logarithms and ratios of expression stay far below it."""

# These match whole words of a view's name.
VIEW_NAME_PATTERNS = {
    ATAC: re.compile(r"(sc|sn)?atac(seq)?|peaks?"),
    PROTEIN: re.compile(r"adts?|prot|proteins?|antibody( capture)?|antibodies"),
    RNA: re.compile(r"(sc|sn|m|mi|lnc)?rna(seq)?|gex|gene ?expression"),
}
FEATURE_NAME_PATTERNS = {
    ATAC: re.compile(r"(chr)?\w+[:_-]\d{3,}[_-]\d{3,}$"),
    PROTEIN: re.compile(
        r"(?i)((adt|anti|hu|ms)[-_.])?CD\d+[a-z]{0,2}([-_. ].*)?$|.*(totalseq|[-_.]adt$)|IgG"
    ),
    RNA: re.compile(r"ENS[A-Z]*G\d+|[A-Z][A-Za-z]{1,7}\d{1,3}[A-Za-z]?\d{0,2}$"),
}


def infer_modality(x: View, name: str = "", features: Sequence[str] | None = None) -> str:
    """Return the name of the modality of `x`, in which NaN marks missing values.

    `name` (the view's name or feature type) and `features` only distinguish the assays of raw counts.
    """
    if x.ndim > 2:
        return IMAGES.name
    if _is_graph(x):
        return GRAPH.name
    return _infer_table_modality(x, name, features).name


def _infer_table_modality(x: View, view_name: str, features: Sequence[str] | None) -> Modality:
    values, observed_mask = _subsample_rows(x)
    feature_count, nonzero_count = x.shape[1], int(np.count_nonzero(values))
    is_wide = feature_count >= MIN_WIDE_FEATURE_COUNT
    is_sparse = is_wide and nonzero_count < MAX_SPARSE_DENSITY * np.count_nonzero(observed_mask)
    non_count_modality = WORDS if is_sparse else MEASUREMENTS
    if not nonzero_count or values.min() < 0:
        return non_count_modality
    assay = _infer_assay_from_names(view_name, features, is_wide)
    if values.dtype.kind == "f" and (values != np.rint(values)).any():
        has_rna_name = assay is RNA or (assay is None and not is_sparse)
        is_rna = has_rna_name and _are_estimated_counts(values, observed_mask, has_gene_names=assay is RNA)
        return RNA if is_rna else non_count_modality
    if values.max() == 1:
        return ATAC if assay is ATAC else BINARY
    if is_sparse:
        return assay or WORDS
    if feature_count < MIN_ASSAY_FEATURE_COUNT or not has_long_tail(values):
        return MEASUREMENTS
    if assay and (_is_assay_name(view_name) or (assay is RNA and is_wide)):
        return assay
    if not _has_count_distribution(values, observed_mask):
        return MEASUREMENTS
    if assay or feature_count >= MIN_RNA_FEATURE_COUNT:
        return assay or RNA
    return PROTEIN if _has_exclusive_markers(values, observed_mask) else MEASUREMENTS


def _subsample_rows(x: View) -> tuple[np.ndarray, np.ndarray]:
    """Return random rows of samples that have the view, with NaN set to 0, and their observed mask."""
    row_count = int(np.clip(SUBSAMPLE_VALUE_COUNT // x.shape[1], 20, 2000))
    if row_count < x.shape[0]:
        x = x[np.sort(np.random.default_rng(0).choice(x.shape[0], row_count, replace=False))]
    values = to_dense(x)
    observed_mask = np.isfinite(values)
    if observed_mask.all():
        return values, observed_mask
    values = np.where(observed_mask, values, 0)
    # A sparse view marks an absent sample with one NaN among zeros.
    has_view = observed_mask.all(1) | values.any(1)
    return values[has_view], observed_mask[has_view]


def _is_graph(x: View) -> bool:
    """True if `x` is square, has at least 10 rows, and is a sparse adjacency matrix or symmetric."""
    is_square = x.shape[0] == x.shape[1]
    return is_square and x.shape[0] >= 10 and (_is_sparse_adjacency(x) or _is_symmetric(x[:1000, :1000]))


def _is_sparse_adjacency(x: View) -> bool:
    """True if the rows without NaN are wide and sparse, and all or none of them have a self-loop."""
    node_count = x.shape[0]
    is_complete = np.isfinite(x.sum(1)) if x.dtype.kind == "f" else np.ones(node_count, bool)
    complete_rows = x if is_complete.all() else x[is_complete]
    has_self_loop = x.diagonal()[is_complete] != 0
    edge_count = np.count_nonzero(get_stored_values(complete_rows))
    return bool(
        node_count >= MIN_WIDE_FEATURE_COUNT
        and 0 < edge_count < MAX_SPARSE_DENSITY * node_count * len(has_self_loop)
        and has_self_loop.all() == has_self_loop.any()
    )


def _is_symmetric(x: View) -> bool:
    """True if the observed values are not all zero, and are symmetric up to rounding."""
    matrix = to_dense(x)
    observed_mask = np.isfinite(matrix) & np.isfinite(matrix.T)
    unequal_mask = observed_mask & (matrix != matrix.T)
    has_nonzero_value = bool(matrix.any(where=observed_mask))
    return has_nonzero_value and np.allclose(matrix[unequal_mask], matrix.T[unequal_mask], atol=0)


def _are_estimated_counts(values: np.ndarray, observed_mask: np.ndarray, has_gene_names: bool) -> bool:
    """True for the output of a quantifier that splits ambiguous reads among genes, as Salmon and RSEM do.

    Many of its values are integers. Scaled counts have none, so they need gene names and a count's range.
    """
    nonzero_values = values[values != 0]
    integer_fraction = np.mean(nonzero_values == np.rint(nonzero_values))
    if has_gene_names:
        has_count_range = nonzero_values.min() < 10 and nonzero_values.max() > MIN_UNLOGGED_MAXIMUM
        is_count_like = integer_fraction >= MIN_INTEGER_FRACTION or has_count_range
    else:
        is_count_like = integer_fraction >= 2 * MIN_INTEGER_FRACTION
    return bool(
        values.shape[1] >= MIN_RNA_FEATURE_COUNT
        and is_count_like
        and has_long_tail(values)
        and _has_count_distribution(values, observed_mask)
    )


def _has_exclusive_markers(values: np.ndarray, observed_mask: np.ndarray) -> bool:
    """True if the counts have a wide range and some exclude each other, as the markers of cell types do.

    In other narrow counts, a sample's total may be the signal, and the normalisation of proteins removes it.
    """
    counts = np.where(observed_mask, values, np.nan)[:, values.max(0) > 0]
    is_overdispersed = np.nanvar(counts, 0) > MIN_ANTIBODY_DISPERSION * np.nanmean(counts, 0)
    if is_overdispersed.mean() < 0.9:
        return False
    log_counts = np.log1p(counts[:, is_overdispersed])
    scores = np.nan_to_num((log_counts - np.nanmean(log_counts, 0)) / np.nanstd(log_counts, 0))
    min_correlation = (scores.T @ scores).min() / len(scores)
    chance_correlation = -4 / np.sqrt(len(scores))
    return bool(min_correlation < min(MAX_EXCLUSIVE_CORRELATION, chance_correlation))


def _split_words(name: str) -> list[str]:
    """Return the lower-case words of 'pbmc3k_rna' or 'rawRNA'. A capital starts a word."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?=seq)|[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def _is_assay_name(view_name: str) -> bool:
    return any(
        pattern.fullmatch(" ".join(_split_words(view_name))) for pattern in VIEW_NAME_PATTERNS.values()
    )


def _infer_assay_from_names(view_name: str, features: Sequence[str] | None, is_wide: bool) -> Modality | None:
    """Return the modality that words of `view_name` give, or else most of about 200 evenly spaced `features`.

    Peaks are many, so in the name of a narrow view 'peak' is an ordinary word.
    """
    words = " ".join(word for word in _split_words(view_name) if is_wide or word != "peak")
    for modality, pattern in VIEW_NAME_PATTERNS.items():
        if re.search(rf"\b({pattern.pattern})\b", words):
            return modality
    feature_names = list(features or [])
    sampled_names = feature_names[:: max(1, len(feature_names) // 200)]
    for modality, pattern in FEATURE_NAME_PATTERNS.items():
        matched_names = list(filter(pattern.match, sampled_names))
        # Item1, Item2 and so on have the form of gene symbols, but only one stem.
        stems = {re.sub(r"\d.*", "", name).lower() for name in matched_names}
        is_enumeration = modality is RNA and len(stems) == 1 and not stems.pop().startswith(("ens", "gene"))
        if 2 * len(matched_names) > len(sampled_names) and not is_enumeration:
            return modality
    return None


def has_long_tail(values: np.ndarray) -> bool:
    """True if under 5% of the non-zero values exceed half the maximum. More do among grades and pixels."""
    max_value = values.max()
    return bool(
        max_value >= 5 and np.count_nonzero(values > max_value // 2) < 0.05 * np.count_nonzero(values)
    )


def _has_count_distribution(values: np.ndarray, observed_mask: np.ndarray) -> bool:
    """True if most non-constant columns are skewed and overdispersed. In a clinical table, few are."""
    column_minima = values.min(0, where=observed_mask, initial=values.max())
    varying_columns = np.flatnonzero(values.max(0) > column_minima)
    columns = varying_columns[:: 1 + len(varying_columns) // MAX_TESTED_COLUMNS]
    if not len(columns):
        return False
    tested_values = np.where(observed_mask[:, columns], values[:, columns].astype(np.float64), np.nan)
    mean = np.nanmean(tested_values, 0)
    median = np.median(tested_values, 0) if observed_mask.all() else np.nanmedian(tested_values, 0)
    min_dispersion = 1.1 if values.shape[1] >= MIN_WIDE_FEATURE_COUNT else 3
    is_skewed = mean > 1.05 * median
    is_overdispersed = np.nanvar(tested_values, 0) > min_dispersion * mean
    return bool(np.mean(is_skewed & is_overdispersed) > 0.5)
