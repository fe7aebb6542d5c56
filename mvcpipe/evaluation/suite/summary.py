"""Summary statistics of each method over the suite's data sets."""

import pandas as pd

from mvcpipe.evaluation.suite.scoring import average_seeds

REFERENCE_METHODS = ["careful-kmeans", "careful-spectral"]
ACC_TOLERANCE = 3
"""In percentage points. A larger deficit counts in `sets behind`, and a larger range in `sets unsteady`."""


def summarize_methods(scores: pd.DataFrame) -> pd.DataFrame:
    """Return methods × statistics, over the data sets that each method finished. See docs/suite.md."""
    accuracies = average_seeds(scores, "complete")
    reference_accuracies = accuracies.filter(REFERENCE_METHODS).max(axis=1)
    statistics = {
        "sets": accuracies.count(),
        "ACC": accuracies.mean(),
        "ARI": average_seeds(scores, "complete", "ari").mean(),
        "sets behind": _count_above_tolerance(accuracies.rsub(reference_accuracies, axis=0)),
        "sets unsteady": _count_above_tolerance(_compute_seed_ranges(scores).where(accuracies.notna())),
        "ARI, k unknown": average_seeds(scores, "k-unknown", "ari").mean(),
        "sets with k near": _count_accurate_k(scores),
        "confidence gap": (average_seeds(scores, "complete", "confidence") - accuracies).abs().mean(),
        "confidence AUC": _average_confidence_auc(scores),
        "CPU s per fit": average_seeds(scores, "complete", "cpu_seconds").mean(),
    }
    return pd.DataFrame(statistics, index=accuracies.columns).astype(float).dropna(axis=1, how="all")


def compute_accuracy_changes(scores: pd.DataFrame, protocol: str) -> pd.DataFrame:
    """Return data sets × methods: ACC under `protocol` minus ACC under `complete` with the same seed."""
    key_columns = ["dataset", "method", "seed"]
    complete_scores = scores.loc[scores["protocol"] == "complete", [*key_columns, "acc"]]
    paired = scores.merge(complete_scores, on=key_columns, how="left", suffixes=("", "_complete"))
    return average_seeds(paired.assign(change=paired["acc"] - paired["acc_complete"]), protocol, "change")


def _count_above_tolerance(differences: pd.DataFrame) -> pd.Series:
    return (differences > ACC_TOLERANCE).sum().where(differences.notna().any())


def _compute_seed_ranges(scores: pd.DataFrame) -> pd.DataFrame:
    """Return data sets × methods: the range of ACC over seeds, or NaN for fewer than 2 seeds."""
    groups = scores.groupby(["protocol", "dataset", "method"])["acc"]
    acc_range = (groups.transform("max") - groups.transform("min")).where(groups.transform("count") > 1)
    return average_seeds(scores.assign(acc_range=acc_range), "complete", "acc_range")


def _count_accurate_k(scores: pd.DataFrame) -> pd.Series:
    """Count the data sets on which the median selected k is within max(1, true_k / 4) of true_k."""
    k_selection_scores = scores[(scores["protocol"] == "k-unknown") & scores["acc"].notna()]
    medians = k_selection_scores.groupby(["method", "dataset"])[["k", "true_k"]].median()
    is_accurate = (medians["k"] - medians["true_k"]).abs() <= (medians["true_k"] / 4).clip(lower=1)
    return is_accurate.groupby("method").sum()


def _average_confidence_auc(scores: pd.DataFrame) -> pd.Series:
    """A run without a misassigned sample has no AUC, and is skipped."""
    groups = scores[scores["protocol"] == "complete"].groupby(["method", "dataset"])["confidence_auc"]
    return groups.mean().groupby("method").mean()
