"""External clustering metrics. Each compares the true `classes` with the predicted `clusters`."""

# sklearn.metrics and scipy.optimize are imported inside the functions, as `mvcpipe cluster` imports this
# module even when it has no classes to score.

import numpy as np


def accuracy(classes: np.ndarray, clusters: np.ndarray) -> float:
    """The fraction of correct labels under the best one-to-one matching of clusters to classes."""
    return float(compute_correct_mask(classes, clusters).mean())


def nmi(classes: np.ndarray, clusters: np.ndarray) -> float:
    """The mutual information, normalised by the arithmetic mean of the two entropies."""
    from sklearn.metrics import normalized_mutual_info_score

    return float(normalized_mutual_info_score(classes, clusters, average_method="arithmetic"))


def ari(classes: np.ndarray, clusters: np.ndarray) -> float:
    """The adjusted Rand index: 1 for equal partitions, and about 0 for independent ones."""
    from sklearn.metrics import adjusted_rand_score

    return float(adjusted_rand_score(classes, clusters))


def purity(classes: np.ndarray, clusters: np.ndarray) -> float:
    """The fraction of samples that belong to the majority class of their cluster."""
    from sklearn.metrics.cluster import contingency_matrix

    return float(contingency_matrix(classes, clusters).max(0).sum() / len(classes))


def f_score(classes: np.ndarray, clusters: np.ndarray) -> float:
    """The pairwise F1 score. A pair of samples is predicted positive if both are in one cluster."""
    from sklearn.metrics import pair_confusion_matrix

    (_, false_positives), (false_negatives, true_positives) = pair_confusion_matrix(
        classes, clusters
    ).tolist()
    denominator = 2 * true_positives + false_positives + false_negatives
    return 2 * true_positives / denominator if denominator else 1.0


METRICS = {"acc": accuracy, "nmi": nmi, "ari": ari, "purity": purity, "f_score": f_score}


def compute_scores(
    classes: np.ndarray, clusters: np.ndarray, metric_names: tuple[str, ...] = ("acc", "nmi", "ari")
) -> dict[str, float]:
    """Return the named `METRICS` in percent. Samples with a negative class are unlabelled, and ignored."""
    is_labelled = classes >= 0
    if not is_labelled.any():  # scikit-learn would report an NMI and an ARI of 1
        raise ValueError("Cannot score the clusters: `classes` has no labelled sample.")
    return {name: 100 * METRICS[name](classes[is_labelled], clusters[is_labelled]) for name in metric_names}


def compute_correct_mask(classes: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Return for each sample whether the Hungarian matching maps its cluster to its class."""
    from scipy.optimize import linear_sum_assignment
    from sklearn.metrics.cluster import contingency_matrix

    class_indices = np.unique(classes, return_inverse=True)[1]
    cluster_indices = np.unique(clusters, return_inverse=True)[1]
    contingency_table = contingency_matrix(class_indices, cluster_indices)
    is_matched = np.zeros(contingency_table.shape, bool)
    is_matched[linear_sum_assignment(contingency_table, maximize=True)] = True
    return is_matched[class_indices, cluster_indices]


def compute_confidence_auc(is_correct: np.ndarray, confidence: np.ndarray) -> float:
    """Return the ROC AUC of `confidence` as a predictor of `is_correct`, or NaN if that is constant."""
    from sklearn.metrics import roc_auc_score

    if is_correct.all() or not is_correct.any():
        return np.nan
    # A user's method may return NaN or infinity, which roc_auc_score rejects. Ranks give the same AUC.
    return float(roc_auc_score(is_correct, np.unique(confidence, return_inverse=True)[1]))
