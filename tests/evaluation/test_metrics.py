import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mvcpipe.evaluation import metrics


def test_accuracy_matches_each_class_once():
    # Majority voting would score 5/7, as it assigns class 0 to both clusters.
    assert metrics.accuracy(np.array([0, 0, 0, 1, 1, 0, 0]), np.array([0, 0, 0, 0, 0, 1, 1])) == 4 / 7


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1), st.permutations(range(5)))
def test_accuracy_is_invariant_to_label_permutation(label_pairs, permutation):
    classes, clusters = np.array(label_pairs).T
    assert metrics.accuracy(classes, clusters) == metrics.accuracy(classes, np.array(permutation)[clusters])


def test_metrics_match_closed_form_values():
    classes, clusters = np.array([0, 0, 0, 0, 1]), np.array([0, 0, 1, 1, 1])
    assert metrics.purity(classes, clusters) == 4 / 5
    # Of the 10 pairs, 6 share a class, 4 share a cluster, and 2 share both.
    assert metrics.f_score(classes, clusters) == 2 * 2 / (6 + 4)
    assert metrics.ari(classes, clusters) == pytest.approx((2 - 2.4) / (5 - 2.4))
    assert metrics.nmi(classes, clusters) == pytest.approx(0.2020, abs=1e-4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("labels", [np.zeros(1, int), np.zeros(30, int), np.arange(30)])
@pytest.mark.parametrize("metric_name", metrics.METRICS)
def test_metric_is_one_for_equal_trivial_partitions(metric_name, labels):
    assert metrics.METRICS[metric_name](labels, labels) == pytest.approx(1)


def test_compute_scores_ignores_unlabelled_samples():
    scores = metrics.compute_scores(np.array([0, 0, 1, -1]), np.array([1, 1, 0, 1]))
    assert scores == pytest.approx({"acc": 100, "nmi": 100, "ari": 100})
    with pytest.raises(ValueError, match="no labelled sample"):
        metrics.compute_scores(np.array([-1, -1]), np.array([0, 1]))


@pytest.mark.parametrize(
    ("is_correct", "confidence", "expected_auc"),
    [
        ([True, True, False], [0.9, 0.5, 0.5], 0.75),
        ([True, True, False], [np.inf, 0.1, 0.5], 0.5),
        ([True, True], [0.9, 0.5], np.nan),
        ([False, False], [0.9, 0.5], np.nan),
    ],
)
def test_confidence_auc_handles_ties_infinity_and_constant_targets(is_correct, confidence, expected_auc):
    auc = metrics.compute_confidence_auc(np.array(is_correct), np.array(confidence))
    assert auc == pytest.approx(expected_auc, nan_ok=True)
