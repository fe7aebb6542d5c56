"""The text that describes the result of an analysis, for the terminal and the report."""

import shlex

from mvcpipe.analysis.base_result import AnalysisResult

SCORE_NAMES = {"silhouette": "Silhouette", "acc": "Accuracy", "nmi": "NMI", "ari": "ARI"}
VERDICT_HEADLINES = {
    "firm": "The clustering is firm.",
    "one of several": "This clustering is one of several that fit the data.",
    "absent": "No structure was found.",
    "untested": "The data has cluster structure; without refits, its stability is untested.",
}
SIGNIFICANCE_LEVEL = 0.05
MAX_LISTED_ANNOTATIONS = 12


def format_result_summary(result: AnalysisResult) -> str:
    cluster_sizes, diagnostics, lines = result.sizes, result.diagnostics, []
    if k_scores := getattr(result.model, "k_evidence_", None):
        lines.append(f"Selected k = {len(cluster_sizes)} by {k_scores['measure']}.")
        if len(get_supported_k_values(result)) > 1:
            lines.append(format_supported_k_values(result))
        if len(result.levels) > 1:
            column_names = ", ".join(f"cluster_k{k}" for k in result.levels)
            lines.append(f"Nested levels, from coarse to fine, in labels.csv: {column_names}.")
    lines.append(
        f"{len(cluster_sizes)} clusters, of {cluster_sizes.min():,} to {cluster_sizes.max():,} samples. "
        f"Mean confidence {result.confidence.mean():.2f}."
    )
    verdict_prefix = "Warning: " if diagnostics.verdict == "absent" else ""
    lines.append(verdict_prefix + " ".join(format_verdict(result)))
    if scores := diagnostics.supervised_scores:
        score_list = ", ".join(f"{SCORE_NAMES[key]} {value:.1f}%" for key, value in scores.items())
        lines.append(f"Against the ground-truth labels: {score_list}.")
    significant_names = [
        association.name
        for association in result.association_tests
        if association.adjusted_p_value < SIGNIFICANCE_LEVEL
    ]
    if significant_names:
        name_list = _format_truncated_list(significant_names)
        lines.append(f"Associated with the clusters (adjusted p < {SIGNIFICANCE_LEVEL}): {name_list}.")
    if result.survival:
        lines.append(format_log_rank_test(result))
    lines += [f"Warning: {headline} {detail}" for headline, detail in collect_warnings(result)]
    return "\n".join(lines)


def format_verdict(result: AnalysisResult) -> tuple[str, str]:
    """Return the verdict's headline and its explanation."""
    diagnostics = result.diagnostics
    sentences = [diagnostics.structure["reason"]]
    if diagnostics.verdict == "absent":
        sentences.append("Treat these clusters as an arbitrary partition.")
    elif diagnostics.stability is not None:
        sentences.append(f"Refits with other seeds agree with an ARI of {diagnostics.stability:.2f}.")
    return VERDICT_HEADLINES[diagnostics.verdict], " ".join(sentences)


def collect_warnings(result: AnalysisResult) -> list[tuple[str, str]]:
    """Return a headline and a detail for a batch effect, for empty clusters and for each failed refit."""
    warnings = []
    batch_effects = [
        association
        for association in result.association_tests
        if association.is_batch_effect and not _is_batch_corrected(result, association.name)
    ]
    if batch_effects:
        column_name, effect_size = batch_effects[0].name, batch_effects[0].effect_size
        options = f"--batch {shlex.quote(column_name)}"
        if not result.model.corrects_batches:
            options += " and --method consensus"
        headline = f"The clusters are associated with {column_name!r}, which may be a batch effect."
        advice = f"Unless the batches differ in composition, pass {options}."
        warnings.append((headline, f"Cramér's V is {effect_size:.2f}. {advice}"))
    if empty_count := int((result.sizes == 0).sum()):
        headline = f"{empty_count} of {len(result.sizes)} clusters are empty."
        warnings.append((headline, "Try a smaller k or another method."))
    refit_errors = [refit.error for refit in result.diagnostics.refits if refit.error is not None]
    return warnings + [("A refit failed.", error) for error in refit_errors]


def get_supported_k_values(result: AnalysisResult) -> list[int]:
    """Return every well-supported k, or an empty list if the model did not select k."""
    k_scores = getattr(result.model, "k_evidence_", None) or {}
    return sorted(map(int, k_scores.get("supported", ())))


def format_supported_k_values(result: AnalysisResult) -> str:
    k_values = get_supported_k_values(result)
    if set(k_values) <= set(result.levels):
        return f"Well supported: k = {', '.join(map(str, k_values))}."
    k_option = ",".join(map(str, dict.fromkeys([result.model.k, *k_values])))
    return f"Well supported: k = {', '.join(map(str, k_values))}. Compare them with -k {k_option}."


def get_confidence_definition(result: AnalysisResult) -> str:
    if "verdict" in result.diagnostics.structure:
        return (
            "Confidence is the fraction of the ensemble's base clusterings that put a sample in its cluster."
        )
    if hasattr(result.model, "confidence_") or hasattr(result.model, "predict_proba"):
        return "Confidence is the method's own assignment probability, which is often overconfident."
    return "Confidence is 0.5 for a sample midway between two cluster centroids, and 1 at its own centroid."


def format_p_value(p_value: float) -> str:
    return "< 1e-300" if p_value < 1e-300 else f"{p_value:.2g}"


def format_log_rank_test(result: AnalysisResult) -> str:
    assert result.survival
    p_text, outcomes = format_p_value(result.survival.p), result.survival.outcomes
    line = f"Log-rank test: p {p_text if p_text.startswith('<') else f'= {p_text}'}"
    line += f", from {outcomes.events.sum():,} events in {len(outcomes.rows):,} samples."
    if excluded_count := len(result.data) - len(outcomes.rows):
        line += f" Excluded: {excluded_count:,} with a missing or negative time, or a missing event status."
    return line


def _is_batch_corrected(result: AnalysisResult, column_name: str) -> bool:
    """Whether the column is the batch column, or batches are nested in it, as runs are in laboratories."""
    annotations, batch_column = result.data.annotations, result.data.batch
    if annotations is None or batch_column is None or column_name not in annotations:
        return False
    if column_name == batch_column:
        return True
    levels_per_batch = annotations[column_name].groupby(annotations[batch_column].to_numpy()).nunique()
    return bool(levels_per_batch.max() <= 1)


def _format_truncated_list(names: list[str]) -> str:
    omitted_count = len(names) - MAX_LISTED_ANNOTATIONS
    suffix = f" and {omitted_count:,} more" if omitted_count > 0 else ""
    return ", ".join(names[:MAX_LISTED_ANNOTATIONS]) + suffix
